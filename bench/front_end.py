"""Emulated instructions for the features of one second of sound, exported, on two boards."""

import tempfile
import wave
from pathlib import Path

import numpy as np

from bench import firmware
from bench.cases import ROOT, Array
from bench.firmware import M4, M55, Board

SHARED = ROOT.parent / "shared" / "audio"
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


def report(name: str, model: Path, steps: list[list[Array]], counted: slice) -> None:
    """A second has 49 frames, each at the mean cost of the counted steps."""
    costs = [instructions(board, model, steps, level)[counted] for board in (M4, M55) for level in ("-Os", "-O2")]
    print(f"| {name} | {' | '.join(f'{49 * np.mean(cost) / 1e6:.2f}' for cost in costs)} |", flush=True)


def main() -> None:
    print("\nMillions of emulated instructions for 49 frames of features.\n")
    print("| Front end | M4, -Os | M4, -O2 | M55, -Os | M55, -O2 |\n|---|--:|--:|--:|--:|")
    if SHARED.is_dir():
        steps = frames(SHARED / "yes_1000ms.wav", LENGTH)
        report("`micro_speech`'s own", SHARED / "audio_preprocessor_int8.tflite", steps, slice(None))
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("micro", "log-mel"):
            model = Path(folder, f"{kind}.tflite")
            firmware.satu("convert", DEMO / "words.tflite", "--front-end", kind, "--frame-step", "0.02", "-o", model)
            # The first step has no whole frame, and the last also runs the network.
            report(f"`--front-end {kind}`", model, frames(DEMO / "yes.wav", STEP), slice(1, -1))


if __name__ == "__main__":
    main()
