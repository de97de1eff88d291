"""The arguments that several calls take, as the library wants them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from . import _native
from ._error import Error

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Backends: TypeAlias = str | Sequence[str | os.PathLike[str]] | None
Placement: TypeAlias = str | Mapping[Any, str] | None


def model_source(path_or_bytes: Source) -> tuple[bytes, bool]:
    """The model's bytes or its path's, and whether it is a path. A wake word's manifest gives a model's bytes."""
    if isinstance(path_or_bytes, str | os.PathLike):
        path = os.fsencode(path_or_bytes)
        detector = _native.read_wake_word(path)
        return (detector, False) if detector else (path, True)
    # A buffer that could change under the model is copied.
    return path_or_bytes if isinstance(path_or_bytes, bytes) else memoryview(path_or_bytes).tobytes(), False


def backend_order(backends: Backends) -> str | None:
    return backends if backends is None or isinstance(backends, str) else ",".join(map(_backend_text, backends))


def _backend_text(backend: str | os.PathLike[str]) -> str:
    return backend if isinstance(backend, str) else os.path.abspath(backend)


def placement_rules(placement: Placement) -> str | None:
    if placement is None or isinstance(placement, str):
        return placement
    keys = (":".join(map(str, key)) if isinstance(key, tuple) else key for key in placement)
    return ",".join(f"{key}={backend}" for key, backend in zip(keys, placement.values(), strict=True))


def checked_threads(threads: int) -> int:
    if threads < 1:
        raise Error(f"threads must be at least 1, not {threads}")
    return min(threads, 2**31 - 1)


def position_of(kind: str, name: str, names: Sequence[str]) -> int:
    """A choice as the number of a C enum."""
    if name not in names:
        raise Error(f"unknown {kind} {name!r}: the choices are {', '.join(names)}")
    return names.index(name)
