"""A batch gives each sample what it would get alone, whether the batch is substituted or the samples run in turn."""

import numpy as np
import pytest
from train_cases import network, same_bytes, steps_first_attention

import satu
from builder import Model, Tensor, ints
from command import ROOT, satu_json
from gradient_cases import Case
from oracle import assert_same, pick

OTHER_KINDS = ["SUM", "SOFTMAX", "SLICE", "REVERSE", "TILE", "JOIN", "PAD", "GATHER", "MATMUL"]


def alone(data, x, group=1):
    """The outputs of inference, which never sees a batch that the file was not made for."""
    model = satu.load(data)
    return np.concatenate([model.session().run(x[i : i + group])[0] for i in range(0, len(x), group)])


def check_batch(data, x, rng, batch=None, **options):
    wanted = alone(data, x)
    one, many = (satu.Trainer(data, batch_size=size, optimizer="none", **options) for size in (1, batch or len(x)))
    predicted = many.predict(x)[0]
    assert_same(predicted.reshape(wanted.shape), wanted)
    y, losses, gradients = rng.uniform(0, 1, predicted.shape), [], []
    for i in range(len(x)):
        losses.append(one.step(x[i : i + 1], y[i : i + 1]).loss)
        gradients.append(one.gradients)
    assert many.loss == one.loss
    assert many.step(x, y).loss == pytest.approx(np.mean(losses), 1e-4)
    assert many.evaluate(x, y).loss == pytest.approx(np.mean(losses), 1e-4)
    for got, parts in zip(many.gradients, zip(*gradients, strict=True), strict=True):
        np.testing.assert_allclose(got, np.mean(parts, 0), 0, 1e-4 * np.abs(parts).max() + 1e-7)


def runs_in_turn(data, x, folder, *flags):
    (folder / "model").write_bytes(data)
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", satu.Trainer(data, layers=1).predict(x)[0])
    files = ["--x", folder / "x.npy", "--y", folder / "y.npy", "-o", folder / "out"]
    return satu_json("train", folder / "model", *files, "--epochs", 1, *flags)["one_at_a_time"]


@pytest.mark.parametrize("last", [None, "SOFTMAX", "LOG_SOFTMAX", "LOGISTIC"])
@pytest.mark.parametrize(("count", "batch"), [(4, 4), (5, 5), (3, 7)])
def test_steps_first_attention(count, batch, last, rng):
    check_batch(steps_first_attention(last), rng.normal(size=(count, 5, 6)).astype(np.float32), rng, batch)


def rearrange(c, x):
    """A random operator, applied along any axis, the batch's too."""
    shape, rng = list(x.shape), c.rng
    axis = int(rng.integers(len(shape)))

    def resized(size):
        return [*shape[:axis], *size, *shape[axis + 1 :]]

    def at_axis(value, others):
        return ints(*[value if i == axis else other for i, other in enumerate(others)])

    match pick(rng, *["RESHAPE", "TRANSPOSE"] * 2, *OTHER_KINDS):
        case "RESHAPE":
            sizes, left = [], int(np.prod(shape))
            for _ in range(c.size(1, 3)):
                sizes.append(pick(rng, *[size for size in (1, 1, 2, 3, 4) if left % size == 0]))
                left //= sizes[-1]
            return c.op("RESHAPE", x, ints(*sizes, left), shape=[*sizes, left])
        case "TRANSPOSE":
            order = rng.permutation(len(shape))
            return c.op("TRANSPOSE", x, ints(*order), shape=[shape[i] for i in order])
        case "SUM":
            keep = len(shape) == 2 or bool(c.size(0, 1))
            return c.op("SUM", x, ints(axis), shape=resized([1] * keep), keep_dims=keep)
        case "SOFTMAX":
            return c.op("SOFTMAX", x, shape=shape, beta=1.0)
        case "SLICE":
            first = int(rng.integers(shape[axis]))
            size = c.size(1, shape[axis] - first)
            return c.op("SLICE", x, at_axis(first, [0] * len(shape)), at_axis(size, shape), shape=resized([size]))
        case "REVERSE":
            return c.op("REVERSE_V2", x, ints(axis), shape=shape)
        case "TILE":
            return c.op("TILE", x, at_axis(2, [1] * len(shape)), shape=resized([2 * shape[axis]]))
        case "JOIN":
            joined = c.op("CONCATENATION", x, c.op("NEG", x, shape=shape), shape=resized([2 * shape[axis]]), axis=axis)
            return c.model.op("SPLIT", [np.int32(axis), joined], [Tensor(shape), Tensor(shape)], num_splits=2)[1]
        case "PAD":
            margins = np.stack([at_axis(1, [0] * len(shape))] * 2, 1)
            return c.op("PAD", x, margins, shape=resized([shape[axis] + 2]))
        case "GATHER":
            return c.op("GATHER", x, ints(*rng.permutation(shape[axis])), shape=shape, axis=axis)
    left = bool(c.size(0, 1))
    return c.op("BATCH_MATMUL", x, x, shape=[*shape[:-2], *[shape[-1 if left else -2]] * 2], adj_x=left, adj_y=not left)


def test_random_rearrangements(rng):
    for _ in range(400):
        c = Case(rng, False)
        x = c.operand([c.size(2, 4), c.size(2, 4)])
        for _ in range(c.size(1, 4)):
            x = rearrange(c, x)
        x = c.op("RESHAPE", x, ints(1, np.prod(x.shape)), shape=[1, int(np.prod(x.shape))])
        check_batch(c.model.output(x).build(), c.feeds[0], rng, layers=[0], loss="mean_squared_error")


def time_major_layers(rng, open_batch=False):
    """Dense layers on [time, batch, depth], which a true transpose has made."""
    c = Case(rng, False)
    x = c.model.input([1, 4, 3], shape_signature=[-1, 4, 3] if open_batch else None)
    x = c.op("TRANSPOSE", x, ints(1, 0, 2), shape=[4, 1, 3])
    x = c.op("FULLY_CONNECTED", x, c.weights(6, 3), None, shape=[4, 1, 6], keep_num_dims=True)
    x = c.op("FULLY_CONNECTED", c.op("RESHAPE", x, ints(4, 6), shape=[4, 6]), c.weights(2, 6), None, shape=[4, 2])
    x = c.op("MEAN", c.op("RESHAPE", x, ints(4, 1, 2), shape=[4, 1, 2]), ints(0), shape=[1, 2])
    return c.model.output(x).build()


def test_only_what_would_mix_runs_in_turn(tmp_path, rng):
    x = rng.normal(size=(4, 36)).astype(np.float32)
    assert not runs_in_turn(network().build(), x.reshape(4, 6, 6, 1), tmp_path)
    for open_batch in (False, True):
        data = time_major_layers(rng, open_batch)
        check_batch(data, x[:, :12].reshape(4, 4, 3), rng)
        assert not runs_in_turn(data, x[:, :12].reshape(4, 4, 3), tmp_path)
    assert runs_in_turn(steps_first_attention(), x[:, :30].reshape(4, 5, 6), tmp_path)
    digits = ROOT / "examples/demo/digits.tflite"
    np.save(tmp_path / "x.npy", np.zeros((2, 28, 28), np.int8))
    np.save(tmp_path / "y.npy", [0, 1])
    files = ["--x", tmp_path / "x.npy", "--y", tmp_path / "y.npy", "-o", tmp_path / "digits"]
    assert not satu_json("train", digits, "--new-head", *files)["one_at_a_time"]


@pytest.mark.parametrize("make", [time_major_layers, lambda _: steps_first_attention()])
@pytest.mark.parametrize("batch", [4, 5])
def test_cached_features_stay_with_their_samples(make, batch, rng):
    """A batch as long as the sequence makes [time, batch, depth] look as if the batch came first."""
    data = make(rng)
    x = rng.normal(size=(13, *satu.load(data).session().inputs[0].shape[1:]))
    y, phases = rng.normal(size=(13, 2)), set()
    for layers in (1, 2):
        plain, cached = (satu.Trainer(data, batch_size=batch, layers=layers, learning_rate=0.05) for _ in range(2))
        plain.fit(x, y, 3, validation=(x[:6], y[:6]))
        cached.fit(x, y, 3, validation=(x[:6], y[:6]), cache_features=True, progress=lambda p, *_: phases.add(p))
        np.testing.assert_allclose(cached.history, plain.history, 1e-4)
    assert "features" in phases or make is time_major_layers


def test_each_sample_has_fresh_recurrent_cells(rng, tmp_path):
    c = Case(rng, False)
    x = c.op("RESHAPE", c.model.input([1, 4, 3]), ints(4, 1, 3), shape=[4, 1, 3])
    layer = [c.weights(5, 3), c.weights(5, 5), c.weights(5), Tensor([1, 5], variable=True)]
    options = {"time_major": True, "fused_activation_function": "TANH"}
    x = c.op("UNIDIRECTIONAL_SEQUENCE_RNN", x, *layer, shape=[4, 1, 5], **options)
    data = c.model.output(c.op("FULLY_CONNECTED", x, c.weights(2, 20), None, shape=[1, 2])).build()
    x, y = c.weights(4, 4, 3), c.weights(4, 2)
    check_batch(data, x, rng)
    whole, first, second = (satu.Trainer(data, batch_size=3) for _ in range(3))
    whole.fit(x, y, 2)
    first.fit(x, y, 1, checkpoint=tmp_path / "checkpoint")
    second.restore(tmp_path / "checkpoint")
    second.fit(x, y, 2)
    assert same_bytes(second.weights, whole.weights)


@pytest.mark.parametrize("batch", [1, 2, 5, 6])
def test_a_file_for_a_batch_of_two_runs_in_pairs(batch, rng):
    c = Case(rng, False)
    x = c.op("FULLY_CONNECTED", c.model.input([2, 3]), c.weights(3, 3), None, shape=[2, 3])
    x = c.op("TANH", c.op("RESHAPE", x, ints(3, 2), shape=[3, 2]), shape=[3, 2])
    data, x = c.model.output(c.op("RESHAPE", x, ints(2, 3), shape=[2, 3])).build(), c.weights(6, 3)
    assert_same(satu.Trainer(data, batch_size=batch).predict(x)[0], alone(data, x, 2))


def test_an_open_batch_may_mix_on_purpose(rng):
    c = Case(rng, False)
    x = c.model.input([1, 3], shape_signature=[-1, 3])
    x = c.op("FULLY_CONNECTED", x, c.weights(3, 3), None, shape=[1, 3])
    data = c.model.output(c.op("SUB", x, c.op("MEAN", x, ints(0), shape=[3]), shape=[1, 3])).build()
    x = c.weights(4, 3)
    assert_same(satu.Trainer(data, batch_size=4).predict(x)[0], alone(data, x, 4))


def test_the_size_of_the_batch_does_not_reach_a_sample(rng):
    c = Case(rng, False)
    x = c.op("FULLY_CONNECTED", c.model.input([1, 3]), c.weights(2, 3), None, shape=[1, 2])
    sizes = c.op("CAST", c.op("SHAPE", x, shape=[2], dtype="int32", out_type="INT32"), shape=[2])
    check_batch(c.model.output(c.op("DIV", x, sizes, shape=[1, 2])).build(), c.weights(4, 3), rng)


def test_a_variable_that_would_link_samples_is_refused():
    model = Model()
    handle = model.op("VAR_HANDLE", [], Tensor([], "resource"), container="", shared_name="last")
    x = model.input([1, 2])
    model.op("ASSIGN_VARIABLE", [handle, x], [])
    model.output(model.op("FULLY_CONNECTED", [x, np.ones((2, 2), np.float32), None], Tensor([1, 2])))
    with pytest.raises(satu.Error, match=r"ASSIGN_VARIABLE.*carry over"):
        satu.Trainer(model.build())


def test_too_many_copies_are_refused():
    with pytest.raises(satu.Error, match=r"one at a time, in batches of at most \d+"):
        satu.Trainer(steps_first_attention(), batch_size=100_000)
