"""The small network and the data that the tests of training share."""

import numpy as np

from builder import Model, Tensor, constant, ints

CLASSES = 3


def network(seed=0, *, circle=False, size=6, softmax=True):
    """Convolution, pool, depthwise convolution, a RESHAPE with batch 1 baked in, and a classifier."""
    rng, model, half = np.random.default_rng(seed), Model(circle), size // 2
    window = {"padding": "SAME", "stride_h": 1, "stride_w": 1}

    def layer(name, *shape):
        weights = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        bias = rng.normal(0, 0.1, max(shape[0], shape[-1] * (name == "depthwise")))
        return constant(weights, "float32", name=f"{name}/weights"), constant(bias, "float32", name=f"{name}/bias")

    x = model.input([1, size, size, 1], name="x")
    y = Tensor([1, size, size, 4])
    model.op("CONV_2D", [x, *layer("conv", 4, 3, 3, 1)], y, fused_activation_function="RELU", **window)
    pool = {"padding": "VALID", "stride_h": 2, "stride_w": 2, "filter_height": 2, "filter_width": 2}
    y = model.op("MAX_POOL_2D", [y], Tensor([1, half, half, 4]), **pool)
    y = model.op(
        "DEPTHWISE_CONV_2D", [y, *layer("depthwise", 1, 3, 3, 4)], Tensor(y.shape), depth_multiplier=1, **window
    )
    y = model.op("RESHAPE", [y, ints(1, half * half * 4)], Tensor([1, half * half * 4]))
    y = model.op("FULLY_CONNECTED", [y, *layer("dense", CLASSES, half * half * 4)], Tensor([1, CLASSES]))
    if softmax:
        y = model.op("SOFTMAX", [y], Tensor([1, CLASSES]), beta=1.0)
    return model.output(y).signature("classify", {"picture": x}, {"scores": y})


def samples(count, seed=0, size=6):
    """Noise, in which the class says which third of the rows is bright."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % CLASSES
    bright = np.arange(size) * CLASSES // size == y[:, None]
    return (rng.uniform(0, 0.5, (count, size, size, 1)) + 0.5 * bright[..., None, None]).astype(np.float32), y


def same_bytes(a, b):
    return [array.tobytes() for array in a] == [array.tobytes() for array in b]


def steps_first_attention(last=None):
    """Two heads on [time, batch, depth]. With a batch of 1, a converter writes the transposes to there as reshapes."""
    rng, model = np.random.default_rng(0), Model()

    def dense(x, units):
        weights = rng.normal(0, 0.5, (units, x.shape[-1])).astype(np.float32)
        return model.op("FULLY_CONNECTED", [x, weights, None], Tensor([*x.shape[:-1], units]), keep_num_dims=True)

    def reshape(x, *shape):
        return model.op("RESHAPE", [x, ints(*shape)], Tensor(shape))

    def swap(x):
        return model.op("TRANSPOSE", [x, ints(1, 0, 2)], Tensor([x.shape[1], x.shape[0], 3]))

    x = reshape(model.input([1, 5, 6]), 5, 1, 6)
    q, k, v = (swap(reshape(dense(x, 6), 5, 2, 3)) for _ in range(3))
    y = model.op(
        "SOFTMAX", [model.op("BATCH_MATMUL", [q, k], Tensor([2, 5, 5]), adj_y=True)], Tensor([2, 5, 5]), beta=1.0
    )
    y = dense(reshape(swap(model.op("BATCH_MATMUL", [y, v], Tensor([2, 5, 3]))), 1, 5, 6), 6)
    y = dense(model.op("MEAN", [y, ints(1)], Tensor([1, 6])), 2)
    if last:
        y = model.op(last, [y], Tensor([1, 2]), **({"beta": 2.0} if last == "SOFTMAX" else {}))
    return model.output(y).build()
