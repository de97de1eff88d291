"""Pixels into an input: resized, normalised and quantized in one call."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import position_of
from ._error import Error
from ._metadata import Fit, Layout, PortMetadata

if TYPE_CHECKING:
    from ._session import Session

# In the order of the enums in image.h.
Format = Literal["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "nv21"]
Matrix = Literal["bt601", "bt709", "jpeg"]
Alpha = Literal["ignored", "straight", "premultiplied"]

_NAMES = {
    "format": get_args(Format),
    "matrix": get_args(Matrix),
    "fit": get_args(Fit),
    "layout": get_args(Layout),
    "alpha": get_args(Alpha),
}
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "grey": 1}
_USUAL_FORMATS = {1: "grey", 3: "rgb", 4: "rgba"}
_ZEROS: tuple[float, ...] = (0.0, 0.0, 0.0)
_UNDESCRIBED = PortMetadata(None, None, None, (), (), None, (), None, None)


class ImageTransform(NamedTuple):
    """The rectangle that the whole input covers, in the picture's pixels. A letterbox's reaches past the picture."""

    x: float
    y: float
    width: float
    height: float

    def points(self, fractions: ArrayLike) -> NDArray[np.float64]:
        """From [..., (x, y)] as fractions of the input to pixels of the picture."""
        return np.add((self.x, self.y), np.asarray(fractions, np.float64) * (self.width, self.height))

    def boxes(self, fractions: ArrayLike, order: Sequence[int] = (1, 0, 3, 2)) -> NDArray[np.float64]:
        """From [..., 4] as fractions of the input to [..., (left, top, right, bottom)] in pixels of the picture.

        order: where the given boxes have those four edges. The default is that of Detection_PostProcess.
        """
        edges = np.asarray(fractions)[..., list(order)]
        return np.concatenate([self.points(edges[..., :2]), self.points(edges[..., 2:])], axis=-1)


def write_image(
    session: Session,
    pixels: ArrayLike,
    *,
    input: int | str = 0,
    format: Format | None = None,
    chroma: ArrayLike | None = None,
    matrix: Matrix = "bt601",
    alpha: Alpha | None = None,
    fit: Fit | None = None,
    region: tuple[int, int, int, int] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    layout: Layout = "from_shape",
    bgr: bool | None = None,
    bars: int | Sequence[int] | None = None,
    batch_index: int = 0,
) -> ImageTransform:
    """Fills an input of the session, for `Session.invoke`. It releases the GIL.

    pixels: uint8 [H,W] or [H,W,C], or a Pillow image. Without `format` it is grey, RGB or RGBA.
    chroma: for "nv12" and "nv21", the plane of pairs. Without it, `pixels` is [H*3/2,W] and holds both planes.
    alpha: what a fourth channel holds. Transparent pixels are composited on white. Default: "straight", but an array
        with nothing but zeros there is taken for a screen's or camera's buffer, and the channel is "ignored".
    region: the (x, y, width, height) of the picture to use.
    mean, std: the model sees (pixel - mean) / std. Default: from its metadata, or else what an integer input's
        type and range show. If neither tells, an error lists the usual choices.
    bgr: the model takes blue first. bars: the colour of a letterbox's bars.
    Where `fit`, `layout`, `bgr` or `bars` is not given, the model's metadata decides, or else: stretch, RGB and black.
    """
    format, main, pairs = _planes(pixels, format, chroma)
    if alpha is None:
        held = _CHANNELS.get(format) == 4 and (hasattr(pixels, "getbands") or _has_alpha(main))
        alpha = "straight" if held else "ignored"
    if batch_index < 0 or (region is not None and (min(region[:2]) < 0 or min(region[2:]) < 1)):
        raise Error(f"batch_index {batch_index} or region {region} is out of range")
    with session._lock:
        position = session._input_positions.get(input) if isinstance(input, str) else input
        if position is None or position not in range(len(session.inputs)):
            raise Error(f"the model has no input {input!r}")
        normalised = mean is not None or std is not None
        port = _stated(session, position, needed=not normalised)
        if not normalised and port.fit and port.mean:  # What training recorded holds for any type of input.
            mean, std, normalised = port.mean, port.std, True
        given, stated = (_ZEROS, _ZEROS), ((port.mean + _ZEROS)[:3], (port.std + _ZEROS)[:3], len(port.mean))
        if normalised:
            given = _three("mean", 0 if mean is None else mean), _three("std", 1 if std is None else std)
            if not any(given[1]):
                raise Error("std cannot be 0")
        layout = port.layout if layout == "from_shape" and port.layout else layout
        choices = tuple(map(_choice, _NAMES, (format, matrix, fit or port.fit or "stretch", layout, alpha)))
        colour = _three("bars", port.bars or 0 if bars is None else bars)
        if not all(value in range(256) for value in colour):
            raise Error(f"bars are pixels from 0 to 255, not {bars}")
        blue_first = bool(port.bgr if bgr is None else bgr)
        placing = (blue_first, tuple(map(int, colour)), batch_index, region or (0, 0, 0, 0))
        tensor = session.inputs[position]._handle
        try:
            return ImageTransform(*_native.tensor_write_image(tensor, main, pairs, choices, given, stated, *placing))
        except Error as error:
            error.args = (_as_keywords(str(error)), *error.args[1:])
            raise


def _as_keywords(message: str) -> str:
    """Rewrites the C fields that a message suggests."""
    message = re.sub(r"\.(mean|std) = \{([\d.]+), \2, \2\}", r"\1=\2", message)
    return re.sub(r"\.(mean|std) = \{(.*?)\}", r"\1=(\2)", message).replace(".bgr = true", "bgr=True")


def _has_alpha(pixels: NDArray[Any]) -> bool:
    return bool(pixels[0, :, 3].any() or pixels[..., 3].any())  # The first row mostly spares reading the rest.


def _stated(session: Session, position: int, *, needed: bool) -> PortMetadata:
    """Corrupt metadata does not stop a caller who states the normalisation."""
    try:
        return session._model.metadata(session.signature).inputs[position]
    except Error:
        if needed:
            raise
        return _UNDESCRIBED


def _choice(kind: str, name: str) -> int:
    return position_of(kind, name, _NAMES[kind])


def _three(name: str, given: float | Sequence[float]) -> tuple[float, ...]:
    values = tuple(np.asarray(given, float).ravel().tolist())
    if len(values) not in (1, 3):
        raise Error(f"{name} takes one value or three, not {len(values)}")
    return values * (3 // len(values))


def _from_pillow(picture: Any) -> Any:
    """Grey, RGB or RGBA. Pillow's own array of a palette or of inks would pass for one of those."""
    key = picture.info.get("transparency")
    if picture.mode.startswith("I;16"):  # Pillow clips 16 bits where they should scale.
        values = np.asarray(picture)
        return np.where(values == key, 255, np.rint(values / 257)).astype(np.uint8)
    if picture.mode == "La":
        picture = picture.convert("LA")
    if key is not None or picture.mode in ("RGBA", "RGBa", "LA", "PA", "P"):  # A palette may hold alpha.
        return picture if picture.mode == "RGBA" else picture.convert("RGBA")
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _planes(pixels: Any, format: str | None, chroma: ArrayLike | None) -> tuple[Any, NDArray[Any], NDArray[Any]]:
    """The format, the pixels, and the chroma pairs or the pixels again."""
    if hasattr(pixels, "getbands"):
        pixels = _from_pillow(pixels)
        if getattr(pixels, "mode", None) == "RGBA" and format in ("rgb", "bgr"):  # Converting may add the channel.
            format += "a"
    main = _dense_rows(pixels)
    channels = main.shape[2] if main.ndim == 3 else 1
    format = format or _USUAL_FORMATS.get(channels, "rgb")
    _choice("format", format)
    if channels != _CHANNELS.get(format, 1):
        raise Error(f"pixels of the shape {list(main.shape)} are not {format}")
    if format in _CHANNELS:
        if chroma is not None:
            raise Error(f"{format} pixels have no chroma plane")
        return format, main, main
    if chroma is None:
        main, chroma = np.split(main, [len(main) * 2 // 3])
    pairs, needed = _dense_rows(chroma), [(len(main) + 1) // 2, main.shape[1] + main.shape[1] % 2]
    if [len(pairs), math.prod(pairs.shape[1:])] != needed:
        raise Error(f"{format} with a Y plane of {list(main.shape)} needs chroma of {needed}, not {list(pairs.shape)}")
    return format, main, pairs


def _dense_rows(plane: ArrayLike) -> NDArray[Any]:
    """Copies only if the rows themselves have gaps or overlap."""
    array = np.asarray(plane)
    if array.dtype != np.uint8 or array.ndim not in (2, 3) or array.size == 0:
        raise Error(f"pixels are uint8 [H,W] or [H,W,C], not {array.dtype.name} {list(array.shape)}")
    dense = array[0].flags.c_contiguous and abs(array.strides[0]) >= array[0].size
    return array if dense else np.ascontiguousarray(array)
