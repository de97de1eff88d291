"""Every way to get satu runs a model outside the checkout, in a clean environment."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from functools import partial

import numpy as np
import pytest

import llama
import satu
from command import BUILD, ROOT
from samples import write_samples
from sounds import TONES

pytestmark = pytest.mark.full

CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "SATU_", "LD_", "MAKE"))}
CLASSIFY = ["run", "digits.tflite", "digit.png", "--labels", "labels.txt"]


def run(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=CLEAN | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make(*arguments):
    run("make", *arguments, f"VENV={sys.prefix}", cwd=ROOT)


@pytest.fixture
def home(tmp_path):
    """A folder with a user's files."""
    for name in ["demo/digits.tflite", "demo/digit.png", "demo/labels.txt", "minimal.c"]:
        shutil.copy(ROOT / "examples" / name, tmp_path)
    shutil.copytree(ROOT / "examples/custom_op", tmp_path / "custom_op")
    write_samples(tmp_path)
    return tmp_path


def check_command(home, *command):
    *result, _timing = run(*command, *CLASSIFY, cwd=home).splitlines()
    assert "seven" in result[1]
    assert result == run(BUILD / "satu", *CLASSIFY, cwd=home).splitlines()[:-1]
    chat = ["chat", "model.gguf", "--temperature", "0", "--max-tokens", "8", "--isa", "portable", "-p", "Hello"]
    assert run(*command, *chat, cwd=home) == run(BUILD / "satu", *chat, cwd=home) != "\n"
    run(*command, "run", "relu.onnx", "x.npy", "-o", "relu", cwd=home)
    assert np.load(home / "relu/output_0.npy").tolist() == [0, 2, 0]
    heard = json.loads(run(*command, "run", "tones.tflite", "tone.mp3", "--json", cwd=home))
    assert heard["outputs"][0]["top"][0]["label"] == next(iter(TONES))


def check_program(home, program, **variables):
    want = run(BUILD / "examples/minimal", "digits.tflite", cwd=home)
    assert run(program, "digits.tflite", cwd=home, **variables) == want


def check_python_package(home, source):
    run(sys.executable, "-m", "venv", "venv", cwd=home)
    run("venv/bin/python", "-m", "pip", "install", "--quiet", source, cwd=home)
    assert run("venv/bin/python", "custom_op/softsign.py", cwd=home) == "-0.75 0 0.5 0.8\n"
    check_command(home, "venv/bin/satu")
    (package,) = home.glob("venv/lib/*/site-packages/satu")
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()
    assert (package.parent / f"satu-{satu.__version__}.dist-info/licenses/LICENSE").exists()
    return package


def wheel_for(architecture):
    make("wheel", f"WHEEL_ARCH={architecture}")
    wheel = max(ROOT.glob(f"dist/satu-{satu.__version__}-cp311-abi3-*_{architecture}.whl"), key=os.path.getmtime)
    assert min(int(minor) for minor in re.findall(r"manylinux_2_(\d+)", wheel.name)) <= 28
    return wheel


def with_old_glibc(architecture):
    """The start of a command that runs a program on glibc 2.28 and no other library."""
    (sysroot,) = ROOT.glob(f".cache/libraries-manylinux-{architecture}/glibc/*/sysroot")
    (loader,) = sysroot.glob("lib64/ld-linux*")
    emulator = [] if architecture == platform.machine() else [f"qemu-{architecture}"]
    return [*emulator, loader, "--inhibit-cache", "--library-path", sysroot / "lib64"]


def test_wheel(home):
    package = check_python_package(home, wheel_for(platform.machine()))
    assert (package / "licenses/libsndfile.txt").exists()
    check_command(home, *with_old_glibc(platform.machine()), "venv/bin/satu")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the cross compilers are those for x86-64")
def test_wheel_for_arm(home):
    zipfile.ZipFile(wheel_for("aarch64")).extractall(home / "wheel")
    (command,) = home.glob("wheel/*.data/scripts/satu")
    check_command(home, *with_old_glibc("aarch64"), command)
    assert "AArch64" in run("readelf", "--file-header", "wheel/satu/_native.abi3.so", cwd=home)


def test_pip_from_git(home):
    check_python_package(home, f"git+{ROOT.as_uri()}")


def check_llm(home, python):
    """The newest libraries give the replies of the pinned ones."""
    llama.write_checkpoint(home / "checkpoint")
    chat = ["--temperature", "0", "--max-tokens", "20", "--system", "Be brief.", "-p", f"Hello {llama.END}"]
    results = []
    for name, interpreter, path in (("newest", python, ""), ("pinned", sys.executable, str(BUILD / "python"))):
        llm = partial(run, interpreter, "-m", "satu.llm", cwd=home, PYTHONPATH=path)
        llm("export", "checkpoint", "-o", name)
        results.append([llm("chat", name, *chat, "--state", f"{name}.talk") for _ in range(2)])
    assert results[0] == results[1]
    assert all(reply.strip() for reply in results[0])
    run(python, "-c", "from huggingface_hub import errors, snapshot_download; errors.HfHubHTTPError", cwd=home)


@pytest.mark.parametrize(
    "extra", tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
)
def test_extra_with_the_newest_versions_that_it_allows(extra, home):
    check = {"llm": check_llm}[extra]
    check_python_package(home, f"{ROOT}[{extra}]")
    check(home, "venv/bin/python")


def test_debian_package(home):
    make("deb")
    (package,) = ROOT.glob(f"dist/satu_{satu.__version__}_*.deb")
    assert "libzip" in run("dpkg-deb", "--field", package, "Depends", cwd=home)
    run("dpkg-deb", "--extract", package, "root", cwd=home)
    check_command(home, "root/usr/bin/satu")
    run("cc", "minimal.c", "-Iroot/usr/include", "-Lroot/usr/lib", "-lsatu", cwd=home)
    check_program(home, "./a.out", LD_LIBRARY_PATH="root/usr/lib")
    assert "Apache" in (home / "root/usr/share/doc/satu/copyright").read_text()
    assert list(home.glob("root/usr/share/man/man1/satu.1*"))
    assert not [*home.glob("root/**/*nnfw*"), *home.glob("root/**/*tensorflowlite*")]


@pytest.fixture
def prefix(home):
    """An installation that has since been moved."""
    run("cmake", "--install", BUILD, "--prefix", home / "first", cwd=home)
    return (home / "first").rename(home / "prefix")


@pytest.mark.parametrize("target", ["satu::satu", "satu::static"])
def test_find_package(home, prefix, target):
    (home / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(satu {satu.__version__} REQUIRED)
        add_executable(minimal minimal.c)
        target_link_libraries(minimal {target})""")
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=home)
    run("cmake", "--build", "build", cwd=home)
    check_program(home, "build/minimal")
    check_command(home, prefix / "bin/satu")


def test_pkg_config(home, prefix):
    (description,) = prefix.glob("**/satu.pc")
    flags = run("pkg-config", "--cflags", "--libs", "satu", cwd=home, PKG_CONFIG_PATH=str(description.parent))
    run("cc", "minimal.c", *flags.split(), cwd=home)
    check_program(home, "./a.out", LD_LIBRARY_PATH=str(description.parents[1]))


def test_amalgamation(home):
    make("amalgamation")
    (home / "satu").mkdir()
    for name in ["satu.c", "satu.h"]:
        shutil.copy(ROOT / "dist" / name, home / "satu")
    run("cc", "-c", "satu/satu.c", cwd=home)
    run("cc", "-I.", "minimal.c", "satu.o", "-lm", cwd=home)
    check_program(home, "./a.out")

    (home / "isa.cpp").write_text("""
        #include "satu/satu.h"
        #include <cstdio>
        int main() {
          satu_model *model;
          if (satu_model_open("digits.tflite", nullptr, &model, nullptr)) return 1;
          std::printf("%s", satu_model_isa(model));
        }""")
    run("c++", "isa.cpp", "satu.o", cwd=home)
    assert run("./a.out", cwd=home) == satu.load(home / "digits.tflite").isa


def test_32_bit_builds_have_64_bit_file_offsets(home):
    make("armv7")
    make("amalgamation")
    run("arm-linux-gnueabihf-gcc", "-c", ROOT / "dist/satu.c", cwd=home)
    for library in (ROOT / "build-armv7/libsatu.so", home / "satu.o"):
        called = {word.partition("@")[0] for word in run("nm", "--undefined-only", library, cwd=home).split()}
        assert any("fstat64" in name for name in called)
        assert not called & {"fstat", "stat", "open", "mmap", "pread", "readdir", "fopen"}


def test_raspberry_pi(home):
    make("raspberry-pi")
    qemu = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", ROOT / ".cache/sysroot-arm64"]
    check_command(home, *qemu, ROOT / "build-raspberry-pi/satu")


def test_macos_links():
    make("macos")
    for name in ["satu", "libsatu.dylib"]:
        assert (ROOT / "build-macos" / name).read_bytes()[:8] == bytes.fromhex("cffaedfe0c000001")  # Mach-O, arm64
