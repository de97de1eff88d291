"""Where a session's time goes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from ._session import Session


@dataclass(frozen=True)
class StepProfile:
    """One step of the runs inside `Session.profile`.

    subgraph, operator_index: the place of its main operator in the file. operators: "CONV_2D+ADD" when it is fused.
    tuned: False if it runs the operator's plain definition. shape: of its first output.
    live_bytes: of the arena, at that time. multiply_adds: per call.
    """

    subgraph: int
    operator_index: int
    operators: str
    kernel: str
    backend: str
    tuned: bool
    shape: tuple[int, ...]
    live_bytes: int
    multiply_adds: int
    calls: int
    total_seconds: float
    best_seconds: float


@contextmanager
def profiling(session: Session) -> Iterator[list[StepProfile]]:
    steps: list[StepProfile] = []
    with session._lock:
        _native.session_profile(session._handle, True)
    try:
        yield steps
    finally:
        with session._lock:
            steps.extend(StepProfile(*item) for item in _native.session_profile(session._handle, False))
