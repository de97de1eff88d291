"""Firmware under QEMU gives the host's results: the kernels, the interpreter, exported code and its bands."""

import os
import re
import subprocess

import numpy as np
import pytest
from bench import firmware, micro_models
from bench.cases import ROOT, Case
from bench.firmware import M0, M4, M4_ALIGNED, M55, RV32

import oracle
import satu
from builder import Model, Tensor, constant
from c import write_models
from command import DATA

DIGITS = ROOT / "examples" / "demo" / "digits.tflite"
SHARED = DATA / "models"
SHARED_PATTERNS = ["mlperf-*-int8", "tflm-*", "microwakeword-vad-int8", "mlperf-resnet8-float"]
SHARED_CASES = [
    Case(path.parent.name, path, "shared")
    for pattern in SHARED_PATTERNS
    for path in sorted(SHARED.glob(f"{pattern}/model.tflite"))
    if not path.parent.name.endswith("vela")
]
INTERNAL = [
    "-ffreestanding",
    "-fbuiltin",
    f"-I{ROOT / 'include'}",
    f"-I{ROOT / 'src'}",
]  # For the library's own headers.

pytestmark = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="QEMU cannot host AddressSanitizer")
OTHER_BOARDS = [RV32, M0, M4_ALIGNED]
on_both_boards = pytest.mark.parametrize("board", [M4, M55], ids=lambda board: board.label)
on_all_boards = pytest.mark.parametrize("board", [M4, M55, *OTHER_BOARDS], ids=lambda board: board.label)
# Building the interpreter takes most of a test's time.
on_all_boards_when_full = pytest.mark.parametrize(
    "board",
    [M4, M55, *(pytest.param(board, marks=pytest.mark.full) for board in OTHER_BOARDS)],
    ids=lambda board: board.label,
)


def check_kernels(board, cases, folder):
    source = ROOT / "tests" / "firmware" / "kernels.c"
    done = board.boot(board.link(folder / "kernels.elf", f"-DCASES={cases}", *INTERNAL, source, board.library()))
    assert done.returncode == 0, done.stderr
    counts = {label: int(number) for label, number in re.findall(r"^(\w+) (\d+)$", done.stderr, re.M)}
    assert counts["compared"] > 11 * cases and counts["in_place"] > 3 * cases


@on_both_boards
def test_kernels_match_their_definitions(board, tmp_path):
    check_kernels(board, 300, tmp_path)


@pytest.mark.full
@on_all_boards
def test_kernels_match_on_many_more_nodes(board, tmp_path):
    check_kernels(board, 2000, tmp_path)


# Newlib's headers serve clang too: <string.h> and <math.h> are the same on every 32-bit target.
CLANG = ["clang", "-isystem", "/usr/include/newlib"]
COMPILERS = {
    "cortex-m0-clang": [*CLANG, "--target=arm-none-eabi", "-mcpu=cortex-m0"],
    "cortex-m3": ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb"],
    "rv32-clang": [*CLANG, "--target=riscv32-unknown-elf", "-march=rv32imc"],
    "cortex-m7": ["arm-none-eabi-gcc", "-mcpu=cortex-m7", "-mthumb", "-mfloat-abi=hard"],
    "cortex-m33-clang": [*CLANG, "--target=arm-none-eabi", "-mcpu=cortex-m33"],
    "cortex-m55-clang": [*CLANG, "--target=arm-none-eabi", "-mcpu=cortex-m55", "-mfloat-abi=hard"],
}


def compile_as_one(compiler, sources, output):
    unit = "".join(f'#include "{path}"\n' for path in sources)
    flags = ["-std=c11", "-O0", "-Wall", "-Werror", "-xc", "-c", "-", "-o", output]
    subprocess.run([*compiler, *flags], input=unit, text=True, check=True)
    return subprocess.run(["nm", "--defined-only", output], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("target", COMPILERS)
def test_kernels_build_for_other_cores(target, tmp_path):
    sources = [*sorted((ROOT / "src" / "micro" / "kernels").glob("*.c")), ROOT / "src" / "ops" / "nn" / "conv_run.c"]
    assert " T satu_micro_conv_i16_run\n" in compile_as_one(
        [*COMPILERS[target], *INTERNAL], sources, tmp_path / "kernels.o"
    )


INSTRUMENTS = ["-O0", "-fstack-protector-all", "-finstrument-functions", "-pg", "--coverage", "-fprofile-generate"]
INSTRUMENTS += ["-fsanitize-coverage=trace-pc"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(("core", "source"), [("cortex-m4", "loops_dsp.c"), ("cortex-m55", "loops_helium.c")])
def test_no_flag_puts_code_before_the_assembly(compiler, core, source, tmp_path):
    """All the assembly has the attributes of these functions."""

    def functions(flag):
        name = ["arm-none-eabi-gcc"] if compiler == "gcc" else [*CLANG, "--target=arm-none-eabi", "-munaligned-access"]
        flags = [f"-mcpu={core}", "-mthumb", "-mfloat-abi=hard", "-Os", flag, "-ffunction-sections", "-Wall", "-Werror"]
        subprocess.run([*name, *flags, *INTERNAL, "-c", ROOT / "src/micro/kernels" / source], cwd=tmp_path, check=True)
        listing = subprocess.check_output(["arm-none-eabi-objdump", "-d", *tmp_path.glob("*.o")], text=True)
        return dict(re.findall(r"^0+ <(satu_micro_\w+)>:\n((?:.+\n)+)", listing, re.M))

    plain = functions("-Os")
    assert len(plain) >= 6
    for flag in INSTRUMENTS:
        built = functions(flag)
        assert [name for name, code in plain.items() if built[name].split("\n")[:6] != code.split("\n")[:6]] == [], flag


@pytest.mark.full
@pytest.mark.parametrize("target", COMPILERS)
def test_the_interpreter_builds_for_other_cores(target, tmp_path):
    source = M4.library().with_suffix(".c")
    assert " T satu_micro_configure\n" in compile_as_one([*COMPILERS[target], "-Wextra"], [source], tmp_path / "satu.o")


def check_outputs(run, model, steps):
    session = satu.load(model, backends="reference").session()
    expected = [output for inputs in steps for output in session.run(*inputs)]
    assert run.status == 0
    for got, want in zip(run.outputs, expected, strict=True):
        oracle.assert_same(np.frombuffer(got, want.dtype).reshape(want.shape), want)


def check_interpreted(board, image, model, steps):
    arena, _ = firmware.needs(board, model)
    check_outputs(firmware.run(board, image, steps, model.read_bytes(), arena), model, steps)
    short = firmware.run(board, image, steps, model.read_bytes(), arena - 1)
    assert short.status != 0 and short.arena == arena and not short.outputs


def interpreter_for(board, models, folder):
    rows = {row for model in models for row in re.findall(r"OP\(.*?\)", firmware.needs(board, model)[1])}
    return firmware.interpreter(board, " ".join(sorted(rows, key=lambda row: ("tuned" not in row, row))), folder)


class Network:
    """Random int8 layers whose outputs neither vanish nor saturate."""

    def __init__(self, rng, *shape):
        self.rng, self.model = rng, Model()
        self.input = self.model.input(shape, "int8", scale=0.05, zero_point=int(rng.integers(-128, 128)))

    def tensor(self, shape):
        return Tensor(shape, "int8", scale=self.rng.uniform(0.04, 0.06), zero_point=int(self.rng.integers(-60, 60)))

    def window(self, name, inputs, out, size, stride, dilation=1, padding="SAME", **options):
        span = 1 if padding == "SAME" else (size - 1) * dilation + 1
        out.shape = [1, *((length - span) // stride + 1 for length in inputs[0].shape[1:3]), out.shape[3]]
        options["fused_activation_function"] = oracle.pick(self.rng, "NONE", "NONE", "RELU", "RELU6")
        return self.model.op(name, inputs, out, stride_h=stride, stride_w=stride, padding=padding, **options)

    def conv(self, x, channels, size=3, stride=1, depthwise=False, dilation=1, padding="SAME"):
        shape = (1, size, size, channels) if depthwise else (channels, size, size, x.shape[3])
        scales = self.rng.uniform(0.01, 0.02, channels) / np.sqrt(np.prod(shape) / channels)
        weights = constant(oracle.random_data(self.rng, shape, "int8"), scale=list(scales), axis=3 * depthwise)
        inputs = [x, weights, self.rng.integers(-500, 500, channels, np.int32)]
        options = {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
        name = "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
        return self.window(name, inputs, self.tensor([1, 1, 1, channels]), size, stride, dilation, padding, **options)

    def pool(self, name, x, size, stride):
        out = Tensor(x.shape, "int8", scale=x.scale, zero_point=x.zero_point)
        return self.window(name, [x], out, size, stride, filter_height=size, filter_width=size)

    def add(self, a, b):
        return self.model.op("ADD", [a, b], self.tensor(a.shape))

    def save(self, folder, *outputs):
        (folder / "model.tflite").write_bytes(self.model.output(*outputs).build())
        return folder / "model.tflite", [[oracle.random_data(self.rng, self.input.shape, "int8")] for _ in range(2)]


def every_kernel(rng, folder):
    """Its first tensors are its largest by far, so exported code runs them in bands."""
    net = Network(rng, 1, 37, 22, 3)
    wide = net.conv(net.input, 16)
    x = net.add(net.conv(net.conv(wide, 16, depthwise=True), 16, size=1), wide)
    x = net.pool("AVERAGE_POOL_2D", net.conv(net.pool("MAX_POOL_2D", x, 3, 2), 7, stride=2), 2, 1)
    weights = constant(oracle.random_data(rng, (10, np.prod(x.shape)), "int8"), scale=0.001)
    return net.save(folder, net.model.op("FULLY_CONNECTED", [x, weights, None], net.tensor([1, 10])), x)


def other_types(rng):
    """A 16x8 convolution and a dynamic-range one, whose result is quantized."""
    model = Model()
    shape, window = [1, 5, 6, 7], {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    weights = constant(oracle.random_data(rng, (7, 3, 3, 7), "int8"), scale=0.002)
    inputs = [model.input(shape, "int16", scale=1e-4), weights, rng.integers(-9000, 9000, 7)]
    words = model.op("CONV_2D", inputs, Tensor(shape, "int16", scale=3e-4), **window)
    inputs = [model.op("DEQUANTIZE", [words], Tensor(shape)), weights, oracle.random_data(rng, (7,))]
    real = model.op("CONV_2D", inputs, Tensor(shape), **window)
    return model.output(words, model.op("QUANTIZE", [real], Tensor(shape, "int16", scale=7e-4)))


def layers_of_every_type(rng, folder):
    """A convolution, a depthwise one and a dense layer in each of the other types that have kernels."""
    model, outputs = Model(), []
    window = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    for dtype, scale, zero_point in [("uint8", 0.05, 120), ("int16", 1e-4, 0), ("float32", None, 0)]:

        def layer(name, x, filter_shape, shape, dtype=dtype, scale=scale, zero_point=zero_point, **options):
            weights = oracle.random_data(rng, filter_shape, "int8" if dtype == "int16" else dtype)
            bias = rng.integers(-500, 500, shape[-1]).astype({"uint8": "int32", "int16": "int64"}.get(dtype, dtype))
            inputs = [x, constant(weights, scale=scale and 0.001, zero_point=zero_point), bias]
            return model.op(name, inputs, Tensor(shape, dtype, scale=scale, zero_point=zero_point), **options)

        x = model.input([1, 5, 7, 3], dtype, scale=scale, zero_point=zero_point)
        x = layer("CONV_2D", x, (16, 3, 3, 3), [1, 5, 7, 16], fused_activation_function="RELU", **window)
        x = layer("DEPTHWISE_CONV_2D", x, (1, 3, 3, 16), [1, 5, 7, 16], **window)
        x = layer("CONV_2D", x, (10, 1, 1, 16), [1, 5, 7, 10], **window)
        outputs += [x, layer("FULLY_CONNECTED", x, (5, 70), [5, 5])]
    return with_steps(model.output(*outputs), rng, folder / "layers.tflite")


def int8_lstm(rng, folder):
    case = micro_models.lstm("int8", folder, steps=3, features=13, cells=11)
    return case.path, [[oracle.random_data(rng, (1, 3, 13), "int8")] for _ in range(2)]


def with_steps(model, rng, path):
    path.write_bytes(model.build())
    inputs = satu.load(path).session().inputs
    return path, [[oracle.random_data(rng, x.shape, x.dtype.name) for x in inputs] for _ in range(3)]


@on_all_boards_when_full
def test_interpreter(board, rng, tmp_path):
    models = [other_types(rng), write_models.streaming(), write_models.loop(), write_models.shifting()]
    cases = [with_steps(model, rng, tmp_path / f"{index}.tflite") for index, model in enumerate(models)]
    cases += [(DIGITS, [[oracle.random_data(rng, (1, 28, 28, 1), "int8")]]), every_kernel(rng, tmp_path)]
    cases += [layers_of_every_type(rng, tmp_path), int8_lstm(rng, tmp_path)]
    image = interpreter_for(board, [model for model, _ in cases], tmp_path)
    for model, steps in cases:
        check_interpreted(board, image, model, steps)


@on_all_boards
def test_exported_code(board, rng, tmp_path):
    cases = [every_kernel(rng, tmp_path), with_steps(write_models.streaming(), rng, tmp_path / "streaming.tflite")]
    for index, (model, steps) in enumerate(cases):
        run = firmware.run(board, firmware.exported(board, model, tmp_path / str(index)), steps)
        check_outputs(run, model, steps)
        assert run.arena < 37 * 22 * 16  # Less than one of the wide tensors.


@on_all_boards
def test_exported_layers_of_other_types(board, rng, tmp_path):
    for index, (model, steps) in enumerate([layers_of_every_type(rng, tmp_path), int8_lstm(rng, tmp_path)]):
        check_outputs(firmware.run(board, firmware.exported(board, model, tmp_path / str(index)), steps), model, steps)
    code = (tmp_path / "0" / "model" / "model.c").read_text()
    assert len(set(re.findall(r"return satu_micro_\w+_run\(&", code))) == 9


def test_each_type_has_rows_of_its_own(rng, tmp_path):
    rows = re.findall(r"OP\((\w+), (\w+)\)", firmware.needs(RV32, layers_of_every_type(rng, tmp_path)[0])[1])
    layers, forms = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), ("tuned_uint8", "tuned_int16", "tuned_float32")
    assert sorted(rows) == sorted((layer, form) for layer in layers for form in forms)


HOOKS = """
    unsigned __stack_chk_guard = 0x5a7cca00;
    void __stack_chk_fail(void) { __builtin_trap(); }
    static volatile void *last;
    __attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *to, void *from) { last = from; }
    __attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *to, void *from) { last = from; }
"""


@on_both_boards
def test_exported_code_under_stack_protection_and_function_hooks(board, rng, tmp_path):
    """The start-up code is built without them, since it runs before there are variables."""
    model, steps = every_kernel(rng, tmp_path)
    firmware.satu("export-c", model, "-o", tmp_path / "model", "--target", board.core)
    (tmp_path / "hooks.c").write_text(HOOKS)
    flags = [
        f"-mcpu={board.core}",
        "-mthumb",
        "-mfloat-abi=hard",
        "-Os",
        "-fstack-protector-all",
        "-finstrument-functions",
    ]
    subprocess.run(["arm-none-eabi-gcc", *flags, "-c", "model/model.c"], cwd=tmp_path, check=True)
    parts = [firmware.RUNNER, f"-I{tmp_path / 'model'}", tmp_path / "model.o", tmp_path / "hooks.c"]
    check_outputs(firmware.run(board, board.link(tmp_path / "guarded.elf", *parts), steps), model, steps)


def clang_target(board):
    if board is RV32:
        return ["--target=riscv32-unknown-elf", "-march=rv32imac"]
    unaligned = "-mno-unaligned-access" if board in (M0, M4_ALIGNED) else "-munaligned-access"
    floats = "-mfloat-abi=soft" if board is M0 else "-mfloat-abi=hard"
    return ["--target=arm-none-eabi", f"-mcpu={board.core}", floats, unaligned, "-fshort-enums"]


@pytest.mark.full
@on_all_boards
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-Ofast", "-O2 -flto", "clang"])
def test_exported_code_does_not_depend_on_the_build(flags, board, rng, tmp_path):
    cases = [every_kernel(rng, tmp_path), with_steps(other_types(rng), rng, tmp_path / "types.tflite")]
    cases += [layers_of_every_type(rng, tmp_path), int8_lstm(rng, tmp_path)]
    for index, (model, steps) in enumerate(cases):
        folder = tmp_path / str(index)
        if flags == "clang":
            firmware.satu("export-c", model, "-o", folder)
            target = clang_target(board)
            subprocess.run([*CLANG, *target, "-O2", "-Wall", "-Werror", "-c", "model.c"], cwd=folder, check=True)
            image = board.link(folder / "clang.elf", firmware.RUNNER, f"-I{folder}", folder / "model.o")
        else:
            image = firmware.exported(board, model, folder, *flags.split())
        check_outputs(firmware.run(board, image, steps), model, steps)


def random_early_layers(rng, folder):
    net = Network(rng, 1, rng.integers(48, 70), rng.integers(5, 24), rng.integers(1, 4))
    x = net.conv(net.input, oracle.pick(rng, 13, 16, 24), size=rng.integers(1, 5))
    for _ in range(rng.integers(1, 4)):
        channels, size, stride = x.shape[3], rng.integers(1, 5), rng.integers(1, 3)
        match rng.integers(5):
            case 0:
                x = net.conv(x, channels, size, stride, depthwise=True, dilation=rng.integers(1, 3))
            case 1:
                x = net.conv(x, rng.integers(9, 25), min(size, x.shape[2]), stride, padding="VALID")
            case 2:
                x = net.pool(oracle.pick(rng, "MAX_POOL_2D", "AVERAGE_POOL_2D"), x, size, stride)
            case 3:
                x = net.add(x, net.conv(net.conv(x, 12, size), channels, dilation=rng.integers(1, 3)))
            case _:
                x = net.add(net.conv(net.conv(x, 16, size, 2), 16), net.conv(x, 16, 1, 2))
    return net.save(folder, net.conv(x, 3, rng.integers(1, 4), rng.integers(1, 4)))


@pytest.mark.parametrize("number", [*range(3), *(pytest.param(n, marks=pytest.mark.full) for n in range(3, 16))])
def test_bands(number, rng, tmp_path):
    board = (M4, M55)[number % 2]
    model, steps = random_early_layers(rng, tmp_path)
    image = firmware.exported(board, model, tmp_path)
    assert "bands_run" in (tmp_path / "model" / "model.c").read_text()
    check_outputs(firmware.run(board, image, steps), model, steps)


def test_demo(capfd):
    M4.make("demo", f"SATU={firmware.BUILD / 'satu'}")
    printed = capfd.readouterr().err
    assert printed.count("digit 7\n") == 2 and printed.count("heard ") == printed.count("heard yes") == 1


def shared_steps(case, rng):
    """The stored input, any stream, and noise in the quantized inputs."""
    inputs = case.stored("input")
    stream = Case(case.name, case.path.parent / "stream" / "model.tflite", case.group).stored("input")
    noise = [oracle.random_data(rng, x.shape, x.dtype.name) if x.itemsize < 4 else x for x in inputs]
    return [inputs, *zip(*stream, strict=True), noise]


@pytest.fixture(scope="module")
def shared_interpreters(tmp_path_factory):
    models = [case.path for case in SHARED_CASES]
    return {board: interpreter_for(board, models, tmp_path_factory.mktemp(board.core)) for board in (M4, M55)}


@pytest.mark.full
@on_both_boards
@pytest.mark.parametrize("case", SHARED_CASES, ids=lambda case: case.name)
def test_real_model_interpreted(case, board, shared_interpreters, rng):
    check_interpreted(board, shared_interpreters[board], case.path, shared_steps(case, rng))


@pytest.mark.full
@on_all_boards
@pytest.mark.parametrize("case", SHARED_CASES, ids=lambda case: case.name)
def test_real_model_exported(case, board, rng, tmp_path):
    steps = shared_steps(case, rng)
    check_outputs(firmware.run(board, firmware.exported(board, case.path, tmp_path), steps), case.path, steps)
