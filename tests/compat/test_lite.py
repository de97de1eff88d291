"""One script for LiteRT's interpreter, with its reference kernels, and for satu.lite: both must pass all of it."""

import functools
import gc

import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from compat_models import each_real, negation_model, per_channel_model, recurrent_model, where_model

import satu
from builder import Model, Tensor, constant, ints
from command import ROOT, custom_model, identity_model, running_total_model, sum_and_difference_model
from graphs import apply, call_if, repeat
from oracle import assert_same, invoke, random_data

LITERT = functools.partial(litert.Interpreter, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF)
PAIR = np.float32([1, 2])


@pytest.fixture(params=[LITERT, satu.lite.Interpreter], ids=["litert", "satu"])
def interpreter_class(request):
    return request.param


@pytest.fixture
def allocated(interpreter_class):
    return functools.partial(allocate, interpreter_class)


def allocate(interpreter_class, content, **options):
    interpreter = interpreter_class(model_content=content, **options)
    interpreter.allocate_tensors()
    return interpreter


def run(interpreter, *arrays):
    for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def plain(value):
    """A form that compares keys, their order, and the types of all values too."""
    if isinstance(value, dict):
        return [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist()
    return type(value), value


def details_of(interpreter, count=None):
    """`count` leaves out the scratch tensors that LiteRT's kernels append."""
    runners = [interpreter.get_signature_runner(key) for key in interpreter.get_signature_list()]
    return {
        "inputs": interpreter.get_input_details(),
        "outputs": interpreter.get_output_details(),
        "tensors": interpreter.get_tensor_details()[:count],
        "subgraphs": interpreter.num_subgraphs(),
        "signatures": interpreter.get_signature_list(),
        "runners": [(runner.get_input_details(), runner.get_output_details()) for runner in runners],
    }


def assert_same_details(ours, theirs):
    count = len(ours.get_tensor_details())
    for (key, got), want in zip(details_of(ours).items(), details_of(theirs, count).values(), strict=True):
        assert plain(got) == plain(want), key


# ---- Side by side ----

DIGITS = (ROOT / "examples/demo/digits.tflite").read_bytes()
MODELS = [sum_and_difference_model, running_total_model, recurrent_model, per_channel_model, where_model]


@pytest.mark.parametrize(
    "content", [DIGITS, *(make() for make in MODELS)], ids=["digits", *(m.__name__ for m in MODELS)]
)
@pytest.mark.parametrize("resolver", ["AUTO", "BUILTIN_REF"])
def test_details_and_results_are_litert_s(content, resolver, rng):
    theirs = LITERT(model_content=content)
    ours = satu.lite.Interpreter(model_content=content, experimental_op_resolver_type=litert.OpResolverType[resolver])
    assert_same_details(ours, theirs)
    ours.allocate_tensors()
    theirs.allocate_tensors()
    assert_same_details(ours, theirs)
    for _ in range(3):
        inputs = [random_data(rng, details["shape"], details["dtype"]) for details in theirs.get_input_details()]
        for got, want in zip(run(ours, *inputs), run(theirs, *inputs), strict=True):
            assert_same(got, want)
        assert_same_details(ours, theirs)


def test_operators_and_compressed_zero_points_are_litert_s():
    options = {"model_content": per_channel_model(), "experimental_compress_quantization_zero_points": True}
    ours, theirs = satu.lite.Interpreter(**options), LITERT(**options)
    assert plain(ours._get_ops_details()) == plain(theirs._get_ops_details())
    assert_same_details(ours, theirs)


# LiteRT cannot open person-detect or run selfie, and satu reports the sparse model's weights as expanded.
@each_real(lambda entry: entry["file"].endswith(".tflite"))
def test_real_model(real):
    ours = satu.lite.Interpreter(real.path, num_threads=2)
    if real.name != "tflm-person-detect-int8":
        theirs = LITERT(str(real.path))
        if "DENSIFY" in real.entry["operators"]:
            assert plain(ours.get_input_details()) == plain(theirs.get_input_details())
            assert plain(ours.get_output_details()) == plain(theirs.get_output_details())
        else:
            assert_same_details(ours, theirs)
    ours.allocate_tensors()
    shapes = [details["shape"].tolist() for details in ours.get_output_details()]
    assert shapes == [list(array.shape) for array in real.arrays("expected")]
    real.check(run(ours, *real.arrays("input")))


@each_real(lambda entry: not entry["file"].endswith(".tflite"))
def test_real_circle_file_or_package(real):
    interpreter = satu.lite.Interpreter(real.path)
    interpreter.allocate_tensors()
    real.check(run(interpreter, *real.arrays("input")))


# ---- The same behaviour ----


def test_sources(interpreter_class, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(negation_model([2]))
    for interpreter in (interpreter_class(path), interpreter_class(model_path=str(path), num_threads=2)):
        interpreter.allocate_tensors()
        assert_same(run(interpreter, PAIR)[0], -PAIR)
    for wrong in (
        {},
        {"model_path": path, "model_content": b"x"},
        {"model_path": tmp_path / "absent"},
        {"model_content": b"not a model at all"},
        {"model_path": path, "num_threads": 0},
        {"model_path": path, "num_threads": "2"},
        {"model_path": path, "experimental_op_resolver_type": 7},
    ):
        with pytest.raises(ValueError):
            interpreter_class(**wrong)


def test_nothing_runs_before_allocation(interpreter_class):
    interpreter = interpreter_class(model_content=negation_model([2]))
    for early in (lambda: interpreter.set_tensor(0, PAIR), lambda: interpreter.get_tensor(0), interpreter.tensor(0)):
        with pytest.raises(ValueError, match="allocate_tensors"):
            early()
    with pytest.raises(RuntimeError, match="not ready"):
        interpreter.invoke()


def test_unknown_operator_is_refused_on_allocation(interpreter_class):
    interpreter = interpreter_class(model_content=custom_model("Mystery"))
    assert interpreter.get_input_details()[0]["name"] == "x"
    with pytest.raises(RuntimeError, match="Mystery"):
        interpreter.allocate_tensors()


def test_set_tensor_takes_only_the_exact_type_and_shape(allocated):
    interpreter = allocated(negation_model([2]))
    for wrong in (np.zeros(2), [1.0, 2.0], ints(1, 2)):
        with pytest.raises(ValueError, match="Cannot set tensor"):
            interpreter.set_tensor(0, wrong)
    for wrong in (PAIR[None], PAIR[:1]):
        with pytest.raises(ValueError, match="Dimension mismatch"):
            interpreter.set_tensor(0, wrong)
    for index in (2, -1):
        with pytest.raises(ValueError):
            interpreter.set_tensor(index, PAIR)
        with pytest.raises(ValueError):
            interpreter.get_tensor(index)
    with pytest.raises(ValueError):
        interpreter.get_tensor_details(1)
    interpreter.set_tensor(np.int32(0), np.float32([1, 9, 2, 9])[::2])
    interpreter.invoke()
    assert_same(interpreter.get_tensor(np.int64(1)), -PAIR)


@pytest.mark.parametrize("dtype", ["float16", "float64", "int16", "uint32", "int64", "bool", "complex64", "bfloat16"])
def test_types(allocated, dtype):
    interpreter = allocated(identity_model([2], dtype))
    array = np.array([1, 0], ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    assert interpreter.get_input_details()[0]["dtype"] is array.dtype.type
    assert plain(run(interpreter, array)[0]) == plain(array) == plain(interpreter.tensor(0)())


def test_strings_and_scalars(allocated):
    interpreter = allocated(identity_model([2], "string"))
    assert interpreter.get_input_details()[0]["dtype"] is np.bytes_
    for array in (np.array(["a", "bcd"]), np.array([b"a", b"bcd"]), np.array([b"a", "bcd"], object)):
        assert plain(run(interpreter, array)[0]) == plain(np.array([b"a", b"bcd"], object))
    assert plain(run(allocated(negation_model([])), np.float32(3))[0]) == plain(np.float32(-3))


def test_resize(allocated):
    interpreter = allocated(negation_model([1, 2], [-1, 2]))
    interpreter.resize_tensor_input(0, [1, 2])
    interpreter.invoke()  # The same shape needs no allocation.
    for shape in ([3, 2], [0, 2], [2, 2, 2], [1, 2]):
        interpreter.resize_tensor_input(0, shape)
        assert interpreter.get_input_details()[0]["shape"].tolist() == shape
        with pytest.raises(RuntimeError, match="not ready"):
            interpreter.invoke()
        interpreter.allocate_tensors()
        details = interpreter.get_output_details()[0]
        assert (details["shape"].tolist(), details["shape_signature"].tolist()) == (shape, [-1, 2])
        assert_same(run(interpreter, np.ones(shape, np.float32))[0], -np.ones(shape, np.float32))


def test_resize_before_allocation_with_the_output_too(interpreter_class):
    interpreter = interpreter_class(model_content=negation_model([1, 2]))
    interpreter.resize_tensor_input(0, (3, 2))
    interpreter.resize_tensor_input(1, np.array([3, 2]))
    interpreter.allocate_tensors()
    assert run(interpreter, np.ones((3, 2), np.float32))[0].shape == (3, 2)


def test_wrong_resizes(allocated):
    interpreter = allocated(sum_and_difference_model())
    with pytest.raises(ValueError):
        interpreter.resize_tensor_input(0, [[1]])
    for index, shape, strict in ((9, [3], False), (0, [-1], False), (0, [3, 1], True)):
        with pytest.raises(RuntimeError):
            interpreter.resize_tensor_input(index, shape, strict)
    interpreter.resize_tensor_input(0, [3], strict=True)
    with pytest.raises(RuntimeError, match="ADD"):
        interpreter.allocate_tensors()
    interpreter.resize_tensor_input(1, [3])
    interpreter.allocate_tensors()
    assert_same(run(interpreter, np.float32([1, 2, 3]), np.float32([1, 1, 1]))[0], np.float32([2, 3, 4]))
    with pytest.raises(RuntimeError):
        allocated(negation_model([1, 2], [-1, 2])).resize_tensor_input(0, [1, 3], strict=True)


def test_output_whose_shape_depends_on_data(allocated):
    interpreter = allocated(where_model())
    with pytest.raises(ValueError):
        interpreter.get_tensor(1)
    assert run(interpreter, np.array([1, 0, 1, 1], bool))[0].tolist() == [[0], [2], [3]]
    assert interpreter.get_output_details()[0]["shape"].tolist() == [3, 1]


def test_branches_and_loops_that_keep_a_shape_show_it_before_a_run(allocated):
    model = Model()
    x, condition = model.input([2]), model.input([], "bool")
    (x,) = call_if(
        model, condition, [x], [Tensor()], lambda g, x: [apply(g, "NEG", x)], lambda g, x: [apply(g, "ABS", x)]
    )
    (x,) = repeat(model, constant(3, "int32"), [x], lambda graph, _, x: [apply(graph, "ADD", x, x)])
    interpreter = allocated(model.output(x).build())
    for size in (2, 5):
        interpreter.resize_tensor_input(0, [size])
        interpreter.allocate_tensors()
        assert interpreter.get_output_details()[0]["shape"].tolist() == [size]
        assert run(interpreter, np.ones(size, np.float32), np.True_)[0].tolist() == [-8] * size


def test_views(allocated):
    interpreter = allocated(negation_model([2]))
    x, y = interpreter.tensor(0), interpreter.tensor(1)
    x()[:] = PAIR
    interpreter.invoke()
    assert_same(y(), -PAIR)
    part = y()[1:]
    for call in (interpreter.invoke, interpreter.allocate_tensors, lambda: interpreter.resize_tensor_input(0, [3])):
        with pytest.raises(RuntimeError, match="reference to internal data"):
            call()
    del part
    interpreter.invoke()


def test_a_view_outlives_its_interpreter(allocated):
    interpreter = allocated(negation_model([2]))
    run(interpreter, PAIR)
    view = interpreter.tensor(1)()
    interpreter = None
    gc.collect()
    assert_same(view, -PAIR)


def test_constants_are_readable_at_once(interpreter_class):
    interpreter = interpreter_class(model_content=per_channel_model())
    assert interpreter.get_tensor(2).tolist() == interpreter.tensor(2)().tolist() == [100, -200, 5]


def test_preserved_tensors_are_litert_s(rng):
    interpreter = allocate(satu.lite.Interpreter, per_channel_model(), experimental_preserve_all_tensors=True)
    oracle = allocate(LITERT, per_channel_model(), experimental_preserve_all_tensors=True)
    for batch in (1, 2):
        x = random_data(rng, [batch, 5, 5, 2], "int8")
        for each in (interpreter, oracle):
            each.resize_tensor_input(0, x.shape)
            each.allocate_tensors()
            run(each, x)
        for details in oracle.get_tensor_details()[:5]:
            assert_same(interpreter.get_tensor(details["index"]), oracle.get_tensor(details["index"]))
        assert_same_details(interpreter, oracle)


def test_signature_runners(interpreter_class):
    interpreter = interpreter_class(model_content=sum_and_difference_model())
    both, negate = interpreter.get_signature_runner("both"), interpreter.get_signature_runner("negate")
    for size in (2, 5, 1):
        a, b = np.arange(size, dtype=np.float32), np.ones(size, np.float32)
        assert plain(both(b=b, a=a)) == plain({"difference": a - b, "sum": a + b})
        assert plain(negate(x=a)) == plain({"y": -a})
        assert both.get_output_details()["sum"]["shape"].tolist() == [size]
        assert_same(interpreter.get_tensor(2), a + b)  # The main graph's tensors are the signature's.
        assert_same(interpreter.get_tensor(1, 1), -a)
    for wrong in ({"a": PAIR}, {"a": PAIR, "c": PAIR}, {"a": PAIR, "b": np.zeros(2)}):
        with pytest.raises(ValueError):
            both(**wrong)
    for key in (None, "absent"):
        with pytest.raises(ValueError):
            interpreter.get_signature_runner(key)


def test_the_only_signature_needs_no_key(interpreter_class):
    model = Model()
    x = model.input([2])
    y = model.op("NEG", [x], Tensor([2]))
    content = model.output(y).signature("serving_default", {"x": x}, {"y": y}).build()
    assert_same(interpreter_class(model_content=content).get_signature_runner()(x=PAIR)["y"], -PAIR)


def test_variable_tensors(allocated):
    interpreter = allocated(recurrent_model())
    x = np.ones((1, 4), np.float32)
    (first,), (second,) = run(interpreter, x), run(interpreter, x)
    assert not np.allclose(first, second)
    assert_same(interpreter.get_tensor(4), second)
    interpreter.reset_all_variables()
    assert_same(run(interpreter, x)[0], first)
    interpreter.allocate_tensors()  # With no resize, it keeps the state.
    assert_same(run(interpreter, x)[0], second)
    interpreter.set_tensor(4, first)
    assert_same(run(interpreter, x)[0], second)
    interpreter.resize_tensor_input(0, [2, 4])
    interpreter.resize_tensor_input(4, [2, 3])
    interpreter.allocate_tensors()
    assert_same(run(interpreter, np.ones((2, 4), np.float32))[0], np.tile(first, (2, 1)))


def test_reset_leaves_resource_variables(allocated):
    interpreter = allocated(running_total_model())
    run(interpreter, PAIR)
    interpreter.reset_all_variables()
    assert_same(run(interpreter, PAIR)[0], 2 * PAIR)


# ---- Where satu is stricter ----


def test_an_intermediate_or_constant_tensor_is_never_wrong_in_silence():
    interpreter = allocate(satu.lite.Interpreter, per_channel_model())
    interpreter.invoke()
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        interpreter.get_tensor(3)
    with pytest.raises(ValueError, match="constant"):
        interpreter.set_tensor(2, ints(1, 2, 3))
    assert not interpreter.tensor(2)().flags.writeable


def test_delegates_are_refused_as_if_they_failed_to_load():
    with pytest.raises(ValueError, match="Failed to load delegate"):
        satu.lite.experimental.load_delegate("libedgetpu.so.1")
    with pytest.raises(ValueError, match="delegates"):
        satu.lite.Interpreter(model_content=DIGITS, experimental_delegates=[object()])


def test_the_file_may_be_replaced_before_the_first_run(interpreter_class, tmp_path):
    (tmp_path / "model.tflite").write_bytes(negation_model([2]))
    interpreter = interpreter_class(str(tmp_path / "model.tflite"))
    (tmp_path / "new").write_bytes(identity_model([2]))
    (tmp_path / "new").replace(tmp_path / "model.tflite")
    interpreter.allocate_tensors()
    np.testing.assert_array_equal(invoke(interpreter, [PAIR]), [-PAIR])
