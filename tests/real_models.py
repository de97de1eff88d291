"""The folder of other people's models, each with inputs and the outputs that it should give."""

import json

import numpy as np
import pytest

from command import DATA

FOLDER = DATA / "models"
INDEX = json.loads((FOLDER / "index.json").read_text()) if FOLDER.is_dir() else []
MATCHING = [entry for entry in INDEX if entry["expect"] == "match"]
REQUANTIZES_FLOATS = {"mlperf-kws-float"}


def each(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry["name"])


def model_path(entry):
    return FOLDER / entry["name"] / entry["file"]


def numbered(folder, stem):
    return [folder / f"{stem}_{i}.npy" for i in range(len(list(folder.glob(f"{stem}_*.npy"))))]


def arrays(folder, stem):
    return [np.load(path) for path in numbered(folder, stem)]


def check_outputs(entry, outputs, stream=False):
    expected = arrays(FOLDER / entry["name"] / ("stream" if stream else ""), "expected")
    spreads = (entry["stream"] if stream else entry)["spread"]["max"]
    assert expected
    for got, want, spread in zip(outputs, expected, spreads, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind != "f":
            np.testing.assert_array_equal(got, want)
            continue
        tolerance = 1e-4 * np.abs(want).max()
        if entry["name"] in REQUANTIZES_FLOATS:
            tolerance = max(tolerance, 2 * spread)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance)


def check_model(entry, model):
    folder = FOLDER / entry["name"]
    session = model.session()
    check_outputs(entry, session.run(*arrays(folder, "input")))
    if "stream" in entry:
        session.reset()
        steps = [session.run(*inputs) for inputs in zip(*arrays(folder / "stream", "input"), strict=True)]
        check_outputs(entry, [np.stack(outputs) for outputs in zip(*steps, strict=True)], stream=True)
