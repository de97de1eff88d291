"""The two file formats, and files that are small but stand for much. Cut and corrupt ones: c/test_corruption.c."""

import copy

import numpy as np
import pytest

import satu
from builder import Model, Sparse, Tensor, constant, fed, ints, single_op
from graphs import apply, floats, subgraph, variable
from oracle import check, random_data, refused

VALUE = np.array([1, -2], np.float32)


def adder(circle=False):
    """Tensor 0 is the input, 1 the constant and 2 the output."""
    return single_op("ADD", [fed(VALUE), VALUE], Tensor([2]), circle=circle)


def setting(path, **fields):
    """An edit that sets fields of the table that `path` finds in the root."""
    return lambda root: vars(path(root)).update(fields)


def tensor_at(index):
    return lambda root: root.subgraphs[0].tensors[index]


def the_operator(root):
    return root.subgraphs[0].operators[0]


def the_code(root):
    return root.operatorCodes[0]


@pytest.mark.parametrize("circle", [False, True])
@pytest.mark.parametrize("external", [False, True])
def test_files_are_recognised_by_content(tmp_path, circle, external):
    path = tmp_path / "model.txt"
    path.write_bytes(adder(circle).build(external_buffers=external))
    check(path, [VALUE], 2 * VALUE)


def test_what_is_no_model(tmp_path):
    (tmp_path / "empty").touch()
    assert refused(tmp_path / "missing", "missing: No such file").status == satu.Status.IO_ERROR
    refused(tmp_path / "empty", "only 0 bytes")
    refused(b"just some words", "TFL3 or CIR0")
    refused(adder().build()[:200], "cut or corrupt")
    refused(adder().build(external_buffers=True)[:-1], "cut or corrupt: 8 bytes at")
    refused(adder().build(edit=setting(lambda root: root, subgraphs=[])), "no graph")


def placed_at(model, offset, size):
    """The model's flatbuffer, with its one constant said to lie at an offset of the file."""
    return model.build(edit=setting(lambda root: root.buffers[1], data=None, offset=offset, size=size))


def test_weights_after_the_flatbuffer_may_be_misaligned():
    check(placed_at(adder(), 1001, 8).ljust(1001, b"\0") + VALUE.tobytes(), [VALUE], 2 * VALUE)


def test_an_offset_and_size_that_wrap_are_refused():
    refused(placed_at(adder(), 16, 2**64 - 8), "cut or corrupt")


def test_a_size_beside_inline_data_is_ignored():
    check(adder(True).build(edit=setting(lambda root: root.buffers[1], size=8)), [VALUE], 2 * VALUE)


@pytest.mark.full
def test_a_file_over_four_gigabytes(tmp_path):
    rows, offset = 5 << 18, 1 << 20
    table = Tensor([rows, 1024], data=b"stand-in")
    model = single_op("GATHER", [table, fed(ints(rows - 1, 7))], Tensor([2, 1024]))
    last = np.arange(1024, dtype=np.float32)
    with open(tmp_path / "large", "wb") as file:  # Nearly all of it is a hole.
        file.write(placed_at(model, offset, rows * 4096))
        file.seek(offset + (rows - 1) * 4096)
        file.write(last.tobytes())
    check(tmp_path / "large", model.feeds, np.stack([last, 0 * last]))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (setting(tensor_at(1), buffer=9), "tensor 1: it refers to buffer 9"),
        (setting(tensor_at(1), shape=[3]), r"8 bytes of data, but float32 \[3\] needs 12"),
        (setting(tensor_at(1), shape=[1], type=5), "not a list of 1 strings"),
        (setting(tensor_at(0), shape=[-2]), "negative size"),
        (setting(tensor_at(0), shape=[1] * 9), "rank 9"),
        (setting(tensor_at(0), shape=[2**31 - 1] * 3), "limit of .* elements"),
        (setting(the_operator, opcodeIndex=1), "operator code 1"),
        (setting(the_operator, inputs=[0, 3]), "tensor 3, but there are only 3"),
        (setting(the_operator, outputs=[-1]), "tensor -1"),
        (setting(lambda root: root.subgraphs[0], inputs=[5]), "tensor 5"),
        (setting(the_code, builtinCode=-2), "only in Circle"),
        (setting(the_code, builtinCode=999), "later schema"),
    ],
)
def test_a_bad_index_or_size_is_named(edit, message):
    refused(adder().build(edit=edit), message)


def test_bad_quantization_is_named():
    def model(**fields):
        edit = setting(lambda root: tensor_at(0)(root).quantization, **fields)
        return single_op("DEQUANTIZE", [fed([[1, 2]], "int8", scale=[1, 2], axis=1)], Tensor([1, 2])).build(edit=edit)

    refused(model(quantizedDimension=0), "2 scales do not match axis 0")
    refused(model(quantizedDimension=2), "2 scales do not match axis 2")
    refused(model(zeroPoint=[0, 0, 0]), "2 scales but 3 zero points")
    refused(model(zeroPoint=[0, 2**40]), "zero point 1099511627776")
    check(model(zeroPoint=None), [np.array([[1, 2]], np.int8)], np.array([[1, 4]], np.float32))


def test_a_float_tensor_may_carry_stale_scales():
    check(single_op("NEG", [fed(VALUE, scale=[0, 1, 2])], Tensor([2], scale=0)), expected=-VALUE)


@pytest.mark.parametrize("circle", [False, True])
@pytest.mark.parametrize("emptied", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_code_field_is_enough(circle, emptied):
    model = single_op("NEG", [fed(VALUE)], Tensor([2]), circle=circle)
    check(model.build(edit=setting(the_code, **{emptied: 0})), [VALUE], -VALUE)


@pytest.mark.parametrize("emptied", ["builtinCode", "deprecatedBuiltinCode"])
def test_circle_codes_are_signed_and_option_tags_are_not(emptied):
    model = single_op("RMS_NORM", [fed([VALUE]), VALUE * 0 + 1], Tensor([1, 2]), circle=True, epsilon=1.5)
    check(model.build(edit=setting(the_code, **{emptied: 0})), model.feeds, VALUE[None] / 2)


@pytest.mark.parametrize(("circle", "number"), [(False, 20), (True, -1)])
def test_uint4_has_a_number_in_each_format(circle, number):
    model = Model(circle).output(Tensor([3], "uint8", data=b"\xf1\x07"))
    check(model.build(edit=setting(tensor_at(0), type=number)), [], np.array([1, 15, 7], np.uint8))


@pytest.mark.parametrize(
    ("circle", "fields", "message"),
    [
        (True, {"type": 20}, "unknown type"),
        (False, {"type": -1}, "unknown type"),
        (True, {"type": -5}, "GGML"),
        (True, {"type": -6}, "MX"),
        (False, {"type": 14}, "a constant list"),
        (True, {"compressionType": 1}, "compressed data"),
        (False, {"externalBuffer": 1}, "data in another file"),
    ],
)
def test_what_the_formats_mean_differently(circle, fields, message):
    error = refused(adder(circle).build(edit=setting(tensor_at(1), **fields)), rf"ADD \(operator 0\).*{message}")
    assert error.status == satu.Status.UNSUPPORTED


def test_names_never_reach_a_message_as_control_codes():
    refused(single_op("evil\x1b[2J", [fed(VALUE)], Tensor([2]), custom=b""), r"evil\?\[2J")


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int4"])
def test_sparse_layouts(rng, dtype):
    for _ in range(15):
        rank = int(rng.integers(1, 4))
        blocks = {axis: int(rng.integers(1, 4)) for axis in range(rank) if rng.random() < 0.5}
        shape = [int(rng.integers(1, 5)) * blocks.get(axis, 1) for axis in range(rank)]
        dense = random_data(rng, shape, dtype)
        dense[rng.random(shape) < 0.7] = 0
        order = [*rng.permutation(rank).tolist(), *(rank + rng.permutation(len(blocks))).tolist()]
        formats = "".join(rng.choice(["d", "c"], rank)) + "d" * len(blocks)
        sparse = Sparse(formats, blocks, order, str(rng.choice(["int32", "uint16", "uint8"])))
        check(single_op("DENSIFY", [constant(dense, dtype, sparse=sparse)], Tensor(shape, dtype)), expected=dense)


def sparse_model(edit):
    return Model().output(constant(np.eye(2, dtype=np.float32), sparse=Sparse("dc"))).build(edit=edit)


def test_bad_sparse_layouts_are_named():
    def level(root):
        return tensor_at(0)(root).sparsity.dimMetadata[1]

    refused(sparse_model(setting(lambda root: level(root).arrayIndices, values=[0, 2])), "point outside")
    refused(sparse_model(setting(lambda root: level(root).arraySegments, values=[0, 1])), "point outside")
    refused(sparse_model(setting(lambda root: root.buffers[1], data=[0] * 7)), "point outside")
    refused(sparse_model(setting(lambda root: tensor_at(0)(root).sparsity, traversalOrder=[0, 0])), "does not fit")
    refused(sparse_model(setting(tensor_at(0), shape=[2, 2**27])), "expand past the limit")


class Shared:
    """A table that is stored once, however often it is listed."""

    def __init__(self, table):
        self.table, self.offset = table, None

    def Pack(self, builder):
        self.offset = self.offset or self.table.Pack(builder)
        return self.offset


def listed_often(model, find_list, times):
    def edit(root):
        find_list(root).extend([Shared(find_list(root)[0])] * times)

    return model.build(edit=edit)


def test_tensors_that_share_a_long_list_are_refused():
    many = 20_000
    for tensor in (Tensor([many], "int8", np.ones(many)), constant([b""] * many, "string")):
        model = Model().output(tensor)
        refused(listed_often(model, lambda root: root.subgraphs[0].tensors, many), "repeats shared tables")


def test_a_flood_of_one_tensor_is_refused_before_any_is_read():
    data = listed_often(Model().output(Tensor([-5])), lambda root: root.subgraphs[0].tensors, 100_000)
    refused(data, "repeats shared tables")


def test_subgraphs_and_signatures_that_share_tables_are_refused():
    model = Model()
    inputs = {f"x{i}": model.input([1]) for i in range(1000)}
    model.signature("wide", inputs, {})
    refused(listed_often(model, lambda root: root.subgraphs, 5000), "repeats shared tables")
    refused(listed_often(model, lambda root: root.signatureDefs, 5000), "repeats shared tables")
    refused(listed_often(model, lambda root: root.signatureDefs, 20_000), "at most 16384 subgraphs and signatures")


def test_a_long_name_that_many_handles_share_is_refused():
    model = Model()
    variable(model, "x" * 100_000)

    def edit(root):
        graph = root.subgraphs[0]
        graph.operators[0].builtinOptions = Shared(graph.operators[0].builtinOptions)
        for index in range(1, 500):
            graph.tensors.append(graph.tensors[0])
            graph.operators.append(copy.copy(graph.operators[0]))
            graph.operators[-1].outputs = [index]

    refused(model.build(edit=edit), "repeats shared tables")


def test_calls_that_double_at_each_level_are_refused():
    model = Model()
    x = model.input([1])
    callee = subgraph(model, [x], lambda graph, x: [apply(graph, "NEG", x)])
    for _ in range(40):

        def twice(graph, x, index=callee.index):
            return [apply(graph, "CALL", apply(graph, "CALL", x, subgraph=index), subgraph=index)]

        callee = subgraph(model, [x], twice)
    refused(model.output(apply(model, "CALL", x, subgraph=callee.index)), "limit of .* operators, tensors and edges")


def test_tied_weights_are_no_cause_for_refusal(rng):
    """Not even when they are misaligned, and so have to be copied."""
    model, weights = Model(), floats(rng, 1 << 18)
    x = model.input([1 << 18])
    for _ in range(40):
        x = apply(model, "MAXIMUM", x, Tensor(weights.shape, data=b"stand-in"))

    def edit(root):
        vars(root.buffers[1]).update(data=None, offset=20_001, size=weights.nbytes)
        for tensor in root.subgraphs[0].tensors:
            tensor.buffer = min(tensor.buffer, 1)

    data = model.output(x).build(edit=edit).ljust(20_001, b"\0") + weights.tobytes()
    check(data, [0 * weights], np.maximum(weights, 0))
