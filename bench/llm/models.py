"""The GGUF files that both runtimes open. They are cached."""

import math
import subprocess
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from bench.cases import CACHE
from bench.downloads import llama_cpp_source
from bench.llm.runners import quantize_gguf, quantize_rows
from satu.llm import download

TRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = CACHE / "llm"
Stored = tuple[str, NDArray[Any], str]  # A tensor's name, its elements or its blocks, and its type.


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    width: int
    hidden: int
    layers: int
    heads: int
    groups: int
    depth: int = 64
    base: float = 1e5
    epsilon: float = 1e-5

    def tensors(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        yield from {"token_embd.weight": (self.vocabulary, self.width), "output_norm.weight": (self.width,)}.items()
        queries, keys = self.heads * self.depth, self.groups * self.depth
        rows = {"attn_q": queries, "attn_k": keys, "attn_v": keys, "ffn_gate": self.hidden, "ffn_up": self.hidden}
        layer: dict[str, tuple[int, ...]] = {name: (count, self.width) for name, count in rows.items()}
        layer |= {"attn_output": (self.width, queries), "ffn_down": (self.width, self.hidden)}
        layer |= dict.fromkeys(["attn_norm", "ffn_norm"], (self.width,))
        yield from ((f"blk.{i}.{name}.weight", shape) for i in range(self.layers) for name, shape in layer.items())


SHAPES = {"135m": Shape(49152, 576, 1536, 30, 9, 3), "1b": Shape(128256, 2048, 8192, 16, 32, 8, base=5e5)}


def write_gguf(path: Path, shape: Shape, tensors: Iterable[Stored]) -> Path:
    writer = gguf.GGUFWriter(path.with_suffix(".draft"), "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(8192)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.groups)
    writer.add_key_length(shape.depth)
    writer.add_value_length(shape.depth)
    writer.add_layer_norm_rms_eps(shape.epsilon)
    writer.add_rope_freq_base(shape.base)
    for name, data, kind in tensors:
        writer.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType[kind.upper()])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.with_suffix(".draft").replace(path)


def matrix_type(name: str, recipe: str, layers: int) -> str:
    """As llama.cpp mixes them."""
    if recipe == "q8_0" or name == "token_embd.weight":
        return "q8_0" if recipe == "q8_0" else "q6_k"
    layer, eighth = int(name.split(".")[1]), layers // 8
    favoured = layer < eighth or layer >= 7 * eighth or (layer - eighth) % 3 == 2
    return (
        recipe if recipe == "q4_0" else "q6_k" if favoured and name.split(".")[2] in ("attn_v", "ffn_down") else "q4_k"
    )


@cache
def block_pool(kind: str, depth: int) -> NDArray[np.uint8]:
    """Runs of 256 random weights, which keep the activations near 1."""
    return quantize_rows(np.random.default_rng(depth).normal(0, depth**-0.5, (4096, 256)).astype(np.float32), kind)


def seeded_tensors(shape: Shape, recipe: str) -> Iterator[Stored]:
    for name, sizes in shape.tensors():
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        if len(sizes) == 1:
            yield name, rng.uniform(0.5, 1.5, sizes).astype(np.float32), "f32"
        else:
            kind = matrix_type(name, recipe, shape.layers)
            runs = rng.permuted(np.resize(np.arange(4096), (sizes[0], sizes[1] // 256)), axis=0)
            yield name, block_pool(kind, sizes[1])[runs].reshape(sizes[0], -1), kind


def trained_floats() -> Path:
    """From llama.cpp's own converter."""
    path = FOLDER / "135m-f32.gguf"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        convert = [sys.executable, str(llama_cpp_source() / "convert_hf_to_gguf.py"), str(download(TRAINED))]
        draft = path.with_suffix(".draft")
        subprocess.run([*convert, "--outtype", "f32", "--outfile", str(draft)], check=True, capture_output=True)
        draft.replace(path)
    return path


def prepare(size: str, recipe: str) -> Path:
    path = FOLDER / f"{size}-{recipe}.gguf"
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not path.exists() and size == "135m":
        quantize_gguf(trained_floats(), path.with_suffix(".draft"), recipe)
        path.with_suffix(".draft").replace(path)
    return path if path.exists() else write_gguf(path, SHAPES[size], seeded_tensors(SHAPES[size], recipe))


def cache_donor(size: str) -> Path:
    """A model with the same cache and next to no weights, which fills one quickly."""
    shape, path = SHAPES[size], FOLDER / f"{size}-donor.gguf"
    shape = replace(shape, vocabulary=256, width=256, hidden=256, heads=math.lcm(shape.groups, 4))
    return path if path.exists() else write_gguf(path, shape, seeded_tensors(shape, "q8_0"))
