"""Small programs, one for each common layer or function of PyTorch, Keras and JAX, through their own converters.

Each gets a folder in the cache with `model.tflite`, `input_N.npy` and the framework's `expected_N.npy`, or with the
converter's complaint in `unconverted.txt`. Delete a folder to have it made again.
"""

import subprocess
import sys

from bench.cases import CACHE, CONVERTER, ROOT, Case

FOLDER = CACHE / "sweep"
FRAMEWORKS = ("torch", "keras", "jax")


def sweep_cases(framework: str) -> list[Case]:
    """Converts the programs that the cache lacks, and lists those that their converter takes."""
    if framework == "torch":
        subprocess.run(["make", "--no-print-directory", "converters"], cwd=ROOT, stdout=sys.stderr, check=True)
    python = CONVERTER if framework == "torch" else sys.executable
    subprocess.run([python, "-m", f"bench.sweep.{framework}_programs"], cwd=ROOT, stdout=sys.stderr, check=True)
    return [Case(path.parent.name, path, framework) for path in sorted(FOLDER.glob(f"{framework}-*/model.tflite"))]
