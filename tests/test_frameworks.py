"""Whole networks as Keras and TensorFlow's converter write them, at several sequence lengths, against LiteRT."""

import copy

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as tflite
from ai_edge_litert.interpreter import Interpreter

import satu
from oracle import FLOAT_TOLERANCE, MICRO, assert_same, check_steps, configurations, invoke, litert

pytestmark = pytest.mark.full

VOCABULARY, FEATURES, WIDTH = 300, 40, 48
LENGTHS = [7, 1, 30, 12, 7]


def recurrent(keras, layer):
    x = keras.Input([None, FEATURES], batch_size=1)
    sequence = layer(WIDTH, return_sequences=True)(x)
    return keras.Model(x, [keras.layers.Dense(32)(sequence), layer(WIDTH)(sequence)])


def text_classifier(keras):
    layers = keras.layers
    tokens = keras.Input([None], batch_size=1, dtype="int32")
    x = layers.Conv1D(WIDTH, 3, padding="same", activation="relu")(layers.Embedding(VOCABULARY, FEATURES)(tokens))
    pooled = [layers.GlobalMaxPooling1D()(x), layers.GlobalAveragePooling1D()(x)]
    x = layers.Concatenate()([*pooled, layers.Bidirectional(layers.LSTM(24))(x)])
    return keras.Model(tokens, layers.Dense(8, activation="softmax")(layers.Dense(WIDTH, activation="relu")(x)))


def transformer_encoder(keras):
    layers = keras.layers
    tokens = keras.Input([None], batch_size=1, dtype="int32")
    positions = keras.ops.cumsum(keras.ops.ones_like(tokens), axis=1)
    x = layers.Embedding(VOCABULARY, WIDTH)(tokens) + layers.Embedding(64, WIDTH)(positions)
    visible = keras.ops.expand_dims(keras.ops.not_equal(tokens, 0), 1)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, WIDTH // 4)(x, x, attention_mask=visible))
        x = layers.LayerNormalization()(x + layers.Dense(WIDTH)(layers.Dense(2 * WIDTH, activation="gelu")(x)))
    return keras.Model(tokens, x)


NETWORKS = {
    "lstm": lambda keras: recurrent(keras, keras.layers.LSTM),
    "gru": lambda keras: recurrent(keras, keras.layers.GRU),
    "text_classifier": text_classifier,
    "transformer_encoder": transformer_encoder,
}


def convert(rng, name, dynamic_range):
    import keras
    import tensorflow as tf

    network = NETWORKS[name](keras)
    # Fresh biases are zero, which would hide them.
    network.set_weights([rng.normal(0, 0.2, weights.shape).astype(np.float32) for weights in network.get_weights()])
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if dynamic_range else []
    return bytes(converter.convert())


def random_input(rng, name, length):
    if name in ("lstm", "gru"):
        return rng.normal(size=[1, length, FEATURES]).astype(np.float32)
    tokens = rng.integers(1, VOCABULARY, [1, length], np.int32)
    tokens[:, 1 + 3 * length // 4 :] = 0  # Padding.
    return tokens


def has_int8_weights(model):
    graphs = tflite.ModelT.InitFromPackedBuf(model).subgraphs
    return any(tensor.type == tflite.TensorType.INT8 for graph in graphs for tensor in graph.tensors)


def spread(model, steps, reference):
    """The largest difference between LiteRT's own kernel sets, relative to an output's largest magnitude."""
    with_xnnpack = Interpreter(model_content=model, num_threads=1)
    with_xnnpack.allocate_tensors()
    others = [[invoke(kernels, inputs) for inputs in steps] for kernels in (litert(model, False), with_xnnpack)]
    return max(
        np.ptp(versions, axis=0).max() / np.abs(versions[0]).max()
        for run in zip(reference, *others, strict=True)
        for versions in zip(*run, strict=True)
    )


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("form", ["float32", "dynamic_range"])
def test_converted_network_matches_litert(rng, name, form):
    twin = copy.deepcopy(rng)
    model = convert(rng, name, form == "dynamic_range")
    assert has_int8_weights(model) == (form == "dynamic_range")
    steps = [[random_input(rng, name, length)] for length in LENGTHS]
    interpreter = litert(model)
    expected = [invoke(interpreter, inputs) for inputs in steps]
    tolerance = FLOAT_TOLERANCE if form == "float32" else max(FLOAT_TOLERANCE, 2 * spread(model, steps, expected))
    if (name, form) != ("transformer_encoder", "dynamic_range"):
        check_steps(model, steps, expected, tolerance)
        return
    # The tuned attention of such a model multiplies 16-bit operands, after which later layers round the other way here
    # and there. So it is held to LiteRT's distance from the float original.
    original = litert(convert(twin, name, False))
    exact, theirs = np.hstack([invoke(original, inputs)[0] for inputs in steps]), np.hstack([y for (y,) in expected])
    for configuration in [*configurations(), MICRO]:
        session = satu.load(model, **configuration).session()
        ours = np.hstack([session.run(*inputs)[0] for inputs in steps])
        assert np.linalg.norm(ours - exact) <= 1.05 * np.linalg.norm(theirs - exact), configuration
        if configuration["backends"] != "cpu":
            assert_same(ours, theirs, str(configuration), tolerance)
