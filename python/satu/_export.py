"""Models on microcontrollers."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from . import _native
from ._arguments import Source, model_source
from ._error import Error


class ExportSizes(NamedTuple):
    """The two blocks of memory that exported code needs."""

    arena_bytes: int
    state_bytes: int


class BoardNeeds(NamedTuple):
    """What the interpreter needs on a board. `rows` are those of its table, as in "CONV_2D, tuned".

    `open_sizes` has the subgraph, the operator and the room in bytes of each tensor whose size depends on data.
    """

    arena_bytes: int
    slow_arena_bytes: int
    subgraph: int
    rows: tuple[str, ...]
    custom_ops: tuple[str, ...]
    open_sizes: tuple[tuple[int, int, int], ...]


def _stated(custom_ops: Mapping[str, tuple[int, int]] | None) -> _native.BoardCustomOps:
    return tuple((name, *sizes) for name, sizes in (custom_ops or {}).items())


def export_c(
    path_or_bytes: Source,
    folder: str | os.PathLike[str],
    name: str = "model",
    *,
    signature: str | None = None,
    custom_ops: Mapping[str, tuple[int, int]] | None = None,
) -> ExportSizes:
    """Compiles a model into a folder of C, as `satu export-c` does.

    custom_ops: the firmware's operators by name, each with the bytes that it keeps and those of its scratch.
    """
    outline = _native.outline_open(*model_source(path_or_bytes))
    return ExportSizes(*_native.export_c(outline, os.fsencode(folder), name, signature, _stated(custom_ops)))


def plan_board(
    path_or_bytes: Source,
    target: str,
    *,
    signature: str | None = None,
    arena: int = 0,
    capacity: int = 0,
    custom_ops: Mapping[str, tuple[int, int]] | None = None,
) -> BoardNeeds:
    """Plans the interpreter for a target such as "cortex-m4", as `satu inspect --target` does.

    arena: what does not fit in this many bytes goes to a slow arena.
    capacity: the least room for a tensor whose shape depends on data.
    custom_ops: as for `export_c`.
    """
    if arena < 0 or capacity < 0:
        raise Error(f"arena and capacity cannot be negative, but are {arena} and {capacity}")
    outline = _native.outline_open(*model_source(path_or_bytes))
    return BoardNeeds(*_native.board_plan(outline, target, signature, arena, capacity, _stated(custom_ops)))
