"""Attention and norms as PyTorch, Keras and JAX really export them: right, fused, and wholly on tuned kernels."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from bench.cases import CONVERTER, ROOT

from graphs import COMMAND
from oracle import check, litert, random_data

pytestmark = pytest.mark.full

TOKENS, HEADS, GROUPS = (1, 40, 64), (1, 40, 4, 16), (1, 40, 2, 16)


def keras_networks(keras):
    layers = keras.layers
    x, mask = keras.Input(batch_shape=TOKENS), keras.Input(batch_shape=(1, 40, 40), dtype="bool")
    yield (
        "keras-mask",
        keras.Model(
            [x, mask], layers.LayerNormalization()(layers.MultiHeadAttention(4, 16)(x, x, attention_mask=mask))
        ),
    )
    yield (
        "keras-causal",
        keras.Model(x, layers.RMSNormalization()(layers.GroupQueryAttention(16, 4, 2)(x, x, use_causal_mask=True))),
    )
    picture = keras.Input(batch_shape=(1, 10, 12, 32))
    yield "keras-groups", keras.Model(picture, layers.GroupNormalization(4)(picture))


def jax_functions(jax):
    def by_hand(q, k, v):
        scores = jax.numpy.einsum("bqhd,bkhd->bhqk", q / 4, k)
        weights = jax.nn.softmax(jax.numpy.where(np.tri(40, dtype=bool), scores, np.finfo(np.float32).min))
        return jax.nn.gelu(jax.nn.standardize(jax.numpy.einsum("bhqk,bkhd->bqhd", weights, v)))

    yield "jax-einsum", by_hand, [HEADS] * 3
    yield "jax-groups", lambda *inputs: jax.nn.dot_product_attention(*inputs, is_causal=True), [HEADS, GROUPS, GROUPS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import jax
    import keras
    import tensorflow as tf
    from jax.experimental import jax2tf

    folder = tmp_path_factory.mktemp("exports")
    keras.utils.set_random_seed(1)
    for name, network in keras_networks(keras):
        (folder / f"{name}.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())
    for name, function, shapes in jax_functions(jax):
        traced = tf.function(jax2tf.convert(function), list(map(tf.TensorSpec, shapes)), autograph=False)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()], traced)
        (folder / f"{name}.tflite").write_bytes(converter.convert())
    subprocess.run(["make", "converters"], cwd=ROOT, check=True)
    subprocess.run([CONVERTER, Path(__file__).with_name("torch_exports.py"), folder], check=True)
    return folder


@pytest.mark.parametrize(
    ("name", "attentions", "norms"),
    [
        ("llama", 1, 3),
        ("gpt2", 1, 3),
        ("torch-layer", 1, 0),
        ("odml", 1, 0),
        ("torch-groups", 0, 1),
        ("keras-mask", 1, 1),
        ("keras-causal", 1, 1),
        ("keras-groups", 0, 0),  # Its groups are not rows, so each operator has a step.
        ("jax-einsum", 1, 1),
        ("jax-groups", 1, 0),
    ],
)
def test_export(folder, name, attentions, norms, rng):
    path = folder / f"{name}.tflite"
    check(path, [random_data(rng, port["shape"], port["dtype"]) for port in litert(path).get_input_details()])
    steps = json.loads(subprocess.check_output([COMMAND, "profile", path, "--json", "--runs", "1"]))["steps"]
    kernels = [step["kernel"] if step["tuned"] else step["operators"] for step in steps]
    assert (kernels.count("attention"), kernels.count("norm")) == (attentions, norms), kernels
    assert all(step["tuned"] for step in steps), kernels
