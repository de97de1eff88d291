"""satu convert. The oracle also reads and writes every model of the operators' tests."""

import io
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import satu
from builder import Model, Sparse, Tensor, constant, fed, single_op
from command import ROOT, custom_model, refusal, running_total_model, satu_command
from described import attach, described, port
from graphs import apply, conv, floats
from oracle import assert_same, invoke, litert, rewritten, run_litert
from test_packages import ADD_ONE, CHAIN, DOUBLE, X, as_folder, as_zip, contents


def unpacked(data):
    return schema.ModelT.InitFromPackedBuf(data, 0)


def plain(value):
    """A table of LiteRT's schema as nested lists, in which an absent list is an empty one."""
    if hasattr(value, "Pack"):
        return {name: plain(item) for name, item in vars(value).items()}
    if isinstance(value, list | np.ndarray):
        return [plain(item) for item in value] or None
    return value


def test_the_demo_keeps_every_field_that_litert_reads():
    original = (ROOT / "examples/demo/digits.tflite").read_bytes()
    old, new = unpacked(original), unpacked(rewritten(original))
    for was, now in zip(old.subgraphs[0].operators, new.subgraphs[0].operators, strict=True):
        assert plain(old.operatorCodes[was.opcodeIndex]) == plain(new.operatorCodes[now.opcodeIndex])
        assert (list(was.inputs), list(was.outputs)) == (list(now.inputs), list(now.outputs))
        assert was.builtinOptions is None or plain(was.builtinOptions) == plain(now.builtinOptions)
    for was, now in zip(old.subgraphs[0].tensors, new.subgraphs[0].tensors, strict=True):
        assert (was.name, was.type, plain(was.shape)) == (now.name, now.type, plain(now.shape))
        assert plain(old.buffers[was.buffer].data) == plain(new.buffers[now.buffer].data)
    assert [(entry.name, plain(old.buffers[entry.buffer].data)) for entry in old.metadata] == [
        (entry.name, plain(new.buffers[entry.buffer].data)) for entry in new.metadata
    ]


@pytest.mark.parametrize("by_cat", [False, True])
@pytest.mark.parametrize("suffix", [".tflite", ".circle"])
def test_signatures_metadata_and_attached_files_stay(suffix, by_cat):
    model = Model()
    x = model.input([1, 3], name="x", shape_signature=[-1, 3])
    y = apply(model, "SOFTMAX", x, beta=1.0)
    model.output(y).signature("classify", {"features": x}, {"scores": y})
    files = {"labels.txt": b"ant\nbee\ncat\n", "notes.txt": b"kept"}
    bare = described(model, [port()], [port(labels="labels.txt")], name="insects")
    copy = rewritten(bare + attach(b"", files) if by_cat else attach(bare, files, zipfile.ZIP_DEFLATED), suffix)
    with zipfile.ZipFile(io.BytesIO(copy)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files
    session = satu.load(copy).session(signature="classify")
    assert session.run(features=np.zeros((2, 3), np.float32))["scores"].shape == (2, 3)
    metadata = satu.load(copy).metadata()
    assert (metadata.name, list(metadata.outputs[0].labels)) == ("insects", ["ant", "bee", "cat"])
    assert list(unpacked(copy).subgraphs[0].tensors[0].shapeSignature) == [-1, 3]


def test_shared_and_sparse_constants_take_no_more_room(rng):
    weights = floats(rng, 64, 64)
    sparse = np.where(rng.random((64, 64)) < 0.05, weights, 0).astype(np.float32)
    model = Model()
    x = fed(floats(rng, 1, 64))
    for w in (constant(weights), constant(weights), constant(sparse, sparse=Sparse("dc"))):
        x = apply(model, "FULLY_CONNECTED", x, w, None, shape=[1, 64])

    def share(root):
        first, second = (root.subgraphs[0].tensors[op.inputs[1]] for op in root.subgraphs[0].operators[:2])
        root.buffers[second.buffer].data, second.buffer = None, first.buffer

    original = model.output(x).build(edit=share)
    copy = rewritten(original)
    assert len(copy) < len(original) + 600
    assert_same(run_litert(copy, model.feeds, reference=False)[0], satu.load(original).session().run(*model.feeds)[0])


def test_calibrated_ranges_stay():
    def record(root):
        quantization = root.subgraphs[0].tensors[0].quantization = schema.QuantizationParametersT()
        quantization.min, quantization.max = [-1.5], [2.5]

    model = single_op("ABS", [fed(X)], Tensor([3]))
    kept = unpacked(rewritten(model.build(edit=record), ".circle")).subgraphs[0].tensors[0].quantization
    assert (list(kept.min), list(kept.max)) == ([-1.5], [2.5])


def test_a_custom_operator_that_satu_lacks_keeps_its_options():
    root = unpacked(rewritten(custom_model("Mine", options=b"\1\2\3"), ".circle"))
    assert root.operatorCodes[0].customCode == b"Mine"
    assert bytes(root.subgraphs[0].operators[0].customOptions) == b"\1\2\3"


@pytest.mark.parametrize("name", ["TFLite_Detection_PostProcess\0more", "x" * 4097], ids=["zero", "long"])
def test_a_custom_operator_never_gets_another_name(name, tmp_path):
    (tmp_path / "in.tflite").write_bytes(custom_model(name))
    assert "has a zero byte or is too long" in refusal("convert", tmp_path / "in.tflite", "-o", tmp_path / "out.tflite")
    assert not (tmp_path / "out.tflite").exists()


def test_a_package_becomes_one_file_that_litert_runs(tmp_path):
    folder = as_folder(contents(ADD_ONE, DOUBLE, **CHAIN), tmp_path / "package")
    for name in ("one.tflite", "one.circle"):
        satu_command("convert", folder, "-o", tmp_path / name)
        assert_same(satu.load(tmp_path / name).session().run(X)[0], (X + 1) * 2)
    assert_same(run_litert(tmp_path / "one.tflite", [X])[0], (X + 1) * 2)


@pytest.mark.parametrize("suffix", [".tflite", ".circle"])
def test_the_models_of_a_package_keep_their_own_variables(suffix):
    member = running_total_model()
    package = as_zip(contents(member, member, **CHAIN))
    old, new = satu.load(package).session(), satu.load(rewritten(package, suffix)).session()
    x = np.ones(old.inputs[0].shape, old.inputs[0].dtype)
    for _ in range(3):
        assert_same(new.run(x)[0], old.run(x)[0])


@pytest.mark.parametrize(
    ("name", "shape", "channels"),
    [("RMS_NORM", [2, 3, 8], 8), ("INSTANCE_NORM", [2, 5, 4, 3], 3), ("INSTANCE_NORM", [2, 3, 7], 3)],
)
def test_circles_norms_are_spelled_out_for_litert(rng, name, shape, channels):
    weights = [floats(rng, channels) for _ in range(1 if name == "RMS_NORM" else 2)]
    options = {} if name == "RMS_NORM" else {"fused_activation_function": "RELU"}
    model = single_op(name, [fed(floats(rng, *shape)), *weights], Tensor(shape), circle=True, epsilon=0.01, **options)
    interpreter, session = litert(rewritten(model, ".tflite")), satu.load(model.build()).session()
    for x in (model.feeds[0], floats(rng, 3, *shape[1:])):
        assert_same(invoke(interpreter, [x])[0], session.run(x)[0])


def test_what_the_format_lacks_is_named_and_nothing_is_replaced(tmp_path):
    output = tmp_path / "model.tflite"
    output.write_bytes(ADD_ONE)
    message = refusal("convert", ROOT / "tests/released/llm-1/package", "-o", output)
    assert "ROPE" in message
    assert ".tflite" in message
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [ADD_ONE]


def test_a_language_model_keeps_its_steps():
    package = ROOT / "tests/released/llm-1/package"
    old, new = satu.load(package), satu.load(rewritten(package, ".circle"))
    assert new.signatures == old.signatures
    assert new.session().dump("steps") == old.session().dump("steps")


def test_wrong_outputs_and_models_are_refused(tmp_path, rng):
    path = tmp_path / "model.tflite"
    path.write_bytes(ADD_ONE)
    assert ".tflite or .circle" in refusal("convert", path, "-o", tmp_path / "model.onnx")
    assert "input" in refusal("convert", path, "-o", path)
    model = Model()
    invalid = model.output(conv(model, rng, fed(floats(rng, 1, 4, 4, 2)), stride_w=0)).build()
    with pytest.raises(satu.Error, match="stride 0"):
        satu.convert(invalid, tmp_path / "other.tflite")
    assert list(tmp_path.iterdir()) == [path]


def test_a_damaged_file_is_refused_or_keeps_its_results(rng):
    model = Model()
    x = conv(model, rng, fed(floats(rng, 1, 3, 3, 1)), size=1, fused_activation_function="RELU")
    weights = constant(np.eye(9, dtype=np.float32), sparse=Sparse("dc"))
    y = apply(model, "SOFTMAX", apply(model, "FULLY_CONNECTED", x, weights, None, shape=[1, 9]), beta=1.0)
    original = described(model.output(y).signature("s", {}, {"y": y}), [port()], [port()], {"a.txt": b"a"})
    converted = 0
    for _ in range(400):
        damaged = bytearray(original)
        damaged[rng.integers(len(damaged))] = rng.choice([0, 1, 2, 4, 255])
        try:
            want = satu.load(damaged).session(memory_limit=1 << 20).run(*model.feeds)
            copy = rewritten(bytes(damaged))
        except satu.Error:
            continue
        for got, wanted in zip(satu.load(copy).session().run(*model.feeds), want, strict=True):
            np.testing.assert_array_equal(got, wanted)
        converted += 1
    assert converted > 100


def test_names_that_tensors_share_cannot_make_a_vast_file(monkeypatch):
    model = single_op("ABS", [fed(X)], Tensor([3]))
    for _ in range(300):
        model.add(Tensor([1], name="n" * 100_000))
    create, shared = flatbuffers.Builder.CreateString, {}

    def once(builder, text):
        return shared.get(text) or shared.setdefault(text, create(builder, text))

    monkeypatch.setattr(flatbuffers.Builder, "CreateString", once)
    with pytest.raises(satu.Error, match="8 times the old file's size"):
        rewritten(model)


@pytest.mark.full
def test_weights_past_two_gigabytes(tmp_path):
    """Three tables of 0.75 GiB, in a file that is mostly holes."""
    rows, width = 3 << 16, 1024
    model = Model()
    index = model.input([1], "int32")
    for _ in range(3):
        model.output(model.op("GATHER", [constant(np.zeros((1, width), np.float32)), index], Tensor([1, width])))

    def enlarge(root):
        for place, op in enumerate(root.subgraphs[0].operators):
            table = root.subgraphs[0].tensors[op.inputs[0]]
            table.shape, buffer = [rows, width], root.buffers[table.buffer]
            buffer.data, buffer.offset, buffer.size = None, 4096 + place * rows * width * 4, rows * width * 4

    with (tmp_path / "large.tflite").open("wb") as file:
        file.write(model.build(edit=enlarge))
        for place in range(3):
            file.seek(4096 + ((place + 1) * rows - 1) * width * 4)
            file.write(np.full(width, place + 1, np.float32).tobytes())
    copy = tmp_path / "copy.tflite"
    satu.convert(tmp_path / "large.tflite", copy)
    last = np.array([rows - 1], np.int32)
    interpreter = Interpreter(str(copy))
    interpreter.allocate_tensors()
    for outputs in (satu.load(copy).session().run(last), invoke(interpreter, [last])):
        assert [output.mean() for output in outputs] == [1, 2, 3]
    copy.unlink()
