"""Random networks for the tuned backend, whose every configuration must agree with the reference backend.

Values stay a few units large from layer to layer, so that quantized tensors neither collapse nor only saturate.
"""

import math
import os
from unittest.mock import patch

import numpy as np
import pytest

import oracle
import satu
from builder import Model, Tensor, constant, fed, ints
from graphs import like, profile
from oracle import pick, random_data

TYPES = ["float32", "int8", "uint8"]
each_type = pytest.mark.parametrize("form", TYPES)
each_form = pytest.mark.parametrize("form", [*TYPES, "dynamic"])


def between(rng, least, most):
    return int(rng.integers(least, most + 1))


def channel_count(rng, most=200):
    """Less than a word, less than a vector, whole vectors, or several panels."""
    return pick(rng, between(rng, 1, 4), between(rng, 2, 20), 8 * between(rng, 1, most // 8), between(rng, 20, most))


def window(rng, most=5):
    """Arguments for a convolution: mostly the usual ones, which have kernels of their own."""
    if rng.random() < 0.6:
        size, stride = pick(rng, 3, 3, 5), pick(rng, 1, 1, 2)
        return {"size": (size, size), "stride": (stride, stride), "padding": pick(rng, "SAME", "SAME", "VALID")}
    return {
        "size": (between(rng, 1, most), between(rng, 1, most)),
        "stride": (between(rng, 1, 4), between(rng, 1, 4)),
        "dilation": (pick(rng, 1, 1, 2, 3), pick(rng, 1, 1, 2, 3)),
        "padding": pick(rng, "SAME", "VALID"),
    }


def _slide(x, size, stride, dilation, padding):
    """The output's height and width, and the options. A window too large to be VALID becomes SAME."""
    spans = [(k - 1) * d + 1 for k, d in zip(size, dilation, strict=True)]
    if x.shape[1] < spans[0] or x.shape[2] < spans[1]:
        padding = "SAME"
    lost = spans if padding == "VALID" else (1, 1)
    out = [(x.shape[1 + axis] - lost[axis]) // stride[axis] + 1 for axis in range(2)]
    return out, {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}


class Net(Model):
    """`form` is the type of the activations, or "dynamic" for floats with int8 weights."""

    def __init__(self, rng, form):
        super().__init__()
        self.rng, self.form = rng, form
        self.dtype = "float32" if form == "dynamic" else form
        self.weights = constant  # Or `fed`.
        self.filter_zero = None  # Of uint8 filters. None is any, and "each" is one for each channel.
        self.shared_encoding = None  # For all activations, as the parts of a concatenation need.

    def encoding(self, activation="NONE", dtype=None):
        dtype = dtype or self.dtype
        if dtype == "float32":
            return {}
        if self.shared_encoding:
            return self.shared_encoding
        if dtype == "int16":
            return {"scale": np.float32(self.rng.uniform(2, 6) / 32767), "zero_point": 0}
        least = np.iinfo(dtype).min
        if activation in ("RELU", "RELU6") and self.rng.random() < 0.7:  # As converters leave it: saturation clamps.
            return {"scale": np.float32(self.rng.uniform(3, 6) / 255), "zero_point": least}
        zero = pick(self.rng, 0, 255, *self.rng.integers(64, 192, 14).tolist())
        return {"scale": np.float32(self.rng.uniform(4, 10) / 255), "zero_point": least + zero}

    def result(self, shape, activation="NONE", dtype=None):
        return Tensor(list(shape), dtype or self.dtype, **self.encoding(activation, dtype))

    def _values(self, shape):
        return random_data(self.rng, shape, self.dtype, *((-2, 2) if self.dtype == "float32" else ()))

    def feed(self, *shape):
        return self.tensors[self.add(fed(self._values(shape), **self.encoding()))]

    def fixed(self, *shape):
        return constant(self._values(shape), **self.encoding())

    def activation(self):
        return pick(self.rng, "NONE", "NONE", "RELU", "RELU6", "RELU6", "RELU_N1_TO_1")

    def filter_and_bias(self, x, shape, axis=0):
        rng, channels = self.rng, shape[axis]
        size = 1.5 / math.sqrt(math.prod(shape) / channels)
        bias = random_data(rng, [channels], low=-1, high=1)
        if self.form == "float32":
            return self.weights(random_data(rng, shape, low=-size, high=size)), self.weights(bias)
        if self.filter_zero == "each":
            zeros, scales = random_data(rng, [channels], "uint8"), size / 255 * rng.uniform(0.3, 1, channels)
            w = self.weights(random_data(rng, shape, "uint8"), scale=np.float32(scales), zero_point=zeros, axis=axis)
        elif self.form == "uint8":
            zero = pick(rng, 0, 255, 128, between(rng, 100, 156)) if self.filter_zero is None else self.filter_zero
            scale = np.float32(size / max(zero, 255 - zero) / (1 + abs(zero - 128) / 64))
            w = self.weights(random_data(rng, shape, "uint8"), scale=scale, zero_point=zero)
        else:
            scales = (size / 127 * rng.uniform(0.3, 1.5, channels)).astype(np.float32)
            w = self.weights(random_data(rng, shape, "int8", low=-127), scale=scales, axis=axis)
        if self.form == "dynamic":
            return w, self.weights(bias)
        sums = np.int64 if self.form == "int16" else np.int32
        return w, self.weights((bias / (x.scale * w.scale)).astype(sums), scale=x.scale * w.scale)

    def _layer(self, name, inputs, shape, activation, **options):
        activation = activation or self.activation()
        return self.op(name, inputs, self.result(shape, activation), fused_activation_function=activation, **options)

    def _convolve(self, name, x, parameters, stride=(1, 1), dilation=(1, 1), padding="SAME", activation=None, **more):
        w, bias = parameters
        out, options = _slide(x, w.shape[1:3], stride, dilation, padding)
        options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1], **more}
        return self._layer(name, [x, w, bias], [x.shape[0], *out, bias.shape[0]], activation, **options)

    def conv(self, x, channels, size=(1, 1), groups=1, **options):
        parameters = self.filter_and_bias(x, [channels, *size, x.shape[3] // groups])
        return self._convolve("CONV_2D", x, parameters, **options)

    def depthwise(self, x, size=(3, 3), multiplier=1, **options):
        parameters = self.filter_and_bias(x, [1, *size, x.shape[3] * multiplier], axis=3)
        return self._convolve("DEPTHWISE_CONV_2D", x, parameters, depth_multiplier=multiplier, **options)

    def dense(self, x, channels, activation=None):
        inputs = [x, *self.filter_and_bias(x, [channels, x.shape[-1]])]
        options = {"keep_num_dims": True, "asymmetric_quantize_inputs": pick(self.rng, False, True)}
        return self._layer("FULLY_CONNECTED", inputs, [*x.shape[:-1], channels], activation, **options)

    def transposed(self, x, channels, size, stride, padding="SAME"):
        w, bias = self.filter_and_bias(x, [channels, *size, x.shape[3]])
        extra = [max(k - s, 0) if padding == "VALID" else 0 for k, s in zip(size, stride, strict=True)]
        shape = [x.shape[0], *(x.shape[1 + axis] * stride[axis] + extra[axis] for axis in range(2)), channels]
        options = {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}
        return self._layer("TRANSPOSE_CONV", [ints(*shape), w, x, bias], shape, None, **options)

    def pool(self, name, x, size=(3, 3), stride=(1, 1), padding="SAME", **options):
        out, sliding = _slide(x, size, stride, (1, 1), padding)
        options |= {"filter_height": size[0], "filter_width": size[1], **sliding}
        return self.op(name, [x], like(x, [x.shape[0], *out, x.shape[3]]), **options)

    def pad(self, x):
        amounts = np.array([[0, 0], *self.rng.integers(0, 4, (2, 2)), [0, 0]], np.int32)
        return self.op("PAD", [x, amounts], like(x, (x.shape + amounts.sum(axis=1)).tolist()))

    def mean(self, x, axes=(1, 2), name="MEAN"):
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return self.op(name, [x, ints(*axes)], self.result(shape), keep_dims=True)

    def unary(self, name, x, **options):
        y = self.result(x.shape)
        if self.dtype != "float32" and name in ("LOGISTIC", "TANH", "SOFTMAX"):
            y.scale, y.zero_point = (1 / 128, 128) if name == "TANH" else (1 / 256, 0)
            y.zero_point += np.iinfo(self.dtype).min
            if self.dtype == "int16":
                y.scale, y.zero_point = 1 / 32768, 0
        return self.op(name, [x], y, **options)

    def binary(self, name, a, b, activation=None):
        shape = np.broadcast_shapes(a.shape, b.shape)
        if name in ("ADD", "SUB", "MUL", "DIV"):
            return self._layer(name, [a, b], shape, activation)
        return self.op(name, [a, b], self.result(shape))

    def reshape(self, x, *shape):
        shape = np.empty(x.shape, bool).reshape(shape).shape
        return self.op("RESHAPE", [x, ints(*shape)], like(x, shape))

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", [x, ints(*order)], like(x, [x.shape[axis] for axis in order]))

    def number(self, value):
        """A scalar constant, in the middle of its type's range."""
        if self.dtype == "float32":
            return constant(np.float32(value))
        return constant(np.array(100 * np.sign(value), self.dtype), scale=np.float32(abs(value) / 100 or 1))

    def concatenate(self, parts, axis=-1):
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.op("CONCATENATION", parts, like(parts[0], shape), axis=axis)

    def check(self, *outputs, steps=None, tolerance=oracle.FLOAT_TOLERANCE):
        """By default runs twice, on different values, so that nothing may lean on what the last run left behind."""
        data = self.output(*outputs).build()
        steps = steps or [
            self.feeds,
            [np.ascontiguousarray(np.flip(array)).reshape(array.shape) for array in self.feeds],
        ]
        reference = satu.load(data, backends="reference").session()
        expected = [reference.run(*inputs) for inputs in steps]
        for configuration in oracle.configurations()[1:]:
            session = satu.load(data, **configuration).session()
            for run, (inputs, wanted) in enumerate(zip(steps, expected, strict=True)):
                for index, (got, want) in enumerate(zip(session.run(*inputs), wanted, strict=True)):
                    if got.shape != want.shape or not np.array_equal(got, want):
                        what = f"output {index} of run {run} on {configuration} of\n{self}"
                        oracle.assert_same(got, want, what, tolerance)
        return expected[0]

    def kernels(self, isa="portable"):
        """The kernel of each step on one thread. Call it after `check`."""
        with patch.dict(os.environ, SATU_ISA=isa):
            return [step["kernel"] if step["tuned"] else "plain" for step in profile(self, "cpu")]

    def __str__(self):
        def describe(indices):
            return ", ".join(f"t{i}{list(self.tensors[i].shape)}" for i in indices)

        return "\n".join(
            f"{describe(edges['outputs'])} = {name}({describe(edges['inputs'])}) {options}"
            for name, _, _, options, edges in self.operators
        )


def nets(rng, form, count):
    return (Net(rng, form) for _ in range(count))
