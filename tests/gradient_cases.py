"""Random one-operator models for the tests of gradients.

Each operand of the operator is a model input plus trainable weights, so the gradient of those shows the operand's.
"""

import numpy as np

from builder import Model, Tensor, ints
from oracle import pick

CASES = {}
ACTIVATIONS = ("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")


class Case:
    def __init__(self, rng, circle):
        self.rng, self.model, self.feeds = rng, Model(circle), []
        self.batch = int(rng.integers(2, 5))

    def size(self, least=1, most=5):
        return int(self.rng.integers(least, most + 1))

    def shape(self, least_rank=1, most_rank=3):
        return [self.size(2) for _ in range(self.size(least_rank, most_rank))]

    def weights(self, *shape, low=-1.0, high=1.0):
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def input(self, array):
        self.feeds.append(array)
        return self.model.input([1, *array.shape[1:]], array.dtype.name)

    def operand(self, shape, low=-2.0, high=2.0):
        """`shape` is that of one sample."""
        x = self.input(self.weights(self.batch, *shape, low=low, high=high))
        return self.op("ADD", x, self.weights(1, *shape, low=-0.1, high=0.1), shape=x.shape)

    def op(self, name, *inputs, shape=(), dtype="float32", **options):
        return self.model.op(name, inputs, Tensor(shape, dtype), **options)

    def activation(self):
        return {"fused_activation_function": pick(self.rng, *ACTIVATIONS)}

    def window(self):
        return {"padding": pick(self.rng, "SAME", "VALID"), "stride_h": self.size(1, 3), "stride_w": self.size(1, 3)}


def case(*names, circle=False):
    def register(function):
        CASES.update(dict.fromkeys(names, (function, circle)))
        return function

    return register


def make(name, rng):
    """Returns the model and a batch for each of its inputs."""
    function, circle = CASES[name]
    c = Case(rng, circle)
    outputs = function(c, name)
    return c.model.output(*(outputs if isinstance(outputs, list) else [outputs])), c.feeds


@case("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LEAKY_RELU", "ELU", "LOGISTIC", "TANH", "HARD_SWISH", "GELU")
@case("EXP", "SQUARE", "ABS", "NEG", "SIN", "COS")
def _unary(c, name):
    options = {"LEAKY_RELU": {"alpha": 0.25}, "GELU": {"approximate": bool(c.size(0, 1))}}.get(name, {})
    reach = 8 if name in ("RELU6", "HARD_SWISH") else 2
    # Two operators, so that the first is not fused into the ADD.
    x = c.op("NEG", c.operand([*c.shape(1, 2), 19], -reach, reach))
    return c.op(name, x, **options)


@case("LOG", "SQRT", "RSQRT")
def _positive_unary(c, name):
    return c.op(name, c.operand(c.shape(), 0.5, 3))


@case("swish")
def _swish(c, name):
    x = c.operand(c.shape())
    return c.op("MUL", x, c.op("LOGISTIC", x))


@case("POW")
def _power(c, name):
    return c.op(name, c.operand(c.shape(), 0.5, 2), np.float32(pick(c.rng, 2, 3, 0.5, -1.5)))


@case("ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM", "PRELU")
def _binary(c, name):
    full = c.shape(2, 4)
    shapes = [[1 if c.rng.random() < 0.3 else size for size in full[:-1]] + full[-1:] for _ in range(2)]
    shapes[1][-1] = pick(c.rng, 1, full[-1]) if np.prod(shapes[1][:-1]) > 1 else full[-1]
    bounds = (0.5, 2) if name == "DIV" else (-2, 2)
    a = c.operand(shapes[0], *bounds)
    constant = name in ("ADD", "SUB", "MUL", "DIV", "PRELU") and c.size(0, 1)
    b = c.weights(*full[c.size(0, 1) :], low=bounds[0], high=bounds[1]) if constant else c.operand(shapes[1], *bounds)
    options = c.activation() if name in ("ADD", "SUB", "MUL", "DIV") else {}
    return c.op(name, *([b, a] if name != "PRELU" and c.size(0, 1) else [a, b]), **options)


@case("ADD_N")
def _sum_of_many(c, name):
    shape = c.shape()
    x = c.operand(shape)
    return c.op(name, x, c.operand(shape), x)


@case("SELECT_V2")
def _select(c, name):
    shape = c.shape(2, 3)
    return c.op(name, c.input(c.weights(c.batch, *shape) > 0), c.operand(shape), c.operand([1, *shape[1:]]))


@case("SELECT")
def _select_whole(c, name):
    shape = c.shape(1, 2)
    return c.op(name, c.input(c.weights(c.batch, *pick(c.rng, [], shape)) > 0), c.operand(shape), c.operand(shape))


@case("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
def _reduction(c, name):
    shape = c.shape(2, 4)
    axes = c.rng.choice(len(shape), c.size(1, len(shape) - 1), replace=False) + 1
    axes = axes - pick(c.rng, 0, len(shape) + 1)
    return c.op(name, c.operand(shape), ints(*axes), keep_dims=bool(c.size(0, 1)))


@case("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def _reshape(c, name):
    a, b = c.size(2), c.size(2)
    x = c.operand([a, 1, b])
    if name == "SQUEEZE":
        return c.op(name, x, squeeze_dims=[2])
    return c.op(name, x, ints(2) if name == "EXPAND_DIMS" else pick(c.rng, ints(1, b, a), ints(1, -1), ints(-1, a * b)))


@case("TRANSPOSE")
def _transpose(c, name):
    shape = c.shape(2, 4)
    return c.op(name, c.operand(shape), ints(0, *(c.rng.permutation(len(shape)) + 1)))


@case("SLICE", "STRIDED_SLICE")
def _slice(c, name):
    shape = [c.size(4, 7) for _ in range(c.size(1, 3))]
    x, begin = c.operand(shape), [c.size(0, 2) for _ in shape]
    if name == "SLICE":
        return c.op(name, x, ints(0, *begin), ints(1, *(pick(c.rng, -1, 1, 2) for _ in shape)))
    strides = [pick(c.rng, 1, 2, -1, -2) for _ in shape]
    ranges = [(first, -1) if stride > 0 else (-1, first) for first, stride in zip(begin, strides, strict=True)]
    return c.op(name, x, ints(0, *(r[0] for r in ranges)), ints(1, *(r[1] for r in ranges)), ints(1, *strides))


@case("REVERSE_V2", "TILE")
def _repeat(c, name):
    return c.op(name, c.operand(c.shape(2, 2)), ints(1, c.size(1, 3), 2) if name == "TILE" else ints(c.size(1, 2)))


@case("BROADCAST_TO")
def _broadcast(c, name):
    shape = c.shape(2, 2)
    return c.op(name, c.operand([shape[0], 1, shape[1]]), ints(1, shape[0], c.size(2), shape[1]))


@case("Erf", "AddV2", "BatchMatMulV2")
def _custom(c, name):
    size = c.size(2)
    operands = [c.operand([size, size]) for _ in range(1 if name == "Erf" else 2)]
    return c.op(name, *operands, custom={"adj_x": bool(c.size(0, 1)), "adj_y": bool(c.size(0, 1))})


@case("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def _blocks(c, name):
    return c.op(name, c.operand([2 * c.size(1, 2), 2 * c.size(1, 2), 4 * c.size(1, 2)]), block_size=2)


@case("SPACE_TO_BATCH_ND")
def _batch_blocks(c, name):
    sizes = [c.size(3) for _ in range(c.size(1, 2))]
    blocks, before = ([c.size(least, 3) for _ in sizes] for least in (1, 0))
    padding = [[first, -(first + size) % block] for first, size, block in zip(before, sizes, blocks, strict=True)]
    x = c.op("SPACE_TO_BATCH_ND", c.operand([*sizes, 2]), ints(*blocks), np.array(padding, np.int32))
    cropping = np.array([[c.size(0, 1), c.size(0, 1)] for _ in sizes], np.int32)
    return c.op("BATCH_TO_SPACE_ND", c.op("SIN", x), ints(*blocks), cropping)


@case("DYNAMIC_UPDATE_SLICE")
def _update_slice(c, name):
    shape = c.shape()
    starts = ints(0, *(c.size(-1, size) for size in shape))
    return c.op(name, c.operand(shape), c.operand([c.size(1, size) for size in shape]), starts)


@case("PAD", "PADV2")
def _pad(c, name):
    shape = c.shape()
    margins = np.array([[0, 0]] + [[c.size(0, 2), c.size(0, 2)] for _ in shape], np.int32)
    return c.op(name, c.operand(shape), margins, *([np.float32(0.5)] if name == "PADV2" else []))


@case("CONCATENATION", "PACK")
def _join(c, name):
    shape = c.shape()
    axis = c.size(0, len(shape) - 1)
    if name == "PACK":
        return c.op(name, c.operand(shape), c.operand(shape), values_count=2, axis=axis + 1)
    parts = [c.operand([*shape[:axis], c.size(2), *shape[axis + 1 :]]) for _ in range(c.size(2, 3))]
    frozen = c.input(c.weights(c.batch, *shape))
    return c.op(name, parts[0], frozen, *parts[1:], axis=axis + 1, **c.activation())


@case("SPLIT", "SPLIT_V", "UNPACK")
def _split(c, name):
    """The middle part is not used."""
    parts = [Tensor() for _ in range(3)]
    x = c.operand([c.size(2), 3 if name == "UNPACK" else 6, c.size(2)])
    inputs = {"SPLIT": [np.int32(2), x], "SPLIT_V": [x, ints(1, 3, 2), np.int32(2)], "UNPACK": [x]}[name]
    c.model.op(name, inputs, parts, **({"num": 3, "axis": 2} if name == "UNPACK" else {"num_splits": 3}))
    return [parts[0], parts[2]]


@case("GATHER", "EMBEDDING_LOOKUP")
def _gather(c, name):
    rows, form = c.size(2), c.size(0, 2)
    if name == "EMBEDDING_LOOKUP":
        return c.op(name, c.input(c.rng.integers(0, rows, c.batch, np.int32)), c.weights(rows, c.size(2)))
    picks = c.rng.integers(0, rows, (c.batch, 7), pick(c.rng, np.int32, np.int64))
    if form == 0:
        return c.op(name, c.weights(rows, c.size(2)), c.input(picks))
    x = c.operand([c.size(2), rows, c.size()])
    return c.op(name, x, picks[0], axis=2) if form == 1 else c.op(name, x, c.input(picks), axis=2, batch_dims=1)


@case("FULLY_CONNECTED")
def _dense(c, name):
    depth, units, form = c.size(2, 70), c.size(1, 40), c.size(0, 2)
    x = c.operand([[depth], [c.size(2), depth], [2, depth]][form])
    weights = c.weights(units, depth * (2 if form == 2 else 1)) / depth**0.5
    bias = pick(c.rng, c.weights(units), None)
    return c.op(name, x, weights, bias, keep_num_dims=form == 1, **c.activation())


@case("CONV_2D", "DEPTHWISE_CONV_2D", "grouped CONV_2D", "padded CONV_2D")
def _convolution(c, name):
    kernel, dilation = [c.size(1, 4), c.size(1, 4)], [pick(c.rng, 1, 1, 2), pick(c.rng, 1, 1, 3)]
    groups = c.size(2, 3) if "grouped" in name else 1
    depth, units = pick(c.rng, 1, 3, 16, 21), groups * pick(c.rng, 2, 8, 19)
    sizes = [(size - 1) * step + c.size(1, 7) for size, step in zip(kernel, dilation, strict=True)]
    x = c.operand([*sizes, groups * depth] if np.prod(sizes) > 1 else [2, 1, groups * depth])
    if "padded" in name:
        x = c.op("PAD", x, np.array([[0, 0], *c.rng.integers(0, 4, (2, 2)), [0, 0]], np.int32))
    options = {**c.window(), "dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1], **c.activation()}
    if name == "DEPTHWISE_CONV_2D":
        options["depth_multiplier"] = pick(c.rng, 1, 1, 1, 2)
        units = depth * options["depth_multiplier"]
        return c.op(name, x, c.weights(1, *kernel, units) / 2, c.weights(units), **options)
    return c.op("CONV_2D", x, c.weights(units, *kernel, depth) / (2 * depth**0.5), c.weights(units), **options)


@case("TRANSPOSE_CONV")
def _transposed_convolution(c, name):
    sizes, kernel, window, depth, units = c.shape(2, 2), c.size(3, 4), c.window(), c.size(), c.size()
    out = [size * window[key] for size, key in zip(sizes, ("stride_h", "stride_w"), strict=True)]
    if window["padding"] == "VALID":
        out = [size + kernel - window[key] for size, key in zip(out, ("stride_h", "stride_w"), strict=True)]
    weights = c.weights(units, kernel, kernel, depth)
    return c.op(name, ints(1, *out, units), weights, c.operand([*sizes, depth]), c.weights(units), **window)


@case("Convolution2DTransposeBias")
def _upsampling(c, name):
    shape, units = c.shape(3, 3), c.size()
    valid_with_stride_two = ints(2, 2, 2).tobytes()
    weights = c.weights(units, 2, 2, shape[-1])
    return c.op(name, c.operand(shape), weights, c.weights(units), custom=valid_with_stride_two)


@case("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(c, name):
    shape, half = c.shape(3, 3), bool(c.size(0, 1))
    sizes = [c.size(1, 9) if name == "RESIZE_BILINEAR" else size * c.size(1, 3) for size in shape[:2]]
    corners = name == "RESIZE_BILINEAR" and not half
    return c.op(name, c.operand(shape), ints(*sizes), align_corners=corners, half_pixel_centers=half)


@case("BATCH_MATMUL")
def _product(c, name):
    rows, depth, columns, heads = c.size(2), c.size(2), c.size(2), c.size(1, 3)
    adj_x, adj_y = bool(c.size(0, 1)), bool(c.size(0, 1))
    left, right = [depth, rows] if adj_x else [rows, depth], [columns, depth] if adj_y else [depth, columns]
    a = c.operand([pick(c.rng, 1, heads), *left])
    b = [c.weights(*right), c.weights(heads, *right), None][c.size(0, 2)]
    return c.op(name, a, c.operand([heads, *right]) if b is None else b, adj_x=adj_x, adj_y=adj_y)


@case("MAX_POOL_2D", "AVERAGE_POOL_2D")
def _pool(c, name):
    x = c.operand([c.size(3, 8), c.size(3, 8), pick(c.rng, 1, 5, 37)])
    return c.op(name, x, filter_height=c.size(1, 3), filter_width=c.size(2, 3), **c.window(), **c.activation())


@case("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION")
def _along_rows(c, name):
    return c.op(name, c.operand(c.shape()), **({"beta": pick(c.rng, 1.0, 0.5)} if name == "SOFTMAX" else {}))


@case("LOCAL_RESPONSE_NORMALIZATION")
def _local_norm(c, name):
    return c.op(name, c.operand([2, 2, c.size(3, 9)]), radius=c.size(1, 2), bias=1.5, alpha=0.3, beta=0.75)


@case("RMS_NORM", "INSTANCE_NORM", circle=True)
def _norm(c, name):
    shape = c.shape(3, 3)
    gamma = c.weights(pick(c.rng, 1, shape[-1], shape[-1]))
    if name == "RMS_NORM":
        return c.op(name, c.operand(shape), gamma, epsilon=0.01)
    return c.op(name, c.operand(shape), gamma, c.weights(shape[-1]), epsilon=0.01, **c.activation())


@case("FusedBatchNormV3")
def _batch_norm(c, name):
    shape = c.shape(3, 3)
    inputs = [c.weights(shape[-1]) for _ in range(3)] + [c.weights(shape[-1], low=0.5)]
    return c.op(name, c.operand(shape), *inputs, custom={"epsilon": 0.01, "is_training": bool(c.size(0, 1))})


@case("layer norm")
def _layer_norm(c, name):
    """As converters spell it out."""
    shape = c.shape(2, 2)
    x = c.operand(shape)
    mean = c.op("MEAN", x, ints(2), keep_dims=True)
    variance = c.op("MEAN", c.op("SQUARED_DIFFERENCE", x, mean), ints(2), keep_dims=True)
    factor = c.op("MUL", c.op("RSQRT", c.op("ADD", variance, np.float32(0.1))), c.weights(shape[-1]))
    return c.op("ADD", c.op("MUL", x, factor), c.op("SUB", c.weights(shape[-1]), c.op("MUL", mean, factor)))
