"""Pictures as inputs of the satu command, held against Pillow."""

import io
import re
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import satu
from command import ROOT, identity_model, refusal, satu_command, satu_json, saved_outputs

WIDTH, HEIGHT = 37, 22
FORMATS = ["PNG", "JPEG", "BMP", "WebP", "GIF"]


@pytest.fixture
def picture(rng):
    return Image.fromarray(rng.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8))


def encoded(image, file_format, **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def decoded(contents):
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(contents))).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


def assert_within(got, want, steps):
    np.testing.assert_allclose(np.asarray(got, float), np.asarray(want, float), rtol=0, atol=steps, strict=True)


@pytest.fixture
def arguments(tmp_path):
    def write(contents, shape=(1, HEIGHT, WIDTH, 3), dtype="uint8", **fields):
        (tmp_path / "model").write_bytes(identity_model(shape, dtype, **fields))
        (tmp_path / "picture").write_bytes(contents)
        return ["run", tmp_path / "model", tmp_path / "picture", "-o", tmp_path / "out"]

    return write


@pytest.fixture
def tensor(arguments, tmp_path):
    """What the model gets for a picture."""

    def run(*given, flags=(), **fields):
        satu_command(*arguments(*given, **fields), *flags)
        return saved_outputs(tmp_path / "out")[0]

    return run


@pytest.mark.parametrize(
    ("file_format", "mode", "options"),
    [
        *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        ("PNG", "P", {"transparency": 3}),
        ("PNG", "L", {"transparency": 3}),
        *[("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")],
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"subsampling": 0, "restart_marker_rows": 1}),
        *[("BMP", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")],
        *[("WebP", "RGB", {"lossless": lossless}) for lossless in (False, True)],
        *[("GIF", mode, {"interlace": interlace}) for mode in ("P", "L") for interlace in (False, True)],
    ],
)
def test_forms(file_format, mode, options, picture, tensor):
    contents = encoded(picture.convert(mode), file_format, **options)
    assert_within(tensor(contents)[0], decoded(contents), 2 if file_format == "JPEG" else 0)


@pytest.mark.parametrize(
    ("file_format", "mode", "options"),
    [("PNG", "RGBA", {}), ("PNG", "LA", {}), ("WebP", "RGBA", {"lossless": True}), ("BMP", "RGBA", {})],
)
def test_alpha_is_composited_on_white(file_format, mode, options, picture, rng, tensor):
    alpha = rng.choice([0, 1, 77, 128, 254, 255], (HEIGHT, WIDTH)).astype(np.uint8)
    picture = picture.convert(mode[:-1])
    want = 255 - (255 - np.asarray(picture.convert("RGB"), float)) * alpha[..., None] / 255
    picture.putalpha(Image.fromarray(alpha))
    assert_within(tensor(encoded(picture, file_format, **options))[0], want, 0.5)


@pytest.mark.parametrize(
    ("file_format", "mode", "key"),
    [("PNG", "P", 0), ("PNG", "L", 0), ("PNG", "I;16", 0), ("PNG", "RGB", (0, 0, 0)), ("GIF", "P", 0)],
)
def test_a_transparent_colour_becomes_white(file_format, mode, key, tensor):
    grey = Image.fromarray(np.array([[0, 90], [40, 0]], np.uint8))
    picture = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257) if mode == "I;16" else grey.convert(mode)
    contents = encoded(picture, file_format, transparency=key)
    assert tensor(contents, [2, 2]).tolist() == [[255, 90], [40, 255]]
    session = satu.load(identity_model([2, 2], "uint8")).session()
    satu.write_image(session, Image.open(io.BytesIO(contents)))
    assert session.inputs[0].read().tolist() == [[255, 90], [40, 255]]


def test_a_bmp_with_an_unused_fourth_byte_is_opaque(picture, tensor):
    unused = picture.copy()
    unused.putalpha(0)
    assert_within(tensor(encoded(unused, "BMP"))[0], picture, 0)


@pytest.mark.parametrize("file_format", ["WebP", "GIF"])
def test_an_animation_gives_its_first_frame(file_format, picture, tensor):
    contents = encoded(picture, file_format, save_all=True, append_images=[ImageOps.invert(picture)], lossless=True)
    assert_within(tensor(contents)[0], decoded(contents), 0)


@pytest.mark.parametrize("spare", [b"\0" * 3, b"\0" * 5000, bytes(range(1, 255))], ids=len)
@pytest.mark.parametrize("marker", [b"\xff\xdb", b"\xff\xda", b"\xff\xd0", b"\xff\xd9"], ids=bytes.hex)
def test_spare_bytes_before_a_jpeg_marker(marker, spare, picture, tensor, arguments):
    whole = encoded(picture, "JPEG", restart_marker_rows=1)
    padded = whole.replace(marker, spare + marker, 1)
    assert np.array_equal(tensor(padded), tensor(whole))
    assert "cut short" in refusal(*arguments(padded[:-40]))


def test_a_cut_jpeg_is_refused_even_with_an_end_marker(picture, arguments):
    assert "premature end" in refusal(*arguments(encoded(picture, "JPEG")[:-200] + b"\xff\xd9"))


def test_sixteen_bit_png(rng, tensor):
    grey = rng.integers(0, 65536, (HEIGHT, WIDTH), np.uint16)
    assert_within(tensor(encoded(Image.fromarray(grey), "PNG"), grey.shape), grey / 257, 0.5)


def png_file(width, height, interlaced, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


def test_interlaced_png(tensor):
    assert tensor(png_file(2, 2, True, bytes([0, 1, 0, 2, 0, 3, 4])), [2, 2]).tolist() == [[1, 2], [3, 4]]


def test_top_down_bmp(picture, tensor):
    contents = bytearray(encoded(picture, "BMP"))
    struct.pack_into("<i", contents, 22, -HEIGHT)
    assert_within(tensor(contents)[0], ImageOps.flip(picture), 0)


def run_length_bmp(bits, runs, width=5, height=3):
    """Colour i of its palette is (i, 10 + i, 20 + i)."""
    palette = b"".join(bytes([20 + i, 10 + i, i, 0]) for i in range(8))
    form = struct.pack("<IiiHHIIiiII", 40, width, height, 1, bits, {8: 1, 4: 2}[bits], len(runs), 0, 0, 8, 0)
    start = 14 + len(form) + len(palette)
    return b"BM" + struct.pack("<III", start + len(runs), 0, start) + form + palette + bytes(runs)


# Each has a run, literal pixels, padding past the width, a move and an early end.
BYTE_RUNS = [2, 1, 0, 3, 2, 3, 4, 0, 0, 0, 8, 5, 0, 0, 0, 2, 2, 0, 2, 7, 0, 1]
NIBBLE_RUNS = [0, 5, 0x11, 0x23, 0x40, 0, 0, 0, 8, 0x55, 0, 0, 0, 2, 2, 0, 1, 0x76, 1, 0x70, 0, 1]


@pytest.mark.parametrize(("bits", "runs"), [(8, BYTE_RUNS), (4, NIBBLE_RUNS)])
def test_run_length_bmp(bits, runs, tensor, arguments):
    indices = np.array([[0, 0, 7, 7, 0], [5, 5, 5, 5, 5], [1, 1, 2, 3, 4]])
    assert_within(tensor(run_length_bmp(bits, runs), [3, 5, 3]), indices[..., None] + [0, 10, 20], 0)
    for size in (3, 12, 16):
        assert "cut short" in refusal(*arguments(run_length_bmp(bits, runs[:size])))
    assert "more rows" in refusal(*arguments(run_length_bmp(bits, runs, height=2)))
    assert "palette of 8" in refusal(*arguments(run_length_bmp(bits, [1, 0x99, 0, 1])))


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WebP"])
def test_exif_orientation(file_format, orientation, picture, tensor):
    exif = Image.Exif()
    exif[0x112] = orientation
    contents = encoded(picture, file_format, exif=exif, xmp=b"<x/>")
    want = np.asarray(decoded(contents))
    assert_within(tensor(contents, want.shape), want, 2 if file_format == "JPEG" else 0)


@pytest.mark.parametrize("size", [(8, 8), (5, 30), (100, 61), (36, 23), (1, 1)])
def test_resize_is_antialiased_bilinear(size, picture, tensor):
    got = tensor(encoded(picture, "PNG"), [1, size[1], size[0], 3])
    assert_within(got[0], picture.resize(size, Image.Resampling.BILINEAR), 1)


def test_layouts(picture, tensor):
    contents, grey = encoded(picture, "PNG"), np.asarray(picture.convert("L"))
    assert_within(tensor(contents, [1, 3, HEIGHT, WIDTH])[0], np.asarray(picture).transpose(2, 0, 1), 0)
    for shape in ([1, HEIGHT, WIDTH, 1], [1, 1, HEIGHT, WIDTH], [1, HEIGHT, WIDTH], [HEIGHT, WIDTH]):
        assert_within(tensor(contents, shape), grey.reshape(shape), 1)


def test_open_height_and_width_take_the_size_of_the_picture(picture, tensor):
    assert_within(tensor(encoded(picture, "PNG"), [1, 1, 1, 3], shape_signature=[-1, -1, -1, 3])[0], picture, 0)


@pytest.mark.parametrize(
    ("dtype", "fields", "convert", "note"),
    [
        ("int8", {"scale": 0.99 / 255, "zero_point": -128}, lambda x: np.rint(x / 0.99).clip(0, 255) - 128, "--mean 0"),
        ("uint8", {"scale": 1 / 128, "zero_point": 128}, lambda x: x, "--mean 128 --std 128"),
        ("int8", {"scale": 1 / 255, "zero_point": -128}, lambda x: x - 128, "--mean 0 --std 255"),
        ("int8", {}, lambda x: x - 128, "--mean 128 --std 1"),
        ("int32", {}, lambda x: x, "--mean 0 --std 1,"),
    ],
)
def test_assumed_normalisation(dtype, fields, convert, note, picture, arguments, tmp_path):
    assert f"assumed {note}" in satu_command(*arguments(encoded(picture, "PNG"), dtype=dtype, **fields)).stderr
    assert_within(saved_outputs(tmp_path / "out")[0][0], convert(np.asarray(picture, float)), 1e-7)


def test_imagenets_range_shows_its_normalisation(picture, tensor):
    got = tensor(encoded(picture, "PNG"), dtype="int8", scale=0.018631, zero_point=-14)
    real = (np.asarray(picture) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert_within(got[0], np.clip(real / 0.018631 - 14, -128, 127), 0.501)


UNSTATED = [
    ("float32", {}),
    ("float16", {}),
    ("int16", {"scale": 1 / 32767, "zero_point": 0}),
    ("uint8", {"scale": 0.012566, "zero_point": 131}),
    ("int8", {"scale": [1, 1, 1], "axis": 3}),
]


@pytest.mark.parametrize(("dtype", "fields"), UNSTATED)
@pytest.mark.parametrize("command", ["run", "bench", "profile", "diff", "dump"])
def test_a_normalisation_is_never_guessed(command, dtype, fields, picture, arguments):
    files = arguments(encoded(picture, "PNG"), dtype=dtype, **fields)[1:3]
    message = refusal(command, *files, *["--compiled"] * (command == "dump"))
    assert "does not state how its pixels are normalised" in message
    assert "--mean 0 --std 255\n" in message


def test_the_listed_choices_work_as_flags_and_as_keywords(picture, arguments, tensor):
    contents = encoded(picture, "PNG")
    flags = re.findall("--mean .*", refusal(*arguments(contents, dtype="float32")))
    session = satu.load(identity_model([1, HEIGHT, WIDTH, 3])).session()
    with pytest.raises(satu.Error, match="mean=0, std=255") as refused:
        satu.write_image(session, picture)
    keywords = re.findall("mean=.*", str(refused.value))
    assert len(flags) == 7
    for words, text in zip(flags, keywords, strict=True):
        satu.write_image(session, picture, **eval(f"dict({text})"))
        assert np.array_equal(tensor(contents, dtype="float32", flags=words.split()), session.inputs[0].read())
    assert "ImageNet" not in refusal(*arguments(contents, [8, 8], "float32"))


def test_given_normalisation(picture, tensor):
    contents, flags = encoded(picture, "PNG"), ["--mean", "120,-10,100", "--std", "57.5"]
    real = (np.asarray(picture) - np.array([120, -10, 100])) / 57.5
    assert_within(tensor(contents, dtype="float32", flags=flags)[0], real, 1e-6)
    quantized = tensor(contents, dtype="int8", scale=0.02, zero_point=-5, flags=flags)
    assert_within(quantized[0], np.clip(real / 0.02 - 5, -128, 127), 0.501)


@pytest.mark.parametrize("file_format", FORMATS)
def test_cut_picture_is_refused(file_format, picture, arguments):
    whole = encoded(picture, file_format)
    for size in (35, len(whole) // 2, len(whole) - 3):
        assert "cut short" in refusal(*arguments(whole[:size]))


@pytest.mark.parametrize(
    ("file_format", "start"), [("PNG", 100), ("JPEG", 22), ("JPEG", 800), ("BMP", 26), ("WebP", 22)]
)
def test_corrupt_picture_is_refused(file_format, start, picture, arguments):
    contents = bytearray(encoded(picture, file_format))
    contents[start : start + 4] = b"\xff\xd0\xff\xff"
    assert f"the {file_format} cannot be read" in refusal(*arguments(contents))


def test_huge_picture_is_refused_before_it_is_decoded(arguments):
    assert "past the limit" in refusal(*arguments(png_file(100000, 100000, False, b"")))


def test_picture_that_does_not_suit_the_input(picture, arguments):
    contents = encoded(picture, "PNG")
    for shape in ([1, 640], [2, 8, 8, 3], [1, 8, 8, 4], []):
        assert "a picture needs the shape" in refusal(*arguments(contents, shape))
    assert "neither float nor quantized" in refusal(*arguments(contents, dtype="bool"))
    assert "one channel" in refusal(*arguments(contents, [8, 8]), "--mean", "1,2,3")
    assert "step axis" in refusal(*arguments(contents), "--steps")
    assert "stretch, crop or letterbox" in refusal(*arguments(contents), "--fit", "pad", status=2)


@pytest.mark.parametrize("name", ["TIFF", "AVIF"])
def test_other_formats_are_named(name, picture, arguments):
    assert f"{name} pictures cannot be read; save it as PNG" in refusal(*arguments(encoded(picture, name)))


def test_demo_reads_its_digit():
    demo = ROOT / "examples/demo"
    result = satu_json("run", demo / "digits.tflite", demo / "digit.png", "--labels", demo / "labels.txt")
    assert result["outputs"][0]["top"][0]["label"] == "seven"
