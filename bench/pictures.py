"""The section that times a 720p frame's way into an input, against Pillow plus NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import satu
from bench.plan import Plan
from bench.report import Table
from bench.timing import interleave
from bench.writer import Writer

WIDTH, HEIGHT = 1280, 720
MEAN, STD = np.array([123.7, 116.3, 103.5], np.float32), np.array([58.4, 57.1, 57.4], np.float32)
SCALE = 0.02

Pixels = NDArray[np.uint8]
Resize = Callable[[Pixels, int], Image.Image]


def input_only_model(shape: list[int], dtype: str) -> bytes:
    writer = Writer()
    x = writer.tensor(shape, dtype, SCALE if dtype == "int8" else None)
    return writer.to_bytes([x], [x])


def stretch(frame: Pixels, side: int) -> Image.Image:
    return Image.fromarray(frame).resize((side, side), Image.Resampling.BILINEAR)


def crop(frame: Pixels, side: int) -> Image.Image:
    return stretch(frame[:, (WIDTH - HEIGHT) // 2 : (WIDTH + HEIGHT) // 2], side)


def letterbox(frame: Pixels, side: int) -> Image.Image:
    height, canvas = side * HEIGHT // WIDTH, Image.new("RGB", (side, side))
    canvas.paste(Image.fromarray(frame).resize((side, height), Image.Resampling.BILINEAR), (0, (side - height) // 2))
    return canvas


def stretch_nv12(frame: Pixels, side: int) -> Image.Image:
    """Resizes the planes before it converts them, as satu does."""
    planes = frame[:HEIGHT], frame[HEIGHT:, 0::2], frame[HEIGHT:, 1::2]
    return Image.merge("YCbCr", [stretch(plane, side) for plane in planes]).convert("RGB")


def with_pillow(resize: Resize, frame: Pixels, side: int, planar: bool, into: NDArray[Any]) -> None:
    values: NDArray[Any] = np.asarray(resize(frame, side))
    if into.dtype != np.uint8:
        # Whole rows in place are several times faster in NumPy than broadcasting over three channels.
        mean, std = np.tile(MEAN, side), np.tile(STD * np.float32(SCALE if into.dtype == np.int8 else 1), side)
        rows = values.reshape(side, -1).astype(np.float32)
        rows -= mean
        rows /= std
        if into.dtype == np.int8:
            np.rint(rows, out=rows).clip(-128, 127, out=rows)
        values = rows.reshape(values.shape)
    into[0] = values.transpose(2, 0, 1) if planar else values


CASES: list[tuple[str, Resize, int, str, bool, dict[str, Any]]] = [
    ("RGB to 96x96 uint8", stretch, 96, "uint8", False, {}),
    ("RGB to 224x224 uint8", stretch, 224, "uint8", False, {}),
    ("RGB to 224x224 int8", stretch, 224, "int8", False, {}),
    ("RGB to 224x224 float32", stretch, 224, "float32", False, {}),
    ("RGB cropped to 224x224 float32, channels first", crop, 224, "float32", True, {"fit": "crop"}),
    ("RGB letterboxed to 640x640 float32", letterbox, 640, "float32", False, {"fit": "letterbox"}),
    ("NV12 to 224x224 uint8", stretch_nv12, 224, "uint8", False, {"format": "nv12", "matrix": "jpeg"}),
]


def pictures(plan: Plan) -> list[Table]:
    rng = np.random.default_rng(0)
    table = Table("Pixels into an input", "From a 1280x720 frame, beside Pillow's BILINEAR and then NumPy in place.")
    for name, resize, side, dtype, planar, options in CASES:
        frame = rng.integers(0, 256, (HEIGHT * 3 // 2, WIDTH) if "format" in options else (HEIGHT, WIDTH, 3), np.uint8)
        shape = [1, 3, side, side] if planar else [1, side, side, 3]
        session, theirs = satu.load(input_only_model(shape, dtype)).session(), np.empty(shape, dtype)
        normalisation: dict[str, Any] = {} if dtype == "uint8" else {"mean": MEAN, "std": STD}
        ours = partial(satu.write_image, session, frame, **options, **normalisation)
        timing = interleave(ours, partial(with_pillow, resize, frame, side, planar, theirs), plan.brief_method)
        if np.abs(session.inputs[0].read() - theirs.astype(float)).max() > (0.02 if dtype == "float32" else 4):
            table.failures.append(f"{name}: the two results differ")
        times = {"satu, ms": 1e3 * timing.first, "Pillow and NumPy, ms": 1e3 * timing.second}
        table.rows.append({"Conversion": name, **times, "Ratio": timing.second / timing.first})
    return [table]
