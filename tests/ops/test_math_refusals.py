"""Invalid models and bad data for element-wise and reducing operators."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from math_cases import QUANTIZED, operand

import satu
from builder import Tensor, fed, ints, single_op
from oracle import check, configurations, pick, random_shape, refused

INVALID, UNSUPPORTED = satu.Status.INVALID_MODEL, satu.Status.UNSUPPORTED


def ones(shape, dtype="float32", **fields):
    return fed(np.ones(shape), dtype, **fields)


def int8(shape=(4,), scale=0.5, **fields):
    return ones(shape, "int8", scale=scale, **fields)


def int8_out(shape=(4,), scale=0.5, **fields):
    return Tensor(shape, "int8", scale=scale, **fields)


FOUR = Tensor([4])
BAD_MODELS = [
    ("ADD", [ones([2, 3]), ones([4])], FOUR, {}, INVALID, r"\[2,3\] and \[4\] do not broadcast"),
    ("ADD", [ones([4]), ones([4], "int32")], FOUR, {}, UNSUPPORTED, "second input cannot be int32"),
    ("ADD", [ones([4]), ones([4])], FOUR, {"fused_activation_function": "TANH"}, UNSUPPORTED, "TANH"),
    ("ADD", [int8(), int8(scale=None)], int8_out(), {}, INVALID, "second input is int8, but has no scale"),
    ("SUB", [int8(), int8()], int8_out(scale=-1.0), {}, INVALID, "scale -1"),
    ("MUL", [int8(scale=np.nan), int8()], int8_out(), {}, INVALID, "scale -?nan"),
    ("MUL", [int8(zero_point=200), int8()], int8_out(), {}, INVALID, "zero point 200"),
    ("MUL", [int8(scale=[1, 2, 3, 4]), int8()], int8_out(), {}, UNSUPPORTED, "scale per position"),
    ("AddV2", [ones([4]), ones([4])], FOUR, {"custom": {"fused_activation_function": 4}}, UNSUPPORTED, "TANH"),
    ("MAXIMUM", [int8(), int8(scale=0.25)], int8_out(), {}, UNSUPPORTED, "scale 0.25 .* 0.5"),
    ("LESS", [ones([4]), ones([4])], FOUR, {}, UNSUPPORTED, "output cannot be float32"),
    ("LOGICAL_AND", [ones([4]), ones([4])], FOUR, {}, UNSUPPORTED, "float32"),
    ("SELECT_V2", [ones([4]), ones([4]), ones([4])], FOUR, {}, UNSUPPORTED, "condition cannot be float32"),
    ("SELECT", [ones([3], "bool"), ones([4, 3]), ones([4, 3])], FOUR, {}, INVALID, "do not broadcast"),
    ("ADD_N", [ones([4]), ones([1])], FOUR, {}, INVALID, r"shape \[1\], but needs \[4\]"),
    ("RELU", [ones([4])], int8_out(), {}, UNSUPPORTED, "output cannot be int8"),
    ("LEAKY_RELU", [int8()], int8_out(), {"alpha": np.nan}, INVALID, "alpha"),
    ("TANH", [ones([4], "int16", scale=0.1)], Tensor([4], "int16", scale=0.1), {}, UNSUPPORTED, "1/32768"),
    ("SIN", [int8()], int8_out(), {}, UNSUPPORTED, "int8"),
    ("REAL", [ones([4], "complex64")], Tensor([4], "float64"), {}, UNSUPPORTED, "output cannot be float64"),
    ("QUANTIZE", [ones([4])], int8_out(scale=None), {}, INVALID, "no scale"),
    ("QUANTIZE", [ones([4])], int8_out([2], scale=[1, 2]), {}, INVALID, "2 scales"),
    ("DEQUANTIZE", [int8(scale=np.inf)], FOUR, {}, INVALID, "scale inf"),
    ("FAKE_QUANT", [ones([4])], FOUR, {"min": 1, "max": 1, "num_bits": 8}, INVALID, "1 to 1 is not a range"),
    ("FAKE_QUANT", [ones([4])], FOUR, {"min": 0, "max": 1, "num_bits": 40}, INVALID, "num_bits is 40"),
    ("CAST", [ones([4])], Tensor([4], "string"), {}, UNSUPPORTED, "string"),
    ("BUCKETIZE", [ones([4])], Tensor([4], "int32"), {"boundaries": [2, 1]}, INVALID, "1 follows 2"),
    ("MEAN", [ones([4, 2]), ints(2)], FOUR, {}, INVALID, "axis 2 is out of range for rank 2"),
    ("SUM", [ones([4, 2]), np.float32([1])], FOUR, {}, UNSUPPORTED, "axis list cannot be float32"),
    ("REDUCE_MAX", [int8([4, 2]), ints(1)], int8_out(zero_point=1), {}, UNSUPPORTED, "zero point 0"),
    ("ARG_MAX", [ones([4, 0]), ints(1)], Tensor([4], "int32"), {}, INVALID, "nothing to choose from"),
    ("ARG_MIN", [ones([4, 2]), ints(0, 1)], Tensor([], "int32"), {}, INVALID, "needs 1 element"),
    ("CUMSUM", [ones([]), ints(0)], FOUR, {}, INVALID, "out of range for rank 0"),
    ("SEGMENT_SUM", [ones([4]), ints(0, 1)], FOUR, {}, INVALID, r"shape \[2\], but needs \[4\]"),
    ("UNSORTED_SEGMENT_SUM", [ones([2]), ints(0, 1), ints(-1)], FOUR, {}, INVALID, "negative size -1"),
]


@pytest.mark.parametrize(
    ("name", "inputs", "output", "options", "status", "cause"),
    BAD_MODELS,
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_a_bad_model_is_refused_with_its_cause(name, inputs, output, options, status, cause):
    assert refused(single_op(name, inputs, output, **options), f"{name}.*{cause}").status == status


INT32S = Tensor([4], "int32")
BAD_DATA = {
    "DIV": ([ones([4], "int32"), ones([4], "int32")], INT32S, [1, 1, 0, 1], "division by zero: element 2"),
    "DIV int8": ([int8(), int8(zero_point=-3)], int8_out(), [0, -3, 0, 0], "division by zero: element 1"),
    "FLOOR_DIV": ([ones([4], "int32"), ones([], "int32")], INT32S, 0, "division by zero"),
    "FLOOR_MOD": ([ones([4], "int32"), ones([1], "int32")], INT32S, [0], "division by zero"),
    "POW": ([ones([4], "int32"), ones([1], "int32")], INT32S, [-2], "negative power -2"),
    "SQRT": ([int8()], int8_out(), [1, 0, 5, -1], "element 3 is negative"),
    "RSQRT": ([int8()], int8_out(), [-1, 0, 5, 1], "element 0 is negative"),
    "MEAN": ([ones([4, 2]), ones([1], "int32")], FOUR, [7], "axis 7 is out of range"),
    "SEGMENT_SUM": ([ones([3]), ones([3], "int32")], FOUR, [0, 2, 1], "id 1 at position 2"),
    "UNSORTED_SEGMENT_MAX": ([ones([2]), ones([2], "int32"), ints(4)], FOUR, [0, 4], "id 4 at position 1"),
}


@pytest.mark.parametrize("case", BAD_DATA)
def test_bad_data_is_an_error_and_the_session_goes_on(case):
    inputs, output, last_input, cause = BAD_DATA[case]
    name = case.split()[0]
    model = single_op(name, inputs, output)
    good = model.feeds
    for configuration in configurations():
        session = satu.load(model.build(), **configuration).session()
        (before,) = session.run(*good)
        with pytest.raises(satu.Error, match=f"{name}.*{cause}") as caught:
            session.run(*good[:-1], np.array(last_input, good[-1].dtype))
        assert caught.value.status == satu.Status.BAD_DATA
        np.testing.assert_array_equal(session.run(*good)[0], before)


@pytest.mark.parametrize("dtype", QUANTIZED)
@pytest.mark.parametrize(
    "name",
    [
        *["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU", "LESS", "MEAN", "SUM", "REDUCE_PROD", "QUANTIZE"],
        *["RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "GELU", "HARD_SWISH", "ABS", "EXP", "LOG", "SQRT", "RSQRT"],
    ],
)
def test_absurd_scales_give_one_result_everywhere(rng, name, dtype):
    """Under the sanitizers this also finds shifts and conversions that overflow."""
    dtype = "int8" if (name, dtype) == ("HARD_SWISH", "int16") else dtype  # It has no int16 form.
    limits = np.iinfo(dtype)

    def absurd():
        scale = pick(rng, 1e-45, 1e-38, 1e-20, 1e-6, 1.0, 1e6, 1e20, 3e38)
        return {"scale": scale, "zero_point": pick(rng, limits.min, 0, limits.max)}

    for _ in range(4):
        inputs, output = [operand(rng, [3, 37], dtype, **absurd())], Tensor([3, 37], dtype, **absurd())
        if name in ("SQRT", "RSQRT"):
            inputs[0].feed = np.maximum(inputs[0].feed, inputs[0].zero_point)
        if name in ("ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU", "LESS"):
            inputs.append(operand(rng, [37], dtype, **absurd()))
            inputs[1].feed[inputs[1].feed == inputs[1].zero_point] ^= 1
        if name in ("MEAN", "SUM", "REDUCE_PROD"):
            inputs.append(ints(pick(rng, 0, 1)))
        if name == "LESS":
            output = Tensor([3, 37], "bool")
        if name in ("LOGISTIC", "TANH") and dtype == "int16":
            output = Tensor([3, 37], dtype, scale=2.0**-15)
        model = single_op(name, inputs, output, **({"alpha": -0.5} if name == "LEAKY_RELU" else {}))
        (result,) = satu.load(model.build(), backends="reference").session().run(*model.feeds)
        check(model, expected=result)


SECTIONS = (Path(__file__).parents[2] / "src/ops/ops.def").read_text().split("// ---- ")
(MATH_SECTION,) = (section for section in SECTIONS if section.startswith("Element-wise"))
ROWS = re.findall(r"SATU_OP\((\w+), \w+, SATU_ARITY\((\d)", MATH_SECTION)
TYPES = [
    *QUANTIZED,
    "float32",
    "float16",
    "float64",
    "bool",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "complex64",
    "string",
]


def careless_tensor(rng, usual_type):
    dtype = pick(rng, usual_type, usual_type, usual_type, "int32", pick(rng, *TYPES))
    scale = pick(rng, None, None, 0.5, 0.5, 0.5, [0.5, 2.0])
    return operand(rng, random_shape(rng, 0, 2, pick(rng, 0, 1, 1), 2), dtype, 0, 1, scale=scale)


@pytest.mark.parametrize(("name", "input_count"), ROWS)
def test_careless_types_and_shapes_run_or_are_refused(rng, name, input_count):
    for dtype in TYPES:
        inputs = [careless_tensor(rng, dtype) for _ in range(int(input_count))]
        model = single_op(name, inputs, replace(careless_tensor(rng, dtype), feed=None))
        try:
            (result,) = satu.load(model.build(), backends="reference").session().run(*model.feeds)
        except satu.Error as error:
            assert error.status in (INVALID, UNSUPPORTED, satu.Status.BAD_DATA)
        else:
            check(model, expected=result)
