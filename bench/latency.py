"""The sections that time one model at a time: satu beside LiteRT, beside further peers, held to AVX2, and in bf16."""

import functools
import platform
import subprocess
import sys
import timeit
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import machine, tflite
from bench.cases import CACHE, EXPORT_FORMS, Case, generated
from bench.operators import operator_cases
from bench.plan import Plan
from bench.reference import ERROR_ALLOWANCE, errors_from_original, reference_for, rounds_activations
from bench.report import Row, Table
from bench.runtimes import FURTHER_PEERS, LITERT, SATU, Runner, Runtime
from bench.sweep import FRAMEWORKS, sweep_cases
from bench.timing import RATIO_CAP, Method, capped_mean, in_fresh_process, interleave, sample, tenth_percentile

MEANS_NOTE = f"Geometric means of the peer's time over satu's, each ratio capped at {RATIO_CAP:g}."
SWEEP_LIMIT = 1.5  # Times LiteRT's time, for any converted program.


@functools.cache
def smallest_model() -> Path:
    path = CACHE / "smallest.tflite"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(tflite.smallest_model())
    return path


def kernel_set() -> str:
    return str(SATU.load().load(str(smallest_model())).isa)


@functools.cache
def empty_call(runtime: Runtime) -> float:
    runner = runtime.open(runtime.file_for(Case("smallest", smallest_model(), "")), [np.ones(1, np.float32)], 1)
    return tenth_percentile([sample(runner.invoke, 0.1)])


def net_milliseconds(seconds: float, runtime: Runtime) -> float:
    """Without the binding's share. A model as quick as the empty call keeps a tenth, so that ratios stay finite."""
    return 1e3 * max(seconds - empty_call(runtime), seconds / 10)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:160]


def open_checked(case: Case, threads: int, table: Table, **options: str | None) -> Runner | None:
    """Opens the case in satu and checks its outputs. A wrong result is a failure, and is not timed."""
    try:
        reference = reference_for(case)
    except (RuntimeError, ValueError) as error:
        table.skipped.append(f"{case.name}: no reference output: {first_line(error)}")
        return None
    try:
        runner = SATU.open(case.path, case.inputs(), threads, **options)
    except SATU.load().Error as error:
        table.failures.append(f"{case.name}: {error}")
        return None
    if mismatch := reference.mismatch(runner.outputs):
        table.failures.append(f"{case.name} on {threads} threads: {mismatch}")
        return None
    return runner


def compare(cases: list[Case], peer: Runtime, threads: int, method: Method, isa: str | None = None) -> Table:
    table = Table(peer.name)
    for case in cases:
        try:
            theirs = peer.open(peer.file_for(case), case.inputs(), threads)
        except Exception as error:  # Each peer has exceptions of its own.
            table.skipped.append(f"{case.name}: {peer.name}: {first_line(error)}")
            continue
        if ours := open_checked(case, threads, table, isa=isa):
            timing = interleave(theirs.invoke, ours.invoke, method.for_call_of(timeit.timeit(theirs.invoke, number=1)))
            peer_ms, satu_ms = net_milliseconds(timing.first, peer), net_milliseconds(timing.second, SATU)
            row = {"Model": case.name, "Threads": threads, f"{peer.name}, ms": peer_ms, "satu, ms": satu_ms}
            table.rows.append(row | {"Ratio": peer_ms / satu_ms} | ({} if timing.steady else {"Note": "unsteady"}))
            print(f"{case.name}, threads {threads}: {peer_ms:.4g} / {satu_ms:.4g} ms", file=sys.stderr)
    return table


def merged(title: str, note: str, parts: list[Table]) -> Table:
    rows = [row for part in parts for row in part.rows]
    skipped = [reason for part in parts for reason in part.skipped]
    return Table(title, note, rows, skipped, [reason for part in parts for reason in part.failures])


def share_of_peak(case: Case, milliseconds: float, peak: float) -> int | None:
    return round(100 * machine.multiply_adds(case.path) / (milliseconds / 1e3) / peak) if peak else None


def add_shares_of_peak(table: Table, cases: list[Case], isa: str | None = None) -> None:
    for case in cases:
        for row in (row for row in table.rows if row["Model"] == case.name):
            kind = "int8" if tflite.has_integer_weights(tflite.read(case.path)) else "float32"
            for runtime in (LITERT, SATU):
                if milliseconds := row.get(f"{runtime.name}, ms"):
                    peak = machine.peak(row["Threads"], isa)[kind]
                    row[f"{runtime.name}, % of peak"] = share_of_peak(case, milliseconds, peak)


def means(rows: list[Row], cases: list[Case]) -> list[Row]:
    group_of = {case.name: case.group for case in cases}
    groups: dict[tuple[str, int], list[Row]] = {}
    for row in rows:
        groups.setdefault((group_of[row["Model"]], row["Threads"]), []).append(row)
    summary = []
    for (group, threads), members in sorted(groups.items()):
        lowest = min(members, key=lambda row: row["Ratio"])
        mean = capped_mean(row["Ratio"] for row in members)
        row = {"Group": group, "Threads": threads, "Models": len(members), "Mean": mean}
        summary.append(row | {"Lowest": lowest["Ratio"], "On": lowest["Model"]})
    return summary


def with_means(table: Table, cases: list[Case]) -> list[Table]:
    return [table, Table(f"{table.title}: means", MEANS_NOTE, means(table.rows, cases))]


def noise(plan: Plan) -> list[Table]:
    table = Table("LiteRT against itself", "The distance from 1 is the noise of the method on this machine.")
    for case in generated(plan.suite[1::6] or plan.suite):
        for threads in plan.threads:
            first, second = (LITERT.open(case.path, case.inputs(), threads) for _ in range(2))
            timing = interleave(first.invoke, second.invoke, plan.method)
            table.rows.append({"Model": case.name, "Threads": threads, "Ratio": timing.first / timing.second})
    return [table]


def beside_litert(title: str, cases: list[Case], plan: Plan, method: Method) -> list[Table]:
    note = (
        f"Empty calls take {1e6 * empty_call(LITERT):.2f} µs in LiteRT and {1e6 * empty_call(SATU):.2f} µs in satu, "
        "and are subtracted. Shares of the peak count a direct convolution's work, so Winograd can pass 100."
    )
    table = merged(title, note, [compare(cases, LITERT, threads, method) for threads in plan.threads])
    add_shares_of_peak(table, cases)
    return with_means(table, cases)


def suite(plan: Plan) -> list[Table]:
    return beside_litert("The suite", generated(plan.suite), plan, plan.method)


def accuracy(cases: list[Case]) -> Table:
    note = "The root mean square of the difference from the float original's outputs, over that of the outputs."
    table = Table("Error of the quantized exports", note)
    for case in filter(rounds_activations, cases):
        theirs, ours = errors_from_original(case)
        table.rows.append({"Model": case.name, "LiteRT": theirs, "satu": ours, "satu over LiteRT": ours / theirs})
        if not ours <= ERROR_ALLOWANCE * theirs:
            table.failures.append(f"{case.name} is further from its original than in LiteRT")
    return table


def gains_of_integers(timed: Table) -> Table:
    table = Table("Integer exports beside float32", "satu's time for float32 over its time for the form.")
    times = {(row["Model"], row["Threads"]): row["satu, ms"] for row in timed.rows}
    for (model, threads), floats in times.items():
        network = model.removesuffix("-f32")
        gains = {
            form: floats / times[key] for form in ("int8", "16x8") if (key := (f"{network}-{form}", threads)) in times
        }
        if network in EXPORT_FORMS and gains:
            table.rows.append({"Network": network, "Threads": threads, **gains})
    return table


def exports(plan: Plan) -> list[Table]:
    if not plan.exports:
        return []
    tables = beside_litert("PyTorch's exports", generated(plan.exports), plan, plan.method)
    return [*tables, gains_of_integers(tables[0]), accuracy(plan.exports)]


def held_out(plan: Plan) -> list[Table]:
    if not plan.held_out:
        return []
    return [
        *beside_litert("Held-out exports", generated(plan.held_out), plan, plan.brief_method),
        accuracy(plan.held_out),
    ]


def operators(plan: Plan) -> list[Table]:
    return beside_litert(
        "Single operators", operator_cases(), plan, replace(plan.method, seconds=plan.method.seconds / 5)
    )


def too_slow(rows: list[Row]) -> list[str]:
    return [
        f"{row['Model']}: it takes {1 / row['Ratio']:.2f} times LiteRT's time, and the limit is {SWEEP_LIMIT:g}"
        for row in rows
        if row["Ratio"] * SWEEP_LIMIT < 1
    ]


def sweep(plan: Plan) -> list[Table]:
    cases = [case for framework in FRAMEWORKS for case in sweep_cases(framework)]
    method = Method(max(2, plan.method.rounds // 3), plan.method.seconds / 10, attempts=2)
    table = merged("Converted programs", "", [compare(cases, LITERT, 1, method)])
    table.note = "\n".join(f"- **Too slow:** {row}" for row in too_slow(table.rows))
    return with_means(table, cases)


def folder(plan: Plan) -> list[Table]:
    if not plan.folder:
        return []
    return beside_litert("Other models", plan.folder, plan, replace(plan.method, seconds=plan.method.seconds / 2))


def peers(plan: Plan) -> list[Table]:
    """Each peer and thread count gets a process, as their settings are process-wide and their faults fatal."""
    tables = []
    for peer in FURTHER_PEERS:
        cases = generated(plan.suite + [case for case in plan.exports if case.form in peer.export_forms])
        title = f"The suites beside {peer.name}"
        if not machine.installed_version(peer):
            tables.append(Table(title, skipped=[f"{peer.package} is not installed"]))
            continue
        try:
            jobs = [functools.partial(compare, cases, peer, threads, plan.brief_method) for threads in plan.threads]
            tables += with_means(merged(title, "", [in_fresh_process(job) for job in jobs]), cases)
        except BrokenProcessPool:
            tables.append(Table(title, failures=["the measuring process crashed"]))
    return tables


def satu_alone(cases: list[Case], threads: int, method: Method, isa: str) -> Table:
    table = Table(SATU.name)
    for case in cases:
        if runner := open_checked(case, threads, table, isa=isa):
            seconds = tenth_percentile([sample(runner.invoke, method.seconds) for _ in range(method.rounds)])
            table.rows.append({"Model": case.name, "Threads": threads, "satu, ms": net_milliseconds(seconds, SATU)})
    return table


def avx2_environment() -> dict[str, str]:
    library = CACHE / "hide_avx512.so"
    library.parent.mkdir(exist_ok=True)
    source = Path(__file__).with_name("hide_avx512.c")
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    return {"LD_PRELOAD": str(library), "SATU_ISA": "avx512"}


def avx2(plan: Plan) -> list[Table]:
    title = "The suites held to AVX2"
    if platform.machine() != "x86_64" or kernel_set() == "portable":
        return [Table(title, skipped=["this CPU has no AVX2"])]
    cases, environment = generated(plan.suite + plan.exports), avx2_environment()
    # satu detects features as XNNPACK does, so its own free choice shows whether the disguise works.
    if in_fresh_process(kernel_set, environment) != "avx2":
        note = "LiteRT cannot be held to AVX2 here, as CPUID cannot be made to fault. The peak is that of AVX2."
        table = merged(title, note, [satu_alone(cases, threads, plan.method, "avx2") for threads in plan.threads])
        add_shares_of_peak(table, cases, "avx2")
        return [table]
    jobs = [functools.partial(compare, cases, LITERT, threads, plan.brief_method, "avx2") for threads in plan.threads]
    note = "Both runtimes see a CPU with nothing newer than AVX2. The peak is that of AVX2."
    table = merged(title, note, [in_fresh_process(job, environment) for job in jobs])
    add_shares_of_peak(table, cases, "avx2")
    return with_means(table, cases)


def bf16(plan: Plan) -> list[Table]:
    note = "satu against itself. The error is the largest difference from the reference over its largest magnitude."
    table = Table("Opt-in bf16", note)
    if not machine.peak(1)["bf16"]:
        table.skipped.append("this CPU has no bf16 arithmetic")
        return [table]
    for threads in plan.threads:
        for case in generated([case for case in plan.suite if case.group == "f32"]):
            if exact := open_checked(case, threads, table):
                reduced = SATU.open(case.path, case.inputs(), threads, precision="bf16")
                timing = interleave(exact.invoke, reduced.invoke, plan.brief_method)
                exact_ms, reduced_ms = net_milliseconds(timing.first, SATU), net_milliseconds(timing.second, SATU)
                table.rows.append(
                    {
                        "Model": case.name,
                        "Threads": threads,
                        "float32, ms": exact_ms,
                        "bf16, ms": reduced_ms,
                        "Ratio": exact_ms / reduced_ms,
                        "% of bf16 peak": share_of_peak(case, reduced_ms, machine.peak(threads)["bf16"]),
                        "float32 error": reference_for(case).relative_error(exact.outputs),
                        "bf16 error": reference_for(case).relative_error(reduced.outputs),
                    }
                )
    return [table]
