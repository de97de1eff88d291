"""Mistakes that other runtimes have shipped in convolutions, matrix products, pools and resizing."""

import numpy as np
import pytest
from nn_cases import FORMS, finish_sums, random_layer, scatter_convolution, value

import satu
from builder import Tensor, constant, fed, ints, single_op
from oracle import check, check_steps, random_data, refused

UNIT_STRIDE = {"stride_h": 1, "stride_w": 1}


def test_depthwise_3x3_honours_dilation():
    inputs = [fed(np.ones([1, 5, 5, 4], np.float32)), np.full([1, 3, 3, 4], 1 / 9, np.float32), np.ones(4, np.float32)]
    options = {"dilation_h_factor": 2, "dilation_w_factor": 2, "depth_multiplier": 1, "padding": "SAME"}
    (y,) = check(single_op("DEPTHWISE_CONV_2D", inputs, Tensor(), **options, **UNIT_STRIDE))
    np.testing.assert_allclose([y[0, 2, 2], y[0, 0, 0]], [[2] * 4, [13 / 9] * 4], rtol=1e-6)


@pytest.mark.parametrize("stated", [0, 1, 2])
def test_depth_multiplier_follows_from_the_shapes(rng, stated):
    x, w = random_data(rng, [1, 2, 2, 3]), random_data(rng, [1, 1, 1, 6])
    model = single_op("DEPTHWISE_CONV_2D", [fed(x), w], Tensor(), depth_multiplier=stated, **UNIT_STRIDE)
    check(model, expected=x.repeat(2, axis=3) * w)


@pytest.mark.parametrize("size", [(8, 8), (7, 7), (7, 8)])
def test_transpose_conv_with_padding_that_is_no_multiple_of_the_stride(rng, size):
    x, w, _, y = random_layer(rng, FORMS["int8"], [1, 4, 4, 8], [4, 4, 4, 8])
    sums = scatter_convolution(x.feed.astype(np.int64) - x.zero_point, value(w), (2, 2), (1, 1), size)
    model = single_op("TRANSPOSE_CONV", [ints(1, *size, 4), w, x], y, padding="SAME", stride_h=2, stride_w=2)
    check(model, expected=finish_sums(sums, np.float64(x.scale) * w.scale / np.float64(y.scale), y))


def test_groups_follow_from_the_shapes(rng):
    x, w = random_data(rng, [1, 26, 26, 32]), random_data(rng, [32, 3, 3, 8])
    windows = np.lib.stride_tricks.sliding_window_view(x.reshape(26, 26, 4, 8), (3, 3), (0, 1))
    expected = np.einsum("yxgihw,gohwi->yxgo", windows, w.reshape(4, 8, 3, 3, 8)).reshape(1, 24, 24, 32)
    check(single_op("CONV_2D", [fed(x), w], Tensor(), padding="VALID", **UNIT_STRIDE), expected=expected)


@pytest.mark.parametrize("operator", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])
def test_a_filter_may_change_between_runs(rng, operator):
    x, w = random_data(rng, [1, 3, 3, 5]), random_data(rng, [4, 5])
    y, options = x @ w.T, UNIT_STRIDE
    if operator == "CONV_2D":
        w = w.reshape(4, 1, 1, 5)
    elif operator == "DEPTHWISE_CONV_2D":
        w, y = w[0].reshape(1, 1, 1, 5), x * w[0]
    else:
        options = {"keep_num_dims": True}
    model = single_op(operator, [fed(x), fed(w), None], Tensor(), **options)
    check_steps(model, [[x, w], [x, 2 * w]], expected=[[y], [2 * y]])


@pytest.mark.parametrize("name", ["float32", "int8", "uint8", "16x8", "dynamic-channels"])
@pytest.mark.parametrize("operator", ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"])
def test_an_absent_bias_is_a_zero_bias(rng, operator, name):
    shape = {"DEPTHWISE_CONV_2D": [1, 3, 3, 6], "FULLY_CONNECTED": [6, 6]}.get(operator, [6, 3, 3, 6])
    x, w, bias, y = random_layer(rng, FORMS[name], [1, 4, 4, 6], shape, 3 * (operator == "DEPTHWISE_CONV_2D"))
    inputs = [ints(1, 4, 4, 6), w, x] if operator == "TRANSPOSE_CONV" else [x, w]
    options = {} if operator == "FULLY_CONNECTED" else UNIT_STRIDE
    zero = single_op(operator, [*inputs, constant(np.zeros_like(value(bias)), scale=bias.scale)], y, **options)
    expected = satu.load(zero.build(), backends="reference").session().run(*zero.feeds)[0]
    check(single_op(operator, [*inputs, None], y, **options), expected=expected)


def test_fully_connected_uses_each_output_scale():
    inputs = [fed(np.int8([[1, 2, 3, 4]]), scale=1), constant(np.full([2, 4], 10, np.int8), scale=[0.01, 1]), None]
    check(single_op("FULLY_CONNECTED", inputs, Tensor([], "int8", scale=1)), expected=np.int8([[1, 100]]))


def test_16x8_sums_have_64_bits_without_a_bias():
    x, w = fed(np.full([1, 4096], 32767, np.int16), scale=1), constant(np.full([1, 4096], 127, np.int8), scale=1)
    model = single_op("FULLY_CONNECTED", [x, w, None], Tensor([], "int16", scale=2.0**20))
    check(model, expected=np.int16([[round(17_045_131_264 / 2**20)]]))


def test_16x8_keep_num_dims_computes_every_row(rng):
    x, w = random_data(rng, [1, 30, 5], "int16", -50, 50), random_data(rng, [5, 5], "int8")
    inputs = [fed(x, scale=1), constant(w, scale=1), None]
    check(single_op("FULLY_CONNECTED", inputs, Tensor([], "int16", scale=1), keep_num_dims=True), expected=x @ w.T)


def test_a_factor_above_one():
    x, w = (
        make(np.full([1, 1, 1, 1], v, np.uint8), scale=0.5, zero_point=100) for make, v in ((fed, 105), (constant, 102))
    )
    model = single_op("CONV_2D", [x, w], Tensor([], "uint8", scale=0.125, zero_point=7), **UNIT_STRIDE)
    check(model, expected=np.full([1, 1, 1, 1], 27, np.uint8))


@pytest.mark.parametrize("operator", ["CONV_2D", "FULLY_CONNECTED"])
def test_bias_scale(operator):
    def model(bias_scale):
        shape, options = ([1, 1, 1, 1], UNIT_STRIDE) if operator == "CONV_2D" else ([1, 1], {})
        x, w = fed(np.full(shape, 4, np.int8), scale=0.5), constant(np.full(shape, 2, np.int8), scale=0.25)
        return single_op(operator, [x, w, constant(ints(8), scale=bias_scale)], Tensor([], "int8", scale=1), **options)

    assert check(model(0.125 * (1 + 1e-5)))[0].item() == 2
    refused(model(3), r"bias has the scale 3, .* 0\.5 .* 0\.25")


def test_layers_may_share_a_bias_of_zeros_whatever_its_scale():
    zeros, w = constant(ints(0), scale=3), constant(np.full([1, 1], 2, np.int8), scale=0.25)
    model = single_op("FULLY_CONNECTED", [fed(np.int8([[4]]), scale=0.5), w, zeros], Tensor([], "int8", scale=0.125))
    check(model, expected=np.int8([[8]]))


def test_a_quant_spec_is_refused():
    inputs = [fed(np.float32([[4]])), constant(np.int8([[2]]), scale=0.25), None]
    refused(single_op("FULLY_CONNECTED", inputs, Tensor([1, 1]), quant_spec=[1, 2]), "quant_spec")


def test_a_constant_cannot_have_a_negative_size():
    weights = Tensor([-1, 2], data=np.float32([[1, 2], [3, 4]]))
    model = single_op("FULLY_CONNECTED", [fed(np.float32([[1, 1]])), weights, None], Tensor([1, 2]))
    refused(model, "it is a constant, but its axis 0 has a negative size")


@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
def test_batch_matmul_transposes_before_merging_the_batch(rng, adj_x, adj_y):
    left, right = random_data(rng, [2, 3, 4]), random_data(rng, [1, 4, 5])
    inputs = [fed(left.swapaxes(1, 2).copy() if adj_x else left), right.swapaxes(1, 2).copy() if adj_y else right]
    check(single_op("BATCH_MATMUL", inputs, Tensor(), adj_x=adj_x, adj_y=adj_y), expected=left @ right)


@pytest.mark.parametrize(("half_pixel_centers", "expected"), [(True, [10, 30]), (False, [10, 20])])
def test_nearest_neighbor_honours_half_pixel_centers(half_pixel_centers, expected):
    inputs = [fed(np.float32([10, 20, 30]).reshape(1, 1, 3, 1)), ints(1, 2)]
    model = single_op("RESIZE_NEAREST_NEIGHBOR", inputs, Tensor(), half_pixel_centers=half_pixel_centers)
    check(model, expected=np.float32(expected).reshape(1, 1, 2, 1))


@pytest.mark.parametrize("operator", ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"])
@pytest.mark.parametrize("position", [(2, 2), (3, 3)])
def test_pools_keep_nan(operator, position):
    x = np.full([1, 4, 4, 1], 5, np.float32)
    x[0][position] = np.nan
    model = single_op(operator, [fed(x)], Tensor(), stride_h=2, stride_w=2, filter_height=2, filter_width=2)
    check(model, expected=np.float32([5, 5, 5, np.nan]).reshape(1, 2, 2, 1))


@pytest.mark.parametrize("operator", ["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_no_activation_keeps_infinities(operator):
    x = np.float32([np.inf, -np.inf, np.nan, 1]).reshape(1, 2, 2, 1)
    inputs, options = [fed(x)], {"filter_height": 1, "filter_width": 1}
    if "CONV" in operator:
        inputs, options = [fed(x), np.ones([1, 1, 1, 1], np.float32)], {}
    check(single_op(operator, inputs, Tensor(), **options, **UNIT_STRIDE), expected=x)
