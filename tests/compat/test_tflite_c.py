"""libtensorflowlite_c, called as the bindings of other languages call it."""

import ctypes
import threading
from ctypes import POINTER, byref, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import partial

import numpy as np
from compat_models import each_real, endless_model, negation_model, per_channel_model, recurrent_model, where_model

from builder import Model, Tensor, pack_strings
from command import BUILD, custom_model, identity_model, sum_and_difference_model
from oracle import assert_same, litert, random_data, run_litert

OK, ERROR, DELEGATE_ERROR, CANCELLED = 0, 1, 2, 8
TYPES = {1: "float32", 2: "int32", 3: "uint8", 4: "int64", 6: "bool", 7: "int16", 9: "int8"}
PAIR = np.float32([1, 2])
Reporter = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_void_p)


class Handle(c_void_p):
    """ctypes leaves a subclass unconverted, so it passes back as a pointer."""


class Quantization(ctypes.Structure):
    _fields_ = (("scale", c_float), ("zero_point", c_int))


class Allocation(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("bytes", c_size_t))


class LongXnnpackOptions(ctypes.Structure):
    _fields_ = (("num_threads", c_int), ("rest", c_void_p * 8))


RESULTS = {
    ("Create", "CreateFromFile", "WithErrorReporter", "Copy", "putTensor", "GetTensor", "VariableTensor"): Handle,
    ("GetSignatureRunner", "TensorData"): Handle,
    ("Name", "Key", "TfLiteVersion"): c_char_p,
    ("ByteSize", "RunnerGetInputCount", "RunnerGetOutputCount"): c_size_t,
    ("Indices",): POINTER(c_int),
    ("QuantizationParams",): Quantization,
    ("OptionsDefault",): LongXnnpackOptions,
}


class Library:
    """`lite.ModelCreate` is TfLiteModelCreate."""

    def __init__(self):
        self.handle = ctypes.CDLL(BUILD / "libtensorflowlite_c.so")

    def __getattr__(self, short):
        name = "TfLite" + short
        function = getattr(self.handle, name)
        matches = [result for endings, result in RESULTS.items() if name.endswith(endings)]
        function.restype = matches[0] if matches and "Resize" not in name and "Allocation" not in name else c_int
        return function


lite = Library()


class Interpreter:
    """`interpreter.Invoke()` is TfLiteInterpreterInvoke on it. Its model and options are deleted at once."""

    def __init__(self, source, configure=None):
        self.source = source
        in_memory = isinstance(source, bytes)
        model = (
            lite.ModelCreate(source, c_size_t(len(source))) if in_memory else lite.ModelCreateFromFile(bytes(source))
        )
        options = lite.InterpreterOptionsCreate()
        if configure:
            configure(options)
        self.handle = lite.InterpreterCreate(model, options)
        lite.ModelDelete(model)
        lite.InterpreterOptionsDelete(options)

    def __getattr__(self, name):
        return partial(getattr(lite, "Interpreter" + name), self.handle)

    def __del__(self):
        lite.InterpreterDelete(self.handle)

    def run(self, *arrays):
        assert self.AllocateTensors() == OK
        assert [write(self.GetInputTensor(i), array) for i, array in enumerate(arrays)] == [OK] * len(arrays)
        assert self.Invoke() == OK
        return [read(self.GetOutputTensor(i)) for i in range(self.GetOutputTensorCount())]


def dims(*sizes):
    return (c_int * len(sizes))(*sizes), len(sizes)


def shape(tensor):
    return [lite.TensorDim(tensor, i) for i in range(lite.TensorNumDims(tensor))]


def write(tensor, array):
    data = array if isinstance(array, bytes) else array.tobytes()
    return lite.TensorCopyFromBuffer(tensor, data, c_size_t(len(data)))


def read(tensor):
    array = np.empty(shape(tensor), TYPES[lite.TensorType(tensor)])
    assert lite.TensorCopyToBuffer(tensor, array.ctypes, c_size_t(array.nbytes)) == OK
    return array


@each_real()
def test_real_model(real):
    real.check(Interpreter(real.path).run(*real.arrays("input")))


def test_every_tensor_is_described_as_litert_does(rng):
    content = per_channel_model()
    interpreter, details = Interpreter(content), litert(content).get_tensor_details()[:5]
    for want in details:
        tensor = interpreter.GetTensor(want["index"])
        quantization = lite.TensorQuantizationParams(tensor)
        assert lite.TensorName(tensor).decode() == want["name"]
        assert (shape(tensor), TYPES[lite.TensorType(tensor)]) == (want["shape"].tolist(), want["dtype"].__name__)
        assert (quantization.scale, quantization.zero_point) == want["quantization"]
        assert lite.TensorByteSize(tensor) == want["shape"].prod() * np.dtype(want["dtype"]).itemsize
    assert (interpreter.InputTensorIndices()[0], interpreter.OutputTensorIndices()[0]) == (0, 4)
    assert (interpreter.GetInputTensorIndex(0), interpreter.GetOutputTensorIndex(1)) == (0, -1)
    assert read(interpreter.GetTensor(2)).tolist() == [100, -200, 5]
    assert write(interpreter.GetTensor(2), bytes(12)) == ERROR
    assert not lite.TensorData(interpreter.GetTensor(3))
    assert not any([interpreter.GetTensor(5), interpreter.GetInputTensor(-1), interpreter.GetOutputTensor(1)])
    assert (lite.TypeGetName(9), lite.SchemaVersion(), lite.Version()[:2]) == (b"INT8", 3, b"2.")
    x = random_data(rng, [1, 5, 5, 2], "int8")
    assert_same(interpreter.run(x)[0], run_litert(content, [x])[0])


def test_resize_and_sizes():
    interpreter = Interpreter(negation_model([1, 2]))
    x, y = interpreter.GetInputTensor(0), interpreter.GetOutputTensor(0)
    assert interpreter.Invoke() == ERROR
    for sizes in ([3, 2], [0], [], [2, 1, 2]):
        assert interpreter.ResizeInputTensor(0, *dims(*sizes)) == OK
        assert interpreter.Invoke() == ERROR
        assert interpreter.AllocateTensors() == OK
        assert shape(x) == shape(y) == sizes
        assert_same(interpreter.run(np.ones(sizes, np.float32))[0], -np.ones(sizes, np.float32))
    assert write(x, PAIR) == lite.TensorCopyToBuffer(y, bytes(99), c_size_t(99)) == ERROR
    for position, sizes in ((1, [2]), (0, [-1]), (0, [1] * 9)):
        assert interpreter.ResizeInputTensor(position, *dims(*sizes)) == ERROR
    assert interpreter.Invoke() == OK


def test_data_pointers_hold_from_run_to_run():
    interpreter = Interpreter(negation_model([2]))
    assert interpreter.AllocateTensors() == OK
    x, y = (ctypes.cast(lite.TensorData(interpreter.GetTensor(i)), POINTER(c_float)) for i in (0, 1))
    for value in (1, 2):
        x[1] = value
        assert (interpreter.Invoke(), y[1]) == (OK, -value)


def test_custom_allocations():
    interpreter, x, y = Interpreter(negation_model([2])), PAIR.copy(), np.zeros(2, np.float32)
    for index, array, size, status in ((0, x, 4, ERROR), (0, x, 8, OK), (1, y, 8, OK), (2, y, 8, ERROR)):
        allocation = Allocation(array.ctypes.data, size)
        assert interpreter.SetCustomAllocationForTensor(index, byref(allocation), c_int64(0)) == status
    interpreter.run()
    assert_same(y, -PAIR)


def test_output_whose_shape_depends_on_data():
    interpreter = Interpreter(where_model())
    assert not lite.TensorData(interpreter.GetOutputTensor(0))
    for mask in ([1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]):
        assert_same(interpreter.run(np.array(mask, bool))[0], np.argwhere(mask))


def test_strings_of_any_length():
    model = Model()
    x = model.input([2], "string")
    interpreter = Interpreter(model.output(model.op("GATHER", [x, np.int32([1])], Tensor([1], "string"))).build())
    x, y = interpreter.GetInputTensor(0), interpreter.GetOutputTensor(0)
    assert interpreter.AllocateTensors() == OK
    for word in (b"longer than at first", b"", b"again"):
        assert (write(x, pack_strings(np.array([b"a", word], object))), interpreter.Invoke()) == (OK, OK)
        assert ctypes.string_at(lite.TensorData(y), lite.TensorByteSize(y)) == pack_strings(np.array([word], object))
    assert (write(x, b"not a list of strings"), interpreter.Invoke()) == (OK, ERROR)


def test_variables():
    interpreter, x = Interpreter(recurrent_model()), np.ones((1, 4), np.float32)
    (first,), (second,) = interpreter.run(x), interpreter.run(x)
    assert not np.allclose(first, second)
    assert (interpreter.GetVariableTensorCount(), bool(interpreter.GetVariableTensor(1))) == (1, False)
    assert_same(read(interpreter.GetVariableTensor(0)), second)
    assert interpreter.ResetVariableTensors() == OK
    assert_same(interpreter.run(x)[0], first)


def test_a_reset_reaches_every_sample_of_a_batch():
    interpreter, x = Interpreter(recurrent_model()), np.ones((3, 4), np.float32)
    assert interpreter.ResizeInputTensor(0, (ctypes.c_int * 2)(3, 4), 2) == OK
    (first,), (second,) = interpreter.run(x), interpreter.run(x)
    assert first.tolist() == [first[0].tolist()] * 3 != second.tolist()
    assert interpreter.ResetVariableTensors() == OK
    assert_same(interpreter.run(x)[0], first)


def test_signature_runners():
    interpreter = Interpreter(sum_and_difference_model())
    assert interpreter.GetSignatureCount() == 2
    assert [interpreter.GetSignatureKey(i) for i in range(3)] == [b"both", b"negate", None]
    both, negate = interpreter.GetSignatureRunner(None), interpreter.GetSignatureRunner(b"negate")
    assert not interpreter.GetSignatureRunner(b"absent")
    assert (lite.SignatureRunnerGetInputCount(both), lite.SignatureRunnerGetOutputCount(negate)) == (2, 1)
    assert [lite.SignatureRunnerGetInputName(both, i) for i in range(3)] == [b"a", b"b", None]
    assert [lite.SignatureRunnerGetOutputName(both, i) for i in range(2)] == [b"difference", b"sum"]
    assert not lite.SignatureRunnerGetInputTensor(both, b"x")
    assert lite.SignatureRunnerResizeInputTensor(negate, b"x", *dims(4)) == lite.SignatureRunnerInvoke(negate) == ERROR

    a = np.float32([1, 2, 3])
    for name in (b"a", b"b"):
        assert lite.SignatureRunnerResizeInputTensor(both, name, *dims(3)) == OK
    assert lite.SignatureRunnerAllocateTensors(both) == lite.SignatureRunnerAllocateTensors(negate) == OK
    for runner, name, array in ((both, b"a", a), (negate, b"x", a), (both, b"b", 3 * a)):
        assert write(lite.SignatureRunnerGetInputTensor(runner, name), array) == OK
    assert lite.SignatureRunnerInvoke(both) == lite.SignatureRunnerInvoke(negate) == OK
    assert_same(read(lite.SignatureRunnerGetOutputTensor(both, b"difference")), -2 * a)
    assert_same(read(lite.SignatureRunnerGetOutputTensor(negate, b"y")), -a)
    assert_same(interpreter.run(a, a)[0], 2 * a)
    lite.SignatureRunnerDelete(both)
    lite.SignatureRunnerDelete(negate)


def test_failures_are_reported(capfd, tmp_path):
    assert not lite.ModelCreateFromFile(bytes(tmp_path / "absent"))
    assert "absent" in capfd.readouterr().err
    assert not Interpreter(custom_model("Mystery%s%n")).handle
    assert "Mystery%s%n" in capfd.readouterr().err
    assert not Interpreter(
        identity_model([1]), lambda o: lite.InterpreterOptionsAddCustomOp(o, b"X", None, 1, 1)
    ).handle
    assert "cannot call TensorFlow Lite kernels" in capfd.readouterr().err

    reports = []
    reporter = Reporter(lambda user_data, text, arguments: reports.append(user_data))
    assert not lite.ModelCreateWithErrorReporter(b"not a model", c_size_t(11), reporter, c_void_p(7))
    interpreter = Interpreter(identity_model([1]), lambda o: lite.InterpreterOptionsSetErrorReporter(o, reporter, 8))
    assert interpreter.Invoke() == ERROR
    assert (reports, capfd.readouterr().err) == ([7, 8], "")


def test_delegates(capfd):
    options = lite.XNNPackDelegateOptionsDefault()
    options.num_threads = 2
    xnnpack, foreign = lite.XNNPackDelegateCreate(byref(options)), (c_void_p * 8)()
    for delegate, warns, status in ((xnnpack, False, OK), (foreign, True, DELEGATE_ERROR)):
        interpreter = Interpreter(negation_model([2]), lambda o, d=delegate: lite.InterpreterOptionsAddDelegate(o, d))
        assert ("runs on the CPU" in capfd.readouterr().err) == warns
        assert interpreter.ModifyGraphWithDelegate(delegate) == status
        assert_same(interpreter.run(PAIR)[0], -PAIR)
    lite.XNNPackDelegateDelete(xnnpack)


def test_cancel():
    content = endless_model()
    assert Interpreter(content).Cancel() == ERROR
    interpreter = Interpreter(content, lambda o: lite.InterpreterOptionsEnableCancellation(o, c_bool(True)))
    assert interpreter.AllocateTensors() == OK
    results = []
    thread = threading.Thread(target=lambda: results.append(interpreter.Invoke()))
    thread.start()
    while thread.is_alive():
        assert interpreter.Cancel() == OK
        thread.join(0.01)
    assert results == [CANCELLED]
