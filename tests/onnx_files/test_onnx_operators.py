"""Single operators against ONNX Runtime, with constant parameters and open sizes, which the node cases do not have."""

import itertools

import numpy as np
import pytest
from onnx_models import CONTRIBUTED, W, X, check_operator, floats, ints

SPACES = {1: ("w",), 2: ("h", "w"), 3: ("d", "h", "w")}
AUTO_PADS = ["SAME_UPPER", "SAME_LOWER", "VALID"]


def window(rng, rank, dilates=True):
    kernel = rng.integers(1, 4, rank)
    attributes = {"kernel_shape": kernel.tolist(), "strides": rng.integers(1, 4, rank).tolist()}
    if rng.random() < 0.3:
        return attributes | {"auto_pad": str(rng.choice(AUTO_PADS))}
    if dilates and rng.random() < 0.4:
        attributes["dilations"] = rng.integers(1, 3, rank).tolist()
    return attributes | {"pads": rng.integers(0, np.tile(kernel, 2)).tolist()}


@pytest.mark.parametrize("rank", SPACES)
def test_convolutions(rank, rng):
    for _ in range(25):
        attributes, groups = window(rng, rank), int(rng.choice([1, 1, 2, 4]))
        weights = W(int(rng.choice([4, 8])), 4 // groups, *attributes["kernel_shape"])
        bias = W(len(weights)) if rng.random() < 0.5 else None
        check_operator(rng, "Conv", X("n", 4, *SPACES[rank]), weights, bias, group=groups, **attributes)


@pytest.mark.parametrize("rank", SPACES)
def test_transposed_convolutions(rank, rng):
    for _ in range(25):
        attributes, groups = window(rng, rank), int(rng.choice([1, 1, 2, 4]))
        if "pads" in attributes:
            attributes["output_padding"] = rng.integers(0, attributes["strides"]).tolist()
        weights = W(4, 3, *attributes["kernel_shape"])
        check_operator(
            rng, "ConvTranspose", X("n", 4, *SPACES[rank]), weights, W(3 * groups), group=groups, **attributes
        )


@pytest.mark.parametrize("rank", SPACES)
@pytest.mark.parametrize("name", ["MaxPool", "AveragePool", "LpPool"])
def test_pools(name, rank, rng):
    for _ in range(25):
        attributes = window(rng, rank)
        if "pads" in attributes:
            attributes["ceil_mode"] = int(rng.integers(2))
        else:  # ONNX Runtime lets automatic pads become negative, which the standard does not.
            attributes["strides"] = np.minimum(attributes["strides"], attributes["kernel_shape"]).tolist()
        if name == "AveragePool":
            attributes["count_include_pad"] = int(rng.integers(2))
        outputs = int(rng.integers(1, 3)) if name == "MaxPool" else 1
        check_operator(rng, name, X("n", 3, *SPACES[rank]), outputs=outputs, **attributes)


MAPPINGS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric"]
SAMPLINGS = [
    *({"nearest_mode": mode} for mode in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
    {"mode": "linear"},
    {"mode": "linear", "antialias": 1},
    {"mode": "cubic"},
    {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5, "antialias": 1},
]


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
def test_resize(mapping, sampling, rng):
    attributes = {"coordinate_transformation_mode": mapping, **sampling}
    for scales in (floats(1, 1, 2, 3), floats(1, 1, 0.7, 1.6)):
        check_operator(rng, "Resize", X("n", 2, "h", "w"), None, scales, **attributes)
    # Where a position is exactly a pixel's, ONNX Runtime's own rounding in that mapping can take the pixel before.
    sizes = ints(1, 2, 8, 16) if mapping == "half_pixel_symmetric" else ints(1, 2, 5, 11)
    check_operator(rng, "Resize", X(1, 2, "h", "w"), None, None, sizes, **attributes)


@pytest.mark.parametrize(
    ("mode", "padding", "corners"),
    list(itertools.product(["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1])),
)
def test_grid_sample(mode, padding, corners, rng):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    check_operator(rng, "GridSample", X("n", 3, "h", "w"), X("n", "t", 4, 2), opset=20, **attributes)
    if mode != "cubic":
        check_operator(rng, "GridSample", X("n", 2, "d", "h", "w"), X("n", 2, "t", 4, 3), opset=20, **attributes)


@pytest.mark.parametrize(("name", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("steps", ["t", 1])
def test_recurrent_layers(name, gates, direction, steps, rng):
    ways, states = 1 + (direction == "bidirectional"), 1 + (name == "LSTM")
    inputs = [X(steps, "n", 3), W(ways, gates * 5, 3), W(ways, gates * 5, 5), W(ways, gates * 10)]
    attributes = {"hidden_size": 5, "direction": direction, "outputs": 1 + states}
    check_operator(rng, name, *inputs[:3], **attributes)
    inputs += [X("n", dtype=np.int32, low=1, high=2 if steps == 1 else "t"), *[X(ways, "n", 5)] * states]
    extra = {"GRU": {"linear_before_reset": 1}, "LSTM": {"clip": 0.7}, "RNN": {"activations": ["Relu"] * ways}}[name]
    check_operator(rng, name, *inputs, *[W(ways, 15)] * (name == "LSTM"), **attributes, **extra)


def case(name, *inputs, **options):
    return pytest.param(name, inputs, options, id=name)


def contributed(name, *inputs, **options):
    return case(name, *inputs, domain=CONTRIBUTED, **options)


def bytes_of(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def indices(*shape, low=-3, high=3, dtype=np.int64):
    return X(*shape, dtype=dtype, low=low, high=high)


PICTURE, TOKENS = X("n", 4, "h", "w"), X("n", "t", 16)
HEADS, SHARED_HEADS = X("n", 4, "t", 8), X("n", 2, "w", 8)
BOXES = floats([0.5, 1, 6, 7], [2, 2, 2.5, 3], [-3, -2, 4, 15])
CASES = [
    case("Reshape", PICTURE, ints(0, 2, -1, 0)),
    case("Flatten", PICTURE, axis=2),
    case("Unsqueeze", PICTURE, ints(-1, 1)),
    case("Squeeze", X("n", 1, "h", 1), ints(1, -1)),
    case("Expand", X("n", 1, "w"), ints(2, 1, 3, 1)),
    case("Tile", PICTURE, ints(1, 2, 1, 2)),
    case("Slice", PICTURE, ints(1, -2), ints(2**63 - 1, -(2**63)), ints(2, -1), ints(2, -2)),
    case("Slice", PICTURE, ints(-100), ints(2**63 - 1), ints(2), ints(-1)),
    case("Slice", PICTURE, starts=[1], ends=[-1], axes=[3], opset=9),
    case("Split", PICTURE, axis=3, num_outputs=3, outputs=3),
    case("Split", PICTURE, axis=1, split=[1, 3], outputs=2, opset=11),
    *(
        case("Pad", PICTURE, ints(0, 0, 2, -1, 0, 1, 1, 3), mode=mode)
        for mode in ("constant", "reflect", "edge", "wrap")
    ),
    case("Pad", PICTURE, ints(1, 2), np.float32(3), ints(-2)),
    case("DepthToSpace", PICTURE, blocksize=2, mode="CRD"),
    case("Trilu", PICTURE, np.int64(1), upper=0),
    case("Gather", PICTURE, indices("t", 2), axis=2),
    case("Gather", PICTURE, np.int64(-1), axis=3),
    case("GatherElements", PICTURE, indices("n", 2, 3, "w"), axis=2),
    case("GatherND", PICTURE, indices("n", "t", 2), batch_dims=1),
    case("ScatterElements", PICTURE, indices("n", 2, 3, "w"), X("n", 2, 3, "w"), axis=2, reduction="add"),
    case("ScatterND", X("h", "w", 2), indices("t", 2), X("t", 2), reduction="max"),
    case("OneHot", indices("n", "t", low=-5, high=6), np.int64(4), floats(-1, 2), axis=1),
    case("TopK", PICTURE, ints(3), axis=2, largest=0, outputs=2),
    case("NonZero", indices("h", "w", low=0, high=2)),
    case("Unique", indices("h"), outputs=4),
    case("CumSum", PICTURE, np.int64(2), reverse=1),
    case("ArgMax", indices("h", "w", dtype=np.int32), axis=1, select_last_index=1),
    *(case(f"Reduce{kind}", PICTURE, ints(0, -1), keepdims=0) for kind in ("Mean", "Max", "L2", "LogSumExp", "Prod")),
    case("Softmax", PICTURE, axis=1),
    case("Softmax", PICTURE, axis=2, opset=11),
    case("Div", indices("h", low=-20, high=20), ints(-3)),
    case("Mod", indices("h", low=-20, high=20), ints(-3)),
    case("Add", X("h", dtype=np.uint8, high=256), X("h", dtype=np.uint8, high=256)),
    case("PRelu", PICTURE, W(4, 1, 1)),
    case("MatMul", X("n", 1, "h", 5), X(3, 5, "w")),
    case("MatMul", X(5), X("n", 5, "w")),
    case("MatMul", PICTURE, X("w")),
    case("MatMul", X("n", "t", 200), W(200, 150)),
    case("Gemm", X(5, "n"), W(5, 3), W(3), transA=1, alpha=0.5, beta=2.0),
    case("Einsum", X("n", "h", 3, 4), X("n", "w", 3, 4), equation="bqhd,bkhd->bhqk"),
    case("Einsum", X("n", 2, "h", "h"), equation="...ii ->...i"),
    case("Einsum", X("h", "w"), X("w", 3), X(3, "t", 2), equation="ij,jk,klm->li"),
    case("Einsum", X("h"), X("w"), equation="j,i"),
    case("LayerNormalization", X("n", "t", 3, 4), W(3, 4), W(3, 4), axis=2, outputs=3),
    case("RMSNormalization", TOKENS, W(16), opset=23),
    case("GroupNormalization", PICTURE, W(4), W(4), num_groups=2),
    case("InstanceNormalization", X("n", 4, "t"), W(4), W(4)),
    case("BatchNormalization", PICTURE, W(4), W(4), W(4), np.abs(W(4))),
    case("LRN", PICTURE, size=3, alpha=0.5),
    case("LpNormalization", PICTURE, axis=1),
    case("GlobalLpPool", PICTURE, p=3),
    case("Upsample", PICTURE, floats(1, 1, 2, 1.5), mode="linear", opset=9),
    case("Resize", PICTURE, floats(1, 1, 0.6, 2), opset=10),
    case("Resize", X("n", 2, "w"), None, floats(1, 1, 2), mode="linear"),
    case("Resize", X("n", "h", "w", 3), None, floats(1, 2, 2, 1), mode="linear"),
    case("Resize", PICTURE, None, None, ints(5, 6), axes=[2, 3], keep_aspect_ratio_policy="not_larger", mode="linear"),
    *(
        case("RoiAlign", PICTURE, BOXES, indices(3, low=0, high="n"), output_height=2, output_width=3, **form)
        for form in ({}, {"sampling_ratio": 2, "spatial_scale": 0.5, "opset": 10}, {"mode": "max"})
    ),
    case("NonMaxSuppression", X("n", "h", 4), X("n", 3, "h"), ints(4), floats(0.1), floats(-0.5)),
    case("NonMaxSuppression", X("n", "h", 4), X("n", 3, "h"), ints(2**63 - 1), floats(1)),
    case("DFT", X("n", "h", 1), np.int64(10), np.int64(1), onesided=1),
    case("DFT", X("n", "h", "w", 2), None, np.int64(1), inverse=1),
    case("STFT", X("n", "h", 1), np.int64(2), W(5)),
    case("Attention", HEADS, SHARED_HEADS, SHARED_HEADS, X("t", "w"), softcap=2.0, opset=23),
    case("Attention", HEADS, HEADS, HEADS, None, *[X("n", 4, "d", 8)] * 2, is_causal=1, outputs=3, opset=23),
    case("RotaryEmbedding", HEADS, W(20, 4), W(20, 4) + 1, indices("n", "t", low=0, high=20), interleaved=1, opset=23),
    case("MatMulInteger", X("t", 3000, dtype=np.uint8, low=200, high=256), bytes_of(3000, 4), np.uint8(3)),
    case("ConvInteger", X("n", 4, "h", "w", dtype=np.uint8, high=256), bytes_of(3, 4, 3, 3), np.uint8(9), pads=[1] * 4),
    case("DequantizeLinear", X("n", 8, dtype=np.int8, low=-99, high=99), np.float32(0.3)),
    case("DequantizeLinear", X(3, 8, dtype=np.int8, low=-99, high=99), W(3, 2), axis=1, block_size=4),
    *(contributed(name, TOKENS) for name in ("Gelu", "QuickGelu")),
    *(contributed(name, TOKENS, W(16)) for name in ("BiasGelu", "FastGelu")),
    contributed("FusedMatMul", HEADS, HEADS, transB=1, alpha=0.3),
    contributed("FusedConv", PICTURE, W(3, 4, 3, 3), W(3), activation="Relu"),
    contributed("SkipLayerNormalization", TOKENS, TOKENS, W(16), W(16) + 1, W(16) - 1),
    contributed("SkipSimplifiedLayerNormalization", TOKENS, TOKENS, W(16), W(16) + 1),
    case("SimplifiedLayerNormalization", TOKENS, W(16)),
    contributed(
        "EmbedLayerNormalization",
        *[indices("n", "t", low=0, dtype=np.int32)] * 2,
        *(W(9, 16), W(8, 16), W(3, 16), W(16), W(16) + 1),
        outputs=2,
    ),
    contributed("Attention", TOKENS, W(16, 48), W(48), indices("n", low=1, high="t", dtype=np.int32), num_heads=2),
    contributed(
        "Attention", TOKENS, W(16, 48), W(48), None, X(2, "n", 2, "d", 8), num_heads=2, unidirectional=1, outputs=2
    ),
    contributed(
        "MultiHeadAttention",
        TOKENS,
        *[X("n", "w", 16)] * 2,
        W(48),
        indices("n", "w", low=0, dtype=np.int32),
        num_heads=4,
    ),
    contributed("RotaryEmbedding", TOKENS, indices("n", "t", low=0, high=20), W(20, 4), W(20, 4) + 1),
    contributed("RotaryEmbedding", HEADS, ints(3), W(20, 2), W(20, 2) + 1, rotary_embedding_dim=4, num_heads=4),
    contributed("MatMulNBits", X("n", 80), bytes_of(6, 3, 16), W(18), K=80, N=6, block_size=32),
    contributed(
        "MatMulNBits", X("n", 96), bytes_of(6, 3, 16), W(6, 3), bytes_of(6, 2), None, W(6), K=96, N=6, block_size=32
    ),
    contributed("MatMulNBits", X("n", 64), bytes_of(6, 2, 32), W(12), K=64, N=6, block_size=32, bits=8),
    # In these both runtimes round the activations to 8 bits, each in its own way.
    contributed(
        "MatMulNBits", X("n", 64), bytes_of(6, 2, 16), W(12), K=64, N=6, block_size=32, accuracy_level=4, tolerance=0.02
    ),
    contributed(
        "DynamicQuantizeLSTM",
        *(X("t", "n", 3), bytes_of(2, 3, 20), bytes_of(2, 5, 20), W(2, 40), None, None, None, None),
        *(floats(0.004, 0.005), np.uint8([120, 130]), np.abs(W(2, 20)) / 99, np.full((2, 20), 128, np.uint8)),
        hidden_size=5,
        direction="bidirectional",
        tolerance=0.02,
    ),
    contributed(
        "QEmbedLayerNormalization",
        *[indices("n", "t", low=0, dtype=np.int32)] * 2,
        *(bytes_of(9, 16), bytes_of(8, 16), bytes_of(3, 16), bytes_of(16), bytes_of(16) // 2, None),
        *floats(0.1, 0.2, 0.3, 0.01, 0.02),
        *np.uint8([100, 110, 120, 130, 140]),
        outputs=2,
    ),
    contributed("DynamicQuantizeMatMul", TOKENS, bytes_of(16, 9), np.abs(W(9)), bytes_of(9), W(9), tolerance=0.02),
]


@pytest.mark.parametrize(("name", "inputs", "options"), CASES)
def test_operator(name, inputs, options, rng):
    check_operator(rng, name, *inputs, **options)
