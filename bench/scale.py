"""The sections on large graphs, long lives and many sessions."""

import functools
from pathlib import Path
from typing import Any

from bench import memory
from bench.cases import ROOT, generated, suite_case
from bench.graphs import Graph
from bench.plan import Plan
from bench.report import Row, Table
from bench.runtimes import SATU
from bench.timing import in_fresh_process, interleave

DEMO = ROOT / "examples/demo/digits.tflite"
FEW, MANY = 2_000, 20_000
SESSIONS = 8
SIDES = range(32, 513, 16)


def chain(operators: int) -> bytes:
    graph, x = Graph(1, 2, 2, 4), 0
    for i in range(operators):
        x = graph.apply("ELU", x) if i % 2 else graph.convolve(x, 1)
    return graph.finish(x)


def fan(operators: int) -> bytes:
    """Half of the operators read the input, and all their results are alive until the other half adds them up."""
    graph = Graph(1, 2, 2, 4)
    return graph.finish(graph.apply("ELU", graph.add_up([graph.convolve(0, 1) for _ in range(operators // 2)])))


def open_and_plan(model: bytes, executor: str) -> None:
    SATU.load().load(model).session(executor=executor)


def large_graphs(plan: Plan) -> list[Table]:
    table = Table("Opening large graphs", "From bytes in memory to a planned session, and closing both.")
    for form in (chain, fan):
        few, many = form(FEW), form(MANY)
        for executor in ("linear", "parallel"):
            calls = (functools.partial(open_and_plan, model, executor) for model in (few, many))
            timing = interleave(next(calls), next(calls), plan.brief_method)
            row = {"Form": form.__name__, "Executor": executor, f"{FEW:,} operators, ms": 1e3 * timing.first}
            table.rows.append(row | {f"{MANY:,}, ms": 1e3 * timing.second, "Growth": timing.second / timing.first})
    return [table]


def whole_life() -> None:
    session = SATU.load().load(DEMO, threads=2).session()
    session.invoke()


def repeat(what: str, count: int) -> Row:
    call = SATU.load().load(DEMO).session().invoke if what == "runs" else whole_life
    row: Row = {"Work": f"{count:,} {what}"}
    for heading, calls in (("After 1%", count // 100), ("Halfway", count * 49 // 100), ("At the end", count // 2)):
        for _ in range(calls):
            call()
        row[f"{heading}, KiB"] = round(1024 * memory.resident())
    return row


def long_life(plan: Plan) -> list[Table]:
    note = "Resident memory of a Python process with the demo's model. A cycle opens, runs on two threads, and closes."
    jobs = [functools.partial(repeat, "runs", 1_000_000), functools.partial(repeat, "cycles", 10_000)]
    return [Table("A long life", note, [in_fresh_process(job) for job in jobs])]


def open_sessions(path: Path) -> Row:
    satu, sizes = SATU.load(), [memory.resident()]
    model = satu.load(path)
    sessions: list[Any] = []
    for _ in range(SESSIONS):
        sessions.append(model.session())
        sessions[-1].invoke()
        sizes.append(memory.resident())
    return {
        "File, MiB": path.stat().st_size / 2**20,
        "One session, MiB": sizes[1] - sizes[0],
        f"{SESSIONS} sessions, MiB": sizes[-1] - sizes[0],
        "Each further one, MiB": (sizes[-1] - sizes[1]) / (SESSIONS - 1),
    }


def many_sessions(plan: Plan) -> list[Table]:
    table = Table("Sessions share the weights", "Added resident memory, after each session has run.")
    for case in generated([suite_case("resnet-50", form) for form in ("f32", "int8")]):
        table.rows.append({"Model": case.name} | in_fresh_process(functools.partial(open_sessions, case.path)))
    return [table]


def resize_often(path: Path) -> Row:
    satu, before = SATU.load(), memory.resident()
    session = satu.load(path).session()
    session.invoke()
    row: Row = {"At 224, MiB": memory.resident() - before}
    for side in SIDES:
        session.inputs[0].resize((1, side, side, 3))
        session.invoke()
    return row | {f"After {len(SIDES)} sizes, MiB": memory.resident() - before}


def many_sizes(plan: Plan) -> list[Table]:
    note = f"Added resident memory of one session, whose input takes every 16th size from {SIDES[0]} to {SIDES[-1]}."
    (case,) = generated([suite_case("resnet-50", "f32")])
    row = {"Model": case.name} | in_fresh_process(functools.partial(resize_often, case.path))
    return [Table("Sizes share the weights", note, [row])]
