"""satu.write_image, held against Pillow and against the filter's definition."""

import numpy as np
import pytest
from PIL import Image

import satu
from command import identity_model

MATRICES = {"bt601": (0.299, 0.114, True), "bt709": (0.2126, 0.0722, True), "jpeg": (0.299, 0.114, False)}


def written(pixels, shape, dtype="uint8", fields=None, **options):
    session = satu.load(identity_model(shape, dtype, **fields or {})).session()
    satu.write_image(session, pixels, **options)
    return session.inputs[0].read()


def assert_within(got, want, steps):
    np.testing.assert_allclose(np.asarray(got, float), np.asarray(want, float), rtol=0, atol=steps, strict=True)


def triangle(size, start, length, count, subsampling=1):
    """The matrix that resizes the pixels [start, start + length) of an axis of `size` samples to `count`."""
    samples, ratio = np.arange(size), length / count
    centres = start + (np.arange(count)[:, None] + 0.5) * ratio
    weights = np.maximum(1 - abs((samples + 0.5) * subsampling - centres) / max(ratio, subsampling), 0)
    weights *= (samples >= start // subsampling) & (samples * subsampling < start + length)
    return weights / weights.sum(axis=1, keepdims=True)


def resized(plane, region, width, height, subsampling=1):
    down = triangle(plane.shape[0], region[1], region[3], height, subsampling)
    across = triangle(plane.shape[1], region[0], region[2], width, subsampling)
    return np.einsum("yi,ijc,xj->yxc", down, plane.astype(float), across, optimize=True)


@pytest.fixture
def pixels(rng):
    return rng.integers(0, 256, (45, 71, 3), np.uint8)


def test_resizing_follows_the_definition(rng):
    for _ in range(60):
        height, width, to_height, to_width = (int(rng.integers(1, rng.choice([6, 40, 300]))) for _ in range(4))
        pixels = rng.integers(0, 256, (height, width, rng.choice([1, 3, 4])), np.uint8)
        x, y = int(rng.integers(width)), int(rng.integers(height))
        region = (x, y, int(rng.integers(width - x)) + 1, int(rng.integers(height - y)) + 1)
        want = np.broadcast_to(resized(pixels, region, to_width, to_height)[..., :3], (to_height, to_width, 3))
        assert_within(written(pixels, want.shape, region=region, alpha="ignored"), want, 0.56)


@pytest.mark.parametrize("size", [(224, 224), (1, 1), (1920, 3)])
def test_a_frame_is_within_one_step_of_pillow(size, rng):
    frame = rng.integers(0, 256, (720, 1280, 3), np.uint8)
    want = np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR))
    assert_within(written(frame, want.shape), want, 1)


def test_the_same_size_changes_nothing_and_white_stays_white(pixels):
    assert np.array_equal(written(pixels, pixels.shape), pixels)
    assert written(np.full((3, 100000), 255, np.uint8), [2, 7]).min() == 255


def test_formats_and_strides_give_the_same_bytes(pixels):
    want = written(pixels, [16, 20, 3])
    opaque = np.full((*pixels.shape[:2], 1), 255, np.uint8)
    padded = np.pad(pixels, ((1, 1), (2, 3), (0, 0)))
    forms = [
        (pixels[..., ::-1], "bgr"),
        (np.dstack([pixels, opaque]), None),
        (np.dstack([pixels[..., ::-1], opaque]), "bgra"),
        (np.dstack([pixels[..., ::-1], 0 * opaque]), "bgra"),  # As from a screen.
        (padded[1:-1, 2:-3], None),
        (pixels[::-1].copy()[::-1], None),
        (np.asfortranarray(pixels), None),
        (Image.fromarray(pixels), None),
    ]
    for form, name in forms:
        assert np.array_equal(written(form, want.shape, format=name), want)
        assert np.array_equal(written(form, want.shape, format=name, bgr=True), want[..., ::-1])
        assert np.array_equal(written(form, want.shape[:2], format=name), Image.fromarray(want).convert("L"))


def test_transparent_pixels_are_composited_on_white_before_resizing(pixels, rng):
    alpha = rng.choice([0, 100, 255], (*pixels.shape[:2], 1)).astype(np.uint8)
    alpha[0] = 0
    flat = np.rint(255 - (255 - pixels.astype(float)) * alpha / 255).astype(np.uint8)
    placing = {"region": (3, 2, 60, 40), "fit": "letterbox"}
    want, rgba = written(flat, [16, 20, 3], **placing), np.dstack([pixels, alpha])
    for form, name in [(rgba, None), (rgba[::-1, :, [2, 1, 0, 3]].copy()[::-1], "bgra"), (Image.fromarray(rgba), None)]:
        assert np.array_equal(written(form, want.shape, format=name, **placing), want)
    scaled = Image.fromarray(rgba).convert("RGBa")
    assert_within(written(np.asarray(scaled), want.shape, alpha="premultiplied", **placing), want, 1)
    assert_within(written(scaled, want.shape, **placing), want, 1)
    assert np.array_equal(written(rgba, pixels.shape, alpha="ignored"), pixels)
    session = satu.load(identity_model([20, 30, 3], "uint8")).session()
    assert satu.write_image(session, rgba, **placing) == (3, 2, 60, 40)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "PA"])
def test_a_wholly_transparent_pillow_picture_is_white(mode):
    assert written(Image.new(mode, (5, 5)), [2, 2]).tolist() == [[255, 255]] * 2


@pytest.mark.parametrize("mode", ["P", "CMYK", "LA", "1"])
def test_pillow_modes_are_converted(mode, pixels):
    picture = Image.fromarray(pixels).convert(mode)
    assert np.array_equal(written(picture, pixels.shape), picture.convert("RGB"))


def test_sixteen_bit_pillow_pictures_are_scaled():
    assert written(Image.fromarray(np.full((2, 2), 257 * 100, np.uint16)), [2, 2]).tolist() == [[100, 100]] * 2


@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize(("width", "height", "region"), [(64, 48, (0, 0, 64, 48)), (71, 45, (3, 5, 68, 39))])
def test_nv12(matrix, width, height, region, rng):
    luma = rng.integers(0, 256, (height, width, 1), np.uint8)
    chroma = rng.integers(0, 256, ((height + 1) // 2, (width + 1) // 2, 2), np.uint8)
    red, blue, limited = MATRICES[matrix]
    for size in [(20, 16), (90, 70)]:
        y = np.rint(resized(luma, region, *size)[..., 0])
        u, v = np.rint(resized(chroma, region, *size, 2)).transpose(2, 0, 1) - 128
        if limited:
            y, u, v = (y - 16) * 255 / 219, u * 255 / 224, v * 255 / 224
        r, b = y + 2 * (1 - red) * v, y + 2 * (1 - blue) * u
        want = np.dstack([r, (y - red * r - blue * b) / (1 - red - blue), b]).clip(0, 255)
        options = {"matrix": matrix, "region": region}
        got = written(luma, want.shape, format="nv12", chroma=chroma, **options)
        assert np.mean(abs(got - want) < 0.52) > 0.97  # The rest had a tie before the matrix.
        assert_within(got, want, 3.8)
        assert np.array_equal(written(luma, want.shape, format="nv21", chroma=chroma[..., ::-1], **options), got)


def test_nv12_in_one_strided_array(rng):
    frame = rng.integers(0, 256, (36, 64), np.uint8)[:, :40]
    apart = written(frame[:24].copy(), [9, 9, 3], format="nv12", chroma=frame[24:].copy())
    assert np.array_equal(written(frame, [9, 9, 3], format="nv12"), apart)


@pytest.mark.parametrize("turn", [False, True])
def test_crop_and_letterbox(turn, rng):
    def turned(array):
        return array.swapaxes(0, 1) if turn else array

    def rectangle(x, y, width, height):
        return (y, x, height, width) if turn else (x, y, width, height)

    pixels = rng.integers(0, 256, (40, 80, 3), np.uint8)
    session = satu.load(identity_model([20, 20, 3], "uint8")).session()
    assert satu.write_image(session, turned(pixels), fit="crop") == rectangle(20, 0, 40, 40)
    assert np.array_equal(session.inputs[0].read(), written(turned(pixels[:, 20:60]), [20, 20, 3]))

    assert satu.write_image(session, turned(pixels), fit="letterbox", bars=(1, 2, 3)) == rectangle(0, -20, 80, 80)
    got = turned(session.inputs[0].read())
    assert np.array_equal(turned(got[5:15]), written(turned(pixels), turned(got[5:15]).shape))
    assert (np.concatenate([got[:5], got[15:]]) == (1, 2, 3)).all()


def test_the_transform_takes_boxes_back():
    session = satu.load(identity_model([20, 20, 3], "uint8")).session()
    back = satu.write_image(session, np.zeros((99, 99), np.uint8), fit="letterbox", region=(10, 30, 80, 40))
    assert back.boxes([[[0.25, 0, 0.75, 0.5]]]).tolist() == [[[10, 30, 50, 70]]]
    assert back.points([1, 0.5]).tolist() == [90, 50]


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"),
    [("float32", 0, 0), ("float16", 0, 0), ("int8", 0.02, -5), ("uint8", 0.01, 99), ("int16", 1e-4, 0)],
)
def test_normalisation_and_quantization(dtype, scale, zero_point, planar, pixels):
    mean, std = np.float32([120, -10, 100]), np.float32([57.5, 80, -60])
    want = (written(pixels, [7, 5, 3]) - mean) / std
    if scale:
        steps = want / np.float32(scale)
        want = (np.trunc(steps + np.copysign(0.5, steps, dtype=float)) + zero_point).clip(
            np.iinfo(dtype).min, np.iinfo(dtype).max
        )
    want = (want.transpose(2, 0, 1) if planar else want)[None].astype(dtype)
    fields = {"scale": scale, "zero_point": zero_point} if scale else {}
    assert np.array_equal(written(pixels, want.shape, dtype, fields, mean=mean, std=std), want)


def test_a_scale_for_each_channel():
    fields = {"scale": [1, 2, 4], "axis": 3}
    assert written(np.full((2, 2), 8, np.uint8), [1, 1, 1, 3], "int8", fields, std=1).ravel().tolist() == [8, 4, 2]


def test_layout_settles_an_ambiguous_shape(pixels):
    last = written(pixels, [1, 3, 3, 3])
    assert np.array_equal(written(pixels, last.shape, layout="channels_first"), last.transpose(0, 3, 1, 2))


def test_one_picture_of_a_batch(pixels):
    batch = written(pixels, [3, 3, 8, 8], batch_index=1, input="x")
    assert np.array_equal(batch[1], written(pixels, [3, 8, 8]))
    assert not batch[::2].any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pixels": np.zeros((4, 4, 3))}, "not float64"),
        ({"pixels": np.zeros((0, 4), np.uint8)}, "uint8 .H,W."),
        ({"pixels": np.zeros((4, 4, 2), np.uint8)}, "are not rgb"),
        ({"pixels": np.zeros((1, 2**20 + 1), np.uint8)}, "past the limit"),
        ({"pixels": np.zeros((6, 5), np.uint8), "format": "nv12"}, "needs chroma"),
        ({"format": "yuyv"}, "unknown format"),
        ({"alpha": "yes"}, "unknown alpha"),
        ({"fit": "pad"}, "unknown fit"),
        ({"chroma": np.zeros((2, 2), np.uint8)}, "no chroma"),
        ({"region": (70, 0, 2, 2)}, "no part of"),
        ({"region": (0, 0, 0, 0)}, "out of range"),
        ({"std": 0}, "cannot be 0"),
        ({"std": (1, 0, 1)}, "std 0"),
        ({"mean": np.nan}, "mean nan"),
        ({"mean": (1, 2)}, "one value or three"),
        ({"bars": 256}, "0 to 255"),
        ({"batch_index": 1}, "batch of 1"),
        ({"layout": "channels_first"}, "needs the shape"),
        ({"input": "y"}, "no input"),
    ],
)
def test_refusals_leave_the_input_alone(options, cause, pixels):
    session = satu.load(identity_model([1, 8, 8, 3], "uint8")).session()
    with pytest.raises(satu.Error, match=cause):
        satu.write_image(session, **{"pixels": pixels} | options)
    assert not session.inputs[0].read().any()
