"""The state that an exported training step keeps: firmware tells whether it is its own, and it becomes a model."""

import ctypes
import os
import re
import struct
import subprocess
import zlib

import numpy as np
import pytest
from bench.firmware import M4
from train_cases import network, same_bytes

import satu
from command import ROOT, refusal, satu_command, satu_json
from exported import WARNINGS, defined

RELEASED = ROOT / "tests/released/training"
MODEL, X, Y = RELEASED / "model.tflite", np.load(RELEASED / "x.npy"), np.arange(12, dtype=np.int32) % 3
FOOTER = struct.Struct("<8sHHIIIII")


def sample(name):
    return (RELEASED / f"board-{name}.state").read_bytes()


def trainer(model=MODEL, **settings):
    return satu.Trainer(model, batch_size=1, loss="sparse_cross_entropy", learning_rate=0.01, **settings)


def scores(model, x=X):
    session = satu.load(model).session()
    return np.concatenate([session.run(row[None])[0] for row in x])


def sealed(state):
    """With the checksum that the docs describe."""
    total = 0
    for word in np.frombuffer(state[:-4], "<u4").tolist():
        total = ((total << 13 | total >> 19) ^ word) * 0x9E3779B1 % 2**32
    return state[:-4] + struct.pack("<I", total)


def patched(state, at, data):
    return state[:at] + data + state[at:][len(data) :]


def with_footer(state, **fields):
    names = ["magic", "version", "moments", "bytes", "model", "layers", "weights", "checksum"]
    footer = dict(zip(names, FOOTER.unpack(state[-32:]), strict=True)) | fields
    return sealed(state[:-32] + FOOTER.pack(*footer.values()))


def faults():
    """Stored bytes, the firmware's verdict and the host's message."""
    old, new, erased = sample("version-1"), sample("version-2"), b"\xff" * 4096
    return [
        (b"", "BLANK", "blank"),
        (erased, "BLANK", "blank"),
        (new[:-1], "CUT", "is cut"),
        (new[:1000], "CUT", "is cut"),
        (new[:1000] + erased, "CUT", "is cut"),
        (old[:-4], "CUT", "is cut"),
        (old[:-16] + erased, "CUT", "is cut"),
        (patched(new, 100, bytes([new[100] ^ 1])), "CORRUPT", "checksum"),
        (patched(new, -24, b"\3"), "CORRUPT", "checksum"),
        (patched(new, -32, b"X"), "CORRUPT", "is corrupt"),
        (patched(old, 8, struct.pack("<f", np.nan)), "CORRUPT", "NaN"),
        (sealed(patched(new, 8, struct.pack("<f", np.inf))), "DIVERGED", "diverged"),
        (with_footer(new, version=3), "LATER_VERSION", "version 3"),
        (with_footer(new, model=1), "OTHER_MODEL", "another model"),
        (sample("head-version-2") + erased, "OTHER_MODEL", "another model"),
        (with_footer(new, moments=0), "OTHER_OPTIMIZER", "with SGD, not with Adam"),
        (with_footer(new, layers=1), "OTHER_LAYERS", "other layers"),
    ]


def build_for_host(exporter, folder):
    sizes = exporter.export_c(folder)
    subprocess.run(["cc", *WARNINGS, "-shared", "-fPIC", "model.c", "-lm"], cwd=folder, check=True)
    code = ctypes.CDLL(str(folder / "a.out"))
    code.model_restore.argtypes = code.model_migrate.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
    return code, ctypes.create_string_buffer(sizes.state_bytes)


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="QEMU cannot host AddressSanitizer")
def test_firmware_judges_stored_state_and_its_own_becomes_a_model(tmp_path):
    def array(data):
        return "{" + ",".join(map(str, data)) + "}"

    good = [(sample("version-2"), "OK"), (sample("version-2") + bytes(99), "OK"), (sample("version-1"), "UNMARKED")]
    pages = [*good, (sample("version-1") + b"\xff" * 99, "UNMARKED"), *faults()]
    rows = [f"{{page_{i} + 1, {len(page[0])}}}" for i, page in enumerate(pages)]  # None is aligned.
    (tmp_path / "stored.h").write_text(
        "".join(f"static const _Alignas(4) uint8_t page_{i}[] = {array([0, *p[0]])};\n" for i, p in enumerate(pages))
        + f"static const struct {{ const uint8_t *data; size_t size; }} pages[] = {array(rows)};\n"
        + f"static const uint8_t samples[] = {array(X.tobytes())};\n"
    )
    satu_command("export-c", MODEL, "--train", "--loss", "sparse", "-o", tmp_path / "c")
    sources = [ROOT / "tests/firmware/learnt.c", tmp_path / "c/model.c", f"-I{tmp_path}", f"-I{tmp_path / 'c'}"]
    done = M4.boot(M4.link(tmp_path / "learnt.elf", *sources))
    assert done.returncode == 0, done.stderr

    verdicts = list(map(int, re.findall(r"verdict (\d+)", done.stderr)))
    assert verdicts == [defined(tmp_path, f"STATE_{page[1]}") for page in pages]
    *woken, learnt = [np.frombuffer(bytes.fromhex(x), "f4") for x in re.findall(r"scores (\w+)", done.stderr)]
    before, after = scores(MODEL)[0], np.load(RELEASED / "board-scores.npy")[0]
    for page, got in zip(pages, woken, strict=True):
        np.testing.assert_allclose(got, after if page[1] in ("OK", "UNMARKED") else before, 1e-4)

    (tmp_path / "state").write_bytes(bytes.fromhex(re.search(r"state (\w+)", done.stderr)[1]))
    result = satu_json("train", MODEL, "--state", tmp_path / "state", "-o", tmp_path / "learnt.tflite")
    assert result == {"output": str(tmp_path / "learnt.tflite"), "state_version": 2}
    np.testing.assert_allclose(scores(tmp_path / "learnt.tflite")[0], learnt, 1e-4)
    assert not np.allclose(learnt, before, 1e-2)


@pytest.mark.parametrize("version", [1, 2])
def test_released_state_opens_whole(version):
    """Each is what the code of its release stored after one step on each sample. Only whole moments go on alike."""
    imported, unbroken = trainer(), trainer()
    assert imported.import_state(sample(f"version-{version}")) == version
    np.testing.assert_allclose(imported.predict(X)[0], np.load(RELEASED / "board-scores.npy"), 1e-4)
    for x, y in zip(X, Y, strict=True):
        unbroken.step(x[None], y[None])
    for both in (imported, unbroken):
        both.step(X[:1], Y[:1])
    for got, want in zip(imported.weights, unbroken.weights, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4)


def test_the_footer_is_as_documented():
    state = sample("version-2")
    magic, version, moments, size, model, _, weights, _ = FOOTER.unpack(state[-32:])
    assert (magic, version, moments, size, weights) == (b"SATULRNT", 2, 2, len(state), len(trainer().weights))
    assert model == zlib.crc32(MODEL.read_bytes()) and sealed(state) == state
    assert len(state) == len(sample("version-1")) + FOOTER.size


@pytest.mark.parametrize("version", [1, 2])
def test_the_command_makes_a_model_with_the_new_classes(version, tmp_path):
    (tmp_path / "labels").write_text("a\nb\nc\n")
    flags = ["--new-head", "--labels", tmp_path / "labels", "--optimizer", "sgd", "--momentum", 0.9, "--loss", "sparse"]
    state = RELEASED / f"board-head-version-{version}.state"
    done = satu_command("train", MODEL, *flags, "--state", state, "-o", tmp_path / "new.tflite")
    assert ("only its size" in done.stderr) == (version == 1)
    np.testing.assert_allclose(scores(tmp_path / "new.tflite"), np.load(RELEASED / "board-head-scores.npy"), 1e-4)
    assert b"a\nb\nc\n" in (tmp_path / "new.tflite").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels", "new.tflite"]


def test_the_command_trains_on_from_the_state(tmp_path):
    np.save(tmp_path / "y.npy", Y)
    flags = ["--x", RELEASED / "x.npy", "--y", tmp_path / "y.npy", "--epochs", 1, "--in-order", "--batch-size", 1]
    flags += ["--loss", "sparse", "--learning-rate", 0.01, "--state", RELEASED / "board-version-2.state"]
    satu_command("train", MODEL, *flags, "-o", tmp_path / "new.tflite")
    wanted = trainer()
    wanted.import_state(sample("version-2"))
    for x, y in zip(X, Y, strict=True):
        wanted.step(x[None], y[None])
    np.testing.assert_allclose(scores(tmp_path / "new.tflite"), wanted.predict(X)[0], 1e-4)


def test_the_command_loses_nothing(tmp_path):
    state = tmp_path / "state"
    state.write_bytes(sample("version-2"))
    assert "input" in refusal("train", MODEL, "--state", state, "-o", state, status=2)
    assert "--data" in refusal("train", MODEL, "--state", state, "--epochs", 2, "-o", tmp_path / "a", status=2)
    assert f"{state}: the state is from training other layers" in refusal(
        "train", MODEL, "--state", state, "--layers", 1, "-o", tmp_path / "a"
    )
    assert list(tmp_path.iterdir()) == [state] and state.read_bytes() == sample("version-2")


def test_refusals_name_the_cause_and_change_nothing():
    old, new, head = sample("version-1"), sample("version-2"), sample("head-version-2")
    same = trainer()
    cases = [(same, stored, message) for stored, _, message in faults()] + [
        (same, MODEL.read_bytes(), "it is a model"),
        (same, (RELEASED / "version-1.checkpoint").read_bytes(), "it is a checkpoint"),
        (trainer(network(seed=1).build()), new, "another model"),
        (trainer(new_head="abd", optimizer="sgd", momentum=0.9), head, "other labels"),
        (trainer(new_head="abc"), head, "with SGD with momentum, not with Adam"),
        (trainer(layers=2), new, "it has 6 weight tensors, and 4 are to learn"),
        (trainer(optimizer="sgd"), old, "version 1 from training with Adam, not with SGD"),
        (trainer(layers=2), old, f"its {len(old)} bytes have no footer"),
        (trainer(optimizer="none"), new, "needs an optimizer"),
    ]
    for taker, stored, message in cases:
        before = [weight.copy() for weight in taker.weights]
        with pytest.raises(satu.Error, match=message):
            taker.import_state(stored)
        assert same_bytes(taker.weights, before)


def test_version_1_migrates_where_a_loop_now_learns_too(tmp_path):
    """That release left loops frozen. Theirs are the weights that keep the model's values."""
    old, now = sample("loop-version-1"), trainer(RELEASED / "loop.tflite")
    first = dict(zip(now.weight_names, [weight.copy() for weight in now.weights], strict=True))
    code, state = build_for_host(now, tmp_path)
    ctypes.memset(state, 0xA5, len(state))
    ctypes.memmove(state, old, len(old))
    assert code.model_migrate(state, state, len(old)) == 0 and code.model_restore(state, state, len(state)) == 0
    assert state.raw.startswith(old)
    for stored in (old, state.raw):
        taker = trainer(RELEASED / "loop.tflite")
        taker.import_state(stored)
        kept = {name: np.array_equal(got, first[name]) for name, got in zip(first, taker.weights, strict=True)}
        assert kept == {name: name.startswith("loop") for name in first} and len(set(kept.values())) == 2
        assert taker.weights[-1].tobytes() == old[: taker.weights[-1].nbytes]

    state[0] = bytes([old[0] ^ 1])
    assert code.model_restore(state, state, len(state)) != 0
    code.model_seal(state)
    assert code.model_restore(state, state, len(state)) == 0
