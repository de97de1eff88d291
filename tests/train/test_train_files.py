"""What training writes: checkpoints that are not lost, packages that stay packages, and how pictures were prepared."""

import json
import os
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from train_cases import network, same_bytes, samples

import satu
from builder import Model, Tensor
from command import BUILD, refusal, satu_command, satu_json

MODEL = network().build()
X, Y = samples(24)
DATA = ["--x", "x.npy", "--y", "y.npy"]
PACKAGE = {
    "metadata/MANIFEST": json.dumps(
        {"major-version": "1", "minor-version": "3", "patch-version": "0", "models": ["./nets/a.bin"]}
    ).encode(),
    "nets/a.bin": MODEL,
    "backup/a.txt": b"notes",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model").write_bytes(MODEL)
    np.save("x.npy", X)
    np.save("y.npy", Y)


def interrupted(*arguments):
    command = [BUILD / "satu", "train", "model", *DATA, "-o", "out", "--epochs", "1000000", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while not process.stdout.readline().startswith("epoch"):
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        return process.communicate()[1]


def test_an_unfinished_run_is_not_saved_over():
    interrupted()
    before = Path("out.checkpoint").read_bytes()
    assert "--resume to go on with it, or --restart" in refusal("train", "model", *DATA, "-o", "out")
    assert Path("out.checkpoint").read_bytes() == before
    satu_command("train", "model", *DATA, "-o", "out", "--restart")
    assert Path("out.checkpoint.previous").read_bytes() == before


def test_a_finished_run_can_be_repeated_and_outlives_an_early_stop():
    satu_command("train", "model", *DATA, "-o", "out")
    before = Path("out.checkpoint").read_bytes()
    assert "as it was" in interrupted()
    assert Path("out.checkpoint").read_bytes() == before
    Path("out.checkpoint.previous").write_text("mine")
    assert "in the way" in refusal("train", "model", *DATA, "-o", "out")
    os.remove("out.checkpoint.previous")
    satu_command("train", "model", *DATA, "-o", "out", "--epochs", 2)
    assert Path("out.checkpoint.previous").read_bytes() == before != Path("out.checkpoint").read_bytes()


def test_the_library_keeps_the_checkpoint_of_another_run():
    first = satu.Trainer(MODEL)
    first.fit(X, Y, 3, checkpoint="run")
    first.save("best")
    first.fit(X, Y, 4, checkpoint="run")
    before = Path("run").read_bytes()
    with pytest.raises(satu.Error, match="4 steps of another run"):
        satu.Trainer(MODEL).fit(X, Y, 9, checkpoint="run")
    assert Path("run").read_bytes() == before and not Path("run.previous").exists()
    satu.Trainer(MODEL).fit(X, Y, 2, checkpoint="run", restart=True)
    assert Path("run.previous").read_bytes() == before
    before = Path("run").read_bytes()
    satu.Trainer(MODEL, layers=1).fit(X, Y, 2, checkpoint="run")
    assert Path("run.previous").read_bytes() == before
    for write, path in [(first.save, "model"), (first.export, "run"), (first.export, "x.npy")]:
        with pytest.raises(satu.Error, match="is not replaced"):
            write(path)


@pytest.mark.parametrize("flags", [[], ["--new-head"], ["--layers", 1, "--store-settings"]])
def test_resuming_after_the_input_was_replaced(flags):
    wanted = satu_json("train", "model", *DATA, *flags, "-o", "whole", "--epochs", 6)["epochs"]
    for epochs in (2, 4, 6):
        got = satu_json("train", "model", *DATA, *flags, "-o", "./model", "--epochs", epochs, "--resume")["epochs"]
    assert got == wanted
    assert same_bytes(satu.Trainer("model").weights, satu.Trainer("whole").weights)


def package_files(path):
    if Path(path).is_dir():
        return {str(file.relative_to(path)): file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}
    with zipfile.ZipFile(path) as archive:
        return {name.removeprefix("top/"): archive.read(name) for name in archive.namelist() if name[-1] != "/"}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("output", ["package", "new", "deep/new/", "new.zip", "new.tflite"])
def test_a_package_stays_a_package(zipped, output):
    if zipped:
        with zipfile.ZipFile("package", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("top/nets/", b"")
            for name, data in PACKAGE.items():
                archive.writestr(f"top/{name}", data)
    for name, data in {} if zipped else PACKAGE.items():
        Path("package", name).parent.mkdir(parents=True, exist_ok=True)
        Path("package", name).write_bytes(data)
    satu_command("train", "model", *DATA, "-o", "plain", "--epochs", 2)
    trained = Path("plain").read_bytes()
    for flags in (["--epochs", 1], ["--epochs", 2, "--resume"]):
        satu_command("train", "package", *DATA, "-o", output, *flags)
    if output == "new.tflite":
        assert Path(output).read_bytes() == trained
    else:
        assert package_files(output) == PACKAGE | {"nets/a.bin": trained}
        assert Path(output).is_dir() == (output[-1] == "/" or not (zipped or output == "new.zip"))
    assert same_bytes(satu.Trainer(output).weights, satu.Trainer(trained).weights)
    assert output == "package" or package_files("package") == PACKAGE
    satu_command("train", "package", *DATA, "-o", output)
    assert "is no package" in refusal("train", "package", *DATA, "-o", ".")


def test_arrays_come_from_an_npz():
    wanted = satu_json("train", "model", *DATA, "--val-x", "x.npy", "--val-y", "y.npy", "-o", "out")["epochs"]
    np.savez("all.npz", x=X, y=Y, val_x=X, val_y=Y)
    np.savez("pair.npz", x=X, y=Y)
    for data, val_x, val_y in [("all", "all.npz", "all.npz"), ("all", "pair.npz", "pair.npz:y")]:
        files = ["--x", f"{data}.npz", "--y", f"{data}.npz", "--val-x", val_x, "--val-y", val_y]
        assert satu_json("train", "model", *files, "-o", "out")["epochs"] == wanted
    files = [word for flag in ("--x", "--y", "--val-x", "--val-y") for word in (flag, "pair.npz")]
    assert "val_x" in refusal("train", "model", *files, "-o", "out")

    model = Model()
    layers = [[model.input([1, 2], name=name), np.eye(2, dtype=np.float32), None] for name in "ab"]
    model.output(*(model.op("FULLY_CONNECTED", layer, Tensor([1, 2], name=f"{layer[0].name}2")) for layer in layers))
    Path("two").write_bytes(model.build())
    np.savez("two.npz", b=[[1.0, 2]], a=[[3.0, 4]], a2=[[3.0, 4]], b2=[[1.0, 2]])
    assert satu_json("train", "two", "--x", "two.npz", "--y", "two.npz", "-o", "out")["epochs"][0]["loss"] == 0


def colour_model():
    model = Model()
    x = model.op("MEAN", [model.input([1, 8, 8, 3]), np.array([1, 2], np.int32)], Tensor([1, 3]))
    x = model.op("FULLY_CONNECTED", [x, np.zeros((2, 3), np.float32), None], Tensor([1, 2]))
    return model.output(model.op("SOFTMAX", [x], Tensor([1, 2]), beta=1.0)).build()


def paint(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 10), path.parts[1]).save(path)


@pytest.mark.parametrize("head", [[], ["--new-head"]])
def test_the_model_records_how_its_pictures_were_prepared(head):
    Path("model").write_bytes(colour_model())
    paint("data/red/0.png", "data/blue/0.webp")
    flags = ["--mean", "10,100,200", "--std", 50, "--fit", "letterbox", "--bgr"]
    satu_command("train", "model", *head, "--data", "data", "-o", "out", "--learning-rate", 0.05, *flags)
    satu_command("train", "out", "--data", "data", "-o", "more", "--epochs", 1)
    for model in ("out", "more"):
        plain, told = (satu_json("run", model, "data/red/0.png", *given)["outputs"] for given in ([], flags))
        assert plain == told and plain[0]["top"][0]["index"] == 1


def test_python_states_how_pictures_were_prepared():
    trainer = satu.Trainer(colour_model())
    trainer.describe_input(mean=(1, 2, 3), std=4, fit="letterbox", bgr=True, bars=114)
    trainer.export("out")
    port = satu.load("out").metadata().inputs[0]
    assert (port.mean, port.std, port.fit, port.bgr) == ((1, 2, 3), (4, 4, 4), "letterbox", True)
    assert port.bars == (114, 114, 114)
    with pytest.raises(satu.Error, match="no input 1"):
        trainer.describe_input(1, std=255)


def test_subfolders_count_and_every_bad_picture_is_named():
    Path("model").write_bytes(colour_model())
    paint("data/red/0.png", "data/red/2024/may/1.jpg", "data/blue/only/0.bmp", "data/blue/.cache/0.png")
    os.symlink("..", "data/red/2024/loop")
    os.symlink("../..", "data/red/2024/top")
    command = ["train", "model", "--data", "data", "--std", 255, "-o", "out"]
    assert satu_json(*command)["samples"] == 3
    Path("data/red/empty.jpg").touch()
    Path("data/blue/only/cut.png").write_bytes(Path("data/red/0.png").read_bytes()[:50])
    Path("data/blue/page.png").write_text("<html>")
    message = satu_command(*command, status=1).stderr
    assert all(part in message for part in ("empty.jpg", "cut.png", "page.png", "3 of its 6 pictures"))


@pytest.mark.parametrize("kept", [0, 1, 9, 23, 26, 31])
def test_the_cache_keeps_what_fits(kept):
    record = (36 + 3) * 4
    whole, part = (satu.Trainer(MODEL, batch_size=5, layers=1) for _ in range(2))
    fit, totals = {"validation": (X[:7], Y[:7]), "cache_features": True}, {"features": 0}
    whole.fit(X, Y, 3, **fit)
    part.fit(X, Y, 3, cache_bytes=kept * record + 1, progress=lambda phase, _, n: totals.update({phase: n}), **fit)
    assert totals["features"] == kept
    np.testing.assert_allclose(part.history, whole.history, 1e-5)
    result = satu_json("train", "model", *DATA, "--layers", 1, "--cache-limit", kept * record + 1, "-o", "out")
    assert result["memory_bytes"]["features"] == min(kept, len(X)) * record


def test_folders_that_are_numbers_are_those_classes():
    """In byte order, "10" would come before "2"."""
    model = Model()
    x = model.op(
        "FULLY_CONNECTED",
        [model.input([1, 2, 2, 1]), np.zeros((12, 4), np.float32), np.eye(12, dtype="f4")[10]],
        Tensor([1, 12]),
    )
    Path("model").write_bytes(model.output(model.op("SOFTMAX", [x], Tensor([1, 12]), beta=1.0)).build())
    for number, count in enumerate([1] * 10 + [9, 1]):
        Path(f"data/{number}").mkdir(parents=True)
        for i in range(count):
            Image.new("L", (2, 2)).save(f"data/{number}/{i}.png")
    result = satu_json("train", "model", "--data", "data", "--std", 255, "--epochs", 1, "-o", "out")
    assert result["epochs"][0]["accuracy"] == pytest.approx(9 / 20)
