"""satu's quantizer beside ai-edge-quantizer on the same samples. Both results are judged on others."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import satu
from bench.cases import CACHE, CONVERTER, ROOT, Array, export_case, generated
from bench.quantize import samples
from bench.report import Row, Table
from bench.runtimes import LITERT
from bench.timing import Method, interleave

FOLDER = CACHE / "quantize"
METHOD = Method(rounds=3, attempts=1)
COSINE = 0.99


@dataclass(frozen=True)
class Network:
    name: str
    draw: Callable[[int, int], list[Array]]  # A column for each input, from a count and a seed.
    calibrating: int
    judging: int
    int4_recipe: str  # The peer has blocks only for dense layers.

    @cached_property
    def path(self) -> Path:
        FOLDER.mkdir(parents=True, exist_ok=True)
        if self.name != "fashion":
            return generated([export_case(self.name, "f32")])[0].path
        if not (path := FOLDER / "fashion.tflite").exists():
            subprocess.run(
                [sys.executable, "-m", "bench.quantize.fashion", path], cwd=ROOT, stdout=sys.stderr, check=True
            )
        return path

    @cached_property
    def calibration(self) -> tuple[Array, ...]:
        return tuple(self.draw(self.calibrating, 0))

    @cached_property
    def trial(self) -> list[list[Array]]:
        return [[x[None] for x in row] for row in zip(*self.draw(self.judging, 1), strict=True)]

    @cached_property
    def exact(self) -> Array:
        return self.outputs(self.path)

    def outputs(self, path: Path) -> Array:
        session = satu.load(path).session()
        return np.stack([session.run_floats(*sample)[0] for sample in self.trial]).astype(np.float64)

    def error(self, outputs: Array) -> float:
        return float(np.linalg.norm(outputs - self.exact[: len(outputs)]) / np.linalg.norm(self.exact[: len(outputs)]))

    def peer_file(self, form: str) -> Path:
        if not (path := FOLDER / f"{self.name}-{form}-peer.tflite").exists():
            np.savez(columns := FOLDER / f"{self.name}.npz", *self.calibration)
            recipe = "static_wi8_ai8" if form == "int8" else self.int4_recipe
            command: list[str | Path] = [CONVERTER, "-m", "bench.quantize.peer", self.path, columns, recipe, path]
            subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)
        return path

    def time_ratio(self, ours: Path, other: Path) -> float:
        """The other file's time over ours, both on satu."""
        sessions = [satu.load(path).session() for path in (ours, other)]
        for session in sessions:
            session.run_floats(*self.trial[0])
        timing = interleave(sessions[0].invoke, sessions[1].invoke, METHOD)
        return timing.second / timing.first


NETWORKS = {
    network.name: network
    for network in (
        Network("resnet-18", samples.pictures, 100, 36, "dynamic_wi4_afp32"),
        Network("minilm", samples.sentences, 100, 36, "dynamic_wi4b32_afp32"),
        Network("dinov2-small", samples.pictures, 48, 12, "dynamic_wi4b32_afp32"),
        Network(
            "fashion",
            lambda count, seed: [samples.clothes("t10k" if seed else "train")[0][:count]],
            500,
            10000,
            "dynamic_wi4_afp32",
        ),
    )
}


def compare(network: Network, form: str, threads: int) -> Row:
    ours, theirs = FOLDER / f"{network.name}-{form}.tflite", network.peer_file(form)
    start = time.perf_counter()
    satu.quantize(network.path, ours, form, x=network.calibration, threads=threads)
    seconds = time.perf_counter() - start
    outputs = [network.outputs(path) for path in (ours, theirs)]
    errors = [network.error(result) for result in outputs]
    row = {
        "Model": network.name,
        "Form": form,
        "Error": errors[0],
        "The peer's": errors[1],
        "Error ratio": errors[0] / errors[1],
        "On LiteRT": network.error(
            np.stack([LITERT.open(ours, sample, 1).outputs[0] for sample in network.trial[:12]])
        ),
        "Size ratio": ours.stat().st_size / theirs.stat().st_size,
        "Speed ratio": network.time_ratio(ours, theirs),
        "Seconds": seconds,
    }
    if network.name == "fashion":
        right = [np.mean(result[:, 0].argmax(-1) == samples.clothes("t10k")[1]) for result in (network.exact, *outputs)]
        row["Accuracy: float, satu, peer"] = ", ".join(f"{100 * share:.2f}" for share in right)
    return row


def beside_peer(names: list[str], forms: list[str], threads: int) -> Table:
    note = (
        "The error is the root mean square difference from the float model, over that of its outputs. The ratios are "
        "satu's error and size over the peer's, and the time of the peer's file over that of satu's, on one thread."
    )
    table = Table("Beside ai-edge-quantizer", note)
    for form in forms:
        rows = [compare(NETWORKS[name], form, threads) for name in names]
        means = {key: statistics.geometric_mean(row[key] for row in rows) for key in rows[0] if key.endswith("ratio")}
        table.rows += [*rows, {"Model": "mean", "Form": form, **means}]
        table.failures += [
            f"{row['Model']} in {form} is worse than the peer's" for row in rows if row["Error ratio"] > 1
        ]
    return table


def within_budget(names: list[str], threads: int) -> Table:
    limit = 0.85 * (1 - COSINE**2) ** 0.5  # With room for other samples.
    table = Table(
        "With a budget", f"int8 with a loss of at most {limit:.3f}. The ratio is the float model's time over it."
    )
    for network in (NETWORKS[name] for name in names if name in ("minilm", "dinov2-small")):
        path, start = FOLDER / f"{network.name}-budget.tflite", time.perf_counter()
        report = satu.quantize(network.path, path, x=network.calibration, max_loss=limit, threads=threads)
        seconds, outputs = time.perf_counter() - start, network.outputs(path)
        cosine = float(np.sum(outputs * network.exact) / np.linalg.norm(outputs) / np.linalg.norm(network.exact))
        table.rows.append(
            {
                "Model": network.name,
                "Layers": len(report.layers),
                "Wider": sum(layer.widened for layer in report.layers),
                "Cosine": f"{cosine:.4f}",
                "Speed ratio": network.time_ratio(path, network.path),
                "Seconds": seconds,
            }
        )
        if cosine < COSINE:
            table.failures.append(f"{network.name} has a cosine under {COSINE}")
    return table
