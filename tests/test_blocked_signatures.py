"""A blocker stops only the signatures that need it."""

import numpy as np
import pytest

import satu
import satu.lite
from builder import Model, Tensor, constant
from command import refusal, satu_command, satu_json
from graphs import apply, floats, initializer, repeat

X = np.array([[1, -2]], np.float32)


def runs(model, graph, x):
    return graph.op("FULLY_CONNECTED", [x, -np.eye(2, dtype=np.float32), None], Tensor([1, 2]))


def lacks(model, graph, x):
    return graph.op("Frobnicate", [x], Tensor([1, 2]), custom=b"")


def calls_what_lacks(model, graph, x):
    def step(body, _, x):
        return [body.op("Twiddle", [x], Tensor([1, 2]), custom=b"")]

    return repeat(model, constant(2, "int32"), [x], step, caller=graph)[0]


def returns_its_input(model, graph, x):
    graph.op("Keep", [x], [], custom=b"")
    return x


def returns_a_constant(model, graph, x):
    graph.op("Keep", [x], [], custom=b"")
    return constant(X)


def signatures(**bodies):
    """The first is the main graph."""
    model = Model()
    graphs = [model, *(model.subgraph() for _ in list(bodies)[1:])]
    for graph, (name, body) in zip(graphs, bodies.items(), strict=True):
        x = graph.input([1, 2])
        y = body(model, graph, x)
        model.signature(name, {"x": x}, {"y": y}, graph.output(y))
    return model


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(signatures(infer=runs, train=lacks, loop=calls_what_lacks).build())
    return path


@pytest.mark.parametrize("backend", ["cpu", "reference", "micro"])
@pytest.mark.parametrize("main_runs", [True, False])
@pytest.mark.parametrize(
    "body, name",
    [(lacks, "Frobnicate"), (calls_what_lacks, "Twiddle"), (returns_its_input, "Keep"), (returns_a_constant, "Keep")],
)
def test_the_other_signatures_run(body, name, main_runs, backend):
    built = signatures(good=runs, bad=body) if main_runs else signatures(bad=body, good=runs)
    session = satu.load(built.build(), backends=backend).session()
    for _ in range(2):
        session.select("bad")
        for call in (session.prepare, session.invoke, lambda: session.run(X)):
            with pytest.raises(satu.Error, match=f'^signature "bad" cannot run:\n  {name} ') as caught:
                call()
            assert caught.value.status == satu.Status.UNSUPPORTED
        session.select("good")
        assert session.run(X)[0].tolist() == (-X).tolist()
    assert "FULLY_CONNECTED" in session.dump("steps")


def test_what_runs_can_be_watched_and_take_a_batch(path, rng):
    session, x = satu.load(path).session(), floats(rng, 3, 2)
    with session.watch(all=True) as watch:
        np.testing.assert_array_equal(session.run(x)[0], -x)
    assert [seen.operator for seen in watch] == ["FULLY_CONNECTED"]


def test_the_report_says_which_is_blocked_by_what(path):
    report = satu.inspect(path)
    assert report.blockers == () and report.multiply_adds == 4
    assert {name: [line.split(":")[0] for line in lines] for name, lines in report.blocked.items()} == {
        "train": ["Frobnicate (operator 0 of subgraph 1)"],
        "loop": ["Twiddle (operator 1 of subgraph 4)"],
    }


def test_a_model_of_which_nothing_runs_does_not_open():
    data = signatures(train=lacks, loop=calls_what_lacks).build()
    with pytest.raises(satu.Error, match=r"^the model cannot run:\n  Twiddle .*\n  Frobnicate "):
        satu.load(data)
    report = satu.inspect(data)
    assert sorted(report.blockers) == [*report.blocked["train"], *report.blocked["loop"]]


def test_a_blocked_initializer_stops_everything():
    model = signatures(first=runs, second=runs)
    initializer(model).op("Keep", [X], [], custom=b"")
    with pytest.raises(satu.Error, match=r"^the model cannot run:\n  Keep "):
        satu.load(model.build())
    assert list(satu.inspect(model.build()).blocked) == ["first", "second"]


def test_a_main_graph_without_a_name_can_be_the_blocked_one():
    model = signatures(main=lacks, good=runs)
    del model.signatures[0]
    assert list(satu.inspect(model.build()).blocked) == [None]
    with pytest.raises(satu.Error, match=r"^the main graph cannot run:\n  Frobnicate "):
        satu.load(model.build()).session().run(X)


def test_a_port_of_an_unknown_type_blocks_its_signature():
    def give_unknown_type(model):
        model.subgraphs[0].tensors[0].type = 99

    data = signatures(bad=runs, good=runs).build(edit=give_unknown_type)
    model = satu.load(data)
    assert model.session(signature="good").run(X)[0].tolist() == (-X).tolist()
    assert len(model.metadata("bad").inputs) == 1
    with pytest.raises(satu.Error, match="an input or output: a tensor has"):
        model.session().invoke()


def test_a_custom_operator_lifts_its_blocker(path):
    op = satu.CustomOp("Frobnicate", run=lambda call: call.outputs[0].write(call.inputs[0].read() + 1))
    assert satu.load(path, custom_ops=[op]).session(signature="train").run(X)[0].tolist() == (X + 1).tolist()


def test_a_call_of_a_blocked_signature_blocks_the_caller():
    def caller(model, graph, x):
        options = {"then_subgraph_index": 1, "else_subgraph_index": 2}
        return graph.op("IF", [graph.input([], "bool"), x], Tensor([1, 2]), **options)

    data = signatures(outer=caller, bad=lacks, good=lambda _, graph, x: apply(graph, "NEG", x)).build()
    assert list(satu.inspect(data).blocked) == ["outer", "bad"]
    assert satu.load(data).session(signature="good").run(X)[0].tolist() == (-X).tolist()


def test_inspect_fails_only_for_the_chosen_signature(path):
    parts = satu_command("inspect", path).stdout.split("\nsignature ")[1:]
    assert ["blocked by Frobnicate" in part for part in parts] == [False, True, False]
    assert ["blocked by Twiddle" in part for part in parts] == [False, False, True]
    document = satu_json("inspect", path)
    assert document["blockers"] == [] and [len(item["blockers"]) for item in document["signatures"]] == [0, 1, 1]
    assert 'signature "train" of ' in satu_command("inspect", path, "--signature", "train", status=1).stderr
    assert "Frobnicate" in satu_json("inspect", path, "--signature", "train", status=1)["blockers"][0]


@pytest.mark.parametrize("command", ["run", "bench", "profile", "diff"])
def test_commands_name_the_blockers_before_they_want_inputs(path, command):
    assert 'signature "loop" cannot run:\n  Twiddle' in refusal(command, path, "--signature", "loop")


def test_only_what_runs_is_exported(path, tmp_path):
    with pytest.raises(satu.Error, match='signature "train" cannot run:\n  Frobnicate'):
        satu.export_c(path, tmp_path / "train", signature="train")
    satu.export_c(path, tmp_path / "infer", signature="infer")
    assert [(tmp_path / name / "model.c").exists() for name in ("train", "infer")] == [False, True]


def test_a_blocked_main_graph_is_not_trained():
    with pytest.raises(satu.Error, match="cannot run:\n  Frobnicate"):
        satu.Trainer(signatures(bad=lacks, good=runs).build(), batch_size=1).step(X, X)


def test_litert_programs_run_the_other_signatures():
    interpreter = satu.lite.Interpreter(model_content=signatures(bad=lacks, good=runs).build())
    assert interpreter.get_signature_runner("good")(x=X)["y"].tolist() == (-X).tolist()
    with pytest.raises(RuntimeError, match="Frobnicate"):
        interpreter.get_signature_runner("bad")(x=X)
