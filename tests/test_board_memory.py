"""Exported code needs no more RAM than the interpreter, and `inspect --target` says when its size depends on data.

The tensors are large, so that the interpreter's own records hide no difference in their plans.
"""

import pytest

import exported
import satu
from builder import Model, Tensor, constant, ints
from c.write_models import shifting
from command import ROOT, satu_command, satu_json
from graphs import apply, call_if, floats, initializer, like, repeat, variable
from oracle import pick
from shuffled import shuffled
from test_export_c import check_export

ROWS = 1024


def assert_within_the_interpreter(data, folder):
    assert sum(satu.export_c(data, folder)) <= satu.plan_board(data, "cortex-m4").arena_bytes


def grow(rng, model, graph, tensors, count, nested=False):
    """Appends operators on [rows, columns] that may read any earlier tensor. Returns those that nothing reads."""
    unread = []
    for _ in range(count):
        x = tensors[-1] if rng.random() < 0.5 else pick(rng, *tensors)
        y = pick(rng, *[other for other in tensors if list(other.shape) == list(x.shape)])
        rows, columns = x.shape
        kinds = ["map", "pair", "join", "slice", "pad", "turn", "dense"] * 2
        kind = pick(rng, *kinds, *([] if nested else ["if", "while", "variable"]))
        if kind == "map":
            made = apply(graph, pick(rng, "RELU", "NEG", "ABS"), x)
        elif kind == "pair":
            made = apply(graph, pick(rng, "ADD", "MUL"), x, y)
        elif kind == "join" and columns < 40:
            made = apply(graph, "CONCATENATION", x, y, shape=[rows, 2 * columns], axis=1)
        elif kind == "pad":
            made = apply(graph, "PAD", x, ints(0, 0, 1, 2).reshape(2, 2), shape=[rows, columns + 3])
        elif kind == "turn":
            turned = apply(graph, "TRANSPOSE", x, ints(1, 0), shape=[columns, rows])
            made = apply(graph, "TRANSPOSE", apply(graph, "ABS", turned), ints(1, 0), shape=x.shape)
        elif kind == "dense":
            weights = constant(floats(rng, pick(rng, 2, 8, 30), columns), x.dtype)
            made = apply(graph, "FULLY_CONNECTED", x, weights, None, shape=[rows, weights.shape[0]])
        elif kind == "if":
            branches = [lambda g, a, b: [apply(g, "ADD", grown_like(rng, model, g, a), b)]] * 2
            made = call_if(model, model.input([], "bool"), [x, y], [like(x)], *branches)[0]
        elif kind == "while":
            made = repeat(model, model.input([], "int32"), [x], lambda g, _, a: [grown_like(rng, model, g, a)])[0]
        elif kind == "variable":
            handle = variable(graph, f"v{len(tensors)}")
            graph.op("ASSIGN_VARIABLE", [handle, x], [])
            made = graph.op("READ_VARIABLE", [handle], like(x))
        else:
            kept = max(columns // 2, 1)
            made = apply(graph, "SLICE", x, ints(0, 0), ints(rows, kept), shape=[rows, kept])
        unread = [old for old in unread if old is not x] + [made]
        tensors.append(made)
    return unread


def grown_like(rng, model, graph, x):
    grow(rng, model, graph, tensors := [x], 4, nested=True)
    return next(y for y in reversed(tensors) if list(y.shape) == list(x.shape))


def random_model(rng, dtype):
    model = Model()
    return model.output(*grow(rng, model, model, [model.input([ROWS, 8], dtype)], rng.integers(3, 25))).build()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_random_graphs(dtype, rng, tmp_path):
    for _ in range(15):
        data = random_model(rng, dtype)
        assert_within_the_interpreter(shuffled(data, rng) if rng.random() < 0.5 else data, tmp_path)


def test_the_files_order_serves_where_that_of_the_passes_needs_more(rng, tmp_path):
    """The passes make the shallow input of the ADD first, and then keep it through the wide part."""
    model = Model()
    start = initializer(model)
    start.op("ASSIGN_VARIABLE", [variable(start, "v"), floats(rng, 1)], [])
    x = apply(model, "ADD", model.input([ROWS, 1]), model.op("READ_VARIABLE", [variable(model, "v")], Tensor([1])))
    wide = apply(model, "TILE", x, ints(1, 32), shape=[ROWS, 32])
    narrow = apply(model, "SUM", wide, ints(1), shape=[ROWS, 1], keep_dims=True)
    model.output(apply(model, "ADD", apply(model, "TILE", x, ints(1, 16), shape=[ROWS, 16]), narrow))
    assert_within_the_interpreter(model.build(), tmp_path)
    check_export(model, [[floats(rng, ROWS, 1)]], tmp_path)


def test_halves_are_kept_as_such_where_floats_need_more(rng, tmp_path):
    model = Model()
    x = model.input([ROWS, 8], "float16")
    terms = [apply(model, name, x) for name in ["EXP", "SIN", "COS", "TANH"] * 2]
    for term in terms:
        x = apply(model, "SQUARED_DIFFERENCE", apply(model, "TANH", x), term)
    data = model.output(x, *(apply(model, "SIN", term) for term in terms)).build()
    assert_within_the_interpreter(data, tmp_path / "c")
    steps = [[floats(rng, ROWS, 8).astype("float16")]]
    wanted = satu.load(data, backends="micro").session().run(*steps[0])
    for got, want in zip(exported.run(tmp_path, data, steps)[0], wanted, strict=True):
        assert got.tobytes() == want.tobytes()


def test_a_constant_output_stays_in_flash(rng, tmp_path):
    model = Model()
    model.output(apply(model, "NEG", model.input([4])), constant(floats(rng, ROWS, 8)))
    assert_within_the_interpreter(model.build(), tmp_path)
    check_export(model, [[floats(rng, 4)]], tmp_path)


def test_inspect_says_which_sizes_depend_on_data(tmp_path):
    model = Model()
    found = model.op("WHERE", [apply(model, "LOGICAL_NOT", model.input([5], "bool"))], Tensor([3, 1], "int64"))
    (path := tmp_path / "model.tflite").write_bytes(model.output(apply(model, "NEG", found)).build())
    text = satu_command("inspect", path, "--target", "rv32").stdout
    assert "depends on data" in text and "--capacity" in text and "24 bytes for an output of operator 1" in text
    sizes = satu_json("inspect", path, "--target", "rv32", "--capacity", 40)["target"]["open_sizes"]
    assert sizes == [{"subgraph": 0, "operator": node, "capacity": 40} for node in (1, 2)]
    assert (1, 0, 48) in satu.plan_board(shifting().build(), "cortex-m4").open_sizes

    model = Model()
    assert satu.plan_board(model.output(model.input([2], "string")).build(), "rv32").open_sizes == ((0, -1, 16),)
    digits = ROOT / "examples/demo/digits.tflite"
    assert "depends on data" not in satu_command("inspect", digits, "--target", "rv32").stdout
    assert satu.plan_board(digits, "rv32").open_sizes == ()
