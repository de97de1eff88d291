"""Resuming gives the bytes of an unbroken run, and a wrong checkpoint changes nothing."""

import itertools
import struct
import zlib

import numpy as np
import pytest
from train_cases import network, same_bytes, samples

import satu
from command import ROOT
from oracle import assert_same

MODEL = network().build()
RELEASED = ROOT / "tests/released/training"
X, Y = samples(12)


@pytest.mark.parametrize(
    "settings", [{}, {"optimizer": "sgd"}, {"optimizer": "sgd", "momentum": 0.9, "threads": 2}, {"new_head": "abc"}]
)
def test_a_stop_after_any_batch_resumes_to_the_same_bytes(settings, tmp_path):
    path, fit = tmp_path / "checkpoint", {"validation": (X[:7], Y[:7]), "cache_features": "new_head" in settings}
    satu.Trainer(MODEL, batch_size=5, **settings).fit(X, Y, 2, checkpoint=path, **fit)
    wanted = path.read_bytes()
    for stop in range(12):
        calls = itertools.count()
        first, second = (satu.Trainer(MODEL, batch_size=5, **settings) for _ in range(2))
        first.fit(X, Y, 2, checkpoint=path, progress=lambda *_, calls=calls, stop=stop: next(calls) < stop, **fit)
        second.restore(path)
        assert second.steps == first.steps
        second.fit(X, Y, 2, checkpoint=path, **fit)
        assert path.read_bytes() == wanted


def test_an_interrupt_leaves_a_checkpoint(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    trainer, again = (satu.Trainer(MODEL, batch_size=4) for _ in range(2))
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(X, Y, checkpoint=tmp_path / "checkpoint", progress=interrupt)
    again.restore(tmp_path / "checkpoint")
    assert again.steps == 1 and same_bytes(again.weights, trainer.weights)
    for other, message in [({"x": X[:9], "y": Y[:9]}, "12 samples"), ({"x": X, "y": Y, "seed": 1}, "another seed")]:
        with pytest.raises(satu.Error, match=message):
            again.fit(**other)


def refuses(trainer, path, message):
    before = trainer.weights
    with pytest.raises(satu.Error, match=message):
        trainer.restore(path)
    assert same_bytes(trainer.weights, before) and trainer.steps == 0 and not trainer.history


def test_any_damage_is_noticed(tmp_path, rng):
    path, trainer = tmp_path / "checkpoint", satu.Trainer(MODEL)
    satu.Trainer(MODEL).fit(X, Y, checkpoint=path)
    whole = path.read_bytes()
    for at in [*range(20), *rng.integers(20, len(whole), 40), len(whole) - 1]:
        for damaged in (
            whole[:at],
            whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :],
            whole + bytes(at + 1),
        ):
            path.write_bytes(damaged)
            refuses(trainer, path, "corrupt|empty")
    refuses(trainer, tmp_path / "absent", "No such file")


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (network(seed=1).build(), {}, "from another model"),
        (MODEL, {"new_head": "abc"}, "from another model"),
        (MODEL, {"layers": 2}, "other layers"),
        (MODEL, {"optimizer": "sgd"}, "with SGD, not with Adam"),
    ],
    ids=["weights", "head", "layers", "optimizer"],
)
def test_a_checkpoint_of_other_training_is_refused(model, settings, message, tmp_path):
    satu.Trainer(model, **settings).fit(X, Y, checkpoint=tmp_path / "checkpoint")
    refuses(satu.Trainer(MODEL), tmp_path / "checkpoint", message)


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_checkpoint_with_a_new_head_opens_whole(version):
    """It stands after one epoch. `head.npy` has the head's weights after the second."""
    path = RELEASED / f"head-version-{version}.checkpoint"
    assert path.read_bytes()[:12] == struct.pack("<8sI", b"SATUCKPT", version)
    trainer = satu.Trainer(RELEASED / "model.tflite", batch_size=4, new_head="abc")
    trainer.restore(path)
    trainer.fit(np.load(RELEASED / "x.npy"), np.arange(12) % 3, 2)
    assert_same(trainer.weights[0], np.load(RELEASED / "head.npy"))
    with pytest.raises(satu.Error, match="another model"):
        satu.Trainer(RELEASED / "model.tflite", batch_size=4, new_head="abcd").restore(path)


def test_a_released_checkpoint_opens_whole(tmp_path):
    """It stands one batch into the second epoch. `trained.tflite` is what that release had after the third."""
    stored = (RELEASED / "version-1.checkpoint").read_bytes()
    assert stored[:16] == struct.pack("<8sII", b"SATUCKPT", 1, zlib.crc32(stored[16:]))
    trainer = satu.Trainer(RELEASED / "model.tflite", batch_size=4)
    trainer.restore(RELEASED / "version-1.checkpoint")
    assert (trainer.steps, len(trainer.history)) == (4, 1)
    trainer.fit(np.load(RELEASED / "x.npy"), Y, 3)
    released = satu.Trainer(RELEASED / "trained.tflite")
    assert (released.batch_size, released.loss) == (4, "categorical_cross_entropy")
    for got, want in zip(trainer.weights, released.weights, strict=True):
        assert_same(got, want)
