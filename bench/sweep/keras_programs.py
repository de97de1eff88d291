"""Keras 3's layers, and the TensorFlow functions that Keras models call.

The batch is open, unless a name says "fixed".
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from bench.cases import Array
from bench.sweep.store import Indices, Program, generate
from bench.sweep.tensorflow_lite import converted

PICTURE, VIDEO, STEPS, TABLE, SOUND = (2, 32, 32, 16), (2, 8, 16, 16, 8), (2, 12, 32), (64, 96), (2, 4000)
WORDS = Indices((2, 12), 4)


class Call(layers.Layer):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(autocast=False)
        self.function = function

    def call(self, inputs: list[Any]) -> Any:
        return self.function(*inputs)


def masked(layer: Any) -> Any:
    return keras.Sequential([layers.Embedding(4, 16, mask_zero=True), layer])


def mixed_precision() -> Any:
    kind = {"dtype": "mixed_float16"}
    body = [layers.Conv2D(8, 3, activation="relu", **kind), layers.DepthwiseConv2D(3, **kind)]
    head = [layers.BatchNormalization(**kind), layers.AveragePooling2D(2, **kind), layers.GlobalMaxPooling2D(**kind)]
    return keras.Sequential([*body, *head, layers.Dense(4, **kind), layers.Softmax(dtype="float32")])


def suppressed(corners: Any, scores: Any) -> Any:
    boxes = tf.concat([corners, corners + 1], -1)[:, :, None]
    return list(tf.image.combined_non_max_suppression(boxes, scores, 5, 12, score_threshold=0.5, clip_boxes=False))


def cropped(x: Any, corners: Any) -> Any:
    boxes = tf.concat([tf.sigmoid(corners[0]) / 2, 0.6 + tf.sigmoid(corners[1]) / 2], -1)
    return tf.image.crop_and_resize(x, boxes, [0, 1, 1, 0, 1], (7, 9))


def round_trip(x: Any) -> Any:
    return tf.signal.inverse_stft(tf.signal.stft(x, 256, 128) * 0.5, 256, 128)


def collatz(start: Any) -> Any:
    """A loop of unknown length, as a decoder has."""

    def step(x: Any, seen: Any) -> Any:
        return tf.where(x % 2 == 0, x // 2, 3 * x + 1), seen.write(seen.size(), x)

    seen = tf.TensorArray(tf.int32, 0, dynamic_size=True)
    return tf.while_loop(lambda x, _: x > 1, step, (start[0] + 2, seen))[1].stack()


def parts(z: Any) -> Any:
    return tf.stack([tf.math.real(z), tf.math.imag(z)])


def greedy_labels(x: Any) -> Any:
    (decoded,), _ = tf.nn.ctc_greedy_decoder(tf.transpose(x, (1, 0, 2)), [12, 9])
    return tf.sparse.to_dense(decoded, -1)


def programs() -> dict[str, Program]:
    return {
        "dense": (layers.Dense(48, "gelu"), STEPS),
        "einsum-dense": (layers.EinsumDense("abc,cde->abde", (12, 4, 8), bias_axes="de"), STEPS),
        "conv1d-causal": (layers.Conv1D(24, 3, padding="causal", dilation_rate=2), STEPS),
        "conv2d-dilated": (layers.Conv2D(16, 3, padding="same", dilation_rate=2), PICTURE),
        "conv2d-groups": (layers.Conv2D(16, 3, groups=4), PICTURE),
        "conv3d": (layers.Conv3D(8, 3, padding="same"), VIDEO),
        "separable-conv1d": (layers.SeparableConv1D(16, 3), STEPS),
        "separable-conv2d": (layers.SeparableConv2D(16, 3, depth_multiplier=2), PICTURE),
        "conv1d-transpose": (layers.Conv1DTranspose(16, 4, 2), STEPS),
        "conv2d-transpose": (layers.Conv2DTranspose(8, 3, 2, "same"), PICTURE),
        "conv3d-transpose": (layers.Conv3DTranspose(4, 2, 2), VIDEO),
        "max-pool3d": (layers.MaxPooling3D(3, 2, "same"), VIDEO),
        "average-pool3d": (layers.AveragePooling3D(3, 2, "same"), VIDEO),
        "global-pool3d": (layers.GlobalAveragePooling3D(), VIDEO),
        "upsampling2d": (layers.UpSampling2D(2, interpolation="bilinear"), PICTURE),
        "upsampling3d": (layers.UpSampling3D(2), VIDEO),
        "zero-padding3d": (layers.ZeroPadding3D(1), VIDEO),
        "cropping3d": (layers.Cropping3D(2), VIDEO),
        "resizing-bicubic": (layers.Resizing(48, 40, "bicubic"), PICTURE),
        "center-crop": (layers.CenterCrop(20, 24), PICTURE),
        "batch-norm": (layers.BatchNormalization(), VIDEO),
        "layer-norm": (layers.LayerNormalization(), STEPS),
        "group-norm": (layers.GroupNormalization(4), PICTURE),
        "unit-norm": (layers.UnitNormalization(), STEPS),
        "mixed-precision": (mixed_precision(), PICTURE),
        "lstm": (layers.LSTM(24, return_sequences=True), STEPS),
        "lstm-fixed": (layers.LSTM(24, return_state=True), STEPS),
        "lstm-masked": (masked(layers.LSTM(24)), WORDS),
        "gru": (layers.GRU(24, go_backwards=True), STEPS),
        "gru-fixed": (layers.GRU(24, return_sequences=True), STEPS),
        "simple-rnn": (layers.SimpleRNN(24, return_sequences=True), STEPS),
        "bidirectional-masked": (masked(layers.Bidirectional(layers.GRU(16, return_sequences=True))), WORDS),
        "conv-lstm": (layers.ConvLSTM2D(4, 3), VIDEO),
        "time-distributed": (layers.TimeDistributed(layers.Conv2D(4, 3)), VIDEO),
        "attention": (layers.Attention(use_scale=True), STEPS, STEPS),
        "additive-attention": (layers.AdditiveAttention(), STEPS, STEPS),
        "dot": (layers.Dot(2, normalize=True), STEPS, STEPS),
        "repeat-vector": (layers.RepeatVector(5), TABLE),
        "category-encoding": (layers.CategoryEncoding(4, "multi_hot"), WORDS),
        "discretization": (layers.Discretization([-1.0, 0.0, 0.5]), TABLE),
        "mel-spectrogram": (layers.MelSpectrogram(400, 160, 400, num_mel_bins=40), SOUND),
        "selu": (layers.Activation("selu"), TABLE),
        "softplus": (layers.Activation("softplus"), TABLE),
        "softsign": (layers.Activation("softsign"), TABLE),
        "mish": (layers.Activation("mish"), TABLE),
        "erf": (Call(ops.erf), TABLE),
        "trigonometry": (Call(lambda x: ops.arctan(x) + ops.tan(x / 9)), TABLE),
        "hyperbolic": (Call(lambda x: ops.sinh(x) + ops.cosh(x / 2)), TABLE),
        "is-finite": (Call(lambda x: ops.where(ops.isfinite(ops.log(x)), x, ops.cast(ops.isnan(x), "float32"))), TABLE),
        "divide-no-nan": (Call(lambda x: ops.divide_no_nan(x, ops.round(x))), TABLE),
        "clip": (Call(lambda x, y: ops.clip(x, -ops.abs(y), 1.0)), TABLE, TABLE),
        "sort": (Call(lambda x: [ops.sort(x), ops.argsort(x)]), TABLE),
        "cumprod": (Call(lambda x: ops.cumprod(1 + x / 20, 1)), TABLE),
        "roll": (Call(lambda x: ops.roll(x, 3, 1)), TABLE),
        "triangle": (Call(lambda x: tf.linalg.band_part(x, -1, 0)), TABLE),
        "diagonal": (Call(tf.linalg.diag_part), STEPS),
        "take-along-axis": (Call(lambda x, i: ops.take_along_axis(x, i, 1)), TABLE, Indices((64, 5), 96)),
        "scatter-update": (Call(tf.tensor_scatter_nd_update), TABLE, Indices((9, 1), 64, distinct=True), (9, 96)),
        "scatter-max": (Call(tf.tensor_scatter_nd_max), TABLE, Indices((30, 1), 9), (30, 96)),
        "boolean-mask": (Call(lambda x: tf.boolean_mask(x, x[:, 0] > 0)), TABLE),
        "slice-rank6": (Call(lambda x: x[:, 1:, ::2, :, ::-1, 1]), (2, 3, 4, 5, 6, 4)),
        "map-fn": (Call(lambda x: tf.map_fn(tf.image.per_image_standardization, x)), PICTURE),
        "scan": (Call(lambda x: tf.scan(lambda total, row: 0.5 * total + row, x)), TABLE),
        "growing-array": (Call(collatz), Indices((1,), 50)),
        "patches": (Call(lambda x: ops.image.extract_patches(x, 4, 3)), PICTURE),
        "image-patches": (
            Call(lambda x: tf.image.extract_patches(x, [1, 3, 3, 1], [1, 2, 2, 1], [1, 2, 1, 1], "SAME")),
            PICTURE,
        ),
        "crop-and-resize": (Call(cropped), PICTURE, (2, 5, 2)),
        "combined-nms": (Call(suppressed), (2, 200, 2), (2, 200, 4)),
        "nms": (Call(lambda x: tf.image.non_max_suppression(tf.concat([x, x + 1], 1), x[:, 0], 9)), (200, 2)),
        "rgb-to-hsv": (Call(lambda x: ops.image.rgb_to_hsv(ops.sigmoid(x))), (2, 32, 32, 3)),
        "stft": (Call(lambda x: tf.abs(tf.signal.stft(x, 400, 160, 400))), SOUND),
        "inverse-stft": (Call(round_trip), SOUND),
        "fft": (Call(lambda x, y: parts(tf.signal.ifft(tf.signal.fft(tf.complex(x, y)) * 2))), TABLE, TABLE),
        "fft2": (Call(lambda x, y: list(ops.fft2((x, y)))), STEPS, STEPS),
        "phase": (Call(lambda x: tf.math.angle(tf.math.conj(tf.signal.rfft(x)[:, 1:-1]))), TABLE),
        "dct": (Call(tf.signal.dct), TABLE),
        "ctc-greedy": (Call(greedy_labels), STEPS),
    }


def convert(name: str, layer: Any, inputs: list[Array]) -> tuple[bytes, list[Any]]:
    ports = [
        keras.Input(x.shape[1:], len(x) if "fixed" in name else None, x.dtype.name, name=f"args_{index}")
        for index, x in enumerate(inputs)
    ]
    listed = len(ports) > 1 or isinstance(layer, Call)
    model = keras.Model(ports if listed else ports[0], layer(ports if listed else ports[0]))
    rng = np.random.default_rng(1)  # Fresh biases are zero, which would hide them.
    model.set_weights([weights + rng.uniform(-0.1, 0.1, weights.shape) for weights in model.get_weights()])
    outputs = keras.tree.flatten(model(inputs if listed else inputs[0]))
    return converted(tf.lite.TFLiteConverter.from_keras_model(model)), outputs


if __name__ == "__main__":
    keras.utils.set_random_seed(1)
    generate("keras", programs(), convert)
