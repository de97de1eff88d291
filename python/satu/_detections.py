"""A detector's outputs as boxes."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

from . import _native
from ._error import Error
from ._image import ImageTransform
from ._model import Model
from ._session import Session

# The library's own form of the metadata, by signature. Reading it for each run could take longer than the run.
_HANDLES: WeakKeyDictionary[Model, dict[str | None, _native.MetadataHandle]] = WeakKeyDictionary()
_LABELLED = ("box_classes", "raw_boxes", "raw_scores")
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
    overlap: float | None = None,
) -> list[Detection]:
    """The boxes of the session's last run that score `threshold` or more, the best first.

    transform: from `write_image`, for edges in the picture's pixels. Default: fractions of the input.
    size: the picture's width and height, inside which the edges are kept.
    overlap: a box is dropped if its intersection over union with a better one exceeds this, so 1 keeps all.
        Default: what suits a raw head, and no suppression where the model has done it.
    """
    if size is not None and min(size) < 1:
        raise Error(f"size {size} is out of range")
    if overlap is not None and not 0 < overlap <= 1:
        raise Error(f"overlap must be above 0 and at most 1, not {overlap}")
    with session._lock:
        model, signature = session._model, session.signature
        outputs = model.metadata(signature).outputs
        handles = _HANDLES.setdefault(model, {})
        if signature not in handles:
            handles[signature] = _native.metadata_read(model._handle, signature)
        settings = threshold, overlap or 0, transform, size or (0, 0)
        found = _native.read_detections(session._handle, handles[signature], *settings)
    labels = next((port.labels for port in outputs if port.role in _LABELLED and port.labels), ())
    return [
        Detection(index, score, box, labels[index] or None if index < len(labels) else None)
        for index, score, box in found
    ]
