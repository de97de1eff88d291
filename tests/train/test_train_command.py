"""satu train."""

import signal
import subprocess
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from train_cases import network, samples

import satu
from builder import Model, Tensor
from command import BUILD, DATA, ROOT, refusal, satu_command, satu_json
from oracle import run_litert

DIGITS = ROOT / "examples/demo/digits.tflite"
MOBILENET = DATA / "models/mobilenet-v1-025-uint8/model.tflite"
X, Y = samples(60)
TRAIN = ["train", "model.tflite", "--x", "x.npy", "--y", "y.npy", "-o", "out/model.tflite"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.tflite").write_bytes(network().build())
    np.save("x.npy", X)
    np.save("y.npy", Y)
    return tmp_path


def written(folder):
    return {path.name: path.read_bytes() for path in folder.glob("out/*")}


def test_it_trains_as_the_library_does_and_reports(folder):
    lines = satu_command(*TRAIN, "--epochs", 3, "--val-x", "x.npy", "--val-y", "y.npy", "--plot").stdout.splitlines()
    trainer = satu.Trainer("model.tflite")
    last = trainer.fit(X, Y, 3, validation=(X, Y))[-1]
    trainer.export("wanted")
    assert written(folder)["model.tflite"] == (folder / "wanted").read_bytes()
    assert [line.split()[0] for line in lines] == ["data", "learns", "memory", "epoch", "epoch", "epoch", "wrote"]
    assert f"3/3  loss {last.loss:#.4g}  accuracy {last.accuracy:.2%}  validation loss" in lines[5]
    curves = ElementTree.parse("out/model.tflite.svg").findall(".//{*}polyline")
    assert [len(curve.get("points").split()) for curve in curves] == [3] * 4


@pytest.mark.parametrize(
    ("x", "y", "flags"),
    [
        (X.astype(">f8"), Y.astype(np.uint8), []),
        (np.asfortranarray(X[..., 0]), Y[:, None].astype(np.float32), []),
        (X.reshape(60, -1), np.eye(3, dtype=bool)[Y], []),
        (X, Y, ["--loss", "sparse"]),
    ],
)
def test_the_form_of_the_data_does_not_matter(x, y, flags):
    wanted = satu_json(*TRAIN)["epochs"]
    np.save("x.npy", x)
    np.save("y.npy", y)
    assert satu_json(*TRAIN, *flags)["epochs"] == wanted


def test_pixels_are_normalised_on_request():
    pixels = (X * 255).astype(np.uint8)
    np.save("x.npy", pixels / 255)
    wanted = satu_json(*TRAIN)["epochs"][-1]["loss"]
    np.save("x.npy", pixels)
    assert "--std 255" in refusal(*TRAIN)
    assert satu_json(*TRAIN, "--std", 255)["epochs"][-1]["loss"] == pytest.approx(wanted, 1e-5)


def test_the_loss_suits_the_model_and_the_targets(folder):
    wanted = satu_json(*TRAIN)["epochs"]
    (folder / "model.tflite").write_bytes(network(softmax=False).build())
    assert satu_json(*TRAIN)["epochs"] == wanted
    np.save("y.npy", np.eye(3)[Y] * 2)
    result = satu_json(*TRAIN, "--plot", "curves.svg")
    assert (result["loss"], result["epochs"][0]["accuracy"]) == ("mse", None)
    assert len(ElementTree.parse("curves.svg").findall(".//{*}polyline")) == 1

    model = Model()
    y = model.op("FULLY_CONNECTED", [model.input([1, 36]), np.zeros((1, 36), np.float32), None], Tensor([1, 1]))
    (folder / "model.tflite").write_bytes(model.output(model.op("LOGISTIC", [y], Tensor([1, 1]))).build())
    np.save("x.npy", X.reshape(60, -1))
    np.save("y.npy", Y == 0)
    result = satu_json(*TRAIN, "--learning-rate", 0.1, "--val-split", 0.25)
    assert (result["loss"], result["validation_samples"], result["epochs"][-1]["validation_accuracy"]) == (
        "binary",
        15,
        1,
    )


def test_classes_that_come_in_turn_are_not_held_out_whole():
    result = satu_json(*TRAIN, "--val-split", 1 / 3, "--learning-rate", 0.05)
    assert (result["samples"], result["epochs"][-1]["validation_accuracy"]) == (40, 1)


def test_settings_are_stored_and_used_again():
    flags = ["--optimizer", "sgd", "--learning-rate", 0.5, "--batch-size", 7, "--layers", "dense/*", "--epochs", 1]
    satu_command(*TRAIN, *flags, "--store-settings")
    text = satu_command("train", "out/model.tflite", *TRAIN[2:]).stdout
    assert "batches of 7" in text and "111 weights in 1 layer, by SGD at a rate of 0.5" in text


def test_signals_at_any_moment_resume_to_the_same_bytes(folder, rng):
    command = [*TRAIN, "--batch-size", "2", "--threads", "2"]
    endless = [BUILD / "satu", *command, "--epochs", "1000000", "--resume"]
    for number in [signal.SIGINT, signal.SIGTERM, *[signal.SIGKILL] * 6]:
        with subprocess.Popen(endless, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            while not process.stdout.readline().startswith("memory"):
                assert process.poll() is None
            time.sleep(rng.uniform(0, 0.01))
            process.send_signal(number)
            message = process.communicate()[1]
        assert "model.tflite" not in written(folder)
        if number != signal.SIGKILL:
            assert process.returncode == 1 and "--resume to go on" in message and len(written(folder)) == 1
    trainer = satu.Trainer("model.tflite")
    trainer.restore("out/model.tflite.checkpoint")
    command += ["--epochs", len(trainer.history) + 2]
    assert f"at step {trainer.steps}" in satu_command(*command, "--resume").stderr
    resumed = written(folder)
    assert "starting anew" in satu_command(*command).stderr
    assert written(folder) == resumed | {"model.tflite.checkpoint.previous": resumed["model.tflite.checkpoint"]}


def spoil_checkpoint(folder):
    path = folder / "out/model.tflite.checkpoint"
    path.write_bytes(path.read_bytes()[:-1] + b"?")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (spoil_checkpoint, "checksum"),
        (lambda folder: (folder / "model.tflite").write_bytes(network(seed=1).build()), "another model"),
        (lambda _: np.save("x.npy", X[:, :5]), "x.npy: the data has the shape [60,5,6,1]"),
        (lambda _: np.save("x.npy", X[:, 0, :, 0]), "input 0 needs [60,6,6,1]"),
        (lambda _: np.save("x.npy", X[:59]), "x.npy has 59 samples, but y.npy has 60"),
        (lambda _: np.save("y.npy", np.zeros((60, 2))), "output 0 needs [60,3], or class numbers"),
        (lambda _: np.save("y.npy", Y + 1), "sample 2 has the class 3"),
        (lambda _: np.save("y.npy", Y.astype(str)), "real numbers"),
        (
            lambda _: np.save("x.npy", np.where(np.arange(60)[:, None, None, None] == 7, np.nan, X)),
            "sample 7 has a NaN",
        ),
        (lambda _: np.save("y.npy", np.full((60, 3), 3e38)), "the loss is"),
    ],
)
def test_a_failure_changes_no_file(spoil, message, folder):
    satu_command(*TRAIN, "--epochs", 1)
    spoil(folder)
    before = written(folder)
    assert message in satu_command(*TRAIN, "--resume", "--plot", status=1).stderr
    assert written(folder) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data .", "either"),
        ("--loss hinge", "categorical or sparse"),
        ("--learning-rate 0", "positive"),
        ("--momentum 0.9", "--optimizer sgd"),
        ("--layers 0", "from 1"),
        ("--val-split 1", "below 1"),
        ("--val-x x.npy", "go together"),
        ("--plot curves.png", ".svg"),
        ("--checkpoint model.tflite", "of its own"),
        ("--resume --restart", "not both"),
        ("--cache-limit 0", "takes bytes"),
        ("--labels x.npy", "--new-head"),
    ],
)
def test_wrong_usage(flags, message, folder):
    assert message in refusal(*TRAIN, *flags.split(), status=2)
    assert not (folder / "out").exists()


def test_an_output_that_cannot_be_written_is_refused_before_training():
    assert "not a regular file" in refusal(*TRAIN, "-o", ".")


def draw_stripes(folder, rng, count=12):
    for name, (down, across) in {"flat": (1, 0), "slanted": (1, 1), "üpright": (0, 1)}.items():
        (folder / name).mkdir(parents=True)
        for i in range(count):
            y, x = np.mgrid[: rng.integers(60, 90), : rng.integers(60, 90)]
            waves = np.sin((down * y + across * x) / rng.uniform(2, 3) + rng.uniform(0, 6))[..., None] > 0
            pixels = np.where(waves, rng.integers(180, 256, 3), rng.integers(0, 70, 3)).astype(np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{i}.{['png', 'JPG', 'bmp'][i % 3]}")


@pytest.mark.parametrize("model", [DIGITS, MOBILENET], ids=["digits", "mobilenet"])
def test_new_classes_in_one_command(model, folder, rng):
    if not model.exists():
        pytest.skip("the shared models are not here")
    draw_stripes(folder / "data", rng)
    draw_stripes(folder / "unseen", rng, 1)
    (folder / "data/flat/notes.txt").write_text("not a picture")
    (folder / "data/.hidden").mkdir()
    done = satu_command("train", model, "--new-head", "--data", "data/", "--val-split", 0.25, "-o", "own.tflite")
    assert done.stdout.splitlines()[-2].endswith("accuracy 100.00%") and "left out 1 " in done.stderr
    for path in folder.glob("unseen/*/*"):
        assert satu_json("run", "own.tflite", path)["outputs"][0]["top"][0]["label"] == path.parent.name
    session = satu.load("own.tflite").session()
    satu.write_image(session, np.asarray(Image.open(path)))
    picture = session.inputs[0].read()
    np.testing.assert_allclose(run_litert("own.tflite", [picture])[0], session.run(picture)[0], atol=1e-4)

    # Folders now go by the model's labels, so some of them will do.
    (folder / "unseen/flat").rename(folder / "flat")
    assert satu_json("train", "own.tflite", "--data", "unseen", "-o", "more.tflite")["epochs"][0]["accuracy"] == 1


def test_folders_that_do_not_suit_are_named(folder, rng):
    command = ["train", DIGITS, "--new-head", "--data", "data", "-o", "out/model.tflite"]
    assert "No such file" in refusal(*command)
    draw_stripes(folder / "data", rng, 1)
    (folder / "data/more").mkdir()
    assert "data/more: it has no PNG" in refusal(*command)
    (folder / "data/more/cut.png").write_bytes((folder / "data/flat/0.png").read_bytes()[:70])
    assert "cut.png" in satu_command(*command, status=1).stderr
    assert "4 classes, but the model has 3" in refusal("train", "model.tflite", *command[3:])
    assert not written(folder)


def test_a_new_head_for_arrays(folder):
    (folder / "names.txt").write_text("a\nb\nc\nunused\n")
    for flags, labels in [([], ["0", "1", "2"]), (["--labels", "names.txt"], ["a", "b", "c", "unused"])]:
        satu_command(*TRAIN, "--new-head", "--epochs", 1, *flags)
        assert list(satu.load("out/model.tflite").metadata().outputs[0].labels) == labels
