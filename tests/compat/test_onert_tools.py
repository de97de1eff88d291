"""onert_run and onert_train."""

import csv
import os
import re
import subprocess

import h5py
import numpy as np
import pytest
from compat_models import classifier_data, classifier_model, doubling_model, each_real, negation_model, where_model
from nnfw import write_package

import satu
from command import BUILD, identity_model, sum_and_difference_model
from oracle import assert_same, random_data

RULE = "=" * 35 + "\n"
PAIR = np.float32([1, 2])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def tool(name, model, *arguments, status=0, **environment):
    """Returns standard output, or after a failure standard error. Bytes are saved as the model."""
    if isinstance(model, bytes):
        with open("model.circle", "wb") as file:
            file.write(model)
        model = "model.circle"
    command = [BUILD / name, model, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def onert_run(*arguments, **options):
    return tool("onert_run", *arguments, **options)


def save_h5(*arrays):
    with h5py.File("in.h5", "w") as file:
        for index, array in enumerate(arrays):
            file[f"value/{index}"] = array
    return "in.h5"


def load_h5(path="out.h5"):
    with h5py.File(path) as file:
        arrays = [np.asarray(file[f"value/{index}"]) for index in range(len(file["value"]))]
    return [array.astype(array.dtype.newbyteorder("=")) for array in arrays]


def with_numbers_hidden(report):
    return re.sub(r"\d+ kb", "K", re.sub(r"\d+\.\d{3} ms", "T", report))


@each_real(lambda entry: entry["name"].startswith("nnpackage"))
def test_package_with_its_own_test_case(real):
    report = onert_run(real.path, "--load", real.path / "metadata/tc/input.h5", "--dump", "out.h5")
    assert report.startswith(f"Package Filename {real.path}\n")
    for got, want in zip(load_h5(), load_h5(real.path / "metadata/tc/expected.h5"), strict=True):
        assert_same(got, want)


@each_real()
def test_real_model(real):
    onert_run(real.path, "-l", save_h5(*real.arrays("input")), "-d", "out.h5")
    real.check(load_h5())


def test_report(folder):
    times = (
        f"{RULE}MODEL_LOAD   takes T\nPREPARE      takes T\nEXECUTE      takes T\n"
        f"- MEAN     :  T\n- MAX      :  T\n- MIN      :  T\n- GEOMEAN  :  T\n{RULE}"
    )
    assert with_numbers_hidden(onert_run(negation_model([2]), "-r", 3)) == "Model Filename model.circle\n" + times

    report = onert_run(write_package(folder / "a,b", negation_model([2])), "-mp", BACKENDS="ruy;cpu")
    phases = "".join(f"- {name:12} takes K\n" for name in ("MODEL_LOAD", "PREPARE", "EXECUTE", "PEAK"))
    memory = "".join(f"{kind}\n{phases}{RULE}" for kind in ("RSS", "HWM", "PSS"))
    peak = f"Used Peak Memory : K\n- HWM after run  : K\n- HWM before init: K\n{RULE}"
    assert with_numbers_hidden(report).endswith(times + memory + peak)
    (row,) = csv.DictReader((folder / "onert_run-a,b-ruy;cpu.csv").read_text().splitlines())
    assert (len(row), row["Model"], row["Backend"]) == (19, "a,b", "ruy;cpu")
    assert int(row["Peak_HWM"]) >= int(row["ModelLoad_HWM"]) > 0

    lines = re.findall(
        r"^\.\.\. (\w+ \d) takes", onert_run("model.circle", "-v1", "-w1", "-r2", "--t", 1), re.MULTILINE
    )
    assert lines == ["warmup 1", "run 1", "run 2"]
    assert onert_run("--version") == "onert_run (nnfw runtime: v1.31.0)\n"


@pytest.mark.parametrize(
    ("dtype", "stored"),
    [
        ("float32", ">f4"),
        ("int32", "<i4"),
        ("int64", "<i8"),
        ("uint8", "u1"),
        ("int8", "i1"),
        ("int16", "<i2"),
        ("bool", "u1"),
    ],
)
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_hdf5_types(dtype, stored, shape, rng):
    array = random_data(rng, shape, dtype)
    swapped = array.astype(array.dtype.newbyteorder())
    onert_run(identity_model([1], dtype), "--load", save_h5(swapped), "--dump", "out.h5")
    with h5py.File("out.h5") as file:
        assert (file["value/0"].dtype, file["value/0"].shape) == (np.dtype(stored), shape)
        np.testing.assert_array_equal(file["value/0"], array)


def test_raw_files_and_random_inputs(folder):
    content, shapes = sum_and_difference_model(), "[0, [500], 1, [500]]"
    onert_run(content, "--shape_prepare", shapes, "--dump_input:raw", "in", "--dump:raw", "out", "-r2", "--fixed_input")
    a, b, total = (np.fromfile(name, np.float32) for name in ("in.0", "in.1", "out.0"))
    assert 1.7 < a.std() < 2.3
    assert_same(total, a + b)
    onert_run(content, "--shape_run", shapes, "--load:raw", "in", "--dump:raw", "again")
    assert (folder / "again.1").read_bytes() == (a - b).tobytes()
    assert "in.0 has 2000 bytes, but input 0 takes 4" in onert_run(content, "--load:raw", "in", status=255)


def test_signature_floats_and_output_shapes():
    onert_run(
        sum_and_difference_model(),
        "--signature",
        "negate",
        "-l",
        save_h5(PAIR),
        "-d",
        "out.h5",
        "--shape_prepare",
        "h5",
    )
    assert_same(load_h5()[0], -PAIR)
    onert_run(doubling_model([2]), "--force_float", "-l", "in.h5", "-d", "out.h5", "--output_shape", "[0, [2, 1]]")
    assert load_h5()[0].tolist() == [[2], [4]]
    mask = save_h5(np.uint8([1, 0, 1, 1]))
    for flags in ([], ["--output_sizes", "[0, 100]"]):
        onert_run(where_model(), "-l", mask, "-d", "out.h5", *flags)
        assert load_h5()[0].tolist() == [[0], [2], [3]]
    assert "needs 24 bytes" in onert_run(where_model(), "-l", mask, "--output_sizes", "[0, 8]", status=255)


@pytest.mark.parametrize(("form", "suffix"), [("uint8", "q8"), ("int16", "q16"), ("int8_wo", "q8wo"), ("int16_wo", "q16wo")])
def test_quantize(folder, rng, form, suffix):
    content, x = classifier_model(), random_data(rng, [1, 6], low=-2, high=2)
    x.tofile("in.0")
    flags = ["-q", form, "--minmax_runs", 50, "--force_float", "--load:raw", "in", "--dump:raw", "out"]
    onert_run(content, *flags)
    got, (want,) = np.fromfile("out.0", np.float32)[None], satu.load(content).session().run(x)
    assert_same(got, want, tolerance=0.1)
    assert_same(got, satu.load(f"model_quantized_{suffix}.circle").session().run_floats(x)[0])
    onert_run(str(write_package(folder / "net", content)), *flags)
    assert (folder / f"net/net_quantized_{suffix}.circle").exists()


def test_environment(folder):
    onert_run(negation_model([2]), TRACING_MODE="1", NUM_THREADS="1")
    assert "NEG" in (folder / "trace.chrome.json").read_text()
    assert "trix" in onert_run("model.circle", status=255, BACKENDS="trix")


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--quantize", "uint8"], 255, "minmax.bin"),
        (["--quantize", "int4"], 1, "int8_wo"),
        (["-c", "tvn-gen"], 255, "vendor's compiler"),
        (["-r", "2", "-d", "out.h5"], 255, "--fixed_input"),
        (["--load", "absent.h5"], 255, "No such file"),
        (["--load", "model.circle"], 255, "not a whole HDF5 file"),
        (["--load", "in.h5"], 255, "must be float32"),
        (["--dump", "absent/out.h5"], 255, "No such file"),
        (["--dump", "out.h5", "--output_shape", "[0, [3]]"], 255, "--output_shape"),
        (["--signature", "absent"], 255, "no signature"),
        (["--shape_run", "h5"], 1, "--load"),
        (["--shape_run", "[0]"], 1, "a list like"),
        (["--shape_prepare", "[0, [1.5]]"], 1, "a list like"),
        (["--output_sizes", "[1, 4]"], 1, "tensor 1"),
        (["-r", "0"], 1, "--num_runs"),
        (["--absent"], 1, "--absent"),
        (["another.circle"], 1, "one model"),
    ],
)
def test_onert_run_refuses(flags, status, cause):
    save_h5(np.int32([1, 2]))
    assert cause in onert_run(negation_model([2]), *flags, status=status)


# ---- onert_train ----

DATA = ["--load_input:raw", "x", "--load_expected:raw", "y"]
SETTINGS = ["--batch_size", 8, "--learning_rate", 0.05, "--loss", 2, "--loss_reduction_type", 1, "--optimizer", 2]


def onert_train(model, *arguments, samples=200, **options):
    for name, array in zip("xy", classifier_data(samples), strict=True):
        array.tofile(name)
    return tool("onert_train", model, *arguments, **options)


def figures(report, name):
    return [float(text) for text in re.findall(rf" - {name}: \[0\] (\d\.\d{{4}})", report)]


def test_training_report_and_export():
    flags = ["--metric", 0, "--validation_split", 0.2, "--export_circle", "trained.circle", "-m"]
    report = onert_train(classifier_model(), *DATA, *SETTINGS, *flags)
    assert "- loss_info            = {loss = categorical crossentropy, reduction = sum over batch size}\n" in report
    means = "".join(rf" - {a}{b}: \[0\] \S+" for a in ("", "val_") for b in ("loss", "categorical_accuracy"))
    assert re.findall(rf"^Epoch (\d)/5 - time: \d+\.\d{{3}}ms/step{means}$", report, re.MULTILINE) == list("12345")
    assert re.search(rf"EXECUTE      takes \S+ ms\n(- Epoch \d      takes \S+ ms\n){{5}}{RULE}RSS\n", report)
    assert figures(report, "loss")[-1] < figures(report, "loss")[0] / 3

    x, y = (array[160:] for array in classifier_data(200))
    (p,) = satu.load("trained.circle").session().run(x)
    assert figures(report, "val_loss")[-1] == pytest.approx(-np.log(p[y == 1]).mean(), abs=1e-4)
    assert figures(report, "val_categorical_accuracy")[-1] == pytest.approx((p.argmax(1) == y.argmax(1)).mean())


def test_training_resumes_with_the_model_s_own_settings():
    whole = onert_train(classifier_model(), *DATA, *SETTINGS, "--epoch", 3)
    onert_train("model.circle", *DATA, *SETTINGS, "--epoch", 1, "--export_checkpoint", "saved")
    rest = onert_train(
        "model.circle", *DATA, *SETTINGS, "--epoch", 2, "--checkpoint", "saved", "--export_circleplus", "plus"
    )
    assert figures(rest, "loss") == figures(whole, "loss")[1:]
    again = onert_train("plus", *DATA, "--epoch", 1)
    assert again.splitlines()[1:8] == whole.splitlines()[1:8]
    assert figures(again, "loss")[0] < figures(whole, "loss")[0]


def test_onert_train_refuses(folder):
    content = classifier_model()
    assert "--load_expected:raw" in onert_train(content, *DATA[:2], status=1)
    assert "--loss" in onert_train(content, *DATA, "--loss", 3, status=1)
    assert "the loss must be" in onert_train(content, *DATA, status=255)
    assert "7 samples for training" in onert_train(content, *DATA, *SETTINGS, samples=7, status=255)
    assert "2 samples for validation" in onert_train(content, *DATA, *SETTINGS, "--validation_split", 0.01, status=255)
    for size, cause in ((13, "no whole number"), (24, "has 2")):
        (folder / "short").write_bytes(bytes(size))
        assert cause in onert_train(content, *DATA[:3], "short", *SETTINGS, status=255)
