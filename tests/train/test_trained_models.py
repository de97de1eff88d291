"""Exported models: their format, their metadata, a new head, and LiteRT's reading of them."""

import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as tflite
from train_cases import network, same_bytes, samples

import satu
from builder import Model, Tensor, constant
from command import ROOT
from described import described, port
from graphs import variable
from oracle import assert_same, run_litert

X, Y = samples(12)


def exported(trainer, folder, **options):
    trainer.export(folder / "out", **options)
    return (folder / "out").read_bytes()


def check_predictions(trainer, data, x=X, litert=True):
    session = satu.load(data).session()
    for sample, wanted in zip(x[:3, None], trainer.predict(x)[0][:3, None], strict=True):
        assert_same(session.run(sample)[0], wanted)
        if litert:
            assert_same(run_litert(data, [sample])[0], wanted)


@pytest.mark.parametrize("settings", [False, True])
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("circle", [False, True])
def test_the_format_stays_and_the_predictions_are_the_trainers(circle, external, settings, tmp_path):
    source = network(circle=circle).build(external)
    trainer = satu.Trainer(source, learning_rate=0.05)
    assert settings or exported(trainer, tmp_path) == source
    trainer.fit(X, Y, 3)
    data = exported(trainer, tmp_path, settings=settings)
    assert data[4:8] == source[4:8] and (settings or len(data) == len(source))
    assert same_bytes(satu.Trainer(data).weights, trainer.weights)
    check_predictions(trainer, data, litert=not circle)


@pytest.mark.parametrize("new_head", [None, ["ünï", "b", "c", "d"]])
def test_metadata_and_attached_files_stay(new_head, tmp_path):
    model, files = network(), {"names.txt": "x\ny\nz\n", "extra.bin": bytes(range(256))}
    model.metadata["other"] = b"kept"
    source = described(model, [port("in", mean=[1], std=[2])], [port("out", labels="names.txt")], files, "Tiny")
    trainer = satu.Trainer(source, new_head=new_head)
    trainer.fit(X, Y, 2)
    data = exported(trainer, tmp_path, settings=True)
    metadata, archive = satu.load(data).metadata(), zipfile.ZipFile(io.BytesIO(data))
    assert archive.testzip() is None and archive.read("extra.bin") == files["extra.bin"]
    assert (metadata.name, list(metadata.inputs[0].std)) == ("Tiny", [2])
    assert list(metadata.outputs[0].labels) == (new_head or ["x", "y", "z"])
    root = tflite.ModelT.InitFromPackedBuf(data)
    assert [bytes(root.buffers[entry.buffer].data) for entry in root.metadata if entry.name == b"other"] == [b"kept"]
    assert satu.load(data).session(signature="classify").run(picture=X[:1])["scores"].shape == (
        1,
        len(new_head or "xyz"),
    )
    check_predictions(trainer, data)


def test_stored_settings_are_the_defaults_of_the_next_training(tmp_path):
    settings = {"batch_size": 5, "loss": "sparse_cross_entropy", "reduction": "sum", "learning_rate": 0.25, "layers": 2}
    first = satu.Trainer(network().build(), beta1=0.5, **settings)
    second = satu.Trainer(exported(first, tmp_path, settings=True))
    assert (second.batch_size, second.learning_rate, second.weight_names) == (5, 0.25, first.weight_names)
    assert first.fit(X, Y, 2)[1].loss == second.fit(X, Y, 2)[1].loss
    with pytest.raises(satu.Error, match="can hold only"):
        exported(satu.Trainer(network().build(), loss="mean_absolute_error"), tmp_path, settings=True)
    model = network()
    model.metadata["CIRCLE_TRAINING"] = b"\xff\0\0\0CTR0"
    with pytest.raises(satu.Error, match="CIRCLE_TRAINING metadata is corrupt"):
        satu.Trainer(model.build())


@pytest.mark.parametrize("layers", [None, 1])
def test_weights_that_are_float16_or_shared_get_tensors_of_their_own(layers, tmp_path, rng):
    model, zeros = Model(), constant(np.zeros(4), "float32")
    half = model.op("DEQUANTIZE", [constant(rng.normal(size=(4, 4)), "float16")], Tensor([4, 4]))
    y = model.op("FULLY_CONNECTED", [model.input([1, 4]), half, zeros], Tensor([1, 4]))
    model.output(model.op("FULLY_CONNECTED", [y, half, zeros], Tensor([1, 4])))
    trainer, x = satu.Trainer(model.build(), layers=layers, learning_rate=0.1), rng.normal(size=(8, 4)).astype("f4")
    trainer.fit(x, x, 5)
    assert len(trainer.weights) == (2 if layers else 3)
    check_predictions(trainer, exported(trainer, tmp_path), x)


def test_a_quantized_classifier_gets_a_new_head(tmp_path, rng):
    digits = ROOT / "examples/demo/digits.tflite"
    with pytest.raises(satu.Error, match="new head"):
        satu.Trainer(digits)
    x, y = samples(30, size=28)
    x = (x * 255 - 128).astype(np.int8)
    trainer = satu.Trainer(digits, new_head=["top", "middle", "bottom"])
    assert trainer.fit(x, y, 20, cache_features=True)[-1].accuracy == 1
    assert trainer.weight_names == ["head/weights", "head/bias"]
    check_predictions(trainer, exported(trainer, tmp_path), x)


def test_a_new_head_after_operators_that_importing_removes():
    model = Model()
    for i in range(40):
        variable(model, f"unused {i}")
    y = model.op("FULLY_CONNECTED", [model.input([1, 4]), np.ones((3, 4), np.float32), None], Tensor([1, 3]))
    trainer = satu.Trainer(model.output(y).build(), new_head=["a", "b"])
    assert_same(trainer.predict(np.ones((1, 4), np.float32))[0], np.full((1, 2), 0.5, np.float32))


def test_a_model_may_be_replaced_by_its_own_export(tmp_path):
    (tmp_path / "out").write_bytes(network().build())
    trainer = satu.Trainer(tmp_path / "out", layers=1)
    for epochs in (1, 2):
        trainer.fit(X, Y, epochs)
        check_predictions(trainer, exported(trainer, tmp_path))
