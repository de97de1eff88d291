"""What a model says about itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from . import _native

Role = Literal[
    "picture",
    "class_scores",
    "boxes",
    "box_classes",
    "box_scores",
    "box_count",
    "class_map",
    "score_map",
    "raw_boxes",
    "raw_scores",
    "sound",
]
# In the order of the enums in metadata.h.
Fit = Literal["stretch", "crop", "letterbox"]
Layout = Literal["from_shape", "channels_last", "channels_first"]


@dataclass(frozen=True)
class SoundMetadata:
    """The sound that an input takes. What the model does not state is 0.

    context: the frames that a result stands for, where a front end gathers them over several runs.
    average, threshold: a detector's, as for `Listener`.
    """

    rate: int = 0
    channels: int = 0
    context: int = 0
    average: int = 0
    threshold: float = 0


@dataclass(frozen=True)
class PortMetadata:
    """One input or output. What the model does not give is None or empty.

    mean, std: the model expects (value - mean) / std. One value for all channels, or one for each.
    label_file: the attached file that the labels come from.
    class_count: how many classes the graph tells apart for "box_classes", a "class_map" or a raw head.
    box_order: for "boxes", where a box has its left, top, right and bottom edge.
    fit, layout, bgr, bars: how pictures were placed in the input for training. See `write_image`.
    size: the width and the height of those pictures, for an input that takes any size.
    """

    name: str | None
    description: str | None
    role: Role | None
    mean: tuple[float, ...]
    std: tuple[float, ...]
    label_file: str | None
    labels: tuple[str, ...] = field(repr=False)
    class_count: int | None
    box_order: tuple[int, int, int, int] | None
    fit: Fit | None = None
    layout: Layout | None = None
    bgr: bool | None = None
    bars: tuple[int, int, int] | None = None
    size: tuple[int, int] | None = None
    sound: SoundMetadata | None = None


@dataclass(frozen=True)
class Metadata:
    """Made by `Model.metadata`. `inputs` and `outputs` are in graph order.

    files: the attached files by name. A value is None once they exceed 256 MiB together.
    """

    name: str | None
    description: str | None
    version: str | None
    author: str | None
    license: str | None
    inputs: tuple[PortMetadata, ...]
    outputs: tuple[PortMetadata, ...]
    files: Mapping[str, bytes | None] = field(repr=False)


def read_metadata(model: _native.ModelHandle, signature: str | None) -> Metadata:
    texts, inputs, outputs, files = _native.metadata_fields(_native.metadata_read(model, signature))
    return Metadata(*texts, tuple(map(_port, inputs)), tuple(map(_port, outputs)), dict(files))


def _port(fields: tuple[Any, ...]) -> PortMetadata:
    name, description, role, mean, std, label_file, labels, class_count, box_order, picture, sound = fields
    box_order = box_order if role == "boxes" else None
    port = PortMetadata(name, description, role, mean, std, label_file, labels, class_count or None, box_order)
    port = replace(port, sound=sound and SoundMetadata(*sound))
    if picture is None:
        return port
    fit, layout, bgr, bars, size = picture
    port = replace(port, size=size if all(size) else None)
    return replace(port, fit=get_args(Fit)[fit], layout=get_args(Layout)[layout], bgr=bool(bgr), bars=bars)
