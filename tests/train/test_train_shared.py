"""Other people's models learn, and their exports give the trainer's predictions."""

import numpy as np
import pytest

import satu
from command import DATA
from oracle import assert_same, run_litert

SHARED = DATA / "models"
WHOLE = ["mlperf-ad01-float", "mlperf-resnet8-float", "mlperf-vww-float", "circle-onnx-conv-float"]
WHOLE += [
    "mediapipe-face-short-fp16",
    "mediapipe-face-mesh-fp16",
    "mediapipe-face-sparse-fp16",
    "mediapipe-selfie-fp16",
]
HEADS = [
    "mobilenet-v1-025-uint8",
    "pytorch-mobilenet-v2-int8",
    "mlperf-kws-float",
    "mlperf-kws-int8",
    "mlperf-vww-int8",
]
HEADS += ["mlperf-resnet8-float", "tflm-mnist-lstm-float", "tflm-micro-speech-int8"]


@pytest.mark.skipif(not SHARED.is_dir(), reason="the shared models are not here")
@pytest.mark.parametrize(("name", "new_head"), [(name, None) for name in WHOLE] + [(name, "ab") for name in HEADS])
def test_a_real_model_learns(name, new_head, tmp_path):
    (path,), sample = (SHARED / name).glob("model.*"), np.load(SHARED / name / "input_0.npy")
    x = np.concatenate([sample, sample.ravel()[::-1].reshape(sample.shape)])
    trainer = satu.Trainer(path, batch_size=2, new_head=new_head, learning_rate=1e-4 if new_head else 1e-6)
    y = np.arange(2) if new_head else tuple(output[::-1] for output in trainer.predict(x))
    history = trainer.fit(x, y, 3)
    assert history[-1].loss < history[0].loss
    trainer.export(tmp_path / "out")
    outputs = satu.load(tmp_path / "out").session().run(sample)
    # LiteRT lacks the format of one, and a custom operator of another.
    peers = run_litert(tmp_path / "out", [sample]) if path.suffix == ".tflite" and "selfie" not in name else outputs
    for got, peer, wanted in zip(outputs, peers, trainer.predict(x), strict=True):
        assert_same(got, wanted[:1])
        assert_same(peer, got)
