"""The Windows build, under Wine, from a folder with Korean letters and spaces in its name."""

import json
import os
import platform
import re
import shutil
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

import satu
from command import ROOT, satu_command, saved_outputs
from real_models import FOLDER, MATCHING, check_outputs, each, numbered
from samples import write_samples
from sounds import TONES
from tuned import Net

pytestmark = [pytest.mark.full, pytest.mark.skipif(platform.machine() != "x86_64", reason="Wine is no emulator")]

WINE = os.environ | {"WINEPREFIX": str(ROOT / ".cache/wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
DEMO = ROOT / "examples/demo"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    subprocess.run(["make", "windows", "CROSS_TARGETS=all"], cwd=ROOT, check=True)
    (ROOT / ".cache/wine").mkdir(exist_ok=True)
    subprocess.run(["wineserver", "--persistent=60"], env=WINE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    subprocess.run(["wineboot", "--init"], env=WINE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    yield shutil.copytree(ROOT / "dist/windows", tmp_path_factory.mktemp("windows") / "사투 프로그램")
    subprocess.run(["wineserver", "--kill"], env=WINE)


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(DEMO, tmp_path / "내 문서 folder")


def windows_path(word):
    return "Z:" + str(word).replace("/", "\\") if isinstance(word, os.PathLike) else str(word)


def start(program, *arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(["wine", program, *map(windows_path, arguments)], env=WINE, **pipes, **options)


def wine(program, *arguments, status=0, given=b"", **options):
    """Standard output, or after a failure the message."""
    with start(program, *arguments, **options) as process:
        output, message = process.communicate(given, timeout=300)
    assert process.returncode == status, message.decode()
    return (message if status else output).decode()


def test_c_tests(package):
    subprocess.run(["ctest", "--test-dir", ROOT / "build-windows", "--output-on-failure"], env=WINE, check=True)


@each(MATCHING)
@pytest.mark.parametrize("threads", [1, 2])
def test_real_model(entry, threads, package, home):
    folder = shutil.copytree(FOLDER / entry["name"], home / "모델 하나")
    run = [package / "satu.exe", "run", folder / entry["file"], "--threads", threads, "-o", home / "결과", "--json"]
    report = json.loads(wine(*run, *numbered(folder, "input")))
    assert (report["isa"], report["threads"]) == (satu.load(DEMO / "digits.tflite").isa, min(threads, os.cpu_count()))
    check_outputs(entry, saved_outputs(home / "결과"))
    if "stream" in entry:
        wine(*run, *numbered(folder / "stream", "input"), "--steps")
        check_outputs(entry, saved_outputs(home / "결과"), stream=True)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".bmp"])
def test_pictures(suffix, package, home):
    Image.open(DEMO / "digit.png").save(home / f"숫자 7{suffix}")
    output = wine(package / "satu.exe", "run", "digits.tflite", f"숫자 7{suffix}", cwd=home)
    assert "seven" in output.splitlines()[1]


def test_onnx_sound_and_chat(package, home):
    write_samples(home)
    command = package / "satu.exe"
    wine(command, "run", home / "relu.onnx", home / "x.npy", "-o", home / "새 폴더/안")
    assert saved_outputs(home / "새 폴더/안")[0].tolist() == [0, 2, 0]
    for source, given in ((home / "tone.mp3", b""), ("-", (home / "tone.mp3").read_bytes())):
        heard = json.loads(wine(command, "run", home / "tones.tflite", source, "--json", given=given))
        assert heard["outputs"][0]["top"][0]["label"] == next(iter(TONES))
    for model in (home / "model.gguf", home / "small"):
        chat = ["chat", model, "--temperature", 0, "--max-tokens", 8]
        want = satu_command(*chat, input="안녕 there\nand again\n".encode()).stdout
        state = ["--state", home / f"{model.stem} 대화"]
        assert (
            "".join(wine(command, *chat, *state, given=line.encode()) for line in ("안녕 there\r\n", "and again"))
            == want
        )


def test_written_files_are_those_of_linux(package, home):
    for folder, run in (("windows", lambda *words: wine(package / "satu.exe", *words)), ("linux", satu_command)):
        run("convert", home / "digits.tflite", "-o", home / folder / "digits.circle")
        run("export-c", home / "digits.tflite", "-o", home / folder / "c")
    written = sorted(path.relative_to(home / "linux") for path in (home / "linux").rglob("*.*"))
    assert len(written) > 2
    assert all((home / "windows" / path).read_bytes() == (home / "linux" / path).read_bytes() for path in written)


def test_a_mistyped_output_loses_nothing(package, home):
    command, before = package / "satu.exe", {path: path.read_bytes() for path in home.iterdir()}
    assert "also the input" in wine(command, "convert", "digits.tflite", "-o", ".\\DIGITS.tflite", status=1, cwd=home)
    assert "holds a model" in wine(
        command, "run", "digits.tflite", "digit.png", "--trace", "words.tflite", status=1, cwd=home
    )
    assert "없는 파일" in wine(command, "inspect", "없는 파일", status=1, cwd=home)
    assert {path: path.read_bytes() for path in home.iterdir()} == before


def test_training_survives_a_kill(package, home, rng):
    net = Net(rng, "float32")
    (home / "new.tflite").write_bytes(
        net.output(net.dense(net.dense(net.feed(1, 784), 300, "RELU"), 10, "NONE")).build()
    )
    np.save(home / "x.npy", rng.random((256, 784), np.float32))
    np.save(home / "y.npy", rng.integers(0, 10, 256))
    train = [package / "satu.exe", "train", home / "new.tflite", "--x", home / "x.npy", "--y", home / "y.npy"]
    train += ["--epochs", 150, "--threads", 2]
    wine(*train, "-o", home / "whole.tflite")
    checkpoint = home / "저장 점"
    again = [*train, "-o", home / "killed.tflite", "--checkpoint", checkpoint, "--resume"]
    for delay in (0, 0.013, 0.031):
        seen = checkpoint.stat().st_ino if checkpoint.exists() else None
        with start(*again) as process:
            while process.poll() is None and not (checkpoint.exists() and checkpoint.stat().st_ino != seen):
                time.sleep(0.001)
            time.sleep(delay)
            process.kill()
        assert process.returncode == -9
    wine(*again)
    assert (home / "killed.tflite").read_bytes() == (home / "whole.tflite").read_bytes()
    assert not list(home.glob(".*partial"))


def test_a_program_links_to_the_dll(package, home):
    """It has no manifest, so the library alone must take its paths as UTF-8."""
    path = json.dumps(windows_path(home / "digits.tflite"), ensure_ascii=False)
    source = (ROOT / "examples/minimal.c").read_text().replace("argv[1]", path)
    (package / "minimal.c").write_text(source)
    compile_ = ["x86_64-w64-mingw32-gcc-win32", "minimal.c", "-Iinclude", "lib/satu.lib", "-o", "minimal.exe"]
    subprocess.run(compile_, cwd=package, check=True)
    want = subprocess.check_output([ROOT / "build/examples/minimal", home / "digits.tflite"], text=True)
    assert wine(package / "minimal.exe", "unused").splitlines() == want.splitlines()


def test_a_plug_in_is_found_by_name(package, home):
    (package / "satu-plugins").mkdir()
    compile_ = ["x86_64-w64-mingw32-gcc-win32", "-shared", ROOT / "examples/plugin/pointwise.c", "-Iinclude"]
    subprocess.run([*compile_, "-o", "satu-plugins/pointwise.dll"], cwd=package, check=True)
    flags = ["--backend", "pointwise,cpu"]
    assert "seven" in wine(package / "satu.exe", "run", "digits.tflite", "digit.png", *flags, cwd=home)


def test_the_dll_exports_the_interface_and_needs_only_windows(package):
    for name in ("satu.dll", "satu.exe"):
        listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", package / name], text=True)
        needed = {dll.lower() for dll in re.findall(r"DLL Name: (\S+)", listing)}
        assert needed <= {"kernel32.dll", "msvcrt.dll", "advapi32.dll", "shlwapi.dll"}
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", ROOT / "build/libsatu.so"], text=True)
    assert set((package / "lib/satu.def").read_text().split()[1:]) == set(re.findall(r" T (\w+)", symbols))


@pytest.mark.parametrize("language", ["c", "c++"])
def test_headers_suit_msvc(package, language):
    """MSVC is not here. Clang's mode for it defines the same macros, and is told to refuse GNU's extensions."""
    (package / "stand-ins").mkdir(exist_ok=True)
    (package / "stand-ins/string.h").write_text("int strcmp(const char *a, const char *b);\n")
    for header in (package / "include/satu").glob("*.h"):
        flags = ["--target=x86_64-pc-windows-msvc", "-ffreestanding", "-Istand-ins", "-Iinclude", "-fsyntax-only"]
        flags += ["-pedantic", "-Wall", "-Werror", "-D__attribute__(x)=no attributes", "-x", language, "-"]
        subprocess.run(["clang", *flags], input=f"#include <satu/{header.name}>\n", text=True, cwd=package, check=True)
