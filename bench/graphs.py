"""Small float graphs of a chosen form, for the sections on executors and scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.cases import Array
from bench.writer import Writer


class Graph:
    """Tensors are numbers. The input is tensor 0, and all but the constants have its shape."""

    def __init__(self, *shape: int) -> None:
        self.shape = list(shape)
        self._rng = np.random.default_rng(1)
        self._writer = Writer()
        self._writer.tensor(shape)

    def noise(self) -> Array:
        return self._rng.uniform(-1, 1, self.shape).astype(np.float32)

    def apply(self, name: str, *inputs: int, options: Any = None) -> int:
        output = self._writer.tensor(self.shape)
        self._writer.operator(name, inputs, [output], options)
        return output

    def convolve(self, x: int, size: int) -> int:
        channels = self.shape[-1]
        weights = self._rng.normal(0, (size * size * channels) ** -0.5, (channels, size, size, channels))
        options = schema.Conv2DOptionsT(strideW=1, strideH=1)
        return self.apply("CONV_2D", x, self._writer.constant(weights.astype(np.float32)), -1, options=options)

    def add_up(self, terms: Sequence[int]) -> int:
        total = terms[0]
        for term in terms[1:]:
            total = self.apply("ADD", total, term)
        return total

    def finish(self, output: int) -> bytes:
        return self._writer.to_bytes([0], [output])
