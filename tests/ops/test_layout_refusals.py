"""Invalid layout operators and bad data are refused with their cause."""

import contextlib

import numpy as np
import pytest

import satu
from builder import Model, Tensor, constant, fed, ints, single_op
from oracle import pick, random_data, refused


def ones(*shape, dtype="float32", **fields):
    return fed(np.ones(shape), dtype, **fields)


def pairs(*rows):
    return np.array(rows, np.int32)


ONE = np.float32(1)
HUGE = 2**31 - 1
INT32, INT8 = Tensor([], "int32"), Tensor([], "int8", scale=1)

# Operator, inputs, options (with "out" for outputs other than one of float32), message.
INVALID = [
    ("RESHAPE", [ones(6), ints(-1, -1)], {}, "-1 on both axis 0 and axis 1"),
    ("RESHAPE", [ones(6), ints(-2, 3)], {}, "negative size -2"),
    ("RESHAPE", [ones(6), ints(0, -1)], {}, "has 6 elements"),
    ("RESHAPE", [ones(1), ints(*[1] * 9)], {}, "rank 9"),
    ("RESHAPE", [ones(6), ints(6)], {"out": INT32}, "input is float32, but the output is int32"),
    ("SQUEEZE", [ones(1, 2)], {"squeeze_dims": [1]}, r"axis 1 of \[1,2\] does not have size 1"),
    ("EXPAND_DIMS", [ones(2), ints(2)], {}, "axis 2 is out of range"),
    ("EXPAND_DIMS", [ones(*[1] * 8), ints(0)], {}, "rank 9"),
    ("BITCAST", [ones(3, dtype="int8")], {}, "needs a last axis of 4"),
    ("BITCAST", [ones(3, dtype="int8")], {"out": Tensor([], "bool")}, "cannot be bool"),
    ("TRANSPOSE", [ones(2, 3), ints(1, 1)], {}, "axis 1 twice"),
    ("TRANSPOSE", [ones(2, 3), ints(0)], {}, "needs 2 elements"),
    ("SPACE_TO_DEPTH", [ones(1, 4, 4, 1)], {"block_size": 0}, "block size 0"),
    ("SPACE_TO_DEPTH", [ones(1, 4, 4, 1)], {"block_size": 3}, "3 does not divide 4x4"),
    ("DEPTH_TO_SPACE", [ones(1, 1, 1, 6)], {"block_size": HUGE}, "does not divide 6 channels"),
    ("SLICE", [ones(4), ints(2), ints(3)], {}, "begin 2 and size 3 do not fit axis 0"),
    ("SLICE", [ones(4), ints(-1), ints(1)], {}, "begin -1"),
    ("STRIDED_SLICE", [ones(4), ints(0), ints(4), ints(0)], {}, "stride 0"),
    ("STRIDED_SLICE", [ones(4), ints(4), ints(5), ints(1)], {"shrink_axis_mask": 1}, "index 4 is out of range"),
    ("STRIDED_SLICE", [ones(4), *[ints(1, 1)] * 3], {}, "2 axes are sliced"),
    ("STRIDED_SLICE", [ones(4), *[ints(1, 1)] * 3], {"ellipsis_mask": 3}, "both an ellipsis"),
    ("REVERSE_V2", [ones(2, 2), ints(1, -1)], {}, "axis 1 is listed twice"),
    ("REVERSE_SEQUENCE", [ones(2, 2), ints(1, 1)], {}, "both the sequence axis and the batch axis"),
    ("TILE", [ones(2), ints(-1)], {}, "negative multiple -1"),
    ("TILE", [ones(1, 1), ints(HUGE, HUGE)], {}, "limit"),
    ("BROADCAST_TO", [ones(2), ints(3)], {}, r"\[2\] does not broadcast to \[3\]"),
    ("BROADCAST_ARGS", [ints(2), ints(3)], {"out": INT32}, "do not broadcast"),
    ("PAD", [ones(2), pairs([-1, 0])], {}, "amount -1"),
    ("PAD", [ones(2), pairs([0, 0], [0, 0])], {}, r"needs \[1,2\]"),
    ("PAD", [ones(2), pairs([HUGE, HUGE])], {}, "limit"),
    ("PADV2", [ones(2), pairs([1, 1]), np.float32([1, 2])], {}, "needs 1 element"),
    ("MIRROR_PAD", [ones(2), pairs([2, 0])], {"mode": "REFLECT"}, "too short to mirror 2"),
    ("MIRROR_PAD", [ones(2), pairs([0, 0])], {"mode": 5}, "5 is not a mirror mode"),
    ("DILATE", [ones(2), ints(0), ONE], {}, "dilation 0"),
    ("SPACE_TO_BATCH_ND", [ones(1, 3, 1), ints(2), pairs([0, 0])], {}, "2 does not divide axis 1"),
    ("SPACE_TO_BATCH_ND", [ones(1, 3, 1), ints(0), pairs([0, 0])], {}, "block size 0"),
    ("BATCH_TO_SPACE_ND", [ones(3, 1, 1), ints(2), pairs([0, 0])], {}, "batch size 3"),
    ("BATCH_TO_SPACE_ND", [ones(2, 1, 1), ints(2), pairs([2, 1])], {}, "cannot crop 3"),
    ("CONCATENATION", [ones(2, 3), ones(2, 4)], {}, r"\[2,3\] and \[2,4\]"),
    ("CONCATENATION", [ones(2), ones(2, dtype="int32")], {}, "int32"),
    ("CONCATENATION", [ones(2), None], {}, "missing|absent|lacks"),
    ("CONCATENATION", [ones(2, dtype="int8", scale=np.nan)], {"out": INT8}, "scale -?nan"),
    ("PACK", [ones(2), ones(3)], {"values_count": 2}, "different shapes"),
    ("PACK", [ones(2), ones(2)], {"values_count": 3}, "count 3 inputs, but it has 2"),
    ("UNPACK", [ones(2)], {"num": 1}, "does not match the 1 outputs"),
    ("SPLIT", [np.int32(0), ones(3)], {"num_splits": 2, "out": [Tensor(), Tensor()]}, "2 equal parts"),
    ("SPLIT", [np.int32(0), ones(3)], {"num_splits": 0}, "count 0 outputs"),
    ("SPLIT_V", [ones(3), ints(4), np.int32(0)], {"num_splits": 1}, "add up to 4"),
    ("SPLIT_V", [ones(3), ints(-1, -1), np.int32(0)], {"num_splits": 2, "out": [Tensor(), Tensor()]}, "part 1"),
    ("FILL", [ints(2), ones(2)], {}, "needs 1 element"),
    ("FILL", [ints(HUGE), constant([b"a"])], {"out": Tensor([], "string")}, "limit of 2147483647 bytes"),
    ("ONE_HOT", [ints(0), np.int32(-1), ONE, ONE], {}, "negative size -1"),
    ("RANGE", [ONE, ONE, np.float32(0)], {}, "steps of 0"),
    ("RANGE", [ONE, np.float32(np.inf), ONE], {}, "limit"),
    ("RANGE", [np.int32(0), np.int32(5), np.int32(-1)], {"out": INT32}, "steps of -1 do not lead from 0 to 5"),
    ("GATHER", [ones(2, 3), pairs([0], [0], [0])], {"axis": 1, "batch_dims": 1}, "do not share 1 batch axes"),
    ("GATHER", [ones(2), ones(2)], {}, "indices cannot be float32"),
    ("GATHER_ND", [ones(2), ints(0, 0)], {}, "tuples of 2 indices"),
    ("EMBEDDING_LOOKUP", [ints(0), ones(2, 2, dtype="int8")], {}, "has no scale"),
    ("SCATTER_ND", [pairs([0]), ones(2), ints(4)], {}, r"has shape \[2\], but needs \[1\]"),
    ("SPARSE_TO_DENSE", [ints(0), ints(2, 2), ones(1), ONE], {}, "do not address"),
    ("DYNAMIC_UPDATE_SLICE", [ones(2), ones(3), ints(0)], {}, r"\[3\] does not fit into \[2\]"),
    ("MATRIX_SET_DIAG", [ones(2, 3), ones(3)], {}, r"needs \[2\]"),
    ("TOPK_V2", [ones(2), np.int32(3)], {"out": [Tensor(), INT32]}, "top 3"),
    ("TOPK_V2", [ones(40000), np.int32(1)], {"out": [Tensor(), Tensor([], "int16")]}, "int16 cannot index"),
    ("UNIQUE", [ones(2, 2)], {"out": [Tensor(), INT32]}, "needs rank 1"),
]

# Operator, inputs with the position of one that is fed, options, a good value for it, bad ones, message.
BAD_DATA = [
    ("GATHER", [np.ones(3, np.float32), ...], {}, [2], [[3], [-1]], "index (3|-1) is out of range .* size 3"),
    ("GATHER", [constant([b"a"]), ...], {"out": Tensor([], "string")}, [0], [[1]], "index 1 is out of range"),
    ("GATHER_ND", [np.ones([2, 2], np.float32), ...], {}, [1, 1], [[0, 2], [1, -1]], "out of range"),
    ("EMBEDDING_LOOKUP", [..., constant([[1]], "int8", scale=1)], {}, [0], [[1], [-1]], "out of range"),
    ("SCATTER_ND", [..., ONE, ints(2)], {}, [1], [[2], [-1]], "out of range"),
    ("SPARSE_TO_DENSE", [..., ints(2), ONE, ONE], {}, [1], [[2], [-HUGE]], "out of range"),
    ("REVERSE_SEQUENCE", [np.ones([1, 2], np.float32), ...], {"seq_dim": 1}, [2], [[3], [-1]], "outside 0 to 2"),
    ("MatrixBandPart", [np.ones([2, 2], np.float32), ..., ints(0)], {"custom": b""}, [2], [[3]], "3 lower"),
    ("FILL", [..., ONE], {}, [2], [[-3]], "negative size -3"),
    ("SLICE", [np.ones(3, np.float32), ..., ints(2)], {}, [1], [[2], [HUGE]], "do not fit"),
    ("RESHAPE", [np.ones(3, np.float32), ...], {}, [3], [[4]], "has 3 elements"),
]


def build(name, inputs, options):
    return single_op(name, inputs, options.get("out", Tensor()), **{k: v for k, v in options.items() if k != "out"})


@pytest.mark.parametrize(("name", "inputs", "options", "message"), INVALID, ids=[case[0] for case in INVALID])
def test_invalid_operator(name, inputs, options, message):
    refused(build(name, inputs, options), f"(?s){name}.*({message})")


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("case", BAD_DATA, ids=[case[0] for case in BAD_DATA])
def test_bad_data_names_the_node_and_leaves_the_session_usable(backend, case):
    name, inputs, options, good, bad_values, message = case
    model = build(name, [fed(ints(*good)) if item is ... else item for item in inputs], options)
    session = satu.load(model.build(), backends=backend).session()
    (before,) = session.run(ints(*good))
    for bad in bad_values:
        with pytest.raises(satu.Error, match=f"{name}.*{message}") as caught:
            session.run(ints(*bad))
        assert caught.value.status == satu.Status.BAD_DATA
        np.testing.assert_array_equal(session.run(ints(*good))[0], before)


# Each letter is an input: x data, n a list, s a scalar index, m margins, v a scalar value, t index tuples.
# After the colon come the outputs: x of the data's type, n of integers.
FORMS = {
    "RESHAPE": "xn:x",
    "EXPAND_DIMS": "xs:x",
    "BITCAST": "x:n",
    "TRANSPOSE": "xn:x",
    "SPACE_TO_DEPTH": "x:x block_size",
    "DEPTH_TO_SPACE": "x:x block_size",
    "SLICE": "xnn:x",
    "STRIDED_SLICE": "xnnn:x begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
    "REVERSE_V2": "xn:x",
    "REVERSE_SEQUENCE": "xn:x seq_dim batch_dim",
    "TILE": "xn:x",
    "BROADCAST_TO": "xn:x",
    "BROADCAST_ARGS": "nn:n",
    "PADV2": "xmv:x",
    "MIRROR_PAD": "xm:x",
    "DILATE": "xnv:x",
    "SPACE_TO_BATCH_ND": "xnm:x",
    "BATCH_TO_SPACE_ND": "xnm:x",
    "MATRIX_DIAG": "x:x",
    "MATRIX_SET_DIAG": "xx:x",
    "CONCATENATION": "xx:x axis",
    "PACK": "xx:x axis",
    "UNPACK": "x:xx axis",
    "SPLIT": "sx:xx",
    "SPLIT_V": "xns:xx",
    "FILL": "nv:x",
    "ONE_HOT": "tsvv:x axis",
    "RANGE": "sss:n",
    "GATHER": "xt:x axis batch_dims",
    "GATHER_ND": "xt:x",
    "EMBEDDING_LOOKUP": "tx:x",
    "SCATTER_ND": "txn:x",
    "SPARSE_TO_DENSE": "tnvv:x",
    "DYNAMIC_UPDATE_SLICE": "xxn:x",
    "WHERE": "x:n",
    "UNIQUE": "x:xn",
    "TOPK_V2": "xs:xn",
}
COUNTS = {"PACK": {"values_count": 2}, "UNPACK": {"num": 2}, "SPLIT": {"num_splits": 2}, "SPLIT_V": {"num_splits": 2}}


def careless_model(rng, name):
    """Operands of about the right kinds, with sizes and values that nobody made fit."""
    operands, *options = FORMS[name].split()
    dtype, rank = pick(rng, "float32", "float32", "int8", "int4", "string", "complex128"), rng.integers(5)
    length = max(rank - pick(rng, 0, 0, 1), 0)

    def operand(kind):
        kind = kind if rng.random() < 0.97 else pick(rng, *"xnsmvt")
        if kind in "xv":
            shape = rng.choice([0, 1, 1, 2, 2, 2, 4], pick(rng, rank, rank, length) if kind == "x" else 0)
            return fed(random_data(rng, shape, dtype), dtype)
        shape = {"n": [length], "s": [], "m": [length, 2], "t": rng.integers(0, 3, rng.integers(3))}[kind]
        values = rng.choice([-1, 0, 0, 1, 1, 1, 2, 2], shape)
        wild = rng.choice([-(2**63), -(2**33), 2**33, 2**63 - 1], shape)  # No size from these is allowed.
        return pick(rng, fed, constant)(np.where(rng.random(shape) < 0.04, wild, values))

    inputs, outputs = operands.split(":")
    values = {option: pick(rng, 0, 0, 1, 1, 2, -1, HUGE, -HUGE - 1) for option in options} | COUNTS.get(name, {})
    model = Model()
    results = [Tensor([], dtype if kind == "x" else "int64") for kind in outputs]
    return model.output(*model.op(name, [operand(kind) for kind in inputs], results, **values))


@pytest.mark.parametrize("name", FORMS)
def test_careless_operands_give_one_result_or_one_refusal_on_both_backends(rng, name):
    for _ in range(100):
        model = careless_model(rng, name)
        data, results = model.build(), []
        for backend in ("reference", "cpu"):
            with contextlib.suppress(satu.Error):
                results.append(list(satu.load(data, backends=backend).session().run(*model.feeds)))
        assert len(results) != 1
        np.testing.assert_equal(results[:1], results[1:])
