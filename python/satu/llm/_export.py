"""From a checkpoint to an nnpackage."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .._error import Error, Status
from ._architecture import Architecture
from ._blocks import BLOCK, WEIGHT_TYPES, quantize
from ._checkpoint import Checkpoint
from ._conversation import CHAT_SETTINGS, TOKENIZER, read_tokenizer
from ._files import replace_together
from ._network import WeightSource, write_network

DEFAULT_CONTEXT = 2048
_SETTINGS = "metadata/llm.cfg"
_FILES = ("model.circle", TOKENIZER, CHAT_SETTINGS, _SETTINGS, "metadata/MANIFEST")
_MANIFEST = {
    "major-version": "1",
    "minor-version": "3",
    "patch-version": "0",
    "models": ["model.circle"],
    "model-types": ["circle"],
    "configs": ["llm.cfg"],
}


def export(
    checkpoint: str | os.PathLike[str],
    package: str | os.PathLike[str],
    *,
    weights: str = "q8_0",
    context: int | None = None,
) -> None:
    """Writes a package from a folder or a Hugging Face name. A failure leaves an earlier package as it was.

    weights: "q4_0", "q8_0" or "f32". context: how many tokens the cache holds; by default up to 2048.
    """
    target = Path(package)
    if weights not in WEIGHT_TYPES:
        raise Error(f"unknown weights {weights!r}: the choices are {', '.join(WEIGHT_TYPES)}")
    if target.exists() and not (target / _SETTINGS).exists() and (not target.is_dir() or any(target.iterdir())):
        raise Error(f"{target} exists, and is neither an empty folder nor an earlier export")
    source = Checkpoint(checkpoint)
    longest = source.architecture.longest_context
    context = min(longest, DEFAULT_CONTEXT) if context is None else context
    if not 1 <= context <= longest:
        raise Error(f"the context must be from 1 to this model's {longest} tokens, not {context}")

    def read(name: str, shape: tuple[int, ...], kind: str) -> NDArray[Any]:
        if kind != "f32" and shape[-1] % BLOCK:
            raise Error(f"the rows of {name} have {shape[-1]} weights, but {kind} needs a multiple of {BLOCK}")
        try:
            return quantize(source.tensor(name, shape), kind)
        except OverflowError:
            raise Error(f"{name} has weights that are NaN or too large for {kind}", Status.INVALID_MODEL) from None

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target if target.exists() else target.parent, prefix=".export-") as scratch:
        draft, stops = Path(scratch), source.stop_tokens()
        if (source.folder / TOKENIZER).exists():
            settings = source.chat_settings()
            stop = read_tokenizer(source.folder / TOKENIZER).token_to_id(settings.get("eos_token", ""))
            stops |= set() if stop is None else {stop}
            shutil.copyfile(source.folder / TOKENIZER, draft / TOKENIZER)
            (draft / CHAT_SETTINGS).write_text(json.dumps(settings, indent=2))
        write_package(draft, source.architecture, read, weights, context, stops)
        (target / "metadata").mkdir(parents=True, exist_ok=True)
        replace_together(draft, target, _FILES)


def write_package(
    folder: Path, architecture: Architecture, source: WeightSource, kind: str, context: int, stops: Iterable[int] = ()
) -> None:
    """All but the tokenizer."""
    (folder / "metadata").mkdir(parents=True, exist_ok=True)
    with (folder / "model.circle").open("wb") as out:
        write_network(out, architecture, source, kind, context)
    (folder / _SETTINGS).write_text(f"CONTEXT={context}\nSTOP_TOKENS={','.join(map(str, sorted(stops)))}\n")
    (folder / "metadata/MANIFEST").write_text(json.dumps(_MANIFEST, indent=2))
