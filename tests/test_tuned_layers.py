"""Convolutions and fully connected layers, alone and fused with each other."""

import ml_dtypes
import numpy as np
import pytest

import oracle
import satu
from builder import Tensor, constant, fed
from graphs import SAME
from oracle import pick
from tuned import Net, between, channel_count, each_form, each_type, nets, window

BEST = ""  # No ceiling on the kernel set. Whether Winograd pays depends on the width of its vectors.


def image(net, channels, most=20):
    """A picture, a line, a column or a batch of small pictures."""
    rng = net.rng
    height, width = between(rng, 1, most), between(rng, 1, most)
    shapes = [(1, height, width)] * 3 + [(1, 1, 4 * width), (1, 4 * height, 1), (3, height, 1)]
    return net.feed(*pick(rng, *shapes, (between(rng, 2, 5), height // 2 + 1, width // 2 + 1)), channels)


def maybe_pad(net, x):
    return net.pad(x) if net.rng.random() < 0.3 else x


@each_form
def test_convolution(rng, form):
    for net in nets(rng, form, 30):
        x = maybe_pad(net, image(net, channel_count(rng, 40), most=14))
        net.check(net.conv(x, channel_count(rng), **window(rng)))
    net = Net(rng, form)
    net.check(net.conv(net.pad(net.feed(1, 61, 67, 3)), 24, (3, 3), stride=(2, 2), padding="VALID"))
    assert net.kernels() == ["conv"]


@each_form
def test_a_long_line_is_staged_in_stretches(rng, form):
    for net in nets(rng, form, 8):
        x = net.feed(pick(rng, 1, 2), 1, between(rng, 900, 2000), channel_count(rng, 40))
        size, stride, dilation = pick(rng, 1, 3, 12), pick(rng, 2, 3, 5), pick(rng, 1, 4, 60)
        net.check(net.conv(x, channel_count(rng, 24), (1, size), stride=(1, stride), dilation=(1, dilation)))
    net = Net(rng, form)
    x = net.feed(1, 1, 20000, 64)
    session = satu.load(net.output(net.conv(x, 1, (1, 3), stride=(1, 2))).build()).session()
    assert session.arena_bytes < (1.4 if form == "dynamic" else 1.2) * net.feeds[0].nbytes


@each_form
def test_pointwise_and_fully_connected(rng, form):
    for net in nets(rng, form, 12):
        rows = net.feed(pick(rng, 1, 2, between(rng, 3, 70)), channel_count(rng, 400))
        pixels = net.conv(image(net, channel_count(rng)), channel_count(rng))
        net.check(pixels, net.dense(rows, channel_count(rng, 400)))
    assert net.kernels() == ["gemm", "gemm"]


@each_form
def test_grouped_convolution(rng, form):
    for net in nets(rng, form, 15):
        groups = between(rng, 2, 5)
        x = image(net, groups * between(rng, 2, 13), most=12)
        net.check(net.conv(x, groups * channel_count(rng, 72), groups=groups, **pick(rng, window(rng), {})))
    assert net.kernels() in (["conv"], ["gemm"])


@each_type
def test_transposed_convolution(rng, form):
    for net in nets(rng, form, 20):
        size, stride = [(between(rng, 1, most), between(rng, 1, most)) for most in (5, 3)]
        x = image(net, channel_count(rng, 40), most=9)
        y = net.transposed(x, channel_count(rng, 80), size, stride, pick(rng, "SAME", "VALID"))
        net.check(net.binary("ADD", y, pick(rng, net.fixed(y.shape[3]), net.fixed(*y.shape))))
    net = Net(rng, form)
    net.check(net.unary("TANH", net.transposed(net.feed(1, 20, 23, 9), 35, (4, 4), (2, 2))))
    assert net.kernels() == ["transposed conv"]


def test_transposed_windows_that_tile_a_few_channels(rng):
    for net in nets(rng, "float32", 15):
        size = (between(rng, 1, 4), between(rng, 1, 4))
        net.check(net.transposed(image(net, channel_count(rng, 40), most=60), between(rng, 1, 4), size, size))
    assert net.kernels() == ["upsampling"]


@each_form
def test_depthwise(rng, form):
    for net in nets(rng, form, 40):
        multiplier = pick(rng, 1, 1, 1, 2, 3)
        x = maybe_pad(net, image(net, max(channel_count(rng) // multiplier, 2)))
        net.check(net.depthwise(x, multiplier=multiplier, **window(rng, most=9)))
    assert net.kernels()[-1] == "depthwise"


@each_type
def test_layers_with_one_pixel(rng, form):
    """A streaming block: a window over its whole input, then dense layers, with operands from outside the chain."""
    for net in nets(rng, form, 40):
        x = net.feed(1, pick(rng, 1, between(rng, 1, 14)), pick(rng, 1, between(rng, 1, 5)), channel_count(rng) + 1)
        y = net.depthwise(x, x.shape[1:3], padding="VALID", stride=(between(rng, 1, 3), 1))
        for _ in range(pick(rng, 0, 1, 2, 3, 20)):
            y = pick(rng, net.conv, net.conv, net.dense)(y, channel_count(rng, 160) + 1)
            after = pick(rng, None, "TANH", "ADD", "ADD", "DEPTHWISE")
            if after == "TANH":
                y = net.unary("TANH", y)
            elif after == "ADD":
                y = net.binary("ADD", net.binary("ADD", y, net.feed(*y.shape)), net.fixed(y.shape[3]))
            elif after:
                y = net.depthwise(y, (1, 1))
        net.check(y)
    net = Net(rng, form)
    net.check(net.dense(net.conv(net.depthwise(net.feed(1, 9, 1, 48), (9, 1), padding="VALID"), 48), 3))
    assert net.kernels()[0] == ("depthwise" if form == "uint8" else "chain")


def test_a_filter_with_one_scale_on_one_row(rng):
    for net in nets(rng, "int8", 20):
        x = y = net.feed(1, channel_count(rng))
        for _ in range(between(rng, 1, 3)):
            x, y = y, net.dense(y, pick(rng, 16 * between(rng, 1, 20), channel_count(rng, 300)))
            w, bias = (net.tensors[i] for i in net.operators[-1][-1]["inputs"][1:])
            w.scale = np.full_like(w.scale, w.scale[0])
            w.scale[-1] *= pick(rng, 1, 1, 0.5)
            bias.scale = x.scale * w.scale
        net.check(y)


def inverted_block(net, x, wide):
    """A depthwise layer, mostly with a layer before and a layer after, and with epilogues now and then."""
    rng, start = net.rng, x

    def finish(y):
        return pick(rng, lambda: y, lambda: y, lambda: net.unary("HARD_SWISH", y), lambda: add_operand(y))()

    def add_operand(y):
        return net.binary("ADD", y, pick(rng, net.fixed, net.feed)(*pick(rng, y.shape, y.shape[3:])))

    if rng.random() < 0.8:
        x = finish(net.conv(x, wide, **(window(rng, most=3) if x.shape[3] < 9 else {})))
    x = finish(net.depthwise(maybe_pad(net, x), **window(rng)))
    if rng.random() < 0.8:
        x = net.conv(x, pick(rng, start.shape[3], channel_count(rng, 80)), activation=pick(rng, "NONE", None))
    return net.binary("ADD", start, x) if list(x.shape) == list(start.shape) else x


@each_type
def test_bands(rng, form):
    for net in nets(rng, form, 50):
        net.check(inverted_block(net, image(net, channel_count(rng, 48), most=30), channel_count(rng)))


@each_type
def test_several_bands_to_a_task(rng, form):
    for net in nets(rng, form, 5):
        x = net.feed(
            pick(rng, 1, 1, 2), between(rng, 60, 110), pick(rng, 21, between(rng, 50, 90)), between(rng, 3, 17)
        )
        net.check(inverted_block(net, x, between(rng, 65, 140)))


@each_type
@pytest.mark.parametrize(("side", "wide"), [(56, 72), (7, 512), (3, 1000)], ids=["lines", "panels", "uneven-panels"])
def test_threads_share_a_block(rng, form, side, wide):
    net = Net(rng, form)
    x = net.feed(1, side, side, wide // 6)
    y = net.conv(net.depthwise(net.conv(x, wide), (5, 5)), wide // 6, activation="NONE")
    net.check(net.binary("ADD", x, y))
    assert net.kernels() == ["bands"]


@each_type
def test_separable_chain(rng, form):
    for net in nets(rng, form, 8):
        x = net.feed(between(rng, 1, 2), between(rng, 1, 40), between(rng, 1, 40), 3)
        for _ in range(3):
            x = net.depthwise(net.conv(x, channel_count(rng, 96) + 1), **window(rng))
        net.check(net.conv(x, 10))
    net = Net(rng, form)
    x = net.conv(net.feed(1, 32, 32, 3), 8, (3, 3), stride=(2, 2))
    net.check(net.conv(net.depthwise(net.conv(net.depthwise(x), 16), stride=(2, 2)), 32))
    assert net.kernels() == ["bands", "bands"]


def test_dynamic_range_layers_stay_apart(rng):
    net = Net(rng, "dynamic")
    net.check(net.conv(net.depthwise(net.conv(net.feed(2, 19, 23, 11), 70)), 11))
    assert net.kernels() == ["gemm", "depthwise", "gemm"]


@each_type
def test_squeeze_and_excite(rng, form):
    for net in nets(rng, form, 15):
        x = net.feed(between(rng, 1, 3), between(rng, 2, 24), between(rng, 1, 24), channel_count(rng) + 1)
        squeezed = net.conv(net.mean(x), between(rng, 1, 20))
        gate = net.unary("LOGISTIC", net.conv(squeezed, x.shape[3], activation="NONE"))
        gate = pick(rng, gate, gate, net.feed(1, 1, 1, x.shape[3]))
        y = net.conv(net.binary("MUL", *pick(rng, (x, gate), (gate, x))), x.shape[3], activation="NONE")
        net.check(pick(rng, y, net.binary("ADD", y, x)), squeezed)
    assert "elementwise" not in net.kernels()


@pytest.mark.parametrize("size", [(3, 3), (5, 5), (1, 7), (7, 1), (1, 3), (3, 1), (2, 4), (3, 5)], ids=str)
def test_winograd(rng, size):
    for net in nets(rng, "float32", 4):
        x = net.feed(pick(rng, 1, 1, 2), between(rng, 7, 24), between(rng, 7, 24), between(rng, 17, 50))
        y = net.conv(maybe_pad(net, x), between(rng, 9, 70), size, padding=pick(rng, "SAME", "VALID"))
        net.check(pick(rng, y, net.binary("ADD", net.feed(*y.shape), y)))
    net = Net(rng, "float32")
    net.check(net.conv(net.feed(1, 23, 25, 67), 61, size, activation="NONE"))
    assert net.kernels(BEST) == ["winograd"]


@pytest.mark.parametrize("outlier", [-300, -9999, -1e9, 3e38, np.nan, np.inf])
@pytest.mark.parametrize(
    ("size", "weights"), [((3, 3), constant), ((3, 3), fed), ((5, 5), constant), ((1, 7), constant)]
)
def test_an_outlier_changes_only_the_outputs_that_depend_on_it(rng, outlier, size, weights):
    net = Net(rng, "float32")
    net.weights = weights
    x = net.feed(1, 23, 25, 40)
    data = net.output(net.conv(x, 45, size, activation="RELU6")).build()
    assert net.kernels(BEST) == ["winograd"]
    for configuration in oracle.configurations()[1:]:
        session = satu.load(data, **configuration).session()
        for background in (x.feed, np.zeros_like(x.feed)):
            (clean,) = session.run(background, *net.feeds[1:])
            spoilt, independent = background.copy(), np.ones(clean.shape, bool)
            for row, column in rng.integers(0, 23, (3, 2)):
                spoilt[0, row, column, rng.integers(40)] = outlier
                reach = [slice(max(at - k // 2, 0), at + k // 2 + 1) for at, k in zip((row, column), size, strict=True)]
                independent[0, *reach] = False
            (got,) = session.run(spoilt, *net.feeds[1:])
            oracle.assert_same(got[independent], clean[independent], str(configuration))
            assert np.isnan(got[~independent]).all() if np.isnan(outlier) else (got != clean)[~independent].any()


def test_winograd_with_few_tiles_and_many_panels(rng):
    net = Net(rng, "float32")
    net.check(net.conv(net.feed(1, 14, 13, 64), 250, (3, 3)))
    assert net.kernels(BEST) == ["winograd"]


@each_form
def test_weights_that_change_between_runs(rng, form):
    for net in nets(rng, form, 10):
        net.weights = fed
        x = image(net, channel_count(rng, 40) + 1, most=12)
        layers = [net.conv(x, channel_count(rng), **window(rng, most=3)), net.depthwise(x, **window(rng))]
        if form != "dynamic":
            layers.append(net.transposed(x, channel_count(rng, 24), (3, 2), (2, 2)))
        net.check(*layers, net.dense(x, channel_count(rng)))
    assert "plain" not in net.kernels()


@pytest.mark.parametrize("zero", [0, 1, 127, 128, 129, 255, "each"])
def test_uint8_filter_zero_points(rng, zero):
    for net in nets(rng, "uint8", 4):
        net.filter_zero = zero
        x = image(net, channel_count(rng, 24) + 1)
        layers = [net.conv(x, channel_count(rng, 80), **window(rng)), net.depthwise(x, **window(rng, most=9))]
        layers.append(net.conv(net.depthwise(net.conv(x, 70), **window(rng)), 9))
        net.check(*layers)
    assert "plain" not in net.kernels()


def test_a_zero_point_for_each_channel_in_every_kind_of_layer(rng):
    for net in nets(rng, "uint8", 6):
        net.filter_zero, net.weights = "each", pick(rng, constant, constant, fed)
        x, pixel = net.feed(1, 12, 14, 64), net.feed(1, 3, 3, 40)
        windows = [net.conv(x, 72, (3, 3)), net.conv(x, 36, (2, 1), groups=4), net.depthwise(x, multiplier=2)]
        rows = [net.dense(net.depthwise(pixel, padding="VALID"), 50), net.dense(x, 19)]
        net.check(*windows, *rows, net.transposed(x, 20, (3, 3), (2, 2)))


def each_integer_layer(net, channels):
    """Yields each kind of layer's input, filter, bias and output, whose quantization may then be changed."""
    x = net.feed(2, 5, 11, channels)
    for make in (net.depthwise, lambda x: net.conv(x, channels, (3, 2)), lambda x: net.dense(x, channels)):
        y = make(x)
        yield x, *(net.tensors[i] for i in net.operators[-1][-1]["inputs"][1:]), y


def test_dead_channels_with_huge_biases(rng):
    """A channel whose weights are all but zero gets a tiny scale, and so a bias that fills its 32 bits."""
    for net in nets(rng, "int8", 15):
        for x, w, bias, y in each_integer_layer(net, between(rng, 2, 70)):
            dead = rng.random(bias.shape) < 0.5
            w.scale = np.where(dead, y.scale / x.scale * 2 ** rng.uniform(-34, -22, bias.shape), w.scale)
            huge = rng.choice([-1, 1], bias.shape) * (2**31 - 2 ** rng.uniform(24, 30.5, bias.shape))
            bias.data, bias.scale = np.where(dead, huge, bias.data).astype(np.int32), x.scale * w.scale
            net.output(y)
        net.check()
    assert net.kernels() == ["depthwise", "conv", "gemm"]


@pytest.mark.parametrize("form", ["int8", "uint8"])
def test_multipliers_around_and_above_one(rng, form):
    for net in nets(rng, form, 15):
        for x, w, bias, y in each_integer_layer(net, between(rng, 2, 20)):
            zero = 0 if form == "int8" else 128
            x.zero_point, w.zero_point, y.scale = zero, zero, x.scale
            x.feed = (zero + rng.integers(-2, 3, x.shape)).astype(form)
            w.data = (zero + rng.integers(-1, 2, w.shape)).astype(form)
            w.scale = rng.choice([0.25, 0.5, 0.75, 1, 1.5, 2, 3.3, 17, 300], np.shape(w.scale)).astype(np.float32)
            bias.data, bias.scale = rng.integers(-5, 6, bias.shape, np.int32), x.scale * w.scale
            net.output(y)
        net.check()
    assert net.kernels() == ["depthwise", "conv", "gemm"]


def test_infinity_stays_in_its_window(rng):
    """Padding and spare lanes must not turn it into NaN, or carry it to a neighbour."""
    for net in nets(rng, "float32", 10):
        x = image(net, channel_count(rng, 24) + 1)
        x.feed.flat[rng.integers(x.feed.size)] = pick(rng, np.inf, np.nan)
        net.check(net.depthwise(x, **window(rng)), net.conv(x, 19, (3, 3), stride=(2, 2)), net.conv(x, 5))


@each_form
def test_resizing(rng, form):
    net = Net(rng, form)
    net.shared_encoding = net.encoding()
    x = net.feed(1, 9, 9, 12)
    y = net.conv(x, 40, (3, 3))
    z = net.concatenate([net.conv(net.depthwise(net.conv(x, 70), stride=(2, 2)), 9), net.conv(x, 7, stride=(2, 2))])
    for tensor in net.tensors:
        if tensor.data is None:
            tensor.shape_signature = [-1, -1, -1, tensor.shape[3]]
    shapes = [(1, 9, 9), (2, 31, 40), (1, 1, 1), (1, 50, 1), (3, 1, 17), (1, 9, 9)]
    net.check(y, z, steps=[[oracle.random_data(rng, [*shape, 12], net.dtype)] for shape in shapes])


def has_bf16():
    with open("/proc/cpuinfo") as info:
        return "avx512_bf16" in info.read() and "avx512" in oracle.kernel_sets()


@pytest.mark.skipif(not has_bf16(), reason="the processor has no bfloat16 products")
def test_bf16_rounds_the_operands_and_nothing_else(rng):
    def rounded(array):
        return array.astype(ml_dtypes.bfloat16).astype(np.float32)

    for net in nets(rng, "float32", 25):
        net.weights = pick(rng, net.weights, net.weights, fed)
        groups = pick(rng, 1, 1, 2)
        x = image(net, 2 * groups * between(rng, 1, 25), most=14)
        strided = {**window(rng), "stride": pick(rng, (2, 1), (1, 2), (2, 2))}  # Winograd stays in float32.
        y = net.conv(x, groups * channel_count(rng, 96), groups=groups, **pick(rng, {}, strided))
        data, inputs = net.output(y).build(), net.feeds
        w = net.tensors[net.operators[0][-1]["inputs"][1]]
        x.feed = rounded(x.feed)
        w.data, w.feed = (array if array is None else rounded(array) for array in (w.data, w.feed))
        (want,) = satu.load(net.build(), backends="reference").session().run(*net.feeds)
        for threads in (1, 2):
            (got,) = satu.load(data, threads, isa="avx512", precision="bf16").session().run(*inputs)
            oracle.assert_same(got, want, str(net), tolerance=1e-5)


def byte_winograd(net):
    """A residual block whose layers are wide enough for the exact form, on pictures of even and odd sizes."""
    rng, channels = net.rng, 16 * between(net.rng, 2, 5)
    x = net.feed(pick(rng, 1, 2), between(rng, 9, 20), between(rng, 9, 20), channels)
    y = net.binary("ADD", net.conv(x, channels, (3, 3)), x)
    return net.conv(pick(rng, y, net.pad(y)), between(rng, 32, 70), (3, 3), padding=pick(rng, "SAME", "VALID"))


@pytest.mark.parametrize("form", ["int8", "uint8"])
def test_winograd_on_bytes_is_exact(rng, form):
    for net in nets(rng, form, 6):
        net.check(byte_winograd(net))
    assert net.kernels() == ["winograd", "winograd"]


@pytest.mark.parametrize("channels", [1824, 1840])
def test_the_largest_sums_of_winograd_on_bytes(rng, channels):
    """Four times the sum just fits in 32 bits with the first count, and no longer with the second."""
    net = Net(rng, "int8")
    x = fed(np.full([1, 8, 8, channels], -128, np.int8), scale=1.0, zero_point=127)
    weights = constant(np.full([32, 3, 3, channels], -128, np.int8), scale=1.0)
    inputs = [x, weights, constant(np.zeros(32, np.int32), scale=1.0)]
    (y,) = net.check(net.op("CONV_2D", inputs, Tensor([1, 8, 8, 32], "int8", 2.0**23), **SAME))
    assert (y[0, 3, 3] == 64).all()
    assert net.kernels() == ["winograd" if channels == 1824 else "conv"]
