"""The LSTM operators."""

import numpy as np
import pytest
from recurrent import integer_bias, logistic, runs, sequence_shape, sizes, state, weights

import satu
from builder import Model, Tensor, constant, fed, single_op
from oracle import check, check_steps, configurations, invoke, litert, pick, random_data, refused

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
RECURRENT, PEEPHOLES, BIASES, PROJECTION, OUTPUT_STATE, CELL_STATE = 5, 9, 12, 16, 18, 19


class Layer:
    """The tensors of one direction. `form` is the weights' type, or "integer" for int8 activations too."""

    def __init__(self, rng, form, features, batch, cells=None, width=None, **fixed):
        parts = {name: pick(rng, False, True) for name in ("coupled", "peephole", "projection", "norm")}
        coupled, peephole, projection, norm = (parts | fixed).values()
        self.rng, self.coupled, self.cells = rng, coupled, cells or int(rng.integers(2, 20))
        integer = form == "integer"
        self.matrix_type = "int8" if integer else form
        # LiteRT overruns a buffer if the projection widens, and its integer peephole is wrong if it narrows.
        width = width or int(rng.integers(1, self.cells + 1))
        self.width = width if projection and not (integer and peephole) else self.cells

        def bias(size):
            return integer_bias(rng, size, 200_000 if norm else 5000) if integer else weights(rng, [size])

        peepholes = self.per_gate(lambda: weights(rng, [self.cells], "int16" if integer else form), peephole)
        self.weights = [
            *self.matrices(features),
            *self.matrices(self.width),
            *peepholes[:3],
            *self.per_gate(lambda: bias(self.cells)),
            weights(rng, [self.width, self.cells], self.matrix_type) if projection else None,
            bias(self.width) if projection and pick(rng, False, True) else None,
        ]
        self.norms = self.per_gate(lambda: weights(rng, [self.cells], "int16" if integer else "float32", 2), norm)
        self.encoding, cell_encoding, self.intermediates = {}, {}, []
        if integer:
            self.encoding = {"dtype": "int8", "scale": rng.uniform(0.5, 2) / 128, "zero_point": rng.integers(-30, 30)}
            cell_encoding = {"dtype": "int16", "scale": 2.0 ** rng.integers(-15, -8)}
            hidden = {"dtype": "int8", "scale": rng.uniform(0.5, 1) / 128, "zero_point": rng.integers(-30, 30)}
            self.intermediates = [Tensor([0], "int16", scale=rng.uniform(1e-4, 1e-3)) for _ in range(4)]
            self.intermediates.append(Tensor([0], **(hidden if projection else self.encoding)))
        self.states = [state([batch, self.width], **self.encoding), state([batch, self.cells], **cell_encoding)]

    def per_gate(self, make, wanted=True):
        return [make() if wanted and (gate > 0 or not self.coupled) else None for gate in range(4)]

    def matrices(self, columns):
        return self.per_gate(lambda: weights(self.rng, [self.cells, columns], self.matrix_type))


def random_options(rng, form):
    # Without an activation, LiteRT reads a buffer that it has not written.
    activation = pick(rng, "TANH", "TANH", "RELU", "RELU6", "RELU_N1_TO_1")
    return {
        "fused_activation_function": "TANH" if form == "integer" else activation,
        "cell_clip": pick(rng, 0.0, 0.7, 10.0),
        "proj_clip": pick(rng, 0.0, 0.3),
        "asymmetric_quantize_inputs": pick(rng, False, True),
    }


def lstm_model(rng, name, form, shape, edit=None, options=None, **fixed):
    """`edit` may change the list of inputs."""
    options = random_options(rng, form) | (options or {})
    layer = Layer(rng, form, shape[-1], shape[1 if options.get("time_major") else 0], **fixed)
    model = Model()
    encoding = {"dtype": "int8", "scale": 0.02, "zero_point": rng.integers(-128, 128)} if form == "integer" else {}
    inputs = [model.input(shape, **encoding), *layer.weights, *layer.states]
    if layer.norms[1] or pick(rng, False, True):
        inputs += layer.norms
    if edit:
        edit(inputs)
    output = Tensor([*shape[:-1], layer.width], **layer.encoding)
    return model.output(model.op(name, inputs, output, intermediates=layer.intermediates, **options))


@pytest.mark.covers("UNIDIRECTIONAL_SEQUENCE_LSTM")
@pytest.mark.parametrize("form", ["float32", "int8", "uint8", "integer"])
def test_sequence_lstm(rng, form):
    for _ in range(60 if form == "integer" else 25):
        shape = [*sizes(rng, 2, 4), int(rng.integers(1, 40))]
        model = lstm_model(rng, SEQUENCE, form, shape, options={"time_major": pick(rng, False, True)})
        check_steps(model, runs(rng, model))


@pytest.mark.covers("LSTM")
@pytest.mark.parametrize("form", ["float32", "int8", "integer"])
def test_lstm(rng, form):
    for _ in range(25):
        model = lstm_model(rng, "LSTM", form, sizes(rng, 2))
        check_steps(model, runs(rng, model, 4))


@pytest.mark.parametrize("form", ["float32", "int8", "integer"])
def test_usual_lstm_of_many_sizes(rng, form):
    """Cells past one panel of weights, batches past one tile, and more steps than are multiplied at once."""
    lengths = [1, 3, 50] if form != "int8" else [1, 2]  # Requantized state drifts from LiteRT's on long runs.
    for _ in range(12):
        length, batch, time_major = pick(rng, *lengths), pick(rng, 1, 2, 7, 25), pick(rng, False, True)
        shape = sequence_shape(length, batch, time_major, int(rng.integers(1, 70)))
        options = {"time_major": time_major, "fused_activation_function": "TANH"}
        parts = {"peephole": False, "projection": False, "norm": False}
        cells = pick(rng, 1, 16, 33, 67 if form != "integer" else 150)
        model = lstm_model(rng, SEQUENCE, form, shape, options=options, cells=cells, **parts)
        check_steps(model, runs(rng, model, 2 if form != "int8" else 1))


@pytest.mark.parametrize("form", ["float32", "int8"])
def test_diagonal_recurrence(rng, form):
    def diagonal(inputs):
        for index in range(RECURRENT, RECURRENT + 4):
            inputs[index] = inputs[index] and weights(rng, inputs[index].shape[:1])

    for _ in range(5):
        options = {"diagonal_recurrent_tensors": True}
        model = lstm_model(rng, SEQUENCE, form, sizes(rng, 3), diagonal, options, projection=False)
        check_steps(model, runs(rng, model))


def test_widening_projection_without_an_activation(rng):
    x, h, c = random_data(rng, [4, 2, 3]), np.zeros([2, 9], np.float32), np.zeros([2, 2], np.float32)
    w, r, b, projection = (weights(rng, shape).data for shape in ([4, 2, 3], [4, 2, 9], [4, 2], [9, 2]))
    inputs = [fed(x), *w, *r, None, None, None, *b, projection, None, state(h.shape), state(c.shape)]
    want = []
    for row in x:
        admit, keep, update, show = (row @ w[gate].T + h @ r[gate].T + b[gate] for gate in range(4))
        c = logistic(keep) * c + logistic(admit) * update
        h = (logistic(show) * c) @ projection.T
        want.append(h)
    check(single_op(SEQUENCE, inputs, Tensor(), time_major=True), expected=np.stack(want))


def test_integer_peephole_reaches_every_cell_before_a_projection():
    """LiteRT stops at the projection's width, so its model pads the projection to a square with rows of zeros."""

    def build(narrow):
        def edit(inputs):
            kept = 1 if narrow else inputs[OUTPUT_STATE].shape[1]
            projection = inputs[PROJECTION].data.copy()
            projection[1:] = 0
            inputs[PROJECTION] = constant(projection[:kept], scale=inputs[PROJECTION].scale)
            inputs[PROJECTION + 1] = None
            for index in range(RECURRENT, RECURRENT + 4):
                inputs[index] = constant(inputs[index].data[:, :kept], scale=inputs[index].scale)
            inputs[OUTPUT_STATE].shape = [2, kept]

        fixed = {"coupled": False, "peephole": True, "projection": True}
        return lstm_model(np.random.default_rng(1), SEQUENCE, "integer", [2, 5, 3], edit, {"proj_clip": 0.0}, **fixed)

    steps = runs(np.random.default_rng(2), build(False))
    square = litert(build(False))
    check_steps(build(True), steps, [[invoke(square, inputs)[0][..., :1]] for inputs in steps])


@pytest.mark.covers("BIDIRECTIONAL_SEQUENCE_LSTM")
@pytest.mark.parametrize("form", ["float32", "int8"])
@pytest.mark.parametrize("aux", ["absent", "weighted", "backward_input"])
def test_bidirectional_lstm(rng, form, aux):
    def build(shape, layers, aux_matrices, **options):
        model = Model()
        inputs = [model.input(shape), *layers[0].weights, *layers[1].weights, *layers[0].states, *layers[1].states]
        inputs += [None if aux == "absent" else model.input(shape), *aux_matrices]
        outputs = [Tensor() for _ in range(1 if options.get("merge_outputs") else 2)]
        return model.output(*model.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, **options))

    for _ in range(8):
        length, batch, features, cells = sizes(rng, 4, 5)
        options = random_options(rng, form) | {"time_major": pick(rng, False, True)}
        shape = sequence_shape(length, batch, options["time_major"], features)
        shared = {"cells": cells, "width": int(rng.integers(1, cells + 1)), "projection": pick(rng, False, True)}
        layers = [Layer(rng, form, features, batch, norm=False, **shared) for _ in range(2)]
        aux_matrices = layers[0].matrices(features) + layers[1].matrices(features) if aux == "weighted" else [None] * 8
        model = build(shape, layers, aux_matrices, **options)
        steps = runs(rng, model)
        # Merging makes LiteRT lose track of the state of a batch-major batch.
        merged = [[np.concatenate(pair, axis=2)] for pair in check_steps(model, steps)]
        check_steps(build(shape, layers, aux_matrices, merge_outputs=True, **options), steps, merged)


@pytest.mark.covers("BASIC_LSTM")
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("state_is_input", [False, True])
def test_basic_lstm(rng, dtype, state_is_input):
    narrow, wide, gates = {}, {}, {}
    if dtype == "uint8":
        narrow = {"dtype": "uint8", "scale": 1 / 128, "zero_point": 128}
        wide, gates = {"dtype": "int16", "scale": 2**-11}, {"dtype": "int16", "scale": 2**-12}
    for _ in range(10):
        batch, features, cells = sizes(rng, 3)
        matrix_shape = [4 * cells, features + cells]
        matrix, bias = weights(rng, matrix_shape), weights(rng, [4 * cells])
        if dtype == "uint8":
            # LiteRT's kernel rounds once even in its reference set. From this scale up, that makes no difference.
            scale = rng.uniform(1 / 64, 1 / 16)
            matrix = constant(random_data(rng, matrix_shape, dtype), scale=scale, zero_point=rng.integers(100, 156))
            bias = constant(random_data(rng, [4 * cells], "int32", -9000, 9000), scale=scale / 128)
        model = Model()
        x = model.input([batch, features], **narrow)
        make_state = model.input if state_is_input else state
        inputs = [x, make_state([batch, cells], **narrow), matrix, bias, make_state([batch, cells], **wide)]
        outputs = [Tensor(**encoding) for encoding in (narrow, wide, narrow, gates)]
        model.output(*model.op("LSTM", inputs, outputs, kernel_type="BASIC", fused_activation_function="TANH"))
        check_steps(model, runs(rng, model))


@pytest.mark.parametrize("form", ["float32", "integer"])
def test_state_carries_over_keeps_rows_apart_and_resets(rng, form):
    model = lstm_model(rng, SEQUENCE, form, [2, 6, 5], options={"proj_clip": 0.0}, norm=False)
    (x,), (other,) = runs(rng, model, 2)
    for configuration in configurations():
        session = satu.load(model.build(), **configuration).session()
        (whole,) = session.run(x)
        session.reset()
        halves = [session.run(half)[0] for half in (x[:, :3], x[:, 3:])]
        np.testing.assert_array_equal(np.concatenate(halves, axis=1), whole)
        assert not np.array_equal(session.run(x)[0], whole)
        session.reset()
        (mixed,) = session.run(np.stack([x[0], other[1]]))
        np.testing.assert_array_equal(mixed[0], whole[0])
        assert not np.array_equal(mixed[1], whole[1])


def replace(index, tensor):
    return lambda inputs: inputs.__setitem__(index, tensor)


def rescale(index, scale):
    return lambda inputs: setattr(inputs[index], "scale", scale)


@pytest.mark.parametrize(
    ("form", "edit", "message"),
    [
        ("float32", replace(2, None), "input 2, a gate's matrix, is missing"),
        ("float32", replace(RECURRENT, None), "input 5, a gate's matrix, is missing"),
        ("float32", replace(4, np.ones(3, np.float32)), r"input 4 has shape \[3\]"),
        ("float32", replace(3, np.ones([1, 3], np.float32)), r"input 3: the input matrix has shape \[1,3\]"),
        ("float32", replace(PEEPHOLES, np.ones(1, np.float32)), "input 9: the peephole vector has shape"),
        ("float32", replace(BIASES, np.ones(1, np.int32)), "input 12: the bias cannot be int32"),
        ("float32", replace(CELL_STATE, state([1, 1])), r"input 19 has shape \[1,1\].*batch of 2"),
        ("float32", replace(OUTPUT_STATE, None), "the state is missing"),
        ("int8", rescale(2, float("nan")), "input 2: the input matrix has the scale nan"),
        ("integer", rescale(CELL_STATE, 0.0003), "scale 0.0003, but needs a power of two"),
        ("integer", rescale(OUTPUT_STATE, 0.0), "scale 0"),
    ],
)
def test_invalid_lstm_is_refused(rng, form, edit, message):
    model = lstm_model(rng, SEQUENCE, form, [2, 4, 3], edit, coupled=False)
    refused(model, message, runs(rng, model)[0])


def test_negative_clip_and_another_batch_are_refused(rng):
    model = lstm_model(rng, SEQUENCE, "float32", [2, 4, 3], options={"cell_clip": -1.0})
    refused(model, "the clips are -1", runs(rng, model)[0])
    refused(lstm_model(rng, SEQUENCE, "float32", [2, 4, 3]), "batch of 3", [np.ones([3, 4, 3], np.float32)])


def wide_lstm(rng, shape, cells, cell_power, time_major):
    """A 16x8 model, and the real numbers of its four gates' weights and biases."""
    model = Model()
    x, encoding = model.input(shape, "int16", scale=2 / 32768), {"dtype": "int16", "scale": 1 / 32767}
    matrices = [[weights(rng, [cells, columns], "int8") for _ in range(4)] for columns in (shape[-1], cells)]
    scales = [np.float32(x.scale) * np.float32(w.scale) for w in matrices[0]]
    biases = [constant(np.int64(rng.uniform(-1, 1, cells) / scale), scale=scale) for scale in scales]
    batch = shape[1 if time_major else 0]
    states = [state([batch, cells], **encoding), state([batch, cells], "int16", scale=2.0**cell_power)]
    inputs = [x, *matrices[0], *matrices[1], None, None, None, *biases, None, None, *states, *[None] * 4]
    options = {"fused_activation_function": "TANH", "cell_clip": 1.5, "time_major": time_major}
    model.output(model.op(SEQUENCE, inputs, Tensor([*shape[:-1], cells], **encoding), **options))
    return model, [[t.data * t.scale for t in group] for group in (*matrices, biases)]


@pytest.mark.parametrize("cell_power", [-14, -13, -12, -11, -9])
def test_16x8_lstm_follows_the_real_one(rng, cell_power):
    """LiteRT has no such kernel. The integers are the same everywhere, and near what float64 gives."""
    for _ in range(4):
        (steps, batch, features, cells), time_major = sizes(rng, 4), pick(rng, False, True)
        model, (w, r, b) = wide_lstm(
            rng, sequence_shape(steps, batch, time_major, features), cells, cell_power, time_major
        )
        inputs = [[random_data(rng, model.inputs[0].shape, "int16")] for _ in range(2)]
        session = satu.load(model.build(), backends="reference").session()
        got = check_steps(model, inputs, [session.run(*run) for run in inputs])
        h = c = np.zeros([batch, cells])
        for (x,), (y,) in zip(inputs, got, strict=True):
            for row, out in zip(*(a if time_major else a.swapaxes(0, 1) for a in (x, y)), strict=True):
                admit, keep, update, show = (row * (2 / 32768) @ w[g].T + h @ r[g].T + b[g] for g in range(4))
                c = np.clip(logistic(keep) * c + logistic(admit) * np.tanh(update), -1.5, 1.5)
                h = logistic(show) * np.tanh(c)
                np.testing.assert_allclose(out / 32767, h, atol=max(2e-3, 4 * 2.0**cell_power))
