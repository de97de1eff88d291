"""The models to measure, each with its inputs."""

import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SATU_TEST_DATA", ROOT.parent / "shared"))  # Real models, in models/ and audio/.
CACHE = ROOT / ".cache"

Array = NDArray[Any]

# Keras networks with seeded weights.
SUITE = ("mobilenet-v1", "mobilenet-v2", "mobilenet-v3", "efficientnet-b0", "resnet-50", "inception-v3")
SUITE_FORMS = ("f32", "int8")

# Trained PyTorch networks. No kernel was tuned on those that are held out.
TRANSFORMERS, HELD_OUT = ("minilm", "dinov2-small", "whisper-tiny"), ("distilbert", "t5-small", "vit-base")
EXPORTS = (*TRANSFORMERS, "resnet-18")
EXPORT_FORMS = {
    **dict.fromkeys(TRANSFORMERS, ("f32", "dynamic", "int4", "weight-only", "int8", "16x8")),
    "resnet-18": ("f32", "dynamic", "weight-only", "int8", "16x8"),  # Only dense layers have weights in blocks.
    **dict.fromkeys(HELD_OUT, ("f32", "dynamic", "int4")),
    "t5-small": ("f32", "dynamic"),  # The quantizer cannot cut its table of position biases into blocks.
}
CONVERTER = ROOT / ".venv-convert" / "bin" / "python"


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    group: str  # Cases of one group are averaged together.
    network: str = ""  # These two are set for a model that is generated.
    form: str = ""

    def stored(self, prefix: str) -> list[Array]:
        """PREFIX_0.npy, PREFIX_1.npy... from a model that has a folder to itself."""
        arrays: list[Array] = []
        while self.path.stem == "model" and (path := self.path.with_name(f"{prefix}_{len(arrays)}.npy")).exists():
            arrays.append(np.load(path))
        return arrays

    def inputs(self) -> list[Array]:
        return self.stored("input") or seeded_inputs(self.path)


def seeded_inputs(path: Path) -> list[Array]:
    """Noise for real-valued inputs. The others may be indices or sizes, for which zero is the safest guess."""
    from ai_edge_litert.interpreter import Interpreter  # A process that measures satu's memory must not load it.

    rng = np.random.default_rng(1)
    arrays: list[Array] = []
    for details in Interpreter(str(path)).get_input_details():
        shape, dtype = details["shape"], np.dtype(details["dtype"])
        if dtype.kind == "f":
            arrays.append(rng.uniform(-1, 1, shape).astype(dtype))
        elif details["quantization"][0]:
            arrays.append(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
        else:
            arrays.append(np.zeros(shape, dtype))
    return arrays


def suite_case(network: str, form: str) -> Case:
    name = f"{network}-{form}"
    return Case(name, CACHE / "suite" / name / "model.tflite", form, network, form)


def suite_cases() -> list[Case]:
    return [suite_case(network, form) for form in SUITE_FORMS for network in SUITE]


def export_case(network: str, form: str) -> Case:
    name, family = f"{network}-{form}", "transformers" if network in TRANSFORMERS + HELD_OUT else network
    return Case(name, CACHE / "exports" / name / "model.tflite", f"{family} {form}", network, form)


def export_cases(networks: Iterable[str]) -> list[Case]:
    return [export_case(network, form) for network in networks for form in EXPORT_FORMS[network]]


def generated(cases: list[Case]) -> list[Case]:
    """Generates those that the cache lacks, in processes of their own so that the converters' threads end with them."""
    missing = {case.network for case in cases if not case.path.exists()}
    if networks := missing & set(SUITE):
        subprocess.run([sys.executable, "-m", "bench.suite", *sorted(networks)], cwd=ROOT, check=True)
    if networks := missing & set(EXPORT_FORMS):
        subprocess.run(["make", "--no-print-directory", "converters"], cwd=ROOT, stdout=sys.stderr, check=True)
        subprocess.run([CONVERTER, "-m", "bench.exports", *sorted(networks)], cwd=ROOT, stdout=sys.stderr, check=True)
    return cases


def folder_cases(folder: Path) -> list[Case]:
    """Every .tflite under the folder, but for the parts of packages. A model.tflite goes by its own folder's name."""
    folder = folder.resolve()
    cases = []
    for path in sorted(folder.rglob("*.tflite")):
        if not (path.parent / "metadata" / "MANIFEST").exists():
            name = path.parent if path.stem == "model" and path.parent != folder else path.with_suffix("")
            cases.append(Case(name.relative_to(folder).as_posix(), path, "folder"))
    return cases
