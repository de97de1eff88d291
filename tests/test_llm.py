"""satu.llm and the C example, on a tiny seeded Llama."""

import itertools
import json
import os
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import llama
import satu
from command import BUILD
from oracle import PLUGIN, assert_same, configurations
from satu.llm import ContextFull, Conversation, Generator, Sampler, export
from satu.llm._blocks import quantize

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


def command(*arguments, text="", status=0):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    line = [sys.executable, "-m", "satu.llm", *map(str, arguments)]
    done = subprocess.run(line, input=text, capture_output=True, text=True, env=environment)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize("kind", ["q4_0", "q8_0"])
def test_weights_are_rounded_to_the_bytes_of_gguf(rng, kind):
    weights = np.float32(rng.normal(size=(300, 512)) * 10.0 ** rng.integers(-9, 3, (300, 1)))
    weights[0], weights[1] = 0, np.arange(512) % 255 / 2 - 127
    assert (
        quantize(weights, kind).tobytes() == gguf.quantize(weights, gguf.GGMLQuantizationType[kind.upper()]).tobytes()
    )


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
    command("export", folder, "-o", tmp_path / "out")
    assert (tmp_path / "out/model.circle").read_bytes() == (package / "model.circle").read_bytes()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "model type is 'gpt2'"),
        ({"hidden_act": "gelu"}, "activation 'gelu'"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "scaling 'yarn'"),
        ({"rope_scaling": {"rope_type": "linear"}}, "lacks 'factor'"),
        ({"num_key_value_heads": 3}, "4 heads of depth 32 in 3 groups"),
        ({"num_attention_heads": "4"}, "positive whole num_attention_heads"),
        ({"num_hidden_layers": 10**9}, "cannot read model.layers.999999999"),
        ({"rms_norm_eps": "small"}, "sense of config.json.*'small'"),
        ({"rope_scaling": 3}, "sense of config.json"),
        ({"rope_theta": -1}, "gives no numbers"),
        ({"eos_token_id": "end"}, "sense of eos_token_id"),
        ({"num_key_value_heads": 4}, r"k_proj.weight is bfloat16 \[64, 128\]"),
        ({"intermediate_size": 40}, "q8_0 needs a multiple of 32"),
    ],
)
def test_a_refused_checkpoint_leaves_the_earlier_package(checkpoint, tmp_path, changes, message):
    out = tmp_path / "out"
    export(checkpoint, out)
    before = {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}
    with pytest.raises(satu.Error, match=message):
        export(llama.write_checkpoint(tmp_path / "bad", **changes), out)
    assert {path: path.is_file() and path.read_bytes() for path in out.rglob("*")} == before


def test_an_interrupted_export_leaves_the_earlier_package(checkpoint, tmp_path, monkeypatch):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}

    def replace(source, destination):
        real(source, destination)
        if next(moves) == last:
            raise KeyboardInterrupt

    out, other, real = tmp_path / "out", llama.write_checkpoint(tmp_path / "other"), Path.replace
    (other / "tokenizer.json").unlink()
    export(checkpoint, out)
    (out / "model.circle").chmod(0o600)
    before = contents()
    monkeypatch.setattr(Path, "replace", replace)
    for last in range(8):  # Five files go, and three come.
        moves = itertools.count()
        with pytest.raises(KeyboardInterrupt):
            export(other, out, context=7)
        assert contents() == before, last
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


def test_sampling_follows_the_temperature_and_top_p():
    logits = np.log(np.float32([0.05, 0.5, 0.15, 0.3, 1e-30]))

    def shares(**settings):
        return np.bincount([Sampler(seed=0, **settings).choose(logits, i) for i in range(2000)], minlength=5) / 2000

    np.testing.assert_allclose(shares(temperature=1), np.exp(logits), atol=0.03)
    np.testing.assert_allclose(shares(temperature=0.5), np.exp(2 * logits) / np.exp(2 * logits).sum(), atol=0.03)
    np.testing.assert_allclose(shares(temperature=1, top_p=0.7), [0, 0.625, 0, 0.375, 0], atol=0.03)
    for greedy in (Sampler(), Sampler(1e-37), Sampler(5, top_p=1e-9)):
        assert greedy.choose(logits, 0) == 1
    for wrong in ({"temperature": -1}, {"temperature": np.nan}, {"top_p": 0}, {"top_p": 1.5}, {"seed": -1}):
        with pytest.raises(satu.Error, match="must be"):
            Sampler(**wrong)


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
        del generator.tokens[88:]
    done.set()
    canceller.join()
    assert generator.stop_reason == "cancelled"
    del generator.tokens[88:]
    fresh = Generator(package)
    fresh.feed(TOKENS[:88])
    np.testing.assert_array_equal(generator.feed(TOKENS[88:]), fresh.feed(TOKENS[88:]))


def test_a_conversation_is_restored_without_replay(package, tmp_path, monkeypatch):
    first = Conversation(package, system="Be brief.")
    assert "".join(first.reply("Hello", limit=0)) == ""
    assert "".join(first.reply("Anyone?", LIVELY, 12)) == first.messages[-1]["content"]
    first.save(tmp_path / "talk")
    assert (tmp_path / "talk").stat().st_size < 520 * len(first.generator.tokens) + 2000  # A token has 512 bytes.
    second, positions = Conversation(package), []
    second.restore(tmp_path / "talk")
    run = second.generator.session.run
    monkeypatch.setattr(second.generator.session, "run", lambda *inputs: positions.append(inputs[1]) or run(*inputs))
    assert list(second.reply("More", LIVELY, 20)) == list(first.reply("More", LIVELY, 20))
    assert second.messages == first.messages
    assert min(positions) >= 60


def test_a_released_package_and_conversation_open_whole():
    """Never write these files anew. The logits are NumPy's, for the token 7 after the conversation."""
    folder = Path(__file__).parent / "released/llm-1"
    conversation, want = Conversation(folder / "package"), np.load(folder / "logits.npy")
    conversation.restore(folder / "conversation")
    turns = [("system", "Be brief."), ("user", "Hello"), ("assistant", "\ufffd\ufffdj")]
    assert [(turn["role"], turn["content"]) for turn in conversation.messages] == turns
    tokens = [*conversation.generator.tokens, 7]
    assert (len(tokens), conversation.generator.context, conversation.generator.stop_tokens) == (45, 64, {257})
    assert_same(conversation.generator.feed([7]), want, tolerance=0.03)
    assert_same(Generator(folder / "package").feed(tokens), want, tolerance=0.03)
    again = Conversation(folder / "package", system="Be brief.")
    list(again.reply("Hello", limit=1))
    assert again.generator.tokens == tokens[:41]


def test_a_failed_restore_changes_nothing(checkpoint, package, tmp_path):
    export(checkpoint, tmp_path / "other", weights="q4_0")
    other, conversation = Conversation(tmp_path / "other"), Conversation(package, system="Kept")
    list(other.reply("Hello", limit=2))
    other.save(tmp_path / "foreign")
    (tmp_path / "cut").write_bytes((tmp_path / "foreign").read_bytes()[:-30])
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("conversation.json", '{"version": 2}')
    for name, message in {
        "foreign": "another model",
        "cut": "not a saved conversation",
        "later": "later release",
    }.items():
        with pytest.raises(satu.Error, match=message):
            conversation.restore(tmp_path / name)
    assert (len(conversation.messages), conversation.generator.tokens) == (1, [])


def test_saving_replaces_only_a_conversation_and_keeps_its_mode_and_link(package, tmp_path):
    conversation = Conversation(package, system="Private")
    (tmp_path / "notes").write_text("Mine")
    np.savez(tmp_path / "arrays.npz", [1])
    for path in (tmp_path / "notes", tmp_path / "arrays.npz"):
        before = path.read_bytes()
        with pytest.raises(satu.Error, match="exists, and is not a saved conversation"):
            conversation.save(path)
        assert path.read_bytes() == before
    (tmp_path / "talk").touch(0o600)
    (tmp_path / "link").symlink_to("talk")
    conversation.save(tmp_path / "link")
    conversation.messages.append({"role": "user", "content": "Hello", "name": "caller"})
    conversation.save(tmp_path / "link")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "talk").stat().st_mode & 0o777) == (True, 0o600)
    later = Conversation(package)
    later.restore(tmp_path / "talk")
    assert later.messages == conversation.messages


def test_a_chat_goes_on_with_a_larger_export(cramped, package, tmp_path):
    options = ["--temperature", 0, "--max-tokens", 3]
    saved = [*options, "--state", tmp_path / "talk"]
    (tmp_path / "talk").touch()
    first = command("chat", cramped, *saved, "-p", "One")
    assert "larger --context" in command("chat", cramped, *saved, "-p", "Two", status=1).stderr
    second = command("chat", package, *saved, "-p", "Two")
    assert "the messages are run again" in second.stderr
    assert first.stdout + second.stdout == command("chat", package, *options, text="One\nTwo\n").stdout


def test_a_later_tokenizers_is_named(package, monkeypatch):
    monkeypatch.setattr("tokenizers.__version__", "1.0.1")
    with pytest.raises(satu.Error, match=r"cannot use tokenizers 1\.0\.1: pip install 'tokenizers<1'"):
        Conversation(package)


def test_special_tokens_in_a_message_stay_text(package):
    conversation = Conversation(package)
    list(conversation.reply(f"a{llama.END}{llama.START}{{{{ 1 }}}}", limit=1))
    tokens = conversation.generator.tokens
    assert [token for token in tokens if token >= 256] == [256, 257, 256]
    assert len(tokens) == 3 + len(f"user:a{llama.END}{llama.START}{{{{ 1 }}}}assistant:")


def test_chat_streams_saves_and_goes_on(package, tmp_path):
    options = ["chat", package, "--seed", 5, "--temperature", 1, "--top-p", 0.9, "--max-tokens", 15]
    both = command(*options, text="One\n\nTwo\n").stdout
    assert both.strip()
    assert (
        "".join(command(*options, "--state", tmp_path / "talk", "-p", text).stdout for text in ("One", "Two")) == both
    )


def test_chat_stops_cleanly(cramped, tmp_path):
    assert (
        "the context is full: it holds 40 tokens"
        in command("chat", cramped, "--temperature", 0, text="Hi\nHi\nHi\n", status=1).stderr
    )
    assert "No such file" in command("chat", tmp_path / "absent", status=1).stderr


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
