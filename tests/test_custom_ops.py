"""Custom operators with memory of their own, and Vela's: on the host, the interpreter and in exported code.

tests/c/test_custom.c has the host's C interface and the reader of options.
"""

import os
import re
import subprocess

import numpy as np
import pytest
from bench.firmware import M4

import satu
from builder import Model, Tensor, ints
from command import DATA, ROOT, custom_model, refusal, satu_command, satu_json
from graphs import apply

TAPS, FIRST, WEIGHTS = [3, 1, 2], 5, ints(1, 2, 3, 4)
STATED = ["--custom", "Filter=24,24", "--custom", "ethos-u"]
BACKENDS = ["cpu", "reference", "micro"]


def add_npu(model, x, input_at=32, output_at=16, fast_bytes=64):
    """As Vela writes it. The mock's commands are the two offsets."""
    scratch = [Tensor([size], "uint8") for size in (64, fast_bytes)]
    y = model.op("ethos-u", [ints(input_at, output_at), WEIGHTS, *scratch, x], Tensor([4], "int32"), custom=b"\1\4\1")
    places = {scratch[0]: 128, scratch[1]: 128, x: 128 + input_at, y: 128 + output_at}
    offsets = [places.get(tensor, -1) for tensor in model.tensors]
    model.metadata["OfflineMemoryAllocation"] = ints(0, 1, len(offsets), *offsets).tobytes()
    return model.output(y)


def npu_model(**places):
    model = Model()
    return add_npu(model, model.input([4], "int32", shape_signature=[-1]), **places)


def mixed_model():
    model = Model()
    x = apply(model, "Filter", model.input([4], "int32"), custom={"taps": TAPS, "first": FIRST})
    return add_npu(model, apply(model, "ADD", x, np.int32(7))).build()


def stream(first_turn):
    line = np.concatenate([[FIRST] * 2, np.arange(12) + 4 * first_turn])
    return list((np.convolve(line, TAPS, "valid") + 7) * np.tile(WEIGHTS, 3))


def boot(folder, *parts):
    done = M4.boot(M4.link(folder / "custom.elf", ROOT / "tests/firmware/custom.c", f"-I{folder}", *parts))
    assert done.returncode == 0, done.stderr
    lines = [(label, int(number)) for label, number in re.findall(r"^(\S+) (\d+)$", done.stderr, re.M)]
    assert [number for label, number in lines if label == "value"] == stream(0) + stream(3)
    return [line for line in lines if line[0] != "value"]


on_a_board = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="QEMU cannot host AddressSanitizer")


@on_a_board
def test_interpreted_firmware_in_the_arena_that_inspect_gives(tmp_path):
    (tmp_path / "model.tflite").write_bytes(data := mixed_model())
    (tmp_path / "model_bytes.h").write_text(f"_Alignas(16) const uint8_t model_bytes[] = {{{str(list(data))[1:-1]}}};")
    needs = satu_json("inspect", tmp_path / "model.tflite", "--target", "cortex-m4", *STATED)["target"]
    assert needs["custom_ops"] == ["Filter", "ethos-u"]
    lines = boot(tmp_path, f"-DOPS(OP)={needs['ops']}", f"-DARENA={needs['arena_bytes']}", M4.library())
    assert lines[:6] == [("node", 0), ("code", 32), ("node", 1), ("code", 0), ("node", 2), ("code", 32)]
    assert lines[6] == ("set_ups", 0)  # Configuring did that, and a reset keeps the tables.
    assert [lines[i][1] for i in (7, 8, 10)] == [satu.Status.NO_MEMORY] * 2 + [satu.Status.DEVICE_ERROR]


@on_a_board
def test_exported_firmware(tmp_path):
    (tmp_path / "model.tflite").write_bytes(mixed_model())
    satu_command("export-c", tmp_path / "model.tflite", "-o", tmp_path, *STATED)
    lines = boot(tmp_path, tmp_path / "model.c")
    assert lines[:4] == [("Filter", 0), ("ADD", 1), ("ethos-u", 2), ("set_ups", 2)]
    statuses = [satu.Status[name] for name in ("NO_MEMORY", "NO_MEMORY", "INVALID_MODEL", "DEVICE_ERROR")]
    assert [number for _, number in lines[4:]] == statuses


def test_two_exports_share_the_reader_and_a_name_stays_text(tmp_path):
    hostile = 'a"\\*/\n%s'
    satu.export_c(custom_model("Mine", options={"k": 3}), tmp_path, "first", custom_ops={"Mine": (0, 0)})
    satu.export_c(custom_model(hostile), tmp_path, "second", custom_ops={hostile: (0, 0)})
    (tmp_path / "main.cpp").write_text("""
        #include "first.h"
        #include "second.h"
        static satu_status run(void *, const satu_micro_call *call) {
          return satu_custom_option_int(call->options, call->options_size, "k", (int32_t *)call->outputs[0].data);
        }
        static const satu_micro_custom_op mine = {"Mine", nullptr, run, nullptr, false};
        const satu_micro_custom_op *const first_custom_ops[] = {&mine, nullptr};
        const satu_micro_custom_op *const second_custom_ops[] = {&mine, nullptr};
        alignas(16) static uint8_t arena[FIRST_ARENA_SIZE], state[FIRST_STATE_SIZE];
        int main() {
          first_reset(state);
          if (first_run(arena, state) != 0 || *(const int32_t *)first_output(arena, 0) != 3) return 1;
          second_reset(state);
          return second_run(arena, state) != SATU_UNSUPPORTED;
        }""")
    flags = "-Wall -Wextra -Werror"
    command = f"cc -std=c11 {flags} -c first.c second.c && c++ {flags} -Wpedantic main.cpp *.o && ./a.out"
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)


def test_the_exports_of_two_signatures_can_share_their_state(tmp_path):
    model = Model()
    for name, graph in (("a", model), ("b", model.subgraph())):
        x = graph.input([4])
        graph.output(y := apply(graph, name, x, custom=b""))
        model.signature(name, {"x": x}, {"y": y}, graph)
    places = set()
    for name in "ab":
        sizes = satu.export_c(model.build(), tmp_path, name, signature=name, custom_ops={"a": (16, 0), "b": (0, 0)})
        assert sizes.state_bytes == 48
        places.add(re.search(rf"state \+ (\d+)}}, {name}_custom_ops", (tmp_path / f"{name}.c").read_text())[1])
    assert places == {"0", "32"}


def test_stating_an_operator_wrongly(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(custom_model("Mine"))
    export = ["export-c", path, "-o", tmp_path / "c"]
    assert "--custom" in refusal(*export)
    for command in (export, ["inspect", path, "--target", "rv32"]):
        assert 'no custom operator "Mien"' in refusal(*command, "--custom", "Mien", status=2)
        assert "1 GiB" in refusal(*command, "--custom", "Mine=0,99999999999999999999", status=2)
        for text in ("Mine=", "Mine=1,", "Mine=-1", "Mine=1,2,3"):
            assert "NAME=KEPT,SCRATCH" in refusal(*command, "--custom", text, status=2)
    assert not (tmp_path / "c").exists()
    assert "as far as --custom states them" in satu_command("inspect", path, "--target", "rv32").stdout


def summing_op(resets=None):
    """Gives 100 and the sum of all that it has seen."""

    def reset(call):
        assert not any(call.state)
        np.frombuffer(call.state, "f")[:] = 100
        (resets if resets is not None else []).append(len(call.state))

    def run(call):
        total = np.frombuffer(call.state, "f").reshape(call.inputs[0].shape)
        total += call.inputs[0].read()
        if total.max() > 1e6:
            raise ValueError("too large")
        call.outputs[0].write(total)

    def infer(call):
        call.outputs[0].resize(call.inputs[0].shape)

    return satu.CustomOp("Sum", run, infer, lambda call: 4 * int(np.prod(call.inputs[0].shape)), reset)


ONES = np.ones(4, "f")


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_use_and_each_session_has_its_own_state(backend):
    resets = []
    model = satu.load(custom_model("Sum", "Sum"), backends=backend, custom_ops=[summing_op(resets)])
    first, second = model.session(), model.session()
    assert [first.run(ONES)[0][0] for _ in range(2)] == [201, 303]
    assert second.run(ONES)[0][0] == 201
    first.reset()
    assert first.run(ONES)[0][0] == 201 and resets == [16] * 6


def test_state_is_saved_and_restored():
    model = satu.load(custom_model("Sum"), custom_ops=[summing_op()])
    first, second = model.session(), model.session()
    untouched = first.save()
    first.run(ONES)
    second.restore(first.save())
    assert second.run(ONES)[0][0] == 102
    second.restore(untouched)
    assert second.run(ONES)[0][0] == 101


def test_an_operator_without_state_adds_nothing_to_what_is_saved():
    copy = satu.CustomOp("Copy", lambda call: call.outputs[0].write(call.inputs[0].read()))
    assert len(satu.load(custom_model("Copy"), custom_ops=[copy]).session().save()) == 24


def test_state_starts_anew_when_its_size_changes():
    session = satu.load(custom_model("Sum"), custom_ops=[summing_op()]).session()
    assert [session.run(np.ones(size, "f"))[0][-1] for size in (4, 4, 999, 999, 4)] == [101, 102, 101, 102, 101]


def test_a_failed_run_leaves_state_that_must_be_reset():
    session = satu.load(custom_model("Sum"), custom_ops=[summing_op()]).session()
    with pytest.raises(satu.Error, match="too large"):
        session.run(ONES * 1e7)
    with pytest.raises(satu.Error, match="reset or restore"):
        session.run(ONES)


def test_each_sample_of_a_batch_has_its_own_state():
    model = Model()
    model.output(apply(model, "Sum", model.input([1, 2]), custom=b""))
    loaded = satu.load(model.build(), custom_ops=[summing_op()])
    first, second, x = loaded.session(), loaded.session(), np.array([[1, 1], [2, 2], [3, 3]], "f")
    np.testing.assert_array_equal(first.run(x)[0], 100 + x)
    second.restore(first.save())
    np.testing.assert_array_equal(second.run(x)[0], 100 + 2 * x)


@pytest.mark.parametrize("backend", BACKENDS)
def test_two_calls_of_a_subgraph_share_its_state(backend):
    model = Model()
    callee = model.subgraph()
    callee.output(apply(callee, "Sum", callee.input([4]), custom=b""))
    x = model.input([4])
    model.output(apply(model, "CALL", apply(model, "CALL", x, subgraph=1), subgraph=1))
    assert satu.load(model.build(), backends=backend, custom_ops=[summing_op()]).session().run(ONES)[0][0] == 202


@pytest.mark.parametrize("backend", BACKENDS)
def test_state_behind_a_shape_that_depends_on_data(backend):
    model = Model()
    x = apply(model, "RESHAPE", model.input([8]), model.input([2], "int32"), shape=[2, 4])
    model.output(apply(model, "Sum", x, custom=b""))
    session = satu.load(model.build(), backends=backend, custom_ops=[summing_op()]).session()
    assert [session.run(np.ones(8, "f"), ints(*shape))[0][0, 0] for shape in ([2, 4], [4, 2])] == [101, 102]


def mock_npu(call):
    commands, weights, scratch, fast, x = call.inputs
    assert scratch.shape == fast.shape == (64,) and call.options == b"\1\4\1"
    at = commands.read()[0]
    assert scratch.read()[at : at + 16].tobytes() == x.read().tobytes()
    call.outputs[0].write(x.read() * weights.read())


NPU = [satu.CustomOp("ethos-u", mock_npu)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_vela_model_runs_once_its_operator_is_registered(backend):
    data = npu_model().build()
    with pytest.raises(satu.Error, match="not registered"):
        satu.load(data, backends=backend)
    session = satu.load(data, backends=backend, custom_ops=NPU).session()
    np.testing.assert_array_equal(session.run(ints(5, 6, 7, 8))[0], [5, 12, 21, 32])
    with pytest.raises(satu.Error, match="does not fit in its place"):
        session.run(np.zeros(9, "i"))


def test_a_fast_scratch_of_another_size_has_its_own_memory():
    def run(call):
        x = call.inputs[4].read()
        assert x.tobytes() in call.inputs[2].read().tobytes() and x.tobytes() not in call.inputs[3].read().tobytes()
        call.outputs[0].write(x)

    model = satu.load(npu_model(fast_bytes=128).build(), custom_ops=[satu.CustomOp("ethos-u", run)])
    assert model.session().run(ints(987654, 2, 3, 4))[0][0] == 987654


def test_a_vela_model_with_a_wrong_plan_is_refused():
    cases = [(npu_model(output_at=56), "does not fit"), (npu_model(input_at=2), "not aligned")]
    cases.append((npu_model(input_at=int.from_bytes(b"COP2", "little")), "COP2"))
    for metadata, message in [(None, "lacks the Offline"), (bytes(16), "too short"), (b"\1" * 99, "later version")]:
        cases.append((model := npu_model(), message))
        model.metadata = {"OfflineMemoryAllocation": metadata} if metadata else {}
    for model, message in cases:
        with pytest.raises(satu.Error, match=message):
            satu.load(model.build(), custom_ops=NPU).session().run(WEIGHTS)
        with pytest.raises(satu.Error, match=message):
            satu.plan_board(model.build(), "cortex-m55")


def test_only_velas_operator_may_read_a_tensor_without_a_value():
    model = Model()
    model.output(apply(model, "Sum", *[model.input([4])] * 2, Tensor([4]), Tensor([4]), custom=b""))
    with pytest.raises(satu.Error, match="nothing gives it a value"):
        satu.load(model.build(), custom_ops=[summing_op()])


VELA = DATA / "models"


@pytest.mark.parametrize("path", sorted(VELA.glob("*vela/model.tflite")), ids=lambda path: path.parent.name)
def test_a_model_from_vela_itself(path, tmp_path):
    def run(call):
        commands, _, scratch, _, x = (tensor.read() for tensor in call.inputs)
        assert commands[:4].tobytes() == b"COP1" and scratch.tobytes().startswith(x.tobytes())
        call.outputs[0].write(x.ravel()[None, :2])

    x = np.load(path.with_name("input_0.npy"))
    for backend in BACKENDS:
        session = satu.load(path, backends=backend, custom_ops=[satu.CustomOp("ethos-u", run)]).session()
        np.testing.assert_array_equal(session.run(x)[0], x.ravel()[None, :2])
    exported = satu.export_c(path, tmp_path, custom_ops={"ethos-u": (0, 0)})
    assert sum(exported) <= satu.plan_board(path, "cortex-m55").arena_bytes
