"""FULLY_CONNECTED, BATCH_MATMUL and Einsum."""

import string

import numpy as np
import pytest
from nn_cases import (
    FORMS,
    Form,
    activation,
    between,
    channel_count,
    finish_sums,
    random_input,
    random_layer,
    steps,
    value,
)

from builder import Tensor, constant, fed, single_op
from oracle import check, pick, random_data, random_shape, run_litert

CASES = 20
ASYMMETRIC = {"asymmetric_quantize_inputs": True}  # What satu does, whether or not the file asks for it.
DENSE_FORMS = FORMS | {"16x8-tensor": Form("int16", "int8", "int64"), "16x16": Form("int16", "int16", "int64")}


def dense_integers(x, w, bias, y, fused="NONE", wide=False):
    """The fixed-point result. LiteRT's current kernels scale this operator in floating point."""
    weights = value(w).astype(np.int64) - w.zero_point
    sums = (x.feed.reshape(-1, weights.shape[1]).astype(np.int64) - x.zero_point) @ weights.T
    products = np.float64(x.scale) * w.scale if w.scale.size > 1 else np.float64(x.scale * w.scale)
    return finish_sums(sums + (value(bias) if bias else 0), products / np.float64(y.scale), y, fused, wide)


@pytest.mark.covers("FULLY_CONNECTED")
@pytest.mark.parametrize("name", DENSE_FORMS)
def test_fully_connected(rng, name):
    form = DENSE_FORMS[name]
    for _ in range(CASES):
        depth, channels = pick(rng, 1, 1, 3) * channel_count(rng), channel_count(rng)
        keep, fused = pick(rng, False, True), activation(rng)
        leading = pick(rng, [1], [between(rng, 1, 40)], random_shape(rng, 0, 3, most=3))
        shape = [*leading, depth] if keep or depth % 2 else pick(rng, [*leading, depth], [*leading, 2, depth // 2])
        x, w, bias, y = random_layer(rng, form, shape, [channels, depth], bias=rng.random() < 0.8)
        options = {"keep_num_dims": keep, "fused_activation_function": fused}
        options["asymmetric_quantize_inputs"] = pick(rng, False, True)
        if form.input == "int16":
            options["quantized_bias_type"] = form.bias.upper()
        model = single_op("FULLY_CONNECTED", [x, w, bias], y, **options)
        if form.input == "float32":
            check(model, expected=run_litert(single_op("FULLY_CONNECTED", [x, w, bias], y, **options | ASYMMETRIC)))
            continue
        expected = dense_integers(x, w, bias, y, fused, wide=form.bias == "int64")
        check(model, expected=expected.reshape([*leading, channels] if keep else [-1, channels]))


@pytest.mark.parametrize("name", ["int8", "int8-channels", "uint8", "int8x4", "16x8", "16x8-int32"])
def test_fully_connected_is_within_a_step_of_litert(rng, name):
    form = FORMS[name]
    x, w, bias, y = random_layer(rng, form, [9, 64], [32, 64])
    (theirs,) = run_litert(single_op("FULLY_CONNECTED", [x, w, bias], y))
    ours = dense_integers(x, w, bias, y, wide=form.bias == "int64")
    assert np.abs(ours.astype(int) - theirs).max() <= 1


def test_fully_connected_with_a_zero_point_in_int8_weights(rng):
    x, w, bias, y = random_layer(rng, FORMS["int8"], [3, 37], [21, 37])
    w.zero_point = -9
    check(single_op("FULLY_CONNECTED", [x, w, bias], y), expected=dense_integers(x, w, bias, y))


@pytest.mark.parametrize("name", ["int8", "uint8"])
def test_fully_connected_widens_to_int16(rng, name):
    x, w, bias, _ = random_layer(rng, FORMS[name], [3, 37], [21, 37])
    y = Tensor([], "int16", **steps(rng, "int16", reach=16))
    check(single_op("FULLY_CONNECTED", [x, w, bias], y), expected=dense_integers(x, w, bias, y))


def test_integer_sums_wrap():
    x = fed(np.full([1, 4], 127, np.int8), scale=np.float32(1), zero_point=-128)
    w = constant(np.full([1, 4], 127, np.int8), scale=np.float32([1]))
    inputs, y = [x, w, constant(np.int32([2**31 - 1]), scale=1)], Tensor([], "int8", scale=2.0**25)
    check(single_op("FULLY_CONNECTED", inputs, y), expected=np.int8([[-64]]))


@pytest.mark.parametrize("batch", [1, 4])
def test_weights_shuffled_4x16(rng, batch):
    x, w, bias, _ = random_layer(rng, FORMS["uint8"], [batch, 48], [12, 48])
    x.zero_point = w.zero_point = 128
    blocks = (value(w) ^ 0x80).reshape(3, 4, 3, 16).transpose(0, 2, 1, 3).reshape(12, 48)
    y = Tensor([], "int16", **steps(rng, "int16", reach=16))
    inputs = [x, constant(blocks, scale=w.scale, zero_point=128), bias]
    model = single_op("FULLY_CONNECTED", inputs, [y, Tensor(x.shape, "uint8")], weights_format="SHUFFLED4x16INT8")
    del model.outputs[1]
    np.testing.assert_array_equal(check(model)[0], dense_integers(x, w, bias, y))


def test_weights_shuffled_16x1(rng):
    x, w, bias = random_data(rng, [3, 7]), random_data(rng, [32, 7]), random_data(rng, [32])
    blocks = w.reshape(2, 16, 7).transpose(0, 2, 1).reshape(32, 7)
    model = single_op("FULLY_CONNECTED", [fed(x), blocks, bias], Tensor(), circle=True, weights_format=127)
    check(model, expected=x @ w.T + bias)


@pytest.mark.parametrize("asymmetric", [False, True])
def test_dynamic_range_rows_of_zeros_and_non_finite_values(asymmetric):
    x = np.float32([[0, 0, 0], [1, np.nan, 2], [np.inf, 1, 2], [1e-44, 0, 0], [3, 3, 3]])
    inputs = [fed(x), constant(np.int8([[2, 2, 2]]), scale=0.5), np.float32([1])]
    model = single_op("FULLY_CONNECTED", inputs, Tensor(), asymmetric_quantize_inputs=asymmetric)
    check(model, expected=np.float32([[1], [np.nan], [np.nan], [1], [10]]))


def test_dynamic_range_rows_of_one_sign_use_every_step(rng):
    x = np.float32([[0, 255, *rng.integers(0, 256, 30)]])  # With symmetric steps of 255 / 127, most would be rounded.
    weights = random_data(rng, [5, 32], "int8", low=-127)
    check(
        single_op("FULLY_CONNECTED", [fed(x), constant(weights, scale=1.0), None], Tensor()),
        expected=x @ weights.T,
        tolerance=0,
    )


def test_dynamic_range_weights_typed_uint8_are_signed(rng):
    x, weights = fed(random_data(rng, [2, 9])), random_data(rng, [5, 9], "int8", low=-127)
    signed, unsigned = (
        single_op("FULLY_CONNECTED", [x, constant(w, scale=0.01), None], Tensor(), **ASYMMETRIC)
        for w in (weights, weights.view("u1"))
    )
    check(unsigned, expected=run_litert(signed))


def matmul_shapes(rng, most_batch_rank=3):
    """Returns the shapes of both operands, the depth and the options."""
    batch = random_shape(rng, 0, most_batch_rank, most=3)
    rows, depth, columns = between(rng, 1, 20), channel_count(rng), channel_count(rng)
    options = {"adj_x": pick(rng, False, True), "adj_y": pick(rng, False, True)}

    def shape(matrix, adjoint):
        own = [pick(rng, size, size, 1) for size in batch][pick(rng, 0, 0, between(rng, 0, len(batch))) :]
        return own + (matrix[::-1] if adjoint else matrix)

    return shape([rows, depth], options["adj_x"]), shape([depth, columns], options["adj_y"]), depth, options


def matmul(left, right, adj_x, adj_y):
    return (left.swapaxes(-1, -2) if adj_x else left) @ (right.swapaxes(-1, -2) if adj_y else right)


@pytest.mark.covers("BATCH_MATMUL")
@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_batch_matmul(rng, dtype):
    for _ in range(2 * CASES):
        left_shape, right_shape, depth, options = matmul_shapes(rng)
        left = random_input(rng, left_shape, dtype)
        right = pick(rng, constant, fed)(random_data(rng, right_shape, dtype), **steps(rng, dtype))
        output = Tensor([], dtype, **steps(rng, dtype, reach=80 * depth**0.5))
        check(single_op("BATCH_MATMUL", [left, right], output, **options))


def test_batch_matmul_dynamic_range(rng):
    """With more than one batch axis, LiteRT gives rows the scales of other rows. The next test has such shapes."""
    for _ in range(2 * CASES):
        left_shape, right_shape, _, options = matmul_shapes(rng, most_batch_rank=1)
        right = constant(random_data(rng, right_shape, "int8", low=-127), scale=0.02)
        inputs, asymmetric = [fed(random_data(rng, left_shape)), right], pick(rng, False, True)
        expected = run_litert(single_op("BATCH_MATMUL", inputs, Tensor(), **ASYMMETRIC, **options))
        check(
            single_op("BATCH_MATMUL", inputs, Tensor(), asymmetric_quantize_inputs=asymmetric, **options),
            expected=expected,
        )


@pytest.mark.parametrize("adj_y", [False, True])
def test_batch_matmul_with_a_scale_per_column(rng, adj_y):
    left = random_data(rng, [2, 3, 2, 3, 8], "int8", low=-127).astype(np.float32)
    left[..., :2] = 127, -128  # Each row then quantizes exactly, whatever its scale.
    left *= random_data(rng, [2, 3, 2, 3, 1], low=0.1)
    right, scales = random_data(rng, [5, 8] if adj_y else [8, 5], "int8"), np.float32([1, 0.5, 3, 0.01, 2])
    inputs = [fed(left), constant(right, scale=scales, axis=0 if adj_y else 1)]
    check(single_op("BATCH_MATMUL", inputs, Tensor(), adj_y=adj_y), expected=matmul(left, right, False, adj_y) * scales)


def test_batch_matmul_int8_to_int32(rng):
    for _ in range(CASES // 2):
        left_shape, right_shape, _, options = matmul_shapes(rng)
        inputs = [fed(random_data(rng, shape, "int8"), scale=0.5) for shape in (left_shape, right_shape)]
        check(single_op("BATCH_MATMUL", inputs, Tensor([], "int32"), **options))


def test_batch_matmul_16x8(rng):
    left_shape, right_shape, depth, options = matmul_shapes(rng)
    left, right = random_input(rng, left_shape, "int16"), random_input(rng, right_shape, "int8")
    output = Tensor([], "int16", **steps(rng, "int16", reach=80 * depth**0.5))
    sums = matmul(left.feed.astype(np.int64), right.feed.astype(np.int64) - right.zero_point, **options)
    expected = finish_sums(sums, np.float64(left.scale) * right.scale / np.float64(output.scale), output, wide=True)
    check(single_op("BATCH_MATMUL", [left, right], output, **options), expected=expected)


def test_batch_matmul_of_no_depth_is_zero():
    inputs = [fed(np.ones([2, 3, 0], np.float32)), fed(np.ones([0, 4], np.float32))]
    check(single_op("BATCH_MATMUL", inputs, Tensor()), expected=np.zeros([2, 3, 4], np.float32))


@pytest.mark.covers("BATCH_MATMUL_V2")
def test_batch_matmul_v2(rng):
    for _ in range(CASES):
        left_shape, right_shape, _, options = matmul_shapes(rng, most_batch_rank=5)
        left, right = random_data(rng, left_shape), random_data(rng, right_shape)
        custom = options if any(options.values()) else b""
        model = single_op("BatchMatMulV2", [fed(left), fed(right)], Tensor(), custom=custom)
        check(model, expected=matmul(left, right, **options))


def check_einsum(rng, equation, shapes):
    operands = [random_data(rng, shape, low=0.5) for shape in shapes]
    model = single_op("Einsum", [fed(x) for x in operands], Tensor(), custom={"equation": equation})
    check(model, expected=np.asarray(np.einsum(equation, *operands)))


@pytest.mark.covers("EINSUM")
def test_einsum(rng):
    for _ in range(3 * CASES):
        sizes = {letter: between(rng, 1, 4) for letter in rng.choice(list(string.ascii_letters), 5).tolist()}
        terms = ["".join(rng.choice(list(sizes), between(rng, 0, 4))) for _ in range(between(rng, 1, 2))]
        used = sorted(set("".join(terms)))
        output = "".join(rng.permutation(used)[: between(rng, 0, len(used))])
        check_einsum(rng, f"{','.join(terms)}->{output}", [[sizes[letter] for letter in term] for term in terms])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("...ij,...jk->...ik", [[2, 1, 3, 4], [5, 4, 6]]),
        ("a...b,b...->...a", [[2, 3, 1, 4], [4, 5]]),
        ("...i, ij -> ...j", [[3], [3, 2]]),
        ("ij,jk->ik", [[2, 0], [0, 3]]),
    ],
)
def test_einsum_with_ellipses_and_empty_sums(rng, equation, shapes):
    check_einsum(rng, equation, shapes)
