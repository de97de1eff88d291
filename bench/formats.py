"""The section on how the cost of opening each format grows with its size, and on files that are past a limit."""

import functools
import json
import resource
import struct
import subprocess
import tempfile
import time
import wave
import zipfile
from collections.abc import Callable
from pathlib import Path

import flatbuffers
import gguf
import numpy as np
import onnx
import safetensors.numpy
from onnx import helper, numpy_helper

from bench import machine
from bench.cases import ROOT
from bench.plan import Plan
from bench.report import Table
from bench.runtimes import SATU
from bench.scale import DEMO, chain
from bench.timing import Call, interleave

GROWTH_LIMIT = 20  # Of the time, for ten times the size.
MEMORY_CAP = 128 << 20
WIDTH, LAYERS = 64, 24
WORDS = ROOT / "examples/demo/words.tflite"

# Each part of a Llama's layer: its name in a checkpoint and in GGUF, and its rank.
LAYER_PARTS = [(f"self_attn.{x}_proj", f"attn_{y}", 2) for x, y in zip("qkvo", [*"qkv", "output"], strict=True)]
LAYER_PARTS += [(f"mlp.{x}_proj", f"ffn_{x}", 2) for x in ("gate", "up", "down")]
LAYER_PARTS += [("input_layernorm", "attn_norm", 1), ("post_attention_layernorm", "ffn_norm", 1)]


def llama_tensors(layers: int, in_gguf: bool) -> dict[str, np.ndarray]:
    parts = [("model.embed_tokens", "token_embd", 2), ("model.norm", "output_norm", 1)]
    parts += [(f"model.layers.{i}.{a}", f"blk.{i}.{b}", rank) for i in range(layers) for a, b, rank in LAYER_PARTS]
    rng = np.random.default_rng(0)
    return {f"{b if in_gguf else a}.weight": rng.random((WIDTH,) * rank, np.float32) for a, b, rank in parts}


def write_gguf(path: Path, layers: int) -> Path:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(layers)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    for name, data in llama_tensors(layers, in_gguf=True).items():
        writer.add_tensor(name, data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_checkpoint(path: Path, layers: int) -> Path:
    path.mkdir()
    config = {"model_type": "llama", "num_hidden_layers": layers, "num_attention_heads": 2, "tie_word_embeddings": True}
    config |= dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], WIDTH)
    (path / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(llama_tensors(layers, in_gguf=False), path / "model.safetensors")
    return path


def save_onnx(path: Path, nodes: list[onnx.NodeProto], constants: list[onnx.TensorProto], **model: object) -> Path:
    """Its input is v0, and its output the last node's."""
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 4, 2, 2]) for name in ("v0", *nodes[-1].output)
    )
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [y], constants), **model), path)
    return path


def write_onnx(path: Path, layers: int) -> Path:
    rng = np.random.default_rng(0)
    nodes = [helper.make_node("Conv", [f"v{i}", f"w{i}"], [f"v{i + 1}"]) for i in range(layers)]
    weights = [numpy_helper.from_array(rng.random((4, 4, 1, 1), np.float32), f"w{i}") for i in range(layers)]
    return save_onnx(path, nodes, weights)


def write_doubling_functions(path: Path, depth: int) -> Path:
    """Each function calls the one before it twice."""
    opsets = [helper.make_opsetid("", onnx.defs.onnx_opset_version()), helper.make_opsetid("own", 1)]

    def call(level: int, x: str, y: str) -> onnx.NodeProto:
        return helper.make_node(f"f{level}", [x], [y], domain="own") if level else helper.make_node("Elu", [x], [y])

    functions = [
        helper.make_function("own", f"f{i + 1}", ["a"], ["c"], [call(i, "a", "b"), call(i, "b", "c")], opsets)
        for i in range(depth)
    ]
    return save_onnx(path, [call(depth, "v0", "y")], [], functions=functions, opset_imports=opsets)


def write_litertlm(path: Path, model: bytes, sections: int = 1) -> Path:
    """Each section is that model."""
    start, builder, model_section = 1 << 16, flatbuffers.Builder(), 3
    builder.StartObject(4)
    builder.PrependUint64Slot(1, start, 0)
    builder.PrependUint64Slot(2, start + len(model), 0)
    builder.PrependUint8Slot(3, model_section, 0)
    section = builder.EndObject()
    builder.StartVector(4, sections, 4)
    for _ in range(sections):
        builder.PrependUOffsetTRelative(section)
    inner = builder.EndVector()
    for slot in (0, 1):
        builder.StartObject(2)
        builder.PrependUOffsetTRelativeSlot(slot, inner, 0)
        inner = builder.EndObject()
    builder.Finish(inner)
    header = bytes(builder.Output())
    head = b"LITERTLM" + struct.pack("<4IQ", 1, 7, 0, 0, 32 + len(header)) + header
    path.write_bytes(head.ljust(start, b"\0") + model)
    return path


def write_bundle(path: Path, models: int) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for i in range(models):
            archive.write(DEMO, f"{i}.tflite")
    return path


def write_tokenizer(path: Path, tokens: int) -> Path:
    """Every numeral below `tokens`, each merged from a shorter one and a digit."""
    numerals = list(map(str, range(tokens)))
    merges = [[numeral[:-1], numeral[-1]] for numeral in numerals[10:]]
    vocabulary = {numeral: i for i, numeral in enumerate(numerals)}
    path.write_text(json.dumps({"model": {"type": "BPE", "vocab": vocabulary, "merges": merges}}))
    return path


def write_sound(path: Path, seconds: int, channels: int = 1) -> Path:
    with wave.open(str(path), "wb") as sound:
        sound.setparams((channels, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.random.default_rng(0).bytes(2 * 16000 * seconds * channels))
    return path


def grown(path: Path, head: bytes, size: int) -> Path:
    """The rest is a hole, which takes no disk."""
    with path.open("wb") as stream:
        stream.write(head)
        stream.truncate(size)
    return path


def opener(path: Path) -> Call:
    return lambda: SATU.load().load(path).session()


def template_opener(statements: int) -> Call:
    source = "".join(f"{{% if x > {i} %}}{{{{ x + {i} }}}}{{% endif %}}" for i in range(statements))
    return lambda: SATU.load().Template(source).render(x=5)


def write_listener(path: Path) -> Path:
    flags: list[str | Path] = ["--front-end", "micro", "--frame-step", "0.02", "-o", path]
    subprocess.run([machine.COMMAND, "convert", WORDS, *flags], check=True, capture_output=True)
    return path


def hearing(path: Path, seconds: int, channels: int = 1) -> list[object]:
    return ["run", write_listener(path.with_suffix(".tflite")), write_sound(path, seconds, channels)]


# A format's usual size, what that counts, and what opens a file of a given size at a given path.
SIZES: dict[str, tuple[int, str, Callable[[Path, int], Call]]] = {
    "ONNX": (1000, "nodes", lambda path, n: opener(write_onnx(path, n))),
    "GGUF": (LAYERS, "layers", lambda path, n: opener(write_gguf(path, n))),
    "safetensors": (LAYERS, "layers", lambda path, n: opener(write_checkpoint(path, n))),
    "LiteRT-LM": (2000, "operators", lambda path, n: opener(write_litertlm(path, chain(n)))),
    "Bundle": (4, "models", lambda path, n: opener(write_bundle(path, n))),
    "tokenizer.json": (50_000, "tokens", lambda p, n: functools.partial(SATU.load().Tokenizer, write_tokenizer(p, n))),
    "Chat template": (200, "statements", lambda path, n: template_opener(n)),
    "WAV, heard to its end": (30, "seconds", lambda path, n: functools.partial(machine.ask, *hearing(path, n))),
}


def with_file(folder: Path, name: str, head: bytes, size: int) -> Path:
    grown(write_checkpoint(folder, 1) / name, head, size)
    return folder


# What is past a limit, the words that its refusal must have, and the command for a file at a given path.
PAST_LIMITS: dict[str, tuple[str, Callable[[Path], list[object]]]] = {
    "ONNX functions that stand for 2^40 nodes": ("limit", lambda p: ["bench", write_doubling_functions(p, 40)]),
    "GGUF with 257 layers": ("256", lambda p: ["bench", write_gguf(p, 257)]),
    "GGUF with 2^40 tensors": (
        "65536",
        lambda p: ["bench", grown(p, b"GGUF" + struct.pack("<IQQ", 3, 1 << 40, 0), 1 << 32)],
    ),
    "GGUF with a key of 2 GiB": (
        "256 MiB",
        lambda p: ["bench", grown(p, b"GGUF" + struct.pack("<IQQQ", 3, 1, 1, 1 << 31), 1 << 32)],
    ),
    "config.json of 4 GiB": ("limit", lambda p: ["bench", with_file(p, "config.json", b"{", 1 << 32)]),
    "safetensors with a header of 2 GiB": (
        "limit",
        lambda p: ["bench", with_file(p, "model.safetensors", struct.pack("<Q", 1 << 31) + b"{", 1 << 32)],
    ),
    "LiteRT-LM with 257 sections": ("256", lambda p: ["bench", write_litertlm(p, chain(2), 257)]),
    "LiteRT-LM with a header of 2 GiB": (
        "limit",
        lambda p: ["bench", grown(p, b"LITERTLM" + struct.pack("<4IQ", 1, 7, 0, 0, 1 << 31), 1 << 32)],
    ),
    "Bundle of 257 models": ("256", lambda p: ["bench", write_bundle(p, 257)]),
    "tokenizer.json of 4 GiB": (
        "limit",
        lambda p: ["tokenize", grown(p.with_name("tokenizer.json"), b'{"model":', 1 << 32), "a"],
    ),
    "WAV with 257 channels": ("256", lambda p: hearing(p, 1, channels=257)),
}


def run_capped(arguments: list[object]) -> subprocess.CompletedProcess[str]:
    cap = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    return subprocess.run([machine.COMMAND, *map(str, arguments)], capture_output=True, text=True, preexec_fn=cap)


def growth(plan: Plan, folder: Path) -> Table:
    table = Table("Ten times the size", "From a file to a planned session, a tokenizer or a rendered text.")
    for index, (name, (size, unit, prepare)) in enumerate(SIZES.items()):
        usual, larger = (prepare(folder / f"{index}-{n}", n) for n in (size, 10 * size))
        timing = interleave(usual, larger, plan.brief_method)
        times = {"ms": 1e3 * timing.first, "Ten times that, ms": 1e3 * timing.second}
        table.rows.append({"Format": name, "Size": f"{size:,} {unit}", **times, "Growth": timing.second / timing.first})
    table.failures = [f"{row['Format']} grows too fast" for row in table.rows if row["Growth"] > GROWTH_LIMIT]
    return table


def refusals(folder: Path) -> Table:
    table = Table("Past a limit", f"The whole command, with {MEMORY_CAP >> 20} MiB of address space.")
    for index, (name, (words, command)) in enumerate(PAST_LIMITS.items()):
        arguments = command(folder / f"past-{index}")
        start = time.perf_counter()
        done = run_capped(arguments)
        table.rows.append({"File": name, "Refused after, ms": 1e3 * (time.perf_counter() - start)})
        if done.returncode != 1 or words not in done.stderr:
            table.failures.append(f"{name}: {done.stderr}")
    return table


def formats(plan: Plan) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        return [growth(plan, Path(folder)), refusals(Path(folder))]
