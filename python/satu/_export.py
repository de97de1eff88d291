"""Models on microcontrollers."""

from __future__ import annotations

import os
from typing import NamedTuple

from . import _native
from ._arguments import Source, model_source
from ._error import Error


class ExportSizes(NamedTuple):
    """The two blocks of memory that exported code needs."""

    arena_bytes: int
    state_bytes: int


class BoardNeeds(NamedTuple):
    """What the interpreter needs on a board. `rows` are those of its table, as in "CONV_2D, tuned"."""

    arena_bytes: int
    slow_arena_bytes: int
    subgraph: int
    rows: tuple[str, ...]
    custom_ops: tuple[str, ...]


def export_c(
    path_or_bytes: Source, folder: str | os.PathLike[str], name: str = "model", *, signature: str | None = None
) -> ExportSizes:
    """Compiles a model into a folder of C, as `satu export-c` does."""
    outline = _native.outline_open(*model_source(path_or_bytes))
    return ExportSizes(*_native.export_c(outline, os.fsencode(folder), name, signature))


def plan_board(
    path_or_bytes: Source, target: str, *, signature: str | None = None, arena: int = 0, capacity: int = 0
) -> BoardNeeds:
    """Plans the interpreter for a target such as "cortex-m4", as `satu inspect --target` does.

    arena: what does not fit in this many bytes goes to a slow arena.
    capacity: the least room for a tensor whose shape depends on data.
    """
    if arena < 0 or capacity < 0:
        raise Error(f"arena and capacity cannot be negative, but are {arena} and {capacity}")
    outline = _native.outline_open(*model_source(path_or_bytes))
    return BoardNeeds(*_native.board_plan(outline, target, signature, arena, capacity))
