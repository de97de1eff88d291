"""The networks that bench.micro runs in each type, with seeded weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.cases import Case
from bench.writer import Writer

TYPES: dict[str, Any] = {"int8": np.int8, "uint8": np.uint8, "16x8": np.int16, "float": np.float32}
RELU = schema.ActivationFunctionType.RELU


class Network(Writer):
    """Quantization is as converters choose it for each kind."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.rng = np.random.default_rng(1)

    def values(self, shape: Sequence[int], low: float, high: float) -> int:
        """A tensor for real values from `low` to `high`."""
        dtype = TYPES[self.kind]
        if self.kind == "float":
            return self.tensor(shape, dtype)
        if self.kind == "16x8":
            return self.tensor(shape, dtype, max(-low, high) / 32768)
        scale = (high - low) / 256
        return self.tensor(shape, dtype, scale, round(-low / scale) - 128 * (self.kind == "int8"))

    def filter(self, x: int, shape: Sequence[int], axis: int = 0, per_channel: bool = True) -> tuple[int, int]:
        """Weights that keep the size of the input `x`, and a bias."""
        channels = shape[axis]
        weights = self.rng.normal(0, (2 * channels / np.prod(shape)) ** 0.5, shape)
        bias = self.rng.normal(0, 0.1, channels)
        if self.kind == "float":
            return self.constant(weights.astype(np.float32)), self.constant(bias.astype(np.float32))
        others = tuple(i for i in range(len(shape)) if i != axis or not per_channel or self.kind == "uint8")
        scales = np.abs(weights).max(others, keepdims=True) / 120
        zero_point = 131 if self.kind == "uint8" else 0
        stored = (np.round(weights / scales) + zero_point).astype(np.uint8 if self.kind == "uint8" else np.int8)
        bias_scales = scales.ravel() * self.tensors[x].quantization.scale[0]
        stored_bias = np.round(bias / bias_scales).astype(np.int64 if self.kind == "16x8" else np.int32)
        return self.constant(stored, scales.ravel(), zero_point, axis), self.constant(stored_bias, bias_scales)

    def apply(self, name: str, inputs: Sequence[int], output: int, options: Any, intermediates: Any = None) -> int:
        self.operator(name, inputs, [output], options).intermediates = intermediates
        return output

    def save(self, output: int, folder: Path) -> Case:
        """Writes the model, and uniform noise as its input, which is tensor 0."""
        folder.mkdir(exist_ok=True)
        (folder / "model.tflite").write_bytes(self.to_bytes([0], [output]))
        dtype, shape = TYPES[self.kind], self.tensors[0].shape
        low, high = (-1, 1) if self.kind == "float" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        np.save(folder / "input_0.npy", self.rng.uniform(low, high, shape).astype(dtype))
        return Case(folder.name, folder / "model.tflite", self.kind)


def keywords(kind: str, folder: Path) -> Case:
    """The layers of MLPerf Tiny's keyword network, with its 2.66 million multiply-adds."""
    net = Network(kind)
    x = net.values([1, 49, 10, 1], -1, 1)
    plane = [1, 25, 5, 64]
    first = schema.Conv2DOptionsT(strideW=2, strideH=2, fusedActivationFunction=RELU)
    x = net.apply("CONV_2D", [x, *net.filter(x, [64, 10, 4, 1])], net.values(plane, 0, 4), first)
    depthwise = schema.DepthwiseConv2DOptionsT(strideW=1, strideH=1, depthMultiplier=1, fusedActivationFunction=RELU)
    pointwise = schema.Conv2DOptionsT(strideW=1, strideH=1, fusedActivationFunction=RELU)
    for _ in range(4):
        x = net.apply("DEPTHWISE_CONV_2D", [x, *net.filter(x, [1, 3, 3, 64], 3)], net.values(plane, 0, 4), depthwise)
        x = net.apply("CONV_2D", [x, *net.filter(x, [64, 1, 1, 64])], net.values(plane, 0, 4), pointwise)
    whole = schema.Pool2DOptionsT(schema.Padding.VALID, strideW=5, strideH=25, filterWidth=5, filterHeight=25)
    x = net.apply("AVERAGE_POOL_2D", [x], net.values([1, 1, 1, 64], 0, 4), whole)
    dense = [x, *net.filter(x, [12, 64], per_channel=False)]
    x = net.apply("FULLY_CONNECTED", dense, net.values([1, 12], -8, 8), schema.FullyConnectedOptionsT())
    x = net.apply("SOFTMAX", [x], net.values([1, 12], 0, 1), schema.SoftmaxOptionsT(1.0))
    return net.save(x, folder / f"keywords, {kind}")


def lstm(kind: str, folder: Path, steps: int = 28, features: int = 28, cells: int = 20) -> Case:
    """One layer, in int8 or float. The sizes are those of TFLite Micro's MNIST example, where the gates weigh most."""
    net = Network(kind)
    x, state = net.values([1, steps, features], -1, 1), net.values([1, cells], -1, 1)
    cell = net.values([1, cells], 0, 0) if kind == "float" else net.tensor([1, cells], np.int16, 2**-11)
    net.tensors[state].isVariable = net.tensors[cell].isVariable = True
    weights, biases = zip(*(net.filter(x, [cells, features], per_channel=False) for _ in range(4)), strict=True)
    recurrent = [net.filter(state, [cells, cells], per_channel=False)[0] for _ in range(4)]
    inputs = [x, *weights, *recurrent, -1, -1, -1, *biases, -1, -1, state, cell, -1, -1, -1, -1]
    inner = None if kind == "float" else [*(net.tensor([0], np.float32) for _ in range(4)), net.values([0], -1, 1)]
    options = schema.UnidirectionalSequenceLSTMOptionsT(schema.ActivationFunctionType.TANH, cellClip=10.0)
    x = net.apply("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, net.values([1, steps, cells], -1, 1), options, inner)
    return net.save(x, folder / f"LSTM, {kind}")
