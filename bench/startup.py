"""The time from opening a file to its first result, and the memory that it takes, each in a fresh process."""

import functools
import time

from bench import memory
from bench.cases import Case, generated
from bench.plan import Plan
from bench.report import Row, Table
from bench.runtimes import LITERT, SATU, Runtime
from bench.timing import capped_mean, in_fresh_process

TRIALS = 3


def first_result(runtime: Runtime, case: Case, threads: int) -> tuple[float, float]:
    """Milliseconds, and the most resident MiB above those of a process that has imported the binding."""
    inputs = case.inputs()
    runtime.load()
    before = memory.restart_peak()
    start = time.perf_counter()
    runner = runtime.open(case.path, inputs, threads)
    milliseconds = 1e3 * (time.perf_counter() - start)
    runner.invoke()
    return milliseconds, memory.peak() - before


def measure(case: Case, threads: int) -> Row:
    trials: dict[Runtime, list[tuple[float, float]]] = {LITERT: [], SATU: []}
    for _ in range(TRIALS):
        for runtime, results in trials.items():
            results.append(in_fresh_process(functools.partial(first_result, runtime, case, threads)))
    row: Row = {"Model": case.name, "Threads": threads}
    for index, (unit, ratio) in enumerate((("ms", "Time ratio"), ("MiB", "Memory ratio"))):
        theirs, ours = (min(result[index] for result in results) for results in trials.values())
        row |= {f"LiteRT, {unit}": theirs, f"satu, {unit}": ours, ratio: theirs / ours}
    return row


def startup(plan: Plan) -> list[Table]:
    note = (
        f"The best of {TRIALS} fresh processes, with the file in the page cache. Importing the binding is left out of "
        "both figures. Memory is the peak resident size over two runs, mapped file pages included."
    )
    table = Table("Open to first result, and peak memory", note)
    for threads in plan.threads:
        rows = [measure(case, threads) for case in generated(plan.suite)]
        if rows:
            ratios = {ratio: capped_mean(row[ratio] for row in rows) for ratio in ("Time ratio", "Memory ratio")}
            table.rows += [*rows, {"Model": "capped geometric mean", "Threads": threads, **ratios}]
    return [table]
