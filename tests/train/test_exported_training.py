"""satu export-c --train, on the host and under QEMU."""

import ctypes
import os
import re
import subprocess

import numpy as np
import pytest
from test_recurrent import looping
from train_cases import network, samples, steps_first_attention

import satu
from command import BUILD, ROOT, running_total_model
from exported import WARNINGS, defined, export

# Gives the header's inline functions symbols.
CALLER = """#include "model.h"
int predict(void *arena, void *state) { return model_predict(arena, state); }
int evaluate(void *arena, void *state) { return model_evaluate(arena, state); }
int train(void *arena, void *state) { return model_train(arena, state, 0.01F); }
"""


@pytest.mark.parametrize(("optimizer", "kind"), [("adam", ""), ("sgd", ""), ("adam", "in turn"), ("adam", "loop")])
def test_exported_steps_follow_the_trainer(optimizer, kind, rng, tmp_path):
    data, (x, y), in_turn = network().build(), samples(24), kind == "in turn"
    if kind == "loop":
        data, x, y = looping(rng, steps=2), x[:, :2, :3, 0].copy(), np.stack([y, y[::-1]], 1)
    if in_turn:
        data, x, y = steps_first_attention("SOFTMAX"), x[:, :5, :, 0].copy(), y % 2
    export(data, tmp_path, "--train", "--batch-size", 4, "--loss", "sparse", "--optimizer", optimizer)
    (tmp_path / "c/caller.c").write_text(CALLER)
    subprocess.run(["cc", *WARNINGS, "-shared", "-fPIC", "model.c", "caller.c", "-lm"], cwd=tmp_path / "c", check=True)
    code = ctypes.CDLL(str(tmp_path / "c/a.out"))
    code.model_input.restype = code.model_output.restype = ctypes.c_void_p
    arena, state = (np.full(defined(tmp_path, name), 0xFF, np.uint8) for name in ("ARENA_SIZE", "STATE_SIZE"))
    code.model_reset(state.ctypes)

    def call(function, *arrays, status=0):
        for index, array in enumerate(arrays):
            ctypes.memmove(code.model_input(arena.ctypes, ctypes.c_size_t(index)), array.ctypes, array.nbytes)
        assert function(arena.ctypes, state.ctypes) == status
        places = [code.model_output(arena.ctypes, ctypes.c_size_t(index)) for index in range(2)]
        return [
            np.frombuffer(ctypes.string_at(at, size), "f4")
            for at, size in zip(places, ({"in turn": 32, "loop": 96}.get(kind, 48), 8), strict=True)
        ]

    trainer = satu.Trainer(data, batch_size=4, optimizer=optimizer, learning_rate=0.01, loss="sparse_cross_entropy")
    for batch in zip(np.split(x, 6), np.split(y.astype(np.int32), 6), strict=True):
        before = state.copy()
        np.testing.assert_allclose(call(code.predict, batch[0])[0], trainer.predict(batch[0])[0].ravel(), 1e-4)
        np.testing.assert_allclose(call(code.evaluate, *batch)[1], trainer.evaluate(*batch), 1e-4)
        call(code.train, batch[0], batch[1] + 3, status=satu.Status.BAD_DATA)
        assert np.array_equal(state, before)
        np.testing.assert_allclose(call(code.train, *batch)[1], trainer.step(*batch), 1e-4)


def test_what_cannot_be_exported_is_named(tmp_path):
    assert "need --train" in export(network().build(), tmp_path, "--layers", 1, status=2).stderr
    assert "--labels" in export(network().build(), tmp_path, "--train", "--new-head", status=2).stderr
    assert "float weights" in export(running_total_model(), tmp_path, "--train", status=1).stderr
    assert not (tmp_path / "c").exists()


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="QEMU cannot host AddressSanitizer")
@pytest.mark.parametrize("board", ["mps2-an386", pytest.param("mps3-an547", marks=pytest.mark.full)])
def test_a_board_learns_new_classes(board, tmp_path):
    command = ["make", "learning", f"BOARD={board}", f"OUT={tmp_path}", f"SATU={BUILD / 'satu'}"]
    done = subprocess.run(command, cwd=ROOT / "examples/firmware", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, after = map(int, re.findall(r"right \w+ (\d+)", done.stdout + done.stderr))
    assert before == 0 and after >= 28
