"""What ONNX Runtime's quantizer makes runs on the integer kernels, and is as near to its original as it is there."""

import numpy as np
import onnx
import pytest
from onnx_models import W, assert_close, check, parse, run_peer, steps_of
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import exported
import oracle
import satu

LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def network():
    return parse(
        """g (float[n,3,20,20] x) => (float[n,10] y) {
          a = Conv <pads = [1,1,1,1], strides = [2,2]> (x, w1, b1)
          b = Relu (a)
          c = MaxPool <kernel_shape = [3,3], pads = [1,1,1,1]> (b)
          d = Conv <pads = [1,1,1,1], group = 16> (c, w2, b1)
          e = Add (c, d)
          gate = Sigmoid (e)
          f = Mul (e, gate)
          g = Concat <axis = 1> (f, c)
          h = AveragePool <kernel_shape = [2,2], strides = [2,2]> (g)
          i = Conv (h, w3)
          j = GlobalAveragePool (i)
          k = Flatten (j)
          l = MatMul (k, w4)
          y = Gemm <transB = 1> (l, w5, b5)
        }""",
        w1=W(16, 3, 3, 3) / 2,
        b1=W(16),
        w2=W(16, 1, 3, 3),
        w3=W(300, 32, 1, 1) / 3,
        w4=W(300, 240) / 9,
        w5=W(10, 240) / 8,
        b5=W(10),
    )


class Samples(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.rest = iter([{"x": x}])

    def get_next(self):
        return next(self.rest, None)


def distance(y, exact):
    return np.linalg.norm(y - exact) / np.linalg.norm(exact)


def check_quantized(path, x, integers):
    """Also that its layers have 8-bit weights, and that LiteRT agrees with its conversion."""
    (exact,), (peers,) = run_peer(network(), [x]), run_peer(onnx.load(path), [x])
    session = satu.load(path).session()
    (y,) = session.run(x)
    assert distance(y, exact) <= min(1.25 * distance(peers, exact), 0.1)
    graph = satu._outline.Outline(str(path))
    layers = [op for op in graph.operators(0) if op.name in LAYERS]
    types = [[graph.tensor(0, index).dtype.itemsize for index in op.inputs[:2]] for op in layers]
    assert integers is None or types == [[1 if integers else 4, 1]] * 5
    assert all(step.tuned for step in steps_of(session, x) if step.operators.startswith(LAYERS))
    satu.convert(path, path.with_suffix(".tflite"))
    assert distance(oracle.run_litert(path.with_suffix(".tflite"), [x])[0], exact) <= 1.5 * distance(peers, exact)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator], ids=str)
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel"),
    [
        (QuantType.QInt8, QuantType.QInt8, True),
        (QuantType.QUInt8, QuantType.QInt8, False),
        (QuantType.QUInt8, QuantType.QUInt8, False),
    ],
    ids=str,
)
def test_static_quantization(form, activations, weights, per_channel, rng, tmp_path):
    x, path = rng.standard_normal((16, 3, 20, 20)).astype(np.float32), tmp_path / "model.onnx"
    types = {"activation_type": activations, "weight_type": weights}
    quantization.quantize_static(network(), path, Samples(x), form, per_channel=per_channel, **types)
    check_quantized(path, x, integers=True)
    one = satu.load(path).session().run(x[:1])
    assert_close(satu.load(path, backends="micro").session().run(x[:1]), one)
    if per_channel:
        exported.export(path.read_bytes(), tmp_path)
        assert_close(exported.run(tmp_path, path.read_bytes(), [[x[:1]]], "-O0")[0], one)


@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8], ids=str)
def test_dynamic_quantization(weights, rng, tmp_path):
    x, path = rng.standard_normal((16, 3, 20, 20)).astype(np.float32), tmp_path / "model.onnx"
    quantization.quantize_dynamic(network(), path, weight_type=weights)
    check_quantized(path, x, integers=False if weights == QuantType.QInt8 else None)


def test_the_stored_integers_are_plain_ones_to_other_operators(rng):
    model = parse(
        """g (float[n,4] x, uint8[n,4] raw) => (uint8[] q, uint8[] sum, float[] stored, float[] other, float[] real) {
          q = QuantizeLinear (x, scale, zero)
          turned = Transpose (q)
          sum = Add (q, raw)
          stored = Cast <to = 1> (turned)
          other = DequantizeLinear (turned, wider)
          real = DequantizeLinear (raw, scale, zero)
        }""",
        scale=np.float32(0.013),
        wider=np.float32(0.5),
        zero=np.uint8(100),
    )
    session = check(model, [rng.standard_normal((9, 4)).astype(np.float32), rng.integers(0, 256, (9, 4), np.uint8)])
    assert session.outputs[0].scale is None


def test_a_bias_among_the_sums_joins_the_dynamic_range_layer(rng):
    model = parse(
        """g (float[n,8,6,6] x) => (float[] y) {
          q, step, zero = DynamicQuantizeLinear (x)
          scale = Mul (step, weight_step)
          sums = ConvInteger (q, w, zero)
          over = Div (bias, scale) floor = Floor (over) steps = Cast <to = 6> (floor) shaped = Reshape (steps, shape)
          biased = Add (sums, shaped) real = Cast <to = 1> (biased) y = Mul (real, scale)
        }""",
        w=rng.integers(-60, 60, (4, 8, 3, 3), np.int8),
        weight_step=np.float32(0.01),
        bias=9 * W(4),
        shape=np.array([1, -1, 1, 1]),
    )
    x = rng.standard_normal((2, 8, 6, 6)).astype(np.float32)
    steps = steps_of(check(model, [x], tolerance=0.02), x)
    assert [step.operators for step in steps] == ["TRANSPOSE", "CONV_2D", "TRANSPOSE"]
