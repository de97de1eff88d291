"""No output of a command destroys other data, however the paths are spelled."""

import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from command import BUILD, ROOT, identity_model, satu_command

TRAIN = "train learner --x x.npy --y y.npy --epochs 1"
MASK = "run mask photo.png --std 255"


def files_under(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/released/training/model.tflite", "learner")
    shutil.copy(ROOT / "tests/released/training/x.npy", "x.npy")
    np.save("y.npy", np.arange(len(np.load("x.npy"))) % 3)
    Path("model").write_bytes(identity_model([2]))
    Path("mask").write_bytes(identity_model([1, 48, 48, 1]))
    Path("raw").write_bytes(bytes(8))
    Path("labels.txt").write_text("a\nb\nc\n")
    Image.new("L", (48, 48), 200).save("photo.png")
    Path("sample").write_bytes(np.load("x.npy")[0].tobytes())
    os.symlink("learner", "link.html")
    os.mkdir("arrays")
    np.save("arrays/output_0.npy", np.ones(2, np.float32))
    shutil.copytree(ROOT / "tests/released/package", "package")
    os.link("raw", "hard")
    os.link("labels.txt", "hard.svg")
    os.symlink("raw", "soft")
    os.symlink("new", "ahead")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run model raw --trace ./raw", "also the input raw"),
        ("run model x=raw --trace hard", "also the input raw"),
        ("run model raw --trace soft", "also the input raw"),
        ("run model raw --trace model", "also the input model"),
        ("run model raw --trace y.npy", "holds an array"),
        ("run learner sample --labels labels.txt --trace labels.txt", "also the input"),
        ("run model arrays/output_0.npy -o ./arrays", "also the input"),
        ("bench package --runs 1 --trace package/metadata/MANIFEST", "also the input"),
        ("profile model --runs 1 --html link.html", "holds a model"),
        ("profile model --runs 1 --html page.html --trace ./page.html", "also the output page"),
        (f"{MASK} --draw ./photo.png", "also the input photo.png"),
        (f"{MASK} --draw new --trace ahead", "also the output new"),
        (f"{TRAIN} -o y.npy", "also the input y.npy"),
        (f"{TRAIN} -o arrays/output_0.npy", "holds an array"),
        (f"{TRAIN} -o out --checkpoint ./learner", "also the input learner"),
        (f"{TRAIN} -o out --checkpoint model", "holds a model"),
        (f"{TRAIN} -o out --checkpoint labels.txt --restart", "not a checkpoint"),
        (f"{TRAIN} -o new --checkpoint ahead", "also the output new"),
        (f"{TRAIN} -o raw --checkpoint hard", "also the output raw"),
        (f"{TRAIN} -o out.svg --plot ./out.svg", "also the output out.svg"),
        (f"{TRAIN} -o out --new-head --labels labels.txt --plot hard.svg", "also the input labels.txt"),
    ],
)
def test_a_clash_is_refused_and_loses_nothing(command, message):
    before = files_under(".")
    done = subprocess.run([BUILD / "satu", *command.split()], capture_output=True, text=True)
    assert done.returncode in (1, 2) and message in done.stderr
    assert files_under(".").items() >= before.items()


def test_a_trace_without_its_path_spares_the_input():
    before = files_under(".")
    satu_command("run", "model", "--trace", "arrays/output_0.npy", status=1)
    assert files_under(".") == before


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o775])
@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("run model raw --trace out", "out"),
        ("run model raw -o .", "output_0.npy"),
        (f"{TRAIN} -o out", "out"),
        (f"{TRAIN} -o out", "out.checkpoint"),
        ("export-c model -o .", "model.h"),
    ],
)
def test_a_replaced_file_keeps_its_mode_and_link(command, path, mode):
    satu_command(*command.split())
    os.rename(path, "arrays/kept")
    os.symlink("arrays/kept", path)
    os.chmod(path, mode)
    inode = os.stat(path).st_ino
    Path(f"{path}.partial").write_text("mine")
    satu_command(*command.split())
    assert os.readlink(path) == "arrays/kept" and os.stat(path).st_ino != inode
    assert stat.S_IMODE(os.stat(path).st_mode) == mode
    assert Path(f"{path}.partial").read_text() == "mine" and not list(Path().rglob(".*partial"))


def test_a_stray_partial_file_is_never_written_to():
    os.link("raw", ".out.satu-partial")
    satu_command("run", "model", "arrays/output_0.npy", "--trace", "out")
    assert Path("raw").read_bytes() == bytes(8) and not Path(".out.satu-partial").exists()


def test_the_standard_output_is_written_through():
    with open("log", "w") as log:
        subprocess.run([BUILD / "satu", "run", "model", "raw", "--trace", "/dev/stdout"], stdout=log, check=True)
    text = Path("log").read_text()
    assert text.index("{") > 0 and json.loads(text[text.index("{") :])["traceEvents"]


@pytest.mark.parametrize(
    "command",
    [
        "onert_run model --load:raw data --dump:raw ./data",
        "onert_run data.1 --dump:raw data --dump_input:raw data",
        "onert_train learner --load_input:raw sample --load_expected:raw targets --batch_size 1 --epoch 1 --loss 1 "
        "--loss_reduction_type 1 --optimizer 1 --learning_rate 0.1 --num_of_trainable_ops -1 --export_circle ./sample",
    ],
)
def test_the_tools_of_onert_spare_their_inputs(command):
    shutil.copy("raw", "data.0")
    shutil.copy("model", "data.1")
    Path("targets").write_bytes(bytes(12))
    tool, *words = command.split()
    program = next(path for path in BUILD.rglob(tool) if path.is_file())
    done = subprocess.run([program, *words], capture_output=True, text=True)
    assert done.returncode != 0 and "a file of its own" in done.stderr
