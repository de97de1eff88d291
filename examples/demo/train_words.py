"""Makes words.tflite, which tells "yes" from "no" in frames of the microfrontend, and yes.wav to try it on.

All speech comes from the eSpeak NG synthesizer. Run it with the built package on PYTHONPATH.
"""

import io
import subprocess
from pathlib import Path
from typing import Any

import keras
import numpy as np
import soundfile
import tensorflow as tf
from numpy.typing import NDArray
from scipy import signal

import satu

HERE = Path(__file__).parent
RATE, STEP, FRAMES, BANDS = 16000, 0.02, 49, 40
CLASSES = ["silence", "unknown", "yes", "no"]
OTHER_WORDS = ["up", "down", "left", "right", "on", "off", "stop", "go", "cat", "house", "seven", "zero", "happy"]
OTHER_WORDS += ["tree", "wow", "marvin", "less", "yellow", "nine"]
ACCENTS = ["en", "en-us", "en-gb-scotland", "en-gb-x-rp", "en-029", "en-gb-x-gbclan"]
VOICES = ["m1", "m2", "m3", "m4", "m5", "m6", "f1", "f2", "f3", "f5", "klatt", "klatt2"]
HELD_OUT_VOICES = ["m7", "f4"]
rng = np.random.default_rng(0)


def say(word: str, voice: str) -> NDArray[np.float64]:
    manner = [
        "-v",
        f"{rng.choice(ACCENTS)}+{voice}",
        "-s",
        str(rng.integers(110, 200)),
        "-p",
        str(rng.integers(20, 80)),
    ]
    output = subprocess.run(["espeak-ng", "--stdout", *manner, word], capture_output=True, check=True).stdout
    samples, rate = soundfile.read(io.BytesIO(output))
    return np.asarray(np.trim_zeros(signal.resample_poly(samples, RATE, rate))[: RATE * 3 // 4])


def place(speech: NDArray[np.float64]) -> NDArray[np.float64]:
    """Somewhere in a second of coloured noise."""
    clip = signal.lfilter([1], [1, -rng.uniform(0, 0.95)], rng.standard_normal(RATE)) * 10 ** rng.uniform(-5, -2.5)
    start = rng.integers(RATE - len(speech))
    clip[start : start + len(speech)] += speech * rng.uniform(0.1, 0.9)
    return np.asarray(clip)


def convert(model: keras.Model, samples: NDArray[Any] | None = None) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if samples is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def make_data(front_end: satu.Model, voices: list[str], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    features, classes = [], []
    for index in rng.integers(len(CLASSES), size=count):
        word = rng.choice(OTHER_WORDS) if CLASSES[index] == "unknown" else CLASSES[index]
        speech = np.zeros(1) if word == "silence" else say(word, rng.choice(voices))
        for _ in range(4):
            features.append(satu.Listener(front_end.session(), RATE).write(place(speech)).scores[0])
            classes.append(index)
    return np.reshape(features, (-1, FRAMES, BANDS, 1)), np.array(classes)


def main() -> None:
    keras.utils.set_random_seed(0)
    shape = (FRAMES, BANDS, 1)
    flatten = keras.Sequential([keras.Input(shape, batch_size=1), keras.layers.Flatten()])
    front_end = satu.load(satu.add_front_end(convert(flatten), "micro", STEP))
    x, y = make_data(front_end, VOICES, 600)
    layers = [
        keras.layers.Conv2D(12, (5, 8), strides=(2, 4), activation="relu"),
        keras.layers.Conv2D(24, (5, 3), strides=(2, 2), activation="relu"),
        keras.layers.Conv2D(16, (3, 4), activation="relu"),
        keras.layers.MaxPooling2D((8, 1)),
        keras.layers.Flatten(),
        keras.layers.Dense(len(CLASSES), activation="softmax"),
    ]
    model = keras.Sequential([keras.Input(shape), *layers])
    model.compile(keras.optimizers.Adam(0.001), "sparse_categorical_crossentropy")
    model.fit(x, y, epochs=20, verbose=2)
    (HERE / "words.tflite").write_bytes(convert(keras.Sequential([keras.Input(shape, batch_size=1), *layers]), x[:300]))

    session = satu.load(HERE / "words.tflite").session()
    x, y = make_data(front_end, HELD_OUT_VOICES, 100)
    right = [session.run_floats(sample[None])[0].argmax() == label for sample, label in zip(x, y, strict=True)]
    print(f"right on {np.mean(right):.1%} of {len(right)} clips in voices that it has not heard")
    soundfile.write(HERE / "yes.wav", place(say("yes", HELD_OUT_VOICES[1])), RATE, "PCM_16")


if __name__ == "__main__":
    main()
