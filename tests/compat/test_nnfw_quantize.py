"""Quantizing through onert's C interface."""

import struct
from pathlib import Path

import numpy as np
import pytest
from compat_models import classifier_data, classifier_model
from nnfw import ERROR, INVALID_STATE, OK, Session

import satu
from oracle import assert_same

U8, I16, WO_I8, WO_I16 = 1, 2, 3, 4
X = classifier_data(40)[0][:, None]


@pytest.fixture(autouse=True)
def model_in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.circle").write_bytes(classifier_model())


def ready(kind, source="model.circle"):
    session = Session(source, prepare=True)
    assert session.set_quantization_type(kind) == session.set_quantized_model_path("q.circle") == OK
    return session


def record(session, samples):
    assert session.set_execute_config(0, None) == OK
    for x in samples:
        session.infer(x)


def expected(x):
    return satu.load("model.circle").session().run(x)[0]


@pytest.mark.parametrize(
    ("kind", "dtype", "scale", "tolerance"),
    [(U8, "uint8", 1 / 255, 0.03), (I16, "int16", 1 / 32767, 0.002), (WO_I8, "float32", None, 0.02), (WO_I16, "float32", None, 1e-4)],
)
def test_each_type(kind, dtype, scale, tolerance):
    session = ready(kind)
    if scale:
        record(session, X)
    assert (session.quantize(), session.run()) == (OK, INVALID_STATE)
    output = satu.load("q.circle").session().outputs[0]
    assert (output.dtype, output.scale, Path("minmax.bin").exists()) == (dtype, scale and np.float32(scale), bool(scale))
    assert session.set_input_type(0, 0) == session.set_output_type(0, 0) == session.prepare() == OK
    assert_same(session.infer(X[0])[0], expected(X[0]), tolerance=tolerance)


def test_ranges_are_percentiles_of_the_runs():
    session, samples = ready(U8), classifier_data(150)[0][:, None] * np.arange(150, dtype=np.float32)[:, None, None]
    record(session, samples)
    assert session.quantize() == OK
    low, high = np.percentile(samples.min((1, 2)), 1), np.percentile(samples.max((1, 2)), 99)
    x = satu.load("q.circle").session().inputs[0]
    assert (x.scale, x.zero_point) == (pytest.approx((high - low) / 255, rel=1e-5), round(-low / x.scale))


def test_failures_leave_the_session_as_it_was():
    assert Session("model.circle").quantize() == ready(WO_I8, classifier_model()).quantize() == INVALID_STATE
    session = ready(U8)
    assert session.quantize() == ERROR and "minmax.bin" in session.message()
    record(session, X[:2])
    whole = Path("minmax.bin").read_bytes()
    only_input = struct.pack("<8I2f", 0x4F4D4D44, 1, 1, 0, 1, 0, 0, 0, -1, 1)
    for content, cause in ((whole[:-3], "is cut"), (only_input, "no range was recorded")):
        Path("minmax.bin").write_bytes(content)
        assert session.quantize() == ERROR and cause in session.message()
    assert session.reset_execute_config() == OK
    assert_same(session.infer(X[0])[0], expected(X[0]))
    Path("model.circle").unlink()
    assert session.set_quantization_type(WO_I8) == OK and session.quantize() == INVALID_STATE
    assert not Path("q.circle").exists()


def automatic(count):
    session = ready(U8)
    assert session.run_with_auto_compilation("tvn-gen", 0) == INVALID_STATE
    assert session.set_codegen_model_path("q.tvn") == session.set_odc_param_minmax_records_count(count) == OK
    assert session.run_with_auto_compilation("tvn", 0) == INVALID_STATE
    given, result = session.give("input", X[0].copy()), session.give("output", np.zeros((1, 3), np.float32))

    def run(x):
        given[:] = x
        assert session.run_with_auto_compilation("tvn-gen", 0) == OK
        return result.copy()

    return run


def test_automatic_compilation():
    run = automatic(20)
    for index, x in enumerate(X[:20]):
        assert (Path("minmax.bin").exists(), Path("q.circle").exists()) == (index > 0, False)
        assert_same(run(x), expected(x))
    assert not Path("minmax.bin").exists()
    quantized = satu.load("q.circle").session()
    for again in (run, run, automatic(0)):  # A new session takes the file that it finds.
        np.testing.assert_array_equal(again(X[3]), quantized.run_floats(X[3])[0])


def test_a_count_of_zero_never_quantizes():
    run = automatic(0)
    for x in X[:3]:
        assert_same(run(x), expected(x))
    assert not Path("q.circle").exists()
