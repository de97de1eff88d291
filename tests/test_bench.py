"""The benchmark's arithmetic, its output check and its reports. Nothing here asserts a speed."""

import json
import math
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from bench import latency, machine, reference, report, tflite, timing
from bench.cases import EXPORTS, ROOT, Case, export_case, export_cases, folder_cases, generated, suite_cases
from bench.runtimes import SATU
from hypothesis import given
from hypothesis import strategies as st

DEMO_MODEL = ROOT / "examples" / "demo" / "digits.tflite"


def run_bench(*arguments):
    environment = os.environ | {"PYTHONPATH": str(machine.COMMAND.parent / "python")}
    command = [sys.executable, "-m", "bench", "--rounds", "2", "--seconds", "0.002", *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def add_model(folder, expected):
    """A model that doubles 1.5, with the output that it is said to give."""
    folder.mkdir(parents=True)
    (folder / "model.tflite").write_bytes(tflite.smallest_model())
    np.save(folder / "input_0.npy", np.float32([1.5]))
    np.save(folder / "expected_0.npy", np.float32([expected]))


def test_mean_is_geometric_and_capped():
    assert timing.capped_mean([0.5, 2.0]) == pytest.approx(1)
    assert timing.capped_mean([100.0, 1 / 3]) == pytest.approx(1)


def scripted(monkeypatch, times):
    """Makes each round report the next of `times`. Returns the list of what was called, in order."""
    calls, remaining = [], iter(times)
    monkeypatch.setattr(timing, "settle", lambda: calls.append("pause"))
    monkeypatch.setattr(timing, "sample", lambda call, seconds: calls.append(call) or [next(remaining)])
    return calls


def test_rounds_alternate_with_pauses(monkeypatch):
    calls = scripted(monkeypatch, [2.0, 1.0] * 2)
    assert timing.interleave("a", "b", timing.Method(rounds=2)) == timing.Timing(2.0, 1.0, steady=True)
    assert calls == ["pause", "a", "pause", "b"] * 2


def test_odd_measurement_is_repeated(monkeypatch):
    calls = scripted(monkeypatch, [9.0, 1.0] + [2.0, 1.0] * 7)
    assert timing.interleave("a", "b", timing.Method(rounds=2)) == timing.Timing(2.0, 1.0, steady=True)
    assert calls.count("a") > 2


def test_measurement_that_keeps_drifting_is_marked(monkeypatch):
    scripted(monkeypatch, [time for step in range(6) for time in (2.0**step, 1.0)])
    assert not timing.interleave("a", "b", timing.Method(rounds=2)).steady


def test_slow_calls_get_fewer_rounds():
    method = timing.Method(rounds=10, seconds=0.1)
    assert [method.for_call_of(seconds).rounds for seconds in (0.01, 0.5, 30)] == [10, 6, 2]


@given(st.integers(-(2**24), 2**24), st.integers(2**30, 2**31 - 1), st.integers(1, 20))
def test_rescale_agrees_with_the_single_multiply_form(total, multiplier, shift):
    expected = (total * multiplier + 2**30 + (2 ** (shift - 1) - (total < 0)) * 2**31) >> (31 + shift)
    assert reference.rescale(np.int64([total]), multiplier / 2 ** (31 + shift)) == [expected]


@pytest.mark.parametrize(
    ("expected", "output", "accepted"),
    [
        (np.int8([-128, 5]), np.int8([-128, 5]), True),
        (np.int8([-128, 5]), np.int8([-128, 6]), False),
        (np.int8([-128, 5]), np.int8([[-128, 5]]), False),
        (np.float32([100, 0]), np.float32([100, 0.009]), True),
        (np.float32([100, 0]), np.float32([100, 0.011]), False),
        (np.float32([100, 0]), np.float32([100, math.nan]), False),
        (np.float32([math.inf, 1]), np.float32([math.inf, 2]), False),
        (np.float32([math.inf, math.nan]), np.float32([math.inf, math.nan]), True),
    ],
)
def test_output_check(expected, output, accepted):
    check = reference.Reference([expected], [reference.tolerance_for(expected)])
    assert (check.mismatch([output]) is None) == accepted


def test_means_are_per_group_and_thread_count():
    cases = [Case("a", ROOT, "f32"), Case("b", ROOT, "f32"), Case("c", ROOT, "int8")]
    ratios = [("a", 1, 12.0), ("b", 1, 0.75), ("c", 1, 2.0), ("a", 2, 1.25)]
    rows = [{"Model": model, "Threads": threads, "Ratio": ratio} for model, threads, ratio in ratios]
    summary = [(row["Group"], row["Threads"], round(row["Mean"], 6), row["On"]) for row in latency.means(rows, cases)]
    assert summary == [("f32", 1, 1.5, "b"), ("f32", 2, 1.25, "a"), ("int8", 1, 2.0, "c")]


def test_markdown_keeps_names_as_text():
    rows = [{"Model": "a|<b>\nc", "ms": 1234.5}, {"Model": "d", "ms": 0.012345, "Note": "unsteady"}]
    assert report.markdown(report.Table("Title", rows=rows)).splitlines()[2:] == [
        "| Model | ms | Note |",
        "| --- | --: | --- |",
        "| a\\|&lt;b> c | 1234 |  |",
        "| d | 0.0123 | unsteady |",
    ]


def test_folder_is_measured_saved_and_printed_again(tmp_path):
    models, saved = tmp_path / "models", tmp_path / "results.json"
    add_model(models / "doubler", expected=3.0)
    shutil.copy(DEMO_MODEL, models)
    (models / "broken.tflite").write_bytes(b"not a model")
    assert [case.name for case in folder_cases(models)] == ["broken", "digits", "doubler"]

    done = run_bench("--sections", "folder", "--folder", models, "--threads", "1", "--json", saved)
    assert done.returncode == 0, done.stdout + done.stderr
    table, means = json.loads(saved.read_text())["folder"]
    assert [row["Model"] for row in table["rows"]] == ["digits", "doubler"]
    assert all(row["Ratio"] == pytest.approx(row["LiteRT, ms"] / row["satu, ms"]) for row in table["rows"])
    assert [reason.split(":")[0] for reason in table["skipped"]] == ["broken"]
    assert means["rows"][0]["Models"] == 2
    assert run_bench("--saved", "--json", saved).stdout == done.stdout


def test_wrong_output_fails_and_is_not_timed(tmp_path):
    add_model(tmp_path / "doubler", expected=4.0)
    done = run_bench("--sections", "folder", "--folder", tmp_path, "--json", tmp_path / "results.json")
    assert done.returncode == 1
    assert "output 0 is off by 1" in done.stdout
    assert json.loads((tmp_path / "results.json").read_text())["folder"][0]["rows"] == []


@pytest.mark.full
def test_chart_shows_every_ratio(tmp_path):
    from bench import chart

    chart.draw({"a<b": 1.25, "c": 7.5}, tmp_path / "chart.svg")
    assert {"a<b", "1.25", "7.50"} <= set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())


@pytest.mark.full
@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
@pytest.mark.parametrize("case", suite_cases(), ids=lambda case: case.name)
def test_suite_model_gives_the_reference_outputs(case, isa):
    generated([case])
    assert reference.reference_for(case).mismatch(SATU.open(case.path, case.inputs(), 2, isa=isa).outputs) is None


@pytest.mark.full
@pytest.mark.parametrize("case", export_cases(EXPORTS), ids=lambda case: case.name)
def test_export_gives_the_reference_outputs(case):
    generated([case])
    assert reference.reference_for(case).mismatch(SATU.open(case.path, case.inputs(), 2).outputs) is None
    if case.form == "dynamic":
        theirs, ours = reference.errors_from_original(case)
        assert ours <= reference.ERROR_ALLOWANCE * theirs


@pytest.mark.full
def test_whisper_keeps_no_matrix_of_scores():
    (case,) = generated([export_case("whisper-tiny", "f32")])
    assert machine.ask("inspect", case.path)["arena_bytes"] < 20e6


@pytest.mark.full
def test_every_section_reports(tmp_path):
    saved = tmp_path / "results.json"
    done = run_bench("--sections", "all", "--models", "mobilenet-v2-f32", "--threads", "2", "--json", saved)
    assert done.returncode == 0, done.stdout + done.stderr
    for section, tables in json.loads(saved.read_text()).items():
        assert section in ("folder", "exports", "held-out") or tables[0]["rows"] or tables[0]["skipped"], section


def test_a_converted_program_past_the_limit_is_named():
    rows = [{"Model": "near", "Ratio": 0.67}, {"Model": "past", "Ratio": 0.625}]
    assert latency.too_slow(rows) == ["past: it takes 1.60 times LiteRT's time, and the limit is 1.5"]
