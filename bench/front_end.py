"""Emulated instructions for the features of one second of sound, exported, on two boards."""

import tempfile
import wave
from pathlib import Path

import numpy as np

from bench import firmware
from bench.cases import DATA, ROOT, Array
from bench.firmware import M4, M55, Board
from bench.report import Row, Table

AUDIO = DATA / "audio"
DEMO = ROOT / "examples" / "demo"
STEP, LENGTH = 320, 480


def frames(path: Path, length: int) -> list[list[Array]]:
    with wave.open(str(path)) as sound:
        pcm = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)
    return [[pcm[start : start + length]] for start in range(0, len(pcm) - length + 1, STEP)]


def instructions(board: Board, model: Path, steps: list[list[Array]], level: str) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        run = firmware.run(board, firmware.exported(board, model, Path(folder), level), steps)
    counts = [count for count in run.instructions if count is not None]
    if run.status != 0 or len(counts) != len(steps):
        raise SystemExit(f"{model.name} failed on {board.name}")
    return counts


def measure(name: str, model: Path, steps: list[list[Array]], counted: slice) -> Row:
    """A second has 49 frames, each at the mean cost of the counted steps."""
    return {"Front end": name} | {
        f"{board.label}, {level}": 49 * float(np.mean(instructions(board, model, steps, level)[counted])) / 1e6
        for board in (M4, M55)
        for level in ("-Os", "-O2")
    }


def front_ends() -> list[Table]:
    table = Table("Front ends for sound", "Millions of instructions for one second (49 frames), exported.")
    if AUDIO.is_dir():
        steps = frames(AUDIO / "yes_1000ms.wav", LENGTH)
        table.rows.append(measure("`micro_speech`'s own", AUDIO / "audio_preprocessor_int8.tflite", steps, slice(None)))
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("micro", "log-mel"):
            model = Path(folder, f"{kind}.tflite")
            firmware.satu("convert", DEMO / "words.tflite", "--front-end", kind, "--frame-step", "0.02", "-o", model)
            # The first step has no whole frame, and the last also runs the network.
            table.rows.append(measure(f"`--front-end {kind}`", model, frames(DEMO / "yes.wav", STEP), slice(1, -1)))
    return [table]
