"""Front ends under QEMU: raw samples in, and the host's bytes out."""

import os

import numpy as np
import pytest
from bench import firmware
from bench.firmware import M0, M4, M55

import satu
from builder import Model, Tensor
from command import ROOT
from oracle import random_data
from sounds import SHARED, needs_shared, read_pcm, spoken, wake_word_manifest

pytestmark = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="QEMU cannot host AddressSanitizer")


def on_host(model, steps):
    session, outputs = satu.load(model, backends="reference").session(), []
    for inputs in steps:
        try:
            outputs += [output.tobytes() for output in session.run(*inputs)]
        except satu.Error as error:
            assert error.status == satu.Status.NOT_READY
    return outputs


def check_on_board(board, data, recordings, folder, interpreted=False):
    """Returns the last output for each list of steps."""
    path = folder / "model.tflite"
    path.write_bytes(data)
    arena, ops = firmware.needs(board, path)
    image = firmware.interpreter(board, ops, folder) if interpreted else firmware.exported(board, path, folder)
    results = []
    for steps in recordings:
        run = firmware.run(board, image, steps, *([data, arena] if interpreted else []))
        assert run.status == 0 and run.outputs == on_host(data, steps)
        results.append(run.outputs)
    return results


def in_steps(pcm, step):
    return [[samples] for samples in pcm[: len(pcm) // step * step].reshape(-1, 1, step)]


@pytest.mark.parametrize(
    "board", [M4, *(pytest.param(board, marks=pytest.mark.full) for board in (M55, M0))], ids=lambda board: board.core
)
def test_tuned_transforms(board, rng, tmp_path):
    model = Model()
    for length, given in [(4, 4), (8, 7), (64, 33), (512, 480), (1024, 1024)]:
        x = model.input([2, given], "int16")
        model.output(
            model.op("SignalRfft", [x], Tensor([2, length + 2], "int16"), custom={"T": 7, "fft_length": length})
        )
    steps = [[random_data(rng, x.shape, "int16") >> shift for x in model.inputs] for shift in (0, 0, 7)]
    steps.append([np.where(x < 0, -32768, 32767).astype(np.int16) for x in steps[0]])
    check_on_board(board, model.build(), [steps], tmp_path)


@needs_shared
@pytest.mark.parametrize("interpreted", [False, pytest.param(True, marks=pytest.mark.full)])
def test_micro_speech_hears_each_clip(interpreted, tmp_path):
    data = satu.add_front_end(SHARED / "models" / "tflm-micro-speech-int8" / "model.tflite", "micro", 0.02)
    clips = [in_steps(read_pcm(SHARED / "audio" / f"{name}_1000ms.wav"), 320) for name in ("silence", "yes", "no")]
    results = check_on_board(M4, data, clips, tmp_path, interpreted)
    assert [np.frombuffer(scores, np.int8).argmax() for (scores,) in results] == [0, 2, 3]


@pytest.mark.full
@pytest.mark.parametrize("interpreted", [False, True])
def test_a_wake_word(interpreted, tmp_path):
    satu.convert(wake_word_manifest("okay_nabu"), tmp_path / "nabu.tflite")
    pcm = np.pad(spoken("okay nabu"), 16000)
    (scores,) = check_on_board(M4, (tmp_path / "nabu.tflite").read_bytes(), [in_steps(pcm, 160)], tmp_path, interpreted)
    assert max(scores[:30]) < b"\x20" and max(scores) > b"\xe0"


@pytest.mark.full
def test_log_mel(tmp_path):
    data = satu.add_front_end(ROOT / "examples" / "demo" / "words.tflite", "log-mel", 0.02)
    check_on_board(M4, data, [in_steps(read_pcm(ROOT / "examples" / "demo" / "yes.wav"), 320)], tmp_path)
