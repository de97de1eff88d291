"""What learns, batches, epochs, and the refusals that change nothing."""

import numpy as np
import pytest
from train_cases import network, same_bytes, samples

import satu
from builder import Model, Tensor, constant, ints
from oracle import assert_same

MODEL = network().build()
X, Y = samples(50)


def test_the_defaults_learn():
    trainer = satu.Trainer(MODEL, batch_size=8)
    history = trainer.fit(X, Y, 40, validation=samples(20, seed=1))
    assert trainer.loss == "categorical_cross_entropy" and trainer.steps == 40 * 7
    assert history[-1].loss < history[0].loss / 3 and history[-1].validation_accuracy == 1
    assert trainer.evaluate(*samples(20, seed=1)) == pytest.approx(history[-1][2:])


@pytest.mark.parametrize(
    ("layers", "learning"),
    [
        (None, "conv depthwise dense"),
        (1, "dense"),
        (2, "depthwise dense"),
        (["d*/bias"], "depthwise dense"),
        ([0], "conv"),
    ],
)
def test_layers_by_count_name_or_index(layers, learning):
    names = satu.Trainer(MODEL, layers=layers).weight_names
    assert names == [f"{layer}/{part}" for layer in learning.split() for part in ("weights", "bias")]


def test_frozen_layers_keep_no_activations():
    model = Model()
    x = model.input([1, 64, 64])
    for _ in range(12):
        x = model.op("FULLY_CONNECTED", [x, np.eye(64, dtype=np.float32), None], Tensor(x.shape), keep_num_dims=True)
    data, layer_bytes = model.output(x).build(), 32 * 64 * 64 * 4
    assert satu.Trainer(data).memory["tensors"] > 13 * layer_bytes
    memory = satu.Trainer(data, layers=1).memory
    assert memory["tensors"] < 7 * layer_bytes
    assert (memory["weights"], memory["optimizer"]) == (12 * 64 * 64 * 4, 2 * 64 * 64 * 4)


def awkward_front():
    """Integer arithmetic and an operator without a gradient, between two float layers."""
    model, rng = Model(), np.random.default_rng(0)
    weights = [rng.normal(0, 0.5, shape).astype(np.float32) for shape in [(8, 4), (2, 8)]]
    y = model.op("FULLY_CONNECTED", [model.input([1, 4]), weights[0], None], Tensor([1, 8]))
    y = model.op("QUANTIZE", [y], Tensor([1, 8], "int8", 0.02))
    y = model.op("FULLY_CONNECTED", [y, constant(np.eye(8), "int8", scale=1.0), None], Tensor([1, 8], "int8", 0.02))
    y = model.op("FLOOR", [model.op("DEQUANTIZE", [y], Tensor([1, 8]))], Tensor([1, 8]))
    return model.output(model.op("FULLY_CONNECTED", [y, weights[1], None], Tensor([1, 2]))).build()


def test_the_frozen_front_may_be_anything(rng):
    with pytest.raises(satu.Error, match=r"operator 4 \(FLOOR\).*no gradient"):
        satu.Trainer(awkward_front())
    trainer, x = satu.Trainer(awkward_front(), layers=1, learning_rate=0.05), rng.normal(size=(64, 4))
    history = trainer.fit(x, np.zeros((64, 2)), 30)
    assert history[-1].loss < history[0].loss / 10


@pytest.mark.parametrize("kind", ["ggml_q4_0", "ggml_q8_0"])
def test_block_quantized_layers_can_only_be_frozen(kind):
    model = Model(circle=True)
    blocks = Tensor([32, 32], kind, data=bytes(32 * (18 if kind == "ggml_q4_0" else 34)))
    x = model.input([1, 32])
    for weights in (np.ones((32, 32), np.float32), blocks, np.ones((32, 32), np.float32)):
        x = model.op("FULLY_CONNECTED", [x, weights, None], Tensor([1, 32]))
    data = model.output(x).build()
    with pytest.raises(satu.Error, match=r"operator 1 \(FULLY_CONNECTED\).*since it is quantized"):
        satu.Trainer(data)
    assert satu.Trainer(data, layers=1).step(np.ones((2, 32)), np.ones((2, 32))).loss == 1


def test_the_frozen_front_may_hold_a_loop(rng):
    model = Model()
    test, body = model.subgraph(), model.subgraph()
    test.output(test.op("LESS", [test.input([], "int32"), np.int32(2)], Tensor([], "bool")))
    test.input([1, 3])
    body.output(body.op("ADD", [body.input([], "int32"), np.int32(1)], Tensor([], "int32")))
    body.output(body.op("MUL", [body.input([1, 3]), np.float32(2)], Tensor([1, 3])))
    results = [Tensor([], "int32"), Tensor([1, 3])]
    model.op("WHILE", [np.int32(0), model.input([1, 3])], results, cond_subgraph_index=1, body_subgraph_index=2)
    model.output(model.op("FULLY_CONNECTED", [results[1], np.zeros((1, 3), np.float32), None], Tensor([1, 1])))
    for cache in (False, True):
        trainer, x = satu.Trainer(model.build(), optimizer="sgd"), rng.normal(size=(40, 3))
        trainer.fit(x, x.sum(1), 30, cache_features=cache)
        np.testing.assert_allclose(trainer.weights[0], [[0.25] * 3], 1e-3)


@pytest.mark.parametrize("batch", [1, 7, 64])
def test_a_batch_of_any_size_gives_each_sample_its_own_result(batch):
    session = satu.load(MODEL).session()
    wanted = np.concatenate([session.run(x[None])[0] for x in X])
    assert_same(satu.Trainer(MODEL, batch_size=batch).predict(X)[0], wanted)


def test_a_reshape_that_loses_the_batch_is_refused():
    model = Model()
    y = model.op("FULLY_CONNECTED", [model.input([2, 3]), np.ones((3, 3), np.float32), None], Tensor([2, 3]))
    with pytest.raises(satu.Error, match=r"output 0 has the shape \[3,2\], but a loss needs the batch of 2 first"):
        satu.Trainer(model.output(model.op("RESHAPE", [y, ints(3, 2)], Tensor([3, 2]))).build())


def test_an_integer_input_that_is_an_output_is_refused():
    model = Model()
    y = model.op("FULLY_CONNECTED", [model.input([2, 3]), np.ones((3, 3), np.float32), None], Tensor([2, 3]))
    with pytest.raises(satu.Error, match="output 1 is int32, but a loss needs float32"):
        satu.Trainer(model.output(y, model.input([2, 3], "int32")).build())


@pytest.mark.parametrize("layers", [None, 1])
def test_cached_features_change_nothing(layers):
    plain, cached = (satu.Trainer(MODEL, batch_size=8, layers=layers) for _ in range(2))
    phases = []
    plain.fit(X, Y, 3, validation=(X[:5], Y[:5]))
    cached.fit(X, Y, 3, validation=(X[:5], Y[:5]), cache_features=True, progress=lambda phase, *_: phases.append(phase))
    assert phases.count("features") == 7
    np.testing.assert_allclose(cached.history, plain.history, 1e-5)


def test_the_seed_alone_decides_the_order():
    runs = [satu.Trainer(MODEL, batch_size=8, threads=2) for _ in range(3)]
    for trainer, seed in zip(runs, [1, 1, 2], strict=True):
        trainer.fit(X, Y, 2, seed=seed)
    assert same_bytes(runs[0].weights, runs[1].weights) and not same_bytes(runs[0].weights, runs[2].weights)


def test_several_inputs_and_outputs(rng):
    model = Model()
    layers = [[model.input([1, 2]), np.zeros((n, 2), np.float32), None] for n in (1, 2)]
    model.output(*(model.op("FULLY_CONNECTED", layer, Tensor([1, len(layer[1])])) for layer in layers))
    trainer, (a, b) = satu.Trainer(model.build(), optimizer="sgd", learning_rate=0.2), rng.normal(size=(2, 64, 2))
    trainer.fit((a, b), (a.sum(1), -b), 50)
    np.testing.assert_allclose(np.concatenate(trainer.weights), [[1, 1], [-1, 0], [0, -1]], atol=1e-3)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X[:4, :5], Y[:4], r"shape \[4, 5, 6, 1\].*\[6, 6, 1\]"),
        (X[:4], np.zeros((4, 2)), r"shape \[4, 2\].*\[3\]"),
        (X[:4], Y[:3], "same number of samples"),
        (X[:4].astype(np.uint8), Y[:4], "float32, not uint8"),
        (X[:4], Y[:4] + 1, "class 3"),
        (X[:4] * [[[[1]]], [[[1]]], [[[np.nan]]], [[[1]]]], Y[:4], "sample 2 has a NaN"),
        (X[:4] * 3e38, np.full((4, 3), 3e38), "the loss is (NaN|infinite)"),
    ],
)
@pytest.mark.parametrize("call", ["step", "fit"])
def test_bad_data_changes_neither_weights_nor_files(x, y, message, call, tmp_path):
    trainer = satu.Trainer(MODEL, batch_size=4)
    trainer.fit(X, Y, checkpoint=tmp_path / "checkpoint")
    before = (tmp_path / "checkpoint").read_bytes()
    with pytest.raises(satu.Error, match=message):
        trainer.step(x, y) if call == "step" else trainer.fit(x, y, 2, checkpoint=tmp_path / "checkpoint")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
    trainer.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == before


def test_weights_that_are_not_finite_are_never_written(tmp_path):
    trainer = satu.Trainer(MODEL, layers=1)
    trainer.weights = [array * np.nan for array in trainer.weights]
    for write in (trainer.save, trainer.export):
        with pytest.raises(satu.Error, match=r"diverged.*dense/weights"):
            write(tmp_path / "file")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": 4}, "only 3 have float weights"),
        ({"layers": ["head*"]}, "matches"),
        ({"layers": [6]}, "operator 6"),
        ({"batch_size": -1}, "batch size"),
        ({"batch_size": 2**31 - 1}, "elements|memory"),
        ({"learning_rate": float("nan")}, "learning rate"),
        ({"momentum": 0.9}, "only for SGD"),
        ({"beta2": 1}, "beta2"),
        ({"backends": "micro"}, "cannot train"),
        ({"loss": "hinge"}, "choices"),
        ({"new_head": ["one"]}, "at least 2"),
        ({"new_head": ["a", "b\nc"]}, "line break"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(satu.Error, match=message):
        satu.Trainer(MODEL, **settings)
