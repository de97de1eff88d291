"""Random convolutional graphs with shared tensors."""

import numpy as np

from builder import Model, Tensor, constant, ints
from oracle import pick, random_data

SIZE, SCALE = 8, 1 / 32


class Net:
    """All its tensors are [1, height, width, channels], and any may be read again."""

    def __init__(self, rng, dtype):
        self.rng, self.dtype, self.model = rng, dtype, Model()
        self.tensors = [self.model.input([1, SIZE, SIZE, 4], dtype, **self.encoding())]
        self.unread = []

    def encoding(self, scale=SCALE, zero_point=None):
        if self.dtype == "float32":
            return {}
        return {"scale": scale, "zero_point": int(self.rng.integers(-9, 10)) if zero_point is None else zero_point}

    def add(self, name, inputs, shape=None, encoding=None, **options):
        first = inputs[0]
        same = {"scale": first.scale, "zero_point": first.zero_point}
        output = Tensor(list(shape or first.shape), self.dtype, **(same if encoding is None else encoding))
        self.tensors.append(self.model.op(name, inputs, output, **options))
        self.unread = [x for x in self.unread if not any(x is y for y in inputs)] + [output]

    def choose(self, like=None):
        """Mostly a recent tensor, so that there are chains to fuse."""
        fitting = [x for x in self.tensors if like is None or list(x.shape) == list(like.shape)]
        return fitting[-1] if self.rng.random() < 0.6 else pick(self.rng, *fitting)

    def weights(self, shape, channels, fan_in):
        if self.dtype == "float32":
            values = random_data(self.rng, shape, low=-1.5, high=1.5) / np.float32(np.sqrt(fan_in))
            return [values, random_data(self.rng, [channels], low=-1, high=1)]
        scale = 1.5 / 127 / np.sqrt(fan_in)
        values, bias = (
            random_data(self.rng, shape, "int8", -127, 127),
            random_data(self.rng, [channels], "int32", -99, 99),
        )
        return [constant(values, scale=scale), constant(bias, scale=scale * self.chosen.scale)]

    def grow(self):
        rng = self.rng
        x = self.chosen = self.choose()
        channels, activation = x.shape[3], {"fused_activation_function": pick(rng, "NONE", "NONE", "RELU", "RELU6")}
        window = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
        kind = pick(rng, "conv", "conv", "depthwise", "binary", "binary", "unary", "unary", "pool", "join", "mirror")
        if kind == "conv":
            size, outputs = pick(rng, 1, 1, 3), pick(rng, 4, 8, 19)
            weights = self.weights([outputs, size, size, channels], outputs, size * size * channels)
            self.add("CONV_2D", [x, *weights], [*x.shape[:3], outputs], self.encoding(), **window, **activation)
        elif kind == "depthwise":
            inputs = [x, *self.weights([1, 3, 3, channels], channels, 9)]
            self.add("DEPTHWISE_CONV_2D", inputs, None, self.encoding(), depth_multiplier=1, **window, **activation)
        elif kind == "binary":
            name = pick(rng, "ADD", "ADD", "SUB", "MUL")
            bounded = {"fused_activation_function": "RELU6"} if name == "MUL" else activation
            self.add(name, [x, self.choose(x)][:: pick(rng, 1, -1)], None, self.encoding(), **bounded)
        elif kind == "unary":
            name = pick(rng, "RELU", "HARD_SWISH", "LOGISTIC", "TANH")
            fixed = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}
            self.add(name, [x], None, self.encoding(*fixed.get(name, ())))
        elif kind == "pool":
            self.add(pick(rng, "MAX_POOL_2D", "AVERAGE_POOL_2D"), [x], filter_width=2, filter_height=3, **window)
        elif kind == "join":
            parts = [x, self.choose(x)] if channels < 30 else [x]
            parts = [y for y in parts if (y.scale, y.zero_point) == (x.scale, x.zero_point)]
            self.add("CONCATENATION", parts, [*x.shape[:3], channels * len(parts)], axis=3)
        else:
            self.add("REVERSE_V2", [x, ints(pick(rng, 1, 2))])
