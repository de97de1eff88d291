"""satu beside ONNX Runtime on the same ONNX files: PyTorch's exports, and what its dynamic quantizer makes of them."""

import functools
from dataclasses import replace

import numpy as np

from bench.cases import Array, Case, export_case, generated
from bench.plan import Plan
from bench.report import Row, Table
from bench.runtimes import FURTHER_PEERS, SATU, onnx_file
from bench.startup import first_result
from bench.timing import RATIO_CAP, capped_mean, in_fresh_process, interleave

(PEER,) = (peer for peer in FURTHER_PEERS if peer.package == "onnxruntime")
RATIOS = ("Ratio", "First result ratio", "Memory ratio")
FLOAT_TOLERANCE, QUANTIZED_ALLOWANCE = 1e-4, 1.1
TRIALS = 2


def distance(outputs: list[Array], exact: list[Array]) -> float:
    return max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in zip(outputs, exact, strict=True))


def fault(case: Case, ours: list[Array], theirs: list[Array]) -> str | None:
    """Floats must agree. A quantized model must be about as near to its float original as the peer's result is."""
    if case.form == "f32":
        error = max(float(np.abs(a - b).max() / np.abs(b).max()) for a, b in zip(ours, theirs, strict=True))
        return None if error <= FLOAT_TOLERANCE else f"it differs by {error:.2g} of the largest magnitude"
    exact = PEER.open(onnx_file(export_case(case.network, "f32")), case.inputs(), 1).outputs
    own, peers = distance(ours, exact), distance(theirs, exact)
    return (
        None if own <= QUANTIZED_ALLOWANCE * peers else f"it is {own:.3g} from the original, and the peer {peers:.3g}"
    )


def measure(case: Case, threads: int, plan: Plan, table: Table) -> Row:
    ours, theirs = (runtime.open(case.path, case.inputs(), threads) for runtime in (SATU, PEER))
    if threads == plan.threads[0] and (found := fault(case, ours.outputs, theirs.outputs)):
        table.failures.append(f"{case.name}: {found}")
    timing = interleave(ours.invoke, theirs.invoke, replace(plan.method, rounds=min(plan.method.rounds, 3), attempts=1))
    jobs = [functools.partial(first_result, runtime, case, threads) for runtime in (SATU, PEER)]
    trials = [[in_fresh_process(job) for job in jobs] for _ in range(TRIALS)]
    (own_ms, own_memory), (peer_ms, peer_memory) = np.min(trials, axis=0).tolist()
    return {
        "Model": case.name,
        "Threads": threads,
        "satu, ms": 1e3 * timing.first,
        "Ratio": timing.second / timing.first,
        "First result, ms": own_ms,
        "First result ratio": peer_ms / own_ms,
        "Peak MiB": own_memory,
        "Memory ratio": peer_memory / own_memory,
    }


def onnx_files(plan: Plan) -> list[Table]:
    note = (
        f"A ratio is ONNX Runtime's figure over satu's. The first result and the peak memory are the best of {TRIALS} "
        f"fresh processes. The means are geometric, with each ratio capped at {RATIO_CAP:g}."
    )
    table = Table("ONNX files", note)
    chosen = [case for case in [*plan.exports, *plan.held_out] if case.form in PEER.export_forms]
    cases = [replace(case, path=onnx_file(case)) for case in generated(chosen)]
    if not cases:
        table.skipped.append("none of the chosen models has an ONNX file")
    for threads in plan.threads:
        if rows := [measure(case, threads, plan, table) for case in cases]:
            means = {ratio: capped_mean(row[ratio] for row in rows) for ratio in RATIOS}
            table.rows += [*rows, {"Model": "mean", "Threads": threads, **means}]
    return [table]
