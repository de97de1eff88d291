"""Runs a package that ships ONNX models, through its own code: PACKAGE RUNTIME FILE. It prints the result as JSON."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np


def rapidocr(path):
    from rapidocr_onnxruntime import RapidOCR

    lines, _ = RapidOCR()(path)
    return [text for _, text, _ in lines], [[*np.ravel(box), score] for box, _, score in lines]


def silero(path):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, sound = load_silero_vad(onnx=True), torch.from_numpy(np.load(path))
    spans = [get_speech_timestamps(sound[::step], model, sampling_rate=16000 // step) for step in (1, 2)]
    return spans, model.audio_forward(torch.stack([sound, sound.flip(0)]), 16000).numpy()


def magika(path):
    from magika import Magika

    results = Magika().identify_paths([Path(path), Path(__file__)])
    return [str(result.output.label) for result in results], [result.score for result in results]


if __name__ == "__main__":
    sys.modules["onnxruntime"] = importlib.import_module(sys.argv[2])
    exact, numbers = globals()[sys.argv[1]](sys.argv[3])
    print(json.dumps({"exact": exact, "numbers": np.asarray(numbers, float).tolist()}))
