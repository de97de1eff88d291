"""The suite's networks in Keras, with seeded weights that behave like trained ones, and their conversion."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

Floats = NDArray[np.float32]

CALIBRATION_SAMPLES = 8

# Name: constructor, its extra arguments, picture size, and the range of pixels that it expects.
CLASSIFIERS = {
    "mobilenet-v1": (keras.applications.MobileNet, {}, 224, (-1, 1)),
    "mobilenet-v2": (keras.applications.MobileNetV2, {}, 224, (-1, 1)),
    "mobilenet-v3": (keras.applications.MobileNetV3Large, {"include_preprocessing": False}, 224, (-1, 1)),
    "efficientnet-b0": (keras.applications.EfficientNetB0, {}, 224, (0, 255)),
    "resnet-50": (keras.applications.ResNet50, {}, 224, (-128, 127)),
    "inception-v3": (keras.applications.InceptionV3, {}, 299, (-1, 1)),
}


def pictures(rng: np.random.Generator, count: int, size: int) -> Floats:
    """Noise at every scale, in 0..1. White noise alone would pool to the same features for every picture."""
    total = np.zeros((count, size, size, 3), np.float32)
    for cells in (2, 5, 14, 40, size):
        strength = rng.uniform(0.05, 0.2, (count, 1, 1, 1))
        total += tf.image.resize(strength * rng.standard_normal((count, cells, cells, 3)), (size, size)).numpy()
    return (total + 0.5).clip(0, 1).astype(np.float32)


def seed_offsets(network: keras.Model, rng: np.random.Generator) -> None:
    """Replaces Keras's zeros and ones, which would hide a dropped bias or a mixed-up channel.

    Batch-norm offsets lean positive. Centred on zero, each untrained layer magnifies a rounding error by a fifth, and
    the int8 form of a deep network then shares nothing with its float form.
    """
    for layer in network.layers:
        for weight in layer.weights:
            if weight.name == "gamma":
                weight.assign(rng.uniform(0.7, 1.3, weight.shape))
            elif weight.name == "beta" and isinstance(layer, keras.layers.BatchNormalization):
                weight.assign(rng.normal(1.0, 0.4, weight.shape))
            elif weight.name in ("beta", "bias"):
                weight.assign(rng.normal(0.0, 0.1, weight.shape))


def fit_batch_norms(network: keras.Model, samples: Floats) -> None:
    """Sets the statistics from one forward pass. Without that, activations shrink to nothing within a few layers."""
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.epsilon = 1e-5
        elif isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0
    network(samples, training=True)


def build(name: str) -> tuple[keras.Model, Floats, Floats]:
    """Returns the network at batch 1, its calibration samples, and one more sample that it has not seen."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    constructor, extra, size, (low, high) = CLASSIFIERS[name]
    # Logits, because a softmax over 1,000 untrained classes is nearly flat and would hide errors.
    network = constructor(weights=None, input_shape=(size, size, 3), classifier_activation=None, **extra)
    samples = low + (high - low) * pictures(rng, CALIBRATION_SAMPLES + 1, size)
    seed_offsets(network, rng)
    fit_batch_norms(network, samples[1:])
    single = keras.Input(batch_shape=(1, *samples.shape[1:]))
    return keras.Model(single, network(single)), samples[1:], samples[:1]


def convert(network: keras.Model, form: str, calibration: Floats) -> bytes:
    """Converts to "f32" or "int8" (everything, inputs and outputs too)."""

    def batches() -> Iterator[list[Floats]]:
        return ([sample[None]] for sample in calibration)

    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    if form == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = batches
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())
