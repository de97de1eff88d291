"""Every Flex alias against TensorFlow's own kernel, with the NodeDef that TensorFlow writes for it."""

import inspect
import re

import numpy as np
import pytest

from builder import Tensor, constant, fed, ints, single_op
from command import ROOT
from flex import options_of
from oracle import check

pytestmark = pytest.mark.full

RNG = np.random.default_rng(1)
NAMES = sorted(set(re.findall(r"^SATU_FLEX\((\w+)", (ROOT / "src/ops/aliases.def").read_text(), re.MULTILINE)))


def real(*shape):
    return np.float32(RNG.uniform(0.1, 1.4, shape))


def number(value):
    return np.int32(value)


X, Y, PICTURE, VIDEO = real(4, 6), real(4, 6), real(2, 8, 6, 4) - 0.7, real(2, 5, 6, 7, 2)
Z, WHOLE, ROWS = np.complex64(PICTURE + 1j * PICTURE[::-1]), np.int32(20 * X), ints(3, 0, 0, 2)
WINDOW, CUBE = {"strides": [1, 2, 1, 1], "padding": "SAME"}, {"strides": [1, 1, 2, 3, 1], "padding": "SAME"}
CORNERS = real(2, 30, 1, 2)

# Names, their inputs in TensorFlow's order, and their attributes. Inputs of int32 and a rank below 2 are constants.
TABLE = [
    (
        "Abs Atan Ceil Cos Cosh Elu Erf Exp Expm1 Floor Identity IsFinite IsInf IsNan Log1p LogSoftmax Neg Reciprocal",
        [X - 0.7],
        {},
    ),
    (
        "Relu Relu6 Round Selu Shape Sigmoid Sign Sin Sinh Softmax Softplus Softsign Square StopGradient Tan Tanh",
        [X - 0.7],
        {},
    ),
    ("Log MatrixDiagPart Rsqrt Sqrt ZerosLike", [X], {}),
    (
        "Add AddV2 Atan2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum Minimum Mod",
        [X, Y],
        {},
    ),
    ("Complex Mul MulNoNan NotEqual Pow RealDiv SquaredDifference Sub TruncateMod Xdivy Xlogy", [X, Y], {}),
    ("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", [WHOLE, WHOLE[::-1] // 3], {}),
    ("Invert", [WHOLE], {}),
    ("LogicalAnd LogicalOr", [X > 0.7, Y > 0.7], {}),
    ("LogicalNot Where", [X > 0.7], {}),
    ("Select SelectV2", [X > Y, X, Y], {}),
    ("AddN", [[X, Y, X]], {}),
    ("BiasAdd", [PICTURE, real(4)], {}),
    ("Cast", [X], {"DstT": "float64"}),
    ("Bitcast", [X], {"type": "int32"}),
    ("LeakyRelu", [PICTURE], {"alpha": 0.3}),
    ("Angle ComplexAbs Conj FFT FFT2D FFT3D IFFT IFFT2D IFFT3D Imag Real", [Z], {}),
    *((f"RFFT{suffix}", [PICTURE, ints(7, 6, 3)[-rank:]], {}) for rank, suffix in enumerate(["", "2D", "3D"], 1)),
    *(
        (f"IRFFT{suffix}", [np.fft.rfftn(PICTURE, axes=range(-rank, 0)), ints(8, 6, 4)[-rank:]], {})
        for rank, suffix in enumerate(["", "2D", "3D"], 1)
    ),
    ("Max Mean Min Prod Sum", [PICTURE, ints(1, -1)], {"keep_dims": True}),
    ("All Any", [X > 0.3, ints(0)], {}),
    ("Cumprod Cumsum", [X, number(1)], {"exclusive": True}),
    ("ArgMax ArgMin ExpandDims", [X, number(1)], {}),
    ("Bincount DenseBincount", [WHOLE, number(9), Y], {}),
    ("SegmentSum", [X, np.sort(ROWS)], {}),
    (
        "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
        [X, ints(1, 0, 0, 2), number(3)],
        {},
    ),
    ("BatchToSpaceND", [PICTURE, ints(2, 1), constant(np.int32([[1, 0], [0, 2]]))], {}),
    ("SpaceToBatchND", [PICTURE, ints(2, 4), constant(np.int32([[0, 0], [1, 1]]))], {}),
    ("BroadcastTo Reshape", [X, ints(1, 4, 6)], {}),
    ("ConcatV2", [[X, Y], number(-1)], {}),
    ("EnsureShape", [X], {"shape": [4, 6]}),
    ("Fill", [ints(2, 3), real()], {}),
    ("Gather", [X, ROWS], {}),
    ("GatherV2", [X, ROWS[:, None], number(1)], {"batch_dims": 1}),
    ("GatherNd", [X, ROWS.reshape(2, 2)], {}),
    ("ScatterNd", [ROWS[:, None], X, ints(5, 6)], {}),
    ("SparseToDense", [ints(1, 3), ints(5), real(2), real()], {}),
    ("MatrixBandPart", [X, number(1), number(2)], {}),
    ("MatrixDiagPartV2 MatrixDiagPartV3", [PICTURE, number(-1), real()], {}),
    ("Pad", [X, constant(np.int32([[1, 0], [2, 3]]))], {}),
    ("PadV2", [X, constant(np.int32([[1, 0], [2, 3]])), real()], {}),
    ("MirrorPad", [X, constant(np.int32([[1, 0], [2, 3]]))], {"mode": "SYMMETRIC"}),
    ("Range", [number(1), number(9), number(3)], {}),
    ("ReverseV2 Transpose", [X, ints(1, 0)], {}),
    ("Roll", [X, ints(1, -2), ints(0, 1)], {}),
    ("Slice", [X, ints(1, 2), ints(2, -1)], {}),
    ("Split", [number(1), X], {"num_split": 3}),
    ("SplitV", [X, ints(1, 3), number(0)], {"num_split": 2}),
    ("Tile", [X, ints(2, 3)], {}),
    ("TopKV2", [X, number(2)], {}),
    ("Unique", [np.round(X[0])], {}),
    ("DepthToSpace SpaceToDepth", [PICTURE], {"block_size": 2}),
    ("OneHot", [ROWS, number(4), real(), real()], {"axis": 0}),
    ("Pack", [[X, Y]], {"axis": 1}),
    ("Unpack", [X], {"num": 6, "axis": 1}),
    ("ReverseSequence", [X, ints(1, 2, 3, 4, 0, 2)], {"seq_dim": 0, "batch_dim": 1}),
    (
        "StridedSlice",
        [VIDEO, ints(1, 0, 0, 4), ints(2, 0, 0, 1), ints(1, 1, 1, -1)],
        {"shrink_axis_mask": 1, "new_axis_mask": 2, "ellipsis_mask": 4, "end_mask": 8},
    ),
    (
        "TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate",
        [X, ROWS[::3, None], Y[:2]],
        {},
    ),
    ("AvgPool MaxPool", [PICTURE], {"ksize": [1, 3, 2, 1], **WINDOW}),
    ("AvgPool3D MaxPool3D", [VIDEO], {"ksize": [1, 2, 3, 4, 1], **CUBE}),
    ("Conv2D", [PICTURE, real(3, 2, 2, 6)], {**WINDOW, "dilations": [1, 1, 2, 1]}),
    ("DepthwiseConv2dNative", [PICTURE, real(3, 2, 4, 2)], {**WINDOW, "strides": [1, 2, 2, 1]}),
    ("Conv2DBackpropInput", [ints(2, 16, 6, 5), real(3, 2, 5, 4), PICTURE], WINDOW),
    ("Conv3D", [VIDEO, real(2, 3, 4, 2, 3)], CUBE),
    ("Conv3DBackpropInputV2", [ints(2, 5, 12, 21, 3), real(2, 3, 4, 3, 2), VIDEO], CUBE),
    ("BatchMatMul BatchMatMulV2", [PICTURE, PICTURE], {"adj_y": True}),
    ("BatchMatMulV3", [PICTURE, PICTURE], {"adj_x": True, "Tout": "float32"}),
    ("MatMul", [X, Y], {"transpose_a": True}),
    ("Einsum", [[X, Y]], {"equation": "ab,cb->ca"}),
    ("LRN", [PICTURE], {"depth_radius": 1, "bias": 2.0, "alpha": 0.5, "beta": 0.75}),
    ("FusedBatchNormV3", [PICTURE, *real(4, 4)], {"is_training": False, "epsilon": 0.1}),
    ("ResizeBicubic ResizeBilinear ResizeNearestNeighbor", [PICTURE, ints(11, 4)], {"half_pixel_centers": True}),
    ("ResizeBicubic ResizeBilinear ResizeNearestNeighbor", [PICTURE, ints(5, 13)], {"align_corners": True}),
    ("ResizeBicubic", [PICTURE, ints(19, 1)], {}),
    (
        "CombinedNonMaxSuppression",
        [
            np.concatenate([CORNERS, CORNERS - 0.5], -1),
            real(2, 30, 3),
            number(4),
            number(9),
            np.float32(0.3),
            np.float32(0.9),
        ],
        {},
    ),
    ("CropAndResize", [PICTURE, real(3, 4) - 0.2, ints(1, 0, 1), ints(4, 1)], {"extrapolation_value": 2.0}),
    ("CropAndResize", [PICTURE, real(3, 4) - 0.2, ints(1, 0, 1), ints(5, 6)], {"method": "nearest"}),
    ("CTCGreedyDecoder", [real(9, 2, 3), ints(9, 6)], {"merge_repeated": True}),
    ("ExtractImagePatches", [PICTURE], {"ksizes": [1, 3, 2, 1], "rates": [1, 1, 2, 1], **WINDOW}),
]
CASES = [(name, inputs, attributes) for names, inputs, attributes in TABLE for name in names.split()]


def test_every_alias_has_a_case():
    """Lists are no tensors to TensorFlow. The sweep of converted programs has them."""
    assert {name for name, *_ in CASES} == {name for name in NAMES if "TensorList" not in name}


def port(x):
    return x if isinstance(x, Tensor) else (constant if x.dtype == np.int32 and x.ndim < 2 else fed)(x)


@pytest.mark.parametrize(("name", "inputs", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_alias(name, inputs, attributes):
    import tensorflow as tf

    function = getattr(tf.raw_ops, name)
    values = [x.data if isinstance(x, Tensor) else x for x in inputs]
    arguments = dict(zip(inspect.signature(function).parameters, values, strict=False))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        outputs = tf.nest.flatten(function(**arguments, **attributes))[: 1 if name == "FusedBatchNormV3" else None]
        options, want = options_of(name, outputs[0].op.node_def.SerializeToString()), session.run(outputs)
    ports = [port(x) for given in inputs for x in (given if isinstance(given, list) else [given])]
    check(single_op("Flex" + name, ports, [Tensor([], y.dtype) for y in want], custom=options), expected=list(want))
