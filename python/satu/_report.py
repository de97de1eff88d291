"""What a model costs, and why it cannot run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from . import _native
from ._arguments import Backends, Placement, Source, backend_order, checked_threads, model_source, placement_rules


class PlacedOperator(NamedTuple):
    """An operator that is left after the passes. `position` is its index in the file, or -1 if a pass added it."""

    subgraph: int
    position: int
    name: str
    backend: str
    why: str


@dataclass(frozen=True)
class Report:
    """Made by `inspect`.

    operators: how many of each the file has. blockers: why none of it can run; then its costs are empty.
    blocked: the blockers of each signature that has any. A main graph that no signature names is None.
    arena_bytes: a session's tensors, scratch and state. packed_bytes: the weights as the kernels keep them.
    """

    operators: Mapping[str, int]
    placement: tuple[PlacedOperator, ...] = field(repr=False)
    format: str
    description: str | None
    file_bytes: int
    weight_bytes: int
    blockers: tuple[str, ...]
    isa: str | None
    arena_bytes: int
    packed_bytes: int
    multiply_adds: int
    blocked: Mapping[str | None, tuple[str, ...]] = field(default_factory=dict)


def inspect(
    path_or_bytes: Source,
    threads: int = 1,
    backends: Backends = None,
    *,
    placement: Placement = None,
    isa: str | None = None,
    precision: str | None = None,
) -> Report:
    """Describes a model, also one that `load` would refuse. The arguments are as for `load`."""
    outline = _native.outline_open(*model_source(path_or_bytes))
    choices = backend_order(backends), placement_rules(placement), isa, precision
    operators, placed, blocked, rest = _native.report(outline, checked_threads(threads), *choices)
    report = Report(dict(operators), tuple(PlacedOperator(*item) for item in placed), *rest)
    return replace(report, blocked=dict(blocked))
