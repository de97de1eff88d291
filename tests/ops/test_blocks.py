"""Weights in blocks: GGML's types against the `gguf` package, blockwise and per-channel ones against LiteRT."""

import math

import gguf
import numpy as np
import pytest

import satu
from builder import Model, Tensor, constant, fed, ints, numpy_type, single_op, tflite
from graphs import apply, floats, profile
from oracle import check, pick, random_data, refused, run_litert

KINDS = {name: gguf.GGMLQuantizationType[name.upper()] for name in ("q4_0", "q4_1", "q8_0")}  # Those of Circle.
each_kind = pytest.mark.parametrize("kind", KINDS)


def ggml_weights(rng, kind, rows, depth):
    """The tensor and its real values. The bytes are random, so -128 and both signs of scale occur."""
    blocks = rng.integers(0, 256, (rows, depth // 32, gguf.GGML_QUANT_SIZES[KINDS[kind]][1]), np.uint8)
    scales = rng.uniform(-1, 1, (*blocks.shape[:2], 1)) / np.sqrt(depth) / (32 if kind == "q8_0" else 2)
    blocks[..., :2] = scales.astype(np.float16).view(np.uint8)
    if kind == "q4_1":
        blocks[..., 2:4] = (scales * rng.uniform(-12, -3, scales.shape)).astype(np.float16).view(np.uint8)
    real = gguf.dequantize(blocks.reshape(rows, -1), KINDS[kind])
    return Tensor([rows, depth], f"ggml_{kind}", data=blocks.tobytes()), real.astype(np.float64)


def rounded(x):
    """As GGML rounds the input of a product."""
    return gguf.dequantize(gguf.quantize(np.float32(x), KINDS["q8_0"]), KINDS["q8_0"])


def dense(graph, x, weights, bias=None, **options):
    return graph.op("FULLY_CONNECTED", [x, weights, bias], Tensor([x.shape[0], weights.shape[0]]), **options)


def kernels(model):
    return [(step["kernel"], step["operators"]) for step in profile(model, "cpu")]


@each_kind
@pytest.mark.parametrize("rows", [1, 2, 3, 5, 6, 7, 13, 140])
def test_fully_connected(rng, kind, rows):
    cols, depth = pick(rng, 1, 7, 33, 64, 100, 600), 32 * pick(rng, 1, 2, 3, 9)
    weights, real = ggml_weights(rng, kind, cols, depth)
    x = floats(rng, rows, depth) * np.float32(rng.choice([0.1, 1, 30], (rows, depth)))
    bias, activation = pick(rng, None, floats(rng, cols)), pick(rng, "NONE", "RELU")
    want = rounded(x) @ real.T + (0 if bias is None else bias)
    model = Model(circle=True)
    model.output(dense(model, fed(x), weights, bias, fused_activation_function=activation))
    check(model, expected=np.float32(np.maximum(want, 0) if activation == "RELU" else want), tolerance=1e-5)


@each_kind
@pytest.mark.parametrize("byte", [0x00, 0x7F, 0x80, 0xFF])
def test_extreme_integers_do_not_saturate(kind, byte):
    block = np.float16(1).tobytes() * (1 + (kind == "q4_1")) + bytes([byte]) * (32 if kind == "q8_0" else 16)
    real = gguf.dequantize(np.frombuffer(2 * block, np.uint8), KINDS[kind])
    x = np.float32([[127] * 64, [-127] * 64] * 4)
    model = Model(circle=True)
    model.output(dense(model, fed(x), Tensor([40, 64], f"ggml_{kind}", data=80 * block)))
    check(model, expected=np.tile(x @ real[:, None], 40), tolerance=0)


@each_kind
def test_inputs_keep_their_whole_range_and_special_values_stay_in_their_row(rng, kind):
    weights, real = ggml_weights(rng, kind, 20, 64)
    x = floats(rng, 7, 64)
    x[1] = 0
    model = Model(circle=True)
    model.output(dense(model, fed(x), weights))
    want = np.float32(rounded(x) @ real.T)
    for factor in np.float32([2**-60, 2**60]):
        check(model, [x * factor], want * factor, tolerance=1e-5)
    x[2, 40], x[3, 0], x[6, 63], want[[2, 3, 6]] = np.nan, np.inf, -np.inf, np.nan
    check(model, [x], want, tolerance=1e-5)


@each_kind
@pytest.mark.parametrize("tied", [False, True])
def test_gather(rng, kind, tied):
    table, real = ggml_weights(rng, kind, 70, 96)
    indices = rng.permutation(70).reshape(2, 35).astype(pick(rng, np.int32, np.int64))
    model, x = Model(circle=True), floats(rng, 1, 96)
    model.output(model.op("GATHER", [table, fed(indices)], Tensor([2, 35, 96])))
    if tied:
        model.output(dense(model, fed(x), table))
    check(model, expected=[np.float32(real[indices]), np.float32(rounded(x) @ real.T)][: 1 + tied], tolerance=1e-6)
    refused(model, "index 70 is out of range", [indices + 1, x][: 1 + tied])


def normalized(graph, rng, x):
    gamma = floats(rng, x.shape[1]) + 2
    real = x.feed / np.sqrt(np.mean(np.square(x.feed, dtype=np.float64), 1, keepdims=True) + 1e-5) * gamma
    return apply(graph, "RMS_NORM", x, gamma, epsilon=1e-5), real


# One input that rounds the other way, which a fused step may cause, moves the outputs of its row by about this much.
ONE_STEP = 3e-3


@each_kind
@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("norm_is_output", [False, True])
def test_layers_on_one_input_share_a_step(rng, kind, rows, norm_is_output):
    model = Model(circle=True)
    x, real = normalized(model, rng, fed(floats(rng, rows, 128)))
    layers = [ggml_weights(rng, own, cols, 128) for own, cols in ((kind, 200), ("q4_0", 40), ("q8_0", 72))]
    model.output(*(dense(model, x, weights) for weights, _ in layers), *[x][:norm_is_output])
    want = [*(rounded(real) @ weights.T for _, weights in layers), *[real][:norm_is_output]]
    check(model, expected=[np.float32(array) for array in want], tolerance=ONE_STEP)
    three = "+".join(3 * ["FULLY_CONNECTED"])
    assert kernels(model)[-1] == ("blocks", three if norm_is_output else f"RMS_NORM+{three}")


@each_kind
@pytest.mark.parametrize("rows", [1, 150])
@pytest.mark.parametrize("order", ["gate swish up", "gate up swish", "up gate swish", "with a bias"])
def test_gated_feed_forward(rng, kind, rows, order):
    model, x = Model(circle=True), fed(floats(rng, rows, 96))
    normed, real = normalized(model, rng, x)
    gate, up = ggml_weights(rng, kind, 608, 96), ggml_weights(rng, pick(rng, *KINDS), 608, 96)
    down, bias = ggml_weights(rng, pick(rng, *KINDS), 96, 608), floats(rng, 608) * (order == "with a bias")
    made = {}
    for part in ("gate swish up" if bias.any() else order).split():
        if part == "swish":
            made[part] = apply(model, "MUL", made["gate"], apply(model, "LOGISTIC", made["gate"]))
        else:
            made[part] = dense(model, normed, (gate if part == "gate" else up)[0], bias if bias.any() else None)
    model.output(apply(model, "ADD", x, dense(model, apply(model, "MUL", made["up"], made["swish"]), down[0])))
    gates, values = (rounded(real) @ weights.T + bias for _, weights in (gate, up))
    want = x.feed + rounded(gates / (1 + np.exp(-gates)) * values) @ down[1].T
    check(model, expected=np.float32(want), tolerance=ONE_STEP)
    assert ([kernel for kernel, _ in kernels(model)] == ["gated blocks"]) == (not bias.any())


def half_weights(rng, dtype, rows, depth):
    weights = constant((floats(rng, rows, depth) / np.sqrt(depth)).astype(numpy_type(dtype)), dtype)
    return weights, weights.data.astype(np.float64)


each_half = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


@each_half
@pytest.mark.parametrize("rows", [1, 3, 5, 13, 140])
def test_16_bit_weights_stay_as_they_are(rng, dtype, rows):
    cols, depth = pick(rng, 1, 7, 33, 600), pick(rng, 1, 31, 64, 577)
    (weights, real), x, bias = half_weights(rng, dtype, cols, depth), floats(rng, rows, depth), floats(rng, cols)
    model = Model()
    model.output(dense(model, fed(x), weights, bias))
    check(model, expected=np.float32(x @ real.T + bias), tolerance=1e-5)
    assert kernels(model) == [("blocks", "FULLY_CONNECTED")]


@each_half
@pytest.mark.parametrize("tied", [False, True])
def test_16_bit_tables_give_floats(rng, dtype, tied):
    (table, real), indices = half_weights(rng, dtype, 70, 45), np.int32(rng.permutation(70))
    model, x = Model(), floats(rng, 1, 45)
    model.output(model.op("GATHER", [table, fed(indices)], Tensor([70, 45])))
    if tied:
        model.output(dense(model, fed(x), table))
    check(model, expected=[np.float32(real[indices]), np.float32(x @ real.T)][: 1 + tied], tolerance=1e-6)
    assert ("block rows" in dict(kernels(model))) == tied


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize(("hidden", "down_type"), [(75, "float16"), (96, "q8_0")])
def test_gelu_gates_on_16_bit_weights(rng, rows, approximate, hidden, down_type):
    model, x = Model(circle=True), fed(floats(rng, rows, 50))
    gate, up = half_weights(rng, "float16", hidden, 50), half_weights(rng, "float16", hidden, 50)
    down = (ggml_weights if down_type in KINDS else half_weights)(rng, down_type, 50, hidden)
    gates = apply(model, "GELU", dense(model, x, gate[0]), approximate=approximate)
    model.output(dense(model, apply(model, "MUL", gates, dense(model, x, up[0])), down[0]))
    g = x.feed @ gate[1].T
    bent = np.tanh(np.sqrt(2 / np.pi) * (g + 0.044715 * g**3)) if approximate else np.vectorize(math.erf)(g / 2**0.5)
    values = g / 2 * (1 + bent) * (x.feed @ up[1].T)
    want = (rounded(values) if down_type in KINDS else values) @ down[1].T
    check(model, expected=np.float32(want), tolerance=ONE_STEP if down_type in KINDS else 1e-5)
    assert ([kernel for kernel, _ in kernels(model)] == ["gated blocks"]) == approximate


@pytest.mark.parametrize("dtype", ["int4", "int8"])
@pytest.mark.parametrize("rows", [1, 15])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_per_channel_weights(rng, dtype, rows, asymmetric):
    low = -8 if dtype == "int4" else -127
    weights = constant(random_data(rng, [520, 256], dtype, low), dtype, scale=rng.uniform(0.01, 0.1, 520))
    x, bias = fed(floats(rng, rows, 256) + np.float32(0.7)), floats(rng, 520)
    model, with_zero_points = Model(), Model()  # satu gives rows a zero point whether or not the file asks for it.
    for graph, option in ((model, asymmetric), (with_zero_points, True)):
        graph.output(dense(graph, x, weights, bias, asymmetric_quantize_inputs=option, version=12))
    check(model, expected=run_litert(with_zero_points), tolerance=1e-6)
    assert kernels(model) == [("blocks", "FULLY_CONNECTED")]


class Blockwise(Model):
    def __init__(self, rng, dtype, shape, size, circle=False, **fields):
        super().__init__(circle)
        self.weights = constant(random_data(rng, shape, dtype), dtype)
        self.scales = constant(np.float16(rng.uniform(0.01, 0.1, (shape[0], shape[1] // size))))
        self.real = self.weights.data * np.repeat(np.float32(self.scales.data), size, 1)
        self.add(self.weights)
        self.fields = {"scales": self.add(self.scales), "zeroPoints": -1, "blockSize": size} | fields

    def build(self):
        def edit(root):
            quantization = root.subgraphs[0].tensors[0].quantization = tflite.QuantizationParametersT()
            quantization.detailsType = 3 if self.circle else 2
            quantization.details = tflite.BlockwiseQuantizationT(**self.fields)

        return super().build(edit=edit)


@pytest.mark.covers("BLOCKWISE_FULLY_CONNECTED")
@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("size", [32, 64, 256])
def test_blockwise_int4_fully_connected(rng, rows, size):
    model = Blockwise(rng, "int4", [44, 256], size)
    x = fed(floats(rng, rows, 256) + np.float32(0.5))
    model.output(dense(model, x, model.weights, floats(rng, 44), fused_activation_function="RELU", version=12))
    check(model, expected=run_litert(model, reference=False), tolerance=1e-5, micro=False)
    assert kernels(model) == [("blocks", "FULLY_CONNECTED")]


def test_blockwise_zero_points_that_were_left_unset(rng):
    model = Blockwise(rng, "int4", [44, 64], 32, zeroPoints=0)  # The field's default.
    model.output(dense(model, fed(floats(rng, 1, 64)), model.weights, floats(rng, 44), version=12))
    unset = model.build()
    model.fields["zeroPoints"] = -1
    check(unset, model.feeds, run_litert(model, reference=False), tolerance=1e-5, micro=False)


@pytest.mark.parametrize(("dtype", "size"), [("int8", 32), ("int8", 96), ("int8", 3), ("int4", 3), ("int4", 48)])
def test_blockwise_forms_that_litert_lacks(rng, dtype, size):
    model = Blockwise(rng, dtype, [21, 96], size, circle=size == 32)
    x = np.float32(rng.integers(-55, 201, (8, 96)))
    x[:, :2] = -55, 200  # Its 256 steps are then exact.
    model.output(dense(model, fed(x), model.weights))
    check(model, expected=np.float32(x @ np.float64(model.real.T)), tolerance=1e-5, micro=False)


@pytest.mark.covers("BLOCKWISE_EMBEDDING_LOOKUP")
@pytest.mark.parametrize(("dtype", "size"), [("int4", 32), ("int4", 64), ("int8", 16)])
def test_blockwise_embedding_lookup(rng, dtype, size):
    model, indices = Blockwise(rng, dtype, [9, 128], size), ints(8, 0, 3)
    model.output(model.op("EMBEDDING_LOOKUP", [fed(indices), model.weights], Tensor([3, 128])))
    check(model, expected=None if dtype == "int4" else model.real[indices], tolerance=0, micro=False)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"scales": 99}, "tensor 99, which does not exist"),
        ({"blockSize": 64}, "not 8 blocks of 64"),
        ({"blockSize": 0}, "not 8 blocks of 0"),
        ({"zeroPoints": 1}, "zero points"),
        ({"blockShape": [2, 16]}, "block shape"),
    ],
)
def test_bad_blockwise_quantization(rng, fields, message):
    model = Blockwise(rng, "int4", [4, 64], 32, **fields)
    refused(model.output(dense(model, fed(floats(rng, 1, 64)), model.weights)), message)


def test_the_interpreter_refuses_blockwise_weights(rng):
    """Only import makes their scales an operand, and the interpreter reads the file as it is."""
    model = Blockwise(rng, "int4", [4, 64], 32)
    x = floats(rng, 1, 64)
    model.output(dense(model, fed(x), model.weights))
    with pytest.raises(satu.Error, match="tensor 0 has blockwise"):
        satu.load(model.build(), backends="micro").session().run(x)


def test_block_weights_where_they_cannot_serve(rng):
    weights, _ = ggml_weights(rng, "q4_0", 4, 64)
    x = fed(floats(rng, 1, 64))

    def layer(weights, x=x):
        return single_op("FULLY_CONNECTED", [x, weights, None], Tensor([1, 4]), circle=True)

    refused(layer(Tensor([4, 48], "ggml_q4_0", data=weights.data)), "whole blocks of 32")
    refused(layer(Tensor([4, 64], "ggml_q8_0", data=weights.data)), "144 bytes of data, but q8_0 .4,64. needs 272")
    refused(layer(Tensor([4, 64], "ggml_q4_0", feed=np.zeros(1))), "GGML type but no constant value")
    refused(layer(weights, fed(np.zeros((1, 64), np.int8), scale=1)), "cannot be int8")
    refused(single_op("GATHER", [weights, fed(ints(0))], Tensor([4, 1]), circle=True, axis=1), "first axis")
    refused(single_op("ADD", [x, weights], Tensor([4, 64]), circle=True), "q4_0")
    refused(single_op("TRANSPOSE", [weights, ints(1, 0)], Tensor([64, 4]), circle=True), "q4_0")
    model = Blockwise(rng, "int8", [4, 64], 32)
    refused(model.output(model.op("DEQUANTIZE", [model.weights], Tensor([4, 64]))), "blockwise")
