"""Each rewrite keeps the results, fires where it should, and holds back where it must."""

import numpy as np
import pytest

from builder import Model, Sparse, Tensor, constant, fed, ints
from graphs import SAME, VALID, apply, conv, floats, like, steps, subgraph
from oracle import check, check_steps, pick, random_data, random_shape

TO_NCHW, TO_NHWC = (0, 3, 1, 2), (0, 2, 3, 1)
SPATIAL = ints(0, 0, 1, 2, 3, 0, 0, 0).reshape(4, 2)


def check_leaves(model, *operators, **arguments):
    check(model, **arguments)
    assert steps(model) == list(operators)


def start(rng, *shape):
    model, x = Model(), fed(floats(rng, *shape))
    model.add(x)
    return model, x


def transpose(model, x, order):
    return apply(model, "TRANSPOSE", x, ints(*order), shape=[x.shape[axis] for axis in order])


def test_constants_fold_through_a_chain(rng):
    model, x = start(rng, 3, 2)
    table = transpose(model, apply(model, "EXP", constant(floats(rng, 2, 3))), (1, 0))
    check_leaves(model.output(apply(model, "MUL", x, table)), "MUL")


def test_a_large_fill_is_not_folded(rng):
    model, x = start(rng, 1)
    filled = model.op("FILL", [ints(100_000), np.float32(2)], Tensor([100_000]))
    check_leaves(model.output(apply(model, "MUL", filled, x)), "FILL", "MUL")


def test_folding_stops_before_it_outgrows_the_file():
    model, x = Model(), constant(np.ones(1, np.int8))
    for _ in range(10):
        x = apply(model, "TILE", x, ints(6), shape=[x.shape[0] * 6])
    model.output(apply(model, "REDUCE_MAX", x, ints(0), shape=[]))
    assert steps(model) == ["TILE", "REDUCE_MAX"]


def test_float16_weights_are_widened_once(rng):
    model, x = start(rng, 1, 5, 5, 3)
    weights, bias = (
        model.op("DEQUANTIZE", [constant(floats(rng, *shape), "float16")], Tensor(shape))
        for shape in ([4, 3, 3, 3], [4])
    )
    check_leaves(model.output(apply(model, "CONV_2D", x, weights, bias, **SAME)), "CONV_2D")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("sparse", [Sparse("dc"), Sparse("dcdd", {0: 2, 1: 4})], ids=["rows", "blocks"])
def test_sparse_weights_are_expanded_once(rng, dtype, sparse):
    model, x = start(rng, 2, 8)
    stored = constant(floats(rng, 4, 8) * (rng.random((4, 8)) < 0.3), dtype, sparse=sparse)
    weights = apply(model, "DENSIFY", stored)
    if dtype == "float16":
        weights = model.op("DEQUANTIZE", [weights], Tensor([4, 8]))
    check_leaves(model.output(apply(model, "FULLY_CONNECTED", x, weights, None, shape=[2, 4])), "FULLY_CONNECTED")


def test_dead_code_goes(rng):
    model, x = start(rng, 4)
    apply(model, "NEG", apply(model, "EXP", x))
    check_leaves(model.output(apply(model, "ABS", x)), "ABS")


def test_nested_composites_are_inlined_without_copies(rng):
    model, x = start(rng, 4)

    def call(graph, callee, x):
        return apply(graph, "STABLEHLO_COMPOSITE", x, name="test.part", decomposition_subgraph_index=callee.index)

    inner = subgraph(model, [x], lambda graph, x: [apply(graph, "EXP", x)])
    outer = subgraph(model, [x], lambda graph, x: [call(graph, inner, apply(graph, "NEG", x))])
    model.output(call(model, outer, call(model, inner, x)))
    check_leaves(model, "EXP", "NEG", "EXP", expected=np.exp(-np.exp(x.feed)))


def test_shape_arithmetic_takes_no_step(rng):
    model, x = start(rng, 2, 3, 4)
    shape = model.op("SHAPE", [x], Tensor([3], "int32"), out_type="INT32")
    batch = apply(model, "STRIDED_SLICE", shape, ints(0), ints(1), ints(1), shape=[], shrink_axis_mask=1)
    flat = apply(model, "PACK", batch, np.int32(-1), shape=[2], values_count=2)
    check_leaves(model.output(apply(model, "EXP", apply(model, "RESHAPE", x, flat, shape=[2, 12]))), "EXP")
    check_steps(model, [[floats(rng, *shape)] for shape in ([5, 1, 2], [2, 3, 4], [1, 7, 7])])


@pytest.mark.parametrize("window", [SAME, VALID, {**SAME, "stride_w": 2, "stride_h": 2}], ids=str)
def test_a_pad_folds_into_a_convolution(rng, window):
    model, x = start(rng, 1, 5, 6, 3)
    check_leaves(model.output(conv(model, rng, apply(model, "PAD", x, SPATIAL), **window)), "CONV_2D")


def test_a_quantized_pad_folds_into_a_depthwise_convolution(rng):
    model = Model()
    x = fed(random_data(rng, [1, 5, 6, 4], "int8"), scale=0.1, zero_point=-7)
    weights = constant(random_data(rng, [1, 3, 3, 4], "int8", -127), scale=0.002)
    bias = constant(ints(1, 2, 3, 4), scale=0.0002)
    y = apply(model, "DEPTHWISE_CONV_2D", apply(model, "PAD", x, SPATIAL), weights, bias, depth_multiplier=1, **VALID)
    check_leaves(model.output(y), "DEPTHWISE_CONV_2D")


@pytest.mark.parametrize("name", ["PAD", "PADV2"])
def test_a_pad_with_a_value_stays(rng, name):
    model, x = start(rng, 1, 5, 6, 3)
    check_leaves(model.output(conv(model, rng, apply(model, name, x, SPATIAL, np.float32(5)))), name, "CONV_2D")


def test_a_pad_of_the_batch_stays(rng):
    model, x = start(rng, 1, 5, 6, 3)
    check_leaves(model.output(conv(model, rng, apply(model, "PAD", x, SPATIAL[[1, 0, 2, 3]]))), "PAD", "CONV_2D")


def test_a_folded_pad_may_be_all_that_the_convolution_sees(rng):
    model, x = start(rng, 1, 0, 6, 3)
    bias = floats(rng, 2)
    y = apply(model, "CONV_2D", apply(model, "PAD", x, SPATIAL), floats(rng, 2, 3, 3, 3), bias, **VALID)
    check(model.output(y), expected=np.broadcast_to(bias, [1, 1, 7, 2]))


@pytest.mark.parametrize("name", ["RELU", "RELU6", "RELU_N1_TO_1"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_an_activation_folds_into_its_producer(rng, name, dtype):
    model = Model()
    x = fed(random_data(rng, [64], dtype), **({} if dtype == "float32" else {"scale": 0.07, "zero_point": 40}))
    check_leaves(model.output(apply(model, name, apply(model, "ADD", x, x))), "ADD")


def test_an_activation_stays_if_its_input_is_needed_or_it_rescales_or_follows_another(rng):
    model, x = start(rng, 16)
    total = apply(model, "ADD", x, x)
    check_leaves(model.output(apply(model, "RELU", total), total), "ADD", "RELU")

    model, x = Model(), fed(random_data(rng, [64], "int8"), scale=0.1)
    check_leaves(model.output(model.op("RELU", [apply(model, "ADD", x, x)], Tensor([64], "int8", 0.3))), "ADD", "RELU")

    model, x = start(rng, 16)
    total = apply(model, "ADD", x, x, fused_activation_function="RELU_N1_TO_1")
    check_leaves(model.output(apply(model, "RELU", total)), "ADD", "RELU")


@pytest.mark.covers("SWISH")
def test_a_swish_becomes_one_step(rng):
    for _ in range(8):
        model, x = Model(), fed(random_data(rng, random_shape(rng), low=-20, high=20))
        factors = [apply(model, "LOGISTIC", x), x][:: pick(rng, 1, -1)]
        check_leaves(model.output(apply(model, "MUL", *factors)), "SWISH")


@pytest.mark.parametrize("scaled", ["x", "ramp", "product"])
@pytest.mark.parametrize(("name", "number"), [("MUL", 1 / 6), ("DIV", 6), ("DIV", 5)])
def test_a_hard_swish_becomes_one_step(rng, scaled, name, number):
    model, x = Model(), fed(random_data(rng, [40]))

    def sixth(part, tensor):
        return apply(model, name, tensor, np.float32(number)) if part == scaled else tensor

    ramp = apply(model, "RELU6", apply(model, "ADD", x, np.float32(3)))
    check(model.output(sixth("product", apply(model, "MUL", sixth("x", x), sixth("ramp", ramp)))))
    assert (steps(model) == ["HARD_SWISH"]) == (number != 5)


def test_transposes_merge(rng):
    model, x = start(rng, 2, 3, 4, 5)
    check_leaves(model.output(transpose(model, transpose(model, x, TO_NCHW), TO_NCHW)), "TRANSPOSE")


# What may stand between two transposes, given an NCHW tensor of shape [2, 5, 3, 4] and a way to get another.
BETWEEN = {
    "TANH": lambda m, x, _: apply(m, "TANH", x),
    "MUL": lambda m, x, _: apply(m, "MUL", x, np.arange(5, dtype=np.float32).reshape(5, 1, 1)),
    "ADD": lambda m, x, other: apply(m, "ADD", x, other()),
    "MAXIMUM": lambda m, x, _: apply(m, "MAXIMUM", x, x),
    "SWISH": lambda m, x, _: apply(m, "MUL", x, apply(m, "LOGISTIC", x)),
    "PAD": lambda m, x, _: apply(m, "PAD", x, SPATIAL),
    "PADV2": lambda m, x, _: apply(m, "PADV2", x, SPATIAL, np.float32(2)),
    "CONCATENATION": lambda m, x, other: apply(
        m, "CONCATENATION", x, other(), np.arange(48, dtype=np.float32).reshape(2, 2, 3, 4), axis=-3
    ),
    "MEAN": lambda m, x, _: apply(m, "MEAN", x, ints(2, -1), keep_dims=True),
}


@pytest.mark.parametrize("name", BETWEEN)
def test_transposes_cancel_through(rng, name):
    model = Model()

    def new_input():
        return transpose(model, fed(floats(rng, 2, 3, 4, 5)), TO_NCHW)

    check_leaves(model.output(transpose(model, BETWEEN[name](model, new_input(), new_input), TO_NHWC)), name)


def test_a_squeeze_and_excite_block_from_an_nchw_framework_loses_its_transposes(rng):
    model, x = start(rng, 1, 6, 5, 8)
    y = transpose(model, conv(model, rng, x), TO_NCHW)
    pooled = apply(model, "MEAN", y, ints(2, 3), shape=[1, 8, 1, 1], keep_dims=True)
    gate = transpose(model, conv(model, rng, transpose(model, pooled, TO_NHWC), size=1), TO_NCHW)
    y = apply(model, "MUL", y, apply(model, "LOGISTIC", gate))
    model.output(apply(model, "MEAN", y, ints(2, 3), shape=[1, 8]))
    check_leaves(model, "CONV_2D", "MEAN", "CONV_2D", "LOGISTIC", "MUL", "MEAN")


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_transpose_sinks_through_any_reduction(rng, dtype):
    for _ in range(25):
        model, rank = Model(), int(rng.integers(1, 6))
        x = fed(random_data(rng, rng.integers(1, 5, rank), dtype), scale=None if dtype == "float32" else 0.1)
        axes = ints(*rng.integers(-rank, rank, rng.integers(1, rank + 1)))
        name, keep_dims = pick(rng, "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), pick(rng, False, True)
        check(model.output(apply(model, name, transpose(model, x, rng.permutation(rank)), axes, keep_dims=keep_dims)))


def test_transposes_stay_around_what_depends_on_the_layout(rng):
    model, x = start(rng, 2, 3, 3, 3)
    y = apply(model, "SOFTMAX", transpose(model, x, TO_NCHW), beta=1.0)
    check_leaves(model.output(transpose(model, y, TO_NHWC)), "TRANSPOSE", "SOFTMAX", "TRANSPOSE")

    model, x = start(rng, 2, 3, 3, 3)
    y = apply(model, "SUB", transpose(model, x, TO_NCHW), transpose(model, x, TO_NHWC))
    check_leaves(model.output(y), "TRANSPOSE", "TRANSPOSE", "SUB")

    model, x = start(rng, 2, 3, 3, 3)
    y = model.op("QUANTIZE", [transpose(model, x, TO_NCHW)], Tensor(x.shape, "int8", [0.1, 0.2, 0.01], axis=1))
    check_leaves(model.output(y), "TRANSPOSE", "QUANTIZE")


def test_a_cancelled_pair_still_serves_its_other_readers(rng):
    model, x = start(rng, 2, 3, 4, 5)
    there = transpose(model, x, TO_NCHW)
    back = model.op("TRANSPOSE", [there, ints(*TO_NHWC)], like(x))
    check_leaves(model.output(apply(model, "NEG", back), back, there), "NEG", "TRANSPOSE", "IDENTITY")


@pytest.mark.parametrize(("scale", "scaling"), [(0.25, []), (3, ["MUL"]), (-0.25, ["MUL"])])
def test_attention_comes_after_all_its_inputs_and_its_softmax_takes_a_small_scale(rng, scale, scaling):
    """Keras computes the values between the softmax and the second product."""
    model, x = start(rng, 2, 5, 4)
    keys = transpose(model, apply(model, "NEG", x), (0, 2, 1))
    scores = apply(model, "BATCH_MATMUL", apply(model, "ABS", x), keys, shape=[2, 5, 5])
    weights = apply(model, "SOFTMAX", apply(model, "MUL", scores, np.float32(scale)), beta=0.5)
    model.output(apply(model, "BATCH_MATMUL", weights, apply(model, "EXP", x), shape=[2, 5, 4]))
    check_leaves(model, "EXP", "ABS", "NEG", "TRANSPOSE", "BATCH_MATMUL", *scaling, "SOFTMAX", "BATCH_MATMUL")


def splice(rng, step=1, joins="RESHAPE", row=2, other_list=False):
    """A row stored into a list as TensorFlow's converter writes it."""
    model, rows = start(rng, 5, 2, 3)
    index, item = fed(np.int32(row)), fed(floats(rng, 2, 3))

    def led_by(number, rest):
        return apply(model, "CONCATENATION", apply(model, "RESHAPE", number, ints(1), shape=[1]), rest, shape=[3])

    before = apply(model, "SLICE", rows, ints(0, 0, 0), led_by(index, ints(-1, -1)), shape=[row, 2, 3])
    begin = led_by(apply(model, "ADD", index, np.int32(step)), ints(0, 0))
    source = fed(floats(rng, 5, 2, 3)) if other_list else rows
    after = apply(model, "SLICE", source, begin, ints(-1, -1, -1), shape=[5 - row - step, 2, 3])
    middle = apply(model, joins, item, ints(1, 2, 3) if joins == "RESHAPE" else np.int32(0), shape=[1, 2, 3])
    return model.output(apply(model, "CONCATENATION", before, middle, after, shape=[6 - step, 2, 3]))


@pytest.mark.parametrize("joins", ["RESHAPE", "EXPAND_DIMS"])
@pytest.mark.parametrize("row", [0, 2, 4])
def test_a_row_between_two_slices_of_a_list_is_one_store(rng, joins, row):
    check_leaves(splice(rng, joins=joins, row=row), "LIST_SET", micro=False)


@pytest.mark.parametrize("difference", [{"step": 2}, {"step": 0}, {"other_list": True}])
def test_other_slices_around_a_row_stay(rng, difference):
    model = splice(rng, **difference)
    check(model, micro=False)
    assert "LIST_SET" not in steps(model)
