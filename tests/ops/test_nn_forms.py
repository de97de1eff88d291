"""Layers in the less usual types: float16 graphs, int2 weights, and the forms that ONE's quantizer writes."""

import numpy as np
import pytest
from nn_cases import finish_sums

import satu
from builder import Model, Tensor, constant, fed, numpy_type, single_op
from graphs import SAME, profile
from oracle import check, pick, random_data, refused, rewritten

# The operator, its input's shape, its filter's shape, and the filter's axis of channels.
LAYERS = [
    ("CONV_2D", [2, 5, 4, 6], [20, 3, 2, 6], 0),
    ("DEPTHWISE_CONV_2D", [2, 5, 4, 20], [1, 3, 2, 20], 3),
    ("FULLY_CONNECTED", [3, 34], [20, 34], 0),
]
each_layer = pytest.mark.parametrize(("name", "shape", "filter_shape", "axis"), LAYERS, ids=[row[0] for row in LAYERS])


def layer(name, inputs, output, **more):
    return single_op(name, inputs, output, **({} if name == "FULLY_CONNECTED" else SAME), **more)


def in_floats(name, x, w):
    return check(layer(name, [fed(np.float32(x)), np.float32(w), np.zeros(20, np.float32)], Tensor()))[0]


def along(values, axis, rank):
    return np.reshape(values, [-1 if i == axis else 1 for i in range(rank)])


@each_layer
def test_a_zero_point_for_each_channel(rng, name, shape, filter_shape, axis):
    x = fed(random_data(rng, shape, "uint8"), scale=2.0**-6, zero_point=120)
    scales, zeros = 2.0 ** rng.integers(-9, -6, 20), random_data(rng, [20], "uint8")
    w = constant(random_data(rng, filter_shape, "uint8"), scale=scales, zero_point=zeros, axis=axis)
    output = Tensor([], "uint8", scale=0.07, zero_point=128)
    sums = in_floats(name, x.feed - 120.0, w.data - along(zeros, axis, len(filter_shape)).astype(float))
    want = finish_sums(np.int64(sums), x.scale * scales / np.float32(output.scale), output)
    model = layer(name, [x, w, None], output, circle=True)
    check(model, expected=want)
    assert all(step["tuned"] for step in profile(model, "cpu"))


@each_layer
def test_int16_weights_with_float_activations(rng, name, shape, filter_shape, axis):
    x, scales = random_data(rng, shape), np.float32(rng.uniform(1e-5, 1e-4, 20))
    w = constant(random_data(rng, filter_shape, "int16"), scale=scales, axis=axis)
    model = layer(name, [fed(x), w, None], Tensor(), circle=True)
    check(model, expected=in_floats(name, x, w.data * along(scales, axis, len(filter_shape))))
    assert all(step["tuned"] for step in profile(model, "cpu"))


@pytest.mark.parametrize("activations", ["float32", "int8"])
def test_int2_weights_give_what_int4_gives(rng, activations):
    for _ in range(8):
        values = random_data(rng, [pick(rng, 1, 7, 32), pick(rng, 3, 32, 50)], "int8", -2, 1)
        encoding = {} if activations == "float32" else {"scale": 0.3}
        x, scales = (
            fed(random_data(rng, [2, values.shape[1]], activations), **encoding),
            rng.uniform(0.01, 0.1, len(values)),
        )
        narrow, wide = (
            layer(
                "FULLY_CONNECTED", [x, constant(values, dtype, scale=scales), None], Tensor([], activations, **encoding)
            )
            for dtype in ("int2", "int4")
        )
        check(narrow, expected=satu.load(wide.build(), backends="reference").session().run(x.feed))
    with pytest.raises(satu.Error, match=r"int2, which a \.circle file cannot hold"):
        rewritten(narrow, ".circle")
    cut = Tensor([4, 4], "int2", scale=0.1, data=b"abc")
    refused(single_op("DEQUANTIZE", [cut], Tensor()), "3 bytes of data, but int2 .4,4. needs 4")


def small_network(x, filters, matrix, dtype):
    model = Model()
    x, filters, matrix = (a.astype(numpy_type(dtype)) for a in (x, filters, matrix))
    y = model.op(
        "CONV_2D", [fed(x, dtype), constant(filters, dtype), constant(matrix[0, :8], dtype)], Tensor([], dtype), **SAME
    )
    y = model.op(
        "MAX_POOL_2D",
        [model.op("TANH", [y], Tensor([], dtype))],
        Tensor([], dtype),
        filter_width=2,
        filter_height=2,
        **SAME,
    )
    scores = model.op("FULLY_CONNECTED", [y, constant(matrix, dtype), None], Tensor([], dtype))
    return model.output(y, model.op("CAST", [model.op("SOFTMAX", [scores], Tensor([], dtype), beta=1.0)], Tensor()))


@pytest.mark.parametrize(("dtype", "step"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_a_graph_of_halves_is_near_the_float32_one(rng, dtype, step):
    shapes = [[1, 5, 5, 3], [8, 3, 3, 3], [4, 200]]
    arrays = [
        random_data(rng, shape, low=-reach, high=reach).astype(numpy_type(dtype))
        for shape, reach in zip(shapes, (1, 0.3, 0.1), strict=True)
    ]
    pooled, shares = check(small_network(*arrays, "float32"))
    model = small_network(*arrays, dtype)
    if dtype == "float16":
        check(model, expected=[np.float16(pooled), shares], tolerance=2 * step)
        assert [step["operators"] for step in profile(model, "cpu") if not step["tuned"]] == ["CAST"] * 2
    model.outputs.pop(0)
    check(model, expected=shares, tolerance=2 * step)
