"""MediaPipe's bundles of models, and the formats that satu names but does not read."""

import gzip
import io
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image

import satu
from command import identity_model, refusal, running_total_model, satu_command, satu_json, sum_and_difference_model
from described import attach, colour_classifier, described, port

X = np.array([1, 2], np.float32)


def bundle(files, compression=zipfile.ZIP_STORED):
    return attach(b"", files, compression)


def classifier(labels, std):
    return described(colour_classifier(), [port(mean=[0], std=[std])], [port(labels="l.txt")], {"l.txt": labels})


@pytest.fixture
def task(tmp_path):
    inner = b"\0\0" + bundle({"b.tflite": classifier("x\ny\nz", 1)})
    files = {"a.tflite": classifier("red\ngreen\nblue", 255), "notes.binarypb": b"\x08\x01", "inner.task": inner}
    (tmp_path / "bundle.task").write_bytes(bundle(files | {"NO_EXTENSION": sum_and_difference_model()}))
    return tmp_path / "bundle.task"


def test_inspect_lists_the_models(task):
    report = satu_json("inspect", task)
    assert report["format"] == "bundle"
    names = [signature["name"] for signature in report["signatures"]]
    assert names == ["a.tflite", "inner.task/b.tflite", "NO_EXTENSION", "NO_EXTENSION:negate"]


def test_each_model_runs_by_name_with_its_own_metadata(task, tmp_path):
    Image.new("RGB", (4, 4), (0, 255, 0)).save(tmp_path / "green.png")
    words = "run", task, tmp_path / "green.png"
    for flags, expected in [([], ("green", 1)), (["--signature", "inner.task/b.tflite"], ("y", 255))]:
        best = satu_json(*words, *flags)["outputs"][0]["top"][0]
        assert (best["label"], best["score"]) == expected
    assert "this runs a.tflite; --signature chooses another: inner.task/b.tflite" in satu_command(*words).stderr
    assert satu_command(*words, "--signature", "a.tflite").stderr == ""
    assert '"inner.task/b.tflite"' in refusal(*words, "--signature", "b.tflite")


def test_a_model_keeps_its_further_signatures(task):
    model = pickle.loads(pickle.dumps(satu.load(task)))
    assert len(model.metadata("NO_EXTENSION").inputs) == 2
    assert len(model.metadata("NO_EXTENSION:negate").inputs) == 1
    session = model.session(signature="NO_EXTENSION:negate")
    np.testing.assert_array_equal(session.run(np.ones(3, np.float32))[0], [-1, -1, -1])
    with pytest.raises(satu.Error, match="no signature"):
        model.metadata("a.tflite:negate")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("zeros", [0, 2, 4])
@pytest.mark.parametrize("counted", [False, True])
def test_zeros_may_come_first_whether_or_not_offsets_count_them(compression, zeros, counted, tmp_path):
    files = {"m.tflite": identity_model([2])}
    contents = attach(bytes(zeros), files, compression) if counted else bytes(zeros) + bundle(files, compression)
    (tmp_path / "m.task").write_bytes(contents)
    for source in (contents, tmp_path / "m.task"):
        np.testing.assert_array_equal(satu.load(source).session(signature="m.tflite").run(X)[0], X)


def test_models_share_no_variables(tmp_path):
    contents = bundle({"a": running_total_model(), "b": running_total_model()})
    satu.convert(contents, tmp_path / "both.tflite")
    for source in (contents, tmp_path / "both.tflite"):
        session = satu.load(source).session()
        session.run(X)
        np.testing.assert_array_equal(session.run(X)[0], 2 * X)
        session.select("b")
        np.testing.assert_array_equal(session.run(X)[0], X)


def test_the_micro_backend_runs_a_bundle_of_one():
    model = satu.load(bundle({"m.tflite": sum_and_difference_model()}), backends="micro")
    np.testing.assert_array_equal(model.session(signature="m.tflite").run(X, X)[0], 2 * X)
    np.testing.assert_array_equal(model.session(signature="m.tflite:negate").run(np.ones(3, np.float32))[0], [-1] * 3)


def test_a_bundle_is_not_trained():
    with pytest.raises(satu.Error, match="unzip it"):
        satu.Trainer(bundle({"m.tflite": colour_classifier().build()}))


def nested(depth):
    return bundle({"x.task": nested(depth - 1)} if depth > 1 else {"m": identity_model([2])})


BAD_BUNDLES = [
    (lambda: bundle({"notes.txt": b"hello"}), "no metadata/MANIFEST, and no .tflite or .circle model"),
    (lambda: bundle({"m.tflite": identity_model([2])[:60]}), "m.tflite: the file is cut"),
    (lambda: bundle({"m": identity_model([2]), "x.task": b"PK\3\4 and no more"}), "x.task: the zip archive is cut"),
    (lambda: bundle({"m": identity_model([2]), "./m": identity_model([3])}), "two models named m"),
    (lambda: bundle(dict.fromkeys(map(str, range(257)), identity_model([2]))), "limit of 256 models"),
    (lambda: bundle(dict.fromkeys(map(str, range(4097)), b"")), "limit of 4096 files"),
    (lambda: nested(5), "4 levels"),
]


@pytest.mark.parametrize(("make", "message"), BAD_BUNDLES, ids=[message for _, message in BAD_BUNDLES])
def test_a_bad_bundle_is_refused(make, message):
    with pytest.raises(satu.Error, match=message):
        satu.load(make())


# ---- Other formats ----


def tar():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.tflite"))
    return stream.getvalue()


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
FOREIGN = [
    (POINTER, "git lfs pull"),
    (b"\n\n<!DOCTYPE html>\n<html>", "an HTML page"),
    (b"\xef\xbb\xbf<HTML><body>", "an HTML page"),
    (gzip.compress(b"model"), "a gzip archive"),
    (tar(), "a tar archive"),
    (b"\x89HDF\r\n\x1a\n\0\0", "an HDF5 file"),
    (b'\x10\0\0\0\0\0\0\0{"w":{}}', "safetensors"),
    (b"\x08\x01\x12\x80\x01\x0a", "from_saved_model"),
    (b"\x0a\x20\x0a\x01x\x12\x0bPlaceholder", "from_frozen_graph"),
    (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "a PyTorch file"),
    (pickle.dumps(0x1950A86A20F9469CFC6C, 4), "a PyTorch file"),
    (pickle.dumps({"weights": [1]}), "a Python pickle"),
    (bundle({"net/data.pkl": b"", "net/version": b"3"}), "litert_torch.convert"),
    (bundle({"config.json": b"{}", "model.weights.h5": b""}), "a Keras model"),
    (bundle({"net/saved_model.pb": b""}), "from_saved_model"),
    (b"nothing that is known", "lacks the identifier"),
]


@pytest.mark.parametrize(("contents", "message"), FOREIGN, ids=[message for _, message in FOREIGN])
def test_another_format_is_named(contents, message, tmp_path):
    (tmp_path / "model.tflite").write_bytes(contents)
    assert message in refusal("inspect", tmp_path / "model.tflite")
    with pytest.raises(satu.Error, match=message) as caught:
        satu.load(contents)
    assert caught.value.status == satu.Status.INVALID_MODEL


def test_a_folder_is_named_by_what_it_holds(tmp_path):
    (tmp_path / "saved_model.pb").touch()
    assert "from_saved_model" in refusal("inspect", tmp_path)
    (tmp_path / "net.onnx").touch()
    assert "Give the path of a model in it: net.onnx" in refusal("inspect", tmp_path)
    (tmp_path / "net_float32.tflite").touch()
    assert "Give the path of a model in it: net_float32.tflite" in refusal("inspect", tmp_path)


def test_a_pointer_in_a_package_is_named():
    with pytest.raises(satu.Error, match=r"m\.tflite: .* a Git LFS pointer"):
        satu.load(bundle({"metadata/MANIFEST": '{"models": ["m.tflite"]}', "m.tflite": POINTER}))


@pytest.mark.full
def test_the_frameworks_own_files_are_named(tmp_path):
    import keras
    import tensorflow as tf
    import torch

    layer = torch.nn.Linear(2, 2)
    torch.save(layer.state_dict(), tmp_path / "new.pt")
    torch.save(layer.state_dict(), tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    torch.export.save(torch.export.export(layer, (torch.ones(2),)), tmp_path / "program.pt2")
    net = keras.Sequential([keras.Input([2]), keras.layers.Dense(2)])
    net.save(tmp_path / "net.keras")
    net.save(tmp_path / "net.h5")
    tf.saved_model.save(tf.Module(), str(tmp_path / "saved"))
    named = {"new.pt": "PyTorch", "old.pt": "PyTorch", "program.pt2": "PyTorch", "net.keras": "Keras", "net.h5": "HDF5"}
    for name, format in (named | {"saved": "SavedModel", "saved/saved_model.pb": "SavedModel"}).items():
        assert format in refusal("inspect", tmp_path / name).partition(", but ")[2]
