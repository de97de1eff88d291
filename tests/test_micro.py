"""`--backend micro` and `inspect --target`. The operators run on the interpreter in every test that uses the oracle."""

import numpy as np
import pytest

import satu
from builder import Model, Tensor, ints
from c.write_models import shifting
from command import ROOT, custom_model, refusal, running_total_model, satu_command, satu_json, saved_outputs
from graphs import apply, call_if, floats, like, repeat, variable
from oracle import check, check_steps

DIGITS = ROOT / "examples" / "demo" / "digits.tflite"


def saved(model, folder):
    (folder / "model.tflite").write_bytes(model.build() if isinstance(model, Model) else model)
    return folder / "model.tflite"


def needs(path, *flags, target="cortex-m4"):
    return satu_json("inspect", path, "--target", target, *flags)["target"]


def where_model(room):
    model = Model()
    return model.output(model.op("WHERE", [model.input([5], "bool")], Tensor([room, 1], "int64"))).build()


def test_the_command_runs_on_the_interpreter(tmp_path):
    for backend in ("micro", "reference"):
        satu_command("run", DIGITS, DIGITS.with_name("digit.png"), "--backend", backend, "-o", tmp_path / backend)
    np.testing.assert_array_equal(saved_outputs(tmp_path / "micro"), saved_outputs(tmp_path / "reference"))
    assert "takes no other" in refusal("run", DIGITS, "--backend", "cpu,micro", status=2)
    assert "number of bytes" in refusal("run", DIGITS, "--backend", "micro:many", status=2)


def test_a_stored_shape_is_the_capacity():
    session = satu.load(where_model(2), backends="micro").session()
    assert session.run(np.array([0, 1, 0, 1, 0], bool))[0].tolist() == [[1], [3]]
    with pytest.raises(satu.Error, match=r"operator 0 \(WHERE\).*\[3,1\] and 24 bytes, past its capacity of 16"):
        session.run(np.array([1, 1, 0, 1, 0], bool))
    assert session.run(np.zeros(5, bool))[0].shape == (0, 1)
    assert len(satu.load(where_model(2), backends="micro:40").session().run(np.ones(5, bool))[0]) == 5


def test_loop_variables_may_swap_and_outer_values_survive(rng):
    model = Model()
    a, b = model.input([4]), model.input([4])
    kept = apply(model, "NEG", a)

    def step(graph, _, a, b, kept):
        return [b, apply(graph, "ADD", apply(graph, "ABS", kept), a), kept]

    model.output(*repeat(model, model.input([], "int32"), [a, b, kept], step))
    steps = [[floats(rng, 4), floats(rng, 4), np.int32(count)] for count in (0, 1, 2)]
    results = [lambda a, b: [a, b], lambda a, b: [b, a + abs(a)], lambda a, b: [a + abs(a), b + abs(a)]]
    check_steps(model, steps, [[*result(a, b), -a] for result, (a, b, _) in zip(results, steps, strict=True)])


def test_an_input_is_not_overwritten_while_a_view_of_it_is_read(rng):
    model = Model()
    x = model.input([2, 4])
    x.feed = floats(rng, 2, 4)
    first = apply(model, "SLICE", x, ints(0, 0), ints(1, 4), shape=[1, 4])
    check(model.output(apply(model, "SUB", x, first)), [x.feed], x.feed - x.feed[0])


def test_a_variable_grows_to_its_capacity():
    model = Model()
    handle, x, fresh = variable(model, "log"), model.input([1]), model.input([], "bool")

    def append(graph, handle, x):
        return [apply(graph, "CONCATENATION", graph.op("READ_VARIABLE", [handle], Tensor([3])), x, axis=0)]

    (log,) = call_if(model, fresh, [handle, x], [Tensor([3])], lambda g, _, x: [x], append)
    model.op("ASSIGN_VARIABLE", [handle, log], [])
    session = satu.load(model.output(log).build(), backends="micro").session()
    with pytest.raises(satu.Error, match="read before it is assigned"):
        session.run(np.float32([0]), np.array(False))
    session.reset()
    assert [session.run(np.float32([n]), np.array(n == 1))[0].tolist() for n in (1, 2, 3)][-1] == [1, 2, 3]


def test_state_that_the_backend_cannot_keep_is_refused():
    session = satu.load(running_total_model(), backends="micro").session()
    assert [session.run(np.float32([1, 2]))[0].tolist() for _ in range(2)] == [[1, 2], [2, 4]]
    with pytest.raises(satu.Error, match="no state across a resize"):
        session.run(np.float32([1]))
    session.reset()
    assert session.run(np.float32([1]))[0].tolist() == [1, 1]


def test_calls_that_nest_too_deep_are_refused():
    model = Model()
    x = model.input([1])
    graph = model
    for _ in range(9):
        callee = model.subgraph()
        graph.output(
            graph.op(
                "IF", [np.array(True), x], like(x), then_subgraph_index=callee.index, else_subgraph_index=callee.index
            )
        )
        graph, x = callee, callee.input([1])
    graph.output(x)
    with pytest.raises(satu.Error, match="nest past the limit of 8"):
        satu.load(model.build(), backends="micro").session().run(np.float32([1]))


def test_inspect_prints_the_arena_and_the_table():
    found = needs(DIGITS)
    text = satu_command("inspect", DIGITS, "--target", "cortex-m4").stdout
    assert f"{found['arena_bytes']} bytes" in text and "  OP(CONV_2D, tuned) \\\n" in text
    assert "OP(SOFTMAX, int8)" in found["ops"]
    assert (
        found["arena_bytes"]
        <= needs(DIGITS, target="rv32")["arena_bytes"]
        < needs(DIGITS, target="host")["arena_bytes"]
    )
    assert "the choices are cortex-m0" in refusal("inspect", DIGITS, "--target", "z80", status=2)
    assert "need --target" in refusal("inspect", DIGITS, "--arena", 4096, status=2)


def test_inspect_names_the_rows_that_are_no_operators(tmp_path):
    ops = needs(saved(shifting(), tmp_path))["ops"]
    assert all(
        f"OP({row}, any)" in ops for row in ("DYNAMIC_SHAPES", "SPARSE_WEIGHTS", "UNSORTED_OPERATORS", "IF", "EXP")
    )
    found = needs(saved(custom_model("Mine"), tmp_path))
    assert found["ops"] == "OP(CUSTOM, any)" and found["custom_ops"] == ["Mine"]


def test_inspect_splits_the_tensors_between_two_arenas():
    whole = needs(DIGITS)["arena_bytes"]
    split = needs(DIGITS, "--arena", whole - 1)
    assert split["arena_bytes"] < whole and 0 < split["slow_arena_bytes"] < whole
    assert "even with a slow one" in satu_command("inspect", DIGITS, "--target", "rv32", "--arena", 64, status=1).stderr


def test_a_chain_of_views_and_maps_needs_one_tensor(tmp_path):
    model = Model()
    x = model.input([100, 100])
    for _ in range(3):
        x = apply(model, "RESHAPE", apply(model, "ADD", apply(model, "NEG", x), np.float32(1)), ints(100, 100))
    assert 40000 < needs(saved(model.output(x), tmp_path))["arena_bytes"] < 42000
