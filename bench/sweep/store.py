"""What the frameworks' lists of programs have in common: their inputs, and the folders that they are saved in."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.cases import Array
from bench.sweep import FOLDER

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Indices:
    """An input of int32 below a bound. A plain shape stands for normal floats."""

    shape: Shape
    below: int
    distinct: bool = False


Program = tuple[Any, ...]  # What the framework runs, then a Shape or Indices for each input.
Converter = Callable[[str, Any, list[Array]], tuple[bytes, Sequence[Any]]]  # Gives the file and the right outputs.


def sample(rng: np.random.Generator, spec: Shape | Indices) -> Array:
    if isinstance(spec, Indices):
        return rng.choice(spec.below, spec.shape, replace=not spec.distinct).astype(np.int32)
    return rng.normal(size=spec).astype(np.float32)


def positions(tensors: Sequence[int], aliases: Sequence[Any]) -> list[int]:
    """Converters shuffle a graph's inputs and outputs. The number in a signature's name gives the program's order."""
    numbers = {alias.tensorIndex: re.findall(rb"\d+", alias.name) for alias in aliases}
    return [int(numbers[tensor][-1]) if len(tensors) > 1 and numbers else i for i, tensor in enumerate(tensors)]


def save(folder: Path, content: bytes, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    model = schema.ModelT.InitFromPackedBuf(content)
    graph, signature = model.subgraphs[0], (model.signatureDefs or [schema.SignatureDefT()])[0]
    for prefix, tensors, aliases, arrays in (
        ("input", graph.inputs, signature.inputs, inputs),
        ("expected", graph.outputs, signature.outputs, outputs),
    ):
        for index, position in enumerate(positions(tensors, aliases or [])):
            array = np.asarray(arrays[position])
            narrowed = array.dtype == np.int64 and graph.tensors[tensors[index]].type == schema.TensorType.INT32
            np.save(folder / f"{prefix}_{index}.npy", array.astype(np.int32) if narrowed else array)
    (folder / "model.partial").write_bytes(content)
    (folder / "model.partial").rename(folder / "model.tflite")


def generate(framework: str, programs: Mapping[str, Program], convert: Converter) -> None:
    for name, (program, *specs) in programs.items():
        folder = FOLDER / f"{framework}-{name}"
        if (folder / "model.tflite").exists() or (folder / "unconverted.txt").exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        inputs = [sample(rng, spec) for spec in specs]
        try:
            content, outputs = convert(name, program, inputs)
        except Exception as error:  # Each converter has its own kinds.
            (folder / "unconverted.txt").write_text(f"{type(error).__name__}: {error}")
        else:
            save(folder, content, inputs, outputs)
