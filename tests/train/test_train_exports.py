"""Recurrent layers, dilated convolutions and attention, as converters write them, learn as in their frameworks."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import satu
from command import ROOT

pytestmark = pytest.mark.full

CONVERTER = ROOT / ".venv-convert" / "bin" / "python"
STEPS, RATE = 5, 0.1


def check_three_steps(data, x, y, before, after, folder):
    """The file that is written must give the framework's outputs, which the steps have moved far more."""
    settings = {"optimizer": "sgd", "learning_rate": RATE, "loss": "mean_squared_error"}
    trainer = satu.Trainer(data, batch_size=len(x), input_shapes=[x.shape[1:]], **settings)
    np.testing.assert_allclose(trainer.predict(x)[0], before, 0, 1e-5)
    for _ in range(3):
        trainer.step(x, y)
    trainer.export(folder / "trained.tflite")
    model = satu.load(folder / "trained.tflite")
    group = model.session().inputs[0].shape[0]
    got = np.concatenate([model.session().run(x[i : i + group])[0] for i in range(0, len(x), group)])
    assert np.abs(after - before).max() > 1e-2
    np.testing.assert_allclose(got, after, 0, 2e-5)


def twice(layer):
    return lambda x: layer(layer(x))


def attending(layer, **options):
    return lambda x: x + layer(x, x, **options)


KERAS = {
    "lstm": lambda k: [k.LSTM(4)],
    "gru": lambda k: [k.GRU(4)],
    "rnn": lambda k: [k.SimpleRNN(4)],
    "stacked": lambda k: [k.Conv1D(4, 2), k.LSTM(4, return_sequences=True), k.GRU(3, go_backwards=True)],
    "bidirectional": lambda k: [k.Bidirectional(k.LSTM(3, return_sequences=True)), k.Flatten()],
    "masked": lambda k: [k.Masking(), k.GRU(4, return_sequences=True), k.LSTM(3)],
    "masked-both-ways": lambda k: [k.Masking(), k.Bidirectional(k.GRU(3, return_sequences=True))],
    "shared": lambda k: [twice(k.GRU(3, return_sequences=True)), k.Flatten()],
    "unrolled-lstm": lambda k: [k.LSTM(4, unroll=True)],
    "unrolled-gru": lambda k: [k.GRU(4, unroll=True)],
    "dilated": lambda k: [k.Conv1D(4, 2, dilation_rate=n, padding="causal", activation="tanh") for n in (2, 4)],
    "dilated-2d": lambda k: [
        k.Reshape((STEPS, 3, 1)),
        k.Conv2D(4, 2, dilation_rate=2, padding="same", activation="relu"),
        k.DepthwiseConv2D(2, dilation_rate=(2, 1), padding="same", activation="tanh"),
    ],
    "attention": lambda k: [k.Dense(4, "tanh"), attending(k.MultiHeadAttention(2, 4))],
    "causal-attention": lambda k: [attending(k.MultiHeadAttention(2, 4), use_causal_mask=True)],
}


@pytest.mark.parametrize(
    ("name", "batch", "steps"),
    [(name, batch, STEPS) for name in KERAS for batch in (None, 1, 2)]
    + [("stacked", None, None), ("masked", None, None)],
)
def test_three_steps_follow_keras(name, batch, steps, rng, tmp_path):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    port = result = keras.Input((steps, 3), batch)
    for layer in [*KERAS[name](keras.layers), keras.layers.Dense(2)]:
        result = layer(result)
    model = keras.Model(port, result)
    # A converter drops biases of zero.
    model.set_weights([weights + rng.uniform(-0.1, 0.1, weights.shape) for weights in model.get_weights()])
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    data = converter.convert()
    x = rng.normal(size=(4, STEPS, 3)).astype(np.float32)
    x[1, 3:] = 0  # For the mask.
    before = model(x).numpy()
    y = rng.normal(size=before.shape).astype(np.float32)
    for _ in range(3):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x) - y) ** 2)
        for weights, gradient in zip(
            model.trainable_weights, tape.gradient(loss, model.trainable_weights), strict=True
        ):
            weights.assign_sub(RATE * gradient)
    check_three_steps(data, x, y, before, model(x).numpy(), tmp_path)


@pytest.mark.parametrize("name", ["scan", "attention"])
def test_three_steps_follow_jax(name, rng, tmp_path):
    import jax
    import tensorflow as tf
    from jax import numpy as jnp
    from jax.experimental import jax2tf

    def scan(w, x):
        def step(state, row):
            state = jnp.tanh(row @ w[0] + state @ w[1] + w[2])
            return state, state

        states = jax.lax.scan(step, jnp.zeros((len(x), 4)), x.swapaxes(0, 1))[1]
        return states.swapaxes(0, 1) @ w[3]

    def attention(w, x):
        q, k, v = (jnp.einsum("btd,dhk->bthk", x, matrix) for matrix in w[:3])
        scores = jax.nn.softmax(jnp.einsum("bqhk,bthk->bhqt", q, k) / 2)
        return x + jnp.einsum("bqhk,hkd->bqd", jnp.einsum("bhqt,bthk->bqhk", scores, v), w[3])

    network, shapes = {
        "scan": (scan, [(3, 4), (4, 4), (4,), (4, 2)]),
        "attention": (attention, [(3, 2, 4)] * 3 + [(2, 4, 3)]),
    }[name]
    w = [rng.normal(0, 0.5, shape).astype(np.float32) for shape in shapes]
    x = rng.normal(size=(4, STEPS, 3)).astype(np.float32)
    traced = tf.function(jax2tf.convert(lambda x: network(w, x)), [tf.TensorSpec((1, STEPS, 3))], autograph=False)
    data = tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()], traced).convert()
    before = np.asarray(network(w, x))
    y = rng.normal(size=before.shape).astype(np.float32)
    for _ in range(3):
        gradients = jax.grad(lambda w: jnp.mean((network(w, x) - y) ** 2))(w)
        w = [weights - RATE * gradient for weights, gradient in zip(w, gradients, strict=True)]
    check_three_steps(data, x, y, before, np.asarray(network(w, x)), tmp_path)


@pytest.fixture(scope="module")
def torch_trainings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torch")
    subprocess.run([CONVERTER, Path(__file__).with_name("torch_trainings.py"), folder], check=True)
    return folder


@pytest.mark.skipif(not CONVERTER.exists(), reason="`make converters` has not been run")
@pytest.mark.parametrize(
    "name",
    [f"{kind}{layout}" for kind in ("lstm", "attention", "encoder") for layout in ("", "-steps-first")]
    + ["gru", "rnn", "folded-heads"],
)
def test_three_steps_follow_pytorch(name, torch_trainings, tmp_path):
    data = (torch_trainings / f"{name}.tflite").read_bytes()
    check_three_steps(data, **np.load(torch_trainings / f"{name}.npz"), folder=tmp_path)
