"""Tensor lists, alone and as the variables of loops."""

import numpy as np
import pytest

import satu
from builder import Model, Tensor, fed, ints
from flex import flex
from graphs import apply, like, repeat
from oracle import check, check_steps, pick, random_data, random_shape, refused

OPEN = np.int32(-1)  # As an item's shape: even its rank is open.


def edit(graph, name, *inputs, dtype="float32", **attributes):
    return flex(graph, name, inputs, Tensor([], "list of " + dtype), **attributes)


def stack(graph, items, dtype="float32", shape=OPEN):
    return flex(graph, "TensorListStack", [items, shape], Tensor([], dtype))


@pytest.mark.covers("LIST_RESERVE", "LIST_EMPTY", "LIST_FROM_TENSOR", "LIST_RESIZE", "LIST_PUSH", "LIST_SET")
@pytest.mark.covers("LIST_GROW_AND_SET", "LIST_STACK", "LIST_GET", "LIST_LENGTH")
@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
def test_a_list_follows_pythons(rng, dtype):
    for _ in range(20):
        model, shape = Model(), random_shape(rng, 0, 2)
        zero, stated = np.zeros(shape, dtype), pick(rng, OPEN, ints(*shape), ints(*[-1] * len(shape)))
        start, want = pick(
            rng,
            (("TensorListReserve", stated, np.int32(3)), [zero] * 3),
            (("EmptyTensorList", stated, OPEN), []),
            (("TensorListFromTensor", fed(x := random_data(rng, [2, *shape], dtype)), stated), list(x)),
        )
        items = edit(model, *start, dtype=dtype)
        for _ in range(rng.integers(1, 5)):
            item, index = random_data(rng, shape, dtype), np.int32(rng.integers(0, 5))
            change = pick(rng, "push", "resize", "grow", "set" if index < len(want) else "grow")
            if change == "push":
                items, want = edit(model, "TensorListPushBack", items, fed(item), dtype=dtype), [*want, item]
            elif change == "resize":
                items = edit(model, "TensorListResize", items, index + 1, dtype=dtype)
                want = (want + [zero] * 5)[: index + 1]
            else:
                grows, given = change == "grow", index if change == "grow" else fed(index)
                items = edit(
                    model,
                    "TensorListSetItem",
                    items,
                    given,
                    fed(item),
                    dtype=dtype,
                    resize_if_index_out_of_bounds=grows,
                )
                want = want + [zero] * (index + 1 - len(want))
                want[index] = item
        picks, whole = ints(*rng.integers(0, len(want), 3)), ints(*shape)
        one = flex(model, "TensorListGetItem", [items, fed(picks[0]), whole], Tensor([], dtype))
        some = flex(model, "TensorListGather", [items, fed(picks), whole], Tensor([], dtype))
        model.output(
            stack(model, items, dtype, whole), one, some, flex(model, "TensorListLength", [items], Tensor([], "int32"))
        )
        check(model, expected=[np.stack(want), want[picks[0]], np.stack(want)[picks], np.int32(len(want))])


def running_sums(steps, stated):
    """A loop that stores x, 2x, 3x... in a list whose items' shape it learns from the first."""
    model = Model()
    x = model.input([1, 5], shape_signature=[-1, 5])

    def step(graph, counter, items, total, x):
        total = apply(graph, "ADD", total, x)
        return [edit(graph, "TensorListSetItem", items, counter, total), total, x]

    start = [edit(model, "TensorListReserve", stated, np.int32(4)), apply(model, "ZEROS_LIKE", x), x]
    items, _, _ = repeat(model, steps or model.input([], "int32"), start, step)
    return model.output(stack(model, items))


@pytest.mark.parametrize("stated", [OPEN, ints(-1, 5)], ids=["open rank", "open size"])
def test_a_loop_fills_a_list_at_any_batch_size(rng, stated):
    runs = [
        [random_data(rng, [batch, 5]), np.int32(turns)] for batch, turns in [(1, 4), (1, 2), (3, 4), (3, 1), (1, 3)]
    ]
    want = [[np.stack([x * np.float32((k + 1) * (k < turns)) for k in range(4)])] for x, turns in runs]
    check_steps(running_sums(None, stated), runs, want)
    check_steps(running_sums(Tensor([], "int32", data=np.array(4, np.int32)), stated), [runs[0][:1]] * 2, [want[0]] * 2)


def test_a_loop_is_not_planned_again_in_each_run(rng):
    session = satu.load(running_sums(None, OPEN).build()).session()
    for _ in range(2):
        session.run(random_data(rng, [2, 5]), np.int32(4))
    session.trace()
    session.run(random_data(rng, [2, 5]), np.int32(4))
    assert '"plan"' not in session.dump("trace")
    session.run(random_data(rng, [3, 5]), np.int32(4))
    assert '"plan"' in session.dump("trace")


def test_a_loop_stores_into_a_tensor_in_place_and_leaves_the_first_value_alone(rng):
    model = Model()
    first, turns = model.input([12]), model.input([], "int32")

    def step(graph, counter, table):
        at = graph.op("RESHAPE", [counter, ints(1)], like(counter, [1]))
        return [apply(graph, "DYNAMIC_UPDATE_SLICE", table, graph.op("CAST", [at], Tensor([1])), at)]

    model.output(*repeat(model, turns, [first], step), apply(model, "NEG", first))
    runs = [[random_data(rng, [12]), np.int32(count)] for count in (12, 0, 5, 1)]
    check_steps(model, runs, [[np.where(np.arange(12) < n, np.float32(range(12)), x), -x] for x, n in runs])


def test_items_of_two_shapes_are_refused():
    model = Model()
    items = edit(model, "TensorListFromTensor", fed(np.ones((2, 3), np.float32)), OPEN)
    model.output(stack(model, edit(model, "TensorListPushBack", items, np.ones(4, np.float32))))
    refused(model, r"an item of shape \[4\] does not join the list \[2,3\]")
