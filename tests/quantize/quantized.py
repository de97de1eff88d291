"""Models to quantize, and ways to look at the results."""

import re
from dataclasses import dataclass

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import satu
from builder import Model, Tensor, ints
from graphs import SAME, apply, conv, floats
from oracle import invoke


@dataclass
class Result:
    path: object
    report: satu.Quantized

    @property
    def steps(self):
        """(operator, its inputs' types, its outputs' types), of every graph in the file's order."""
        text = satu.load(self.path, backends="reference").session().dump("graph")
        types = dict(re.findall(r"(%\d+) (\w+)\[", text))
        found = re.findall(r"^ +\d+ (\w+)\((.*?)\) -> (.*)", text, re.M)
        return [(name, *([types[v] for v in re.findall(r"%\d+", part)] for part in parts)) for name, *parts in found]

    def names(self, dtype=None):
        return [name for name, _, outputs in self.steps if dtype is None or dtype in outputs]

    def tensors(self):
        return Interpreter(str(self.path)).get_tensor_details()

    def run(self, *inputs):
        return satu.load(self.path).session().run_floats(*inputs)

    def on_litert(self, *inputs):
        """With its default kernels."""
        interpreter = Interpreter(str(self.path))
        interpreter.allocate_tensors()
        return invoke(interpreter, inputs)


def loss(got, want):
    got, want = np.float64(got), np.float64(want)
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def float_outputs(content, *inputs):
    return satu.load(content).session().run(*inputs)


def dense(graph, rng, x, width, bias=True, **options):
    weights = floats(rng, width, x.shape[-1]) / np.float32(x.shape[-1] ** 0.5)
    inputs = [x, weights, floats(rng, width) / 4 if bias else None]
    return apply(graph, "FULLY_CONNECTED", *inputs, shape=[*x.shape[:-1], width], keep_num_dims=True, **options)


def smooth(rng, count, *shape):
    """Samples whose neighbours are alike, as in real pictures and sounds."""
    x = rng.normal(size=(count, *shape))
    for axis in range(1, x.ndim):
        x = x + np.roll(x, 1, axis) + np.roll(x, 2, axis)
    return np.float32(x / x.std())


def cnn(rng, circle=False):
    """[1, 12, 12, 3] to ten scores, through what boards' networks have."""
    model = Model(circle)
    first = model.input([1, 12, 12, 3], name="picture")
    x = conv(model, rng, first, 16, fused_activation_function="RELU6")
    y = apply(model, "DEPTHWISE_CONV_2D", x, floats(rng, 1, 3, 3, 16) / 3, floats(rng, 16), depth_multiplier=1, **SAME)
    x = apply(model, "ADD", x, conv(model, rng, y, 16, 1))
    x = apply(model, "PAD", x, ints([0, 0], [1, 1], [1, 1], [0, 0]), shape=[1, 14, 14, 16])
    window = {"filter_width": 2, "filter_height": 2, "stride_w": 2, "stride_h": 2, "padding": "VALID"}
    x = conv(model, rng, apply(model, "MAX_POOL_2D", x, shape=[1, 7, 7, 16], **window), 32)
    scores = dense(model, rng, apply(model, "MEAN", x, ints(1, 2), shape=[1, 32]), 10)
    scores.name = "scores"
    return model.output(scores).signature("classify", {"image": first}, {"classes": scores})


def layer_norm(model, rng, x):
    kept = {"shape": [*x.shape[:-1], 1], "keep_dims": True}
    centred = apply(model, "SUB", x, apply(model, "MEAN", x, ints(-1), **kept))
    variance = apply(model, "MEAN", apply(model, "MUL", centred, centred), ints(-1), **kept)
    unit = apply(model, "MUL", centred, apply(model, "RSQRT", apply(model, "ADD", variance, np.float32(1e-5))))
    return apply(model, "MUL", unit, 1 + floats(rng, x.shape[-1]) / 2)


def encoder(rng, hidden=-np.inf):
    """Token ids and a mask, both [1, 12], through one block of a transformer with an outlying channel."""
    model = Model()
    ids, mask = model.input([1, 12], "int32", name="ids"), model.input([1, 12], "bool", name="mask")
    table = floats(rng, 100, 64)
    table[:, 5] *= 8
    x = layer_norm(model, rng, model.op("GATHER", [table, ids], Tensor([1, 12, 64])))
    query, key, value = (dense(model, rng, x, 64) for _ in range(3))
    scores = apply(model, "DIV", apply(model, "BATCH_MATMUL", query, key, shape=[1, 12, 12], adj_y=True), np.float32(2))
    offsets = model.op("SELECT_V2", [mask, np.float32(0), np.float32(hidden)], Tensor([1, 12]))
    weights = apply(model, "SOFTMAX", apply(model, "ADD", scores, offsets), beta=1.0)
    mixed = dense(model, rng, apply(model, "BATCH_MATMUL", weights, value, shape=[1, 12, 64]), 64)
    x = layer_norm(model, rng, apply(model, "ADD", x, mixed))
    wide = apply(model, "GELU", apply(model, "BATCH_MATMUL", x, floats(rng, 64, 128) / 8, shape=[1, 12, 128]))
    return model.output(layer_norm(model, rng, apply(model, "ADD", x, dense(model, rng, wide, 64))))


def texts(rng, count):
    return rng.integers(0, 100, (count, 12), np.int32), np.arange(12) < rng.integers(3, 13, (count, 1))
