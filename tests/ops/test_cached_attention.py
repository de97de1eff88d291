"""The attention composite, fused, against NumPy. test_language_files.py runs its definition."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import satu
from builder import Model, Tensor, ints
from graphs import floats, initializer, like, subgraph, variable
from oracle import check_steps, refused


def attention_model(heads, groups, depth, context, dtype="float16", window=0, also_read=False):
    """The composite's definition gives back the queries, which shows where it runs."""
    model, cache = Model(), Tensor([context, groups, depth], dtype)
    start = initializer(model)
    zeros = start.op("FILL", [ints(*cache.shape), np.zeros((), dtype)], like(cache))
    for name in "kv":
        start.op("ASSIGN_VARIABLE", [variable(start, name), zeros], [])
    shapes = [[1, count, depth] for count in (heads, groups, groups)]
    fresh = [model.input(shape, shape_signature=[-1, *shape[1:]]) for shape in shapes]
    handles = [variable(model, name) for name in "kv"]
    inputs = [
        *fresh,
        *(model.op("READ_VARIABLE", [handle], like(cache)) for handle in handles),
        model.input([], "int32"),
    ]
    out, *caches = model.op(
        "STABLEHLO_COMPOSITE",
        inputs,
        [like(fresh[0]), like(cache), like(cache)],
        name="satu.cached_attention",
        decomposition_subgraph_index=subgraph(model, inputs, lambda graph, *x: [x[0], x[3], x[4]]).index,
        composite_attributes=np.frombuffer(flexbuffers.Dumps({"scale": depth**-0.5, "window": window}), np.uint8),
    )
    for handle, updated in zip(handles, caches, strict=True):
        model.op("ASSIGN_VARIABLE", [handle, updated], [])
    model.output(out, *([model.op("READ_VARIABLE", [handles[0]], like(cache))] if also_read else []))
    return model.build()


def runs(rng, heads, groups, depth, spans, dtype, window=0):
    """The inputs and the expected outputs for each (position, count)."""
    caches = np.zeros((2, max(map(sum, spans)), groups, depth), dtype)
    steps, expected = [], []
    for position, count in spans:
        q, fresh = 8 * floats(rng, count, heads, depth), floats(rng, 2, count, groups, depth)
        caches[:, position : position + count] = fresh
        keys, values = np.repeat(np.float64(caches), heads // groups, 2)
        scores = np.einsum("thd,shd->ths", q, keys) / np.sqrt(depth)
        age = position + np.arange(count)[:, None, None] - np.arange(len(keys))
        weights = np.exp(scores) * ((age >= 0) & (age < (window or np.inf)))
        steps.append([q, *fresh, np.int32(position)])
        expected.append([np.float32(np.einsum("ths,shd->thd", weights / weights.sum(2, keepdims=True), values))])
    return steps, expected


@pytest.mark.covers("CACHED_ATTENTION")
@pytest.mark.parametrize(
    ("heads", "groups", "depth", "dtype"),
    [(9, 3, 64, "float16"), (2, 2, 16, "float32"), (7, 1, 80, "float16"), (4, 2, 6, "float16"), (8, 2, 32, "float32")],
)
@pytest.mark.parametrize("window", [0, 1, 7, 64, 70])
def test_prefill_decode_and_going_back(rng, heads, groups, depth, dtype, window):
    spans = [(0, 1), (1, 62), (63, 1), (64, 1), (65, 3), (68, 70), (138, 1), (20, 25), (45, 1)]
    steps, expected = runs(rng, heads, groups, depth, spans, dtype, window)
    model = attention_model(heads, groups, depth, 139, dtype, window)
    check_steps(model, steps, expected, tolerance=1e-5, micro=False)  # It keeps no state across a resize.


def test_a_cache_grows_as_it_is_used(rng):
    spans = [(0, 250), (250, 6), (256, 1), (257, 600), (100, 1), (101, 899)]
    steps, expected = runs(rng, 2, 1, 16, spans, "float16")
    check_steps(attention_model(2, 1, 16, 1000), steps, expected, tolerance=1e-5, micro=False)
    model, rows = satu.load(attention_model(2, 1, 16, 2**24)), []
    session = model.session(memory_limit=1 << 20)
    for step in steps[:4]:
        session.run(*step)
        rows.append(session.state[0].shape[0])
    assert rows == [256, 256, 512, 1024]
    with pytest.raises(satu.Error, match="memory limit"):
        session.run(*steps[2][:3], np.int32(1 << 20))
    other = model.session()
    other.restore(session.save())
    for going_on in (session, other):
        np.testing.assert_allclose(going_on.run(*steps[4])[0], expected[4][0], atol=1e-5)


def test_a_cache_that_serves_something_else_stays_a_variable(rng):
    steps, _ = runs(rng, 4, 2, 16, [(0, 5)], "float16")
    check_steps(attention_model(4, 2, 16, 5, also_read=True), steps, [[steps[0][0], np.zeros((5, 2, 16), "float16")]])


@pytest.mark.parametrize("position", [6, 2**31 - 1, -1])
def test_positions_outside_the_context(rng, position):
    model, inputs = attention_model(2, 1, 16, 8), [floats(rng, 3, count, 16) for count in (2, 1, 1)]
    message = "position -1 is negative" if position < 0 else "context is full: it holds 8 tokens"
    assert refused(model, message, [*inputs, np.int32(position)]).status == satu.Status.BAD_DATA


def test_resized_caches_set_the_context(rng):
    steps, expected = runs(rng, 2, 1, 16, [(0, 20)], "float16")
    session = satu.load(attention_model(2, 1, 16, 8)).session()
    session.state[0].resize([20, 1, 16])
    with pytest.raises(satu.Error, match="value cache"):
        session.run(*steps[0])
    session.state[1].resize([20, 1, 16])
    np.testing.assert_allclose(session.run(*steps[0])[0], expected[0][0], atol=1e-5)
