"""From the hub to a checkpoint, and from that to an nnpackage."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .. import _native
from .._error import Error, Status
from .._model import load
from ._generator import checked_context


def download(name: str) -> Path:
    """The folder of a Hugging Face checkpoint, such as OWNER/MODEL. One that satu cannot run costs no weights."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise Error(f"{name} is neither a folder nor a Hugging Face name such as OWNER/MODEL", Status.IO_ERROR)
    try:
        from huggingface_hub import errors, hf_hub_download, snapshot_download
    except ModuleNotFoundError:
        raise Error(f"to download {name}, pip install 'satu[llm]'", Status.UNSUPPORTED) from None
    try:
        _check_architecture(Path(hf_hub_download(name, "config.json")))
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))
    except (OSError, ValueError, errors.HfHubHTTPError, errors.EntryNotFoundError) as cause:
        raise Error(f"{name} is no folder, and cannot be downloaded: {cause}", Status.IO_ERROR) from None


def _check_architecture(config: Path) -> None:
    """Opening a checkpoint misses its weights only after it has accepted the rest."""
    try:
        if not any(config.parent.glob("*.safetensors")):
            load(config)
    except Error as error:
        if error.status != Status.IO_ERROR:
            raise


def export(
    checkpoint: str | os.PathLike[str],
    package: str | os.PathLike[str],
    *,
    weights: str = "q8_0",
    context: int | None = None,
) -> None:
    """Writes a package from a folder or a Hugging Face name. A failure leaves an earlier package as it was.

    weights: "q4_0", "q8_0" or "f32". context: a lower limit on the tokens than the model's.
    """
    folder = checkpoint if os.path.exists(checkpoint) else download(os.fspath(checkpoint))
    _native.export_language_model(os.fsencode(folder), os.fsencode(package), weights, checked_context(context))
