"""Recurrent layers learn, as loops, as fused operators and as converters unroll them, and are written back."""

import numpy as np
import pytest
from test_batches import alone, runs_in_turn
from test_gradients import check_differences
from train_cases import same_bytes

import satu
from builder import Model, Tensor, constant, ints
from flex import flex
from gradient_cases import Case
from graphs import apply, repeat
from oracle import assert_same, pick, run_litert

STEPS, DEPTH = 4, 3


def exported(trainer, folder):
    trainer.export(folder / "trained")
    return (folder / "trained").read_bytes()


def check_training(data, x, rng, folder, group=1, **options):
    """Outputs are those of inference, gradients those of finite differences, and the file has what was learnt."""
    trainer = satu.Trainer(data, batch_size=len(x), optimizer="none", **options)
    assert_same(trainer.predict(x)[0], alone(data, x, group))
    y = rng.uniform(-1, 1, trainer.predict(x)[0].shape)
    trainer.step(x, y)
    check_differences(rng, trainer, lambda: np.mean((trainer.predict(x)[0].astype(np.float64) - y) ** 2), probes=2)
    trainer = satu.Trainer(data, batch_size=len(x), learning_rate=0.02, **options)
    trainer.step(x, y)
    trained = exported(trainer, folder)
    assert np.abs(alone(trained, x, group) - alone(data, x, group)).max() > 1e-3
    assert_same(alone(trained, x, group), trainer.predict(x)[0])
    return trainer, trained


def drawn(rng, *shape, name=None):
    return constant(rng.uniform(-0.6, 0.6, shape), "float32", name=name)


def add_loop(model, x, layer, store="splice", limit=None, passed=False):
    """state = tanh(W x + R state + bias) along x, which is [time, batch, depth]. `layer` has the three constants.

    `store` is how the states are collected. `limit` is an int32 tensor that counts the steps, and with `passed` R is
    an input of the loop.
    """
    whole, row = x.shape, x.shape[1:]
    test, body = model.subgraph(), model.subgraph()
    carried = [np.int32(0), np.zeros(row, "f"), np.zeros(whole, "f"), x, limit or np.int32(whole[0]), layer[1]]

    def ports():
        kinds = [([], "int32"), (row,), (whole,), (whole,), ([], "int32"), ([DEPTH, DEPTH],)]
        return kinds[: 5 + passed]

    def op(name, *inputs, shape=row, dtype="float32", **options):
        return body.op(name, inputs, Tensor(shape, dtype), **options)

    def listed(first, *rest):
        first = op("RESHAPE", first, ints(1), shape=[1], dtype="int32")
        return op("CONCATENATION", first, ints(*rest), shape=[3], dtype="int32", axis=0)

    inputs = [test.input(*kind) for kind in ports()]
    test.output(test.op("LESS", [inputs[0], inputs[4]], Tensor([], "bool")))
    time, state, states, rows, *rest = (body.input(*kind) for kind in ports())
    later = op("ADD", time, np.int32(1), shape=[], dtype="int32")
    sums = op("FULLY_CONNECTED", op("GATHER", rows, time, axis=0), layer[0], layer[2])
    state = op("TANH", op("ADD", sums, op("FULLY_CONNECTED", state, rest[1] if passed else layer[1], None)))
    item = op("RESHAPE", state, ints(1, *row), shape=[1, *row])
    if store == "splice":
        before = op("SLICE", states, ints(0, 0, 0), listed(time, -1, -1), shape=whole)
        after = op("SLICE", states, listed(later, 0, 0), ints(-1, -1, -1), shape=whole)
        before.shape_signature = after.shape_signature = [-1, *row]
        states = op("CONCATENATION", before, item, after, shape=whole, axis=0)
    else:
        at = listed(time, 0, 0) if store == "update" else ints(1, 0, 0)
        states = op("DYNAMIC_UPDATE_SLICE", states, item, at, shape=whole)
    body.output(later, state, states, rows, *rest)
    results = [Tensor(*kind) for kind in ports()]
    model.op("WHILE", carried[: 5 + passed], results, cond_subgraph_index=test.index, body_subgraph_index=body.index)
    return results[2]


def loop_layer(rng, name="loop"):
    return [drawn(rng, DEPTH, DEPTH, name=f"{name}/{part}") for part in "wr"] + [drawn(rng, DEPTH, name=f"{name}/bias")]


def looping(rng, *layers, batch=1, steps=STEPS, count=None, **options):
    """Loops between two dense layers. `count` makes their limit from the model and their first input."""
    model = Model()

    def swap(x):
        shape = [x.shape[1], x.shape[0], DEPTH]
        if batch == 1:  # As converters write it.
            return model.op("RESHAPE", [x, ints(*shape)], Tensor(shape))
        return model.op("TRANSPOSE", [x, ints(1, 0, 2)], Tensor(shape))

    def dense(x, name):
        layer = [drawn(rng, DEPTH, DEPTH, name=name), None]
        return model.op("FULLY_CONNECTED", [x, *layer], Tensor(x.shape), keep_num_dims=True)

    x = swap(dense(model.input([batch, steps, DEPTH]), "first"))
    limit = count(model, x) if count else None
    for layer in layers or [loop_layer(rng)]:
        x = add_loop(model, x, layer, limit=limit, **options)
    return model.output(dense(swap(x), "last")).build()


def sequences(rng, count=4, steps=STEPS):
    return rng.normal(size=(count, steps, DEPTH)).astype(np.float32)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize(("store", "passed"), [("splice", False), ("update", True), ("one row", False)])
def test_a_loop_learns(store, passed, batch, rng, tmp_path):
    data, x = looping(rng, batch=batch, store=store, passed=passed), sequences(rng)
    trainer, trained = check_training(data, x, rng, tmp_path, batch)
    assert sorted(trainer.weight_names) == ["first", "last", "loop/bias", "loop/r", "loop/w"]
    assert len(trained) == len(data)
    assert_same(run_litert(trained, [x[:batch]])[0], trainer.predict(x)[0][:batch])


@pytest.mark.parametrize("store", ["splice", "update"])
def test_a_long_loop_for_one_sample_runs_on_the_whole_batch(store, rng, tmp_path):
    assert not runs_in_turn(looping(rng, steps=300, store=store), sequences(rng, 4, 300), tmp_path)


def test_transposes_that_were_merged_into_reshapes_are_found(rng, tmp_path):
    model = Model()
    x = model.op("RESHAPE", [model.input([1, STEPS * DEPTH]), ints(STEPS, 1, DEPTH)], Tensor([STEPS, 1, DEPTH]))
    x = model.op("RESHAPE", [add_loop(model, x, loop_layer(rng)), ints(1, STEPS * DEPTH)], Tensor([1, STEPS * DEPTH]))
    data, x = model.output(x).build(), sequences(rng).reshape(4, -1)
    check_training(data, x, rng, tmp_path)
    assert not runs_in_turn(data, x, tmp_path)


def test_the_steps_may_follow_from_a_shape(rng, tmp_path):
    def count(model, x):
        shape = model.op("SHAPE", [x], Tensor([3], "int32"), out_type="INT32")
        return model.op("GATHER", [shape, np.int32(0)], Tensor([], "int32"), axis=0)

    check_training(looping(rng, count=count), sequences(rng), rng, tmp_path)


@pytest.mark.parametrize("layers", [None, 1])
@pytest.mark.parametrize("store", ["each", "one", "push"])
def test_a_loop_with_tensor_lists_learns_at_an_open_batch(store, layers, rng, tmp_path):
    """With "one", every step sets the same item, and the others stay zeros."""
    model, item = Model(), ints(-1, DEPTH)

    def listed(graph, name, *inputs):
        return flex(graph, name, inputs, Tensor([], "list of float32"))

    def step(graph, time, state, rows, states):
        row = flex(graph, "TensorListGetItem", [rows, time, item], Tensor([1, DEPTH]))
        state = apply(graph, "FULLY_CONNECTED", apply(graph, "ADD", state, row), drawn(rng, DEPTH, DEPTH), None)
        state = apply(graph, "TANH", state)
        if store == "push":
            return [state, rows, listed(graph, "TensorListPushBack", states, state)]
        return [
            state,
            rows,
            listed(graph, "TensorListSetItem", states, time if store == "each" else np.int32(1), state),
        ]

    def swap(x):
        return model.op("TRANSPOSE", [x, ints(1, 0, 2)], Tensor())

    def dense(x):
        return model.op("FULLY_CONNECTED", [x, drawn(rng, DEPTH, DEPTH), None], Tensor(), keep_num_dims=True)

    x = swap(dense(model.input([1, STEPS, DEPTH], shape_signature=[-1, STEPS, DEPTH])))
    empty = listed(model, "EmptyTensorList" if store == "push" else "TensorListReserve", item, np.int32(STEPS))
    start = [model.op("MEAN", [x, ints(0)], Tensor([1, DEPTH])), listed(model, "TensorListFromTensor", x, item), empty]
    states = repeat(model, constant(np.int32(STEPS)), start, step)[2]
    data = model.output(dense(swap(flex(model, "TensorListStack", [states, item], Tensor())))).build()
    trainer, _ = check_training(data, sequences(rng), rng, tmp_path, layers=layers)
    assert len(trainer.weights) == (layers or 3)
    assert not runs_in_turn(data, sequences(rng), tmp_path)


def test_a_loop_is_one_layer(rng, tmp_path):
    data = looping(rng, loop_layer(rng, "lower"), loop_layer(rng, "upper"))
    upper, lower = ([f"{name}/{part}" for part in ("w", "bias", "r")] for name in ("upper", "lower"))
    assert satu.Trainer(data, layers=2).weight_names == [*upper, "last"]
    trainer, _ = check_training(data, sequences(rng), rng, tmp_path, layers=["lower/r"])
    assert trainer.weight_names == lower
    trainer.save(tmp_path / "checkpoint")
    with pytest.raises(satu.Error, match="other layers"):
        satu.Trainer(data, layers=["upper/r"]).restore(tmp_path / "checkpoint")


def test_a_checkpoint_from_before_loops_learnt_opens_whole(rng, tmp_path):
    data, path = looping(rng, loop_layer(rng, "loop")), tmp_path / "checkpoint"
    later = satu.Trainer(data)
    earlier = satu.Trainer(data, layers=[name for name in later.weight_names if not name.startswith("loop/")])
    earlier.fit(sequences(rng, 7), sequences(rng, 7), 1, checkpoint=path)
    want = dict(zip(later.weight_names, later.weights, strict=True)) | dict(
        zip(earlier.weight_names, earlier.weights, strict=True)
    )
    path.write_bytes(path.read_bytes().replace(b"SATUCKPT\2", b"SATUCKPT\1"))
    later.restore(path)
    assert same_bytes(later.weights, list(want.values()))
    assert [epoch.loss for epoch in later.history] == [earlier.history[0].loss]


def test_a_loop_resumes_and_caches_features(rng, tmp_path):
    data, x, y = looping(rng), sequences(rng, 7), sequences(rng, 7)
    whole, first, second, cached = (satu.Trainer(data, batch_size=3, layers=2) for _ in range(4))
    whole.fit(x, y, 2)
    first.fit(x, y, 1, checkpoint=tmp_path / "checkpoint")
    second.restore(tmp_path / "checkpoint")
    second.fit(x, y, 2)
    assert same_bytes(second.weights, whole.weights)
    np.testing.assert_allclose(
        np.array(cached.fit(x, y, 2, cache_features=True))[:, 0], np.array(whole.history)[:, 0], 1e-5
    )


def test_merged_constants_of_a_body_become_new_tensors(rng, tmp_path):
    zeros = constant(np.zeros((DEPTH, DEPTH), "f"))
    data = looping(rng, [zeros, zeros, drawn(rng, DEPTH)], loop_layer(rng))
    x = sequences(rng)
    trainer, trained = check_training(data, x, rng, tmp_path)
    assert len(trained) > len(data)
    assert_same(run_litert(trained, [x[:1]])[0], trainer.predict(x)[0][:1])


def test_a_layer_that_two_loops_apply_stays_one(rng):
    layer = loop_layer(rng)
    other = [constant(np.nextafter(tensor.data, 1)) for tensor in layer]
    x, y, gradients = sequences(rng), sequences(rng), []
    for second in (layer, other):
        trainer = satu.Trainer(looping(np.random.default_rng(0), layer, second), batch_size=4, optimizer="none")
        trainer.step(x, y)
        gradients.append(trainer.gradients)
    tied, apart = gradients
    for i in (1, 2, 3):
        assert_same(tied[i], apart[i] + apart[i + 3])
        assert same_bytes([tied[i]], [tied[i + 3]])


@pytest.mark.parametrize("batch", [1, 2])
def test_a_bias_that_was_folded_into_the_first_step_stays_one(batch, rng):
    c, bias = Case(rng, False), rng.uniform(-1, 1, 6).astype(np.float32)
    x = c.op("FULLY_CONNECTED", c.model.input([batch, 3]), c.weights(3, 3), None)
    x = c.op("TANH", c.op("ADD", x, np.tile(bias[3:], (batch, 1))))
    trainer = satu.Trainer(c.model.output(c.op("FULLY_CONNECTED", x, c.weights(6, 3), bias)).build(), batch_size=4)
    trainer.fit(c.weights(8, 3), c.weights(8, 6), 2)
    _, part, _, whole = trainer.weights
    assert (whole != bias).all()
    assert same_bytes(part, [whole[3:]] * batch)


def test_a_bias_of_zeros_is_one_for_each_filter(rng):
    c, zeros, shared = Case(rng, False), constant(np.zeros(3, "f")), drawn(rng, 3, 3)
    x = c.model.input([1, 3])
    for matrix in (shared, shared, drawn(rng, 3, 3)):
        x = c.op("FULLY_CONNECTED", c.op("TANH", x), matrix, zeros)
    trainer = satu.Trainer(c.model.output(x).build(), batch_size=4, optimizer="sgd")
    trainer.step(c.weights(4, 3), c.weights(4, 3))
    _, first, second, _, other = trainer.weights
    assert first.all()
    assert same_bytes([first], [second])
    assert (first != other).all()


def test_float16_weights_in_nested_loops_learn(rng, tmp_path):
    model = Model()

    def inner(graph, _, x):
        half = constant(rng.uniform(-1, 1, (DEPTH, DEPTH)), "float16")
        matrix = graph.op("DEQUANTIZE", [half], Tensor([DEPTH, DEPTH]))
        return [apply(graph, "TANH", apply(graph, "FULLY_CONNECTED", x, matrix, None))]

    def outer(graph, _, x):
        return repeat(model, constant(np.int32(2)), [x], inner, graph)

    data = model.output(*repeat(model, constant(np.int32(2)), [model.input([1, DEPTH])], outer)).build()
    x = sequences(rng)[:, 0]
    trainer, trained = check_training(data, x, rng, tmp_path)
    assert_same(run_litert(trained, [x[:1]])[0], trainer.predict(x)[0][:1])


def test_a_loop_that_cannot_be_unrolled_is_refused_by_name(rng, tmp_path):
    def from_data(model, x):
        sign = model.op("GREATER", [model.op("SUM", [x, ints(0, 1, 2)], Tensor([])), np.float32(0)], Tensor([], "bool"))
        return model.op("SELECT_V2", [sign, np.int32(2), np.int32(3)], Tensor([], "int32"))

    data = looping(rng, count=from_data)
    for layers in (None, 2, ["first"]):
        with pytest.raises(satu.Error, match=r"operator 5 \(WHILE\): its number of steps depends on data, so only"):
            satu.Trainer(data, layers=layers)
    check_training(data, sequences(rng), rng, tmp_path, layers=1)
    with pytest.raises(satu.Error, match=r"operator 2 \(WHILE\).* limit of 65536 operators"):
        satu.Trainer(looping(rng, count=lambda *_: constant(np.int32(2**31 - 1)), store="one row", steps=20_000))


def test_a_quantized_loop_stays_frozen(rng):
    layer = loop_layer(rng)
    layer[0] = constant(rng.integers(-127, 128, (DEPTH, DEPTH)), "int8", scale=0.01)
    assert satu.Trainer(looping(rng, layer), layers=1).weight_names == ["last"]
    with pytest.raises(satu.Error, match="the last 3 layers are to learn, but only 2 have float weights"):
        satu.Trainer(looping(rng, layer), layers=3)


def test_zeros_that_a_loop_only_selects_are_no_weights(rng):
    model = Model()
    test, body = model.subgraph(), model.subgraph()
    kinds = [([], "int32"), ([1, 3],), ([1, 3],)]
    time, _, _ = (test.input(*kind) for kind in kinds)
    test.output(test.op("LESS", [time, np.int32(2)], Tensor([], "bool")))
    time, state, zeros = (body.input(*kind) for kind in kinds)
    state = body.op("FULLY_CONNECTED", [state, drawn(rng, 3, 3, name="w"), None], Tensor([1, 3]))
    state = body.op("SELECT_V2", [np.array([True, False, True]), state, zeros], Tensor([1, 3]))
    body.output(body.op("ADD", [time, np.int32(1)], Tensor([], "int32")), state, zeros)
    inputs, results = [np.int32(0), model.input([1, 3]), np.zeros((1, 3), "f")], [Tensor(*kind) for kind in kinds]
    model.op("WHILE", inputs, results, cond_subgraph_index=1, body_subgraph_index=2)
    assert satu.Trainer(model.output(results[1]).build()).weight_names == ["w"]


@pytest.mark.parametrize("dilated", [False, True])
def test_a_bias_that_is_added_later_learns_only_there(dilated, rng):
    c, blocks, margins = Case(rng, False), ints(2, 2), np.zeros((2, 2), np.int32)
    x, window = c.model.input([1, 6, 6, 2]), {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    x = c.op("SPACE_TO_BATCH_ND", x, blocks, margins) if dilated else x
    x = c.op("CONV_2D", x, c.weights(3, 2, 2, 2), np.zeros(3, "f"), **window)
    x = c.op("BATCH_TO_SPACE_ND", x, blocks, margins) if dilated else c.op("RESHAPE", x, ints(1, 36, 3))
    trainer = satu.Trainer(c.model.output(c.op("ADD", x, c.weights(3))).build(), batch_size=4)
    x, before = c.weights(4, 6, 6, 2), trainer.weights
    trainer.step(x, trainer.predict(x)[0] + 1)
    assert [(new != old).any() for new, old in zip(trainer.weights, before, strict=True)] == [True, False, True]


def lstm_direction(rng, width, diagonal=False):
    """The 17 weights, a maker of one tensor for each gate, and the number of cells."""
    coupled, peephole, projection = rng.random(3) < 0.5
    cells = 4 if projection and not diagonal else width

    def gates(*shape, wanted=True):
        return [drawn(rng, *shape) if wanted and (gate or not coupled) else None for gate in range(4)]

    recurrent = gates(cells) if diagonal else gates(cells, width)
    last = [drawn(rng, width, cells), pick(rng, None, drawn(rng, width))] if projection else [None, None]
    return [*gates(cells, DEPTH), *recurrent, *gates(cells, wanted=peephole)[:3], *gates(cells), *last], gates, cells


def fused_inputs(name, x, batch, width, rng):
    """All but the first, and the options."""

    def state(size):
        start = pick(rng, None, None, rng.uniform(-1, 1, (batch, size)).astype(np.float32))
        return Tensor([batch, size], variable=True) if start is None else constant(start, variable=True)

    both, aux = name.startswith("BIDI"), pick(rng, None, "weighted", "backward")
    if name == "GRU":
        layer = [[drawn(rng, 3 * width, size), pick(rng, None, drawn(rng, 3 * width))] for size in (DEPTH, width)]
        return [*layer[0], *layer[1], drawn(rng, batch, width)], {"return_sequences": pick(rng, False, True)}
    options = {"fused_activation_function": pick(rng, "TANH", "TANH", "NONE", "RELU6")}
    if name.endswith("RNN"):
        layers = [[drawn(rng, width, DEPTH), drawn(rng, width, width), drawn(rng, width), state(width)] for _ in "fb"]
        extra = [x if aux else None] + [drawn(rng, width, DEPTH) if aux == "weighted" else None for _ in "fb"]
        return (layers[0] + layers[1] + extra if both else layers[0]), options
    options |= {"cell_clip": pick(rng, 0.0, 0.5), "proj_clip": pick(rng, 0.0, 0.5)}
    layers = [lstm_direction(rng, width, name.startswith("UNI") and rng.random() < 0.3) for _ in range(1 + both)]
    inputs = [tensor for weights, *_ in layers for tensor in weights]
    inputs += [state(size) for *_, cells in layers for size in (width, cells)]
    if not both:
        return inputs + layers[0][1](layers[0][2], wanted=pick(rng, False, True)), options
    inputs.append(x if aux else None)
    return inputs + [t for _, gates, cells in layers for t in gates(cells, DEPTH, wanted=aux == "weighted")], options


@pytest.mark.parametrize(
    "name",
    [
        f"{form}{kind}"
        for kind in ("LSTM", "RNN")
        for form in ("", "UNIDIRECTIONAL_SEQUENCE_", "BIDIRECTIONAL_SEQUENCE_")
    ]
    + ["GRU"],
)
def test_a_fused_operator_learns(name, rng, tmp_path):
    for _ in range(8):
        c, batch, sequence = Case(rng, name == "GRU"), pick(rng, 1, 2), name not in ("LSTM", "RNN")
        shape, time_major = [STEPS, DEPTH] if sequence else [DEPTH], sequence and pick(rng, False, True)
        x = c.op("FULLY_CONNECTED", c.model.input([batch, *shape]), c.weights(DEPTH, DEPTH), None, keep_num_dims=True)
        x = c.op("TRANSPOSE", x, ints(1, 0, 2)) if time_major else x
        inputs, options = fused_inputs(name, x, batch, 5, rng)
        options |= {"time_major": time_major} if sequence else {}
        options |= {"merge_outputs": pick(rng, False, True)} if name.startswith("BIDI") else {}
        outputs = [Tensor() for _ in range(1 + (options.get("merge_outputs") is False))]
        c.model.op(name, [x, *inputs], outputs, **options)
        y = c.op("SUB", *outputs) if len(outputs) == 2 else outputs[0]
        data = c.model.output(c.op("TRANSPOSE", y, ints(1, 0, 2)) if time_major else y).build()
        trainer, _ = check_training(data, c.weights(4, *shape), rng, tmp_path, batch)
        weights = [t for t in inputs if t is not None and t.data is not None and not t.variable]
        assert len(trainer.weights) == 1 + len(weights) - (name == "GRU")


def test_a_state_that_two_operators_share_is_refused(rng):
    c, state = Case(rng, False), Tensor([1, 3], variable=True)
    x = c.model.input([1, 3])
    for _ in range(2):
        x = c.op("RNN", x, c.weights(3, 3), c.weights(3, 3), c.weights(3), state)
    with pytest.raises(satu.Error, match=r"operator 0 \(RNN\).*other operators use its state"):
        satu.Trainer(c.model.output(x).build())
