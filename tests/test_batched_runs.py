"""A batch on a file that fixes it at 1 gives what separate runs give."""

import itertools
import struct

import numpy as np
import pytest

import satu
import satu.lite
from builder import Model, Tensor, constant, ints
from command import ROOT, satu_command, saved_outputs
from graphs import apply, conv, floats, initializer, repeat, variable


def baked_reshape(rng, **fields):
    model = Model()
    x = conv(model, rng, model.input([1, 3, 3, 2], **fields))
    flat = apply(model, "RESHAPE", x, ints(1, 18), shape=[1, 18])
    return model.output(model.op("FULLY_CONNECTED", [flat, floats(rng, 4, 18), None], Tensor([1, 4])))


def one_row(rng, **fields):
    """Any batch infers, and becomes one long row."""
    model = Model()
    flat = apply(model, "RESHAPE", model.input([1, 2, 3], **fields), ints(1, -1), shape=[1, 6])
    return model.output(apply(model, "SOFTMAX", flat, beta=1.0))


def centred(rng, **fields):
    """The output has the batch's shape, but the mean is over everything."""
    model = Model()
    x = model.input([1, 5], **fields)
    return model.output(apply(model, "SUB", x, apply(model, "MEAN", x, ints(0, 1), shape=[1, 1], keep_dims=True)))


def halves(rng):
    """A batch of two has a sample in each half, so nothing mixes, yet the rows are not those of one sample."""
    model = Model()
    rows = apply(model, "RESHAPE", model.input([1, 6]), ints(2, -1), shape=[2, 3])
    return model.output(apply(model, "RESHAPE", apply(model, "SOFTMAX", rows, beta=1.0), ints(-1, 6), shape=[1, 6]))


def divided_by_size(rng):
    model = Model()
    x = model.input([1, 4])
    size = model.op(
        "REDUCE_PROD", [model.op("SHAPE", [x], Tensor([2], "int32"), out_type="INT32"), ints(0)], Tensor([], "int32")
    )
    return model.output(apply(model, "DIV", x, model.op("CAST", [size], Tensor([]))))


def first_row(rng):
    model = Model()
    return model.output(apply(model, "SLICE", model.input([1, 4]), ints(0, 1), ints(1, 2), shape=[1, 2]))


def looped(rng, **fields):
    """Only a run finds the baked shape."""
    model = Model()

    def step(graph, _, x):
        return [apply(graph, "RESHAPE", apply(graph, "TANH", x), ints(1, 4))]

    return model.output(*repeat(model, constant(2, "int32"), [model.input([1, 4], **fields)], step))


def looped_without_shapes(rng):
    """As older converters write it."""
    model = looped(rng)
    model.outputs[0].shape = ()
    return model


def recurrent(rng, **fields):
    model = Model()
    cell = [floats(rng, 3, 4), floats(rng, 3, 3), floats(rng, 3), Tensor([1, 3], variable=True, name="cell")]
    x = model.input([1, 4], **fields)
    return model.output(model.op("RNN", [x, *cell], Tensor([1, 3]), fused_activation_function="TANH"))


def streaming(rng):
    """A total that does not start at zero, a gain that only another signature sets, and a signature that reads."""
    model = Model()
    start = initializer(model)
    start.op("ASSIGN_VARIABLE", [variable(start, "total"), floats(rng, 1, 4)], [])
    start.op("ASSIGN_VARIABLE", [variable(start, "gain"), np.ones((1, 4), np.float32)], [])

    def read(graph, name):
        return graph.op("READ_VARIABLE", [variable(graph, name)], Tensor([1, 4]))

    total = apply(model, "ADD", read(model, "total"), apply(model, "MUL", model.input([1, 4]), read(model, "gain")))
    model.op("ASSIGN_VARIABLE", [variable(model, "total"), total], [])
    tune, peek = model.subgraph(), model.subgraph()
    gain, x = tune.input([1, 4]), peek.input([1, 4])
    tune.op("ASSIGN_VARIABLE", [variable(tune, "gain"), gain], [])
    y = apply(peek, "SUB", read(peek, "total"), x)
    model.signature("tune", {"gain": gain}, {"gain": gain}, tune.output(gain))
    return model.signature("peek", {"x": x}, {"y": y}, peek.output(y)).output(total)


def separately(sessions, *arrays):
    results = [session.run(*(x[i : i + 1] for x in arrays)) for i, session in enumerate(sessions[: len(arrays[0])])]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def assert_equal(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def calls(session, *arrays):
    with session.profile() as steps:
        session.run(*arrays)
    return {step.calls for step in steps}


STATELESS = [baked_reshape, one_row, centred, halves, divided_by_size, first_row, looped, looped_without_shapes]


@pytest.mark.parametrize("backend", ["cpu", "reference", "micro"])
@pytest.mark.parametrize("make", STATELESS)
def test_a_batch_equals_separate_runs(rng, make, backend):
    built = make(rng)
    model = satu.load(built.build(), backends=backend)
    session = model.session()
    for count in (2, 3, 1, 2, 2):
        x = floats(rng, count, *built.inputs[0].shape[1:])
        assert_equal(session.run(x), separately([model.session()] * count, x))


@pytest.mark.parametrize("seed", range(200))
def test_random_moves_never_mix_samples(seed):
    """Operators along any axis, the first included, on small whole numbers, so that sums are exact."""
    rng, model = np.random.default_rng(seed), Model()
    x = model.input([1, 2, 6])
    for _ in range(rng.integers(1, 5)):
        shape, axis = list(x.shape), int(rng.integers(3))
        kind = rng.choice(["RESHAPE", "RESHAPE", "TRANSPOSE", "SUM", "REVERSE_V2", "CUMSUM", "CONCATENATION", "PAD"])
        if kind == "RESHAPE":
            shape = [int(size) for size in rng.permutation([1, shape[0] * shape[1], shape[2]])]
            x = apply(model, "RESHAPE", x, ints(*shape[:axis], -1, *shape[axis + 1 :]), shape=shape)
        elif kind == "TRANSPOSE":
            order = rng.permutation(3)
            x = apply(model, "TRANSPOSE", x, ints(*order), shape=[shape[i] for i in order])
        elif kind == "SUM":
            total = apply(model, "SUM", x, ints(axis), shape=[*shape[:axis], 1, *shape[axis + 1 :]], keep_dims=True)
            x = apply(model, "SUB", x, total)
        elif kind == "CONCATENATION":
            shape[axis] *= 2
            x = apply(model, "CONCATENATION", x, apply(model, "NEG", x), shape=shape, axis=axis)
        elif kind == "PAD":
            shape[axis] += 1
            x = apply(model, "PAD", x, np.int32([[0, i == axis] for i in range(3)]), shape=shape)
        else:
            x = apply(model, str(kind), x, ints(axis) if kind == "REVERSE_V2" else np.int32(axis))
    size = int(np.prod(x.shape))
    loaded = satu.load(model.output(apply(model, "RESHAPE", x, ints(-1, size), shape=[1, size])).build())
    for count in (2, 3, 6):
        data = rng.integers(-9, 10, (count, 2, 6)).astype(np.float32)
        assert_equal(loaded.session().run(data), separately([loaded.session()] * count, data))


@pytest.mark.parametrize("executor", ["linear", "dataflow", "parallel"])
@pytest.mark.parametrize("make", [recurrent, streaming])
def test_each_sample_keeps_its_own_state(rng, make, executor):
    model = satu.load(make(rng).build())
    session, alone = model.session(2, executor=executor), [model.session() for _ in range(4)]
    for count in (1, 3, 3, 2, 1, 4, 4):
        x = floats(rng, count, 4)
        assert_equal(session.run(x), separately(alone, x))
    session.reset()
    assert session.save() == model.session().save()
    assert_equal(session.run(x), separately([model.session() for _ in x], x))


@pytest.mark.parametrize("make, shape", [(baked_reshape, [3, 3, 2]), (looped, [4]), (recurrent, [4])])
def test_an_open_batch_that_does_not_infer_runs_one_by_one(rng, make, shape):
    model = satu.load(make(rng, shape_signature=[-1, *shape]).build())
    session, alone, x = model.session(), [model.session() for _ in range(3)], floats(rng, 3, *shape)
    for _ in range(2):
        assert_equal(session.run(x), separately(alone, x))


def test_an_open_batch_means_what_the_graph_says(rng):
    x = floats(rng, 3, 5)
    (y,) = satu.load(centred(rng, shape_signature=[-1, 5]).build()).session().run(x)
    np.testing.assert_allclose(y, x - x.mean(), atol=1e-6)


def test_samples_that_stay_apart_run_together(rng):
    model = Model()
    x = conv(model, rng, model.input([1, 3, 3, 2]))
    model.output(apply(model, "SOFTMAX", apply(model, "RESHAPE", x, ints(-1, 18), shape=[1, 18]), beta=1.0))
    x = floats(rng, 3, 3, 3, 2)
    assert calls(satu.load(model.build()).session(), x) == {1}
    assert calls(satu.load(baked_reshape(rng).build()).session(), x) == {3}


def test_a_vector_or_an_output_without_a_first_axis_of_one_is_no_batch():
    vector, total = Model(), Model()
    vector.output(apply(vector, "SUM", vector.input([1]), ints(0), keep_dims=True))
    total.output(apply(total, "SUM", total.input([1, 2]), ints(0, 1), shape=[]))
    assert satu.load(vector.build()).session().run([1, 2, 3])[0].tolist() == [6]
    assert satu.load(total.build()).session().run([[1, 2], [3, 4]])[0].tolist() == 10


@pytest.mark.parametrize("fields", [{"shape": []}, {"shape": [1, 2]}, {"shape": [1, 2], "shape_signature": [-1, 2]}])
def test_a_first_axis_that_counts_something_else_is_not_stacked(fields):
    model = Model()
    model.output(model.op("WHERE", [model.input([1, 3], "bool")], Tensor(dtype="int64", **fields)))
    x = np.array([[0, 1, 0], [1, 0, 1]], bool)
    assert_equal(satu.load(model.build()).session().run(x), [np.argwhere(x)])


def test_a_first_axis_of_time_stays_time(rng):
    model = Model()
    cell = [floats(rng, 3, 4), floats(rng, 3, 3), floats(rng, 3), Tensor([1, 3], variable=True)]
    inputs = [model.input([1, 1, 4]), *cell]
    options = {"time_major": True, "fused_activation_function": "TANH"}
    model.output(model.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, Tensor([1, 1, 3]), **options))
    loaded, x = satu.load(model.build()), floats(rng, 5, 1, 4)
    np.testing.assert_allclose(loaded.session().run(x)[0], separately([loaded.session()] * 5, x)[0], atol=1e-6)


def test_cells_that_the_caller_has_resized_take_the_batch_whole(rng):
    session = satu.load(recurrent(rng).build()).session()
    session.state[0].resize((3, 3))
    assert calls(session, floats(rng, 3, 4)) == {1}


def test_other_axes_can_change_and_other_inputs_serve_all(rng):
    model = Model()
    x, offset, scale = model.input([1, 2]), model.input([1, 1]), model.input([1])
    y = apply(model, "MUL", apply(model, "ADD", x, offset), scale)
    model.output(apply(model, "RESHAPE", y, ints(1, -1)), apply(model, "NEG", offset))
    x, offset, scale = floats(rng, 3, 5), floats(rng, 1, 1), floats(rng, 3)
    expected = [(x + offset) * scale[:, None], np.repeat(-offset, 3, 0)]
    assert_equal(satu.load(model.build()).session().run(x, offset, scale), expected)


def test_strings_are_cut_and_stacked():
    model = Model()
    model.output(apply(model, "RESHAPE", model.input([1, 2], "string"), ints(1, 2, 1), shape=[1, 2, 1]))
    session, words = satu.load(model.build()).session(), np.array([[b"a", b""], [b"long", b"er"], [b"", b"z"]], object)
    session.run(words)
    held = session.arena_bytes
    assert session.run(words)[0].tolist() == words[..., None].tolist()
    assert session.arena_bytes == held


def test_samples_whose_outputs_differ_in_shape_are_refused():
    model = Model()
    flat = apply(model, "RESHAPE", model.input([1, 3]), ints(3), shape=[3])
    kept, _ = model.op("UNIQUE", [flat], [Tensor([3]), Tensor([3], "int32")], idx_out_type="INT32")
    model.output(model.op("RESHAPE", [kept, ints(1, -1)], Tensor([1, 3], name="kept")))
    session = satu.load(model.build()).session()
    with pytest.raises(satu.Error, match=r'sample 1 of the batch: output "kept" has the shape \[1, ?2\]'):
        session.run([[1, 2, 3], [4, 4, 5]])
    assert session.run([[1, 1, 3], [4, 5, 5]])[0].tolist() == [[1, 3], [4, 5]]


def test_preparing_gives_the_shapes_of_the_batch(rng):
    session = satu.load(baked_reshape(rng).build()).session()
    for count in (5, 1, 2):
        session.inputs[0].resize((count, 3, 3, 2))
        session.prepare()
        assert session.outputs[0].shape == (count, 4)
        assert "FULLY_CONNECTED" in session.dump("steps")


def test_a_shape_that_suits_no_sample_keeps_its_error(rng):
    with pytest.raises(satu.Error, match=r"^operator 1 \(RESHAPE\)"):
        satu.load(baked_reshape(rng).build()).session().run(floats(rng, 2, 4, 3, 2))


def test_signatures_share_each_samples_state_and_what_no_batch_changes(rng):
    model = satu.load(streaming(rng).build())
    session, alone, x = model.session(), [model.session() for _ in range(3)], floats(rng, 3, 4)
    for signature in (None, "tune", None, "peek"):
        for each in [session, *alone]:
            each.select(signature)
            if signature == "tune":
                each.run(x[:1])
        if signature != "tune":
            assert_equal(session.run(x), separately(alone, x))


def test_samples_draw_different_random_numbers():
    model = Model()
    noise = model.op("RANDOM_UNIFORM", [ints(1, 4)], Tensor([1, 4]), seed=1, seed2=2)
    loaded = satu.load(model.output(apply(model, "ADD", model.input([1, 4]), noise)).build())
    x = np.zeros((3, 4), np.float32)
    assert_equal(loaded.session().run(x), separately([loaded.session()] * 3, x))


@pytest.mark.parametrize("make", [recurrent, streaming])
def test_saved_state_has_every_sample(rng, make):
    model, x = satu.load(make(rng).build()), floats(rng, 5, 4)
    source, target = model.session(), model.session()
    single = source.save()
    source.run(x[:3])
    saved = source.save()
    assert [struct.unpack_from("<I8xI", data, 8) for data in (single, saved)] == [(1, 0), (2, 2)]
    target.run(x)
    before = target.save()
    vast = saved[:20] + b"\xff" * 4 + saved[24:]
    for bad in [*(saved[:size] for size in range(len(saved))), saved + b"\0", vast]:
        with pytest.raises(satu.Error, match="saved state"):
            target.restore(bad)
    assert target.save() == before
    target.restore(saved)
    assert target.save() == saved
    assert_equal(target.run(x), source.run(x))
    target.restore(single)
    assert_equal(target.run(x), model.session().run(x))


def test_the_state_of_a_batch_that_a_release_saved_still_resumes():
    """The sample was saved after one run on `x`. Never write it again."""
    model, x = satu.load(ROOT / "tests/released/streaming.tflite"), np.arange(12, dtype=np.float32).reshape(3, 4)
    resumed, continued = model.session(), model.session()
    resumed.restore((ROOT / "tests/released/state-2.bin").read_bytes())
    continued.run(x)
    assert_equal(resumed.run(x), continued.run(x))


def test_state_can_be_spread_to_all_samples(rng):
    model, x = satu.load(recurrent(rng).build()), floats(rng, 3, 4)
    session, alone = model.session(), [model.session() for _ in x]
    session.run(x)
    for each in [session, *alone]:
        each.state[0].write(x[:1, :3])
    session.spread_state(0)
    assert_equal(session.run(x), separately(alone, x))
    with pytest.raises(satu.Error, match="no state 1"):
        session.spread_state(1)


@pytest.mark.parametrize("everything", [False, True])
def test_a_watcher_sees_each_sample_in_turn(rng, everything):
    model, x = satu.load(recurrent(rng).build()), floats(rng, 3, 4)
    session, alone = model.session(), [model.session() for _ in x]
    for _ in range(2):
        with session.watch(all=everything) as watch:
            (y,) = session.run(x)
        assert_equal([y], separately(alone, x))
        np.testing.assert_allclose(np.concatenate([seen.array for seen in watch]), y, atol=1e-6)


def test_a_cancel_ends_the_batch_and_tears_its_state(rng):
    model = recurrent(rng)
    model.outputs = [model.op("Stop", model.outputs, Tensor([1, 3]), custom=b"")]
    turns = itertools.count()

    def run(call):
        call.outputs[0].write(call.inputs[0].read())
        if next(turns) == 1:
            session.cancel()

    session = satu.load(model.build(), custom_ops=[satu.CustomOp("Stop", run=run)]).session()
    with pytest.raises(satu.Error) as caught:
        session.run(floats(rng, 50, 4))
    assert (caught.value.status, next(turns)) == (satu.Status.CANCELLED, 2)
    with pytest.raises(satu.Error, match="partly updated"):
        session.invoke()
    session.reset()
    session.invoke()


def test_a_time_limit_is_for_the_whole_batch(rng):
    session = satu.load(one_row(rng).build()).session()
    session.timeout = 1e-3
    with pytest.raises(satu.Error) as caught:
        session.run(np.zeros((2_000_000, 2, 3), np.float32))
    assert caught.value.status == satu.Status.TIMED_OUT


def test_the_memory_limit_counts_each_samples_state(rng):
    model, x = satu.load(recurrent(rng).build()), floats(rng, 1000, 4)
    session = model.session(memory_limit=100_000)
    with pytest.raises(satu.Error, match="memory limit"):
        session.run(x)
    assert_equal(session.run(x[:3]), model.session().run(x[:3]))


def test_the_interpreter_refuses_the_state_of_a_batch(rng):
    with pytest.raises(satu.Error, match="micro backend keeps the state of one sample"):
        satu.load(recurrent(rng).build(), backends="micro").session().run(floats(rng, 2, 4))


def test_the_command_takes_a_batch(rng, tmp_path):
    data, x = baked_reshape(rng).build(), floats(rng, 3, 3, 3, 2)
    (tmp_path / "model.tflite").write_bytes(data)
    np.save(tmp_path / "x.npy", x)
    satu_command("run", tmp_path / "model.tflite", tmp_path / "x.npy", "-o", tmp_path / "out")
    assert_equal(saved_outputs(tmp_path / "out"), separately([satu.load(data).session()] * 3, x))
    for command in ("diff", "profile"):
        satu_command(command, tmp_path / "model.tflite", tmp_path / "x.npy")


def test_litert_programs_reset_and_preserve_every_sample(rng):
    model, x = recurrent(rng), floats(rng, 3, 4)
    inner = model.add(model.outputs[0])
    model.outputs = [apply(model, "NEG", model.outputs[0])]
    interpreter = satu.lite.Interpreter(model_content=model.build(), experimental_preserve_all_tensors=True)
    given, taken = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
    interpreter.resize_tensor_input(given, x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(given, x)
    (expected,) = separately([satu.load(model.build()).session() for _ in x], x)
    for _ in range(2):
        interpreter.invoke()
        np.testing.assert_array_equal(interpreter.get_tensor(taken), expected)
        np.testing.assert_allclose(interpreter.get_tensor(inner), -expected, atol=1e-6)
        interpreter.reset_all_variables()
