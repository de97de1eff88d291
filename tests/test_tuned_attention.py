"""Attention in the spellings that exporters use, and in mixtures of them, becomes one step with the same results."""

import math

import numpy as np
import pytest

import oracle
import satu
from builder import Tensor, constant, fed, ints
from graphs import like
from oracle import pick
from tuned import Net, between, channel_count, nets

INT16_TOLERANCE = 2e-3  # A quarter of the step to which a dynamic-range layer rounds its own input.
each_width = pytest.mark.parametrize("form", ["float32", "int8", "int16"])


def product(net, a, b, reach=None, adj_x=False, adj_y=False):
    """`reach` widens the output's range, for sums of many terms."""
    shape = [
        *np.broadcast_shapes(a.shape[:-2], b.shape[:-2]),
        a.shape[-1 if adj_x else -2],
        b.shape[-2 if adj_y else -1],
    ]
    y = net.result(shape)
    if reach and y.scale:
        y.scale = np.float32(y.scale * reach)
    return net.op("BATCH_MATMUL", [a, b], y, adj_x=adj_x, adj_y=adj_y)


def heads_of(net, x, heads):
    """From [batch, tokens, groups, depth] to [batch, heads, tokens, depth]."""
    x = net.transpose(x, 0, 2, 1, 3)
    batch, groups, tokens, depth = x.shape
    if groups == heads:
        return x
    wide = [batch, groups, heads // groups, tokens, depth]
    name, argument = pick(net.rng, ("BROADCAST_TO", wide), ("TILE", [1, 1, heads // groups, 1, 1]))
    x = net.op(name, [net.reshape(x, batch, groups, 1, tokens, depth), ints(*argument)], like(x, wide), version=2)
    return net.reshape(x, batch, heads, tokens, depth)


def add_mask(net, scores):
    mask = net.feed(*(pick(net.rng, size, 1) for size in scores.shape[:-1]), scores.shape[-1])
    if net.dtype == "float32":
        mask.feed[..., 1:-1][net.rng.random(mask.shape)[..., 1:-1] < 0.4] = pick(net.rng, -np.inf, -1e9, -3.4e38)
    return net.binary("ADD", *pick(net.rng, (scores, mask), (mask, scores)), "NONE")


def select_mask(net, scores):
    shape = [*(pick(net.rng, size, 1) for size in scores.shape[:-1]), scores.shape[-1]]
    choices = pick(net.rng, 1, -1)
    return net.op(
        "SELECT_V2", [fed(net.rng.random(shape) < 0.6), *[scores, net.number(-2.4e38)][::choices]], like(scores)
    )


def weigh(net, scores):
    """Up to three stages, and the softmax."""
    rng = net.rng
    if rng.random() < 0.5:
        scores = net.binary("MUL", scores, net.number(0.3), "NONE")
    for _ in range(between(rng, 0, 2)):
        scores = pick(rng, add_mask, select_mask if net.dtype == "float32" else add_mask)(net, scores)
    return net.unary("SOFTMAX", scores, beta=pick(rng, 1.0, 1.0, 0.25))


def as_pytorch(net, q, k, v):
    """The products are in three dimensions, and the softmax between them in four."""
    batch, queries, heads, depth = q.shape
    q, k, v = (net.reshape(heads_of(net, x, heads), batch * heads, x.shape[1], -1) for x in (q, k, v))
    scores = product(net, q, k, math.sqrt(depth), adj_y=True)
    weights = net.reshape(weigh(net, net.reshape(scores, batch, heads, queries, -1)), *scores.shape)
    return net.transpose(net.reshape(product(net, weights, v), batch, heads, queries, -1), 0, 2, 1, 3)


def as_keras(net, q, k, v):
    heads = q.shape[2]
    keys = (
        net.transpose(k, 0, 2, 3, 1) if k.shape[2] in (1, heads) else net.transpose(heads_of(net, k, heads), 0, 1, 3, 2)
    )
    weights = weigh(net, product(net, heads_of(net, q, heads), keys, math.sqrt(q.shape[3])))
    return net.transpose(product(net, weights, heads_of(net, v, heads)), 0, 2, 1, 3)


def as_jax(net, q, k, v):
    """The heads of a group are more rows, the scores are transposed, and the values are the left operand."""
    (batch, queries, heads, depth), (keys, groups) = q.shape, k.shape[1:3]
    q = net.transpose(net.reshape(q, batch, queries, groups, -1, depth), 0, 2, 1, 3, 4)
    scores = product(net, net.reshape(q, batch, groups, -1, depth), net.transpose(k, 0, 2, 3, 1), math.sqrt(depth))
    weights = weigh(net, net.transpose(net.reshape(scores, batch, groups, queries, -1, keys), 3, 0, 1, 2, 4))
    weights = net.reshape(net.transpose(weights, 1, 2, 4, 0, 3), batch, groups, keys, -1)
    y = net.reshape(product(net, net.transpose(v, 0, 2, 3, 1), weights), batch, groups, v.shape[3], -1, queries)
    return net.reshape(net.transpose(y, 0, 4, 1, 3, 2), batch, queries, heads, -1)


SPELLINGS = [as_pytorch, as_keras, as_jax]


def attention(net, spelling, most_tokens=150):
    rng = net.rng
    batch, groups, queries = pick(rng, 1, 1, 2), between(rng, 1, 3), between(rng, 1, pick(rng, 9, most_tokens))
    keys, depth, width = channel_count(rng, most_tokens) + 1, channel_count(rng, 40) + 1, channel_count(rng, 72) + 1
    q = net.feed(batch, queries, groups * pick(rng, 1, 1, 3), depth)
    return spelling(net, q, net.feed(batch, keys, groups, depth), net.feed(batch, keys, groups, width))


@each_width
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(rng, form, spelling):
    for net in nets(rng, form, 16):
        net.check(attention(net, spelling))
        assert [kernel for kernel in net.kernels() if kernel not in ("copy", "transpose", "plain")] == ["attention"], (
            net
        )


@each_width
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_heads_are_never_copied(rng, form, spelling):
    net = Net(rng, form)
    net.check(spelling(net, *(net.feed(1, 20, 3, 8) for _ in range(3))))
    assert net.kernels() == ["attention"]


@each_width
def test_queries_keys_and_values_from_one_tensor(rng, form):
    net = Net(rng, form)
    packed = net.feed(2, 33, 3, 24)
    parts = [
        net.op("SLICE", [packed, ints(0, 0, 0, at), ints(2, 33, 3, 8)], like(packed, [2, 33, 3, 8]))
        for at in (0, 8, 16)
    ]
    net.check(as_keras(net, *parts))
    assert net.kernels() == ["attention"]


def test_capped_scores(rng):
    net = Net(rng, "float32")
    scores = net.unary("TANH", product(net, net.feed(2, 30, 9), net.feed(2, 9, 41)))
    weights = net.unary("SOFTMAX", add_mask(net, net.binary("MUL", scores, net.number(5), "NONE")), beta=1.0)
    net.check(product(net, weights, net.fixed(1, 41, 7)))
    assert net.kernels() == ["attention"]


def test_weights_that_are_an_output_are_stored(rng):
    net = Net(rng, "float32")
    weights = net.unary("SOFTMAX", product(net, net.feed(2, 30, 9), net.feed(2, 9, 41)), beta=1.0)
    net.check(product(net, weights, net.feed(2, 41, 7)), weights)
    assert net.kernels() == ["batch gemm", "softmax", "batch gemm"]


@pytest.mark.parametrize("form", ["float32", "dynamic"])
def test_a_bad_query_or_a_row_with_no_key_spoils_only_itself(rng, form):
    net = Net(rng, form)
    x, mask = net.feed(1, 40, 16), net.feed(40, 70)
    x.feed[0, 3, 2], mask.feed[7], mask.feed[9, 66], mask.feed[11, :64] = np.nan, -np.inf, np.nan, -np.inf
    memory = net.feed(1, 70, 16)
    q, k, v = (net.dense(source, 16, "NONE") for source in (x, memory, memory))
    weights = net.unary("SOFTMAX", net.binary("ADD", product(net, q, k, adj_y=True), mask, "NONE"), beta=1.0)
    (y,) = net.check(
        product(net, weights, v), tolerance=INT16_TOLERANCE if form == "dynamic" else oracle.FLOAT_TOLERANCE
    )
    assert np.flatnonzero(np.isnan(y[0]).any(axis=1)).tolist() == [3, 7, 9]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_attention_after_dynamic_range_layers(rng, spelling):
    for net in nets(rng, "dynamic", 6):
        queries, keys, heads, depth = (
            between(rng, 16, 90),
            between(rng, 2, 200),
            between(rng, 1, 3),
            between(rng, 2, 70),
        )
        q, k, v = (net.dense(net.feed(1, tokens, 24), heads * depth, "NONE") for tokens in (queries, keys, keys))
        net.check(spelling(net, *(net.reshape(x, 1, -1, heads, depth) for x in (q, k, v))), tolerance=INT16_TOLERANCE)


def test_the_largest_operands_do_not_overflow_16_bit_products(rng):
    """All keys and values are the same, and as large as the queries, so every sum reaches its bound."""
    net = Net(rng, "dynamic")
    x, ones = fed(np.ones([1, 128, 4], np.float32)), constant(np.ones([64, 4], np.int8), scale=1.0)
    q, k, v = (net.op("FULLY_CONNECTED", [x, ones, None], Tensor([1, 128, 64]), keep_num_dims=True) for _ in range(3))
    (y,) = net.check(product(net, net.unary("SOFTMAX", product(net, q, k, adj_y=True), beta=1.0), v))
    np.testing.assert_allclose(y, 4, rtol=1e-5)


def test_a_resized_session_finds_attention_again(rng):
    net = Net(rng, "float32")
    x = net.feed(2, 5, 8)
    net.output(product(net, net.unary("SOFTMAX", product(net, x, x, adj_y=True), beta=1.0), x))
    session = satu.load(net.build()).session()
    for tokens in (5, 1, 100, 17):
        given = rng.standard_normal([2, tokens, 8], np.float32)
        weights = np.exp(given.astype(np.float64) @ given.swapaxes(1, 2))
        oracle.assert_same(session.run(given)[0], np.float32(weights / weights.sum(-1, keepdims=True) @ given))


@pytest.mark.parametrize("form", ["int8", "int16"])
def test_lone_products_of_integers(rng, form):
    for net in nets(rng, form, 16):
        rows, depth, cols, adj_y = (
            between(rng, 1, 70),
            channel_count(rng, 600),
            channel_count(rng),
            pick(rng, False, True),
        )
        right = net.feed(pick(rng, 1, 3), *((cols, depth) if adj_y else (depth, cols)))
        net.check(product(net, net.feed(3, rows, depth), right, math.sqrt(depth), adj_y=adj_y))
    assert net.kernels() == ["batch gemm"]


@pytest.mark.parametrize("form", ["int8", "uint8", "int16"])
def test_softmax_of_integers_at_any_scale(rng, form):
    for net in nets(rng, form, 24):
        x = net.feed(between(rng, 1, 14), channel_count(rng, pick(rng, 200, 5000)))
        x.scale = np.float32(x.scale * 10 ** rng.uniform(-2, 2))
        net.check(net.unary("SOFTMAX", x, beta=1.0))
    assert net.kernels() == ["softmax"]


def over_a_cache(net, queries, keys, hide):
    """Keys and values lie either way round. `hide` gives the masked scores."""
    rng = net.rng
    groups, depth, width = between(rng, 1, 3), channel_count(rng, 70) + 1, channel_count(rng, 70) + 1
    turns = pick(rng, False, True), pick(rng, False, True)
    k, v = (
        net.feed(groups, *[depth, keys][:: -1 if turns[0] else 1]),
        net.feed(groups, *[keys, width][:: -1 if turns[1] else 1]),
    )
    scores = product(
        net, net.feed(groups, queries, depth), net.binary("MUL", k, net.number(0.3), "NONE"), adj_y=turns[0]
    )
    return product(net, net.unary("SOFTMAX", hide(scores), beta=1.0), v, adj_y=turns[1]), k, v, turns


@pytest.mark.parametrize("hidden", [-np.inf, -2.4e38, -1e30, -1e4, -30, "select"])
def test_rows_of_a_mask_hide_keys_at_either_end(rng, hidden):
    """Some rows hide nothing, and some all, which makes them NaN or the mean of all the values."""
    for net in nets(rng, "float32", 8):
        queries, keys = pick(rng, 1, 2, 3, 7, 30, 60), pick(rng, 65, between(rng, 66, 700), 2200)
        ends = np.sort(rng.integers(0, pick(rng, keys + 1, keys // 3), [queries, 2]))
        shown = (np.arange(keys) >= ends[:, :1] * pick(rng, 0, 1)) & (np.arange(keys) <= ends[:, 1:])
        shown[rng.random(queries) < 0.05] = hidden == -1e4 or pick(rng, False, True)

        def hide(scores, net=net, shown=shown):
            if hidden == "select":
                return net.op("SELECT_V2", [fed(shown), scores, net.number(-2.4e38)], like(scores))
            return net.binary("ADD", scores, fed(np.where(shown, rng.random(shown.shape), hidden), "float32"), "NONE")

        net.check(over_a_cache(net, queries, keys, hide)[0])
        assert net.kernels() == ["attention"], net


@pytest.mark.parametrize("queries", [1, 40])
def test_keys_that_a_mask_hides_at_its_end_are_not_read(rng, queries):
    net, mask = Net(rng, "float32"), fed(np.where(np.arange(300) < 101, 0, -np.inf), "float32")
    y, k, v, turns = over_a_cache(net, queries, 300, lambda scores: net.binary("ADD", scores, mask, "NONE"))
    (want,) = net.check(y)
    k.feed.swapaxes(1, 1 if turns[0] else 2)[:, 101:] = v.feed.swapaxes(1, 2 if turns[1] else 1)[:, 101:] = np.nan
    for configuration in oracle.configurations()[1:]:
        oracle.assert_same(satu.load(net.build(), **configuration).session().run(*net.feeds)[0], want)


@pytest.mark.parametrize("executor", ["linear", "parallel"])
def test_layers_share_a_mask(rng, executor):
    net, mask = Net(rng, "float32"), fed(np.zeros([20, 200], np.float32))
    net.output(*(over_a_cache(net, 20, 200, lambda x: net.binary("ADD", x, mask, "NONE"))[0] for _ in range(3)))
    plain, tuned = (
        satu.load(net.build(), backends="reference").session(),
        satu.load(net.build()).session(threads=2, executor=executor),
    )
    for end in (30, 170, 5):
        mask.feed[:] = np.where(np.arange(200) <= end + np.arange(20)[:, None], 0, -np.inf)
        for got, want in zip(tuned.run(*net.feeds), plain.run(*net.feeds), strict=True):
            oracle.assert_same(got, want)


def test_scaled_keys_with_capped_scores(rng):
    net = Net(rng, "float32")
    net.check(over_a_cache(net, 3, 90, lambda scores: net.unary("TANH", scores))[0])
    assert net.kernels() == ["elementwise", "attention"]


@pytest.mark.parametrize("groups", [3, 11, 20])
def test_one_token_over_heads_that_lie_side_by_side(rng, groups):
    net = Net(rng, "float32")
    net.check(as_pytorch(net, net.feed(1, 1, 2 * groups, 16), *(net.feed(1, 2100, groups, 16) for _ in range(2))))
