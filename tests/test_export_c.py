"""`satu export-c`, compiled for the host. test_firmware.py runs it on boards."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import exported
import satu
from builder import Model, Tensor, ints
from c import write_models
from command import BUILD, ROOT, custom_model, refusal, running_total_model, satu_command, sum_and_difference_model
from graphs import apply, call_if, floats, like, repeat
from oracle import assert_same, random_data

DIGITS = ROOT / "examples" / "demo" / "digits.tflite"


def check_export(model, steps, folder):
    data = model.build() if isinstance(model, Model) else model
    exported.export(data, folder)
    session = satu.load(data, backends="reference").session()
    for inputs, outputs in zip(steps, exported.run(folder, data, steps), strict=True):
        for got, want in zip(outputs, session.run(*inputs), strict=True):
            assert_same(got, want)


def compile_and_run(folder, command):
    subprocess.run(command, shell=True, cwd=folder, check=True)
    return subprocess.run([folder / "a.out"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("name", ["network", "streaming", "loop", "bitcast"])
def test_results_match_the_reference(name, rng, tmp_path):
    model = getattr(write_models, name)()
    shapes = [(x.shape, x.dtype.name) for x in satu.load(model.build()).session().inputs]
    check_export(model, [[random_data(rng, *shape) for shape in shapes] for _ in range(3)], tmp_path)


@pytest.mark.full
def test_every_kernel_can_be_exported():
    """With the variable set, the oracle also exports, compiles and runs each kernel that it meets."""
    command = [sys.executable, "-m", "pytest", "-q", "-m", "covers", "--tb=line", "tests/ops"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"SATU_TEST_EXPORT": "1"}, check=True)


def test_branches_in_loops_whose_variables_swap(rng, tmp_path):
    model = Model()

    def step(graph, counter, a, b, kept):
        early = graph.op("LESS", [counter, np.int32(2)], Tensor([], "bool"))
        branches = [lambda g, x, y, name=name: [apply(g, name, apply(g, "ABS", y), x)] for name in ("ADD", "SUB")]
        return [b, *call_if(model, early, [a, kept], [like(a)], *branches, caller=graph), kept]

    a, b = model.input([5]), model.input([5])
    model.output(*repeat(model, model.input([], "int32"), [a, b, apply(model, "NEG", a)], step)[:2])
    check_export(model, [[floats(rng, 5), floats(rng, 5), np.int32(count)] for count in (3, 0, 4)], tmp_path)


def test_sizes_that_come_as_data_must_be_the_stored_ones(rng, tmp_path):
    model = Model()
    model.output(apply(model, "RESHAPE", model.input([6]), model.input([2], "int32"), shape=[2, 3]))
    check_export(model, [[floats(rng, 6), ints(2, 3)]], tmp_path)
    with pytest.raises(AssertionError, match="the run gave 6"):
        exported.run(tmp_path, model.build(), [[floats(rng, 6), ints(3, 2)]])


def test_the_folder_stands_alone_and_holds_only_its_kernels(tmp_path):
    shutil.copy(BUILD / "satu", tmp_path)
    subprocess.run(
        [tmp_path / "satu", "export-c", DIGITS, "-o", "c", "--target", "cortex-m55"], cwd=tmp_path, check=True
    )
    compile_and_run(tmp_path / "c", "cc -std=c11 -Wall -Wextra -Werror *.c")
    assert not re.search(r"satu_lstm_params|malloc|#include \"(?!model)", (tmp_path / "c" / "model.c").read_text())
    for level in ("-O0", "-Os"):  # Of the files that were copied, the compiler keeps only what the model calls.
        subprocess.run(["cc", level, "-fno-inline", "-c", "model.c"], cwd=tmp_path / "c", check=True)
        symbols = subprocess.check_output(["nm", "model.o"], cwd=tmp_path / "c", text=True)
        assert "satu_softmax_run_i8" in symbols
        assert not re.search(r"satu_softmax_run_f32|satu_schema|_prepare|_infer|printf", symbols)
        assert all(name.startswith("model_") for name in re.findall(r" [A-TV-Z] (\w+)", symbols))


@pytest.mark.parametrize("name", ["softmax", "satu_micro_window"])
def test_a_prefix_may_make_a_name_that_the_kernels_use(name, tmp_path):
    satu_command("export-c", DIGITS, "-o", tmp_path, "--name", name)
    compile_and_run(tmp_path, "cc -std=c11 -Wall -Werror *.c")


def test_two_models_share_an_arena_in_one_cpp_program(tmp_path):
    (tmp_path / "total.tflite").write_bytes(running_total_model())
    (tmp_path / "pair.tflite").write_bytes(sum_and_difference_model())
    satu_command("export-c", tmp_path / "total.tflite", "-o", tmp_path / "total", "--name", "total")
    satu_command("export-c", tmp_path / "pair.tflite", "-o", tmp_path / "neg", "--name", "Neg", "--signature", "negate")
    (tmp_path / "main.cpp").write_text("""
        #include <stdio.h>
        #include "Neg.h"
        #include "total.h"
        alignas(16) static uint8_t arena[TOTAL_ARENA_SIZE + NEG_ARENA_SIZE], state[TOTAL_STATE_SIZE];
        int main() {
          total_reset(state);
          for (int turn = 0; turn < 3; turn++) {
            Neg_input_0(arena)[0] = 2;
            if (Neg_run(arena, nullptr)) return 1;
            total_input_0(arena)[0] = Neg_output_0(arena)[0];
            int position = 0;
            do total_step(arena, state, &position); while (position);
            printf("%g ", total_output_0(arena)[0]);
          }
        }""")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.13)
        project(both CXX C)
        add_subdirectory(total)
        add_subdirectory(neg)
        add_executable(a.out main.cpp)
        target_compile_options(a.out PRIVATE -Wall -Wextra -Wpedantic -Werror)
        target_link_libraries(a.out total Neg)""")
    assert compile_and_run(tmp_path, "cmake -G Ninja . && ninja") == "-2 -4 -6 "


def test_a_16_bit_processor_is_refused(tmp_path):
    satu_command("export-c", DIGITS, "-o", tmp_path)
    command = ["clang", "--target=avr", "-ffreestanding", "-fsyntax-only", "model.c"]
    assert "needs a 32-bit" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr


def test_names_from_the_model_never_become_code(tmp_path):
    model = Model()
    x = model.input([2], name='*/ "\\\n#error %n%s$@ ??/\n')
    exported.export(model.output(model.op("NEG", [x], Tensor([2], name="y\\"))).build(), tmp_path)
    assert not any("#error %" in path.read_text() for path in (tmp_path / "c").glob("model*"))
    compile_and_run(tmp_path / "c", "cc -std=c11 -Wall -Werror *.c")


@pytest.mark.parametrize("name", ["2fast", "a b", "a;b", "_x", "../x", "x" * 49, "math"])
def test_a_bad_prefix_is_wrong_usage(name, tmp_path):
    assert "the name" in refusal("export-c", DIGITS, "-o", tmp_path / "c", "--name", name, status=2)
    assert not (tmp_path / "c").exists()


def test_what_only_the_interpreter_runs_is_refused(tmp_path):
    assert "only the interpreter" in exported.export(write_models.shifting().build(), tmp_path, status=1).stderr
    assert "Mine" in exported.export(custom_model("Mine"), tmp_path, status=1).stderr
    assert not (tmp_path / "c").exists()


def test_only_an_earlier_export_is_overwritten(tmp_path):
    for _ in range(2):
        satu_command("export-c", DIGITS, "-o", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("project(mine)\n")
    assert "CMakeLists.txt is in the way" in refusal("export-c", DIGITS, "-o", tmp_path, "--name", "other")
    assert (tmp_path / "CMakeLists.txt").read_text() == "project(mine)\n" and not (tmp_path / "other.h").exists()


def test_edits_outlive_an_export_and_a_second_model_joins_the_first(tmp_path):
    satu_command("export-c", DIGITS, "-o", tmp_path, "--name", "first")
    edited = {}
    for name in ("first_main.c", "CMakeLists.txt", "library.properties", "zephyr/module.yml"):
        edited[name] = (tmp_path / name).read_text() + ("// mine\n" if name.endswith(".c") else "# mine\n")
        (tmp_path / name).write_text(edited[name])
    for name in ("first", "st", "first", "st"):
        satu_command("export-c", DIGITS, "-o", tmp_path, "--name", name)
    assert all((tmp_path / name).read_text().startswith(text) for name, text in edited.items())
    subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build"], check=True, capture_output=True)
    subprocess.run(["cmake", "--build", tmp_path / "build"], check=True, capture_output=True)
    assert {path.name for path in tmp_path.glob("build/*.a")} == {"libfirst.a", "libst.a"}
    assert "first_main.c has been edited" in refusal("export-c", DIGITS, "-o", tmp_path, "--name", "first_main")


@pytest.mark.parametrize("name", ["model.c", "model.h"])
def test_edited_code_is_not_replaced(name, tmp_path):
    satu_command("export-c", DIGITS, "-o", tmp_path)
    text = (tmp_path / name).read_bytes()
    for edited in (text + b"// mine\n", text.replace(b"#include", b"# include", 1)):
        (tmp_path / name).write_bytes(edited)
        assert f"{name} has been edited" in refusal("export-c", DIGITS, "-o", tmp_path)
        assert (tmp_path / name).read_bytes() == edited
    for unedited in (text.replace(b"\n", b"\r\n"), text[: text.rindex(b"// A new export")]):
        (tmp_path / name).write_bytes(unedited)
        satu_command("export-c", DIGITS, "-o", tmp_path)
        assert (tmp_path / name).read_bytes() == text
