"""What converters write around the layers: trigonometry, arithmetic on indices, short rows, sorting and gathering."""

import numpy as np
import pytest

import oracle
import satu
from builder import Model, Tensor, constant, fed, ints
from graphs import like
from ops.test_blocks import ONE_STEP
from oracle import pick, random_data
from tuned import Net, between, channel_count, nets

EDGES = np.float32([0.0, -0.0, 0.5, 1.5, 2.5, 2**22 + 0.5, 2**23, 2**31, 1e-42, 1e-38, 3e38, np.inf, np.nan])
EDGES = np.concatenate([EDGES, -EDGES])


def results(name, *arrays, dtype="float32", **options):
    """Of one operator on each tuned configuration."""
    model = Model()
    model.output(model.op(name, [fed(array) for array in arrays], Tensor(arrays[0].shape, dtype), **options))
    return [satu.load(model.build(), **given).session().run(*arrays)[0] for given in oracle.configurations()[1:]]


def assert_within_ulps(got, exact, ulps):
    np.testing.assert_allclose(got, exact, rtol=ulps * 2**-23, atol=2**-149)
    numbers = ~np.isnan(exact)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(exact[numbers]))


@pytest.mark.parametrize("name", ["SIN", "COS"])
def test_sine_and_cosine_are_right_at_any_size_and_beside_their_zeros(rng, name):
    sizes = rng.standard_normal(20_000) * 10 ** rng.uniform(-6, 7, 20_000)
    x = np.concatenate([EDGES, np.float32(sizes), np.float32(np.arange(-8000, 8001) * np.pi / 2)])
    with np.errstate(invalid="ignore"):
        exact = getattr(np, name.lower())(np.float64(x))
    for got in results(name, x):
        assert_within_ulps(got, exact, 2)
        assert got[0] == (name == "COS")
        assert np.nanmax(np.abs(got)) <= 1


def test_atan2_is_right_in_every_octant(rng):
    points = np.float32(rng.standard_normal((2, 20_001)) * 10 ** rng.uniform(-2, 2, (2, 20_001)))
    y, x = np.concatenate([np.reshape(np.meshgrid(EDGES, EDGES), (2, -1)), points], axis=1)
    for got in results("ATAN2", y, x):
        assert_within_ulps(got, np.arctan2(np.float64(y), np.float64(x)), 3)


@pytest.mark.parametrize(("name", "function"), [("FLOOR", np.floor), ("CEIL", np.ceil), ("ROUND", np.rint)])
def test_rounding(rng, name, function):
    x = np.concatenate([EDGES, np.float32(rng.standard_normal(999) * 10 ** rng.uniform(-2, 8, 999))])
    for got in results(name, x):
        assert_within_ulps(got, function(x), 0)


def test_int32_arithmetic_wraps_and_broadcasts(rng):
    for net in nets(rng, "float32", 30):
        shape = [between(rng, 1, 4), between(rng, 2, 40), channel_count(rng)]
        a, b = (fed(random_data(rng, [pick(rng, 1, size, size) for size in shape], "int32")) for _ in range(2))
        outputs = [net.op(name, [a, b], Tensor([], "int32")) for name in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM")]
        net.check(*outputs, net.op("SUB", [np.int32(7), outputs[2]], Tensor([], "int32")))
    assert "plain" not in net.kernels()


def test_int32_arithmetic_keeps_its_activation(rng):
    net, x = Net(rng, "float32"), fed(random_data(rng, [50], "int32", -9, 9))
    net.check(net.op("ADD", [x, x], like(x), fused_activation_function="RELU6"))


@pytest.mark.parametrize(
    "types", [("float32", "int32"), ("bool", "int32"), ("int32", "float32"), ("uint8", "float32"), ("bool", "float32")]
)
def test_casts(rng, types):
    for net in nets(rng, "float32", 8):
        data = random_data(rng, [between(rng, 1, 40), channel_count(rng)], types[0])
        if types[0] == "float32":
            data = np.where(rng.random(data.shape) < 0.5, data, rng.choice(EDGES, data.shape))
        y = net.op("CAST", [fed(data)], Tensor(data.shape, types[1]))
        net.check(net.op("MUL", [y, np.array(3, types[1])], like(y)) if rng.random() < 0.5 else y, tolerance=0)
    assert net.kernels() == ["elementwise"]


@pytest.mark.parametrize("count", [0, 1, 3, 40, 300])
def test_bucketize(rng, count):
    net, x = Net(rng, "float32"), fed(np.rint(random_data(rng, [7, 45], special=True)))
    boundaries = np.sort(np.rint(2 * random_data(rng, [count])) / 2).tolist()
    net.check(net.op("BUCKETIZE", [x], Tensor(x.shape, "int32"), boundaries=boundaries))
    assert net.kernels() == ["elementwise" if count <= 256 else "plain"]


@pytest.mark.parametrize("name", ["REDUCE_ANY", "REDUCE_ALL"])
def test_any_and_all(rng, name):
    for net in nets(rng, "float32", 20):
        shape, axes = [between(rng, 1, 9), between(rng, 1, 30), between(rng, 16, 99)], pick(rng, [0], [1], [2], [1, 2])
        rare = rng.random(shape) < pick(rng, 0.7, 0.7, 1e9) / np.prod([shape[axis] for axis in axes])
        net.check(net.op(name, [fed(rare ^ (name == "REDUCE_ALL")), ints(*axes)], Tensor([], "bool")))
    assert net.kernels() == ["reduce"]


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64"])
def test_gather_nd(rng, dtype):
    for net in nets(rng, "float32", 20):
        x, depth = fed(random_data(rng, rng.integers(1, 6, 5), dtype)), between(rng, 1, 5)
        indices = rng.integers(0, x.shape[:depth], [between(rng, 1, 300), 2, depth]).astype(pick(rng, "i4", "i4", "i8"))
        y = net.op("GATHER_ND", [x, fed(indices)], like(x, []))
        net.check(y, steps=[net.feeds])
    assert net.kernels() == ["gather"]


@pytest.mark.parametrize("index", [-1, 9])
def test_a_tuple_outside_the_tensor_is_refused(rng, index):
    net = Net(rng, "float32")
    net.output(net.op("GATHER_ND", [net.fixed(5, 9), fed(np.int32([[1, 8], [1, index]]))], Tensor([2])))
    oracle.refused(net, f"index {index} is out of range for an axis of size 9")


def test_top_k_orders_ties_zeros_and_nan_as_the_operator_does(rng):
    for net in nets(rng, "float32", 20):
        x = fed(np.rint(pick(rng, 1, 50) * random_data(rng, [between(rng, 1, 70), channel_count(rng)], special=True)))
        k = np.int32(pick(rng, 1, x.shape[1], between(rng, 1, x.shape[1])))
        net.check(*net.op("TOPK_V2", [x, k], [Tensor([]), Tensor([], pick(rng, "int32", "int64"))]), tolerance=0)
    assert net.kernels() == ["top k"]


def test_sums_of_squares(rng):
    """The squares may have other readers, or an activation, and must then exist."""
    for net in nets(rng, "float32", 40):
        x = net.feed(between(rng, 1, 150), channel_count(rng, 300) + 1)
        centred = pick(rng, x, None) or net.binary("SUB", x, net.mean(x, [1]), "NONE")
        squares = pick(rng, lambda y: net.unary("SQUARE", y), lambda y: net.binary("MUL", y, y))(centred)  # noqa: B023
        total = net.mean(squares, [1], pick(rng, "MEAN", "SUM"))
        last = net.binary("MUL", pick(rng, x, centred, squares), net.unary("SQRT", total), "NONE")
        net.check(last, *(y for y in (squares, total) if rng.random() < 0.2))
    assert net.kernels() == ["norm"]


def test_l2_normalization_of_short_rows_of_any_size(rng):
    for net in nets(rng, "float32", 12):
        shape = [between(rng, 1, 90), channel_count(rng, 300)]
        sizes = rng.choice(np.float32([1, 1, 1, 0, 1e-7, 1e-20, 1e15]), [shape[0], 1])
        x = fed(random_data(rng, shape) * sizes)
        net.check(net.op("L2_NORMALIZATION", [x], like(x)))
    assert net.kernels() == ["norm"]


def test_transposed_conv_3d(rng):
    for net in nets(rng, "float32", 30):
        x = net.feed(between(rng, 1, 2), *rng.integers(1, 5, 2), pick(rng, 1, 7, 100), channel_count(rng, 24))
        size, stride, channels = rng.integers(1, 5, 3), rng.integers(1, 4, 3), channel_count(rng, 24)
        dilation, padding = rng.choice([1, 1, 1, 2], 3), pick(rng, "SAME", "VALID")
        last = (size - 1) * dilation + 1 if padding == "VALID" else 1
        shape = [x.shape[0], *((np.array(x.shape[1:4]) - 1) * stride + last + rng.integers(0, stride)), channels]
        options = {f"stride_{axis}": int(step) for axis, step in zip("dhw", stride, strict=True)}
        options |= {f"dilation_{axis}_factor": int(step) for axis, step in zip("dhw", dilation, strict=True)}
        options |= {"padding": padding, "fused_activation_function": net.activation()}
        bias = [net.fixed(channels)] if rng.random() < 0.5 else []
        inputs = [ints(*shape), net.fixed(*size, channels, x.shape[4]), x, *bias]
        y = net.op("CONV_3D_TRANSPOSE", inputs, Tensor(shape), **options)
        net.check(net.binary("ADD", y, pick(rng, net.fixed(channels), None) or net.feed(*shape)))
    assert net.kernels() == ["transposed conv"]


with_avx2 = pytest.mark.skipif("avx2" not in oracle.kernel_sets(), reason="only AVX2 has the narrow kernels")


def trained_weights(rng, channels, depth):
    """Bell-shaped, with runs of the largest weights, which no 16-bit sum holds."""
    w = np.rint(rng.normal(0, pick(rng, 5, 20, 28), (channels, depth))).clip(-128, 127)
    for start in rng.integers(0, w.size, 60):
        w.reshape(-1)[start : start + between(rng, 1, 24)] = pick(rng, -128, 127, 65, -65)
    return np.int8(w)


def dynamic_layer(net, x, w, **options):
    scales = np.float32(net.rng.uniform(1e-4, 1e-3, pick(net.rng, 1, len(w))))
    inputs = [x, constant(w, scale=scales, axis=0), net.fixed(len(w))]
    options |= {"fused_activation_function": net.activation()}
    return net.op("FULLY_CONNECTED", inputs, Tensor([x.shape[0], len(w)]), **options)


@with_avx2
def test_narrow_sums_are_exact(rng):
    """Rows at either end of their range come nearest to the limits of 16 bits."""
    for net in nets(rng, "dynamic", 10):
        rows, depth, asymmetric = (
            pick(rng, 16, 24, 25, between(rng, 16, 200)),
            32 * between(rng, 8, 20),
            pick(rng, 0, 1),
        )
        data = random_data(rng, [rows, depth])
        data[:4] = np.float32([1, -1, 0, 1])[:, None]
        data[3] = np.sign(data[4])
        x = fed(data)
        weights = [trained_weights(rng, between(rng, 512, 600), depth) for _ in range(between(rng, 1, 3))]
        outputs = [dynamic_layer(net, x, w, asymmetric_quantize_inputs=bool(asymmetric)) for w in weights]
        if len(outputs) == 1:
            outputs = [net.binary("ADD", outputs[0], net.feed(*outputs[0].shape))]
        net.check(*outputs, tolerance=0)
        assert net.kernels("avx2") == ["narrow gemm"]


@with_avx2
def test_weights_that_are_mostly_large_are_widened(rng):
    net = Net(rng, "dynamic")
    x = net.feed(20, 256)
    weights = [trained_weights(rng, 512, 256), random_data(rng, [512, 256], "int8"), trained_weights(rng, 512, 256)]
    net.check(*(dynamic_layer(net, x, w) for w in weights), tolerance=0)
    assert sorted(net.kernels("avx2")) == ["gemm", "narrow gemm"]


@with_avx2
def test_a_norm_joins_narrow_layers(rng):
    net = Net(rng, "dynamic")
    net.circle = True
    x = net.op("RMS_NORM", [net.feed(21, 256), net.fixed(256)], Tensor([21, 256]), epsilon=1e-5)
    net.check(*(dynamic_layer(net, x, trained_weights(rng, 512, 256)) for _ in range(2)), tolerance=ONE_STEP)
    assert net.kernels("avx2") == ["narrow gemm"]
