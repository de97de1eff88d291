"""A model owns what it needs: nothing done to its file changes an answer, and its weights are in memory once."""

import gc
import os
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import satu
from builder import Model, Tensor, constant, ints
from graphs import SAME, apply, floats
from oracle import assert_same
from satu.lite import Interpreter

CHANNELS = 160
CHANGED = "overwritten after it was opened"


def network(seed, weights="float32", side=16, layers=2):
    """Convolutions whose tile would change with the picture's size, and a table that each run reads."""
    rng, model = np.random.default_rng(seed), Model()
    x = model.input([1, side, side, CHANNELS])
    for _ in range(layers):
        real = floats(rng, CHANNELS, 3, 3, CHANNELS) / 20
        stored = constant(np.round(real * 2000), "int8", scale=1 / 2000) if weights == "int8" else np.float16(real)
        w = real if weights == "float32" else model.op("DEQUANTIZE", [stored], Tensor(real.shape))
        x = apply(model, "CONV_2D", x, w, floats(rng, CHANNELS), **SAME)
    row = model.op("GATHER", [floats(rng, 1800, CHANNELS), model.input([1], "int32")], Tensor([1, CHANNELS]))
    return model.output(apply(model, "ADD", x, row)).build()


def inputs(side=16):
    return floats(np.random.default_rng(side), 1, side, side, CHANNELS), ints(1700)


def answer(data, side=16):
    return satu.load(data).session().run(*inputs(side))[0]


def overwrite(path):
    """As `cp -p` does, so that neither the size nor the time tells."""
    before = path.stat()
    path.write_bytes(network(1, *re.findall(r"int8|float16", path.name)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(path):
    path.write_bytes(b"")


def replace(path):
    path.with_suffix(".new").write_bytes(network(1))
    path.with_suffix(".new").replace(path)


@pytest.fixture(params=["float32", "float16", "int8"])
def saved(request, tmp_path):
    path = tmp_path / f"{request.param}.tflite"
    path.write_bytes(data := network(0, request.param))
    return path, data


each_harm = pytest.mark.parametrize("harm", [overwrite, truncate])


@each_harm
@pytest.mark.parametrize("backends", ["cpu", "reference", "micro"])
def test_a_file_that_changes_after_opening_leaves_the_old_answer(saved, harm, backends):
    path, data = saved
    model = satu.load(path, backends=backends)
    harm(path)
    for _ in range(2):
        assert_same(model.session().run(*inputs())[0], answer(data))


@each_harm
def test_weights_that_are_needed_again_come_from_the_old_file_or_not_at_all(saved, harm):
    path, data = saved
    session = satu.load(path).session()
    harm(path)
    for side in (12, 23, 40, 96):  # One packed form serves them all.
        assert_same(session.run(*inputs(side))[0], answer(data, side))
    with pytest.raises(satu.Error, match=CHANGED):
        session.run(*inputs(1))  # One pixel takes the plain form.
    assert_same(session.run(*inputs())[0], answer(data))
    path.write_bytes(data)
    assert_same(session.run(*inputs(1))[0], answer(data, 1))


@pytest.mark.parametrize("change", [replace, os.remove, os.utime])
def test_replacing_deleting_or_touching_the_file_does_no_harm(saved, change):
    path, data = saved
    model = satu.load(path)
    session = model.session()
    change(path)
    assert_same(session.run(*inputs(1))[0], answer(data, 1))
    assert_same(pickle.loads(pickle.dumps(model)).session().run(*inputs())[0], answer(data))


@each_harm
def test_a_pickle_holds_the_old_model_or_fails(saved, harm):
    path, _ = saved
    model = satu.load(path)
    model.session()
    harm(path)
    with pytest.raises(satu.Error, match=CHANGED):
        pickle.dumps(model)


@each_harm
def test_a_package_folder_is_owned_too(tmp_path, harm):
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/MANIFEST").write_text('{"models": ["m.tflite"], "model-types": ["tflite"]}')
    (tmp_path / "m.tflite").write_bytes(data := network(0))
    model = satu.load(tmp_path)
    harm(tmp_path / "m.tflite")
    shutil.rmtree(tmp_path / "metadata")
    assert_same(model.session().run(*inputs())[0], answer(data))


@each_harm
def test_litert_s_interpreter_runs_the_file_that_it_was_given(saved, harm):
    path, data = saved
    interpreter = Interpreter(str(path))
    harm(path)
    interpreter.allocate_tensors()
    for detail, array in zip(interpreter.get_input_details(), inputs(), strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    assert_same(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), answer(data))


def test_unloaded_weights_can_be_read_watched_and_packed_by_several_threads(saved):
    path, data = saved
    interpreter, original = Interpreter(str(path)), Interpreter(model_content=data)
    interpreter.allocate_tensors()
    filters = [detail["index"] for detail in interpreter.get_tensor_details() if len(detail["shape"]) == 4]
    assert_same(interpreter.get_tensor(filters[1]), original.get_tensor(filters[1]), tolerance=0)

    model = satu.load(path)
    model.session()

    def run(side):
        session = model.session()
        with session.watch(all=side == 3):
            return session.run(*inputs(side))[0]

    with ThreadPoolExecutor(4) as pool:
        for side, got in zip(sides := [1, 3, 24, 1, 2, 3], pool.map(run, sides), strict=True):
            assert_same(got, answer(data, side))


def test_an_outlier_brings_the_plain_weights_back(saved):
    path, data = saved
    x, row = inputs()
    x[0, 0, 0, 0] = np.nan
    (got,) = satu.load(path).session().run(x, row)
    assert_same(got, satu.load(data, backends="reference").session().run(x, row)[0])


MEASURE = """
import re, sys, satu
def resident():
    return int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = resident()
session = satu.load(sys.argv[1]).session()
print(resident() - before)
"""


@pytest.mark.parametrize("weights", ["float32", "float16", "int8"])
def test_weights_are_in_memory_once(tmp_path, weights):
    """One pixel, so that the packed form is as large as the float weights."""
    (path := tmp_path / "model.tflite").write_bytes(network(0, weights, side=1, layers=40))
    plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    package = {"PYTHONPATH": str(Path(__file__).parents[1] / "build/python")}
    grown = int(subprocess.check_output([sys.executable, "-c", MEASURE, path], env=plain | package))
    assert grown < 1.25 * 40 * 9 * CHANNELS**2 * 4


def test_a_large_file_of_another_kind_is_refused_unread(tmp_path):
    with open(tmp_path / "film", "wb") as film:
        film.truncate(1 << 40)
    with pytest.raises(satu.Error, match=r"not a \.tflite or \.circle model"):
        satu.load(tmp_path / "film")


def test_closing_a_model_closes_its_file(saved):
    gc.collect()
    before = os.listdir("/proc/self/fd")
    satu.load(saved[0]).session()
    gc.collect()
    assert os.listdir("/proc/self/fd") == before
