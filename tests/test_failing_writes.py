"""Each call that the inference commands make to write a file fails in turn. Every file stays old or is whole."""

import itertools
import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from builder import Model, Tensor
from command import BUILD, ROOT

DEMO = ROOT / "examples/demo"
ENDINGS = {".json": b"}}\n", ".html": b"</html>\n"}  # Of the files that hold times, and so differ from run to run.


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Holds the library, and a model with two outputs, of which the first is a mask."""
    folder, model = tmp_path_factory.mktemp("writes"), Model()
    source = ROOT / "tests/failing_writes.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", folder / "failing.so"], check=True)
    x = model.input([1, 48, 48, 1])
    (folder / "mask").write_bytes(
        model.output(x, model.op("SHAPE", [x], Tensor([4], "int32"), out_type="INT32")).build()
    )
    Image.fromarray(np.random.default_rng(1).integers(0, 256, (96, 96), np.uint8)).save(folder / "noise.png")
    return folder


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("replacing", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "mask", "noise.png", "--std", "255", "-o", "out/arrays", "--draw", "out/drawn.png"],
        ["bench", DEMO / "digits.tflite", "--runs", "20", "--trace", "out/trace.json"],
        ["profile", DEMO / "digits.tflite", "--runs", "1", "--isa", "portable", "--html", "out/page.html"],
        ["export-c", "mask", "-o", "out/c"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_each_call_may_fail(home, arguments, replacing):
    def run(failing_call):
        preloaded = f"{os.environ.get('LD_PRELOAD', '')} {home / 'failing.so'}"
        environment = {"LD_PRELOAD": preloaded, "FAILING_CALL": str(failing_call), "ASAN_OPTIONS": "detect_leaks=1"}
        return subprocess.run([BUILD / "satu", *arguments], cwd=home, env=environment, capture_output=True, text=True)

    out, failed = home / "out", set()
    shutil.rmtree(out, ignore_errors=True)
    assert run(0).returncode == 0
    whole = files_under(out)
    old = {path: data[:200] for path, data in whole.items() if replacing}  # The start is what marks an exported file.
    if "export-c" in arguments and replacing:
        old[out / "c/CMakeLists.txt"] = whole[out / "c/CMakeLists.txt"]
    for call in itertools.count(1):
        shutil.rmtree(out, ignore_errors=True)
        for path, data in old.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        done = run(call)
        names = [line.split()[1] for line in done.stderr.splitlines() if line.startswith("failing ")]
        if not names:
            break
        failed.update(names)
        assert done.returncode == 1, names
        assert "No space left on device" in done.stderr
        assert "leak" not in done.stderr
        left = files_under(out)
        assert set(old) <= set(left) <= set(whole)
        for path, data in left.items():
            assert data in (old.get(path), whole[path]) or data.endswith(ENDINGS[path.suffix])
    assert done.returncode == 0
    assert failed >= {"open", "write", "fsync", "rename"}
