"""Runs the benchmarks, and writes docs/results.md, its chart and the README's table from what they measured."""

import argparse
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import report
from bench.cases import CACHE, DATA, ROOT
from bench.report import Row, Table
from bench.timing import capped_mean

FOLDER = CACHE / "results"
Results = dict[str, list[Table]]  # By section.


@dataclass(frozen=True)
class Part:
    heading: str
    command: str  # A module and its flags.


MAIN = "bench --rounds 4 --sections machine"
PARTS = {
    "litert": Part("Beside LiteRT", f"{MAIN} noise suite exports held-out operators folder startup --folder MODELS"),
    "peers": Part("Beside other runtimes", f"{MAIN} peers onnx --threads 1"),
    "llm": Part("Language models", "bench.llm --threads 2 --seconds 3"),
    "train": Part("Training", "bench.train"),
    "quantize": Part("Quantizing", "bench.quantize"),
    "micro": Part("Microcontrollers", "bench.micro"),
    "platforms": Part("Other platforms, and pictures", f"{MAIN} wasm opencl pictures"),
    "scale": Part("Scale", f"{MAIN} formats large-graphs sessions sizes long-life executors placement idle crowded"),
}


@dataclass(frozen=True)
class Lead:
    """One claim: a peer's time over satu's, by model."""

    peer: str
    work: str
    ratios: dict[str, float]

    @property
    def mean(self) -> float:
        return capped_mean(self.ratios.values())

    def row(self) -> Row:
        lowest = min(self.ratios, key=lambda model: self.ratios[model])
        worst = f"{self.ratios[lowest]:.2f} ({lowest})"
        return {"Beside": self.peer, "On": self.work, "Times as fast": self.mean, "At worst": worst}


def ratios_of(tables: list[Table], ending: str | tuple[str, ...] = "") -> dict[str, float]:
    """From each table that has a row for each model, on one thread."""
    rows = [row for table in tables for row in table.rows if "Ratio" in row and row["Threads"] == 1]
    return {row["Model"]: row["Ratio"] for row in rows if row["Model"] != "mean" and row["Model"].endswith(ending)}


def leads(results: dict[str, Results]) -> list[Lead]:
    def by_file(section: str, ratio: Callable[[Row], float]) -> dict[str, float]:
        return {f"{row['Model']} {row['Weights']}": ratio(row) for row in results["llm"][section][0].rows}

    litert, peers = results["litert"], results["peers"]
    exports = litert["exports"] + litert["held-out"]
    openvino = [table for table in peers["peers"] if "OpenVINO" in table.title]
    on_the_m4 = [row for row in results["micro"]["models"][0].rows if row["Model"] != "mean"]
    instructions = {row["Model"]: 1 / float(row["Instructions"].partition("(")[2][:-1]) for row in on_the_m4}
    return [
        Lead("LiteRT", "Keras classifiers, float32", ratios_of(litert["suite"], "-f32")),
        Lead("LiteRT", "Keras classifiers, int8", ratios_of(litert["suite"], "-int8")),
        Lead("LiteRT", "PyTorch's exports, float32", ratios_of(exports, "-f32")),
        Lead("LiteRT", "PyTorch's exports, quantized", ratios_of(exports, ("-dynamic", "-int4", "-int8"))),
        Lead("LiteRT", "Published models", ratios_of(litert["folder"])),
        Lead("ONNX Runtime", "The same ONNX files", ratios_of(peers["onnx"])),
        Lead("OpenVINO", "Classifiers and exports", ratios_of(openvino)),
        Lead("llama.cpp", "Prefill", by_file("speed", lambda row: row["Prefill ratio"])),
        Lead("llama.cpp", "Decode", by_file("speed", lambda row: row["Decode ratio"])),
        Lead("llama.cpp", "Start", by_file("start", lambda row: row["Seconds, mapped"] / row["Seconds, satu"])),
        Lead("PyTorch", "A training step", ratios_of(results["train"]["speed"])),
        Lead("TFLite Micro", "Cortex-M4, in emulated instructions", instructions),
    ]


def measure(name: str) -> None:
    words = [str(DATA / "models") if word == "MODELS" else word for word in shlex.split(PARTS[name].command)]
    subprocess.run([sys.executable, "-m", *words, "--json", FOLDER / f"{name}.json"], cwd=ROOT, check=True)


def one_machine(results: dict[str, Results]) -> str:
    notes = [part["machine"][0].note for part in results.values() if "machine" in part]
    machines = {note.partition(" cores.")[0] + " cores" for note in notes}
    if len(machines) != 1:
        raise SystemExit(f"the parts are from several machines: {'; '.join(sorted(machines))}")
    return machines.pop()


def page(results: dict[str, Results], summary: str) -> str:
    method = Path(__file__).with_name("method.md").read_text()
    blocks = ["# Results\n", f"This page is written by `make results`, on {one_machine(results)}.\n"]
    blocks += ["![satu's lead over its peers](results.svg)\n", summary, method]
    described: list[Table] = []
    for name, part in PARTS.items():
        blocks += [f"## {part.heading}\n", f"`python -m {part.command}`\n"]
        for table in (table for tables in results[name].values() for table in tables):
            if table.title != "Machine" or not any(table.note == earlier.note for earlier in described):
                described.append(table)
                blocks.append(report.markdown(table, level=3))
    return "\n".join(blocks)


def write() -> None:
    from bench import chart  # Only this needs Matplotlib.

    results = {name: report.load(FOLDER / f"{name}.json") for name in PARTS}
    claims = [lead for lead in leads(results) if lead.ratios]
    summary = report.markdown(Table("", rows=[lead.row() for lead in claims])).partition("\n\n")[2]
    (ROOT / "docs/results.md").write_text(page(results, summary))
    chart.draw({f"{lead.peer}: {lead.work}": lead.mean for lead in claims}, ROOT / "docs/results.svg")
    readme = ROOT / "README.md"
    readme.write_text(re.sub(r"(?s)(?<=results -->\n\n).*?(?=\n<!-- end)", lambda _: summary, readme.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.results", description=__doc__)
    parser.add_argument(
        "--parts", nargs="*", choices=PARTS, default=list(PARTS), help="the others are as last measured"
    )
    for name in parser.parse_args().parts:
        measure(name)
    if missing := [name for name in PARTS if not (FOLDER / f"{name}.json").exists()]:
        raise SystemExit(f"nothing is written until these are measured too: {' '.join(missing)}")
    write()


if __name__ == "__main__":
    main()
