"""The operators that only TensorFlow's names reach, against NumPy. test_aliases.py has TensorFlow's own results."""

import itertools

import numpy as np
import pytest
from flatbuffers import flexbuffers

import satu
from builder import Tensor, constant, fed, ints, single_op
from flex import flex_op, node_def, options_of
from graphs import profile
from oracle import check, pick, random_data, random_shape, refused


def holds(name, inputs, want, /, **attributes):
    inputs = [x if isinstance(x, Tensor) else fed(x) for x in inputs]
    check(flex_op(name, inputs, want, **attributes), expected=want if isinstance(want, list) else np.asarray(want))


UNARY = {
    **{"Atan": np.arctan, "Cosh": np.cosh, "Expm1": np.expm1, "Log1p": np.log1p, "Reciprocal": np.reciprocal},
    **{"Sinh": np.sinh, "Tan": np.tan, "IsFinite": np.isfinite, "IsInf": np.isinf, "IsNan": np.isnan},
    "Selu": lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + np.abs(x)),
}


@pytest.mark.covers("UNARY_FUNCTION")
@pytest.mark.parametrize("name", UNARY)
def test_function_of_one_input(rng, name):
    for _ in range(4):
        x = random_data(rng, random_shape(rng), special=True)
        with np.errstate(all="ignore"):
            holds(name, [x], UNARY[name](x))


@pytest.mark.covers("BINARY_FUNCTION")
def test_function_of_two_inputs(rng):
    a, b = np.round(random_data(rng, [5, 9], low=-2, high=2)), np.round(random_data(rng, [9], low=0, high=2))
    with np.errstate(all="ignore"):
        holds("DivNoNan", [a, b], np.where(b == 0, 0, a / b))
        holds("MulNoNan", [1 / a, b], np.where(b == 0, 0, b / a))
        holds("Xdivy", [a, b], np.where(a == 0, 0, a / b))
        holds("Xlogy", [a, b], np.where(a == 0, 0, a * np.log(b)))
    for dtype in ("int8", "uint16", "int32", "uint32", "int64", "uint64"):
        a, b, counts = (
            random_data(rng, [5, 9], dtype),
            random_data(rng, [9], dtype),
            random_data(rng, [9], dtype, 1, 70),
        )
        holds("BitwiseAnd", [a, b], a & b)
        holds("BitwiseOr", [a, b], a | b)
        holds("Invert", [a], ~a)
        holds("LeftShift", [a, counts], a << np.minimum(counts, 8 * a.itemsize - 1))
        if dtype != "uint64":
            holds("TruncateMod", [a, counts], np.fmod(a, counts))
    refused(flex_op("Mod", [fed(ints(1)), fed(ints(0))], ints()), "division by zero")


@pytest.mark.covers("COMPLEX", "CONJUGATE", "ANGLE")
@pytest.mark.parametrize("dtype", ["complex64", "complex128", "float64"])
def test_wide_arithmetic(rng, dtype):
    a, b = random_data(rng, [3, 1, 7], dtype), random_data(rng, [4, 7], dtype)
    for name, want in {"AddV2": a + b, "Sub": a - b, "Mul": a * b, "RealDiv": a / b}.items():
        holds(name, [a, b], want)
    holds("Neg", [a], -a)
    holds("Exp", [a], np.exp(a))
    if dtype != "float64":
        holds("Complex", [a.real, b.real], (a.real + 1j * b.real).astype(dtype))
        holds("Conj", [a], a.conj())
        holds("Angle", [a], np.angle(a))


@pytest.mark.covers("ROLL", "MATRIX_DIAG_PART", "CONCATENATION_BY_INPUT", "GATHER_BY_INPUT")
@pytest.mark.parametrize("dtype", ["float32", "int8", "complex64"])
def test_layout(rng, dtype):
    for _ in range(10):
        x = random_data(rng, random_shape(rng, 2), dtype)
        axes, shifts = ints(*rng.integers(-x.ndim, x.ndim, 3)), ints(*rng.integers(-9, 9, 3))
        holds("Roll", [x, constant(shifts), constant(axes)], np.roll(x, shifts, axes))
        above = np.int32(rng.integers(1 - x.shape[-2], x.shape[-1]))
        holds("MatrixDiagPartV3", [x, constant(above), np.zeros([], dtype)], np.diagonal(x, above, -2, -1))
        holds("ConcatV2", [x, x[::-1], constant(axes[0])], np.concatenate([x, x[::-1]], axes[0]))
        picks = rng.integers(0, x.shape[axes[0]], (2, 3))
        holds("GatherV2", [x, picks, constant(axes[0])], np.take(x, picks, axes[0]))


@pytest.mark.covers("CUMPROD", "BINCOUNT")
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_products_and_counts(rng, dtype):
    x, numbers, size = (
        random_data(rng, [4, 9], dtype, 1, 3),
        random_data(rng, [4, 9], "int32", 0, 7),
        constant(np.int32(6)),
    )
    holds("Cumprod", [x, constant(np.int32(-1))], np.cumprod(x, 1, dtype))
    before = np.cumprod(np.vstack([np.ones_like(x[0]), x[:0:-1]]), 0, dtype)[::-1]
    holds("Cumprod", [x, constant(np.int32(0))], before, exclusive=True, reverse=True)
    hits, none = numbers[..., None] == np.arange(6), constant(np.zeros(0, dtype))
    holds("DenseBincount", [numbers, size, x], (hits * x[..., None]).sum(1).astype(dtype))
    holds("DenseBincount", [numbers, size, none], hits.any(1).astype(dtype), binary_output=True)
    holds("Bincount", [numbers, size, none], hits.sum((0, 1)).astype(dtype))
    refused(flex_op("Bincount", [fed(ints(-1)), size, none], x), "negative number -1")


@pytest.mark.covers("TENSOR_SCATTER")
@pytest.mark.parametrize(
    ("kind", "function"),
    {"Update": lambda _, b: b, "Add": np.add, "Sub": np.subtract, "Max": np.maximum, "Min": np.minimum}.items(),
)
def test_tensor_scatter(rng, kind, function):
    for _ in range(8):
        x = random_data(rng, random_shape(rng, 1), pick(rng, "float32", "int16"), -9, 9)
        depth, want = int(rng.integers(1, x.ndim + 1)), x.copy()
        indices = rng.integers(0, x.shape[:depth], [*random_shape(rng, 1, 2), depth])
        updates = random_data(rng, indices.shape[:-1] + x.shape[depth:], x.dtype, -9, 9)
        for at in np.ndindex(*indices.shape[:-1]):
            want[tuple(indices[at])] = function(want[tuple(indices[at])], updates[at])
        holds("TensorScatter" + kind, [x, indices, updates], want)
    refused(flex_op("TensorScatter" + kind, [fed(x), fed(indices + 9), fed(updates)], x), "out of range")


def windows(x, sizes, strides, padding, rates, fill):
    """[batch, positions..., taps, channels]"""
    spans, extents = (np.array(sizes) - 1) * rates + 1, np.array(x.shape[1:-1])
    counts = -(-(extents if padding == "SAME" else extents - spans + 1) // strides)
    total = np.maximum((counts - 1) * strides + spans - extents, 0)
    x = np.pad(x, [(0, 0), *zip(total // 2, total - total // 2, strict=True), (0, 0)], constant_values=fill)
    starts = (np.multiply(tap, rates) for tap in np.ndindex(*sizes))
    return np.stack([x[:, *map(slice, at, at + (counts - 1) * strides + 1, strides)] for at in starts], -2)


def random_window(rng, rank):
    x = random_data(rng, [pick(rng, 1, 2), *rng.integers(5, 9, rank), pick(rng, 1, 4, 6)])
    return x, *rng.integers(1, 4, (2, rank)), pick(rng, "SAME", "VALID")


@pytest.mark.covers("POOL_3D")
def test_pools_of_three_axes(rng):
    for _ in range(12):
        x, sizes, strides, padding = random_window(rng, 3)
        taps = windows(x, sizes, strides, padding, 1, np.nan)
        options = {"ksize": [1, *sizes, 1], "strides": [1, *strides, 1], "padding": padding, "data_format": "NDHWC"}
        holds("MaxPool3D", [x], np.nanmax(taps, -2), **options)
        holds("AvgPool3D", [x], np.nanmean(taps, -2), **options)


@pytest.mark.covers("EXTRACT_IMAGE_PATCHES", "CONV_2D_HWIO", "DEPTHWISE_CONV_2D_HWCM")
def test_patches_and_convolutions(rng):
    for _ in range(12):
        (x, sizes, strides, padding), rates = random_window(rng, 2), rng.integers(1, 3, 2)
        taps, options = windows(x, sizes, strides, padding, rates, 0), {"strides": [1, *strides, 1], "padding": padding}
        merged = [*taps.shape[:3], -1]
        holds("ExtractImagePatches", [x], taps.reshape(merged), ksizes=[1, *sizes, 1], rates=[1, *rates, 1], **options)
        w, options["dilations"] = random_data(rng, [*sizes, x.shape[3], 3]), [1, *rates, 1]
        products, given = taps[..., None] * w.reshape(-1, x.shape[3], 3), pick(rng, constant, fed)
        holds("Conv2D", [x, given(w)], products.sum((3, 4)), **options)
        holds("DepthwiseConv2dNative", [x, given(w)], products.sum(3).reshape(merged), **options)


@pytest.mark.covers("TRANSPOSE_CONV_HWOI")
def test_transposed_convolution_is_the_adjoint(rng):
    for _ in range(8):
        (x, sizes, strides, padding), rates = random_window(rng, 2), pick(rng, [1, 1], [1, 1], [2, 1])
        places = windows(np.arange(x.size).reshape(x.shape), sizes, strides, padding, rates, x.size)
        y, w = random_data(rng, [*places.shape[:3], 3]), random_data(rng, [*sizes, x.shape[3], 3])
        terms = np.einsum("nyxi,toi->nyxto", y, w.reshape(-1, x.shape[3], 3))
        want = np.bincount(places.ravel(), terms.ravel(), x.size + 1)[:-1].reshape(x.shape).astype(np.float32)
        options = {"strides": [1, *strides, 1], "padding": padding, "dilations": [1, *rates, 1]}
        holds("Conv2DBackpropInput", [constant(ints(*x.shape)), constant(w), y], want, **options)


def test_an_alias_gets_the_tuned_kernel(rng):
    inputs = [fed(random_data(rng, [1, 9, 9, 8])), random_data(rng, [3, 3, 8, 16])]
    (step,) = profile(flex_op("Conv2D", inputs, inputs[1], strides=[1, 2, 2, 1], padding="SAME"), "cpu")
    assert step["tuned"]


def sampled(picture, ys, xs, outside=0):
    """Bilinear interpolation at each (y, x), as a sum of tent functions."""
    tents = [
        np.maximum(1 - np.abs(at[..., None] - np.arange(size)), 0)
        for at, size in zip((ys, xs), picture.shape, strict=False)
    ]
    inside = (ys >= 0) & (ys <= picture.shape[0] - 1) & (xs >= 0) & (xs <= picture.shape[1] - 1)
    return np.where(inside[..., None], np.einsum("...y,...x,yxc->...c", *tents, picture), outside).astype(np.float32)


@pytest.mark.covers("CROP_AND_RESIZE")
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_crop_and_resize(rng, dtype):
    for _ in range(8):
        x, size = random_data(rng, [3, *rng.integers(2, 9, 2), 2], dtype), rng.integers(1, 6, 2)
        boxes, sources, want = np.float32(rng.uniform(-0.2, 1.2, (4, 4))), ints(*rng.integers(0, 3, 4)), []
        for box, source in zip(boxes.reshape(4, 2, 2), sources, strict=True):
            axes = [np.linspace(*box[:, i], size[i]) if size[i] > 1 else box[:, i].mean(keepdims=True) for i in (0, 1)]
            points = np.meshgrid(*(at * (x.shape[1 + i] - 1) for i, at in enumerate(axes)), indexing="ij")
            want.append(sampled(x[source], *points, 0.5))
        holds("CropAndResize", [x, boxes, sources, constant(ints(*size))], np.stack(want), extrapolation_value=0.5)
    refused(flex_op("CropAndResize", [fed(x), boxes, fed(sources + 3), ints(1, 1)], boxes), "out of range")


@pytest.mark.covers("RESIZE_BICUBIC")
def test_bicubic_resizing_keeps_a_parabola_inside_the_edges(rng):
    def surface(at):
        return np.float32(np.polyval(factors[0], at)[:, None] * np.polyval(factors[1], at))[None, :, :, None]

    for zoom in (1, 2, 4):
        factors, at = rng.normal(size=(2, 3)), (np.arange(9 * zoom) + 0.5) / zoom - 0.5
        inputs = [fed(surface(np.arange(9))), ints(9 * zoom, 9 * zoom)]
        model = flex_op("ResizeBicubic", inputs, inputs[0].feed, half_pixel_centers=True)
        (got,) = check(model, expected=satu.load(model.build()).session().run(*model.feeds))
        inner, want = slice(2 * zoom, -2 * zoom), surface(at)
        np.testing.assert_allclose(got[:, inner, inner], want[:, inner, inner], atol=1e-5 * np.abs(want).max())


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


@pytest.mark.covers("COMBINED_NON_MAX_SUPPRESSION")
def test_combined_suppression(rng):
    for _ in range(10):
        corners = np.float32(rng.uniform(-0.1, 0.7, (2, 20, pick(rng, 1, 3), 2)))
        boxes, scores = np.concatenate([corners, corners + 0.4], -1), np.float32(rng.random((2, 20, 3)))
        per_class, most, pads, clips = *ints(*rng.integers(1, 12, 2)), pick(rng, False, True), pick(rng, False, True)
        want, counts = np.zeros((2, min(most, 3 * per_class) if pads else most, 6), np.float32), ints(0, 0)
        for n in range(2):
            found = []
            for c in range(3):
                kept = []
                for i in np.argsort(-scores[n, :, c]):
                    box = boxes[n, i, c % boxes.shape[2]]
                    if scores[n, i, c] > 0.4 and all(overlap(box, other[:4]) <= 0.3 for other in kept):
                        kept.append(np.array([*box, scores[n, i, c], c]))
                found += kept[:per_class]
            counts[n] = min(len(found), most)
            want[n, : counts[n]] = sorted(found, key=lambda row: -row[4])[:most]
        outputs = [np.clip(want[..., :4], 0, 1) if clips else want[..., :4], want[..., 4], want[..., 5], counts]
        limits = map(constant, (per_class, most, np.float32(0.3), np.float32(0.4)))
        holds("CombinedNonMaxSuppression", [boxes, scores, *limits], outputs, pad_per_class=pads, clip_boxes=clips)


@pytest.mark.covers("CTC_GREEDY_DECODER")
def test_greedy_decoding(rng):
    for _ in range(10):
        logits, lengths = np.float32(rng.normal(size=(8, 3, 3))), ints(*rng.integers(0, 9, 3))
        merges, blank = pick(rng, False, True), pick(rng, -1, 0)
        paths = [logits[:length, n].argmax(1) for n, length in enumerate(lengths)]
        paths = [[c for c, _ in itertools.groupby(path)] if merges else path for path in paths]
        labels = [[c for c in path if c != blank % 3] for path in paths]
        places = np.int64([(n, i) for n, row in enumerate(labels) for i in range(len(row))]).reshape(-1, 2)
        costs = np.float32([[-logits[:length, n].max(1).sum()] for n, length in enumerate(lengths)])
        want = [places, np.int64([c for row in labels for c in row]), np.int64([3, max(map(len, labels))]), costs]
        holds("CTCGreedyDecoder", [logits, lengths], want, merge_repeated=merges, blank_index=blank)
    refused(flex_op("CTCGreedyDecoder", [fed(logits), fed(ints(9, 0, 0))], want), "length 9, but there are 8 steps")


@pytest.mark.covers("LANDMARKS_TO_TRANSFORM_MATRIX", "TRANSFORM_TENSOR_BILINEAR", "TRANSFORM_LANDMARKS")
def test_a_frame_around_landmarks(rng):
    """Four landmarks are the corners of a turned rectangle, so the frame is known."""
    for _ in range(6):
        angle, sides, origin = rng.uniform(-3, 3), rng.uniform(3, 6, 2), rng.uniform(4, 8, 2)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        points = np.float32(rng.uniform(0, 12, (1, 300, 3)))
        points[0, [7, 290, 3, 5], :2] = origin + np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * sides @ turn.T
        matrix, size = np.eye(4, dtype=np.float32), {"output_width": 6, "output_height": 4}
        matrix[:2, :2], matrix[:2, 3] = turn * sides * (2, 1) / (6, 4), origin - turn[:, 0] * sides[0] / 2
        options = flexbuffers.Builder()
        with options.Map():
            options.TypedVectorFromElements("subset_idxs", [7, 290, 3, 5])
            for key, value in {
                **size,
                "left_rotation_idx": 7,
                "right_rotation_idx": 290,
                "scale_x": 2.0,
                "scale_y": 1.0,
            }.items():
                options.Key(key)
                options.Add(value)
        model = single_op("Landmarks2TransformMatrix", [fed(points)], Tensor(), custom=bytes(options.Finish()))
        check(model, expected=matrix[None])

        moved = np.concatenate([points[..., :2] @ matrix[:2, :2].T + matrix[:2, 3], points[..., 2:]], -1)
        check(single_op("TransformLandmarks", [fed(points), fed(matrix[None])], Tensor(), custom=b""), expected=moved)
        x = random_data(rng, [1, 12, 12, 3])
        centres = (np.stack(np.meshgrid(range(6), range(4)), -1) + 0.5) @ matrix[:2, :2].T + matrix[:2, 3] - 0.5
        want = sampled(x[0], centres[..., 1], centres[..., 0])[None]
        check(single_op("TransformTensorBilinear", [fed(x), fed(matrix[None])], Tensor(), custom=size), expected=want)
    refused(single_op("TransformTensorBilinear", [fed(x), matrix], Tensor(), custom={"mode": "bilinear"}), "version 2")


POOL = {"ksize": [1, 2, 2, 1], "strides": [1] * 4, "padding": "VALID"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("MaxPool", node_def("", **POOL, data_format="NCHW"), 'the data_format "NCHW" is not implemented'),
        ("MaxPool", node_def("", **POOL | {"padding": "EXPLICIT"}), 'the padding "EXPLICIT" is not implemented'),
        ("MaxPool", node_def("", **POOL | {"ksize": [1, 1, 1, 2]}), "ksize along the batch or the channels"),
        ("MaxPool", node_def("", **POOL | {"ksize": [1, 2]}), "its ksize has 2 items"),
        ("MaxPool", node_def("", **POOL | {"ksize": [1, 2**40, 1, 1]}), "out of range"),
        ("Relu", options_of("Relu", b"\x2a\x09cut"), "not a valid NodeDef"),
        ("Relu", b"\x00", "not a valid NodeDef"),
        ("Cholesky", node_def(""), "FlexCholesky .operator 0.: a TensorFlow operator that satu lacks"),
    ],
)
def test_what_no_alias_covers_is_refused_by_name(name, options, message):
    refused(single_op("Flex" + name, [fed(np.ones((1, 4, 4, 2), np.float32))], Tensor(), custom=options), message)


def test_a_registered_operator_comes_before_an_alias():
    x = np.ones(3, np.float32)
    model = single_op("FlexNeg", [fed(x)], Tensor([3]), custom=node_def("Neg"))
    doubled = satu.CustomOp("FlexNeg", lambda inputs, options: [2 * inputs[0]])
    np.testing.assert_array_equal(satu.load(model.build(), custom_ops=[doubled]).session().run(x)[0], 2 * x)
