"""Trains a small MobileNet v2 on Fashion-MNIST: `python -m bench.quantize.fashion MODEL.tflite`."""

import sys
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from bench.quantize.samples import clothes

BLOCKS = ((16, 1), (24, 2), (24, 1), (48, 2), (48, 1))  # Channels and stride.


def normalized(layer: Any, x: Any, clipped: bool = True) -> Any:
    x = keras.layers.BatchNormalization(momentum=0.9)(layer(x))
    return keras.layers.ReLU(6)(x) if clipped else x


def network() -> Any:
    picture = keras.Input((28, 28, 1))
    x = normalized(keras.layers.Conv2D(16, 3, 2, "same", use_bias=False), picture)
    for channels, stride in BLOCKS:
        y = normalized(keras.layers.Conv2D(4 * x.shape[-1], 1, use_bias=False), x)
        y = normalized(keras.layers.DepthwiseConv2D(3, stride, "same", use_bias=False), y)
        y = normalized(keras.layers.Conv2D(channels, 1, use_bias=False), y, clipped=False)
        x = x + y if x.shape == y.shape else y
    x = keras.layers.GlobalAveragePooling2D()(normalized(keras.layers.Conv2D(192, 1, use_bias=False), x))
    return keras.Model(picture, keras.layers.Dense(10)(x))


if __name__ == "__main__":
    keras.utils.set_random_seed(1)
    model, (pixels, classes) = network(), clothes("train")
    rate = keras.optimizers.schedules.CosineDecay(0.005, len(classes) // 64)
    model.compile(keras.optimizers.Adam(rate), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(pixels, classes, batch_size=64, verbose=2)
    Path(sys.argv[1]).write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
