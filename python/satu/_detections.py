"""A detector's outputs as boxes."""

from __future__ import annotations

from typing import NamedTuple, get_args

from . import _native
from ._error import Error
from ._image import ImageTransform
from ._metadata import Role
from ._session import Session

_ROLES = (None, *get_args(Role))  # In the order of satu_port_role.
_FRACTIONS = ImageTransform(0, 0, 1, 1)


class Detection(NamedTuple):
    """box: the left, top, right and bottom edge. label: None if the model does not name the class."""

    class_index: int
    score: float
    box: tuple[float, float, float, float]
    label: str | None


def read_detections(
    session: Session,
    transform: ImageTransform = _FRACTIONS,
    *,
    threshold: float = 0.3,
    size: tuple[int, int] | None = None,
) -> list[Detection]:
    """The boxes of the session's last run that score `threshold` or more, the best first.

    transform: from `write_image`, for edges in the picture's pixels. Default: fractions of the input.
    size: the picture's width and height, inside which the edges are kept.
    """
    if size is not None and min(size) < 1:
        raise Error(f"size {size} is out of range")
    with session._lock:
        outputs = session._model.metadata(session.signature).outputs
        roles = bytes(_ROLES.index(port.role) for port in outputs)
        order = next((port.box_order for port in outputs if port.box_order), (0, 1, 2, 3))
        found = _native.read_detections(session._handle, roles, order, threshold, transform, size or (0, 0))
    labels = next(port.labels for port in outputs if port.role == "box_classes")
    return [
        Detection(index, score, box, labels[index] or None if index < len(labels) else None)
        for index, score, box in found
    ]
