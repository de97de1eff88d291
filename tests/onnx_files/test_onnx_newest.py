"""What the newest opset has changed. ONNX Runtime lacks it, so ONNX's own evaluator gives the results."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import satu
from onnx_files.onnx_models import W, assert_close, parse

NEWEST = onnx.defs.onnx_opset_version()
PLACES = np.int32([[1, -1], [0, 2]])


def model_of(shape, node, **constants):
    return parse(f"g (float{list(shape)} x) => (float y) {{ {node} }}", NEWEST, **constants)


@pytest.mark.parametrize(
    ("shape", "node", "constants"),
    [
        ((2, 3, 4), "y = Gemm (x, w, b)", {"w": W(4, 5), "b": W(5)}),
        ((2, 4, 3), "y = Gemm <transA = 1, alpha = 0.5> (x, w, b)", {"w": W(4, 5), "b": W(3, 1)}),
        ((4,), "y = Gemm <transA = 1, transB = 1> (x, w, b)", {"w": W(5, 4), "b": W(5)}),
        ((4,), "y = Gemm <alpha = 2.0> (x, w)", {"w": W(4, 5)}),
        ((9,), "w = HammingWindow (n) y = Mul (x, w)", {"n": np.int64(9)}),
        ((9,), "w = HammingWindow <alpha = 0.6, beta = 0.3> (n) y = Mul (x, w)", {"n": np.int64(9)}),
        ((2, 3), "y = GatherND (x, i)", {"i": PLACES}),
        ((2, 3), "y = ScatterND (x, i, u)", {"i": PLACES, "u": W(2)}),
        ((2, 3), "y = MeanVarianceNormalization <axes: ints = []> (x)", {}),
    ],
)
def test_changed_operator(shape, node, constants, rng):
    model, x = model_of(shape, node, **constants), rng.standard_normal(shape, np.float32)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    assert_close(satu.load(model.SerializeToString()).session().run(x), ReferenceEvaluator(model).run(None, {"x": x}))


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ('y = ScatterND <reduction = "mean"> (x, i, u)', "mean"),
        ("y = MeanVarianceNormalization <axes = [1], epsilon = 0.1> (x)", "epsilon"),
    ],
)
def test_other_additions_are_refused_by_name(node, words):
    with pytest.raises(satu.Error, match=words):
        satu.load(model_of((2, 3), node, i=PLACES, u=W(2)).SerializeToString())
