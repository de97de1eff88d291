"""The standard's own node cases, and the table of operators in the docs."""

import re
from collections import Counter

import node_cases

from command import ROOT

LEAST_SHARE = 0.94


def test_no_node_case_is_wrong_and_few_are_refused():
    counts, faults = Counter(), []
    for folder in sorted(node_cases.FOLDER.iterdir()):
        if (case := node_cases.read_case(folder)) and node_cases.peer_is_right(*case):
            for backend in ("cpu", "reference"):
                verdict, message = node_cases.verdict(*case, backends=backend)
                counts[verdict] += 1
                faults += [(folder.name, backend, message)] * (verdict in ("wrong", "failed"))
    assert faults == []
    assert counts.total() > 1600 and counts["right"] >= LEAST_SHARE * counts.total()


def operator_table():
    rows = []
    for group in (ROOT / "src/files/onnx/operators.def").read_text().split("\n\n")[1:]:
        names = re.findall(r'ONNX_ROW\("[\w.]*", "(\w+)"', group)
        rows.append(f"| {group.splitlines()[0].removeprefix('// ')} | {', '.join(names)} |\n")
    return "| Kind | Operators |\n|---|---|\n" + "".join(rows)


def test_the_docs_list_every_operator():
    table = operator_table()
    assert f"\n{table}\n" in (ROOT / "docs/onnx.md").read_text(), f"docs/onnx.md needs this table:\n{table}"
