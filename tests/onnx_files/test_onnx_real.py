"""Other people's models and programs, against ONNX Runtime."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from bench import downloads
from bench.cases import EXPORTS, HELD_OUT, export_case, generated
from huggingface_hub import hf_hub_download
from onnx_models import assert_close, floats, ints, run_peer, steps_of
from PIL import Image, ImageDraw, ImageFont

import oracle
import satu
from command import BUILD, ROOT

pytestmark = pytest.mark.full

MINILM = "Xenova/all-MiniLM-L6-v2"
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001
PACKAGES = ["rapidocr-onnxruntime==1.4.4", "opencv-python-headless==5.1.0.95", "pyclipper==1.4.0", "shapely==2.2.0"]
PACKAGES += ["silero-vad==6.3", "magika==1.0.3", "python-dotenv==1.2.5"]


def tokens(rng, batch, length):
    mask = np.arange(length) < rng.integers(length // 2, length + 1, (batch, 1))
    return [rng.integers(1000, 20000, (batch, length)), mask.astype(np.int64), np.zeros((batch, length), np.int64)]


@pytest.mark.parametrize("network", [*EXPORTS, *HELD_OUT])
def test_pytorchs_exports(network, tmp_path):
    (case,) = generated([export_case(network, "f32")])
    path, inputs = case.path.with_suffix(".onnx"), case.inputs()
    expected, session = run_peer(onnx.load(path), inputs), satu.load(path).session()
    assert_close(session.run(*inputs), expected)
    kernels = [step.kernel for step in steps_of(session, *inputs)]
    assert kernels.count("transpose") <= 1 and (network == "resnet-18" or "attention" in kernels)
    if network in ("resnet-18", "minilm"):
        satu.convert(path, tmp_path / "model.tflite")
        interpreter = oracle.Interpreter(str(tmp_path / "model.tflite"))
        interpreter.allocate_tensors()
        assert_close(oracle.invoke(interpreter, inputs), expected)


def test_minilm_in_floats_and_quantized(rng, tmp_path):
    original, quantized = (hf_hub_download(MINILM, f"onnx/model{form}.onnx") for form in ("", "_quantized"))
    sessions = [satu.load(path).session() for path in (original, quantized)]
    satu.convert(original, tmp_path / "model.tflite")
    for inputs in (tokens(rng, 1, 12), tokens(rng, 3, 40)):
        (exact,), (peers,) = (run_peer(onnx.load(path), inputs) for path in (original, quantized))
        assert_close(sessions[0].run(*inputs), [exact])
        assert_close(oracle.run_litert(tmp_path / "model.tflite", inputs), [exact])
        assert np.linalg.norm(sessions[1].run(*inputs)[0] - exact) <= np.linalg.norm(peers - exact)


def utterance(phonemes):
    """The voice's inputs, with its noise turned off."""
    table = json.loads(Path(hf_hub_download(VOICE[0], VOICE[1] + ".json")).read_text())["phoneme_id_map"]
    ids = [table[symbol][0] for symbol in f"^_{'_'.join(phonemes)}_$"]
    return [np.array([ids]), ints(len(ids)), floats(0, 1, 0)]


def test_a_piper_voice():
    path = hf_hub_download(*VOICE)
    session = satu.load(path).session()
    for inputs in (utterance(PHONEMES[:9]), utterance(PHONEMES)):
        assert_close(session.run(*inputs), run_peer(onnx.load(path), inputs), 1e-3)  # 60 dB below its peak.


def compare_programs(name, path):
    """Returns what both runtimes give alike."""
    folders = [downloads.installed("onnx-packages", *PACKAGES), BUILD / "python"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    script = Path(__file__).with_name("package_programs.py")
    ours, theirs = (
        json.loads(subprocess.check_output([sys.executable, script, name, runtime, path], env=environment))
        for runtime in ("satu.ort", "onnxruntime")
    )
    assert ours["exact"] == theirs["exact"]
    np.testing.assert_allclose(ours["numbers"], theirs["numbers"], atol=1e-4)
    return ours["exact"]


@pytest.mark.parametrize("size", [(640, 200), (480, 420)])
def test_rapidocr(size, tmp_path):
    page, lines = Image.new("RGB", size, "white"), ["Invoice 20413", "Total: 87.50"]
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((30, 30 + 80 * row), line, "black", ImageFont.load_default(44))
    page.save(tmp_path / "page.png")
    found = compare_programs("rapidocr", tmp_path / "page.png")
    assert [line.replace(" ", "") for line in found] == [line.replace(" ", "") for line in lines]


def test_silero_vad(tmp_path):
    speech = satu.load(hf_hub_download(*VOICE)).session().run(*utterance(PHONEMES))[0].ravel()
    speech = np.interp(np.arange(0, len(speech), 22050 / 16000), np.arange(len(speech)), speech)
    np.save(tmp_path / "sound.npy", np.pad(speech, 16000).astype(np.float32))
    for spans in compare_programs("silero", tmp_path / "sound.npy"):
        assert len(spans) == 1 and spans[0]["start"] > 4000


def test_magika():
    assert compare_programs("magika", ROOT / "src/graph/graph.c") == ["c", "python"]
