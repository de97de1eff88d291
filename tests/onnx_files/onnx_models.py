"""Makes small ONNX models, and compares satu with ONNX Runtime on them."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import satu

onnxruntime.set_default_logger_severity(4)
SIZES = [{"n": 2, "d": 5, "h": 9, "w": 8, "t": 6}, {"n": 1, "d": 6, "h": 12, "w": 7, "t": 3}]
CONTRIBUTED = "com.microsoft"


@dataclass
class Input:
    """A letter in the shape is a size from SIZES. Integers are drawn from `low` up to `high`, which may be a letter."""

    shape: tuple
    dtype: type = np.float32
    low: int = 0
    high: int | str = 2

    def draw(self, rng, sizes):
        shape = [sizes.get(size, size) for size in self.shape]
        if np.dtype(self.dtype).kind == "f":
            return np.asarray(rng.standard_normal(shape), self.dtype)
        return np.asarray(rng.integers(self.low, sizes.get(self.high, self.high), shape), self.dtype)


def X(*shape, **fields):
    return Input(shape, **fields)


def W(*shape):
    """Weights."""
    return np.asarray(np.random.default_rng(shape).standard_normal(shape) / 2, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def make_model(nodes, inputs, outputs, constants=None, opset=21, **fields):
    """`inputs` and `constants` are by name. The outputs have no stated types."""
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)), x.shape)
        for name, x in inputs.items()
    ]
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", ports, [onnx.ValueInfoProto(name=name) for name in outputs], tensors)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(CONTRIBUTED, 1), helper.make_opsetid("own", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, **fields)


def parse(graph, opset=21, **constants):
    """From ONNX's own text form."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items())
    return model


def run_peer(model, arrays, optimizes=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), arrays, strict=True)})


def assert_close(actual, expected, tolerance=1e-4):
    """Floats by the largest magnitude, and all else exactly."""
    for a, e in zip(actual, expected, strict=True):
        assert (a.dtype, a.shape) == (e.dtype, e.shape)
        if e.dtype.kind == "f":
            np.testing.assert_allclose(a, e, 0, tolerance * float(np.abs(e[np.isfinite(e)]).max(initial=0)))
        else:
            np.testing.assert_array_equal(a, e)


def check(model, *runs, tolerance=1e-4):
    """Each run is a list of arrays. One session of each backend takes them in turn. Returns that of `cpu`."""
    sessions = [satu.load(model.SerializeToString(), backends=name).session() for name in ("reference", "cpu")]
    for arrays in runs:
        expected = run_peer(model, arrays)
        for session in sessions:
            assert_close(session.run(*arrays), expected, tolerance)
    return sessions[-1]


def check_operator(rng, name, *inputs, outputs=1, opset=21, domain="", tolerance=1e-4, **attributes):
    """With open sizes at both of SIZES, and with each of those fixed. An input is an Input, a constant or None."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    fed = {key: x for key, x in zip(names, inputs, strict=True) if isinstance(x, Input)}
    constants = {key: x for key, x in zip(names, inputs, strict=True) if key and key not in fed}
    results = [f"y{i}" for i in range(outputs)]
    nodes = [helper.make_node(name, names, results, domain=domain, **attributes)]
    runs = [[x.draw(rng, sizes) for x in fed.values()] for sizes in SIZES]
    check(make_model(nodes, fed, results, constants, opset), *runs, tolerance=tolerance)
    for arrays in runs:
        check(
            make_model(nodes, dict(zip(fed, arrays, strict=True)), results, constants, opset),
            arrays,
            tolerance=tolerance,
        )


def steps_of(session, *arrays):
    with session.profile() as steps:
        session.run(*arrays)
    return steps


def small_cnn(batch=1):
    return parse(
        f"""cnn (float[{batch},3,16,16] picture) => (float[{batch},4] scores) {{
          a = Conv <pads = [1,1,1,1], strides = [2,2]> (picture, w1, b1)
          b = Relu (a)
          c = MaxPool <kernel_shape = [3,3], pads = [1,1,1,1], strides = [2,2]> (b)
          d = Conv <pads = [1,1,1,1]> (c, w2)
          e = Add (c, d)
          f = Relu (e)
          g = GlobalAveragePool (f)
          h = Flatten (g)
          scores = Gemm <transB = 1> (h, w3, b3)
        }}""",
        w1=W(8, 3, 3, 3) / 2,
        b1=W(8),
        w2=W(8, 8, 3, 3) / 4,
        w3=W(4, 8),
        b3=W(4),
    )
