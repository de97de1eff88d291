"""Sounds, models that take them, and the other projects that the tests of sound compare with."""

import importlib.util
import io
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

import described
from builder import Model, Tensor, ints
from command import DATA

SHARED = DATA
needs_shared = pytest.mark.skipif(not (SHARED / "audio").is_dir(), reason="there are no shared sounds")
FILE_TYPES = {"float32": 0, "int32": 2, "int16": 7}
TONES = {"low": 400, "middle": 1500, "high": 3000}


def run_tflm(model, steps):
    """Each step's outputs from TFLite Micro, or None for a run that CIRCULAR_BUFFER ended."""
    runtime = pytest.importorskip("tflite_micro", reason="it has no build for this machine").runtime
    data = model.build() if isinstance(model, Model) else model
    interpreter = runtime.Interpreter.from_bytes(data, arena_size=1 << 20)
    count = len(model.outputs) if isinstance(model, Model) else 1
    results = []
    for inputs in steps:
        for index, array in enumerate(inputs):
            interpreter.set_input(np.asarray(array), index)
        ended_early = interpreter.invoke() == 15
        results.append(None if ended_early else [np.array(interpreter.get_output(i)) for i in range(count)])
    return results


def wake_word_manifest(name):
    return Path(importlib.util.find_spec("pymicro_wakeword").origin).parent / "models" / f"{name}.json"


def read_pcm(path):
    return soundfile.read(path, dtype="int16")[0]


def tone(name, seconds, rate=16000, level=0.5):
    """Silence for a name that is none of TONES."""
    return level * np.sin(2 * np.pi * TONES.get(name, 0) * np.arange(round(seconds * rate)) / rate)


def babble(rng, seconds):
    """int16 at 16 kHz: gliding harmonics and noise in bursts, from silence to loud."""
    time = np.arange(round(seconds * 16000)) / 16000
    phase = 2 * np.pi * np.cumsum(150 + 60 * np.sin(5 * time)) / 16000
    voice = sum(np.sin(k * phase) / k for k in range(1, 25)) + 0.2 * rng.standard_normal(len(time))
    levels = np.repeat(rng.choice([0, 3, 100, 3000, 11000], len(time) // 1500 + 1), 1500)[: len(time)]
    return np.clip(voice * levels, -32767, 32767).astype(np.int16)


def spoken(words, voice="en-us"):
    """int16 at 16 kHz, from a speech synthesizer."""
    command = ["espeak-ng", "--stdout", "-v", voice, "-s", "150", words.replace("_", " ")]
    samples, rate = soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    return np.round(signal.resample_poly(samples, 16000, rate) * 16000).astype(np.int16)


def sound_port(rate=16000, channels=1):
    return {3: {0: 4, 1: {0: np.uint32(rate), 1: np.uint32(channels)}}}


def tone_classifier(shape=(1600,), rate=16000):
    """Scores silence and each of TONES in a tenth of a second. Like YAMNet, it starts by slicing out all its input."""
    model = Model()
    x = model.input(shape, name="waveform")
    x = model.op("STRIDED_SLICE", [x, ints(*[0] * len(shape)), ints(*shape), ints(*[1] * len(shape))], Tensor(shape))
    x = model.op("RESHAPE", [x, ints(1, 1600)], Tensor([1, 1600]))
    angles = 2 * np.pi * np.outer(list(TONES.values()), np.arange(1600)) / 16000
    waves = np.concatenate([np.cos(angles), np.sin(angles)]).astype(np.float32) / 800
    x = model.op("FULLY_CONNECTED", [x, waves, None], Tensor([1, 6]))
    x = model.op("SQUARE", [x], Tensor([1, 6]))
    weights = np.vstack([np.zeros(6), np.hstack([np.eye(3)] * 2)]).astype(np.float32) * 100
    x = model.op("FULLY_CONNECTED", [x, weights, np.float32([5, 0, 0, 0])], Tensor([1, 4]))
    model.output(model.op("SOFTMAX", [x], Tensor([1, 4], name="scores"), beta=1.0))
    labels = {"labels.txt": "\n".join(["silence", *TONES])}
    return described.described(model, [sound_port(rate)] if rate else [], [described.port(labels="labels.txt")], labels)
