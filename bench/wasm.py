"""The section that times the WebAssembly module in Node, beside native satu and beside its own build without SIMD."""

import contextlib
import gzip
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bench.cases import ROOT, Case, generated
from bench.latency import open_checked
from bench.plan import Plan
from bench.reference import reference_for
from bench.report import Row, Table
from bench.timing import Rounds, sample, tenth_percentile

PACKAGE, WITHOUT_SIMD = ROOT / "dist/wasm", ROOT / "build-wasm-scalar/package"
Sampler = Callable[[float], list[float]]  # The time of each run over so many seconds.


def build() -> None:
    scalar = ["-B", WITHOUT_SIMD.parent, "-DSATU_WASM_SIMD=OFF", f"-DSATU_WASM_FOLDER={WITHOUT_SIMD}"]
    for command in (
        ["scripts/install-packages.sh", "javascript"],
        ["make", "--no-print-directory", "wasm"],
        ["cmake", "--preset", "wasm", "--log-level=WARNING", *map(str, scalar)],
        ["cmake", "--build", str(WITHOUT_SIMD.parent)],
    ):
        subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)


def node_version() -> str:
    return subprocess.check_output(["node", "--print", "process.versions.node"], text=True).strip()


@contextlib.contextmanager
def in_node(case: Case, package: Path, table: Table, threads: int = 1, relaxed: bool = False) -> Iterator[Sampler]:
    flags = ["--no-liftoff"]  # The first runs would otherwise be on code that is not optimized yet.
    flags += ["--experimental-wasm-relaxed-simd"] if node_version().startswith("20.") else []
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "input"), Path(folder, "output")
        case.inputs()[0].tofile(given)
        words = [ROOT / "bench/wasm_runner.mjs", package, case.path, given, result, threads, relaxed]
        command = ["node", *flags, *map(str, words)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            isa, reference, lines = process.stdout.readline().strip(), reference_for(case), process.stdout
            (wanted,) = reference.outputs
            if mismatch := reference.mismatch([np.fromfile(result, wanted.dtype).reshape(wanted.shape)]):
                table.failures.append(f"{case.name} on {isa}: {mismatch}")
            if relaxed and isa != "wasm-relaxed":
                table.skipped.append("this Node has no relaxed SIMD, so that column has the plain module")

            def sampler(seconds: float) -> list[float]:
                print(seconds, file=process.stdin, flush=True)
                return list(json.loads(lines.readline()))

            yield sampler


def measure(case: Case, plan: Plan, table: Table) -> Row | None:
    if not (native := open_checked(case, 1, table, isa="portable")):
        return None
    with contextlib.ExitStack() as stack:
        samplers = {
            "Native portable, ms": lambda seconds: sample(native.invoke, seconds),
            "No SIMD, ms": stack.enter_context(in_node(case, WITHOUT_SIMD, table)),
            "SIMD, ms": stack.enter_context(in_node(case, PACKAGE, table)),
            "Relaxed SIMD, ms": stack.enter_context(in_node(case, PACKAGE, table, relaxed=True)),
            "SIMD on 2 threads, ms": stack.enter_context(in_node(case, PACKAGE, table, threads=2)),
        }
        rounds: dict[str, Rounds] = {name: [] for name in samplers}
        for _ in range(max(2, plan.method.rounds // 3)):
            for name, sampler in samplers.items():
                rounds[name].append(sampler(plan.method.seconds))
    ms = {name: 1e3 * tenth_percentile(times) for name, times in rounds.items()}
    ratios = {
        "Time over native": ms["SIMD, ms"] / ms["Native portable, ms"],
        "Gain from SIMD": ms["No SIMD, ms"] / ms["SIMD, ms"],
    }
    return {"Model": case.name, **ms, **ratios}


def wasm(plan: Plan) -> list[Table]:
    build()
    scripts = sum(len(gzip.compress(path.read_bytes())) for path in PACKAGE.glob("*.mjs"))
    module = max(len(gzip.compress(path.read_bytes())) for path in PACKAGE.glob("*.wasm"))
    note = (
        f"Node {node_version()}, on one thread unless said. Times include copying the input and the output. "
        f"Both ratios are of the SIMD column. Gzipped, the module has {module / 1e3:.0f} kB, "
        f"and its JavaScript {scripts / 1e3:.0f} kB."
    )
    table = Table("WebAssembly", note)
    table.rows = [row for case in generated(plan.suite) if (row := measure(case, plan, table))]
    if table.rows:
        means = {key: statistics.geometric_mean(row[key] for row in table.rows) for key in list(table.rows[0])[-2:]}
        table.rows.append({"Model": "Geometric mean", **means})
    return [table]
