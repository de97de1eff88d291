"""Norms in any spelling as one step, int16 on tuned kernels, and the operators at the edges of models."""

import numpy as np
import pytest

import satu
from builder import Tensor, constant, fed, ints
from graphs import like
from oracle import pick, random_data, random_shape
from tuned import Net, between, channel_count, nets, window

each_width = pytest.mark.parametrize("form", ["float32", "int8", "int16"])


def positive(net, y):
    """As converters quantize a variance, so that no stored value is below zero."""
    if net.dtype == "int8":
        y.zero_point = -128
    return y


def inverse_root(net, variance):
    guarded = positive(net, net.binary("ADD", positive(net, variance), net.number(0.1), "NONE"))
    return net.unary("RSQRT", guarded)


def square(net, x):
    return positive(net, net.binary("MUL", x, x, "NONE"))


def as_pytorch(net, x):
    """The moments lose their last axis, and are reshaped for each use."""
    rows, column = [x.shape[1]], (1, x.shape[1], 1)
    mean = net.op("MEAN", [x, ints(0, 2)], net.result(rows))
    if net.dtype == "int16":  # As the quantizer leaves it.
        floats = [net.op("DEQUANTIZE", [y], Tensor(y.shape)) for y in (x, net.reshape(mean, *column))]
        squares = net.op("QUANTIZE", [net.op("SQUARED_DIFFERENCE", floats, Tensor(x.shape))], net.result(x.shape))
    else:
        squares = net.binary("SQUARED_DIFFERENCE", x, net.reshape(mean, *column))
    factor = inverse_root(net, net.op("MEAN", [squares, ints(0, 2)], net.result(rows)))
    shift = net.binary("SUB", net.number(0), net.binary("MUL", factor, mean, "NONE"), "NONE")
    scaled = net.binary("MUL", x, net.reshape(factor, *column), "NONE")
    return net.binary("ADD", scaled, net.reshape(shift, *column), "NONE")


def as_keras(net, x):
    """The gain meets the factor first, which broadcasts both."""
    centred = net.binary("SUB", x, net.mean(x, [2]), "NONE")
    factor = net.binary("MUL", inverse_root(net, net.mean(square(net, centred), [2])), net.fixed(x.shape[2]), "NONE")
    return net.binary("MUL", centred, factor, "NONE")


def as_rms(net, x):
    return net.binary("MUL", inverse_root(net, net.mean(square(net, x), [2])), x, "NONE")


NORMS = [as_pytorch, as_keras, as_rms]


def norm(net, spelling):
    """With or without its gain and bias. PyTorch's exports fold those into the next layers, and read both."""
    rng = net.rng
    y = spelling(net, net.feed(1, between(rng, 2, pick(rng, 5, 200)), channel_count(rng, 400) + 3))
    affine = net.binary("ADD", net.binary("MUL", y, net.fixed(y.shape[2]), "NONE"), net.fixed(y.shape[2]), "NONE")
    return pick(rng, [affine], [y, affine])


@each_width
@pytest.mark.parametrize("spelling", NORMS)
def test_norms(rng, form, spelling):
    for net in nets(rng, form, 8):
        net.check(*norm(net, spelling))
        if form != "int16":  # Its RSQRT must be able to refuse a negative number, so that stands between two steps.
            assert net.kernels() in (["norm"], ["table", "norm"]), str(net)  # The square of a byte is a table.
    assert net.kernels().count("plain") == (form == "int16")


def test_gelu_that_is_spelled_out(rng):
    net = Net(rng, "float32")
    x = net.feed(37, 300)
    inner = net.binary(
        "ADD", x, net.binary("MUL", net.binary("POW", x, net.number(3)), net.number(0.044715), "NONE"), "NONE"
    )
    gate = net.binary(
        "ADD", net.unary("TANH", net.binary("MUL", inner, net.number(0.79788), "NONE")), net.number(1), "NONE"
    )
    net.check(net.binary("MUL", net.binary("MUL", x, net.number(0.5), "NONE"), gate, "NONE"))
    assert net.kernels() == ["elementwise"]


def random_rows(net):
    """Any graph of maps, reductions and reshapes, of which some values are outputs."""
    rng, shape = net.rng, [between(net.rng, 1, 3), between(net.rng, 1, 40), channel_count(net.rng)]
    values = [net.feed(*shape)]
    for _ in range(between(rng, 2, 30)):
        x, kind = pick(rng, *values[-4:], values[0]), rng.random()
        if kind < 0.25:
            y = net.mean(x, pick(rng, [2], [2], [1, 2], [1]), pick(rng, "MEAN", "MEAN", "SUM"))
        elif kind < 0.4:
            y = net.reshape(net.reshape(x, -1), *x.shape)
        elif kind < 0.5:
            y = net.unary(pick(rng, "RELU", "TANH"), x)
        else:
            other = pick(rng, *values, None) or pick(rng, net.feed, net.fixed)(*(pick(rng, 1, size) for size in shape))
            y = net.binary(pick(rng, "ADD", "SUB", "MUL"), *[x, other][:: pick(rng, 1, -1)], "RELU_N1_TO_1")
        values.append(y)
    return [y for y in values[1:-1] if rng.random() < 0.3] + values[-1:]


@pytest.mark.parametrize("form", ["int8", "uint8", "int16"])
def test_any_graph_of_maps_and_reductions(rng, form):
    for net in nets(rng, form, 40):
        net.check(*random_rows(net))


def int16_maps(net):
    rng, shape = net.rng, [between(net.rng, 1, 9), channel_count(net.rng)]
    x = net.feed(*shape)
    others = [net.feed(*(pick(rng, 1, size) for size in shape)) for _ in range(3)]
    for other in others:
        other.scale = np.float32(other.scale * 10 ** rng.uniform(-3, 1))
    outputs = [
        net.binary(name, *[x, y][:: pick(rng, 1, -1)]) for name, y in zip(("ADD", "SUB", "MUL"), others, strict=True)
    ]
    outputs += [net.unary(name, x) for name in ("GELU", "EXP", "RELU6", "QUANTIZE")]
    real = net.op("DEQUANTIZE", [x], Tensor(shape))
    return [*outputs, real, net.op("QUANTIZE", [real], net.result(shape))]


def test_maps_of_int16(rng):
    for net in nets(rng, "int16", 20):
        net.check(*int16_maps(net))
    assert "plain" not in net.kernels()


def int16_layers(net):
    rng = net.rng
    x = net.conv(net.feed(pick(rng, 1, 2), 9, 11, channel_count(rng, 40)), channel_count(rng, 80), **window(rng))
    x = net.dense(net.pool("MAX_POOL_2D", x), pick(rng, 1100, 1031))
    y = net.unary("GELU", net.dense(x, channel_count(rng)))
    return [net.transpose(y, 0, 3, 1, 2), net.mean(x)]


def test_layers_of_int16(rng):
    for net in nets(rng, "int16", 6):
        net.check(*int16_layers(net))
    assert net.kernels().count("16x8 gemm") == 3


@pytest.mark.parametrize("scale", [1e-3, 1e-12])
def test_the_largest_sums_of_int16(rng, scale):
    """The second scale is that of a dead channel, whose huge bias no double holds."""
    net = Net(rng, "int16")
    x, scales = fed(np.full([3, 2100], -32768, np.int16), scale=1e-4), np.float32([1e-3, scale] * 40)
    bias = constant((0.37 / (1e-4 * scales)).astype(np.int64), scale=np.float32(1e-4) * scales)
    weights = constant(np.full([80, 2100], -128, np.int8), scale=scales)
    (y,) = net.check(net.op("FULLY_CONNECTED", [x, weights, bias], Tensor([3, 80], "int16", 0.05)))
    assert y[0, 0] == 17624  # (2100 * 2^15 * 2^7 * 1e-7 + 0.37) / 0.05


@pytest.mark.covers("WEIGHT_ONLY_FULLY_CONNECTED")
@pytest.mark.parametrize("dtype", ["int8", "int4"])
def test_weight_only_layers_keep_their_integers(rng, dtype):
    for net in nets(rng, "float32", 4):
        cols, depth, scale = between(rng, 260, 400), 2 * between(rng, 128, 200), 0.1 if dtype == "int4" else 0.005
        scales = pick(rng, np.float32(scale), rng.uniform(scale / 4, scale, cols).astype(np.float32))
        weights = net.op(
            "DEQUANTIZE", [constant(random_data(rng, [cols, depth], dtype), dtype, scale=scales)], Tensor([cols, depth])
        )
        rows = between(rng, 1, pick(rng, 4, 450))
        x = net.op("EMBEDDING_LOOKUP", [fed(rng.integers(0, cols, rows, np.int32)), weights], Tensor([rows, depth]))
        y = net.op("FULLY_CONNECTED", [x, weights, pick(rng, None, net.fixed(cols))], Tensor([rows, cols]))
        net.check(net.binary("ADD", net.unary("GELU", y), net.feed(rows, cols)))
    assert net.kernels() == ["plain", "weight-only gemm"]


def test_transposes_that_undo_each_other_across_reshapes(rng):
    net = Net(rng, "int8")
    x = net.transpose(net.conv(net.feed(1, 1, 30, 5), 12, (1, 3)), 0, 3, 1, 2)
    x = net.reshape(net.unary("GELU", net.reshape(x, 1, 12, 30)), 1, 12, 1, 30)
    x = net.transpose(net.conv(net.transpose(x, 0, 2, 3, 1), 7, (1, 3)), 0, 3, 1, 2)
    net.check(net.binary("ADD", net.transpose(net.reshape(x, 1, 7, 30), 0, 2, 1), net.fixed(30, 7)))
    assert net.kernels() == ["conv", "conv", "elementwise"]


def test_any_chain_of_transposes_and_reshapes(rng):
    for net in nets(rng, "int8", 60):
        x = net.feed(2, 3, 4, 6)
        for _ in range(between(rng, 2, 4)):
            x = net.reshape(x, *pick(rng, x.shape, (6, 24), (24, 6), (2, 12, 6), (4, 6, 6), (6, 1, 4, 6), (12, 12)))
            x = net.transpose(x, *rng.permutation(len(x.shape)))
        net.check(x)


def volume(net):
    rng = net.rng
    x, size = (
        net.feed(pick(rng, 1, 2), *random_shape(rng, 3, 3, 5, 14), channel_count(rng, 24)),
        random_shape(rng, 3, 3, most=3),
    )
    options = {f"stride_{axis}": pick(rng, 1, 1, 2, 3) for axis in "dhw"} | {
        f"dilation_{axis}_factor": pick(rng, 1, 1, 2) for axis in "dhw"
    }
    channels = channel_count(rng, 80)
    inputs = [x, net.fixed(*size, x.shape[4], channels), pick(rng, None, net.fixed(channels))]
    return net.unary("ABS", net.op("CONV_3D", inputs, Tensor(), padding=pick(rng, "SAME", "VALID"), **options))


def test_conv_3d(rng):
    for net in nets(rng, "float32", 12):
        net.check(volume(net))
    assert net.kernels() == ["conv"]


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_comparisons_and_logic(rng, dtype):
    for net in nets(rng, "float32", 12):
        shape = [3, between(rng, 2, 70), channel_count(rng)]
        a, b = (
            fed(
                np.rint(
                    random_data(rng, [pick(rng, 1, size, size) for size in shape], dtype, -2, 2, special=True)
                ).astype(dtype)
            )
            for _ in range(2)
        )
        names = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
        results, flags = [net.op(name, [a, b], Tensor([], "bool")) for name in names], fed(rng.random(shape) < 0.5)
        net.check(
            *results, *(net.op(name, [results[2], flags], Tensor([], "bool")) for name in ("LOGICAL_AND", "LOGICAL_OR"))
        )
    assert "plain" not in net.kernels()


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
def test_select_gather_and_broadcast(rng, dtype):
    for net in nets(rng, "float32", 8):
        shape = [3, between(rng, 2, 70), between(rng, 16, 1100)]
        x, axis = fed(random_data(rng, shape, dtype)), between(rng, 0, 2)
        condition, other = (
            fed(random_data(rng, [pick(rng, 1, size) for size in shape], kind)) for kind in ("bool", dtype)
        )
        indices = fed(rng.integers(0, shape[axis], [3, 50], np.int32))
        net.check(
            net.op("SELECT_V2", [condition, *[x, other][:: pick(rng, 1, -1)]], like(x)),
            net.op("GATHER", [x, indices], like(x, []), axis=axis, batch_dims=pick(rng, 0, min(axis, 1))),
            net.op("BROADCAST_TO", [other, ints(2, *shape)], like(x, []), version=2),
        )
    assert sorted(net.kernels()) == ["copy", "gather", "select"]


def test_an_index_outside_the_table_is_refused(rng):
    net = Net(rng, "float32")
    net.output(net.op("GATHER", [net.fixed(5, 9), fed(np.int32([1, 5]))], Tensor([2, 9])))
    with pytest.raises(satu.Error, match="5"):
        satu.load(net.build()).session().run(*net.feeds)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_cumsum(rng, dtype):
    for net in nets(rng, "float32", 16):
        x = fed(random_data(rng, [between(rng, 1, 11), between(rng, 1, 40), channel_count(rng, 600)], dtype))
        options = {"exclusive": pick(rng, False, True), "reverse": pick(rng, False, True)}
        net.check(net.op("CUMSUM", [x, np.int32(between(rng, 0, 2))], like(x), **options), tolerance=0)
    assert net.kernels() == ["cumsum"]


@pytest.mark.parametrize("name", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("axes", [[3], [1], [1, 3], [0, 2]])
def test_reductions_of_floats(rng, name, axes):
    for net in nets(rng, "float32", 4):
        x = net.feed(2, between(rng, 2, 50), between(rng, 2, 12), channel_count(rng, 90) + 1)
        x.feed.flat[rng.integers(x.feed.size)] = pick(rng, 1, np.nan, np.inf)
        net.check(net.mean(x, axes, name))
    assert net.kernels() == ["plain" if axes == [0, 2] else "reduce"]
