"""StableHLO's operators, against their definitions in NumPy and against LiteRT where it has a kernel."""

import numpy as np
import pytest

from builder import Model, Tensor, constant, fed, single_op
from graphs import apply, like, subgraph
from oracle import check, check_steps, pick, random_data, random_shape, refused

REDUCERS = {"ADD": np.add, "MUL": np.multiply, "MAXIMUM": np.maximum, "MINIMUM": np.minimum}
REDUCERS |= {"STABLEHLO_ADD": np.add, "STABLEHLO_MULTIPLY": np.multiply}


def small(rng, shape, dtype):
    return random_data(rng, shape, dtype, *((0.5, 1.5) if dtype.startswith("float") else (-3, 3)))


def with_body(name, inputs, reducer, field, **options):
    """A model of one operator whose subgraph is the operator `reducer`, or for None gives its second input."""
    model, scalar = Model(), Tensor([], inputs[0].dtype)
    body = subgraph(model, [scalar] * 2, lambda graph, a, b: [apply(graph, reducer, a, b) if reducer else b])
    return model.output(model.op(name, inputs, like(scalar), **{field: body.index}, **options))


def spread(x, value, before, after, between):
    for axis, (low, high, gap) in enumerate(zip(before, after, between, strict=True)):
        x = np.moveaxis(x, axis, 0)
        length = max(low + high + len(x) + max(len(x) - 1, 0) * gap, 0)
        padded, places = np.full([length, *x.shape[1:]], value), low + np.arange(len(x)) * (gap + 1)
        padded[places[(places >= 0) & (places < length)]] = x[(places >= 0) & (places < length)]
        x = np.moveaxis(padded, 0, axis)
    return x


@pytest.mark.parametrize(
    ("name", "function"),
    {
        **{"ADD": np.add, "SUBTRACT": np.subtract, "MULTIPLY": np.multiply, "DIVIDE": np.divide, "POWER": np.power},
        **{"MAXIMUM": np.maximum, "MINIMUM": np.minimum, "REMAINDER": np.fmod, "ABS": np.abs, "NEGATE": np.negative},
        **{"COSINE": np.cos, "EXPONENTIAL": np.exp, "FLOOR": np.floor, "LOG": np.log, "TANH": np.tanh, "CBRT": np.cbrt},
        **{"LOGISTIC": lambda x: 1 / (1 + np.exp(-x)), "RSQRT": lambda x: x**-0.5},
    }.items(),
)
def test_element_wise(rng, name, function):
    inputs = [small(rng, [3, 17], "float32") for _ in range(getattr(function, "nin", 1))]
    check(single_op("STABLEHLO_" + name, list(map(fed, inputs)), Tensor()), expected=function(*inputs))


def test_bits_selection_and_conversion(rng):
    a, b, counts = random_data(rng, [40], "int32"), random_data(rng, [40], "int32"), np.arange(-2, 38, dtype=np.int32)
    shifted = np.where((counts >= 0) & (counts < 32), a << (counts % 32), 0)
    for name, inputs, want in [
        ("AND", [a, b], a & b),
        ("OR", [a > 0, b > 0], (a > 0) | (b > 0)),
        ("SHIFT_LEFT", [a, counts], shifted),
        ("SELECT", [a > b, a, b], np.maximum(a, b)),
        ("CONVERT", [counts], counts.astype(np.float32)),
    ]:
        check(single_op("STABLEHLO_" + name, list(map(fed, inputs)), Tensor([], want.dtype)), expected=want)


@pytest.mark.covers("STABLEHLO_COMPARE")
@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32"])
def test_compare(rng, dtype):
    for direction, function in enumerate(
        [np.equal, np.not_equal, np.greater_equal, np.greater, np.less_equal, np.less]
    ):
        a, b = (random_data(rng, [90], dtype, special=True) for _ in range(2))
        model = single_op("STABLEHLO_COMPARE", [fed(a), fed(b)], Tensor([], "bool"), comparison_direction=direction)
        check(model, expected=function(a, b))


@pytest.mark.covers("STABLEHLO_PAD")
@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
def test_pad(rng, dtype):
    for _ in range(30):
        x, value = (
            random_data(rng, random_shape(rng, 1, 4, least=pick(rng, 0, 1, 1)), dtype),
            random_data(rng, [], dtype),
        )
        before, after, between = rng.integers([[-3], [-3], [0]], 4, (3, x.ndim))
        options = {"edge_padding_low": before, "edge_padding_high": after, "interior_padding": between}
        model = single_op("STABLEHLO_PAD", [fed(x), pick(rng, constant, fed)(value)], Tensor([], dtype), **options)
        check(model, expected=spread(x, value, before, after, between))


@pytest.mark.covers("STABLEHLO_REDUCE_WINDOW")
@pytest.mark.parametrize("dtype", ["float32", "int32", "float64"])
def test_reduce_window(rng, dtype):
    for _ in range(30):
        x, start = small(rng, random_shape(rng, 1, 4, most=7), dtype), small(rng, [], dtype)
        sizes, strides, spacings, dilations = ([pick(rng, 1, 1, 2, 3) for _ in x.shape] for _ in range(4))
        sizes[-1] = pick(rng, sizes[-1], sizes[-1], 70 if x.ndim == 1 else 1)
        margins, reducer = rng.integers(-1, sizes[-1] + 2, (x.ndim, 2)), pick(rng, *REDUCERS)
        padded = spread(x, start, *margins.T, np.subtract(spacings, 1))
        spans = np.subtract(sizes, 1) * dilations + 1
        want = np.full(np.maximum((padded.shape - spans) // strides + 1, 0), start)
        for tap in np.ndindex(*sizes) if want.size else []:
            window = (
                slice(k * d, k * d + (n - 1) * s + 1, s)
                for k, d, n, s in zip(tap, dilations, want.shape, strides, strict=True)
            )
            want = REDUCERS[reducer](want, padded[tuple(window)])
        options = {"window_dimensions": sizes, "window_strides": strides, "base_dilations": spacings}
        options |= {"window_dilations": dilations, "padding": margins.ravel()}
        model = with_body("STABLEHLO_REDUCE_WINDOW", [fed(x), fed(start)], reducer, "body_subgraph_index", **options)
        check(model, expected=want)


class Windows:
    """Random lists of axes for a gather or a scatter, and indices of which some are out of range."""

    def __init__(self, rng, shape):
        rank = len(shape)
        self.shape, self.indexed = np.array(shape), rng.permutation(rank)[: rng.integers(1, rank + 1)]
        self.dropped = [axis for axis in range(rank) if rng.random() < 0.5]
        self.sizes = [1 if axis in self.dropped else int(rng.integers(1, shape[axis] + 1)) for axis in range(rank)]
        self.kept = [size for axis, size in enumerate(self.sizes) if axis not in self.dropped]
        self.batch = random_shape(rng, 0, 2, most=4)
        self.axes = sorted(rng.permutation(len(self.batch) + len(self.kept))[: len(self.kept)].tolist())
        self.tuples = rng.integers(-1, self.shape[self.indexed] + 1, [*self.batch, len(self.indexed)])
        self.coordinate_axis = int(rng.integers(len(self.batch) + 1))
        self.indices = np.moveaxis(self.tuples, -1, self.coordinate_axis).astype(pick(rng, "int32", "int64"))
        if len(self.indexed) == 1 and self.coordinate_axis == len(self.batch) and rng.random() < 0.5:
            self.indices = self.indices[..., 0]

    def each(self):
        """The position in the batch, the window once it is moved inside, and whether it was inside already."""
        for position in np.ndindex(*self.batch):
            start = np.zeros_like(self.shape)
            start[self.indexed] = self.tuples[position]
            inside = np.clip(start, 0, self.shape - self.sizes)
            yield position, tuple(map(slice, inside, inside + self.sizes)), (inside == start).all()

    def arranged(self, windows):
        return np.moveaxis(windows, range(len(self.batch), windows.ndim), self.axes).copy()


@pytest.mark.covers("STABLEHLO_GATHER")
@pytest.mark.parametrize("dtype", ["float32", "uint8", "complex64"])
def test_gather(rng, dtype):
    for _ in range(30):
        x = random_data(rng, random_shape(rng, 1), dtype)
        w = Windows(rng, x.shape)
        want = np.reshape([x[window] for _, window, _ in w.each()], w.batch + w.kept)
        options = {"offset_dims": w.axes, "collapsed_slice_dims": w.dropped, "start_index_map": w.indexed}
        options |= {"index_vector_dim": w.coordinate_axis, "slice_sizes": w.sizes}
        check(
            single_op("STABLEHLO_GATHER", [fed(x), fed(w.indices)], Tensor([], dtype), **options),
            expected=w.arranged(want),
        )


def scatter(x, w, updates, reducer):
    options = {"update_window_dims": w.axes, "inserted_window_dims": w.dropped}
    options |= {"scatter_dims_to_operand_dims": w.indexed, "index_vector_dim": w.coordinate_axis}
    inputs = [fed(x), fed(w.indices), fed(w.arranged(updates))]
    return with_body("STABLEHLO_SCATTER", inputs, reducer, "update_computation_subgraph_index", **options)


@pytest.mark.covers("STABLEHLO_SCATTER")
@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_scatter(rng, dtype):
    functions = {None: lambda _, b: b, "SUB": np.subtract, **REDUCERS}
    for _ in range(30):
        x, reducer = small(rng, random_shape(rng, 1), dtype), pick(rng, *functions)
        w = Windows(rng, x.shape)
        updates, want = small(rng, w.batch + w.kept, dtype), x.copy()
        for position, window, fits in w.each():
            if fits:
                want[window] = functions[reducer](want[window], updates[position].reshape(w.sizes))
        check(scatter(x, w, updates, reducer), expected=want)


def test_a_body_that_is_no_plain_reducer_is_refused(rng):
    x, w = small(rng, [4], "float32"), Windows(rng, [4])
    refused(scatter(x, w, small(rng, w.batch + w.kept, "float32"), "DIV"), "its subgraph is not one sum")


@pytest.mark.covers("STABLEHLO_SORT")
@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8"])
def test_sort(rng, dtype):
    for _ in range(12):
        keys = random_data(rng, random_shape(rng, 1, 3, most=21), dtype, special=True)
        axis, swapped = int(rng.integers(-keys.ndim, keys.ndim)), pick(rng, False, True)
        name, options, descending = pick(
            rng, ("LESS", {}, False), ("GREATER", {}, True), ("STABLEHLO_COMPARE", {"comparison_direction": 5}, False)
        )
        ranks = np.unique(keys, return_inverse=True)[1].reshape(keys.shape)
        order = np.argsort(-ranks if descending != swapped else ranks, axis, kind="stable")
        model, carried = Model(), random_data(rng, keys.shape, "int16")
        body = model.subgraph()
        scalars = [body.input([], kind) for kind in (dtype, dtype, "int16", "int16")]
        body.output(body.op(name, scalars[1::-1] if swapped else scalars[:2], Tensor([], "bool"), **options))
        outputs = [Tensor([], dtype), Tensor([], "int16")]
        model.op("STABLEHLO_SORT", [fed(keys), fed(carried)], outputs, dimension=axis, comparator_subgraph_index=1)
        check(model.output(*outputs), expected=[np.take_along_axis(a, order, axis) for a in (keys, carried)])


@pytest.mark.covers("STABLEHLO_RNG_BIT_GENERATOR")
@pytest.mark.parametrize(("algorithm", "words"), [(0, 2), (1, 2), (1, 3), (2, 2)])
def test_random_bits_are_those_of_litert(rng, algorithm, words):
    for _ in range(8):
        state = random_data(rng, [words], "uint64")
        outputs = [Tensor([words], "uint64"), Tensor(random_shape(rng, 1), pick(rng, "uint32", "uint64", "int32"))]
        check(single_op("STABLEHLO_RNG_BIT_GENERATOR", [fed(state)], outputs, algorithm=algorithm))


@pytest.mark.covers("STABLEHLO_CASE")
@pytest.mark.parametrize("count", [1, 2, 5])
def test_case(rng, count):
    model = Model()
    index, x = model.input([], "int32"), model.input([2, 3])
    branches = [subgraph(model, [x], lambda g, x, k=k: [apply(g, "MUL", x, np.float32(k))]).index for k in range(count)]
    model.output(apply(model, "NEG", model.op("STABLEHLO_CASE", [index, x], like(x), branch_subgraph_indices=branches)))
    runs = [[np.int32(k), small(rng, x.shape, "float32")] for k in range(-1, count + 1)]
    check_steps(model, runs, [[-x * np.float32(k if 0 <= k < count else count - 1)] for k, x in runs])
