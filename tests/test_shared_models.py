"""Other people's models give their expected outputs on every backend, kernel set and thread count."""

import platform
import shutil

import numpy as np
import pytest

import satu
from command import identity_model, refusal, satu_command, satu_json, saved_outputs
from oracle import invoke, litert, rewritten
from real_models import FOLDER, INDEX, MATCHING, arrays, check_model, check_outputs, each, model_path, numbered
from shuffled import shuffled, steps_of

ARM_KERNEL_SETS = ["portable", "neon", "neon-a72", "dotprod", "i8mm"]
KERNEL_SETS = ["portable", "avx2", "avxvnni", "avx512"] if platform.machine() == "x86_64" else ARM_KERNEL_SETS


@each(MATCHING)
@pytest.mark.parametrize("threads", [1, 2])
def test_reference_backend(entry, threads):
    check_model(entry, satu.load(model_path(entry), threads, "reference"))


@each(MATCHING)
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("isa", KERNEL_SETS)
def test_cpu_backend(entry, isa, threads):
    if satu.load(identity_model([1]), isa=isa).isa != isa:
        pytest.skip(f"this CPU lacks {isa}")
    check_model(entry, satu.load(model_path(entry), threads, "cpu", isa=isa))


@each([entry for entry in MATCHING if model_path(entry).is_dir()])
@pytest.mark.parametrize("inside", [".", "package"], ids=["at-the-top", "in-a-folder"])
def test_zipped_package(entry, inside, tmp_path):
    root = model_path(entry) if inside == "." else model_path(entry).parent
    archive = shutil.make_archive(tmp_path / "package", "zip", root, inside)
    check_model(entry, satu.load(archive))
    with open(archive, "rb") as file:
        check_model(entry, satu.load(file.read()))


def litert_opens(path):
    try:
        litert(path)
    except (ValueError, RuntimeError):
        return False
    return True


@each(MATCHING)
@pytest.mark.parametrize("suffix", [".tflite", ".circle"])
def test_rewritten(entry, suffix):
    path = model_path(entry)
    copy = rewritten(path, suffix)
    check_model(entry, satu.load(copy))
    if path.is_file():
        assert rewritten(copy) == copy
    if suffix == path.suffix == ".tflite" and litert_opens(path):
        inputs = arrays(FOLDER / entry["name"], "input")
        for got, want in zip(invoke(litert(copy), inputs), invoke(litert(path), inputs), strict=True):
            np.testing.assert_array_equal(got, want)


@each([entry for entry in MATCHING if model_path(entry).is_file()])
def test_the_order_of_operators_changes_no_step(entry, rng):
    original = model_path(entry).read_bytes()
    for _ in range(2):
        assert steps_of(shuffled(original, rng)) == steps_of(original)


@each(MATCHING)
def test_command_line(entry, tmp_path):
    folder = FOLDER / entry["name"]
    assert satu_json("inspect", model_path(entry))["blockers"] == []
    satu_command("run", model_path(entry), *numbered(folder, "input"), "-o", tmp_path)
    check_outputs(entry, saved_outputs(tmp_path))
    if "stream" in entry:
        satu_command("run", model_path(entry), *numbered(folder / "stream", "input"), "--steps", "-o", tmp_path)
        check_outputs(entry, saved_outputs(tmp_path), stream=True)


@each([entry for entry in INDEX if entry["expect"] == "refuse"])
def test_model_for_an_accelerator_is_refused(entry):
    with pytest.raises(satu.Error, match="ethos-u") as caught:
        satu.load(model_path(entry))
    assert caught.value.status == satu.Status.UNSUPPORTED
    assert "ethos-u" in refusal("run", model_path(entry), *numbered(FOLDER / entry["name"], "input"))
    assert "ethos-u" in satu_json("inspect", model_path(entry), status=1)["blockers"][0]
