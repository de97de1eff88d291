"""Two sessions side by side, tensor by tensor."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from . import _native
from ._error import Error
from ._session import Session


@dataclass(frozen=True)
class Difference:
    """How far a tensor of the first session lies from its partner. Quantized ones count as real values.

    output: its position among the outputs. For another tensor it is None, and the next four are as in `Watched`.
    differing: elements. largest: of the absolute differences. relative: that over the first's largest magnitude.
    noise: the root mean square of the differences over that of the first. parts: it passes the tolerance.
    """

    name: str
    second_name: str
    shape: tuple[int, ...]
    output: int | None
    subgraph: int
    index: int
    operator_index: int
    operator: str | None
    paired_by_order: bool
    differing: int
    largest: float
    relative: float
    noise: float
    parts: bool


@dataclass(frozen=True)
class Comparison:
    """Made by `compare`. `rows` has the tensors that found partners, and then the outputs.

    largest_growth: where the noise passes all before it by the most.
    outputs_only: a backend cannot be watched. truncated: the run made too many tensors to keep.
    """

    rows: tuple[Difference, ...] = field(repr=False)
    first_difference: Difference | None
    first_parting: Difference | None
    largest_growth: Difference | None
    outputs_only: bool
    truncated: bool


def compare(
    first: Session, second: Session, *, two_models: bool = False, all: bool = False, tolerance: float | None = None
) -> Comparison:
    """Runs both sessions once, on the inputs that they hold, and compares what they make.

    two_models: pair tensors by name, operator and shape, as for a float model and its quantized twin.
    all: also see inside fused steps.
    tolerance: for `relative`, or with two models for `noise`. Default: 1e-4 for floats and 0 for the rest, or 0.1.
    """
    one, other = sorted((first, second), key=id)  # Two calls then never wait for each other.
    with one._lock, other._lock:
        if first._watcher is not None or second._watcher is not None:
            raise Error("a session that is being watched cannot be compared")
        items, marks, outputs_only, truncated = _native.compare(
            first._handle, second._handle, two_models, all, tolerance
        )
    made = (Difference(*item) for item in items)
    rows = tuple(replace(row, output=None) if row.output == -1 else row for row in made)
    differs, parts, grows = (rows[position] if position >= 0 else None for position in marks)
    return Comparison(rows, differs, parts, grows, outputs_only, truncated)
