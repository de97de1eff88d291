"""Exports SmolLM2-135M in litert-torch's two forms: `python -P litert_exports.py CHECKPOINT FILE...`.

It runs in the converters' own environment. A `.litertlm` file comes from `export_hf`, and a `.tflite` file from the
generative converter. Both have the converter's default weights and cache length.
"""

# ruff: noqa: E402
import os
import shutil
import sys
import tempfile
from pathlib import Path

os.environ["USE_HUB_KERNELS"] = "0"
sys.modules["kernels"] = None  # type: ignore[assignment]  # Once disabled, it breaks some of transformers' models.

from litert_torch.generative.examples.smollm import smollm
from litert_torch.generative.export_hf import export
from litert_torch.generative.utilities import converter, export_config

GENERATIVE_CACHE = 1280  # The default of that converter's command line.


def export_hf(checkpoint: str, folder: str) -> Path:
    export.export(checkpoint, folder)
    return next(Path(folder).glob("*.litertlm"))


def generative(checkpoint: str, folder: str) -> Path:
    network = smollm.build_model_v2(checkpoint, mask_cache_size=GENERATIVE_CACHE)
    converter.convert_to_tflite(
        network, folder, "model", 128, GENERATIVE_CACHE, export_config=export_config.ExportConfig()
    )
    return next(Path(folder).glob("*.tflite"))


if __name__ == "__main__":
    source, *targets = sys.argv[1:]
    for target in map(Path, targets):
        with tempfile.TemporaryDirectory(dir=target.parent) as work:
            shutil.move((export_hf if target.suffix == ".litertlm" else generative)(source, work), target)
