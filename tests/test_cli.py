"""The satu command. Pictures have a file of their own."""

import io
import re
import resource
import subprocess

import numpy as np
import pytest

from builder import Model, Tensor, fed, single_op
from command import (
    BUILD,
    ROOT,
    custom_model,
    identity_model,
    refusal,
    running_total_model,
    satu_command,
    satu_json,
    saved_outputs,
    sum_and_difference_model,
)

NUMERIC_TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
DEMO = ROOT / "examples/demo"


def floats(*values):
    return np.array(values, np.float32)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy_with_header(header, data=bytes(8)):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.fixture
def file(tmp_path):
    """Stores bytes or an array under a name without an extension."""

    def store(contents, name=None):
        path = tmp_path / (name or f"file{len(list(tmp_path.iterdir()))}")
        path.write_bytes(contents if isinstance(contents, bytes) else npy(contents))
        return path

    return store


@pytest.fixture
def run(tmp_path):
    def outputs_of(*arguments, **options):
        folder = tmp_path / "new" / f"out{len(list(tmp_path.glob('new/*')))}"
        satu_command("run", *arguments, "-o", folder, **options)
        return saved_outputs(folder)

    return outputs_of


def test_a_command_shows_only_its_own_flags():
    assert "--labels" in satu_command("run", "--help").stdout
    assert "--labels" not in satu_command("--help", "bench").stdout


def test_flags_may_come_before_the_command():
    assert satu_json("--runs", 3, "--threads=2", "bench", DEMO / "digits.tflite")["runs"] == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "command"),
        ("walk M", "walk"),
        ("run", "needs a model"),
        ("run M --fast", "--fast"),
        ("run M -x", "-x"),
        ("run M -o", "needs a value"),
        ("run M --json=1", "takes no value"),
        ("run M --threads 0", "--threads"),
        ("run M --threads 2x", "2x"),
        ("run M --threads 99999999999999999999", "--threads"),
        ("run M --mean 1,2", "--mean"),
        ("run M --mean 1,2,3,4", "--mean"),
        ("run M --mean nan", "--mean"),
        ("run M --std 1,0,1", "cannot be 0"),
        ("run M --backend tpu", "tpu"),
        ("run M --isa mmx", "mmx"),
        ("run M --precision f8", "f8"),
        ("run M --peak", "--peak"),
        ("inspect M M", "no inputs"),
        ("bench M --steps", "--steps"),
        ("bench M --peak", "no model"),
    ],
)
def test_wrong_usage(line, cause):
    assert cause in refusal(*[DEMO / "digits.tflite" if word == "M" else word for word in line.split()], status=2)


@pytest.mark.parametrize("command", ["run", "inspect", "bench", "profile"])
def test_bad_model(command, file, tmp_path):
    whole = sum_and_difference_model()
    assert "No such file" in refusal(command, tmp_path / "absent")
    assert "MANIFEST" in refusal(command, tmp_path)
    for contents in (
        b"",
        b"plain text, and long enough",
        whole[:7],
        whole[: len(whole) // 2],
        whole[:8] + b"\xff" * 500,
    ):
        path = file(contents)
        assert re.match(rf"satu: {re.escape(str(path))}: \w", refusal(command, path))


def test_all_blockers_are_listed(file):
    model = file(custom_model("First", "Second"))
    first, second = satu_json("inspect", model, status=1)["blockers"]
    assert "First" in first
    assert "Second" in second
    for text in (satu_command("inspect", model, status=1).stdout, refusal("run", model, file(floats(1, 2, 3, 4)))):
        assert first in text
        assert second in text


@pytest.mark.parametrize("dtype", NUMERIC_TYPES.split())
def test_npy_in_any_order_and_endianness(dtype, file, run):
    x = (np.arange(24).reshape(2, 3, 4) * (1 + 2j if "complex" in dtype else 1)).astype(dtype)
    model, swapped = file(identity_model([1], dtype)), x.astype(x.dtype.newbyteorder())
    for contents in (npy(x, (1, 0)), npy(np.asfortranarray(x), (2, 0)), npy(swapped, (3, 0)), npy(swapped.copy("F"))):
        assert_same(run(model, file(contents))[0], x)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (1,) * 8])
def test_scalar_and_empty_arrays_keep_their_shape(shape, file, run):
    x = np.ones(shape, np.float32)
    assert_same(run(file(identity_model([2])), file(x))[0], x)


def test_npy_header_from_another_writer(file, run):
    contents = npy_with_header('{"shape":( 1L, 2L ,),"fortran_order" :False,\n"descr":"f4"}', floats(1, 2).tobytes())
    assert_same(run(file(identity_model([2])), file(contents))[0], floats([1, 2]))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (npy(floats(1, 2))[:8], "cut short"),
        (npy(floats(1, 2))[:40], "cut short"),
        (npy(floats(1, 2))[:-1], "cut short"),
        (npy(floats(1, 2)) + b"\0", "too long"),
        (b"\x93NUMPY\x09" + npy(floats(1, 2))[7:], "version 9"),
        (npy(np.zeros(2)), "float64, not float32; --float-io"),
        (npy(np.zeros(2, np.int32)), "int32, not float32"),
        (npy(np.zeros(2, "f4,f4")), "records"),
        (npy(np.zeros(2, "M8[s]")), "unsupported type"),
        (npy(np.zeros(2, object)), "pickled"),
        (npy(np.zeros([1] * 9, np.float32)), "8 dimensions"),
        (npy_with_header("{'descr': '<f4', 'shape': (2,)}"), "corrupt header"),
        (npy_with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-2,)}"), "corrupt shape"),
        (npy_with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**30}, {2**30}, 16)}}"), "limit"),
        (npy_with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**30},)}}"), "cut short"),
        (b"", "needs 8 bytes, not 0"),
        (bytes(9), "needs 8 bytes, not 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_file(contents, cause, file, tmp_path):
    message = refusal("run", file(identity_model([2])), file(contents, "bad"), "-o", tmp_path / "out")
    assert cause in message
    assert 'bad, for input "x" float32 [2]' in message
    assert not (tmp_path / "out").exists()


def test_unreadable_input(file, tmp_path):
    model = file(identity_model([2]))
    assert "No such file" in refusal("run", model, tmp_path / "absent")
    assert "folder" in refusal("run", model, tmp_path)


def test_raw_bytes_from_a_file_or_a_pipe(file, run):
    x = np.arange(30000, dtype=np.float32)
    model = file(identity_model(x.shape))
    assert_same(run(model, file(x.tobytes(), "misnamed.npy"))[0], x)
    assert_same(run(model, "/dev/stdin", input=x.tobytes())[0], x)


@pytest.mark.parametrize("start", [b"BM", b"\xff\xd8\xff"])
def test_raw_bytes_that_start_like_a_picture(start, file, run):
    raw = start.ljust(64, b"\x01")
    assert run(file(identity_model([1, 8, 8, 1], "uint8")), file(raw))[0].tobytes() == raw


def test_strings(file, run):
    model = file(identity_model([1], "string"))
    want = np.array([[b"", "é€😀".encode()], [b"a\0b", b"\x1b[0m"]])
    for form in (want, np.char.decode(want), np.char.decode(want).astype(">U5", order="F")):
        assert_same(run(model, file(form))[0], want)
    assert_same(run(model, file(b"plain text\n"))[0], np.array([b"plain text\n"]))
    assert satu_json("run", model, file(want))["outputs"][0]["first_values"] == ["", "é€😀", "a\ufffdb", "\x1b[0m"]


def test_four_bit_values_take_a_byte_each(file, run):
    model, x = file(identity_model([3], "int4")), np.array([-8, 7, -1], np.int8)
    assert_same(run(model, file(x))[0], x)
    assert "4 bits" in refusal("run", model, file(x + 1))


def test_inputs_by_name_and_flags_anywhere(file, run):
    model, a, b = file(sum_and_difference_model()), file(floats(1, 2), "lr=0.1"), file(floats(3, 5))
    for words in ([a, b], [f"b={b}", f"a={a}"], [b, f"graph_a:0={a}"], [a, "--threads=2", b, "--backend", "reference"]):
        assert_same(run(model, *words)[1], floats(-2, -3))
    satu_command("--isa", "portable", "run", "--", model, a, b)


def test_wrong_input_list(file):
    model, x = file(sum_and_difference_model()), file(floats(1, 2))
    assert 'too few input files (1); the model takes 2 inputs: "a" float32 [2], "b"' in refusal("run", model, x)
    assert "too many" in refusal("run", model, x, x, x)
    assert "twice" in refusal("run", model, f"a={x}", f"a={x}")
    assert 'no input "c"' in refusal("run", model, x, f"c={x}")
    assert re.search(r"from \[2\] to \[3\].*ADD", refusal("run", model, x, file(floats(1, 2, 3))))


def test_model_without_inputs(file, run):
    model = file(Model().output(floats(1, 2)).build())
    assert_same(run(model)[0], floats(1, 2))
    assert "none" in refusal("run", model, "--steps")


def test_signature(file, run):
    model = file(sum_and_difference_model())
    assert_same(run(model, file(floats(1, 2, 3)), "--signature", "negate")[0], floats(-1, -2, -3))
    assert satu_json("inspect", model, "--signature", "negate")["inputs"][0]["shape"] == [3]
    for command in ("run", "inspect"):
        assert "absent" in refusal(command, model, "--signature", "absent")


def test_float_io(file, run):
    model, x = file(identity_model([3], "int8", scale=0.5, zero_point=3)), floats(0.3, -1, 1e9)
    assert "--float-io" in refusal("run", model, file(x))
    for contents in (x, x.astype(">f8"), x.tobytes(), np.array([4, 1, 127], np.int8)):
        assert_same(run(model, file(contents), "--float-io")[0], floats(0.5, -1, 62))
    assert "NaN" in refusal("run", model, file(floats(0, np.nan, 0)), "--float-io")


def test_steps_carry_state(file, run):
    model, x = file(running_total_model()), floats([1, 2], [3, 4], [5, 6])
    for contents in (x, x.tobytes()):
        assert_same(run(model, file(contents), "--steps")[0], x.cumsum(0))


def test_wrong_steps(file):
    model, three = file(sum_and_difference_model()), file(np.zeros((3, 2), np.float32))
    for contents, cause in [
        (np.zeros((4, 2), np.float32), "4 steps"),
        (np.zeros((0, 2), np.float32), "no steps"),
        (floats(1, 2), "leading axis"),
        (bytes(20), "8 bytes a step"),
    ]:
        assert cause in refusal("run", model, three, file(contents), "--steps")
    where = file(single_op("WHERE", [fed([True] * 2)], Tensor([1, 1], "int64")).build())
    assert "changes shape" in refusal("run", where, file(np.array([[True, True], [True, False]])), "--steps")


def test_bad_data_names_the_operator(file):
    gather = single_op("GATHER", [floats(1, 2), fed([0], "int32")], Tensor([1])).build()
    assert "GATHER" in refusal("run", file(gather), file(np.array([5], np.int32)))


def test_failed_write_leaves_earlier_outputs_alone(file, tmp_path):
    model, folder = Model(), tmp_path / "out"
    path = file(model.output(model.input([1]), model.input([1])).build())
    satu_command("run", path, file(floats(1)), file(floats(2)), "-o", folder)
    done = satu_command(
        *["run", path, file(floats(3)), file(np.zeros(10000, np.float32)), "-o", folder],
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert "output_1.npy: File too large" in done.stderr
    assert_same(np.stack(saved_outputs(folder)), floats([1], [2]))
    assert "Not a directory" in refusal("run", path, file(floats(1)), file(floats(2)), "-o", path / "out")


def test_full_standard_output_is_a_failure():
    with open("/dev/full", "w") as full:
        assert subprocess.run([BUILD / "satu", "--version"], stdout=full, stderr=subprocess.PIPE).returncode == 1


@pytest.mark.parametrize(
    "text",
    [
        "a\ncafé\n\nd e\n",
        "a\ncafé\n\nd e",
        "\ufeffa\r\ncafé\r\n\r\nd e\r\n\r\n",
        "a\rcafé\r\rd e\r",
        " a\ncafé\t\n \nd e \n",
    ],
)
def test_labels(text, file):
    model = file(identity_model([1, 4], "int8", scale=0.5, zero_point=-2))
    arguments = ["run", model, file(np.array([[0, 8, -9, 8]], np.int8)), "--labels", file(text.encode())]
    top = [(item["index"], item["label"], item["score"]) for item in satu_json(*arguments)["outputs"][0]["top"]]
    assert top == [(1, "café", 5), (3, "d e", 5), (0, "a", 1), (2, "", -3.5)]
    assert re.search(r"5  café \(class 1\)\n.* ms \(.* kernels, 1 thread\)", satu_command(*arguments).stdout, re.S)


def test_labels_for_a_batch(file):
    result = satu_json("run", file(identity_model([2, 2])), file(floats([1, 0], [0, 1])), "--labels", file(b"a\nb"))
    assert [(item["row"], item["label"]) for item in result["outputs"][0]["top"]] == [(0, "a"), (1, "b")]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"a\nb\nc", "3 labels"), (b"\n\n", "no labels"), (b"a\ncaf\xe9", "line 2"), ("a\nb".encode("utf-16"), "UTF-8")],
)
def test_wrong_labels(contents, cause, file):
    assert cause in refusal("run", file(identity_model([1, 2])), file(floats([1, 2])), "--labels", file(contents))


def test_json_stays_exact_and_valid(file):
    (output,) = satu_json("run", file(identity_model([3])), file(floats(np.nan, np.inf, 1)))["outputs"]
    assert (output["first_values"], output["nan_count"], output["minimum"]) == ([None, None, 1], 1, 1)
    (output,) = satu_json("run", file(identity_model([1], "int64")), file(np.array([2**62 + 1])))["outputs"]
    assert output["first_values"] == [2**62 + 1]


def test_text_from_a_model_stays_text(file):
    name = b'a"\\\x1b[2J\n\x07\x7f\xc2\x9b\xff\xed\xa0\x80%s%n\xc3\xa9'
    model, x = Model(), file(floats(1))
    x_tensor = model.input([1], name=name)
    y_tensor = model.op("NEG", [x_tensor], Tensor([1], name=name))
    model.output(y_tensor).signature(name, {name: x_tensor}, {name: y_tensor})
    path = file(model.build(edit=lambda root: setattr(root, "description", name)))
    for arguments in (["run", path, x], ["inspect", path]):
        assert "%s%né" in satu_command(*arguments).stdout
        assert satu_json(*arguments)["outputs"][0]["name"] == 'a"\\\x1b[2J\n\x07' + "\ufffd" * 6 + "%s%né"
    assert "%s%né" in refusal("run", path)
    blocked = file(custom_model(name))
    assert "%s%né" in refusal("bench", blocked)
    assert "%s%né" in satu_command("inspect", blocked, status=1).stdout
    assert "%s%né" in satu_json("inspect", blocked, status=1)["blockers"][0]


@pytest.fixture
def layer(file):
    x = fed(np.zeros((2, 16), np.float32), name="x", shape_signature=[-1, 16])
    return file(single_op("FULLY_CONNECTED", [x, np.ones((8, 16), np.float32), None], Tensor([2, 8])).build())


def test_inspect(layer):
    report = satu_json("inspect", layer)
    assert report["inputs"] == [{"name": "x", "alias": None, "type": "float32", "shape": [2, 16], "open_axes": [0]}]
    assert report["operators"] == [{"name": "FULLY_CONNECTED", "count": 1}]
    assert (report["format"], report["multiply_adds"], report["weight_bytes"]) == ("tflite", 256, 512)
    assert '"x" float32 [?,16]' in satu_command("inspect", layer).stdout


def test_bench(layer):
    result = satu_json("bench", layer, "--runs", 7, "--threads", 2)
    assert (result["runs"], result["threads"]) == (7, 2)
    assert 0 < result["minimum_ms"] <= result["median_ms"] <= result["p99_ms"]
    assert result["load_ms"] > 0
    assert result["peak_memory_bytes"] > result["arena_bytes"] > 0
    assert re.search(r"load.*median.*p99.*minimum.*peak memory", satu_command("bench", layer).stdout, re.S)


def test_bench_peak():
    peak = satu_json("bench", "--peak")
    assert list(peak) == ["float32", "int8", "bf16"]
    assert peak["float32"] > 0


def test_profile(layer, file):
    result = satu_json("profile", layer, file(np.zeros((3, 16), np.float32)), "--runs", 3, "--backend", "reference")
    (step,), (kernel,) = result["steps"], result["kernels"]
    assert (step["operators"], step["shape"], step["multiply_adds"]) == ("FULLY_CONNECTED", [3, 8], 384)
    assert (step["tuned"], step["calls"], step["run_share"]) == (False, 1, 1)
    assert (kernel["kernel"], kernel["time_ms"]) == (step["kernel"], step["time_ms"])
    table = satu_command("profile", layer, "--runs", 3, "--backend", "reference").stdout
    assert re.search(r"FULLY_CONNECTED .* \[2,8\] .* 100.0% .* plain\n", table)


def test_a_string_that_an_npy_would_shorten_is_refused(file, tmp_path):
    arguments = ["run", file(identity_model([1], "string")), file(b"ab\0"), "-o", tmp_path / "strings"]
    assert "ends in a NUL byte" in refusal(*arguments)
