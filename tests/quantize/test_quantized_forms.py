"""Every form is close to its float model, and means the same to satu, LiteRT and TFLite Micro."""

import numpy as np
import pytest
from quantized import cnn, dense, encoder, float_outputs, loss, smooth, texts

import satu
from builder import Model, Sparse, Tensor, constant, ints
from graphs import SAME, apply, call_if, conv, floats, initializer, repeat, variable
from oracle import MICRO, assert_same, pick, run_litert
from random_net import SIZE, Net

# The most loss on the small networks here.
FORMS = {"int8": 0.04, "16x8": 0.015, "dynamic": 0.03, "int4": 0.12, "float16": 0.002}
ONE = {"uint8": 0.04, "int16": 0.002, "int8_wo": 0.03, "int16_wo": 0.0002}


def check(result, content, inputs, most):
    """On satu and on LiteRT, whose default kernels round in their own way."""
    wanted = float_outputs(content, *inputs)
    for outputs in (result.run(*inputs), result.on_litert(*inputs)):
        for got, want in zip(outputs, wanted, strict=True):
            assert got.dtype == want.dtype and loss(got, want) <= most


@pytest.mark.parametrize("form", FORMS)
def test_a_cnn(quantize, rng, form):
    content, x = cnn(rng).build(), smooth(rng, 41, 12, 12, 3)
    result = quantize(content, form, x=x[1:])
    check(result, content, [x[:1]], FORMS[form])
    assert 0 < result.report.loss <= FORMS[form] and result.report.bytes == result.path.stat().st_size < len(content)
    session = satu.load(result.path).session(signature="classify")
    assert [(port.name, port.alias) for port in (*session.inputs, *session.outputs)] == [
        ("picture", "image"),
        ("scores", "classes"),
    ]
    assert_same(session.run(x[:3])[0][:1], result.run(x[:1])[0], "the first of a batch", 0.02)


@pytest.mark.parametrize(("form", "dtype"), [("int8", "int8"), ("16x8", "int16")])
def test_integer_ports_give_the_bytes_of_tflite_micro(quantize, rng, form, dtype):
    runtime = pytest.importorskip("tflite_micro").runtime
    result = quantize(cnn(rng), form, x=smooth(rng, 20, 12, 12, 3), integer_io=True)
    assert result.names(dtype) == result.names() and "QUANTIZE" not in result.names()
    x = rng.integers(-100, 100, (1, 12, 12, 3)).astype(dtype) * (1 if form == "int8" else 100)
    board = runtime.Interpreter.from_file(str(result.path))
    board.set_input(x, 0)
    board.invoke()
    for options in ({}, MICRO):
        assert_same(satu.load(result.path, **options).session().run(x)[0], board.get_output(0))


@pytest.mark.parametrize("form", ONE)
def test_the_forms_of_one(quantize, rng, form):
    content, x = cnn(rng, circle=True).build(), smooth(rng, 41, 12, 12, 3)
    result = quantize(content, form, ".circle", x=x[1:])
    assert loss(result.run(x[:1])[0], float_outputs(content, x[:1])[0]) <= ONE[form]
    assert satu.load(result.path).session().inputs[0].dtype == ("float32" if "wo" in form else form)


@pytest.mark.parametrize("form", ["int8", "16x8", "dynamic", "int4"])
@pytest.mark.parametrize("hidden", [-np.inf, -3.4e38, -1e4])
def test_a_transformer_with_a_mask(quantize, rng, form, hidden):
    content = encoder(rng, hidden).build()
    result = quantize(content, form, x=texts(rng, 60))
    ids, mask = texts(rng, 1)
    mask[0, 5:] = False
    check(result, content, [ids, mask], 1.5 * FORMS[form])
    assert result.report.bytes < len(content) / 2.4
    assert "RSQRT" in result.names("float32") and (form != "int8" or "SOFTMAX" in result.names("int8"))


@pytest.mark.parametrize("hidden", [-np.inf, -1e4])
def test_a_mask_works_although_no_sample_used_it(quantize, rng, hidden):
    content, (ids, mask) = encoder(rng, hidden).build(), texts(rng, 40)
    result = quantize(content, x=(ids, np.ones_like(mask)))
    check(result, content, [ids[:1], np.arange(12)[None] < 3], 0.06)


@pytest.mark.parametrize("given", [False, True])
def test_other_spellings_of_an_unused_mask(quantize, rng, given):
    model = Model()
    x, mask = model.input([1, 16]), model.input([1, 8], "float32" if given else "bool")
    scores = dense(model, rng, x, 8)
    hidden = (
        apply(model, "ADD", scores, mask)
        if given
        else model.op("SELECT_V2", [mask, scores, np.float32(-1e9)], Tensor([1, 8]))
    )
    content, x = model.output(apply(model, "SOFTMAX", hidden, beta=1.0)).build(), smooth(rng, 40, 16)
    shown = np.arange(8) < np.array([[8]] * 40 + [[2]])
    masks = np.float32(np.where(shown, 0, -1e9)) if given else shown
    check(quantize(content, x=(x, masks[:40])), content, [x[:1], masks[40:]], 0.04)


@pytest.mark.parametrize(("block", "scales"), [(None, 8 * 8), (128, 8 * 2), (0, 0)])
def test_int4_blocks(quantize, rng, block, scales):
    model = Model()
    content, x = model.output(dense(model, rng, model.input([1, 256]), 8)).build(), smooth(rng, 1, 256)
    result = quantize(content, "int4", block=block)
    check(result, content, [x], 0.15)
    shapes = [t["shape"] for t in result.tensors() if t["dtype"] == np.float16]
    assert sum(np.prod(shape) for shape in shapes) == scales and result.report.loss is None


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(quantize, seed):
    rng = np.random.default_rng(seed)
    net = Net(rng, "float32")
    for _ in range(rng.integers(3, 20)):
        net.grow()
    net.add(
        "CONV_2D", [x := net.choose(), *net.weights([4, 1, 1, x.shape[3]], 4, x.shape[3])], [1, SIZE, SIZE, 4], **SAME
    )
    content, x = net.model.output(*net.unread).build(), smooth(rng, 30, SIZE, SIZE, 4)
    form = [*FORMS, "int8"][seed % 6]
    limit = pick(rng, 0.02, 0.1)
    result = quantize(content, form, x=x, max_loss=limit)
    assert result.report.loss <= limit
    held = x[2:3]  # The first that is held out.
    ours, wanted = result.run(held), float_outputs(content, held)
    for outputs in (ours, result.on_litert(held)):
        assert loss(*(np.concatenate([y.ravel() for y in side]) for side in (outputs, wanted))) <= 3 * limit
    if form in ("int8", "float16") and not any(layer.widened for layer in result.report.layers):
        for got, want in zip(ours, run_litert(result.path, [held]), strict=True):
            assert_same(got, want, tolerance=0.02 if form == "int8" else 1e-4)


def _shaped(name, *extra, shape=(1, 6, 6, 8), **options):
    return lambda model, x: apply(model, name, x, *extra, shape=list(shape), **options)


UNARY = "ABS ELU GELU HARD_SWISH LOGISTIC TANH RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 L2_NORMALIZATION LOG_SOFTMAX"
UNARY += " SIN SQUARE"
OPERATORS = {
    **{name: _shaped(name) for name in UNARY.split()},
    "SOFTMAX": _shaped("SOFTMAX", beta=1.0),
    "LEAKY_RELU": _shaped("LEAKY_RELU", alpha=0.1),
    "PRELU": _shaped("PRELU", np.linspace(0, 0.5, 8, dtype=np.float32)),
    "SUB": _shaped("SUB", np.linspace(-1, 1, 8, dtype=np.float32)),
    "MAXIMUM": _shaped("MAXIMUM", np.float32(-0.5)),
    "MINIMUM": _shaped("MINIMUM", np.float32(0.5)),
    "SUM": _shaped("SUM", ints(1), shape=[1, 1, 6, 8], keep_dims=True),
    "REDUCE_MAX": _shaped("REDUCE_MAX", ints(1), shape=[1, 1, 6, 8], keep_dims=True),
    "REDUCE_MIN": _shaped("REDUCE_MIN", ints(1), shape=[1, 1, 6, 8], keep_dims=True),
    "PADV2": _shaped("PADV2", ints([0, 0], [1, 0], [0, 0], [0, 0]), np.float32(9), shape=[1, 7, 6, 8]),
    "MIRROR_PAD": _shaped("MIRROR_PAD", ints([0, 0], [1, 0], [0, 0], [0, 0]), shape=[1, 7, 6, 8], mode="REFLECT"),
    "TILE": _shaped("TILE", ints(1, 2, 1, 1), shape=[1, 12, 6, 8]),
    "BROADCAST_TO": _shaped("BROADCAST_TO", ints(2, 6, 6, 8), shape=[2, 6, 6, 8], version=2),
    "SLICE": _shaped("SLICE", ints(0, 1, 0, 0), ints(1, 2, 6, 8), shape=[1, 2, 6, 8]),
    "GATHER": _shaped("GATHER", ints(3, 0), shape=[1, 2, 6, 8], axis=1),
    "GATHER_ND": _shaped("GATHER_ND", ints([0, 2]), shape=[1, 6, 8]),
    "SPACE_TO_DEPTH": _shaped("SPACE_TO_DEPTH", shape=[1, 3, 3, 32], block_size=2),
    "DEPTH_TO_SPACE": _shaped("DEPTH_TO_SPACE", shape=[1, 12, 12, 2], block_size=2),
    "SPACE_TO_BATCH_ND": _shaped("SPACE_TO_BATCH_ND", ints(2, 2), ints([0, 0], [1, 1]), shape=[4, 3, 4, 8]),
    "RESIZE_BILINEAR": _shaped("RESIZE_BILINEAR", ints(9, 9), shape=[1, 9, 9, 8], half_pixel_centers=True),
    "RESIZE_NEAREST_NEIGHBOR": _shaped("RESIZE_NEAREST_NEIGHBOR", ints(9, 9), shape=[1, 9, 9, 8]),
    "PACK": lambda model, x: apply(model, "PACK", x, apply(model, "RELU", x), shape=[2, 1, 6, 6, 8], values_count=2),
    "SPLIT": lambda model, x: model.op(
        "SPLIT", [np.int32(3), x], [Tensor([1, 6, 6, 4]), Tensor([1, 6, 6, 4])], num_splits=2
    )[1],
    "SELECT_V2": lambda model, x: model.op(
        "SELECT_V2", [np.arange(8) < 3, x, apply(model, "TANH", x)], Tensor(x.shape)
    ),
    "TRANSPOSE_CONV": lambda model, x: model.op(
        "TRANSPOSE_CONV",
        [ints(1, 6, 6, 4), floats(np.random.default_rng(0), 4, 3, 3, 8), x, np.ones(4, np.float32)],
        Tensor([1, 6, 6, 4]),
        **SAME,
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_each_rule(quantize, rng, name):
    model = Model()
    content = model.output(OPERATORS[name](model, conv(model, rng, model.input([1, 6, 6, 4]), 8, 1))).build()
    x = smooth(rng, 20, 6, 6, 4)
    for form in ("int8", "16x8", "dynamic"):
        result = quantize(content, form, x=x)
        check(result, content, [x[:1]], 0.04)
        assert form != "int8" or (name in result.names("int8")) == (name not in ("SIN", "SQUARE"))


@pytest.mark.parametrize("form", FORMS)
def test_branches_loops_and_variables(quantize, rng, form):
    model = Model()
    start = initializer(model)
    start.op("ASSIGN_VARIABLE", [variable(start, "last"), np.zeros((1, 32), np.float32)], [])
    x, handle = model.input([1, 32]), variable(model, "last")
    y = apply(model, "ADD", dense(model, rng, x, 32), model.op("READ_VARIABLE", [handle], Tensor([1, 32])))
    (y,) = repeat(
        model, constant(np.int32(2)), [y], lambda graph, _, z: [apply(graph, "TANH", dense(graph, rng, z, 32))]
    )
    model.op("ASSIGN_VARIABLE", [handle, y], [])
    never = model.op("GREATER", [apply(model, "SUM", y, ints(0, 1), shape=[]), np.float32(99)], Tensor([], "bool"))
    branch = lambda graph, z: [dense(graph, rng, z, 32)]  # noqa: E731
    content = model.output(*call_if(model, never, [y], [Tensor([1, 32])], branch, branch)).build()
    samples = smooth(rng, 100, 32)
    result = quantize(content, form, x=samples)
    check(result, content, [samples[:1]], 1.5 * FORMS[form])
    sessions = [satu.load(source).session() for source in (result.path, content)]
    assert loss(*([session.run(x[None])[0] for x in samples[:5]] for session in sessions)) <= 1.5 * FORMS[form]
    assert "float32" not in [layer.form for layer in result.report.layers if layer.operator == "FULLY_CONNECTED"]


def test_signatures_share_their_weights(quantize, rng):
    model, weights = Model(), floats(rng, 128, 128)
    for name, graph in (("one", model), ("two", model.subgraph())):
        x = graph.input([1, 128])
        y = apply(graph, "FULLY_CONNECTED", x, weights, None)
        graph.output(y)
        model.signature(name, {"x": x}, {"y": y}, graph)

    def share(root):
        root.subgraphs[1].tensors[1].buffer = root.subgraphs[0].tensors[1].buffer

    content, x = model.build(edit=share), smooth(rng, 20, 128)
    result = quantize(content, x=x, signature="two")
    assert result.report.bytes < 1.5 * weights.size
    for name in ("one", "two"):
        assert loss(satu.load(result.path).session(signature=name).run(x[:1])[0], x[:1] @ weights.T) < 0.03


def test_halves_and_sparse_weights_are_taken_as_floats(quantize, rng):
    model, sparse = Model(), floats(rng, 8, 32) * (rng.random((8, 32)) < 0.5)
    widened = model.op("DEQUANTIZE", [np.float16(floats(rng, 32, 32))], Tensor([32, 32]))
    x = apply(model, "FULLY_CONNECTED", model.input([1, 32]), widened, None)
    content = model.output(
        apply(model, "FULLY_CONNECTED", x, constant(sparse, sparse=Sparse("dc")), None, shape=[1, 8])
    ).build()
    samples = smooth(rng, 30, 32)
    result = quantize(content, x=samples)
    check(result, content, [samples[:1]], 0.04)
    assert result.names() == ["QUANTIZE", "FULLY_CONNECTED", "FULLY_CONNECTED", "DEQUANTIZE"]


def test_an_lstm_gets_dynamic_range_weights(quantize, rng):
    model = Model()
    matrices = [floats(rng, 32, 16) / 3 for _ in range(4)] + [floats(rng, 32, 32) / 4 for _ in range(4)]
    cells = [Tensor([1, 32], variable=True) for _ in range(2)]
    inputs = [model.input([1, 5, 16]), *matrices, *[None] * 3, *(floats(rng, 32) for _ in range(4)), None, None, *cells]
    output = model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, Tensor([1, 5, 32]), fused_activation_function="TANH")
    content = model.output(output).build()
    result = quantize(content, "dynamic")
    check(result, content, [smooth(rng, 1, 5, 16)], 0.03)
    assert result.report.bytes < len(content) / 2.5


def test_a_convolution_without_a_bias(quantize, rng):
    model = Model()
    x = apply(model, "CONV_2D", model.input([1, 6, 6, 8]), floats(rng, 8, 3, 3, 8), None, **SAME)
    content = model.output(x).build()
    check(quantize(content, "dynamic"), content, [smooth(rng, 1, 6, 6, 8)], 0.03)


def test_halves_leave_quantized_layers_alone(quantize, rng):
    with pytest.raises(satu.Error, match="quantized already"):
        quantize(quantize(cnn(rng), "dynamic").path, "float16")


def test_halves_leave_what_they_cannot_hold(quantize, rng):
    model, x = Model(), smooth(rng, 1, 32)
    y = model.input([1, 32])
    for size in (1e-9, 1e9, 1):
        y = apply(model, "FULLY_CONNECTED", y, floats(rng, 32, 32) * np.float32(size), None)
    content = model.output(y).build()
    check(quantize(content, "float16"), content, [x], 0.001)
