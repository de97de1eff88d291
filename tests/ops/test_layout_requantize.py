"""Layout operators whose output is quantized unlike their input keep the real values, not the stored ones."""

import numpy as np
import pytest

import satu
from builder import Tensor, constant, fed, ints, single_op
from oracle import check, random_data, refused

SOURCE, RESULT = {"scale": 1.0, "zero_point": 3}, {"scale": 0.5, "zero_point": 9}

# The inputs before and after the moved one, the options, and the same in NumPy.
MOVES = {
    "TRANSPOSE": ([], [ints(1, 0)], {}, np.transpose),
    "RESHAPE": ([], [ints(-1)], {}, np.ravel),
    "SLICE": ([], [ints(1, 2), ints(2, 3)], {}, lambda x: x[1:3, 2:5]),
    "TILE": ([], [ints(2, 1)], {}, lambda x: np.tile(x, (2, 1))),
    "GATHER": ([], [ints(3, 0)], {}, lambda x: x[[3, 0]]),
    "EMBEDDING_LOOKUP": ([ints(3, 0)], [], {}, lambda x: x[[3, 0]]),
    "PAD": ([], [np.int32([[1, 0], [0, 2]])], {}, lambda x: np.pad(x, [[1, 0], [0, 2]])),
    "MIRROR_PAD": ([], [np.int32([[1, 0], [0, 2]])], {}, lambda x: np.pad(x, [[1, 0], [0, 2]], "reflect")),
    "REVERSE_V2": ([], [ints(0)], {}, lambda x: x[::-1]),
}


def stored(real, encoding, dtype="int8"):
    return np.asarray(real / encoding["scale"] + encoding["zero_point"]).astype(dtype)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("name", MOVES)
def test_moved_values_are_rescaled(rng, name, dtype):
    before, after, options, move = MOVES[name]
    real = rng.integers(-3, 50, (4, 6))
    x = fed(stored(real, SOURCE, dtype), **SOURCE)
    model = single_op(name, [*before, x, *after], Tensor([], dtype, **RESULT), **options)
    check(model, expected=stored(move(real), RESULT, dtype), micro=False)
    with pytest.raises(satu.Error, match=r"has scale 1 and zero point 3, but needs the output's 0\.5 and 9"):
        satu.load(model.build(), backends="micro").session().run(*model.feeds)


def test_each_output_of_a_split_has_its_own_scale(rng):
    real = rng.integers(-3, 50, (2, 6))
    outputs = [Tensor([], "int8", **SOURCE), Tensor([], "int8", **RESULT)]
    model = single_op("SPLIT", [np.int32(0), fed(stored(real, SOURCE), **SOURCE)], outputs, num_splits=2)
    check(model, expected=[stored(real[:1], SOURCE), stored(real[1:], RESULT)], micro=False)


def test_an_update_is_brought_to_the_scale_of_the_rest():
    whole, update = fed(stored(np.arange(4), RESULT), **RESULT), fed(stored(np.array([20]), SOURCE), **SOURCE)
    model = single_op("DYNAMIC_UPDATE_SLICE", [whole, update, ints(2)], Tensor([], "int8", **RESULT))
    check(model, expected=stored(np.array([0, 1, 20, 3]), RESULT), micro=False)


def test_a_padding_value_is_brought_to_the_scale_of_the_rest():
    inputs = [fed(np.int8([5]), scale=1), np.int32([[1, 1]]), constant(3, "int8", scale=2)]
    check(single_op("PADV2", inputs, Tensor([], "int8", scale=1)), expected=np.int8([6, 5, 6]), micro=False)


def test_scales_that_differ_by_rounding_alone_are_alike(rng):
    x = random_data(rng, [4, 6], "int8")
    check(single_op("RESHAPE", [fed(x, scale=0.1), ints(-1)], Tensor([], "int8", scale=0.100001)), expected=x.ravel())


def test_rows_with_scales_of_their_own_cannot_share_one(rng):
    table = constant(random_data(rng, [2, 6], "int8"), scale=[0.5, 0.25])
    refused(single_op("GATHER", [table, fed(ints(1))], Tensor([], "int8", scale=0.5)), r"has scale 0\.25")
