"""Measures satu beside other runtimes, prints Markdown tables and saves them as JSON.

A ratio is the peer's time over satu's, so above 1 satu is faster. The two run in alternating rounds in one process, and
a time is the tenth percentile of all runs. satu's outputs are checked first; a wrong one makes the exit status 1.
"""

import argparse
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's workers would spin beside those being measured.

from bench import (
    executors,
    formats,
    latency,
    machine,
    onnx_files,
    opencl,
    pictures,
    report,
    scale,
    scheduling,
    startup,
    wasm,
)
from bench.cases import EXPORTS, HELD_OUT, Case, export_cases, folder_cases, suite_cases
from bench.plan import Plan
from bench.report import Table
from bench.runtimes import FURTHER_PEERS, LITERT
from bench.timing import Method


def describe_machine(plan: Plan) -> list[Table]:
    versions = {peer.name: machine.installed_version(peer) for peer in (LITERT, *FURTHER_PEERS)}
    (table,) = machine.describe(
        f"satu's kernel set is {latency.kernel_set()}.",
        f"Peers: {', '.join(f'{name} {version}' for name, version in versions.items() if version)}.",
        "The measured peaks are in billions of multiply-adds a second.",
    )
    for threads in plan.threads:
        peaks = {kind: rate / 1e9 for kind, rate in machine.peak(threads).items() if rate}
        table.rows.append({"Threads": threads, **peaks})
    return [table]


SECTIONS: dict[str, Callable[[Plan], list[Table]]] = {
    "machine": describe_machine,
    "noise": latency.noise,
    "suite": latency.suite,
    "exports": latency.exports,
    "held-out": latency.held_out,
    "operators": latency.operators,
    "sweep": latency.sweep,
    "folder": latency.folder,
    "opencl": opencl.opencl,
    "wasm": wasm.wasm,
    "avx2": latency.avx2,
    "bf16": latency.bf16,
    "startup": startup.startup,
    "paced": scheduling.paced,
    "idle": scheduling.idle,
    "crowded": scheduling.crowded,
    "executors": executors.executors,
    "placement": executors.placement,
    "large-graphs": scale.large_graphs,
    "formats": formats.formats,
    "pictures": pictures.pictures,
    "long-life": scale.long_life,
    "sessions": scale.many_sessions,
    "sizes": scale.many_sizes,
    "peers": latency.peers,
    "onnx": onnx_files.onnx_files,
}
MAIN_SECTIONS = ["machine", "noise", "suite", "exports", "folder", "opencl", "wasm"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add(
        "--sections",
        nargs="+",
        choices=[*SECTIONS, "all"],
        default=MAIN_SECTIONS,
        metavar="NAME",
        help=f"all, or some of: {', '.join(SECTIONS)} (default: {' '.join(MAIN_SECTIONS)})",
    )
    add("--models", nargs="+", default=[""], metavar="TEXT", help="only models with one of these in their name")
    add(
        "--folder",
        type=Path,
        help="for the folder and opencl sections: every .tflite under it. A NAME/model.tflite may come with "
        "input_N.npy and expected_N.npy; otherwise inputs are seeded noise, and LiteRT's reference kernels give "
        "the outputs",
    )
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=int, default=Method.rounds, help="default: %(default)s")
    add("--seconds", type=float, default=Method.seconds, help="of one runtime in one round (default: %(default)s)")
    machine.add_json_flag(parser, "bench")
    add("--chart", type=Path, metavar="FILE", help="draw the suite section as an SVG")
    add("--saved", action="store_true", help="measure nothing: print, and draw, what the JSON file holds")
    arguments = parser.parse_args()
    if arguments.rounds < 2 or min(arguments.threads) < 1:
        parser.error("there must be at least 2 rounds and 1 thread")
    if arguments.folder and not folder_cases(arguments.folder):
        parser.error(f"there is no .tflite file under {arguments.folder}")
    if arguments.saved and not arguments.json.is_file():
        parser.error(f"there are no saved results in {arguments.json}")
    return arguments


def make_plan(arguments: argparse.Namespace) -> Plan:
    def chosen(cases: list[Case]) -> list[Case]:
        return [case for case in cases if any(text in case.name for text in arguments.models)]

    plan = Plan(
        suite=chosen(suite_cases()),
        exports=chosen(export_cases(EXPORTS)),
        held_out=chosen(export_cases(HELD_OUT)),
        folder=chosen(folder_cases(arguments.folder) if arguments.folder else []),
        threads=arguments.threads,
        method=Method(arguments.rounds, arguments.seconds),
    )
    if not (plan.suite or plan.exports or plan.held_out or plan.folder):
        raise SystemExit(f"no model has {' or '.join(arguments.models)} in its name")
    return plan


def main() -> int:
    arguments = parse_arguments()
    if not arguments.saved:
        plan, names = make_plan(arguments), SECTIONS if "all" in arguments.sections else arguments.sections
        report.publish({name: functools.partial(SECTIONS[name], plan) for name in names}, arguments.json)
    results = report.load(arguments.json)
    if arguments.saved:
        print(*(report.markdown(table) for tables in results.values() for table in tables), sep="\n")
    if arguments.chart:
        if "suite" not in results or not results["suite"][0].rows:
            raise SystemExit("the chart needs results from the suite section")
        from bench import chart  # Only this needs Matplotlib.

        rows = results["suite"][0].rows
        chart.draw({f"{row['Model']} on {row['Threads']}": row["Ratio"] for row in rows}, arguments.chart)
    return 1 if any(table.failures for tables in results.values() for table in tables) else 0


if __name__ == "__main__":
    sys.exit(main())
