"""Models for the tests of the compatibility layers, and the real ones where their folder is present."""

import json

import numpy as np
import pytest

from builder import Model, Tensor, constant, fed, single_op
from command import DATA
from graphs import apply, floats, repeat
from oracle import assert_same

REAL_FOLDER = DATA / "models"
REAL = json.loads((REAL_FOLDER / "index.json").read_text()) if REAL_FOLDER.is_dir() else []


def each_real(keep=lambda entry: True):
    """Parametrizes a test over the real models that can run. With none, pytest reports a skip."""
    entries = [RealModel(entry) for entry in REAL if entry["expect"] == "match" and keep(entry)]
    return pytest.mark.parametrize("real", entries, ids=lambda real: real.name)


class RealModel:
    def __init__(self, entry):
        self.entry, self.name = entry, entry["name"]
        self.folder = REAL_FOLDER / self.name
        self.path = self.folder / entry["file"]

    def arrays(self, stem):
        return [np.load(self.folder / f"{stem}_{i}.npy") for i in range(len(list(self.folder.glob(f"{stem}_*.npy"))))]

    def check(self, outputs):
        for got, want, spread in zip(outputs, self.arrays("expected"), self.entry["spread"]["max"], strict=True):
            # This one requantizes floats on the way, so it gets twice the spread between LiteRT's kernel sets.
            wide = 2 * spread / np.abs(want).max() if self.name == "mlperf-kws-float" else 0
            assert_same(got, want, tolerance=max(1e-4, wide))


def negation_model(shape, signature=None, circle=False):
    model = Model(circle)
    x = model.input(shape, name="x", shape_signature=signature)
    return model.output(model.op("NEG", [x], Tensor(shape, name="y", shape_signature=signature))).build()


def doubling_model(shape):
    """int8, in steps of 0.5."""
    model = Model()
    x = model.input(shape, "int8", scale=0.5, zero_point=3)
    return model.output(model.op("ADD", [x, x], Tensor(shape, "int8", 0.5, -2))).build()


def where_model():
    """Its output's shape depends on the data."""
    return single_op("WHERE", [fed(np.zeros(4, bool))], Tensor([1, 1], "int64", shape_signature=[-1, 1])).build()


def endless_model():
    """A loop on float32 [2] that runs for minutes."""
    model = Model()
    turns = constant(2**31 - 1, "int32")
    return model.output(*repeat(model, turns, [model.input([2])], lambda graph, _, x: [apply(graph, "NEG", x)])).build()


def recurrent_model():
    """Its variable tensor is number 4."""
    rng, model = np.random.default_rng(1), Model()
    cell = [model.input([1, 4]), floats(rng, 3, 4), floats(rng, 3, 3), floats(rng, 3), Tensor([1, 3], variable=True)]
    return model.output(model.op("RNN", cell, Tensor([1, 3]), fused_activation_function="TANH")).build()


def per_channel_model():
    """A quantized convolution, whose weights are tensor 1, and a logistic."""
    rng, model = np.random.default_rng(2), Model()
    x = model.input([1, 5, 5, 2], "int8", scale=0.05, zero_point=-7, name="picture", shape_signature=[-1, 5, 5, 2])
    scales = np.float32([0.01, 0.02, 0.005])
    weights = constant(rng.integers(-127, 128, (3, 3, 3, 2)), "int8", scale=scales)
    bias = constant([100, -200, 5], "int32", scale=scales * np.float32(0.05))
    options = {"padding": "VALID", "stride_w": 1, "stride_h": 1}
    y = model.op("CONV_2D", [x, weights, bias], Tensor([1, 3, 3, 3], "int8", 0.1, 2), **options)
    return model.output(model.op("LOGISTIC", [y], Tensor([1, 3, 3, 3], "int8", 1 / 256, -128, name="scores"))).build()


def classifier_model(softmax=True, circle=True):
    """[1, 6] to [1, 3] through two dense layers, as operators 0 and 1."""
    rng, model = np.random.default_rng(3), Model(circle)
    x = model.input([1, 6], name="x")
    x = model.op(
        "FULLY_CONNECTED", [x, floats(rng, 8, 6), floats(rng, 8)], Tensor([1, 8]), fused_activation_function="RELU"
    )
    x = model.op("FULLY_CONNECTED", [x, floats(rng, 3, 8), floats(rng, 3)], Tensor([1, 3]))
    return model.output(model.op("SOFTMAX", [x], Tensor([1, 3]), beta=1.0) if softmax else x).build()


def classifier_data(count):
    """The class is the largest of the first three features."""
    x = floats(np.random.default_rng(4), count, 6)
    return x, np.eye(3, dtype=np.float32)[x[:, :3].argmax(1)]
