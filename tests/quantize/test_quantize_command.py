"""satu quantize, and the manual's way from pictures to firmware."""

import os
import re

import numpy as np
import pytest
from PIL import Image
from quantized import Result, cnn, encoder, float_outputs, loss, smooth, texts

import satu
from command import refusal, satu_command, satu_json
from described import described, port
from onnx_files.onnx_models import small_cnn


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.tflite").write_bytes(cnn(rng).build())
    x = smooth(rng, 30, 12, 12, 3)
    np.savez("data.npz", x=x, y=float_outputs("model.tflite", x)[0].argmax(-1))
    return tmp_path


def test_it_says_what_it_cost():
    text = satu_command("quantize", "model.tflite", "-o", "out/q.tflite", "--x", "data.npz", "--y", "data.npz").stdout
    for line in (
        r"size +\S+ kB, from",
        r"time +\S+ \S+, from",
        r"loss +0\.0\d+ .* on 6 samples held out",
        "agreement",
        r"accuracy .*, from 100\.0%",
        r"\d%  int8 +\d+ CONV_2D",
    ):
        assert re.search(line, text), line
    report = satu_json("quantize", "model.tflite", "-o", "q.circle", "--to", "dynamic")
    assert (report["bytes"], report["loss"]) == (os.path.getsize("q.circle"), None)


def test_several_inputs_in_one_file(folder, rng):
    (folder / "encoder.tflite").write_bytes(encoder(rng).build())
    ids, mask = texts(rng, 30)
    np.savez("texts.npz", mask=mask, ids=ids)
    assert (
        satu_json("quantize", "encoder.tflite", "-o", "q.tflite", "--x", "texts.npz", "--max-loss", 0.01)["loss"]
        <= 0.01
    )


def test_onnx(folder, rng):
    (folder / "cnn.onnx").write_bytes(small_cnn().SerializeToString())
    x = smooth(rng, 30, *satu.load("cnn.onnx").session().inputs[0].shape[1:])
    np.save("x.npy", x)
    satu_command("quantize", "cnn.onnx", "-o", "q.tflite", "--x", "x.npy")
    result = Result(folder / "q.tflite", None)
    assert loss(result.on_litert(x[:1])[0], float_outputs("cnn.onnx", x[:1])[0]) < 0.05
    assert result.names("float32") == ["DEQUANTIZE"]


def test_pictures_and_metadata(folder, rng):
    labels = "\n".join(f"kind {i}" for i in range(10))
    ports = [port("photo", mean=[128], std=[64])], [port(labels="kinds.txt")]
    (folder / "described.tflite").write_bytes(described(cnn(rng), *ports, {"kinds.txt": labels}, "Kinds"))
    for index, pixels in enumerate(np.uint8(np.clip(128 + 64 * smooth(rng, 10, 20, 30, 3), 0, 255))):
        (folder / f"photos/kind {index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"photos/kind {index % 2}/{index}.png")
    (folder / "photos/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    report = satu_json("quantize", "described.tflite", "-o", "q.tflite", "--data", "photos/", "--integer-io")
    assert (report["calibration_samples"], report["accuracy"] is None) == (8, False)
    before, after = (
        satu_json("run", name, "photos/kind 0/0.png")["outputs"][0]["top"][0]
        for name in ("described.tflite", "q.tflite")
    )
    assert before["label"] == after["label"] and after["score"] == pytest.approx(before["score"], rel=0.1)
    assert satu_json("quantize", "described.tflite", "-o", "q.tflite", "--data", "photos/kind 1")["accuracy"] is None
    (folder / "photos/kind 1/cut.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    assert "cut.png" in refusal("quantize", "described.tflite", "-o", "q.tflite", "--data", "photos")


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ([], 1, "needs samples"),
        (["--data", "."], 1, "has no"),
        (["--x", "data.npz", "--data", "."], 2, "exclude each other"),
        (["--y", "data.npz"], 2, "--y goes with --x"),
        (["--x", "data.npz", "--max-loss", 0], 2, "above 0"),
        (["--x", "data.npz:y"], 1, "data.npz"),
        (["--to", "int4", "--text", "data.npz"], 1, "no UTF-8 text"),
        (["--to", "dynamic", "-o", "model.tflite"], 1, "model.tflite"),
    ],
)
def test_refusals(folder, flags, status, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert cause in refusal("quantize", "model.tflite", "-o", "q.tflite", *flags, status=status)
    assert before == {path: path.read_bytes() for path in folder.iterdir()}
