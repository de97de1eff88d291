"""Generation and export, on a tiny seeded Llama."""

import json
import os
import signal
import subprocess
import sys
import threading

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import llama
import satu
from command import BUILD
from oracle import PLUGIN, assert_same, configurations
from satu.llm import ContextFull, Generator, Sampler, export

TOKENS = np.random.default_rng(1).integers(0, 256, 600).tolist()
LIVELY = Sampler(temperature=0.8, top_p=0.95, seed=3)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return llama.write_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="module")
def package(checkpoint):
    export(checkpoint, checkpoint / "q8_0")
    return checkpoint / "q8_0"


@pytest.fixture(scope="module")
def cramped(checkpoint):
    export(checkpoint, checkpoint / "cramped", context=40)
    return checkpoint / "cramped"


@pytest.mark.parametrize("kind", ["q4_0", "q8_0"])
def test_weights_are_rounded_to_the_bytes_of_gguf(rng, tmp_path, kind):
    weights = np.float32(rng.normal(size=(258, 128)) * 10.0 ** rng.integers(-9, 3, (258, 1)))
    weights[0], weights[1] = 0, np.arange(128) * 2 % 255 / 2 - 127
    path = llama.write_checkpoint(tmp_path / "checkpoint") / "model.safetensors"
    save_file(load_file(path) | {"lm_head.weight": weights}, path)
    export(path.parent, tmp_path / "package", weights=kind)
    want = gguf.quantize(weights, gguf.GGMLQuantizationType[kind.upper()]).tobytes()
    assert want in (tmp_path / "package/model.circle").read_bytes()


# An input that rounds the other way changes later roundings, so quantized logits agree only within that noise.
@pytest.mark.parametrize(
    ("kind", "tied", "tolerance"), [("f32", False, 1e-4), ("q8_0", False, 0.03), ("q4_0", True, 0.03)]
)
def test_all_signatures_give_the_logits_of_numpy(tmp_path, kind, tied, tolerance):
    folder = llama.write_checkpoint(tmp_path / "checkpoint", tie_word_embeddings=tied)
    export(folder, tmp_path / "package", weights=kind)
    want = llama.logits(folder, TOKENS[:90], kind)
    for configuration in [*configurations(), PLUGIN]:
        generator = Generator(satu.load(tmp_path / "package", **configuration))
        got = [generator.feed(TOKENS[:50]), *generator.score(TOKENS[50:86]), generator.feed(TOKENS[86:88])]
        got += [generator.feed([token]) for token in TOKENS[88:90]]
        assert_same(np.stack(got), want[[*range(49, 86), 87, 88, 89]], str(configuration), tolerance)


def test_a_long_prompt_and_any_number_of_threads(checkpoint, tmp_path):
    export(checkpoint, tmp_path, weights="f32")
    assert_same(Generator(tmp_path).feed(TOKENS), llama.logits(checkpoint, TOKENS)[-1])
    export(checkpoint, tmp_path, weights="q4_0")
    one, two = ([g.feed(TOKENS), g.feed([5])] for g in (Generator(tmp_path, threads) for threads in (1, 2)))
    np.testing.assert_array_equal(one, two)


def test_a_layer_takes_six_steps(package):
    line = [BUILD / "satu", "profile", package, "--signature", "decode", "--runs", "1", "--json"]
    kernels = [step["kernel"] for step in json.loads(subprocess.check_output(line))["steps"]]
    del kernels[: kernels.index("blocks")]
    del kernels[1 : kernels.index("rope")]  # The angles, which all layers share.
    assert kernels == 2 * ["blocks", "rope", "rope", "cached attention", "blocks", "gated blocks"] + ["blocks"]


def test_a_checkpoint_in_shards_and_other_types_gives_the_same_package(checkpoint, package, tmp_path):
    folder = llama.write_checkpoint(tmp_path / "shards")
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    shards = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file({name: np.float32(tensors[name]) for name in tensors if shards[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    line = [sys.executable, "-m", "satu.llm", "export", folder, "-o", tmp_path / "out"]
    subprocess.run(line, env=os.environ | {"PYTHONPATH": str(BUILD / "python")}, check=True)
    assert (tmp_path / "out/model.circle").read_bytes() == (package / "model.circle").read_bytes()


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"model_type": "gpt2"}, "model type is 'gpt2'"), ({"intermediate_size": 40}, "q8_0 needs a multiple of 32")],
)
def test_a_refused_checkpoint_leaves_the_earlier_package(checkpoint, tmp_path, changes, message):
    out = tmp_path / "out"
    export(checkpoint, out)
    before = {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}
    with pytest.raises(satu.Error, match=message):
        export(llama.write_checkpoint(tmp_path / "bad", **changes), out)
    assert {path: path.is_file() and path.read_bytes() for path in out.rglob("*")} == before


def test_an_interrupted_export_leaves_the_earlier_package(checkpoint, tmp_path):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}

    def interrupt(*_):
        if sys._getframe(1).f_code.co_name == "export":
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    out, other = tmp_path / "out", llama.write_checkpoint(tmp_path / "other", intermediate_size=4096)
    (other / "tokenizer.json").unlink()
    export(checkpoint, out)
    (out / "model.circle").chmod(0o600)
    before, usual = contents(), signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    with pytest.raises(KeyboardInterrupt):
        export(other, out, context=7)
    signal.signal(signal.SIGALRM, usual)
    assert contents() == before
    export(other, out, context=7)
    assert (Generator(out).context, (out / "model.circle").stat().st_mode & 0o777) == (7, 0o600)
    assert sorted(path.name for path in out.iterdir()) == ["metadata", "model.circle"]


def test_export_refuses_what_it_would_spoil(checkpoint, tmp_path):
    with pytest.raises(satu.Error, match="neither an empty folder nor an earlier export"):
        export(checkpoint, checkpoint)
    with pytest.raises(satu.Error, match="this model's 640 tokens"):
        export(checkpoint, tmp_path / "out", context=641)
    with pytest.raises(satu.Error, match="neither a folder nor a Hugging Face name"):
        export(tmp_path / "absent", tmp_path / "out")
    folder = llama.write_checkpoint(tmp_path / "bad")
    tensors = load_file(folder / "model.safetensors")
    tensors["lm_head.weight"][3, 3] = np.nan
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(satu.Error, match=r"lm_head\.weight has weights that are NaN"):
        export(folder, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_sampling_follows_its_rules():
    logits = np.log(np.float32([0.05, 0.5, 0.15, 0.3, 1e-30]))

    def check(want, **settings):
        chosen = [Sampler(seed=seed, **{"temperature": 1} | settings).choose(logits, 2, [1, 1]) for seed in range(3000)]
        np.testing.assert_allclose(np.bincount(chosen, minlength=5) / 3000, np.divide(want, np.sum(want)), atol=0.025)

    check(np.exp(logits))
    check(np.exp(2 * logits), temperature=0.5)
    check([0, 5, 0, 3, 0], top_p=0.7)
    check([0, 50, 15, 30, 0], top_k=3)
    check([0, 5, 0, 3, 0], top_k=3, top_p=0.82)  # Of the three, two are 0.84.
    check([0, 50, 15, 30, 0], min_p=0.2)
    check([0.05, 0.25, 0.15, 0.3, 0], repetition_penalty=2)  # Once, however often the token has come.
    for greedy in (Sampler(), Sampler(1e-320), Sampler(5, top_p=1e-9), Sampler(5, top_k=1), Sampler(5, min_p=1)):
        assert greedy.choose(logits, 0) == 1
    assert Sampler(repetition_penalty=2).choose([3, 2, -1], 1, [0]) == 1
    with pytest.raises(satu.Error, match="gave the logit nan"):
        Sampler(1).choose([1, np.nan, 2], 0)
    wrong = [("temperature", -1), ("temperature", np.nan), ("top_p", 0), ("top_p", 1.5), ("seed", -1), ("top_k", -1)]
    for name, value in [*wrong, ("min_p", 2), ("repetition_penalty", 0), ("repetition_penalty", -1)]:
        with pytest.raises(satu.Error, match="must be"):
            Sampler(**{name: value})


@pytest.mark.parametrize("tokens", [[258], [-1], [2**32], [1.5], []])
def test_wrong_tokens_change_nothing(package, tokens):
    generator = Generator(package)
    generator.feed([1, 2])
    with pytest.raises(satu.Error, match="token"):
        generator.feed(tokens)
    assert generator.tokens == [1, 2]


def test_the_context_is_chosen_at_run_time(package):
    assert [Generator(package, context=context).context for context in (None, 30, 640)] == [640, 30, 640]
    with pytest.raises(ContextFull, match="holds 30 tokens"):
        Generator(package, context=30).feed(TOKENS[:31])
    with pytest.raises(satu.Error, match="this model's 640 tokens, not 641"):
        Generator(package, context=641)


def test_generation_fills_the_context_to_its_last_token(cramped):
    generator = Generator(cramped)
    generator.stop_tokens = set()
    made = list(generator.generate(TOKENS[:30]))
    assert (len(made), len(generator.tokens), generator.stop_reason) == (11, 40, "context")
    with pytest.raises(ContextFull, match="holds 40 tokens, and 41 are needed"):
        generator.feed([1])
    with pytest.raises(ContextFull):
        generator.generate(TOKENS[:41])
    assert (list(generator.generate(TOKENS[:30], limit=4)), generator.stop_reason) == (made[:4], "length")
    generator.stop_tokens = {made[0]}
    assert (list(generator.generate(TOKENS[:30])), generator.stop_reason) == ([], "end")


def test_a_cancelled_generation_can_be_taken_up_again(package):
    generator = Generator(package)
    generator.stop_tokens = set()
    whole = list(generator.generate(TOKENS[:20], LIVELY, 30))
    made = []
    for token in generator.generate(TOKENS[:20], LIVELY, 30):
        made.append(token)
        if len(made) == 10:
            canceller = threading.Thread(target=generator.cancel)
            canceller.start()
            canceller.join()
    assert (made, generator.stop_reason) == (whole[:10], "cancelled")
    assert list(generator.generate(TOKENS[:20] + made, LIVELY, 20)) == whole[10:]


def test_a_prompt_that_is_cancelled_halfway_spoils_nothing(package):
    generator, done = Generator(package), threading.Event()
    generator.feed(TOKENS[:88])

    def keep_cancelling():
        while not done.wait(0.0001):
            generator.cancel()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    while list(generator.generate(TOKENS[:88] + TOKENS[:512], limit=1)):
        generator.rewind(88)
    done.set()
    canceller.join()
    assert generator.stop_reason == "cancelled"
    generator.rewind(88)
    fresh = Generator(package)
    fresh.feed(TOKENS[:88])
    np.testing.assert_array_equal(generator.feed(TOKENS[88:]), fresh.feed(TOKENS[88:]))


def test_the_c_example(cramped):
    generator = Generator(cramped)
    want = list(generator.generate(TOKENS[:30]))
    assert generator.stop_reason == "context"
    for count, status in ((5, 0), (50, 1)):
        done = subprocess.run(
            [BUILD / "examples/generate", cramped, str(count), *map(str, TOKENS[:30])], capture_output=True, text=True
        )
        assert (done.returncode, list(map(int, done.stdout.split()))) == (status, want[:count])
    assert "the context is full" in done.stderr
