"""Invalid models are refused with their cause, blockers come as one list, and bad data leaves a session usable."""

import numpy as np
import pytest

import satu
from builder import Model, Tensor, constant, fed, ints, single_op
from graphs import SAME, apply, conv, floats, subgraph, variable
from oracle import assert_same, refused


def invalid(model, message):
    """The model must be refused as it is opened."""
    with pytest.raises(satu.Error, match=message) as caught:
        satu.load(model.build())
    assert caught.value.status == satu.Status.INVALID_MODEL


@pytest.mark.parametrize("length", [1, 3])
def test_a_cycle(length):
    model, tensors = Model(), [Tensor([1]) for _ in range(length)]
    for i, tensor in enumerate(tensors):
        model.op("NEG", [tensors[i - 1]], tensor)
    invalid(model.output(tensors[0]), r"operator \d \(NEG\): .*cycle")


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("CALL", ["subgraph"]),
        ("STABLEHLO_COMPOSITE", ["decomposition_subgraph_index"]),
        ("IF", ["then_subgraph_index", "else_subgraph_index"]),
        ("WHILE", ["cond_subgraph_index", "body_subgraph_index"]),
    ],
)
@pytest.mark.parametrize(("callees", "message"), [([0], "itself"), ([1, 2, 1], "1 calls itself"), ([3], "subgraph 3")])
def test_a_call_that_never_ends_or_leads_nowhere(name, fields, callees, message):
    model = Model()
    for index, callee in enumerate(callees):
        graph = model.subgraph() if index else model
        x = graph.input([], "bool")
        graph.output(apply(graph, name, *[x] * (1 + (name == "IF")), **dict.fromkeys(fields, callee)))
    invalid(model, message)


def test_nesting_past_the_limit():
    model = Model()
    for index in range(70):
        (model.subgraph() if index else model).op("CALL", [], [], subgraph=index + 1)
    model.subgraph()
    refused(model, "nest deeper than the limit of 64")


def test_a_call_must_match_its_subgraph():
    for arguments, message in [([], "1 inputs, where 0"), ([ints(1)], "input 0 is int32 here, but float32")]:
        model = Model()
        callee = subgraph(model, [Tensor([1])], lambda graph, x: [x])
        invalid(model.output(model.op("CALL", arguments, Tensor([1]), subgraph=callee.index)), message)


def test_every_tensor_has_exactly_one_source():
    x, y = fed(np.float32([1])), Tensor([1])
    invalid(single_op("NEG", [Tensor([1], name="lost")], y), r"tensor 0 \(lost\) is read, but nothing gives it")
    invalid(Model().output(y), "output 0: .*nothing gives it")
    invalid(single_op("NEG", [x], fed(np.float32([1]))), "already has a value")
    invalid(single_op("NEG", [x], constant(np.float32([1]))), "already has a value")
    invalid(single_op("VAR_HANDLE", [], fed(ints(1))), "also gets a value")
    model = single_op("NEG", [x], y)
    model.op("ABS", [x], y)
    invalid(model, r"operator 1 \(ABS\): .*already written")


def test_wrong_numbers_of_tensors():
    x = fed(np.float32([1]))
    invalid(single_op("ADD", [x], Tensor([1])), r"operator 0 \(ADD\): its input 1 is missing")
    invalid(single_op("ADD", [x, x, x], Tensor([1])), "3 inputs, but takes at most 2")
    invalid(single_op("ADD", [x, x], []), "0 outputs, but needs at least 1")


def test_a_stride_of_zero(rng):
    model, x, message = Model(), fed(floats(rng, 1, 4, 4, 1)), r"operator 0 \(CONV_2D\): .*stride"
    invalid(model.output(conv(model, rng, x, stride_w=0)), message)
    x.shape_signature = [-1, 4, 4, 1]  # With placeholder shapes the verdict may have to wait for the first run.
    assert refused(model, message).status == satu.Status.INVALID_MODEL


@pytest.mark.parametrize("scale", [0, np.nan, -1, np.inf])
def test_a_scale_that_is_no_positive_number(scale):
    x = fed([[[[1]]]], "int8", scale=0.5)
    invalid(single_op("ADD", [x, x], Tensor(x.shape, "int8", scale)), r"\(ADD\): .*scale")
    weights = constant([[[[1]]]], "int8", scale=scale)
    invalid(single_op("CONV_2D", [x, weights, None], Tensor(x.shape, "int8", 1), **SAME), r"\(CONV_2D\): .*scale")


def test_one_list_has_every_blocker():
    model = Model()
    x = model.input([2])
    for _ in range(6):
        model.output(apply(model, "FlexSvd", x, custom=b""))
    model.output(apply(model, "ethos-u", x, custom=b""), apply(model, "STABLEHLO_IOTA", x))
    model.output(apply(model, "SIN", model.input([2], "bool")))
    branch = subgraph(model, [x], lambda graph, x: [apply(graph, "Mine", x, custom=b"")])
    model.op("IF", [np.array(True), x], Tensor([2]), then_subgraph_index=branch.index, else_subgraph_index=branch.index)
    error = refused(model, "the model cannot run")
    assert error.status == satu.Status.UNSUPPORTED
    starts = [
        "FlexSvd (operators 0, 1, 2, 3 and 2 more): a TensorFlow operator",
        "ethos-u (operator 6): a custom operator compiled for an accelerator",
        "STABLEHLO_IOTA (operator 7): not implemented",
        "SIN (operator 8): ",
        "Mine (operator 0 of subgraph 1): a custom operator that is not registered",
    ]
    lines = [line.strip() for line in str(error).splitlines()[1:]]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


def test_a_list_too_long_for_the_message_says_so():
    model = Model()
    for i in range(100):
        model.output(model.op(f"Custom{i}", [], Tensor([1]), custom=b""))
    refused(model, r"and \d+ more, which `satu inspect` lists")


def test_a_subgraph_that_nothing_calls_blocks_nothing():
    model = Model().output(ints(1))
    subgraph(model, [], lambda graph: [graph.op("Mine", [], Tensor([1]), custom=b"")])
    assert_same(satu.load(model.build()).session().run()[0], ints(1))


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize(
    ("name", "arrange", "bad", "result"),
    [
        ("GATHER", lambda x: [ints(5, 6, 7), x], 3, [7]),
        ("DIV", lambda x: [ints(8), x], 0, [4]),
        ("FILL", lambda x: [x, np.int32(3)], -1, [3, 3]),
    ],
)
def test_bad_data_names_the_node_and_the_session_goes_on(backend, name, arrange, bad, result):
    model = Model()
    x = apply(model, "ADD", model.input([1], "int32"), ints(0))
    model.output(model.op(name, arrange(x), Tensor([1], "int32")))
    session = satu.load(model.build(), backends=backend).session()
    for _ in range(2):
        with pytest.raises(satu.Error, match=rf"operator 1 \({name}\)") as caught:
            session.run([bad])
        assert caught.value.status == satu.Status.BAD_DATA
        assert session.run([2])[0].tolist() == result


def test_a_constant_that_cannot_be_folded_fails_in_the_run():
    refused(single_op("DIV", [ints(1), ints(0)], Tensor([1], "int32")), r"operator 0 \(DIV\)")


def test_a_forged_handle_or_a_value_of_another_type(rng):
    model = Model()
    model.output(model.op("READ_VARIABLE", [model.input([], "resource")], Tensor([1])))
    refused(model, "not that of a variable", [np.int32(7)])

    model = Model()
    model.op("ASSIGN_VARIABLE", [variable(model, "v"), floats(rng, 1)], [])
    model.output(model.op("READ_VARIABLE", [variable(model, "v")], Tensor([1], "int64")))
    refused(model, "the output is int64, but the resource holds float32")
