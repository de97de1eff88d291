"""Measures a training step beside PyTorch, which gets the better of its two memory layouts in each figure."""

import argparse
import math
import statistics
import subprocess
import sys
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

from bench import machine, report
from bench.cases import ROOT
from bench.report import Table
from bench.train.networks import NETWORKS, as_tflite
from bench.train.runners import RUNNERS, Step, make_step

HEADLINE = ["784-128-10", "resnet-8", "mobilenet-v2"]
WARM_STEPS = 2


def model_path(name: str) -> Path:
    path = ROOT / "build/bench-train" / f"{name}.tflite"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_tflite(NETWORKS[name]))
    return path


def runners_of(name: str) -> tuple[str, ...]:
    return RUNNERS if len(NETWORKS[name].shape) == 3 else RUNNERS[:2]


def time_steps(step: Step, seconds: float) -> list[float]:
    time.sleep(0.02)  # The other runtime's threads stop spinning.
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return times


def milliseconds(name: str, threads: int, rounds: int) -> list[float]:
    """The median for each runner. They take turns, so that a slow spell of the machine falls on all."""
    network, path = NETWORKS[name], model_path(name)
    steps = [make_step(runner, network, network.data(), path, threads) for runner in runners_of(name)]
    losses = [[step() for _ in range(WARM_STEPS)][-1] for step in steps]
    if not all(math.isclose(loss, losses[0], rel_tol=0.01) for loss in losses):
        sys.exit(f"{name}: the runtimes disagree on the loss after an update: {losses}")
    turns = [[time_steps(step, 0.1) for step in steps] for _ in range(rounds)]
    return [1e3 * statistics.median(t for turn in turns for t in turn[i]) for i in range(len(steps))]


def megabytes(name: str, threads: int, rounds: int) -> list[float]:
    command, path = [sys.executable, "-m", "bench.train.runners"], model_path(name)
    return [int(subprocess.check_output([*command, r, name, path, str(threads)])) / 1e6 for r in runners_of(name)]


MEASURES = {"speed": (milliseconds, "ms", "A training step"), "memory": (megabytes, "MB", "Memory of training")}


def compare(what: str, arguments: argparse.Namespace) -> list[Table]:
    measure, unit, title = MEASURES[what]
    table = Table(title, f"A ratio is PyTorch's figure over satu's. The mean is geometric, of {', '.join(HEADLINE)}.")
    for threads in arguments.threads:
        ratios = {}
        for name in arguments.networks:
            ours, *theirs = measure(name, threads, arguments.rounds)
            ratios[name] = min(theirs) / ours
            figures = {f"satu, {unit}": ours, f"PyTorch, {unit}": min(theirs), "Ratio": ratios[name]}
            table.rows.append({"Model": name, "Batch": NETWORKS[name].batch, "Threads": threads, **figures})
        if set(HEADLINE) <= set(ratios):
            mean = statistics.geometric_mean(ratios[name] for name in HEADLINE)
            table.rows.append({"Model": "mean", "Threads": threads, "Ratio": mean})
    return [table]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5, help="of at least 0.1 s for each runtime (default: 5)")
    machine.add_json_flag(parser, "bench-train")
    arguments = parser.parse_args()
    sections = {"machine": partial(machine.describe, f"PyTorch {version('torch')}.")}
    return report.publish(
        sections | {what: partial(compare, what, arguments) for what in arguments.measure}, arguments.json
    )


if __name__ == "__main__":
    sys.exit(main())
