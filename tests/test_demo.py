"""The demo classifies its picture, and its model gives the reference kernels' bytes."""

import runpy
import subprocess

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from bench.cases import ROOT, Case
from bench.machine import COMMAND
from bench.reference import compute
from PIL import Image, ImageOps

import satu

DEMO = ROOT / "examples" / "demo"
MODEL = DEMO / "digits.tflite"
LABELS = (DEMO / "labels.txt").read_text().split()


def classify(picture):
    command = [COMMAND, "run", MODEL, picture]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def first_label(text):
    return next(word for word in text.split() if word in LABELS)


def test_prints_the_answer_the_time_and_the_kernel_set():
    text = classify(DEMO / "digit.png")
    assert first_label(text) == "seven"
    assert " ms" in text
    assert satu.load(MODEL).isa in text


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_reads_a_large_dark_on_light_picture(tmp_path, suffix):
    picture = tmp_path / f"scan.{suffix}"
    ImageOps.invert(Image.open(DEMO / "digit.png")).resize((300, 300)).convert("RGB").save(picture)
    assert first_label(classify(picture)) == "seven"


def test_reads_black_ink_on_a_transparent_sheet(tmp_path):
    ink = Image.new("RGBA", (28, 28))
    ink.putalpha(Image.open(DEMO / "digit.png"))
    ink.save(tmp_path / "ink.png")
    assert first_label(classify(tmp_path / "ink.png")) == "seven"


def test_the_script_writes_the_models_metadata():
    tree = schema.ModelT.InitFromPackedBuf(MODEL.read_bytes())
    assert tree.metadata.pop().name == b"TFLITE_METADATA"
    tree.buffers.pop()
    builder = flatbuffers.Builder()
    builder.Finish(tree.Pack(builder), b"TFL3")
    described = runpy.run_path(DEMO / "describe.py")["describe"](bytes(builder.Output()), LABELS, mean=0, std=255)
    metadata = satu.load(MODEL).metadata()
    assert satu.load(described).metadata() == metadata
    assert (metadata.inputs[0].mean, metadata.inputs[0].std, metadata.outputs[0].labels) == (
        (0,),
        (255,),
        tuple(LABELS),
    )


def test_model_takes_pixels_from_0_to_1():
    (picture,) = satu.load(MODEL).session().inputs
    assert (picture.scale, picture.zero_point) == (pytest.approx(1 / 255), -128)


def test_model_gives_the_reference_bytes(tmp_path):
    pixels = (np.asarray(Image.open(DEMO / "digit.png"), np.int16) - 128).astype(np.int8).reshape(1, 28, 28, 1)
    np.save(tmp_path / "input_0.npy", pixels)
    (tmp_path / "model.tflite").symlink_to(MODEL)
    (expected,) = compute(Case("digits", tmp_path / "model.tflite", "demo")).outputs
    np.testing.assert_array_equal(satu.load(MODEL).session().run(pixels)[0], expected)
