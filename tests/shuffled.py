"""Files with their operators in other valid orders, and the steps that satu makes of a file."""

import re
import struct

from ai_edge_litert import schema_py_generated as schema

import satu

CODES = schema.BuiltinOperator
# LiteRT runs these in the file's order, and they may reach any state.
CALLS = {CODES.IF, CODES.WHILE, CODES.CALL_ONCE, CODES.RANDOM_UNIFORM, CODES.CUSTOM}


def _needs(root, graph):
    """For each operator, those that must come before it: its producers, and the last to touch the same state."""
    makers, touched, needs = {}, {}, []
    for index in range(graph.OperatorsLength()):
        op = graph.Operators(index)
        code = root.OperatorCodes(op.OpcodeIndex())
        code = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        inputs = [op.Inputs(i) for i in range(op.InputsLength()) if op.Inputs(i) >= 0]
        state = [i for i in inputs if graph.Tensors(i).IsVariable()]
        state += [i for i in inputs if graph.Tensors(i).Type() == schema.TensorType.RESOURCE]
        if code in CALLS:
            state = [*touched, "calls"]
        before = {touched[key] for key in [*state, *(["calls"] if state else [])] if key in touched}
        needs.append({makers[i] for i in inputs if i in makers} | before)
        touched |= dict.fromkeys(state, index)
        makers |= {op.Outputs(i): index for i in range(op.OutputsLength())}
    return needs


def _random_order(needs, rng):
    order, waiting = [], dict(enumerate(needs))
    while waiting:
        done = set(order)
        order.append(int(rng.choice([index for index, before in waiting.items() if before <= done])))
        del waiting[order[-1]]
    return order


def shuffled(contents, rng):
    """Only each graph's list of offsets changes, so it works for Circle files too."""
    copy, root = bytearray(contents), schema.Model.GetRootAs(contents)
    for graph in map(root.Subgraphs, range(root.SubgraphsLength())):
        order = _random_order(_needs(root, graph), rng)
        start = graph._tab.Vector(graph._tab.Offset(10)) if order else 0
        for place, index in enumerate(order):
            struct.pack_into("<I", copy, start + 4 * place, graph.Operators(index)._tab.Pos - start - 4 * place)
    return bytes(copy)


def steps_of(contents):
    """Each step's operators, tensors and kernel, without the operators' indices in the file.

    Accesses to state keep the file's order, and the steps that feed them follow it. So the steps come sorted.
    """
    model = satu.load(contents)
    session = model.session()
    for name in model.signatures:
        session.select(name)
    lines = [re.sub(r"^  [\d:]+ ", "", line) for line in session.dump("steps").splitlines() if " on " in line]
    lines = [re.sub(r"%\d+", "%", line) for line in lines]
    return sorted(lines) if len(session.state) else lines
