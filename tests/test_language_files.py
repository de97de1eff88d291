"""GGUF files and safetensors checkpoints, opened directly."""

import json
import pickle
import struct
import subprocess

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import llama
import satu
from command import BUILD
from oracle import assert_same, configurations
from satu.llm import Conversation, Generator, download, export

TOKENS = np.random.default_rng(1).integers(0, 256, 600).tolist()
LONG = {"rope_type": "longrope", "short_factor": [1.5] * 8, "long_factor": [4.0] * 8}
PHI = {"model_type": "phi3", "partial_rotary_factor": 0.5, "original_max_position_embeddings": 20, "rope_scaling": LONG}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return llama.write_checkpoint(tmp_path_factory.mktemp("checkpoint"))


def rewrite(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")
    return folder


def scores(model, count=40):
    return Generator(model).score(TOKENS[:count])


@pytest.mark.parametrize(("kind", "tolerance"), [("f32", 1e-4), ("bf16", 1e-4), ("q8_0", 0.03), ("q4_0", 0.03)])
def test_gguf_gives_the_logits_of_numpy(checkpoint, tmp_path, kind, tolerance):
    path, want = (
        llama.write_gguf(checkpoint, tmp_path / "model.gguf", kind),
        llama.logits(checkpoint, TOKENS[:60], kind if "q" in kind else "f32"),
    )
    for configuration in configurations():
        generator = Generator(satu.load(path, **configuration))
        got = [generator.feed(TOKENS[:40]), *generator.score(TOKENS[40:59]), generator.feed(TOKENS[59:60])]
        assert_same(np.stack(got), want[39:], str(configuration), tolerance)
    np.testing.assert_array_equal(scores(path.read_bytes()), scores(path))


def test_mistral_slides_by_default(tmp_path):
    folder = llama.write_checkpoint(tmp_path / "stated", model_type="mistral", sliding_window=9)
    assert_same(scores(folder), llama.logits(folder, TOKENS[:40], window=9))
    folders = [
        llama.write_checkpoint(tmp_path / str(i), model_type="mistral", max_position_embeddings=5000, **stated)
        for i, stated in enumerate([{}, {"sliding_window": 4096}, {"sliding_window": None}])
    ]
    absent, stated, none = (Generator(folder).feed(7 * TOKENS) for folder in folders)
    np.testing.assert_array_equal(absent, stated)
    assert np.abs(absent - none).max() > 1e-4


@pytest.mark.parametrize(
    "changes",
    [
        {
            "model_type": "qwen3",
            "head_dim": 32,
            "use_sliding_window": True,
            "sliding_window": 5,
            "max_window_layers": 1,
        },
        {"model_type": "gemma3_text", "head_dim": 32, "sliding_window": 8, "sliding_window_pattern": 2},
        {"rope_scaling": {"type": "yarn", "factor": 4.0}},
        PHI,
    ],
)
def test_parts_and_the_definition_of_attention_give_what_the_whole_does(tmp_path, changes):
    """test_llm_frameworks.py sets these beside transformers."""
    folder = llama.write_checkpoint(tmp_path / "checkpoint", max_position_embeddings=40, **changes)
    export(folder, tmp_path / "package", weights="f32")
    file, want = tmp_path / "package/model.circle", scores(folder)
    file.write_bytes(file.read_bytes().replace(b"satu.cached_attention", b"some.cached_attention"))
    for generator in (Generator(folder), Generator(file.parent)):
        generator.feed(TOKENS[:15])  # Phi's angles change after 20, and its cache is made anew.
        got = [*generator.score(TOKENS[15:30]), generator.feed(TOKENS[30:39]), generator.feed(TOKENS[39:40])]
        assert_same(np.stack(got), want[[*range(15, 30), 38, 39]])
        generator.rewind(10)
        assert_same(generator.feed(TOKENS[10:12]), scores(folder, 12)[-1])


def test_a_prompt_in_parts_turns_by_its_whole_length(tmp_path):
    folder = llama.write_checkpoint(
        tmp_path, max_position_embeddings=300, rope_scaling={"type": "dynamic", "factor": 2}
    )
    whole = satu.load(folder).session().run(TOKENS, 0, 0)[0][0]
    assert_same(Generator(folder).feed(TOKENS), whole)


def test_tensors_beat_the_config(tmp_path):
    head, embedding = "lm_head.weight", "model.embed_tokens.weight"
    untied, tied = (llama.write_checkpoint(tmp_path / str(tie), tie_word_embeddings=tie) for tie in (False, True))
    want = [llama.logits(folder, TOKENS[:40]) for folder in (untied, tied)]
    (untied / "config.json").write_bytes((tied / "config.json").read_bytes())
    assert_same(scores(untied), want[0])
    assert_same(scores(tied), want[1])
    assert_same(scores(rewrite(tied, lambda t: {head if name == embedding else name: t[name] for name in t})), want[1])


def test_generation_config_decides_the_stop_tokens(tmp_path):
    folder = llama.write_checkpoint(tmp_path / "checkpoint", eos_token_id=5)
    assert Conversation(folder).generator.stop_tokens == {5, 257}
    (folder / "generation_config.json").write_text('{"eos_token_id": [6, 7]}')
    export(folder, tmp_path / "package")
    assert [Conversation(path).generator.stop_tokens for path in (folder, tmp_path / "package")] == [{6, 7}] * 2


def test_a_checkpoint_as_people_have_it(checkpoint, tmp_path):
    """Links into a hub's cache, a header that leaves the data misaligned, and a byte order mark."""
    stored = (checkpoint / "model.safetensors").read_bytes()
    size = struct.unpack_from("<Q", stored)[0]
    (tmp_path / "blob").write_bytes(struct.pack("<Q", size + 1) + stored[8 : 8 + size] + b" " + stored[8 + size :])
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.safetensors").symlink_to("../blob")
    (tmp_path / "snapshot/config.json").write_text((checkpoint / "config.json").read_text(), "utf-8-sig")
    for path in ("snapshot", "snapshot/config.json", "snapshot/model.safetensors"):
        np.testing.assert_array_equal(scores(tmp_path / path), scores(checkpoint))
    np.testing.assert_array_equal(scores(pickle.loads(pickle.dumps(satu.load(checkpoint)))), scores(checkpoint))


def test_a_split_gguf(checkpoint, tmp_path):
    want = scores(llama.write_gguf(checkpoint, tmp_path / "whole.gguf", "q8_0"))
    (tmp_path / "parts").mkdir()
    llama.write_gguf(checkpoint, tmp_path / "parts/m.gguf", "q8_0", split_max_tensors=8, small_first_shard=True)
    first, second, *_ = sorted((tmp_path / "parts").iterdir())
    for model in (first, first.parent, pickle.loads(pickle.dumps(satu.load(first)))):
        np.testing.assert_array_equal(scores(model), want)
    for model, message in [(second, "part 2 of a split model"), (first.read_bytes(), "first of 4 parts")]:
        with pytest.raises(satu.Error, match=message):
            satu.load(model)
    second.unlink()
    with pytest.raises(satu.Error, match=f"{second.name}: No such file"):
        satu.load(first)


def test_the_other_commands_take_gguf(checkpoint, tmp_path):
    def command(*words):
        return subprocess.check_output([BUILD / "satu", *words], text=True)

    path = llama.write_gguf(checkpoint, tmp_path / "model.gguf", "q4_0")
    assert "gguf" in command("inspect", path)
    assert json.loads(command("profile", path, "--signature", "decode", "--runs", "1", "--json"))["steps"]
    rates = json.loads(command("bench", path, "--runs", "1", "--json"))
    assert (rates["prompt_tokens"], rates["reply_tokens"], rates["decode_tokens_per_second"] > 0) == (512, 128, True)
    command("convert", path, "-o", tmp_path / "model.circle")
    np.testing.assert_array_equal(scores(tmp_path / "model.circle"), scores(path))
    with pytest.raises(satu.Error):
        satu.Trainer(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "model type is 'gpt2'"),
        ({"hidden_act": "gelu"}, "activation 'gelu'"),
        ({"quantization_config": {"bits": 4}}, "quantized already"),
        ({"rope_scaling": {"rope_type": "other"}}, "scaling 'other'"),
        ({"rope_scaling": {"rope_type": "linear"}}, "lacks 'factor'"),
        (PHI | {"partial_rotary_factor": 1}, "16 numbers in 'short_factor'"),
        ({"num_key_value_heads": 3}, "4 heads of depth 32 in 3 groups"),
        ({"num_attention_heads": "4"}, "positive whole num_attention_heads"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers is 1000000000, past the limit of 256"),
        ({"num_hidden_layers": 3}, "lack model.layers.2.input_layernorm.weight"),
        ({"attention_bias": True}, "lack model.layers.0.self_attn.q_proj.bias"),
        ({"rms_norm_eps": "small"}, "config.json: the epsilon"),
        ({"rope_scaling": 3}, "config.json: the rotary scaling is no JSON object"),
        ({"rope_theta": -1}, "gives no numbers"),
        ({"eos_token_id": "end"}, "eos_token_id is no whole number"),
        ({"num_key_value_heads": 4}, r"k_proj.weight is bfloat16 \[64,128\]"),
    ],
)
def test_a_refused_config(tmp_path, changes, message):
    with pytest.raises(satu.Error, match=message):
        satu.load(llama.write_checkpoint(tmp_path, **changes))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("config.json", lambda data: data[:30], "config.json is not JSON"),
        ("model.safetensors", lambda data: data[:-1], "model.safetensors: the file is cut"),
        ("model.safetensors", lambda data: data[:50], "header goes on past its end"),
        ("model.safetensors", lambda data: data.replace(b'"BF16"', b'"I16" '), "stored as I16"),
        ("model.safetensors", lambda data: data.replace(b'"BF16"', b'"F32" ', 1), "bytes, which do not suit F32"),
        ("model.safetensors", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (
            "model.safetensors.index.json",
            lambda data: b'{"weight_map": {"a": "../x.safetensors"}}',
            "leaves the model's",
        ),
    ],
)
def test_a_damaged_checkpoint(tmp_path, name, damage, message):
    path = llama.write_checkpoint(tmp_path) / name
    if not path.exists():
        (tmp_path / "model.safetensors").rename(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(satu.Error, match=message):
        satu.load(tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-40], "file is cut or corrupt: .*weight goes on"),
        (lambda data: data[:900], "header goes on past its 900 bytes"),
        (lambda data: data[:4] + struct.pack(">I", 3) + data[8:], "big-endian"),
        (lambda data: data[:8] + struct.pack("<Q", 2**40) + data[16:], "the limits are 65536 and 4096"),
        (lambda data: data.replace(b"llama", b"mamba"), "model type is 'mamba'"),
        (lambda data: data.replace(b"block_count", b"block_xount"), "positive whole llama.block_count"),
        (lambda data: data.replace(b"blk.1.ffn_up", b"blk.0.ffn_up"), "stored twice"),
    ],
)
def test_a_damaged_gguf(checkpoint, tmp_path, damage, message):
    path = llama.write_gguf(checkpoint, tmp_path / "model.gguf", "q4_0")
    path.write_bytes(damage(path.read_bytes()))
    for source in (path, path.read_bytes()):
        with pytest.raises(satu.Error, match=message):
            satu.load(source)


def test_what_satu_lacks_is_refused_before_the_weights_are_read(checkpoint, tmp_path, monkeypatch):
    """The files are a terabyte of holes."""

    def add_q2_k(writer):
        writer.add_tensor("other", np.zeros((1, 84), np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q2_K)

    folder = llama.write_checkpoint(tmp_path / "other", model_type="falcon")
    experts = llama.write_gguf(checkpoint, tmp_path / "a.gguf", edit=lambda writer: writer.add_expert_count(8))
    coarse = llama.write_gguf(checkpoint, tmp_path / "b.gguf", edit=add_q2_k)
    for path, message in [(folder / "model.safetensors", "'falcon'"), (experts, "experts"), (coarse, "stored as Q2_K")]:
        with path.open("r+b") as file:
            file.truncate(1 << 40)
        with pytest.raises(satu.Error, match=message):
            satu.load(path)
        path.unlink()
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file: folder / file)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("it fetches the weights"))
    with pytest.raises(satu.Error, match="'falcon'"):
        download("some/falcon")


def test_models_small_enough_to_seed_the_fuzzers(tmp_path):
    small = {"vocab_size": 8, "hidden_size": 8, "intermediate_size": 4, "head_dim": 2}
    for i, changes in enumerate([{}, {"model_type": "gemma3_text", "sliding_window": 2}, {"model_type": "phi3"}]):
        folder = llama.write_checkpoint(tmp_path / str(i), **small, **changes)
        parts = [(folder / name).read_bytes() for name in ("config.json", "model.safetensors")]
        (tmp_path / f"{i}.checkpoint-seed").write_bytes(b"\0".join(parts))
        assert np.isfinite(Generator(folder).feed([1, 2, 3])).all()
    folder = llama.write_checkpoint(tmp_path / "blocks", vocab_size=8, hidden_size=32, intermediate_size=32)
    assert np.isfinite(Generator(llama.write_gguf(folder, tmp_path / "a.gguf", "q4_0")).feed([1, 2, 3])).all()
