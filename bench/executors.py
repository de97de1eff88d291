"""The sections on executors and on automatic placement."""

from typing import Any

import numpy as np

from bench.cases import ROOT, Array, generated
from bench.graphs import Graph
from bench.plan import Plan
from bench.report import Row, Table
from bench.runtimes import SATU
from bench.timing import interleave

MOCK = ROOT / "build/tests/c/mock.so"
Subject = tuple[str, bytes | str, list[Array]]  # A name, the model or its path, and the inputs.


def branches(count: int, depth: int) -> Subject:
    """Each layer is 130,000 multiply-adds or so: too little to share between threads."""
    graph = Graph(1, 8, 4, 64)
    ends = [0] * count
    for _ in range(depth):
        ends = [graph.convolve(end, 1) for end in ends]
    return f"{count} x {depth} small layers", graph.finish(graph.add_up(ends)), [graph.noise()]


def layers_and_elus(name: str, size: int, channels: int) -> Subject:
    graph, x = Graph(1, size, size, channels), 0
    for _ in range(4):
        x = graph.apply("ELU", graph.convolve(x, 3))
    return name, graph.finish(x), [graph.noise()]


def from_suite(plan: Plan, name: str) -> list[Subject]:
    cases = generated([case for case in plan.suite if case.name == name])
    return [(case.name, str(case.path), case.inputs()) for case in cases]


def started(model: Any, inputs: list[Array], **options: Any) -> Any:
    session = model.session(**options)
    session.run(*inputs)
    return session


def check_agreement(name: str, session: Any, other: Any, table: Table) -> None:
    for ours, theirs in zip(session.outputs, other.outputs, strict=True):
        if not np.abs(ours.read() - theirs.read()).max() <= 1e-3 * np.abs(theirs.read()).max():
            table.failures.append(f"{name}: the outputs differ")


def executors(plan: Plan) -> list[Table]:
    threads = max(plan.threads)
    table = Table("The parallel executor beside the linear one", f"Both have {threads} threads.")
    for name, source, inputs in [branches(2, 32), branches(8, 8), *from_suite(plan, "inception-v3-f32")]:
        model = SATU.load().load(source, threads)
        linear, parallel = (started(model, inputs, executor=executor) for executor in ("linear", "parallel"))
        check_agreement(name, parallel, linear, table)
        timing = interleave(linear.invoke, parallel.invoke, plan.brief_method)
        row = {"Model": name, "linear, ms": 1e3 * timing.first, "parallel, ms": 1e3 * timing.second}
        table.rows.append(row | {"Ratio": timing.first / timing.second})
    return [table]


def place_automatically(subject: Subject, plan: Plan, table: Table) -> Row:
    """The order of preference starts with the worst choice, so that timing has to overrule it."""
    (name, source, inputs), satu = subject, SATU.load()
    automatic = started(satu.load(source, backends=[MOCK, "cpu"], placement="auto"), inputs)
    cpu, plug_in = (started(satu.load(source, backends=[backend]), inputs) for backend in ("cpu", MOCK))
    check_agreement(name, automatic, cpu, table)
    singles = interleave(cpu.invoke, plug_in.invoke, plan.brief_method)
    timing = interleave(
        (cpu if singles.first < singles.second else plug_in).invoke, automatic.invoke, plan.brief_method
    )
    lines = automatic.dump("placement").splitlines()
    return {
        "Model": name,
        "Best single backend, ms": 1e3 * timing.first,
        "Automatic, ms": 1e3 * timing.second,
        "Ratio": timing.first / timing.second,
        "On the plug-in": f"{sum(' on mock:' in line for line in lines)} of {len(lines)}",
    }


def placement(plan: Plan) -> list[Table]:
    note = "One thread. The tests' plug-in has a quick ELU, runs the rest on plain code, and copies its borders."
    table = Table("Automatic placement", note)
    if not MOCK.exists():
        table.skipped.append("the tests' plug-in is not built")
        return [table]
    demo = "digits", str(ROOT / "examples/demo/digits.tflite"), [np.zeros((1, 28, 28, 1), np.int8)]
    subjects = [layers_and_elus("Layers and ELUs", 16, 16), layers_and_elus("The same, tiny", 1, 4), demo]
    table.rows += [place_automatically(subject, plan, table) for subject in [*subjects, branches(2, 8)]]
    return [table]
