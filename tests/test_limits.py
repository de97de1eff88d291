"""Small files that ask for days of work or for gigabytes: each opens at once, and a session's limits refuse it by name.

A limit that does not hold shows as a test that does not end. test_reader.py has the limits on a file's structure.
"""

import os

import numpy as np
import pytest
from bench import formats

import satu
from builder import Model, Tensor, constant, ints, single_op
from flex import node_def
from graphs import SAME, apply, variable
from oracle import check, refused

SIDE = 1024
WINDOW = {**SAME, "filter_width": SIDE, "filter_height": SIDE}
DENSE = {"padding": "SAME", "strides": [1] * 4}
LONG_POOL = {"padding": "SAME", "strides": [1] * 5, "ksize": [1, 1, 1, SIDE**2, 1]}


def zeros(*shape, dtype="float32"):
    return constant(np.zeros(shape, dtype))


# Each has a few megabytes of tensors, and 2^36 operations or more to do on them.
SLOW = {
    "CONV_2D": lambda x: ([x(1, SIDE, SIDE, 1), x(1, SIDE, SIDE, 1), None], SAME),
    "TRANSPOSE_CONV": lambda x: ([ints(1, SIDE, SIDE, 1), x(1, SIDE, SIDE, 1), x(1, 1, 1, 1)], SAME),
    "CONV_3D": lambda x: ([x(1, 1, SIDE, SIDE, 1), x(1, SIDE, SIDE, 1, 1), None], {**SAME, "stride_d": 1}),
    "MAX_POOL_2D": lambda x: ([x(1, SIDE, SIDE, 1)], WINDOW),
    "L2_POOL_2D": lambda x: ([x(1, SIDE, SIDE, 1)], WINDOW),
    "LOCAL_RESPONSE_NORMALIZATION": lambda x: ([x(1, 1, 1, SIDE**2)], {"radius": SIDE**2}),
    "REDUCE_WINDOW": lambda x: ([x(SIDE**2), x(), ints(SIDE**2 // 2), ints(1), ints(1)], {"reduce_function": 1}),
    "FlexMaxPool3D": lambda x: ([x(1, 1, 1, SIDE**2, 1)], {"custom": node_def("MaxPool3D", **LONG_POOL)}),
    "FlexConv2D": lambda x: ([x(1, SIDE, SIDE, 1), x(SIDE, SIDE, 1, 1)], {"custom": node_def("Conv2D", **DENSE)}),
    "Einsum": lambda x: ([x(SIDE**2), x(SIDE**2)], {"custom": {"equation": "i,j->"}}),
    "CONCATENATION": lambda x: ([x(SIDE**2, 1)] + [x(SIDE**2, 0)] * 2**16, {"axis": 1}),
    "LSH_PROJECTION": lambda x: ([x(SIDE, SIDE), x(SIDE**2)], {"type": 2}),
}


def slow_model(name, make_input):
    model = Model()
    inputs, options = SLOW[name](lambda *shape: make_input(model, shape))
    return model.output(model.op(name, inputs, Tensor([], "int32" if "LSH" in name else "float32"), **options))


def refusal(model, backend="cpu", **limits):
    loaded = satu.load(model.build(), backends=backend)
    with pytest.raises(satu.Error) as caught:
        loaded.session(**limits).run(*(np.zeros(x.shape, x.dtype) for x in model.inputs))
    return caught.value


@pytest.mark.parametrize("name", SLOW)
@pytest.mark.parametrize("backend", ["reference", "cpu", "micro"])
def test_a_step_that_cannot_end_in_time_is_not_begun(name, backend):
    error = refusal(slow_model(name, lambda model, shape: model.input(shape)), backend, timeout=0.05)
    assert error.status == satu.Status.TIMED_OUT
    assert f"({name})" in str(error)
    assert "time limit of 0.05 s" in str(error)


@pytest.mark.parametrize("name", SLOW)
def test_opening_does_not_fold_such_a_step(name):
    assert refusal(slow_model(name, lambda _, shape: zeros(*shape)), timeout=0.05).status == satu.Status.TIMED_OUT


def test_a_shape_that_takes_too_long_to_work_out_is_refused():
    model = Model()
    pooled = apply(model, "MAX_POOL_2D", zeros(1, SIDE, SIDE, 1), **WINDOW)
    model.output(model.op("WHERE", [pooled], Tensor([0, 4], "int64")))
    assert "(MAX_POOL_2D): its shapes allow" in str(refusal(model, timeout=0.05))
    outputs = [Tensor([0], "int32"), Tensor([0], "int32")]
    unique = single_op("UNIQUE", [np.arange(SIDE**2, dtype=np.int32)], outputs)
    assert "(UNIQUE): its shapes allow" in str(refusal(unique, timeout=0.05))


GROWING = {
    "TILE": [constant([b"ab", b"c"]), ints(2**27)],
    "BROADCAST_TO": [constant([b"ab", b"c"]), ints(2**27, 2)],
    "FILL": [ints(2**28), constant(np.array(b"a", object))],
    "GATHER_ND": [constant(np.full([1, 2**14], b"a", object)), zeros(2**14, 1, dtype="int32")],
    "GATHER": [constant(np.full([2**14, 1], b"a", object)), zeros(2**14, dtype="int32")],
}


@pytest.mark.parametrize("name", GROWING)
def test_vast_string_tensors_are_sized_without_visiting_them(name):
    model, options = Model(), {"axis": 1} if name == "GATHER" else {}
    inputs = [model.tensors[model.add(x)] for x in GROWING[name]]
    for _ in range(2000):
        model.output(model.op(name, inputs, Tensor([], "string"), **options))
    wanted = "time limit of 0.2 s" if name == "GATHER" else "past its memory limit"
    assert wanted in str(refusal(model, timeout=0.2, memory_limit=1 << 20))


def test_the_deadline_holds_between_assignments():
    model = Model()
    x, handle = model.input([SIDE**2]), variable(model, "v")
    for _ in range(1000):
        model.op("ASSIGN_VARIABLE", [handle, x], [])
    assert "(ASSIGN_VARIABLE): the run passed its time limit" in str(refusal(model, timeout=0.001))


def test_ordinary_work_is_admitted():
    model = Model()
    x = model.input([1, 64, 64, 8])
    model.output(apply(model, "MAX_POOL_2D", x, **SAME, filter_width=3, filter_height=3))
    session = satu.load(model.build(), backends="reference").session(timeout=60, memory_limit=1 << 20)
    np.testing.assert_array_equal(session.run(np.ones(x.shape, np.float32))[0], 1)


def test_n_grams_of_a_constant_are_left_to_the_session():
    options = {"ngram_size": 2, "max_skip_size": 0}
    model = single_op("SKIP_GRAM", [constant([b"a b c"])], Tensor([], "string"), **options)
    check(model, [], np.array([b"a b", b"b c"], object))


def test_the_memory_limit_also_bounds_parameters():
    """The layer's 2^30 channels each need a multiplier, and neither its weights nor its output are in the file."""
    model, steps = Model(), {"dtype": "int8", "scale": 1.0}
    weights = model.op("BROADCAST_TO", [model.input([1, 1], **steps), ints(2**30, 1)], Tensor([], **steps))
    wide = model.op("FULLY_CONNECTED", [model.input([1, 1], **steps), weights, None], Tensor([], **steps))
    error = refusal(model.output(apply(model, "REDUCE_MAX", wide, ints(1))), memory_limit=1 << 20)
    assert error.status == satu.Status.NO_MEMORY
    assert "that the memory limit allows" in str(error)


def test_the_memory_limit_also_bounds_packed_weights():
    """Each layer reads one buffer with another shape, and so is packed apart."""
    model = Model()
    for depth in range(2**16, 2**16 - 100, -1):
        x = model.op("BROADCAST_TO", [model.input([1, 1]), ints(4, depth)], Tensor([4, depth]))
        model.output(model.op("FULLY_CONNECTED", [x, Tensor([1, depth], data=b"stand-in"), None], Tensor([4, 1])))

    def share(root):
        root.buffers.append(type(root.buffers[0])())
        root.buffers[-1].data = np.zeros(2**18, np.uint8)
        for tensor in root.subgraphs[0].tensors:
            if tensor.buffer and root.buffers[tensor.buffer].data.tobytes() == b"stand-in":
                tensor.buffer = len(root.buffers) - 1

    with pytest.raises(satu.Error, match="packed weights need more than"):
        satu.load(model.build(edit=share)).session(memory_limit=4 << 20)


def test_the_interpreter_keeps_to_the_memory_limit():
    model = Model()
    model.output(apply(model, "NEG", model.input([2**16])))
    assert "past its memory limit" in str(refusal(model, "micro", memory_limit=600_000))


def test_too_many_inputs_are_refused():
    model = Model()
    model.output(model.input([1]))
    data = model.build(edit=lambda root: setattr(root.subgraphs[0], "inputs", np.zeros(2**14 + 1, np.int32)))
    refused(data, "at most 16384 inputs and outputs")


def test_an_arena_that_cannot_be_had_is_refused():
    model = Model()
    vast = model.op("BROADCAST_TO", [model.input([1, 1]), ints(2**18, 2**18)], Tensor())
    model.output(apply(model, "SUM", vast, ints(0, 1), shape=[]))
    assert "past its memory limit of 1073741824" in str(refusal(model, "reference", memory_limit=1 << 30))


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan reserves terabytes of address space")
@pytest.mark.parametrize("name", formats.PAST_LIMITS)
def test_a_file_past_a_limit_is_refused_under_a_cap_on_memory(name, tmp_path):
    words, command = formats.PAST_LIMITS[name]
    done = formats.run_capped(command(tmp_path / "file"))
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
