"""Runs the built programs, and writes the models that the front ends' tests share."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

from builder import Model, Tensor

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("SATU_BUILD", ROOT / "build")).resolve()
DATA = Path(os.environ.get("SATU_TEST_DATA", ROOT.parent / "shared")).resolve()  # With models/ and audio/.


def satu_command(*arguments, status=0, **options):
    """Decodes strictly, so every test also checks that the command prints UTF-8 without control codes."""
    done = subprocess.run([BUILD / "satu", *map(str, arguments)], capture_output=True, timeout=120, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert not [c for c in done.stdout + done.stderr if (c < " " and c not in "\n\t") or "\x7f" <= c <= "\x9f"]
    return done


def satu_json(*arguments, status=0):
    return json.loads(satu_command(*arguments, "--json", status=status).stdout, parse_constant=_refuse_constant)


def _refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def refusal(*arguments, status=1):
    """The message of a command that fails and prints no result."""
    done = satu_command(*arguments, status=status)
    assert done.stdout == ""
    return done.stderr


def saved_outputs(folder):
    return [np.load(folder / f"output_{i}.npy") for i in range(len(list(folder.iterdir())))]


def identity_model(shape, dtype="float32", **fields):
    """Its output is its input, which shows exactly what a front end put there."""
    model = Model()
    return model.output(model.input(shape, dtype, **{"name": "x", **fields})).build()


def sum_and_difference_model():
    model = Model()
    a, b = (model.input([2], name=f"graph_{name}:0", shape_signature=[-1]) for name in "ab")
    total = model.op("ADD", [a, b], Tensor([2], name="graph_sum"))
    difference = model.op("SUB", [a, b], Tensor([2], name="graph_difference"))
    model.output(total, difference).signature("both", {"b": b, "a": a}, {"difference": difference, "sum": total})
    other = model.subgraph()
    x = other.input([3], name="x")
    negated = other.op("NEG", [x], Tensor([3]))
    return model.signature("negate", {"x": x}, {"y": negated}, other.output(negated)).build()


def running_total_model():
    """Adds its input [2] to a variable that starts at zero, and returns the total."""
    model = Model()
    start = model.subgraph()
    start.op("ASSIGN_VARIABLE", [_total_handle(start), np.zeros(2, np.float32)], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    handle = _total_handle(model)
    before = model.op("READ_VARIABLE", [handle], Tensor([2]))
    total = model.op("ADD", [before, model.input([2], name="x")], Tensor([2], name="total"))
    model.op("ASSIGN_VARIABLE", [handle, total], [])
    return model.output(total).build()


def _total_handle(graph):
    return graph.op("VAR_HANDLE", [], Tensor([], "resource"), container="", shared_name="total")


def custom_model(*names, options=b""):
    """A chain of custom operators on float32 [4]."""
    model = Model()
    x = model.input([4], name="x", shape_signature=[-1])
    for name in names:
        x = model.op(name, [x], Tensor([4], shape_signature=[-1]), custom=options)
    return model.output(x).build()
