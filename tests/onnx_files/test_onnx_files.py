"""ONNX files as files: external data, damage, limits, refusals, and the tools and interfaces that take them."""

import pickle

import numpy as np
import onnx
import pytest
from bench import firmware
from onnx import helper
from onnx_models import W, X, assert_close, check, make_model, parse, run_peer, small_cnn
from PIL import Image

import exported
import oracle
import satu
import satu.ort
from command import refusal, satu_command, satu_json
from test_firmware import check_interpreted, check_outputs, interpreter_for


@pytest.fixture
def picture(rng):
    return rng.standard_normal((1, 3, 16, 16)).astype(np.float32)


@pytest.fixture
def cnn(tmp_path):
    onnx.save(small_cnn(), tmp_path / "cnn.onnx")
    return tmp_path / "cnn.onnx"


def wide_model():
    """Its weights are large enough to leave memory, and one is used twice."""
    return parse(
        """g (float[n,600] x, int64[n] i) => (float[] y) {
          a = MatMul (x, w) rows = Gather (w, i) b = Add (a, rows) y = Gemm <transB = 1> (b, w)
        }""",
        w=W(600, 700),
    )


@pytest.mark.parametrize("padding", range(4))
def test_weights_at_any_alignment_come_back_for_a_second_reading(padding, rng, tmp_path):
    model, arrays = wide_model(), [rng.standard_normal((3, 600)).astype(np.float32), np.array([0, -1, 5])]
    model.producer_name = "p" * (1 + padding)
    onnx.save(model, tmp_path / "model.onnx")
    opened = satu.load(tmp_path / "model.onnx")
    for session in (opened.session(), opened.session(2), pickle.loads(pickle.dumps(opened)).session()):
        with session.watch("a") as watch:
            assert_close(session.run(*arrays), run_peer(model, arrays))
        assert_close([watch["a"]], [arrays[0] @ W(600, 700)])


@pytest.mark.parametrize("padding", range(2))
@pytest.mark.parametrize("node", ["MatMul (x, w)", "Gemm <transB = 1> (x, w)"])
def test_weights_that_are_most_of_the_file_are_copied_in_pieces(node, padding, rng, tmp_path):
    model = parse(f"g (float[n,1003] x) => (float[] y) {{ y = {node} }}", w=W(1003, 1003))
    model.producer_name, x = "p" * (1 + padding), rng.standard_normal((3, 1003)).astype(np.float32)
    onnx.save(model, tmp_path / "model.onnx")
    assert_close(satu.load(tmp_path / "model.onnx").session().run(x), run_peer(model, [x]))


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data(one_file, picture, tmp_path):
    expected, path = run_peer(small_cnn(), [picture]), tmp_path / "model.onnx"
    onnx.save(
        small_cnn(),
        path,
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
        location="w.bin",
    )
    assert_close(satu.ort.InferenceSession(path).run(None, {"picture": picture}), expected)
    assert_close(pickle.loads(pickle.dumps(satu.load(path))).session().run(picture), expected)
    with pytest.raises(satu.Error, match="beside it, so open it by its path"):
        satu.load(path.read_bytes())


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../w.bin"}, "leaves the model's folder"),
        ({"location": "sub/../../w.bin"}, "leaves the model's folder"),
        ({"location": "{outside}/w.bin"}, "leaves the model's folder"),
        ({"location": "none.bin"}, "none.bin"),
        ({"location": "w.bin", "offset": "4"}, "do not lie inside"),
        ({"location": "w.bin", "offset": "-1"}, "no offset or length"),
        ({"location": "w.bin", "length": "4"}, "needs 8 bytes, but has 4"),
    ],
)
def test_bad_external_data_is_refused(entries, message, tmp_path):
    model, folder = parse("g (float[2] x) => (float[2] y) { y = Add (x, w) }", w=W(2)), tmp_path / "model"
    (tensor,) = model.graph.initializer
    (folder / "sub").mkdir(parents=True)
    for place in (tmp_path, folder):
        (place / "w.bin").write_bytes(tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value.format(outside=tmp_path))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    assert message in refusal("run", folder / "model.onnx")


def test_a_file_that_is_cut_short_is_refused():
    data = small_cnn().SerializeToString()
    for size in range(8, len(data) - 16, 37):
        with pytest.raises(satu.Error, match="cut short"):
            satu.load(data[:size])


def test_a_refusal_lists_every_blocker_and_nothing_else():
    model = parse(
        """g (float[1,2,4,4] x, bool c, string[1] text) => (float[] y, float[] z) {
          a = Det (x)
          b = Conv (a, w)
          d = Resize <mode = "lanczos"> (b, , scales)
          e = own.Magic (d)
          y = Relu <leak = 1> (e)
          z = If (c) <then_branch = t () => (float[] r) { r = Det (x) },
                      else_branch = e () => (float[] r) { r = Neg (x) }>
        }""",
        w=W(2, 2, 1, 1),
        scales=np.ones(4, np.float32),
    )
    with pytest.raises(satu.Error) as caught:
        satu.load(model.SerializeToString())
    assert caught.value.status == satu.Status.UNSUPPORTED
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "input text: strings are not implemented",
        "Det (operators 0, 0 of subgraph 1): not implemented",
        'Resize (operator 2): the mode "lanczos" is not implemented',
        "Magic (operator 3): an operator of the domain own that is not implemented",
        "Relu (operator 4): the attribute leak is not implemented",
    ]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add (x, none)", r'operator 0 \(Add\): nothing gives "none" a value'),
        ("a = Neg (y) y = Neg (a)", "nothing gives"),
        ("y = Softmax <axis = 3> (x)", r"operator 0 \(Softmax\): axis 3 is outside a rank of 2"),
        ("y = Add (x, w)", "the sizes 3 and 4 do not broadcast"),
    ],
)
def test_an_invalid_node_is_named(nodes, message):
    with pytest.raises(satu.Error, match=message) as caught:
        satu.load(parse(f"g (float[2,3] x) => (float[] y) {{ {nodes} }}", w=W(4)).SerializeToString())
    assert caught.value.status == satu.Status.INVALID_MODEL


def calls(depth, body):
    header = '<domain: "own", opset_import: ["": 21, "own": 1]>'
    functions = "".join(f"{header} F{i} (p) => (q) {{ {body.format(f'own.F{i + 1}')} }}" for i in range(depth))
    last = f"{header} F{depth} (p) => (q) {{ q = Identity (p) }}"
    return parse(f"g (float[1] x) => (float[1] y) {{ y = own.F0 (x) }} {functions} {last}")


def huge_window():
    node = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[1 << 24], dilations=[2])
    return make_model([node], {"x": X(1, 1, "t")}, ["y"])


@pytest.mark.parametrize(
    "model",
    [calls(60, "a = {0} (p) q = {0} (a)"), calls(70, "q = {0} (p)"), calls(1, "q = own.F0 (p)"), huge_window()],
    ids=["doubling", "deep", "recursive", "window"],
)
def test_a_small_file_cannot_stand_for_a_vast_model(model):
    with pytest.raises(satu.Error, match="limit"):
        satu.load(model.SerializeToString())


def test_an_endless_loop_ends_with_the_time_limit():
    model = parse(
        """g (float[1] x) => (float[1] y) {
          y = Loop (, yes, x) <body = b (int64 i, bool on, float[1] a) => (bool more, float[1] next) {
            more = Identity (on) next = Neg (a)
          }>
        }""",
        yes=True,
    )
    with pytest.raises(satu.Error) as caught:
        satu.load(model.SerializeToString()).session(timeout=0.02).run(np.ones(1, np.float32))
    assert caught.value.status == satu.Status.TIMED_OUT


# ---- The tools ----


def test_the_commands_take_it(cnn, picture, tmp_path):
    (expected,) = run_peer(small_cnn(), [picture])
    np.save(tmp_path / "x.npy", picture)
    np.save(tmp_path / "y.npy", expected.argmax(1))
    Image.new("RGB", (30, 20), "red").save(tmp_path / "red.png")
    report = satu_json("inspect", cnn)
    assert report["format"] == "onnx" and "GlobalAveragePool" in str(report)
    satu_command("run", cnn, tmp_path / "x.npy", "-o", tmp_path / "out")
    assert_close([np.load(tmp_path / "out/output_0.npy")], [expected])
    satu_command("run", cnn, tmp_path / "red.png", "--mean", 0, "--std", 255, "-o", tmp_path / "red")
    red = np.broadcast_to(np.float32([1, 0, 0])[:, None, None], picture.shape)
    assert_close([np.load(tmp_path / "red/output_0.npy")], run_peer(small_cnn(), [red.copy()]))
    assert "CONV_2D" in satu_command("profile", cnn).stdout
    satu_command("convert", cnn, "-o", tmp_path / "cnn.circle")
    satu_command("diff", cnn, tmp_path / "cnn.circle")
    assert "100" in satu_command("eval", cnn, "--x", tmp_path / "x.npy", "--y", tmp_path / "y.npy").stdout
    assert_close(satu.load(cnn, backends="micro").session().run(picture), [expected])


@pytest.mark.parametrize("batch", [1, "n"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_litert_runs_the_conversion(batch, channels_last, picture, tmp_path):
    x = picture if batch == 1 else np.concatenate([picture, -picture])
    onnx.save(small_cnn(batch), tmp_path / "cnn.onnx")
    satu_command("convert", tmp_path / "cnn.onnx", "-o", tmp_path / "cnn.tflite", *["--channels-last"] * channels_last)
    given = x.transpose(0, 2, 3, 1).copy() if channels_last else x
    assert_close(oracle.run_litert(tmp_path / "cnn.tflite", [given]), run_peer(small_cnn(batch), [x]))
    outline = satu._outline.Outline(str(tmp_path / "cnn.tflite"))
    assert [op.name for op in outline.operators(0)].count("TRANSPOSE") == (not channels_last)
    assert outline.entries[0][2:] == (("picture",), ("scores",))


def test_a_recurrent_layer_converts_to_a_loop(rng, tmp_path):
    model = parse(
        "g (float[t,1,3] x) => (float[] y, float[] h) { y, h = LSTM <hidden_size = 4> (x, w, r) }",
        w=W(1, 16, 3),
        r=W(1, 16, 4),
    )
    x = rng.standard_normal((5, 1, 3)).astype(np.float32)
    check(model, [x])
    satu.convert(model.SerializeToString(), tmp_path / "model.tflite")
    assert_close(oracle.run_litert(tmp_path / "model.tflite", [x]), run_peer(model, [x]))


def test_what_no_file_can_hold_is_refused_by_name(cnn, tmp_path):
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Sinh (x) }"), tmp_path / "sinh.onnx")
    assert "operator 0 (UNARY_FUNCTION)" in refusal("convert", tmp_path / "sinh.onnx", "-o", tmp_path / "a.tflite")
    assert "no input is a picture" in refusal(
        "convert", tmp_path / "sinh.onnx", "-o", tmp_path / "a.tflite", "--channels-last"
    )


def test_it_trains(cnn, rng, tmp_path):
    labels = rng.integers(0, 4, 64)
    x = (rng.standard_normal((4, 3, 1, 1))[labels] + 0.1 * rng.standard_normal((64, 3, 16, 16))).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", labels)
    data = ["--x", tmp_path / "x.npy", "--y", tmp_path / "y.npy", "--epochs", 30, "--learning-rate", 0.02]
    satu_command("train", cnn, *data, "-o", tmp_path / "trained.tflite")
    assert (satu.load(cnn).session().run(x)[0].argmax(1) != labels).any()
    assert (satu.load(tmp_path / "trained.tflite").session().run(x)[0].argmax(1) == labels).all()


@pytest.mark.parametrize("batch", [1, "n"])
def test_it_exports_as_c(batch, picture, tmp_path):
    data = small_cnn(batch).SerializeToString()
    exported.export(data, tmp_path)
    assert_close(exported.run(tmp_path, data, [[picture]])[0], run_peer(small_cnn(), [picture]))


def test_it_becomes_firmware(cnn, picture, tmp_path):
    board, converted = firmware.M4, tmp_path / "cnn.tflite"
    check_outputs(firmware.run(board, firmware.exported(board, cnn, tmp_path), [[picture]]), cnn, [[picture]])
    satu.convert(cnn, converted)
    assert firmware.needs(board, cnn) == firmware.needs(board, converted)
    check_interpreted(board, interpreter_for(board, [converted], tmp_path), converted, [[picture]])


def test_ultralytics_properties_describe_a_detector(tmp_path):
    boxes = np.zeros((1, 6, 5), np.float32)
    boxes[0, :, 3] = 8, 16, 8, 4, 0.1, 0.9  # The centre and the size, in the input's pixels, and two scores.
    model = parse("g (float[n,3,h,w] x) => (float[1,6,5] y) { y = Identity (boxes) }", boxes=boxes)
    helper.set_model_props(model, {"task": "detect", "imgsz": "[32, 32]", "names": "{0: 'cat', 1: \"a dog's toy\"}"})
    onnx.save(model, tmp_path / "model.onnx")
    Image.new("RGB", (64, 64)).save(tmp_path / "black.png")
    shown = satu_command("run", tmp_path / "model.onnx", tmp_path / "black.png").stdout
    assert "a dog's toy (class 1) from (8, 28) to (24, 36)" in shown
    assert satu.load(tmp_path / "model.onnx").metadata().files["task"] == b"detect"


def test_a_picture_gives_its_size_to_open_planes(tmp_path):
    onnx.save(parse("g (float[n,3,h,w] x) => (float[] y) { y = Identity (x) }"), tmp_path / "model.onnx")
    Image.new("RGB", (7, 5), "red").save(tmp_path / "red.png")
    satu_command(
        "run", tmp_path / "model.onnx", tmp_path / "red.png", "--mean", 0, "--std", 255, "-o", tmp_path / "out"
    )
    assert_close(
        [np.load(tmp_path / "out/output_0.npy")], [np.float32([1, 0, 0]).reshape(1, 3, 1, 1) * np.ones((5, 7), "f")]
    )


# ---- satu.ort ----


def test_a_program_changes_one_import(picture, tmp_path):
    import onnxruntime

    model, path = small_cnn("batch"), tmp_path / "cnn.onnx"
    model.graph.output.append(helper.make_tensor_value_info("h", onnx.TensorProto.FLOAT, ["batch", 8]))
    helper.set_model_props(model, {"characters": "é\nb"})
    onnx.save(model, path)

    def program(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 2
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = ort.InferenceSession(str(path), sess_options=options, providers=[("CPUExecutionProvider", {})])
        ports = [(port.name, port.type, port.shape) for port in [*session.get_inputs(), *session.get_outputs()]]
        about = session.get_modelmeta()
        facts = ports, session.get_providers(), about.custom_metadata_map, about.graph_name, about.version
        return facts, session.run(["h", "scores"], {"picture": picture.tolist()}) + session.run(
            [], {"picture": picture}
        )

    (facts, outputs), (expected_facts, expected) = program(satu.ort), program(onnxruntime)
    assert facts == expected_facts
    assert_close(outputs, expected)


def test_ort_names_what_is_wrong_with_a_call(cnn, picture):
    session = satu.ort.InferenceSession(cnn.read_bytes())
    for names, feed, message in [
        (["y"], {"picture": picture}, "no output 'y'"),
        (None, {"x": picture}, "no input 'x'"),
        (None, {}, "missing input"),
        (None, {"picture": picture.astype(np.int64)}, "float32"),
    ]:
        with pytest.raises(satu.Error, match=message):
            session.run(names, feed)
