"""One small file of each kind that a user has, for trying a build that is not this checkout's."""

import numpy as np
import onnx
import soundfile

import llama
from sounds import TONES, tone, tone_classifier


def write_samples(folder):
    """relu.onnx with x.npy, model.gguf, and tones.tflite with tone.mp3, which is its first class."""
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [3]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), folder / "relu.onnx")
    np.save(folder / "x.npy", np.float32([-1, 2, -3]))
    llama.write_checkpoint(folder / "small")
    llama.write_gguf(folder / "small", folder / "model.gguf", "q8_0")
    (folder / "tones.tflite").write_bytes(tone_classifier())
    soundfile.write(folder / "tone.mp3", tone(next(iter(TONES)), 1, 44100), 44100)
