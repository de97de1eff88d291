"""State: it carries over, belongs to a session, is shared by signatures, and can be reset, saved and restored."""

import struct

import numpy as np
import pytest

import satu
from builder import Model, Tensor, constant, ints
from command import ROOT
from graphs import apply, floats, initializer, variable
from oracle import assert_same, check_steps, invoke, litert, random_data, refused


def stateful(rng):
    """Has every kind of state: a variable that grows, a table, a recurrent cell and a random generator."""
    model = Model()

    def table(graph):
        return graph.op("HASHTABLE", [], Tensor([1], "resource"), table_id=9, key_dtype="INT64", value_dtype="STRING")

    start = initializer(model)
    start.op("ASSIGN_VARIABLE", [variable(start, "history"), floats(rng, 1, 4)], [])
    start.op("HASHTABLE_IMPORT", [table(start), np.arange(2), constant([b"no", b"yes"], "string")], [])
    x, handle = model.input([1, 4]), variable(model, "history")
    history = apply(model, "CONCATENATION", model.op("READ_VARIABLE", [handle], Tensor([1, 4])), x, axis=0)
    model.op("ASSIGN_VARIABLE", [handle, history], [])
    cell = [x, floats(rng, 3, 4), floats(rng, 3, 3), floats(rng, 3), Tensor([1, 3], variable=True, name="cell")]
    word = model.op("HASHTABLE_FIND", [table(model), np.array([1]), constant([b"?"], "string")], Tensor([1], "string"))
    noise = model.op("RANDOM_UNIFORM", [ints(3)], Tensor([3]), seed=1, seed2=2)
    return model.output(history, model.op("RNN", cell, Tensor([1, 3]), fused_activation_function="TANH"), word, noise)


@pytest.fixture
def model(rng):
    return satu.load(stateful(rng).build())


def play(session, count=3):
    """The outputs of some runs on fixed inputs, in a form that `==` compares."""
    inputs = np.linspace(-1, 1, 4 * count, dtype=np.float32).reshape(count, 1, 4)
    return [[output.tolist() for output in session.run(x)] for x in inputs]


def test_state_carries_over(rng):
    data, runs = stateful(rng).build(), [[floats(rng, 1, 4)] for _ in range(4)]
    interpreter = litert(data)
    expected = [invoke(interpreter, run) for run in runs]
    for before, after, (x,) in zip(expected, expected[1:], runs[1:], strict=False):
        after[0] = np.vstack([before[0], x])  # LiteRT keeps reading a variable at the shape in the file.
    check_steps(data, runs, expected, micro=False)  # It has no hash tables.


def test_sessions_do_not_share_state(model):
    first, second = model.session(), model.session()
    assert play(first) == play(second) != play(first)


def test_reset_returns_to_the_start(model):
    session = model.session()
    first = play(session)
    session.reset()
    assert play(session) == first


@pytest.mark.parametrize("runs_before", [0, 2])
@pytest.mark.parametrize("runs_of_target", [0, 5])
def test_saved_state_resumes_in_any_session(model, runs_before, runs_of_target):
    source, target = model.session(), model.session()
    play(source, runs_before)
    saved = source.save()
    play(target, runs_of_target)
    target.restore(saved)
    assert play(target) == play(source)


def test_the_saved_form_is_as_documented():
    model = Model()
    model.op("ASSIGN_VARIABLE", [variable(model, "v"), model.input([2], "int16")], [])
    session = satu.load(model.build()).session()
    data, fingerprint = model.build(), 2166136261
    for byte in [len(data), *data]:
        fingerprint = (fingerprint ^ byte) * 16777619 % 2**32
    header = b"SATUSTAT" + struct.pack("<IIII", 1, 1, fingerprint, 0)
    assert session.save() == header + struct.pack("<ii8qQ", 0, -1, *[0] * 8, 0)
    session.run([5, -6])
    assert session.save() == header + struct.pack("<ii8qQ2h", 6, 1, 2, *[0] * 7, 4, 5, -6)


def test_state_that_a_release_saved_still_resumes():
    """The sample was saved after `play(session, 2)`. Never write it again."""
    model = satu.load(ROOT / "tests/released/stateful.tflite")
    resumed, continued, x = model.session(), model.session(), np.ones((1, 4), np.float32)
    resumed.restore((ROOT / "tests/released/state-1.bin").read_bytes())
    play(continued, 2)
    (history, cell, word, noise), expected = resumed.run(x), continued.run(x)
    assert (history.tolist(), word.tolist(), noise.tolist()) == tuple(expected[i].tolist() for i in (0, 2, 3))
    assert history.shape == (4, 4)
    np.testing.assert_allclose(cell, expected[1], atol=1e-5)


def test_a_failed_restore_changes_nothing(model):
    session = model.session()
    early = session.save()
    play(session)
    before = session.save()
    foreign = satu.load(Model().output(ints(1)).build()).session().save()
    for bad in [*(early[:size] for size in range(len(early))), early + b"\0", foreign]:
        with pytest.raises(satu.Error, match="saved state"):
            session.restore(bad)
    with pytest.raises(satu.Error, match="later release"):
        session.restore(early[:8] + b"\3" + early[9:])
    assert session.save() == before


def test_corrupt_saved_state_never_outlasts_a_good_restore(model, rng):
    session = model.session()
    good, failures = session.save(), 0
    wanted = play(session)
    for _ in range(1000):
        bad = bytearray(good)
        bad[rng.integers(len(bad))] = rng.choice([0, 1, 2, 7, 16, 255])
        try:
            session.restore(bad)
            play(session, 1)
        except satu.Error:
            failures += 1
    session.restore(good)
    assert failures > 0
    assert play(session) == wanted


def test_state_can_be_listed_read_and_written(model):
    session = model.session()
    named = {tensor.name: tensor for tensor in session.state}
    first = session.run(np.ones((1, 4), np.float32))
    assert_same(named["cell"].read(), first[1])
    named["cell"].write(np.zeros((1, 3), np.float32))
    named["history"].write(np.zeros((7, 4), np.float32))
    second = session.run(np.ones((1, 4), np.float32))
    assert second[0].shape == (8, 4)
    assert_same(second[1], first[1])
    with pytest.raises(satu.Error, match="cannot be written"):
        named["table keys"].write([3, 4])


def test_a_variable_tensor_starts_from_its_data_or_its_zero_point():
    cells = [constant(ints(4, 5), variable=True), Tensor([2], "int8", 0.5, -3, variable=True)]
    session = satu.load(Model().output(*cells).build()).session()
    assert [output.tolist() for output in session.run()] == [[4, 5], [-3, -3]]
    session.state[0].write(ints(9))
    session.state[1].resize([3])
    assert [output.tolist() for output in session.run()] == [[9], [-3, -3, -3]]
    session.reset()
    assert [output.tolist() for output in session.run()] == [[4, 5], [-3, -3, -3]]


def test_a_variable_read_before_it_is_assigned_is_named():
    model = Model()
    model.output(model.op("READ_VARIABLE", [variable(model, "late")], Tensor([1])))
    refused(model, r'operator 1 \(READ_VARIABLE\): the variable "late" is read before')


def test_signatures_share_state_and_keep_their_own_tensors():
    model = Model()
    start = initializer(model)
    start.op("ASSIGN_VARIABLE", [variable(start, "total"), ints(100)], [])
    for graph, key, name in ((model, "add", "ADD"), (model.subgraph(), "scale", "MUL")):
        x, handle = graph.input([1], "int32"), variable(graph, "total")
        total = apply(graph, name, graph.op("READ_VARIABLE", [handle], Tensor([1], "int32")), x)
        graph.op("ASSIGN_VARIABLE", [handle, total], [])
        graph.output(x, total)
        model.signature(key, {"by": x}, {"total": total, "echo": x}, graph)
    loaded = satu.load(model.build())
    assert list(loaded.signatures) == ["add", "scale"]
    session = loaded.session(signature="scale")
    assert session.run(by=[2])["total"].tolist() == [200]
    session.select("add")
    assert session.run(by=[1, 2])["total"].tolist() == [201, 202]
    session.select("scale")
    session.invoke()
    assert session.outputs[1].read().tolist() == [402, 404]
    session.reset()
    session.select(None)
    assert session.run(by=[1])["total"].tolist() == [101]
    with pytest.raises(satu.Error, match='no signature "sub": the model has "add", "scale"'):
        session.select("sub")


def int8_lstm(rng):
    """Batch-major, with 4 features and 3 cells."""
    model = Model()
    x, encoding = model.input([2, 3, 4], "int8", scale=0.02), {"scale": 1 / 128, "zero_point": -2}
    weights = [constant(random_data(rng, [3, n], "int8", -127), scale=0.005) for n in [4] * 4 + [3] * 4]
    biases = [constant(random_data(rng, [3], "int32", -999, 999), scale=0.0001) for _ in range(4)]
    state = [Tensor([2, 3], "int8", variable=True, **encoding), Tensor([2, 3], "int16", 2**-11, variable=True)]
    inputs = [x, *weights, *[None] * 3, *biases, None, None, *state, *[None] * 4]
    options = {"intermediates": [*(Tensor([0], "int16", 2**-12) for _ in range(4)), Tensor([0], "int8", **encoding)]}
    output = Tensor([2, 3, 3], "int8", **encoding)
    model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, output, fused_activation_function="TANH", **options)
    return model.output(output).build()


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_an_lstm_streams(rng, backend):
    session = satu.load(int8_lstm(rng), backends=backend).session()
    x = random_data(rng, [2, 6, 4], "int8")
    halves = np.concatenate([session.run(x[:, :3])[0], session.run(x[:, 3:])[0]], axis=1)
    assert len(np.unique(halves)) > 10
    session.reset()
    assert_same(session.run(x)[0], halves)

    session.reset()
    pieces = [session.run(x[:, :1])[0], session.run(x[:, 1:])[0]]  # A resize keeps the state.
    assert_same(np.concatenate(pieces, axis=1), halves)

    session.reset()
    assert_same(session.run(np.stack([x[0], ~x[1]]))[0][0], halves[0])

    for cell in session.state:
        cell.resize([1, 3])
    assert_same(session.run(x[1:])[0], halves[1:])
