"""The networks as lists of layers with seeded weights, and those as .tflite files. Batch norms count as folded."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from bench.writer import Writer

CLASSES = 10


@dataclass
class Layer:
    kind: str  # A builtin operator.
    inputs: list[int]  # Value 0 is the network's input, and value i + 1 the output of layer i.
    shape: tuple[int, ...]  # Of a sample of its output.
    weights: tuple[int, ...] = ()  # Their shape, in the file's layout.
    stride: int = 1
    activation: str = "NONE"
    learns: bool = True


@dataclass
class Network:
    batch: int
    shape: tuple[int, ...]
    layers: list[Layer] = field(default_factory=list)

    def add(self, layer: Layer) -> int:
        self.layers.append(layer)
        return len(self.layers)

    def shape_of(self, value: int) -> tuple[int, ...]:
        return self.layers[value - 1].shape if value else self.shape

    def conv(self, x: int, units: int, kernel: int, stride: int = 1, activation: str = "NONE") -> int:
        """No units make it depthwise."""
        size, _, depth = self.shape_of(x)
        kind, shape = "CONV_2D" if units else "DEPTHWISE_CONV_2D", (size // stride, size // stride, units or depth)
        return self.add(Layer(kind, [x], shape, (units or 1, kernel, kernel, depth), stride, activation))

    def dense(self, x: int, units: int, activation: str = "NONE") -> int:
        return self.add(Layer("FULLY_CONNECTED", [x], (units,), (units, *self.shape_of(x)), 1, activation))

    def classify(self, x: int) -> "Network":
        self.dense(self.add(Layer("MEAN", [x], self.shape_of(x)[-1:])), CLASSES)
        return self

    def arrays(self, index: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        layer, rng = self.layers[index], np.random.default_rng(index)
        fan_in = np.prod(layer.weights) / layer.shape[-1]
        weights = rng.standard_normal(layer.weights, np.float32)
        weights *= ((1 if layer.activation == "NONE" else 2) / fan_in) ** 0.5
        return weights, 0.1 * rng.standard_normal(layer.shape[-1], np.float32)

    def data(self) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        rng = np.random.default_rng(0)
        return rng.standard_normal((self.batch, *self.shape), np.float32), rng.integers(
            0, CLASSES, self.batch, np.int32
        )


def dense() -> Network:
    n = Network(32, (784,))
    n.dense(n.dense(0, 128, "RELU"), CLASSES)
    return n


def resnet8() -> Network:
    """As in MLPerf Tiny."""
    n = Network(32, (32, 32, 3))
    x = n.conv(0, 16, 3, 1, "RELU")
    for units, stride in [(16, 1), (32, 2), (64, 2)]:
        y = n.conv(n.conv(x, units, 3, stride, "RELU"), units, 3)
        x = n.add(
            Layer("ADD", [x if stride == 1 else n.conv(x, units, 1, stride), y], n.shape_of(y), activation="RELU")
        )
    return n.classify(x)


def mobilenet(learning: int = 0) -> Network:
    """Version 2 at full width. Only the last `learning` layers with weights learn, or all."""
    n = Network(8, (224, 224, 3))
    x = n.conv(0, 32, 3, 2, "RELU6")
    for units, count, first_stride in [
        (16, 1, 1),
        (24, 2, 2),
        (32, 3, 2),
        (64, 4, 2),
        (96, 3, 1),
        (160, 3, 2),
        (320, 1, 1),
    ]:
        for i in range(count):
            y = x if units == 16 else n.conv(x, 6 * n.shape_of(x)[-1], 1, 1, "RELU6")
            y = n.conv(n.conv(y, 0, 3, 1 if i else first_stride, "RELU6"), units, 1)
            x = n.add(Layer("ADD", [x, y], n.shape_of(y))) if i else y
    n.classify(n.conv(x, 1280, 1, 1, "RELU6"))
    for layer in [layer for layer in n.layers if layer.weights][:-learning]:
        layer.learns = False
    return n


NETWORKS = {
    "784-128-10": dense(),
    "resnet-8": resnet8(),
    "mobilenet-v2": mobilenet(),
    "mobilenet-v2-tail": mobilenet(14),
}


def as_tflite(network: Network) -> bytes:
    """A strided window is padded on both sides, as in PyTorch, so that the two compute the same."""
    writer = Writer()

    def apply(kind: str, inputs: list[Any], shape: Any, table: str, **fields: int) -> int:
        operands = [item if isinstance(item, int) else writer.constant(item) for item in inputs]
        output = writer.tensor([1, *shape])
        writer.operator(kind, operands, [output], getattr(schema, f"{table}OptionsT")(**fields))
        return output

    tables = {"CONV_2D": "Conv2D", "DEPTHWISE_CONV_2D": "DepthwiseConv2D", "FULLY_CONNECTED": "FullyConnected"}
    tables |= {"ADD": "Add", "MEAN": "Reducer"}
    values = [writer.tensor([1, *network.shape])]
    for index, layer in enumerate(network.layers):
        inputs: list[Any] = [values[i] for i in layer.inputs] + list(network.arrays(index) if layer.weights else [])
        fields = {"fusedActivationFunction": getattr(schema.ActivationFunctionType, layer.activation)}
        if layer.kind == "MEAN":
            inputs, fields = [*inputs, np.array([1, 2], np.int32)], {}
        if len(layer.weights) == 4:
            pads = layer.stride > 1 and layer.weights[1] > 1
            fields |= {"strideH": layer.stride, "strideW": layer.stride, "padding": int(pads)}
            if pads:
                margins = np.array([[0, 0], [1, 1], [1, 1], [0, 0]], np.int32)
                shape = np.add(network.shape_of(layer.inputs[0]), [2, 2, 0])
                inputs[0] = apply("PAD", [inputs[0], margins], shape, "Pad")
        values.append(apply(layer.kind, inputs, layer.shape, tables[layer.kind], **fields))
    return writer.to_bytes(values[:1], values[-1:])
