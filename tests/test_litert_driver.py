"""Google's exports of language models: their attention, their caches, and the driver that feeds them."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from bench.cases import CONVERTER, ROOT

import oracle
import satu
from builder import Model, Tensor, constant
from command import identity_model, satu_json
from litert_models import MODEL, Language, container, task
from litert_probe import Driver, RefusedError, describe

FORMS = {
    "export_hf": {},
    "generative": {"generative": True},
    "bool mask": {"mask_type": "bool"},
    "window": {"window": 70},
    "ring": {"window": 7, "ring": 9, "prefills": (4,), "mask_type": "bool"},
    "recurrent": {"recurrent": True},
    "embedder": {"embedder": True},
    "open shapes": {"open_shapes": True, "prefills": ()},
    "only decode": {"prefills": ()},
}


def opened(tmp_path, data, **options):
    (tmp_path / "model").write_bytes(data)
    return Driver(tmp_path / "model", **options)


def follow(driver, language, rng, turns):
    """Each turn puts new tokens from a position up to an end."""
    tokens = []
    for position, end in turns:
        tokens[position:] = rng.integers(0, language.vocabulary, end - position).tolist()
        oracle.assert_same(driver.run(tokens[position:], position), language.logits(tokens), f"{position} to {end}")
    return tokens


@pytest.mark.parametrize("options", [{"backends": "reference"}, {"threads": 1}, {"threads": 2}], ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_logits_follow_the_tokens_forward_and_back(tmp_path, rng, form, options):
    language = Language(**FORMS[form])
    driver = opened(tmp_path, language.container(), **options)
    assert (driver.context, driver.vocabulary) == (150, 50)
    follow(
        driver, language, rng, [(0, 1), (1, 2), (2, 29), (29, 30), (11, 99), (98, 99), (99, 121), (121, 150), (0, 7)]
    )


@pytest.mark.parametrize(
    "wrap", [lambda data: data, lambda data: task(TF_LITE_PREFILL_DECODE=data)], ids=["bare", "task"]
)
def test_other_files_than_containers(tmp_path, rng, wrap):
    language = Language()
    follow(opened(tmp_path, wrap(language.model().build())), language, rng, [(0, 40), (40, 41)])


@pytest.mark.parametrize("form", ["export_hf", "generative", "ring", "recurrent", "embedder", "open shapes"])
def test_the_smallest_models(tmp_path, rng, form):
    """They are small enough to seed the fuzzer."""
    sizes = {"context": 11, "prefills": (3,), "vocabulary": 3, "groups": 1, "group_heads": 2, "depth": 2}
    language = Language(**sizes | FORMS[form])
    follow(opened(tmp_path, language.container()), language, rng, [(0, 11)])


@pytest.mark.parametrize("form", ["export_hf", "recurrent"])
def test_a_cancelled_call_can_be_made_again(tmp_path, rng, form):
    language = Language(**FORMS[form], context=4000, prefills=(32,))
    driver = opened(tmp_path, language.container())
    tokens = follow(driver, language, rng, [(0, 10)]) + rng.integers(0, 50, 300).tolist()
    for checks in (0, 1, 3):
        with pytest.raises(RefusedError, match="cancel"):
            driver.run(tokens[10:], 10, cancel_after=checks)
        oracle.assert_same(driver.run(tokens[10:], 10), language.logits(tokens))


def test_bad_calls_change_nothing(tmp_path, rng):
    language = Language()
    driver = opened(tmp_path, language.container())
    tokens = follow(driver, language, rng, [(0, 20)])
    for bad, position, message in [
        ([1, 50], 3, "token 50 is outside the vocabulary of 50"),
        ([-1], 3, "token -1 is outside"),
        ([], 3, "no token"),
        ([1], 21, "position 21 is past the 20 tokens so far"),
        ([1] * 141, 10, "141 tokens at position 10 do not fit the context of 150"),
    ]:
        with pytest.raises(RefusedError, match=message):
            driver.run(bad, position)
    oracle.assert_same(driver.run([7], 20), language.logits([*tokens, 7]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"extra_input": "pixel_values"},
            'signature "decode": satu does not know what to give its input "pixel_values"',
        ),
        ({"embedder": True}, 'takes "embeddings", but the file has no embedder'),
        ({"window": 8}, "does not state the sliding window"),
        ({"mask_type": "added bool"}, "adds its bool mask to the scores"),
    ],
)
def test_refusals_name_the_cause(tmp_path, options, message):
    with pytest.raises(RefusedError, match=message) as refusal:
        opened(tmp_path, Language(**options).model().build())
    assert refusal.value.suits


def test_another_model_does_not_suit(tmp_path):
    with pytest.raises(RefusedError, match="no signature that takes") as refusal:
        opened(tmp_path, container((MODEL, identity_model([1]))))
    assert not refusal.value.suits


@pytest.mark.parametrize("generative", [False, True])
@pytest.mark.parametrize("signature", ["prefill_32", "decode"])
def test_an_ordinary_run_is_litert_s_and_copies_no_cache_to_attend(rng, generative, signature):
    data = Language(generative=generative).model().build()
    session = satu.load(data).session()
    session.select(signature)
    feeds = {t.alias: rng.standard_normal(t.shape).astype(t.dtype) for t in session.inputs}
    feeds |= {"tokens": abs(feeds["tokens"]), "input_pos": 70 + np.arange(feeds["input_pos"].size, dtype=np.int32)}
    if not generative:
        feeds["mask"][..., 5:9] = feeds["mask"][..., 133:] = -np.inf
    with session.profile() as steps:
        got = session.run(**feeds)
    for name, want in oracle.litert(data).get_signature_runner(signature)(**feeds).items():
        oracle.assert_same(got[name], want, name)
    assert all(np.array_equal(t.read(), feeds[t.alias]) for t in session.inputs)
    assert [step.kernel for step in steps if "SOFTMAX" in step.operators or "BROADCAST_TO" in step.operators] == [
        "attention"
    ]


@pytest.mark.parametrize("same_scales", [True, False])
def test_tensors_on_one_buffer_are_packed_once(tmp_path, rng, same_scales):
    """Each signature of an export has its own tensors, with their own copies of the scales."""
    model, weights = Model(), rng.integers(-127, 128, [512, 512]).astype(np.int8)
    x, scales = model.input([1, 512]), np.float32([[1] * 512, [1] * 511 + [2 - same_scales]])
    model.output(
        *(model.op("FULLY_CONNECTED", [x, constant(weights, scale=s), None], Tensor([1, 512])) for s in scales)
    )

    def share(root):
        first, second = (tensor for tensor in root.subgraphs[0].tensors if tensor.buffer)
        second.buffer = first.buffer

    (tmp_path / "m").write_bytes(model.build(edit=share))
    assert satu_json("inspect", tmp_path / "m")["packed_bytes"] // weights.size == 2 - same_scales
    sums = satu.load(tmp_path / "m").session().run(np.ones([1, 512], np.float32))
    oracle.assert_same(np.concatenate(sums), weights.sum(1, dtype=np.float32) * scales)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    subprocess.run(["make", "converters"], cwd=ROOT, check=True)
    subprocess.run([CONVERTER, "-P", Path(__file__).with_name("litert_exports.py"), folder], check=True)
    return folder


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["llama.litertlm", "gemma.litertlm", "composites.litertlm", "generative.tflite", "transposed.tflite"]
)
def test_real_exports_give_pytorch_s_logits(exports, name):
    tokens, logits = np.load(exports / "tokens.npy"), np.load((exports / name).with_suffix(".npy"))
    driver = Driver(exports / name, threads=2)
    for position, end in [(0, 1), (1, 50), (50, 51), (20, 45), (45, 197), (197, 200), (0, 9)]:
        oracle.assert_same(driver.run(tokens[position:end], position), logits[end - 1], f"{position} to {end}")


@pytest.mark.full
def test_a_real_container_says_what_its_checkpoint_did(exports):
    facts = describe(exports / "llama.litertlm")
    assert (facts["start_text"], sorted(facts["stop_ids"]), facts["max_tokens"]) == (b"<s>", [[2], [5]], 200)
    assert facts["template"] == (exports / "llama/chat_template.jinja").read_bytes()
    assert b"</s>" in facts["stop_texts"]
    assert b"w127" in facts["tokenizer"]
