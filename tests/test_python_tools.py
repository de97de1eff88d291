"""Reports, profiles, comparison, detections and export from Python give what the command gives."""

import ctypes
import subprocess

import numpy as np
import pytest

import satu
from builder import Model
from command import ROOT, custom_model, running_total_model, satu_json, sum_and_difference_model
from graphs import apply, floats
from train.train_cases import network, samples

DIGITS = ROOT / "examples" / "demo" / "digits.tflite"


def test_a_report_has_the_figures_of_inspect():
    report, shown = satu.inspect(DIGITS), satu_json("inspect", DIGITS)
    for key in ("format", "isa", "file_bytes", "weight_bytes", "packed_bytes", "arena_bytes", "multiply_adds"):
        assert getattr(report, key) == shown[key]
    assert report.operators == {item["name"]: item["count"] for item in shown["operators"]}
    assert report.arena_bytes == satu.load(DIGITS).session().arena_bytes > 0
    assert report.blockers == ()
    placed = satu.inspect(DIGITS.read_bytes(), placement={"SOFTMAX": "reference"}).placement
    assert {op.name for op in placed if op.backend == "reference"} == {"SOFTMAX"}


def test_a_report_lists_every_blocker():
    report = satu.inspect(custom_model("One", "Two"))
    assert ["One" in text for text in report.blockers] == [True, False] and "Two" in report.blockers[1]
    assert report.isa is None and report.arena_bytes == 0
    with pytest.raises(satu.Error, match="nosuch"):
        satu.inspect(DIGITS, backends="nosuch")


def test_a_profile_counts_only_the_runs_inside_it():
    session = satu.load(DIGITS).session()
    session.invoke()
    for runs in (3, 1):
        with session.profile() as steps:
            for _ in range(runs):
                session.invoke()
        session.invoke()
        assert {step.calls for step in steps} == {runs}
    shown = satu_json("profile", DIGITS, "--runs", 1)["steps"]
    assert [(s.operators, s.kernel, list(s.shape)) for s in steps] == [
        (s["operators"], s["kernel"], s["shape"]) for s in shown
    ]
    assert all(0 < step.best_seconds <= step.total_seconds for step in steps)


def scaled_sum(factor):
    model = Model()
    x = apply(model, "ABS", model.input([8]))
    return model.output(apply(model, "ADD", apply(model, "MUL", x, np.float32(factor)), x)).build()


def test_comparison_finds_where_two_models_part(rng):
    sessions = [satu.load(scaled_sum(factor)).session() for factor in (2, 3)]
    x = floats(rng, 8)
    for session in sessions:
        session.inputs[0].write(x)
    found = satu.compare(*sessions, two_models=True)
    assert [(row.operator, row.output) for row in found.rows] == [
        ("ABS", None),
        ("MUL", None),
        ("ADD", None),
        (None, 0),
    ]
    assert found.first_parting is found.first_difference is found.rows[1]
    assert found.first_parting.largest == pytest.approx(abs(x).max()) and found.first_parting.noise == pytest.approx(
        0.5
    )
    assert satu.compare(*sessions, two_models=True, tolerance=0.6).first_parting is None
    with sessions[0].watch() as seen:  # The comparison has given the watch back.
        sessions[0].invoke()
        with pytest.raises(satu.Error, match="being watched"):
            satu.compare(*sessions)
    assert len(seen) > 0


def test_comparison_of_backends_and_its_refusals():
    cpu, reference, micro = (satu.load(DIGITS, backends=name).session() for name in ("cpu", "reference", "micro"))
    found = satu.compare(reference, cpu, all=True)
    assert len(found.rows) > 2 and found.first_difference is None and not found.outputs_only
    assert satu.compare(reference, micro).outputs_only
    with pytest.raises(satu.Error, match="are one"):
        satu.compare(cpu, cpu)
    with pytest.raises(satu.Error, match="tolerance"):
        satu.compare(reference, cpu, tolerance=-1)
    with pytest.raises(satu.Error, match="1 and 2 outputs"):
        satu.compare(cpu, satu.load(sum_and_difference_model()).session())


def test_only_a_detector_has_detections():
    with pytest.raises(satu.Error, match="not the boxes") as caught:
        satu.read_detections(satu.load(DIGITS).session())
    assert caught.value.status == satu.Status.UNSUPPORTED


def test_export_writes_what_the_command_writes(tmp_path):
    (tmp_path / "total.tflite").write_bytes(running_total_model())
    sizes = satu.export_c(running_total_model(), tmp_path / "a", "total")
    assert sizes._asdict() == satu_json("export-c", tmp_path / "total.tflite", "-o", tmp_path / "b", "--name", "total")
    assert (tmp_path / "a/total.c").read_text() == (tmp_path / "b/total.c").read_text()
    with pytest.raises(satu.Error, match="no signature"):
        satu.export_c(DIGITS, tmp_path / "c", signature="nosuch")
    assert not (tmp_path / "c").exists()


def test_a_board_s_needs_are_those_of_inspect():
    needs, shown = satu.plan_board(DIGITS, "cortex-m4"), satu_json("inspect", DIGITS, "--target", "cortex-m4")["target"]
    assert needs.arena_bytes == shown["arena_bytes"] and " ".join(f"OP({row})" for row in needs.rows) == shown["ops"]
    assert satu.plan_board(custom_model("Mine"), "rv32").custom_ops == ("Mine",)
    with pytest.raises(satu.Error, match="cortex-m55"):
        satu.plan_board(DIGITS, "z80")


def test_an_exported_trainer_starts_from_its_present_weights(tmp_path):
    x, y = samples(4)
    trainer = satu.Trainer(network().build(), batch_size=4, learning_rate=0.1)
    before = trainer.predict(x)[0]
    trainer.step(x, y)
    sizes = trainer.export_c(tmp_path)
    (tmp_path / "caller.c").write_text(
        '#include "model.h"\nint predict(void *a, void *s) { return model_predict(a, s); }'
    )
    subprocess.run(["cc", "-shared", "-fPIC", "model.c", "caller.c", "-lm"], cwd=tmp_path, check=True)
    code = ctypes.CDLL(str(tmp_path / "a.out"))
    code.model_input.restype = code.model_output.restype = ctypes.c_void_p
    arena, state = (np.zeros(size, np.uint8) for size in sizes)
    code.model_reset(state.ctypes)
    ctypes.memmove(code.model_input(arena.ctypes, ctypes.c_size_t(0)), x.ctypes, x.nbytes)
    assert code.predict(arena.ctypes, state.ctypes) == 0
    got = np.frombuffer(ctypes.string_at(code.model_output(arena.ctypes, ctypes.c_size_t(0)), before.nbytes), "f4")
    np.testing.assert_allclose(got, trainer.predict(x)[0].ravel(), 1e-4, 1e-7)
    assert not np.allclose(got, before.ravel(), 1e-2)
