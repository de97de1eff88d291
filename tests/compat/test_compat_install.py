"""The compatibility libraries install only by name, and C programs then build against them and run."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from compat_models import classifier_model

from command import BUILD, ROOT
from oracle import assert_same, random_data, run_litert

HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def output_of(*command, **environment):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | environment).stdout


def install(prefix, *flags):
    output_of("cmake", "--install", BUILD, "--prefix", prefix, *flags)
    return {path.name for path in prefix.rglob("*")}


def exported(library):
    return {line.split()[-1] for line in output_of("nm", "-D", "--defined-only", library).decode().splitlines()}


def test_a_plain_install_leaves_them_out(tmp_path):
    names = install(tmp_path)
    assert "satu.h" in names
    assert not names & {"libonert.so", "onert_run", "onert.pc", "nnfw.h", "libtensorflowlite_c.so", "c_api.h"}


def test_each_library_exports_its_own_interface_alone():
    assert all(name.startswith("TfLite") for name in exported(BUILD / "libtensorflowlite_c.so"))
    names = exported(BUILD / "libonert.so")
    assert (len(names), all("nnfw_" in name for name in names)) == (21 + 36 + 5 + 1, True)


def test_no_library_reaches_its_own_exports_through_the_loader():
    libraries = [path for pattern in ("*.so", "satu-plugins/*.so", "python/satu/*.so") for path in BUILD.glob(pattern)]
    assert {"libsatu.so", "libonert.so", "libtensorflowlite_c.so"} <= {path.name for path in libraries}
    for library in libraries:
        relocated = set(output_of("readelf", "--relocs", "--wide", library).decode().split())
        assert not relocated & exported(library), library


def test_beside_another_library_with_the_same_names(tmp_path):
    """A stand-in for LiteRT's is loaded first and globally, and each of its functions aborts."""
    library = BUILD / "libtensorflowlite_c.so"
    functions = "".join(f"void {name}(void) {{ __builtin_abort(); }}\n" for name in exported(library))
    (tmp_path / "other.c").write_text(functions)
    output_of("cc", "-shared", "-fPIC", tmp_path / "other.c", "-o", tmp_path / "other.so")
    script = f"""if True:
        from ctypes import CDLL, RTLD_GLOBAL, c_void_p
        CDLL("{tmp_path / "other.so"}", RTLD_GLOBAL)
        lite = CDLL("{library}")
        lite.TfLiteModelCreateFromFile.restype = lite.TfLiteInterpreterCreate.restype = c_void_p
        model = c_void_p(lite.TfLiteModelCreateFromFile(b"{ROOT / "examples/demo/digits.tflite"}"))
        interpreter = c_void_p(lite.TfLiteInterpreterCreate(model, None))
        print(lite.TfLiteInterpreterAllocateTensors(interpreter), lite.TfLiteInterpreterInvoke(interpreter))"""
    assert output_of(sys.executable, "-c", script) == b"0 0\n"


def build_tensorflow_lite_client(name, folder):
    install(folder, "--component", "tflite")
    libraries = next(folder.rglob("libtensorflowlite_c.so")).parent
    flags = [f"-I{folder}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltensorflowlite_c"]
    output_of("cc", "-std=c11", *STRICT, HERE / name, "-o", folder / "client", *flags)


def test_c_client_of_the_xnnpack_delegate(tmp_path):
    build_tensorflow_lite_client("xnnpack_client.c", tmp_path)
    assert output_of(tmp_path / "client", ROOT / "examples/demo/digits.tflite") == b""


def test_c_client_of_tensorflow_lite(tmp_path, rng):
    build_tensorflow_lite_client("tflite_client.c", tmp_path)
    model = ROOT / "examples/demo/digits.tflite"
    x = random_data(rng, [1, 28, 28, 1], "int8")
    x.tofile(tmp_path / "x")
    assert output_of(tmp_path / "client", model, tmp_path / "x") == run_litert(model, [x])[0].tobytes()


@pytest.mark.parametrize("compiler", [["cc", "-std=c11"], ["c++", "-std=c++11", "-xc++"]], ids=["c", "c++"])
def test_client_of_onert(compiler, tmp_path):
    assert {"libnnfw-dev.so", "nnfw.pc", "onert_train"} <= install(tmp_path, "--component", "onert")
    folder = next(tmp_path.rglob("libonert.so")).parent
    flags = output_of("pkg-config", "--cflags", "--libs", "onert", PKG_CONFIG_PATH=str(folder / "pkgconfig")).split()
    output_of(*compiler, *STRICT, HERE / "nnfw_client.c", "-o", tmp_path / "client", *flags, f"-Wl,-rpath,{folder}")
    (tmp_path / "model.circle").write_bytes(classifier_model())
    output_of(tmp_path / "bin/onert_run", tmp_path / "model.circle", "--dump_input:raw", tmp_path / "x")
    got = np.frombuffer(output_of(tmp_path / "client", tmp_path / "model.circle", tmp_path / "x.0"), np.float32)
    x = np.fromfile(tmp_path / "x.0", np.float32)
    assert_same(got, run_litert(classifier_model(circle=False), [x[None]])[0][0])
