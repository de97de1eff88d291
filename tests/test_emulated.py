"""One binary picks the right kernels on older x86-64 processors, emulated by QEMU, and gives the same results."""

import json
import os
import platform
import subprocess

import numpy as np
import pytest
from bench.cases import ROOT, Case
from bench.machine import COMMAND
from bench.reference import Reference, tolerance_for

from command import DATA

DEMO = ROOT / "examples" / "demo"
SHARED = DATA / "models"
SHARED_PATTERNS = [
    "mlperf-*-int8",
    "mlperf-ad01-float",
    "mlperf-resnet8-float",
    "mlperf-vww-float",
    "mediapipe-face-*",
    "circle-*",
    "pytorch-*",
    "mobilenet-*",
    "tflm-person-detect-int8",
    "tflm-micro-speech-int8",
]
SHARED_MODELS = sorted(path for pattern in SHARED_PATTERNS for path in SHARED.glob(f"{pattern}/model.*"))
KERNEL_SETS = {"Nehalem": "portable", "SandyBridge": "portable", "Haswell": "avx2"}

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the build is not for x86-64"),
    pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="QEMU cannot host AddressSanitizer"),
]


def run(cpu, model, inputs, folder, *flags):
    """Returns the kernel set and the outputs. With no `cpu`, runs on the host."""
    emulator = ["qemu-x86_64", "-cpu", cpu] if cpu else []
    environment = {name: value for name, value in os.environ.items() if name != "SATU_ISA"}
    command = [*emulator, COMMAND, "run", model, *inputs, "-o", folder, "--json", *flags]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["isa"], [np.load(path) for path in sorted(folder.glob("output_*.npy"))]


@pytest.mark.parametrize("cpu", KERNEL_SETS)
@pytest.mark.parametrize("flags", [(), ("--threads", "2", "--isa", "avx512")], ids=["default", "high-ceiling"])
def test_demo_model(cpu, flags, tmp_path, rng):
    # Noise leaves the softmax unsure, so its bytes show small errors that a clear digit would saturate away.
    np.save(tmp_path / "noise.npy", rng.integers(-128, 128, (1, 28, 28, 1), np.int8))
    for index, source in enumerate((DEMO / "digit.png", tmp_path / "noise.npy")):
        model = DEMO / "digits.tflite"
        _, (expected,) = run(None, model, [source], tmp_path / f"host-{index}", "--backend", "reference")
        kernel_set, (output,) = run(cpu, model, [source], tmp_path / f"emulated-{index}", *flags)
        assert kernel_set == KERNEL_SETS[cpu]
        np.testing.assert_array_equal(output, expected)


@pytest.mark.full
@pytest.mark.parametrize("cpu", ["Nehalem", "Haswell"])
@pytest.mark.parametrize("model", SHARED_MODELS, ids=[path.parent.name for path in SHARED_MODELS])
def test_real_model(model, cpu, tmp_path):
    expected = Case(model.parent.name, model, "shared").stored("expected")
    tolerances = [tolerance_for(array) for array in expected]
    kernel_set, outputs = run(cpu, model, sorted(model.parent.glob("input_*.npy")), tmp_path)
    assert kernel_set == KERNEL_SETS[cpu]
    assert Reference(expected, tolerances).mismatch(outputs) is None
