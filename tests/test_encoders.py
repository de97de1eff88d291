"""Texts into an encoder's inputs: `satu run --text` and `Tokenizer.write`."""

import numpy as np
import pytest

import satu
import texts
from builder import Model, Tensor
from command import refusal, satu_command, satu_json, saved_outputs

TEXTS = ["the quick brown foxes", "привет мир", "the quick foxes", "brown 42\x1b"]


@pytest.fixture(scope="module")
def peer():
    return texts.bert_style()


@pytest.fixture
def folder(tmp_path, peer):
    peer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


def echo_model(names, dtype="int32", shape=(1, 24), **fields):
    """Its outputs are its inputs."""
    model = Model()
    return model.output(*(model.input(shape, dtype, name=name, **fields) for name in names)).build()


def lookup_model(table, length=24, outputs=("hidden",)):
    """Each token's row of the table."""
    model = Model()
    ids, _ = (model.input([1, length], "int32", name=name) for name in ("input_ids", "attention_mask"))
    shape = [1, length, table.shape[1]]
    return model.output(
        *(model.op("GATHER", [table + i, ids], Tensor(shape, name=name)) for i, name in enumerate(outputs))
    ).build()


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(
    "roles",
    [
        {"attention_mask": "mask", "token_type_ids": "types", "input_ids": "ids"},
        {"segment_ids": "types", "input_word_ids": "ids", "input_mask": "mask"},
        {"serving_default_args_1:0": "mask", "serving_default_args_0:0": "ids"},
        {"args_2": "types", "args_0": "ids", "args_1": "mask"},
        {"x": "ids"},
    ],
    ids=" ".join,
)
def test_inputs_are_found_and_padded(folder, peer, roles, dtype):
    (folder / "model.tflite").write_bytes(echo_model(roles, dtype))
    satu_command("run", folder / "model.tflite", "--text", TEXTS[0], "-o", folder / "out")
    ids = peer.encode(TEXTS[0]).ids
    rest = 24 - len(ids)
    right = {"ids": ids + [peer.token_to_id("[PAD]")] * rest, "mask": [1] * len(ids) + [0] * rest, "types": [0] * 24}
    assert [output.tolist() for output in saved_outputs(folder / "out")] == [[right[role]] for role in roles.values()]


def test_an_open_length_follows_the_text(folder, peer):
    session = satu.load(echo_model(["ids", "mask"], shape=[1, 1], shape_signature=[-1, -1])).session()
    for text in TEXTS[0] * 30, TEXTS[1]:
        ids = peer.encode(text).ids
        assert satu.Tokenizer(folder).write(session, text) == len(ids)
        session.invoke()
        assert [output.read().tolist() for output in session.outputs] == [[ids], [[1] * len(ids)]]


def test_ranking(folder, peer, rng):
    table = rng.normal(size=(peer.get_vocab_size(), 32)).astype(np.float32)
    path = folder / "model.tflite"
    path.write_bytes(lookup_model(table))
    means = np.array([table[peer.encode(text).ids].mean(axis=0) for text in TEXTS])
    np.testing.assert_allclose(satu.Tokenizer(path).embed(satu.load(path).session(), TEXTS[0]), means[0], atol=1e-6)
    cosines = means @ means[0] / np.linalg.norm(means, axis=1) / np.linalg.norm(means[0])
    order = np.argsort(-cosines)[1:]
    flags = [word for text in TEXTS for word in ("--text", text)]
    matches = satu_json("run", path, *flags)["matches"]
    assert [(match["index"], match["text"]) for match in matches] == [(i, TEXTS[i]) for i in order]
    np.testing.assert_allclose([match["similarity"] for match in matches], cosines[order], atol=1e-6)
    assert satu_command("run", path, *flags).stdout.splitlines()[0] == f"{cosines[order[0]]:7.4f}  {TEXTS[order[0]]}"


def test_the_output_is_chosen_by_name(folder, peer):
    table, tokenizer = np.zeros((peer.get_vocab_size(), 2), np.float32), satu.Tokenizer(folder)
    session = satu.load(lookup_model(table, outputs=["other", "last_hidden_state"])).session()
    assert tokenizer.embed(session, "the").tolist() == [1, 1]
    with pytest.raises(satu.Error, match=r"needs one output .* the model has 2"):
        tokenizer.embed(satu.load(lookup_model(table, outputs=["a", "b"])).session(), "the")


def test_refusals(folder, peer, tmp_path_factory):
    path = folder / "model.tflite"
    for model, message in [
        (echo_model(["a", "b"]), 'do not say which is which: "a" "b"'),
        (echo_model(["input_ids", "decoder_input_ids"]), "do not say which is which"),
        (echo_model(["input_ids", "position_ids"]), "do not say which is which"),
        (echo_model(["mask", "type_ids"]), "do not say which is which"),
        (echo_model(["image"], "float32"), 'input "image" cannot take a text'),
        (echo_model(["ids"], shape=[2, 24]), "not one row"),
        (echo_model(["ids"], shape=[1, 4]), f"has {len(peer.encode(TEXTS[0]))} tokens, and the model takes at most 4"),
    ]:
        path.write_bytes(model)
        assert message in refusal("run", path, "--text", TEXTS[0])
    alone = tmp_path_factory.mktemp("alone") / "model.tflite"
    alone.write_bytes(echo_model(["ids"]))
    assert "--tokenizer FILE" in refusal("run", alone, "--text", "a")
    satu_command("run", alone, "--text", "a", "--tokenizer", folder / "tokenizer.json")
    assert "needs --text" in refusal("run", alone, "--tokenizer", folder, status=2)
    assert "excludes input files" in refusal("run", alone, "x.npy", "--text", "a", status=2)
    assert "single --text" in refusal("run", alone, "--text", "a", "--text", "b", "-o", folder, status=2)
