"""Inference through onert's C interface."""

import ctypes
import json
import re
import struct
from ctypes import byref, c_bool, c_float, c_size_t, c_uint, c_void_p

import numpy as np
import pytest
from compat_models import classifier_model, doubling_model, each_real, endless_model, negation_model, where_model
from nnfw import (
    DEPRECATED_API,
    ERROR,
    INSUFFICIENT_OUTPUT_SIZE,
    INVALID_STATE,
    OK,
    UNEXPECTED_NULL,
    Info,
    Kernel,
    Session,
    TrainInfo,
    call,
    info,
    write_package,
)

from builder import Tensor, fed, ints, single_op
from command import custom_model, identity_model, running_total_model, sum_and_difference_model
from oracle import assert_same

PAIR = np.float32([1, 2])
INTERNAL_OUTPUTS, CHANNELS_FIRST, DUMP_MINMAX, TRACE = 1, 2, 0, 1


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each_real()
def test_real_model(real):
    real.check(Session(real.path, prepare=True).infer(*real.arrays("input"), room=1 << 23))


# ---- States and status codes ----

NUMBER, DATA = byref(c_uint()), np.zeros(64, np.float32)
SIZE, SETTINGS = c_size_t(DATA.nbytes), TrainInfo(0.1, 1, 1, 1, 1, -1)
# Per function: the states that allow it (New, Loaded, Prepared, Running, Finished, training Set up, Trained), and
# arguments with which it then succeeds, or fails for a reason of its own.
CALLS = {
    "load_model_from_file": ("N", "absent.circle"),
    "load_circle_from_buffer": ("N", DATA, SIZE),
    "set_workspace": ("N", "."),
    "prepare": ("L",),
    "set_available_backends": ("L", "cpu"),
    "set_backends_per_operation": ("L", "0=cpu"),
    "set_input_layout": ("L", 0, 1),
    "set_output_layout": ("L", 0, 1),
    "set_input_type": ("L", 0, 0),
    "set_output_type": ("L", 0, 0),
    "configure_signature": ("L", "absent"),
    "set_prepare_config": ("L", 1, None),
    "reset_prepare_config": ("L",),
    "set_config": ("L", "EXECUTOR", "Linear"),
    "get_config": ("L", "EXECUTOR", DATA.copy(), SIZE),
    "input_size": ("LPRFST", NUMBER),
    "output_size": ("LPRFST", NUMBER),
    "input_tensorinfo": ("LPRFST", 0, Info()),
    "output_tensorinfo": ("LPRFST", 0, Info()),
    "set_input_tensorinfo": ("LPRFST", 0, info(1, 6)),
    "input_tensorindex": ("LPRFST", "x", NUMBER),
    "output_tensorindex": ("LPRFST", "absent", NUMBER),
    "run": ("PF",),
    "run_async": ("PF",),
    "set_input": ("PF", 0, 0, DATA, SIZE),
    "set_output": ("PF", 0, 0, DATA.copy(), SIZE),
    "set_signature_run": ("PF", "absent"),
    "set_execute_config": ("PF", 2, None),
    "reset_execute_config": ("PF",),
    "get_output": ("F", 0, Info(), byref(c_void_p())),
    "train_get_traininfo": ("LPRFST", TrainInfo()),
    "train_set_traininfo": ("L", SETTINGS),
    "train_prepare": ("L",),
    "train_set_input": ("ST", 0, DATA, None),
    "train_set_expected": ("ST", 0, DATA, None),
    "train_set_output": ("ST", 0, 0, DATA.copy(), SIZE),
    "train_input_tensorinfo": ("ST", 0, Info()),
    "train_expected_tensorinfo": ("ST", 0, Info()),
    "train": ("ST", c_bool(True)),
    "train_import_checkpoint": ("ST", "absent"),
    "train_export_circleplus": ("ST", "plus.circle"),
    "train_get_loss": ("T", 0, byref(c_float())),
    "train_export_circle": ("T", "trained.circle"),
    "train_export_checkpoint": ("T", "checkpoint"),
    "set_quantization_type": ("LPFST", 1),
    "set_quantized_model_path": ("LPFST", "quantized.circle"),
    "set_codegen_model_path": ("LPFST", "generated.tvn"),
    "set_odc_param_minmax_records_count": ("LPFST", 1),
    "codegen": ("LPFST", "tvn-gen", 0),
    "odc_delete_minmax_file": ("NLPFST",),
}
CLASSIFIER = classifier_model()
WAYS = {
    "L": [],
    "P": ["prepare", "set_input", "set_output"],
    "R": ["prepare", "set_input", "set_output", "run_async"],
    "F": ["prepare", "set_input", "set_output", "run"],
    "S": ["train_set_traininfo", "train_prepare", "train_set_input", "train_set_expected"],
    "T": ["train_set_traininfo", "train_prepare", "train_set_input", "train_set_expected", "train"],
}


def session_in(state):
    session = Session(None if state == "N" else CLASSIFIER)
    for name in WAYS.get(state, []):
        assert getattr(session, name)(*CALLS[name][1:]) == OK
    return session


@pytest.mark.parametrize("state", "NLPRFST")
def test_each_call_in_each_state(state):
    for name, (states, *arguments) in CALLS.items():
        status = getattr(session_in(state), name)(*arguments)
        assert status in ((OK, ERROR) if state in states else (INVALID_STATE,)), name
    assert getattr(session_in(state), "await")() == (OK if state == "R" else ERROR)


def test_null_sessions_and_pointers():
    for name, (states, *arguments) in CALLS.items():
        assert call(name, None, *arguments) == UNEXPECTED_NULL, name
        for position, argument in enumerate(arguments):
            if argument is None or isinstance(argument, int | c_size_t | c_bool):
                continue
            nulled = [*arguments[:position], None, *arguments[position + 1 :]]
            plain = name in ("set_input", "set_output", "train_set_output", "set_backends_per_operation", "codegen")
            assert getattr(session_in(states[0]), name)(*nulled) == (ERROR if plain else UNEXPECTED_NULL), name
    assert (call("close_session", None), call("create_session", None)) == (OK, UNEXPECTED_NULL)
    assert session_in("L").set_workspace(None) == session_in("N").train_get_loss(0, None) == UNEXPECTED_NULL


def test_version_and_withdrawn_calls():
    version = c_uint()
    assert (call("query_info_u32", None, 0, byref(version)), version.value) == (OK, 0x01001F00)
    assert call("query_info_u32", None, 1, byref(version)) == call("query_info_u32", None, 0, None) == ERROR
    for name in (
        "apply_tensorinfo",
        "set_op_backend",
        "prepare_pipeline",
        "push_pipeline_input",
        "pop_pipeline_output",
    ):
        assert call(name, None, None, None) == DEPRECATED_API


def test_codegen_says_that_it_needs_a_compiler():
    session = session_in("P")
    assert session.codegen("tvn-gen", 0) == ERROR
    assert "vendor's compiler" in session.message()
    assert (session.set_quantization_type(0), session.run()) == (INVALID_STATE, OK)


def test_wrong_arguments():
    assert Session().load_model_from_file("x" * 1024) == Session().load_circle_from_buffer(DATA, c_size_t(0)) == ERROR
    session = session_in("L")
    for name, *arguments in (
        ("input_tensorinfo", 1, Info()),
        ("set_input_tensorinfo", 1, info(1)),
        ("set_input_tensorinfo", 0, info(1, 0)),
        ("set_input_tensorinfo", 0, Info(0, 7)),
        ("set_input_layout", 0, 3),
        ("set_output_layout", 1, 1),
        ("set_input_type", 0, 1),
        ("set_available_backends", "cpu;" * 8),
        ("set_prepare_config", 2, None),
        ("set_config", "BACKENDS", "cpu"),
        ("get_config", "NUM_THREADS", DATA.copy(), SIZE),
        ("get_config", "EXECUTOR", DATA.copy(), c_size_t(6)),
        ("input_tensorindex", "x" * 64, NUMBER),
    ):
        assert getattr(session, name)(*arguments) == ERROR, name
    assert session.get_last_error_message(DATA.copy(), c_size_t(4)) == INSUFFICIENT_OUTPUT_SIZE


def test_a_failure_leaves_the_session_usable(tmp_path, monkeypatch, capfd):
    session = Session()
    (tmp_path / "model").write_bytes(b"not a model")
    assert session.load_model_from_file("model") == ERROR
    assert capfd.readouterr().err == f"Error during {session.message()}\n"
    (tmp_path / "model").write_bytes(negation_model([2]))
    assert session.load_model_from_file("model") == OK
    monkeypatch.chdir("/")
    assert (session.set_available_backends("trix;absent"), session.prepare()) == (OK, ERROR)
    assert "trix;absent" in session.message()
    assert (session.set_available_backends("trix;ruy"), session.prepare()) == (OK, OK)
    assert_same(session.infer(PAIR)[0], -PAIR)


def test_a_model_s_text_cannot_drive_the_terminal(capfd):
    assert Session(custom_model("Bad\x1b[2J%n")).prepare() == ERROR
    assert re.search(r"Bad[^\x1b]+\[2J%n", capfd.readouterr().err)


# ---- Shapes and buffers ----


@pytest.mark.parametrize(
    ("dtype", "number"), [("int32", 1), ("uint8", 2), ("bool", 3), ("int64", 5), ("int8", 6), ("int16", 7)]
)
def test_types(dtype, number):
    session = Session(identity_model([2], dtype), prepare=True)
    assert session.describe("input").dtype == number
    assert_same(session.infer(np.array([1, 0], dtype))[0], np.array([1, 0], dtype))


def test_what_tensorinfo_cannot_hold():
    for content in (identity_model([1], "float16"), identity_model([1] * 7)):
        assert Session(content).input_tensorinfo(0, Info()) == ERROR


def test_open_dimensions_and_short_buffers():
    session = Session(negation_model([1, 2], [-1, 2]), prepare=True)
    assert session.describe("input").shape == session.describe("output").shape == [-1, 2]
    session.give("input", PAIR)
    session.give("output", PAIR.copy())
    assert (session.run(), "open dimension" in session.message()) == (ERROR, True)
    assert session.set_input_tensorinfo(0, info(3, 2)) == OK
    assert (session.describe("input").shape, session.describe("output").shape) == ([3, 2], [-1, 2])
    assert session.run() == ERROR
    session.give("input", np.ones(6, np.float32))
    assert (session.run(), session.describe("output").shape) == (INSUFFICIENT_OUTPUT_SIZE, [3, 2])
    output = session.give("output", np.zeros(8, np.float32))
    assert (session.run(), output.tolist()) == (OK, [-1] * 6 + [0] * 2)


def test_shapes_given_before_preparing_are_static():
    session = Session(negation_model([1, 2]))
    assert (session.set_input_tensorinfo(0, info(3, 2)), session.prepare()) == (OK, OK)
    assert (session.describe("output").shape, session.run()) == ([3, 2], ERROR)
    session.give("input", np.ones(6, np.float32))
    assert session.run() == ERROR
    session.give("output", PAIR.copy())
    assert session.run() == ERROR


def test_output_whose_shape_depends_on_data():
    session = Session(where_model(), prepare=True)
    assert session.describe("output").shape == [-1, 1]
    for mask in ([0, 1, 0, 0], [1, 0, 1, 1], [0, 0, 0, 0]):
        assert_same(session.infer(np.array(mask, bool), room=24)[0], np.argwhere(mask))
    session.give("input", np.ones(4, bool))
    assert (session.run(), session.describe("output").shape) == (INSUFFICIENT_OUTPUT_SIZE, [4, 1])


def test_buffers_are_kept_and_may_be_misaligned_or_shared():
    session = Session(single_op("REVERSE_V2", [fed(PAIR), ints(0)], Tensor([2])).build(), prepare=True)
    for start in (0, 1):
        shared = np.zeros(9, np.uint8)[start : start + 8].view(np.float32)
        session.give("input", shared)[:] = PAIR
        session.give("output", shared)
        assert (session.run(), shared.tolist()) == (OK, [2, 1])
        assert (session.run(), shared.tolist()) == (OK, [1, 2])


def test_state_carries_over():
    session = Session(running_total_model(), prepare=True)
    assert [session.infer(PAIR)[0].tolist() for _ in range(2)] == [[1, 2], [2, 4]]


@pytest.mark.parametrize("sides", ["input", "output", "input output"])
@pytest.mark.parametrize("as_float", [False, True])
def test_channels_first_and_real_values(sides, as_float, rng):
    session = Session(doubling_model([2, 3, 4, 5]))
    for side in sides.split():
        assert call(f"set_{side}_layout", session.handle, 0, CHANNELS_FIRST) == OK
    assert not as_float or session.set_input_type(0, 0) == session.set_output_type(0, 0) == OK
    assert (session.describe("input").shape, session.describe("input").dtype) == ([2, 3, 4, 5], 6)
    assert session.prepare() == OK
    assert session.describe("output").shape == ([2, 5, 3, 4] if "output" in sides else [2, 3, 4, 5])
    for shape in ([2, 3, 4, 5], [1, 2, 7, 3]):
        steps = rng.integers(-50, 50, shape)
        x, y = (np.float32(steps / 2), np.float32(steps)) if as_float else (np.int8(steps + 3), np.int8(2 * steps - 2))
        x, y = (a.transpose(0, 3, 1, 2).copy() if side in sides else a for a, side in ((x, "input"), (y, "output")))
        assert_same(session.infer(x)[0], y)


def test_a_tensor_without_a_scale_has_no_real_values():
    assert Session(identity_model([1], "int32")).set_input_type(0, 0) == ERROR


def test_internal_outputs():
    described, data = Info(), c_void_p()
    assert session_in("F").get_output(0, described, byref(data)) == ERROR
    session = Session(where_model())
    assert (session.set_prepare_config(INTERNAL_OUTPUTS, None), session.prepare()) == (OK, OK)
    session.give("input", np.array([1, 0, 0, 1], bool))
    assert (session.run(), session.get_output(0, described, byref(data))) == (OK, OK)
    assert described.array_at(data.value).tolist() == [[0], [3]]


def test_names_and_signatures():
    session, index = Session(sum_and_difference_model()), c_uint()
    assert (session.input_tensorindex("graph_b:0", byref(index)), index.value) == (OK, 1)
    assert (session.output_tensorindex("graph_sum", byref(index)), index.value) == (OK, 0)
    assert (session.configure_signature("negate"), session.count("input")) == (OK, 1)
    assert session.set_input_layout(0, CHANNELS_FIRST) == ERROR
    assert (session.set_input_tensorinfo(0, info(5)), session.prepare(), session.count("input")) == (OK, OK, 2)
    assert_same(session.infer(PAIR, PAIR)[0], 2 * PAIR)
    assert (session.set_signature_run("negate"), session.describe("output").shape) == (OK, [5])
    assert_same(session.infer(PAIR)[0], -PAIR)
    assert (session.set_signature_run("both"), session.run()) == (OK, ERROR)


# ---- Asynchronous runs and custom operators ----


def test_asynchronous_run_and_its_failure():
    session = Session(single_op("GATHER", [PAIR, fed(ints(0))], Tensor([1])).build(), prepare=True)
    assert session.run_async() == ERROR
    index, output = session.give("input", ints(1)), session.give("output", np.zeros(1, np.float32))
    wait = getattr(session, "await")
    assert (session.run_async(), wait(), output.tolist()) == (OK, OK, [2])
    index[0] = 2
    assert (session.run_async(), wait(), "GATHER" in session.message()) == (OK, ERROR, True)
    index[0] = 0
    assert (session.run(), output.tolist()) == (OK, [1])


def test_closing_ends_a_run_in_progress():
    session = Session(endless_model(), prepare=True)
    session.give("input", PAIR)
    session.give("output", PAIR.copy())
    assert (session.run_async(), session.close()) == (OK, OK)


def test_custom_operator():
    @Kernel
    def scale(params, options, size):
        assert (params[0].ninputs, params[0].noutputs) == (1, 1)
        x, y = (operand.type.array_at(operand.allocation) for operand in (params[0].inputs[0], params[0].outputs[0]))
        y[:] = x * float(ctypes.string_at(options, size))
        ctypes.memset(options, 0, size)

    session = Session(custom_model("Scale", "Scale", options=b"1.5"))
    assert (session.prepare(), "Scale" in session.message()) == (ERROR, True)
    assert (session.register_custom_op_info("Scale", byref(scale)), session.prepare()) == (OK, OK)
    for _ in range(2):
        assert session.infer(np.float32([0, 4, 8, -4]))[0].tolist() == [0, 9, 18, -9]


# ---- Configuration ----


def configured(session, key):
    text = ctypes.create_string_buffer(100)
    assert session.get_config(key, text, c_size_t(len(text))) == OK
    return text.value.decode()


def test_a_call_comes_before_the_environment_and_that_before_the_package(tmp_path, monkeypatch):
    session = Session(write_package(tmp_path / "package", CLASSIFIER, "EXECUTOR=Parallel\nBACKENDS=ruy"))
    monkeypatch.setenv("BACKENDS", "")
    assert (configured(session, "EXECUTOR"), configured(session, "BACKENDS")) == ("Parallel", "ruy")
    assert configured(Session(CLASSIFIER), "EXECUTOR") == "Linear"
    monkeypatch.setenv("EXECUTOR", "Dataflow")
    assert configured(session, "EXECUTOR") == "Dataflow"
    assert (session.set_config("EXECUTOR", "Linear"), configured(session, "EXECUTOR")) == (OK, "Linear")


@pytest.mark.parametrize("quote", "\"'")
def test_a_package_may_quote_its_values(quote, tmp_path, capfd):
    settings = 'BACKENDS="cpu;reference"\nEXECUTOR = "Dataflow"\nNUM_THREADS="1"\nTRACING_MODE=""\nENABLE_LOG="1"\n'
    settings += 'OP_BACKEND_Softmax="reference"'
    session = Session(write_package(tmp_path / "package", CLASSIFIER, settings.replace('"', quote)))
    assert (configured(session, "BACKENDS"), configured(session, "EXECUTOR")) == ("cpu;reference", "Dataflow")
    assert session.prepare() == OK
    assert "SOFTMAX on reference" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["", "model.circle"], ids=["package", "file"])
def test_a_model_that_is_overwritten_after_loading_stays_the_old_one(name, tmp_path):
    package = write_package(tmp_path / "package", identity_model([4], "int8"))
    session, result = Session(package / name), np.zeros(4, np.int8)
    (package / "model.circle").write_bytes(CLASSIFIER)
    assert session.prepare() == OK
    session.give("input", np.int8([1, 2, 3, 4]))
    session.give("output", result)
    assert (session.run(), result.tolist()) == (OK, [1, 2, 3, 4])


@pytest.mark.parametrize("side", ["input", "output"])
def test_floats_are_not_taken_for_a_quantized_tensors_bytes(side):
    session = Session(identity_model([4], "int8", scale=0.5), prepare=True)
    for each in ("input", "output"):
        session.give(each, np.ones(4, np.int8))
    assert session.run() == OK
    session.give(side, np.ones(4, np.float32))
    assert session.run() == ERROR
    assert f"{side} 0 is int8, but its buffer is for floats: call nnfw_set_{side}_type" in session.message()


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ("EXECUTOR=Dataflow", OK),
        ("EXECUTOR=Parallel NUM_THREADS=2", OK),
        ("EXECUTOR=Dataflow USE_SCHEDULER=1 PROFILING_MODE=1 BACKENDS=cpu;reference", OK),
        ("PROFILING_MODE=OFF CPU_MEMORY_PLANNER=Bump USE_MMAPED_DATA=1", OK),
        ("BACKENDS=acl_cl;acl_neon SATU_OPENCL_DEVICE=absent", OK),
        ("BACKENDS=acl_cl SATU_OPENCL_DEVICE=absent", ERROR),
        ("OP_BACKEND_MAP=0=trix;99=cpu;1=acl_cl OP_BACKEND_Softmax=xnnpack", OK),
        ("EXECUTOR=linear", ERROR),
        ("PROFILING_MODE=false", ERROR),
        ("NUM_THREADS=many", ERROR),
        ("OP_BACKEND_MAP=cpu", ERROR),
    ],
)
def test_settings(settings, status, monkeypatch):
    x = np.ones((1, 6), np.float32)
    (expected,) = Session(CLASSIFIER, prepare=True).infer(x)
    for setting in settings.split():
        monkeypatch.setenv(*setting.split("=", 1))
    session = Session(CLASSIFIER)
    assert session.prepare() == status
    if status == OK:
        assert_same(session.infer(x)[0], expected)


def test_placement_shows_in_the_log(monkeypatch, capfd):
    monkeypatch.setenv("OP_BACKEND_FullyConnected", "reference")
    session = Session(CLASSIFIER)
    assert session.set_available_backends("ruy;reference") == session.set_backends_per_operation("1=ruy") == OK
    assert (session.set_config("ENABLE_LOG", "1"), session.prepare()) == (OK, OK)
    assert re.findall(r"(?:FULLY_CONNECTED|SOFTMAX)\W+on (\w+)", capfd.readouterr().err) == ["reference", "cpu", "cpu"]


@pytest.mark.full
def test_acl_cl_is_the_opencl_plugin(monkeypatch, capfd):
    x = np.ones((1, 6), np.float32)
    (expected,) = Session(CLASSIFIER, prepare=True).infer(x)
    monkeypatch.setenv("BACKENDS", "acl_cl")
    monkeypatch.setenv("ENABLE_LOG", "1")
    assert_same(Session(CLASSIFIER, prepare=True).infer(x)[0], expected)
    assert re.findall(r" on (\w+):", capfd.readouterr().err) == ["opencl"] * 3


def test_drawings_and_trace(tmp_path):
    (tmp_path / "work").mkdir()
    session = Session()
    assert session.set_workspace("work") == session.load_circle_from_buffer(CLASSIFIER, c_size_t(len(CLASSIFIER))) == OK
    assert (
        session.set_config("GRAPH_DOT_DUMP", "1") == session.prepare() == session.set_execute_config(TRACE, None) == OK
    )
    for when in ("before", "after"):
        assert re.match("digraph.*SOFTMAX", (tmp_path / f"{when}_lower_model-0-subg-0.dot").read_text(), re.DOTALL)
    for _ in range(2):
        session.infer(np.ones((1, 6), np.float32))
    assert session.close() == OK
    events = json.loads((tmp_path / "work/trace.chrome.json").read_text())["traceEvents"]
    assert sum("SOFTMAX" in event["name"] for event in events) == 2


def test_ranges(tmp_path):
    path = tmp_path / "minmax.bin"
    path.write_bytes(b"a file of another kind, which is started afresh" * 9)
    session = Session(sum_and_difference_model(), prepare=True)
    assert session.set_execute_config(DUMP_MINMAX, None) == OK
    for scale in (1, 2):
        session.infer(scale * PAIR, scale * np.float32([5, -1]))
    assert session.reset_execute_config() == OK
    session.infer(PAIR, PAIR)
    expected = struct.pack("3I", 0x4F4D4D44, 1, 2)
    for scale in (1, 2):
        expected += struct.pack("2I", 2, 2)
        for index, low, high in ((0, 1, 6), (1, -4, 3), (0, 1, 2), (1, -1, 5)):
            expected += struct.pack("3I2f", 0, 0, index, scale * low, scale * high)
    assert path.read_bytes() == expected
    assert (session.odc_delete_minmax_file(), path.exists()) == (OK, False)


def test_recording_needs_a_workspace():
    for workspace, status in (("", ERROR), ("absent", OK)):
        session = Session()
        assert session.set_workspace(workspace) == OK
        assert session.load_circle_from_buffer(CLASSIFIER, c_size_t(len(CLASSIFIER))) == session.prepare() == OK
        assert session.set_execute_config(TRACE, None) == status
    assert (session.reset_execute_config(), "absent/trace.chrome.json" in session.message()) == (ERROR, True)
