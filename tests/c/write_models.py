"""Writes the small models that the C tests open. From tests/: python -m c.write_models FOLDER"""

import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
from flatbuffers import flexbuffers

import llama
from builder import Model, Sparse, Tensor, constant, ints
from c import random_models
from described import colour_classifier, described, port
from litert_models import Language

RNG = np.random.default_rng(1)
WINDOW = {"padding": "SAME", "stride_w": 1, "stride_h": 1}


def weights(*shape):
    return RNG.uniform(-0.5, 0.5, shape).astype(np.float32)


def network():
    """Float layers with a residual, a shape computed from a shape, and an input that is also an output."""
    model = Model()
    size = [1, 24, 24, 8]
    x = model.input(size)
    kernel = model.op("DEQUANTIZE", [constant(weights(8, 3, 3, 8), "float16")], Tensor([8, 3, 3, 8]))
    y = model.op("CONV_2D", [x, kernel, weights(8)], Tensor(size), **WINDOW)
    y = model.op("RELU", [y], Tensor(size))
    y = model.op("DEPTHWISE_CONV_2D", [y, weights(1, 3, 3, 8), weights(8)], Tensor(size), depth_multiplier=1, **WINDOW)
    y = model.op("ADD", [x, y], Tensor(size))
    pooled = model.op("MEAN", [y, ints(1, 2)], Tensor([1, 8]))
    shape = model.op("SHAPE", [pooled], Tensor([2], "int32"), out_type="INT32")
    scores = model.op("FULLY_CONNECTED", [pooled, weights(8, 8), None], Tensor([1, 8]))
    scores = model.op("RESHAPE", [scores, shape], Tensor([1, 8]))
    flat = model.op("RESHAPE", [y, ints(1, -1)], Tensor([1, 24 * 24 * 8]))
    return model.output(model.op("SOFTMAX", [scores], Tensor([1, 8]), beta=1.0), flat, x)


def mixed():
    """Many parts of the file format in few bytes: quantization, sparsity, strings, a table, a branch, a signature."""
    model = Model()
    x = model.input([1, 4, 4, 2], "int8", scale=0.5, zero_point=1)
    kernel = constant(RNG.integers(-9, 9, (2, 3, 3, 2)), "int8", scale=[0.1, 0.2])
    y = model.op("PAD", [x, ints(0, 0, 1, 1, 1, 1, 0, 0).reshape(4, 2)], Tensor([1, 6, 6, 2], "int8", 0.5, 1))
    y = model.op("CONV_2D", [y, kernel, None], Tensor([1, 6, 6, 2], "int8", scale=2.0), **WINDOW)
    y = model.op("DEQUANTIZE", [y], Tensor([1, 6, 6, 2]))
    y = model.op("TRANSPOSE", [y, ints(0, 3, 1, 2)], Tensor([1, 2, 6, 6]))
    sparse = constant(np.eye(6, dtype=np.float32), sparse=Sparse("dcd", {1: 2}))
    y = model.op("MUL", [y, model.op("DENSIFY", [sparse], Tensor([6, 6]))], Tensor([1, 2, 6, 6]))
    branch = model.subgraph()
    branch.output(branch.op("WHERE", [branch.input([1, 2, 6, 6])], Tensor([1, 4], "int64")))
    branches = {"then_subgraph_index": 1, "else_subgraph_index": 1}
    found = model.op("IF", [np.array(True), y], Tensor([1, 4], "int64"), **branches)
    table = model.op("HASHTABLE", [], Tensor([1], "resource"), key_dtype="INT64", value_dtype="STRING")
    words = constant([b"zero", b"one"], "string")
    model.op("HASHTABLE_IMPORT", [table, np.arange(2), words], [])
    names = model.op("HASHTABLE_FIND", [table, found, constant([b"many"], "string")], Tensor([1, 4], "string"))
    return model.output(names, y).signature("find", {"x": x}, {"names": names})


def streaming():
    """Keeps a running sum in a variable, and a recurrent cell in a variable tensor."""
    model = Model()
    start = model.subgraph()
    handle = start.op("VAR_HANDLE", [], Tensor([], "resource"), shared_name="sum")
    start.op("ASSIGN_VARIABLE", [handle, weights(1, 4)], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=1)
    handle = model.op("VAR_HANDLE", [], Tensor([], "resource"), shared_name="sum")
    total = model.op("ADD", [model.op("READ_VARIABLE", [handle], Tensor([1, 4])), model.input([1, 4])], Tensor([1, 4]))
    model.op("ASSIGN_VARIABLE", [handle, total], [])
    cell = [total, weights(3, 4), weights(3, 3), weights(3), Tensor([1, 3], variable=True)]
    return model.output(model.op("RNN", cell, Tensor([1, 3]), fused_activation_function="TANH"))


def loop():
    """Halves its input five times."""
    model = Model()
    test, body = model.subgraph(), model.subgraph()
    test.output(test.op("LESS", [test.input([], "int32"), np.int32(5)], Tensor([], "bool")))
    test.input([4])
    body.output(body.op("ADD", [body.input([], "int32"), np.int32(1)], Tensor([], "int32")))
    body.output(body.op("MUL", [body.input([4]), np.float32(0.5)], Tensor([4])))
    results = [Tensor([], "int32"), Tensor([4])]
    model.op("WHILE", [np.int32(0), model.input([4])], results, cond_subgraph_index=1, body_subgraph_index=2)
    return model.output(results[1])


def composites():
    """Two composites in a row, whose decomposition negates."""
    model = Model()
    body = model.subgraph()
    body.output(body.op("NEG", [body.input([2])], Tensor([2])))
    y = model.input([2])
    for name in ("test.scale", "test.other"):
        attributes = {"composite_attributes": np.array([10], np.uint8), "decomposition_subgraph_index": 1}
        y = model.op("STABLEHLO_COMPOSITE", [y], Tensor([2]), name=name, **attributes)
    return model.output(y)


def bitcast():
    """Reads floats from the odd bytes of its input, and gives their negations as bytes."""
    model = Model()
    odd = model.op("SLICE", [model.input([9], "uint8"), ints(1), ints(8)], Tensor([8], "uint8"))
    odd = model.op("RESHAPE", [odd, ints(2, 4)], Tensor([2, 4], "uint8"))
    negated = model.op("NEG", [model.op("BITCAST", [odd], Tensor([2]))], Tensor([2]))
    return model.output(model.op("BITCAST", [negated], Tensor([2, 4], "uint8")))


def stores():
    """Two caches that get one element each, of which the second has another reader, and a third that is reversed."""
    model = Model()
    caches, value, at = [model.input([1, 8]) for _ in range(3)], model.input([1, 1]), model.input([2], "int32")
    stored = [model.op("DYNAMIC_UPDATE_SLICE", [cache, value, at], Tensor([1, 8])) for cache in caches[:2]]
    turned = model.op("REVERSE_V2", [caches[2], ints(1)], Tensor([1, 8]))
    return model.output(*stored, turned, model.op("SUB", [stored[1], caches[1]], Tensor([1, 8])))


def shifting():
    """Shapes that depend on data, in a branch and after it, with a sparse constant, and with its operators reversed."""
    model = Model()
    x = model.input([6])
    sparse = constant(np.array([0, 1, 0, 2, 3, 0], np.float32), sparse=Sparse("c"))
    y = model.op("MUL", [x, sparse], Tensor([6]))
    positive = model.op("GREATER", [model.op("SUM", [y, ints(0)], Tensor([])), np.float32(0)], Tensor([], "bool"))
    some, every = model.subgraph(), model.subgraph()
    some.output(some.op("WHERE", [some.input([6])], Tensor([6, 1], "int64")))
    every.input([6])
    every.output(constant(np.arange(6).reshape(6, 1)))
    found = model.op("IF", [positive, y], Tensor([6, 1], "int64"), then_subgraph_index=1, else_subgraph_index=2)
    model.output(model.op("EXP", [model.op("GATHER", [x, found], Tensor([6, 1]))], Tensor([6, 1])))
    model.operators.reverse()
    return model


def attributes():
    """A custom operator whose options have every kind of value."""
    flex = flexbuffers.Builder()
    with flex.Map():
        for key, value in {
            "int": -70000,
            "real": 0.5,
            "flag": True,
            "wide": 2**40,
            "text": "abc",
            "blob": b"\0\1",
        }.items():
            flex.Key(key)
            flex.Add(value)
        flex.IndirectInt("indirect", 9)
        flex.VectorFromElements("mixed", [1, 2.5, True])
        flex.VectorFromElements("words", [1, "a"])
        flex.VectorFromElements("empty", [])
        flex.TypedVectorFromElements("ints", [-1, 300, 5])
        flex.TypedVectorFromElements("reals", [0.25, 4.0, 8.0])
        flex.TypedVectorFromElements("flags", [True, False, True])
        flex.FixedTypedVectorFromElements("triple", [1.5, 2.5, 3.5])
    model = Model()
    x = model.input([4], shape_signature=[-1])
    return model.output(model.op("Mine", [x], Tensor([4]), custom=bytes(flex.Finish())))


def onnx_network():
    """A convolution, shape arithmetic, a function and a branch."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 20, "own": 1]>
      g (float[1,3,8,8] x) => (float[1,6] y) {
        a = Conv <pads = [1,1,1,1]> (x, w)
        b = own.twice (a)
        c = GlobalAveragePool (b)
        size = Shape <end = 2> (c)
        d = Reshape (c, size)
        sum = ReduceSum <keepdims = 0> (d)
        nonzero = Cast <to = 9> (sum)
        y = If (nonzero) <then_branch = t () => (float[1,6] s) { s = Softmax (d) },
                          else_branch = e () => (float[1,6] n) { n = Neg (d) }>
      }
      <domain: "own", opset_import: ["": 20]> twice (p) => (q) { q = Add (p, p) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights(6, 3, 3, 3), "w"))
    return model


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for make in (network, mixed, streaming, loop, composites, bitcast, stores, shifting, colour_classifier, attributes):
        (folder / f"{make.__name__}.tflite").write_bytes(make().build())
    (folder / "labelled.tflite").write_bytes(loop().build())
    with zipfile.ZipFile(folder / "labelled.tflite", "a", zipfile.ZIP_DEFLATED) as attached:
        attached.writestr("labels.txt", "one\ntwo\nthree\nfour\n")
        attached.writestr("notes.txt", "Halves its input.")
    ports = [port("photo", mean=[5], std=[5])], [port(labels="colours.txt")]
    files = {"colours.txt": "red\ngreen\nblue", "notes.txt": "Scores colours."}
    (folder / "described.tflite").write_bytes(described(colour_classifier(), *ports, files, "Colours"))
    random_models.write(folder)
    llama.write_gguf(llama.write_checkpoint(folder / "small"), folder / "model.gguf", "q8_0")
    (folder / "cnn.onnx").write_bytes(onnx_network().SerializeToString())
    (folder / "model.litertlm").write_bytes(Language(context=40, prefills=(4,), embedder=True).container())
    features = Model()
    features.output(features.op("MEAN", [features.input([1, 8, 40]), ints(1)], Tensor([1, 40])))
    (folder / "features.tflite").write_bytes(features.build())


if __name__ == "__main__":
    main()
