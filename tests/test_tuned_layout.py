"""Concatenations that other steps write into, and the remaining steps at sizes that threads share."""

import math
from itertools import pairwise

import pytest

from builder import Tensor, ints
from graphs import like
from oracle import pick
from tuned import Net, between, channel_count, each_form, each_type, nets


def reshaped_layer(net, shape):
    y = net.dense(net.feed(math.prod(shape[:3]), 5), shape[3])
    return net.op("RESHAPE", [y, ints(*shape)], like(y, shape))


def random_part(net, shape):
    """A tensor from any kind of step that can write into a concatenation, or from one that cannot."""
    rng, channels = net.rng, shape[3]
    source = [*shape[:3], between(rng, 2, 24)]
    makers = [
        lambda: net.conv(net.feed(*source), channels),
        lambda: net.conv(net.feed(*source), channels, (3, 3)),
        lambda: net.binary("ADD", net.conv(net.feed(*source), channels, activation="NONE"), net.feed(*shape)),
        lambda: net.depthwise(net.feed(*shape)),
        lambda: net.conv(net.depthwise(net.feed(*source)), channels),
        lambda: net.binary("MUL", net.feed(*shape), net.feed(channels)),
        lambda: net.binary("ADD", net.feed(*shape[:2], 1, channels), net.feed(shape[2], 1)),
        lambda: net.unary("HARD_SWISH", net.feed(*shape)),
        lambda: net.pool(pick(rng, "MAX_POOL_2D", "AVERAGE_POOL_2D"), net.feed(*shape)),
        lambda: reshaped_layer(net, shape),
        lambda: net.feed(*shape),
        lambda: net.fixed(*shape),
    ]
    if net.form != "dynamic":
        makers.append(lambda: net.transposed(net.feed(*source), channels, (2, 3), (1, 1)))
    return pick(rng, *makers)()


def random_concatenation(net, shape, depth):
    """Cuts the shape along some axis. A part is now and then an output too, or given twice."""
    rng = net.rng
    axis = pick(rng, 3, 3, 3, 0, 1, 1, 2)
    if depth == 0 or shape[axis] == 1:
        return random_part(net, shape)
    cuts = sorted({0, shape[axis], *rng.integers(1, shape[axis], between(rng, 1, 3)).tolist()})
    parts = []
    for size in (end - start for start, end in pairwise(cuts)):
        if parts and parts[-1].shape[axis] == size and rng.random() < 0.5:
            parts.append(parts[-1])
            continue
        parts.append(random_concatenation(net, [*shape[:axis], size, *shape[axis + 1 :]], between(rng, 0, depth - 1)))
        if parts[-1].data is None and rng.random() < 0.1:
            net.output(parts[-1])
    return net.concatenate(parts, axis)


@each_form
def test_concatenations(rng, form):
    for net in nets(rng, form, 40):
        shape = [pick(rng, 1, 1, 2), between(rng, 1, 12), between(rng, 1, 12), channel_count(rng, 136)]
        net.shared_encoding = net.encoding()
        y = random_concatenation(net, shape, depth=3)
        net.check(net.binary("ADD", y, net.feed(shape[3])) if y.data is not None or rng.random() < 0.5 else y)


@each_type
def test_an_inception_block_copies_nothing(rng, form):
    net = Net(rng, form)
    net.shared_encoding = net.encoding()
    x = net.feed(1, 17, 17, 40)
    y = net.concatenate([net.pool("MAX_POOL_2D", x), net.conv(x, 21), net.conv(x, 33, (3, 3)), net.depthwise(x)])
    net.check(net.concatenate([y, net.conv(x, 7)]))
    kernels = net.kernels()
    assert len(kernels) == 5
    assert not {"copy", "plain"} & set(kernels)


@each_type
def test_a_dense_block_copies_what_is_read_again(rng, form):
    net = Net(rng, form)
    net.shared_encoding = net.encoding()
    x = net.feed(1, 30, 30, 35)
    for _ in range(3):
        x = net.concatenate([x, net.conv(x, 13)])
    net.check(x)
    assert net.kernels() == ["gemm", "copy"] * 3


@each_type
@pytest.mark.parametrize("name", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_pools(rng, form, name):
    for net in nets(rng, form, 15):
        x = net.feed(between(rng, 1, 2), between(rng, 1, 30), between(rng, 1, 30), channel_count(rng))
        size = pick(rng, (2, 2), (3, 3), (between(rng, 1, 6), between(rng, 1, 6)), x.shape[1:3])
        stride = size if size[0] > 6 else (between(rng, 1, 3), between(rng, 1, 3))
        activation = net.activation()
        net.check(net.pool(name, x, size, stride, pick(rng, "SAME", "VALID"), fused_activation_function=activation))
    assert net.kernels() == ["pool"]


@each_type
@pytest.mark.parametrize("name", ["MEAN", "SUM"])
def test_reductions(rng, form, name):
    for net in nets(rng, form, 15):
        x = net.feed(between(rng, 1, 3), between(rng, 2, 30), between(rng, 1, 30), channel_count(rng) + 1)
        net.check(*(net.mean(x, axes, name) for axes in ([1, 2], pick(rng, [0], [1], [2], [3], [2, 3], [0, 1, 2]))))
    assert "reduce" in net.kernels()


@each_type
def test_softmax(rng, form):
    for net in nets(rng, form, 10):
        x = net.unary("HARD_SWISH", net.feed(between(rng, 1, 300), channel_count(rng)))
        net.check(net.unary("SOFTMAX", x, beta=pick(rng, 1.0, 0.3, 8.0)))
    assert net.kernels()[-1] == "softmax"


@each_type
def test_transposes_and_slices(rng, form):
    for net in nets(rng, form, 20):
        shape = rng.permutation([between(rng, 1, 3), between(rng, 1, 9), between(rng, 1, 70), channel_count(rng)])
        x, order = net.feed(*shape.tolist()), rng.permutation(4)
        begin = rng.integers(0, (shape + 1) // 2)
        size = rng.integers(1, shape - begin + 1)
        part = net.op("SLICE", [x, ints(*begin), ints(*size)], like(x, size))
        net.check(net.op("TRANSPOSE", [x, ints(*order)], like(x, shape[order])), part)
    net = Net(rng, form)
    x = net.feed(1, 3, 50, 70)
    net.check(net.op("TRANSPOSE", [x, ints(0, 2, 3, 1)], like(x, [1, 50, 70, 3])))
    assert net.kernels() == ["transpose"]


def test_batch_matmul(rng):
    for net in nets(rng, "float32", 25):
        rows, depth, cols = between(rng, 1, pick(rng, 10, 250)), channel_count(rng, 80), channel_count(rng, 136)
        adj_x, adj_y, batch = pick(rng, False, True), pick(rng, False, True), between(rng, 1, 4)
        left = net.feed(batch, *((depth, rows) if adj_x else (rows, depth)))
        right = pick(rng, net.feed, net.fixed)(pick(rng, 1, batch), *((cols, depth) if adj_y else (depth, cols)))
        y = net.op("BATCH_MATMUL", [left, right], Tensor([batch, rows, cols]), adj_x=adj_x, adj_y=adj_y)
        net.check(net.binary("ADD", y, net.feed(*pick(rng, [cols], [batch, rows, 1], y.shape))))
    assert net.kernels() == ["batch gemm"]
