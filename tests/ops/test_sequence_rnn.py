"""The RNN operators, SVDF and Circle's GRU."""

import numpy as np
import pytest
from recurrent import integer_bias, logistic, runs, sequence_shape, sizes, state, weights

from builder import Model, Tensor, fed, single_op
from oracle import check, check_steps, invoke, litert, pick, random_data, refused

FORMS = ["float32", "int8", "uint8"]


def random_options(rng):
    return {
        "fused_activation_function": pick(rng, "NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"),
        "asymmetric_quantize_inputs": pick(rng, False, True),
    }


def rnn_layer(rng, form, batch, features):
    units = int(rng.integers(1, 20))
    matrices = [weights(rng, [units, columns], form) for columns in (features, units)]
    return [*matrices, weights(rng, [units]), state([batch, units])]


@pytest.mark.covers("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
@pytest.mark.parametrize("name", ["RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"])
@pytest.mark.parametrize("form", FORMS)
def test_rnn(rng, name, form):
    for _ in range(12):
        steps, batch, features = sizes(rng, 3)
        options, shape = random_options(rng), [batch, features]
        if name != "RNN":
            options["time_major"] = pick(rng, False, True)
            shape = sequence_shape(steps, batch, options["time_major"], features)
        model = Model()
        model.output(model.op(name, [model.input(shape), *rnn_layer(rng, form, batch, features)], Tensor(), **options))
        check_steps(model, runs(rng, model))


@pytest.mark.covers("BIDIRECTIONAL_SEQUENCE_RNN")
@pytest.mark.parametrize("form", ["float32", "int8"])
@pytest.mark.parametrize("aux", ["absent", "weighted", "backward_input"])
def test_bidirectional_rnn(rng, form, aux):
    """LiteRT is right only batch-major, with one input for both directions and, if quantized, inputs of one width."""

    def build(shapes, constants, **options):
        model = Model()
        x, *second = (model.input(shape) for shape in shapes)
        inputs = [x, *constants[:8], second[0] if second else None, *constants[8:]]
        outputs = [Tensor() for _ in range(1 if options.get("merge_outputs") else 2)]
        return model.output(*model.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, **options))

    def swapped(steps):
        return [[array.swapaxes(0, 1) for array in arrays] for arrays in steps]

    for _ in range(8):
        batch, length, features, aux_features = sizes(rng, 4, 4)
        aux_features = aux_features if aux == "weighted" and form == "float32" else features
        shapes = [[batch, length, width] for width in ([features] if aux == "absent" else [features, aux_features])]
        layers = [rnn_layer(rng, form, batch, features) for _ in range(2)]
        constants = [*layers[0], *layers[1]]
        constants += [
            weights(rng, [layer[0].shape[0], aux_features], form) if aux == "weighted" else None for layer in layers
        ]
        options = random_options(rng)
        model = build(shapes, constants, **options)
        steps, forward, backward = runs(rng, model), litert(model), litert(model)
        backward_steps = [[inputs[1]] * 2 if aux == "backward_input" else inputs for inputs in steps]
        expected = [[invoke(forward, a)[0], invoke(backward, b)[1]] for a, b in zip(steps, backward_steps, strict=True)]
        if pick(rng, False, True):
            options["merge_outputs"], expected = True, [[np.concatenate(pair, axis=2)] for pair in expected]
        check_steps(build(shapes, constants, **options), steps, expected)
        model = build([[length, batch, shape[2]] for shape in shapes], constants, time_major=True, **options)
        check_steps(model, swapped(steps), swapped(expected))


@pytest.mark.covers("SVDF")
@pytest.mark.parametrize("form", FORMS)
def test_svdf(rng, form):
    for _ in range(12):
        batch, features, units, rank, memory = sizes(rng, 5)
        model = Model()
        inputs = [
            model.input([batch, features]),
            weights(rng, [units * rank, features], form),
            weights(rng, [units * rank, memory], form),
            pick(rng, None, weights(rng, [units])),
            state([batch, units * rank * memory]),
        ]
        model.output(model.op("SVDF", inputs, Tensor(), rank=rank, **random_options(rng)))
        check_steps(model, runs(rng, model, memory + 2))


def integer_svdf(rng, feature, time, bias, memories, rank):
    model = Model()
    x = model.input([memories.shape[0], feature.shape[1]], "int8", scale=0.02, zero_point=rng.integers(-128, 128))
    output = Tensor([], "int8", scale=0.05, zero_point=rng.integers(-128, 50))
    inputs = [x, feature, time, bias, memories]
    return model.output(model.op("SVDF", inputs, output, rank=rank, fused_activation_function="RELU"))


@pytest.mark.covers("SVDF")
def test_integer_svdf(rng):
    for _ in range(25):
        batch, features, units, rank, memory = sizes(rng, 5)
        feature, time = weights(rng, [units * rank, features], "int8"), weights(rng, [units * rank, memory], "int16")
        time.data //= 16  # The sums stay inside 32 bits.
        time.scale *= 16
        memories = state([batch, units * rank * memory], "int16", scale=rng.uniform(5e-5, 1e-3))
        model = integer_svdf(rng, feature, time, pick(rng, None, integer_bias(rng, units, 10**7)), memories, rank)
        check_steps(model, runs(rng, model, memory + 2))


def test_svdf_with_int8_state_equals_int16_state_that_does_not_saturate(rng):
    """TensorFlow Lite Micro has this form, and LiteRT only the other."""
    feature, time = weights(rng, [6, 2], "int8"), weights(rng, [6, 4], "int8")
    wide_time = Tensor(time.shape, "int16", scale=time.scale, data=time.data.astype(np.int16))
    narrow, wide = (
        integer_svdf(np.random.default_rng(1), feature, matrix, None, memories, 2)
        for matrix, memories in (
            (time, state([2, 24], "int8", scale=0.06, zero_point=9)),
            (wide_time, state([2, 24], "int16", scale=0.06)),
        )
    )
    steps = runs(rng, wide, 6)
    check_steps(narrow, steps, check_steps(wide, steps))


def gru_steps(x, input_matrix, input_bias, matrix, bias, h):
    for row in x:
        a, b = np.split(row @ input_matrix.T + input_bias, 3, axis=1), np.split(h @ matrix.T + bias, 3, axis=1)
        keep, reset = logistic(a[0] + b[0]), logistic(a[1] + b[1])
        h = keep * h + (1 - keep) * np.tanh(a[2] + reset * b[2])
        yield h


@pytest.mark.covers("GRU")
@pytest.mark.parametrize("layout", ["as_compiled", "time_major", "batch_major"])
def test_gru(rng, layout):
    for _ in range(10):
        steps, batch, features, units = sizes(rng, 4)
        batch = 1 if layout == "as_compiled" else batch
        x, h = random_data(rng, [steps, batch, features]), random_data(rng, [batch, units], low=-1, high=1)
        tensors = []
        for columns in (features, units):
            tensors += [weights(rng, [3 * units, columns]), pick(rng, None, weights(rng, [3 * units]))]
        every_step = pick(rng, False, True)
        want = np.stack(list(gru_steps(x, *(tensor.data if tensor else 0 for tensor in tensors), h)))
        want = want if every_step else want[-1:]
        if layout == "batch_major":
            x, want = x.swapaxes(0, 1), want.swapaxes(0, 1)
        options = {"return_sequences": every_step, "time_major": layout == "time_major"}
        model = single_op("GRU", [fed(x), *tensors, pick(rng, h, fed(h))], Tensor(), circle=True, **options)
        check_steps(model, [None, None], [[want], [want]])


def test_gru_gives_onert_micros_published_result():
    """The numbers are Samsung's, from onert-micro's FloatGRUKernel.h. A step from zeros needs no recurrent weights."""
    x = np.float32([[[7.899295, -4.584313, -2.9251342, -2.1820352, -10.649105, 1.3530581]]])
    forward = np.float32(
        [
            [-0.2943848, 0.4306960, 0.0941824, 0.0018448, 0.1229671, -0.2920249],
            [0.2051308, -0.2327213, -0.2000537, 0.4265023, 0.4085333, -0.2361163],
            [0.0517550, 0.2837994, -0.0016348, -0.2949686, -0.4297253, -0.5233287],
            [-0.1534438, 0.1216586, -0.2629454, -0.2492051, -0.0384842, 0.3476809],
            [-0.2469746, -0.3715147, -0.0657702, 0.2090800, 0.5059562, 0.1458320],
            [0.5302393, 0.2185502, 0.3654283, -0.1607384, -0.0255543, -0.1155332],
            [0.0879394, -0.4513042, -0.1050129, -0.1941849, -0.5076099, -0.0426943],
            [0.3025407, -0.4260836, 0.5191837, 0.1691260, 0.2914207, 0.1449255],
            [-0.0716282, -0.1106446, 0.1387863, 0.0152906, 0.4352915, 0.3927005],
            [-0.0459377, 0.4945888, -0.4676988, 0.3520846, -0.0765817, 0.3025966],
            [0.0575224, 0.1745722, -0.1554243, 0.0008522, 0.3993039, -0.4412217],
            [0.3523390, 0.2318330, 0.5150176, -0.0821117, 0.3361452, 0.2234359],
            [-0.0347405, 0.3171273, -0.3446111, -0.4492742, -0.3286969, 0.1874793],
            [-0.4562558, -0.4123412, 0.0621225, -0.5101948, 0.5093684, 0.4360787],
            [-0.1960537, -0.3311835, 0.0836006, -0.1589386, 0.1626965, 0.1773140],
        ]
    )
    inputs = [fed(x), forward, None, ones(15, 5), None, 0 * ones(1, 5)]
    want = np.float32([[[-0.9979859, -0.90550894, 0.025957875, -0.39570245, -0.8868108]]])
    check(single_op("GRU", inputs, Tensor(), circle=True), expected=want)


def test_gru_gives_luci_interpreters_published_result():
    """The numbers are Samsung's, from luci-interpreter's GRU.test.cpp. The second step tries the recurrent weights."""
    x = np.float32([0.98045033, 0.39546537, 0.5209594, 0.72873044]).reshape(2, 1, 2)
    forward = [0.807328, -0.521874, 0.116675, 0.331105, 0.277033, 0.237678]
    forward += [0.129396, 0.171752, -0.15585, 0.813781, -0.26672, -0.230285]
    recurrent = [-0.192813, -0.458227, -0.178845, -0.275436, 0.704787, 0.187431]
    recurrent += [-0.280711, -0.406058, -0.415622, 0.675278, 0.427286, -0.241141]
    forward, recurrent = (np.float32(matrix).reshape(6, 2) for matrix in (forward, recurrent))
    inputs = [fed(x), forward, None, recurrent, None, 0 * ones(1, 2)]
    check(single_op("GRU", inputs, Tensor(), circle=True), expected=np.float32([[[0.22777566, -0.1976251]]]))


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("name", "inputs", "options", "message"),
    [
        ("RNN", [ones(4, 3), ones(4, 5), ones(4), state([2, 4])], {}, r"\[4,5\], but needs \[4,4\]"),
        ("RNN", [ones(4, 3), None, ones(4), state([2, 4])], {}, "input 2 is missing"),
        ("RNN", [ones(4, 3), ones(4, 4), ones(4), state([1, 4])], {}, "batch of 2"),
        ("RNN", [ones(4, 3), ones(4, 4), ones(4), state([2, 4])], {"fused_activation_function": 9}, "9 is not a"),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", [ones(4, 3), ones(4, 4), ones(4), state([2, 4])], {}, "needs rank 3"),
        ("SVDF", [ones(4, 3), ones(4, 5), None, state([2, 20])], {"rank": 0}, "the rank is 0"),
        ("SVDF", [ones(4, 3), ones(4, 5), None, state([2, 20])], {"rank": 3}, "rank 3 does not divide the 4"),
        ("SVDF", [ones(4, 3), ones(4, 5), None, state([2, 19])], {"rank": 2}, "needs 20 values"),
    ],
)
def test_invalid_layer_is_refused(name, inputs, options, message):
    refused(single_op(name, [fed(ones(2, 3)), *inputs], Tensor(), **options), message)


def test_gru_without_steps_yields_its_state():
    inputs = [fed(ones(0, 1, 3)), ones(6, 3), None, ones(6, 2), None, ones(1, 2)]
    check(single_op("GRU", inputs, Tensor(), circle=True), expected=ones(1, 1, 2))
