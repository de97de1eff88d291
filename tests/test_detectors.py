"""Boxes from the raw heads of Ultralytics' and MediaPipe's detectors."""

import json

import flatbuffers
import numpy as np
import pytest
from PIL import Image

import satu
from builder import Model, Tensor, ints
from command import refusal, satu_command, satu_json
from described import attach, colour_classifier, described, detector, port

NAMES = {0: "walker", 1: "cart", 2: "gate"}
# Centre x and y, width, height, and three scores. The second hides behind the first; the third is of another class.
COLUMNS = [
    [0.25, 0.5, 0.25, 0.25, 0.1, 0, 0.875],
    [0.26, 0.5, 0.25, 0.25, 0, 0, 0.75],
    [0.25, 0.5, 0.25, 0.25, 0.625, 0.5, 0],
    [0.75, 0.5, 0.25, 0.25, 0, 0.125, 0],
]
HEAD = np.array(COLUMNS, np.float32).T[None]
BOX = (0.125, 0.375, 0.375, 0.625)
FOUND = [(2, 0.875, BOX, "gate"), (0, 0.625, BOX, "walker")]
LAST, FIRST = (1, 16, 32, 3), (1, 3, 16, 32)


def giving(*outputs, shape=LAST, scale=None, **input_fields):
    """A model that takes a picture and gives these values, as int8 if there is a scale."""
    model = Model()
    x = model.input(shape, **input_fields)
    nothing = model.op("MUL", [model.op("MEAN", [x, ints(0, 1, 2, 3)], Tensor([])), np.float32(0)], Tensor([]))
    results = [model.op("ADD", [np.array(a, np.float32), nothing], Tensor(np.shape(a))) for a in outputs]
    if scale:
        results = [model.op("QUANTIZE", [y], Tensor(y.shape, "int8", scale=scale, zero_point=-128)) for y in results]
    return model.output(*results)


def about(**fields):
    return {"author": "someone", "task": "detect", "imgsz": [16, 32], "names": NAMES} | fields


def yolo(model, **fields):
    return attach(model.build(), {"metadata.json": json.dumps(about(**fields))})


def detect(contents, **options):
    session = satu.load(contents).session()
    session.invoke()
    return satu.read_detections(session, **options)


def unsupported(contents):
    with pytest.raises(satu.Error) as caught:
        detect(contents)
    assert caught.value.status == satu.Status.UNSUPPORTED
    return str(caught.value)


@pytest.fixture
def run(tmp_path):
    """The command line that runs a model on a black picture of 64 by 64."""
    Image.new("RGB", (64, 64)).save(tmp_path / "picture.png")

    def words(contents):
        (tmp_path / "model.tflite").write_bytes(contents)
        return "run", tmp_path / "model.tflite", tmp_path / "picture.png"

    return words


# ---- Ultralytics ----


@pytest.mark.parametrize("shape", [LAST, FIRST])
@pytest.mark.parametrize("scale", [None, 1 / 256])
def test_a_yolo_head_is_decoded_and_suppressed_by_class(shape, scale):
    assert detect(yolo(giving(HEAD, shape=shape, scale=scale))) == FOUND


def test_the_threshold_and_the_overlap_can_be_chosen():
    contents = yolo(giving(HEAD))
    assert [box.label for box in detect(contents, threshold=0.1)] == ["gate", "walker", "cart"]
    assert [box.score for box in detect(contents, overlap=0.95)] == [0.875, 0.75, 0.625]
    assert detect(contents, threshold=0.9) == []
    for overlap in (0, -1, 1.5, float("nan")):
        with pytest.raises(satu.Error, match="overlap must be"):
            detect(contents, overlap=overlap)


def test_a_given_overlap_also_thins_finished_detections():
    contents = detector().build()
    assert len(detect(contents, threshold=0.2, overlap=0.01)) == 2  # They are of different classes.
    rows = [[[0, 0, 0.5, 0.5, 0.75, 1], [0, 0, 0.5, 0.375, 0.5, 1]]]
    contents = yolo(giving(rows), end2end=True)
    assert (len(detect(contents)), len(detect(contents, overlap=0.5))) == (2, 1)


def overlap_of(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


@pytest.mark.parametrize("overlap", [None, 0.2, 1])
def test_random_heads_against_plain_suppression(overlap):
    rng = np.random.default_rng(7)
    head = np.concatenate([rng.uniform(0.3, 0.6, (4, 700)), rng.random((3, 700))]).astype(np.float32)
    edges = np.concatenate([head[:2] - head[2:4] / 2, head[:2] + head[2:4] / 2]).T
    scores, classes, kept = head[4:].max(0), head[4:].argmax(0), []
    for i in np.argsort(-scores)[: np.sum(scores >= 0.3)]:
        if overlap == 1 or all(
            overlap_of(edges[i], edges[k]) <= (overlap or 0.7) for k in kept if classes[k] == classes[i]
        ):
            kept.append(i)
    found = detect(yolo(giving(head[None])), overlap=overlap)
    assert [(box.class_index, box.score) for box in found] == [(classes[i], scores[i]) for i in kept]
    np.testing.assert_allclose([box.box for box in found], edges[kept], atol=1e-6)


@pytest.mark.parametrize("fields", [{"end2end": True}, {"args": {"nms": True}}, {}])
@pytest.mark.parametrize(("shape", "units"), [(LAST, [1, 1, 1, 1]), (FIRST, [32, 16, 32, 16])])
def test_an_end_to_end_head_is_in_pixels_only_with_channels_first(fields, shape, units):
    edges = list(np.multiply(BOX, units))
    rows = [[[*edges, 0.625, 0], [*edges, 0.875, 2], [0] * 6]]
    assert detect(yolo(giving(rows, shape=shape), **fields), threshold=0) == FOUND


@pytest.mark.parametrize(("task", "left_out"), [("segment", "masks"), ("pose", "keypoints")])
def test_boxes_come_without_their_masks_and_keypoints(task, left_out, run):
    head = np.concatenate([HEAD, np.ones((1, 6, 4))], 1)
    contents = yolo(giving(np.ones((1, 4, 8, 6)), head), task=task)
    assert detect(contents) == FOUND
    assert f"{left_out} are not decoded" in satu_command(*run(contents)).stderr


def test_the_command_letterboxes_and_draws(run, tmp_path):
    words = run(yolo(giving(HEAD)))
    found = satu_json(*words, "--draw", tmp_path / "out.png")["detections"]
    assert [(box["label"], box["box"]) for box in found] == [("gate", [0, 24, 16, 40]), ("walker", [0, 24, 16, 40])]
    drawn = np.asarray(Image.open(tmp_path / "out.png").convert("RGB"))
    assert drawn[39, 8].any() and not drawn[50:].any()
    assert len(satu_json(*words, "--overlap", 1)["detections"]) == 3
    assert "--overlap takes" in refusal(*words, "--overlap", 0, status=2)
    (tmp_path / "names.txt").write_text("a\nb\nc\n")
    assert [box["label"] for box in satu_json(*words, "--labels", tmp_path / "names.txt")["detections"]] == ["c", "a"]


@pytest.mark.parametrize(
    ("dtype", "fields", "bars", "white"),
    [
        ("float32", {}, 114 / 255, 1),
        ("int8", {"scale": 1 / 255, "zero_point": -128}, -14, 127),
        ("uint8", {}, 114, 255),
    ],
)
def test_pixels_run_from_0_to_1_between_grey_bars(dtype, fields, bars, white):
    model = Model()
    session = satu.load(yolo(model.output(model.input(LAST, dtype, **fields)))).session()
    satu.write_image(session, np.full((8, 8, 3), 255, np.uint8))
    session.invoke()
    np.testing.assert_allclose(session.outputs[0].read()[0, 0, :, 0], [bars] * 8 + [white] * 16 + [bars] * 8, 1e-6)


def test_an_input_of_any_size_gets_the_stated_one(run):
    model = Model()
    contents = yolo(model.output(model.input([1, 1, 1, 3], shape_signature=[1, -1, -1, 3])))
    assert satu.load(contents).metadata().inputs[0].size == (32, 16)
    assert satu_json(*run(contents))["outputs"][0]["shape"] == list(LAST)


@pytest.mark.parametrize("names", [{2: "gate", 0: "walker", 1: "cart"}, ["walker", "cart", "gate"]])
def test_a_classifier_crops_and_has_names(names):
    metadata = satu.load(yolo(colour_classifier(), task="classify", names=names)).metadata()
    picture, scores = metadata.inputs[0], metadata.outputs[0]
    assert (metadata.author, picture.fit, picture.mean, picture.std) == ("someone", "crop", (0,), (255,))
    assert (scores.role, scores.labels) == ("class_scores", ("walker", "cart", "gate"))


def test_an_older_export_has_a_python_dictionary_for_a_label_file():
    names = {0: "it's", 1: "a \"b\" 'c' \\ (True) 1: \xa0", 2: "ворота"}
    text = repr(about(names=names, imgsz=(16, 32), end2end=False, kpt_shape=(3,), other=None))
    contents = described(giving(HEAD), [port("image")], [port(labels="temp_meta.txt")], {"temp_meta.txt": text})
    assert satu.load(contents).metadata().outputs[0].labels == tuple(names.values())
    assert [box[:3] for box in detect(contents)] == [box[:3] for box in FOUND]
    for size in range(len(text)):
        assert satu.load(attach(giving(HEAD).build(), {"x": text[:size]})).metadata().outputs[0].role is None


def test_stated_labels_and_normalisation_come_first():
    files = {"metadata.json": json.dumps(about(task="classify")), "labels.txt": "r\ng\nb"}
    contents = described(colour_classifier(), [port(mean=[1], std=[2])], [port(labels="labels.txt")], files)
    metadata = satu.load(contents).metadata()
    assert (metadata.inputs[0].std, metadata.outputs[0].labels) == ((2,), ("r", "g", "b"))


def test_a_new_head_keeps_the_picture_encoding_but_not_the_old_names(tmp_path):
    model = Model()
    colours = model.op("MEAN", [model.input(LAST), ints(1, 2)], Tensor([1, 3]))
    logits = model.op(
        "FULLY_CONNECTED", [colours, np.eye(3, dtype=np.float32), np.zeros(3, np.float32)], Tensor([1, 3])
    )
    old, new = tmp_path / "old.tflite", tmp_path / "new.tflite"
    old.write_bytes(yolo(model.output(model.op("SOFTMAX", [logits], Tensor([1, 3]), beta=1.0)), task="classify"))
    for colour in ("blue", "green", "red"):
        (tmp_path / "data" / colour).mkdir(parents=True)
        for size in range(8, 14):
            Image.new("RGB", (size, 8), colour).save(tmp_path / "data" / colour / f"{size}.png")
    satu_command("train", old, "--new-head", "--data", tmp_path / "data", "--epochs", 1, "-o", new)
    metadata = satu.load(new).metadata()
    assert (metadata.inputs[0].fit, metadata.inputs[0].std[0]) == ("crop", 255)
    assert metadata.outputs[0].labels == ("blue", "green", "red")


@pytest.mark.parametrize("text", ["", "[1]", "{", "[" * 100_000, '{"names": ["a"]}', '{"task": "detect", "names": 3}'])
def test_another_tools_metadata_json_is_left_alone(text):
    metadata = satu.load(attach(giving(HEAD).build(), {"metadata.json": text})).metadata()
    assert (metadata.inputs[0].role, metadata.outputs[0].role) == (None, None)


@pytest.mark.parametrize("names", [{1: "a"}, {-1: "a"}, {10**30: "a"}, {"": "a"}, {"0": "a", "00": "b"}, [None]])
def test_corrupt_names_are_an_error(names):
    with pytest.raises(satu.Error, match=r"metadata\.json: its names are not"):
        satu.load(yolo(giving(HEAD), names=names)).metadata()


def test_boxes_that_are_not_numbers_are_dropped():
    head = HEAD.copy()
    head[0, 2, 0], head[0, 6, 1] = np.inf, np.nan
    assert detect(yolo(giving(head))) == FOUND[1:]


@pytest.mark.parametrize(
    ("head", "fields", "message"),
    [
        (HEAD, {"task": "obb"}, "rotated boxes"),
        (HEAD, {"head": "RTDETRDecoder"}, "RTDETRDecoder"),
        (HEAD, {"names": ["one"]}, "[1, 4 + classes, anchors]"),
        (HEAD, {"names": list("abcd")}, "[1, 4 + classes, anchors]"),
        (HEAD, {"end2end": True}, "[1, boxes, 6]"),
        (np.concatenate([HEAD, HEAD]), {}, "a batch of one"),
    ],
)
def test_other_heads_say_what_is_missing(head, fields, message, run, tmp_path):
    contents = yolo(giving(head), **fields)
    assert message in unsupported(contents)
    assert message in satu_command(*run(contents)).stderr
    assert message in refusal(*run(contents), "--draw", tmp_path / "out.png")


def test_a_head_without_metadata_names_what_it_would_need():
    message = unsupported(giving(HEAD).build())
    assert "[1,7,4]" in message and "metadata.json" in message and "DETECTOR_METADATA" in message


# ---- MediaPipe ----

ANCHORS = [(0.25, 0.5, 0.5, 0.25), (0.25, 0.5, 0.5, 0.25), (0.75, 0.75, 0.125, 0.125)]  # x, y, width, height.
SCALES = (2.0, 4.0, 8.0, 16.0)
SHIFTS = np.array([[[1, 0.5, 8, 4], [1, 0.5, 8, 5], [0, 0, 16, 8]]])  # y, x, height, width.
SCORES = np.array([[[0, 0.875], [0.75, 0], [0.625, 0.5]]])


def anchor_entry(anchors=ANCHORS, scales=SCALES, exponential=False, sigmoid=False):
    builder = flatbuffers.Builder()

    def table(children=(), numbers=()):
        builder.StartObject(12)
        for slot, child in children:
            builder.PrependUOffsetTRelativeSlot(slot, child, 0)
        for slot, number in numbers:
            kind = {float: "Float32", int: "Int32", bool: "Bool"}[type(number)]
            getattr(builder, f"Prepend{kind}Slot")(slot, number, 0)
        return builder.EndObject()

    items = [table(numbers=enumerate(anchor)) for anchor in anchors]
    builder.StartVector(4, len(items), 4)
    for item in reversed(items):
        builder.PrependUOffsetTRelative(item)
    options = table([(0, table([(0, builder.EndVector())]))])
    decoding = table(numbers=[(0, 2), (1, len(anchors)), (2, 4), *enumerate([*scales, exponential, sigmoid], 6)])
    builder.Finish(table([(1, options), (2, decoding)]), b"V001")
    return bytes(builder.Output())


def anchored(entry, shifts=SHIFTS, scores=SCORES, step=1, named=True):
    """With a step of -1, the scores come first."""
    ports = [
        port("location" if named else None, box_order=(1, 0, 3, 2)),
        port("score" if named else None, labels="l.txt"),
    ]
    custom = [{0: "DETECTOR_METADATA", 1: np.frombuffer(entry, np.uint8)}]
    model = giving(*[shifts, scores][::step])
    return described(model, [port(mean=[0], std=[255])], ports[::step], {"l.txt": "cat\ndog\n"}, custom=custom)


@pytest.mark.parametrize("order", [{}, {"step": -1}, {"named": False}])
def test_anchors_are_decoded_and_suppressed_across_classes(order, run):
    contents = anchored(anchor_entry(), **order)
    assert detect(contents) == [
        (1, 0.875, (0.25, 0.5, 0.5, 0.625), "dog"),
        (0, 0.625, (0.6875, 0.6875, 0.8125, 0.8125), "cat"),
    ]
    assert len(detect(contents, overlap=0.9)) == 3
    found = satu_json(*run(contents))["detections"]
    assert [(box["label"], box["box"]) for box in found] == [("dog", [16, 32, 32, 40]), ("cat", [44, 44, 52, 52])]


def test_sizes_may_be_logarithms_and_scores_logits():
    best = detect(anchored(anchor_entry(exponential=True, sigmoid=True)))[0]
    width, height = 0.5 * np.exp(0.5), 0.25 * np.exp(0.5)
    assert best.score == pytest.approx(1 / (1 + np.exp(-0.875)))
    assert best.box == pytest.approx((0.375 - width / 2, 0.5625 - height / 2, 0.375 + width / 2, 0.5625 + height / 2))


def test_anchors_that_do_not_fit_are_refused():
    assert "2 anchors, but output 0 has 3 boxes" in unsupported(anchored(anchor_entry(ANCHORS[:2])))
    assert "lacks its anchors" in unsupported(anchored(anchor_entry([])))
    assert "scales" in unsupported(anchored(anchor_entry(scales=(0.0,) * 4)))
    assert "[1, anchors, 4]" in unsupported(anchored(anchor_entry(), shifts=SHIFTS[..., :3]))
    assert "[1, anchors, classes]" in unsupported(anchored(anchor_entry(), scores=SCORES[:, :2]))


def test_damaged_anchors_give_boxes_or_an_error():
    entry, messages = anchor_entry(exponential=True), set()
    for at in range(len(entry)):
        for damaged in (entry[:at], entry[:at] + b"\xff" + entry[at + 1 :]):
            try:
                assert all(np.isfinite(box.box).all() for box in detect(anchored(damaged)))
            except satu.Error as error:
                messages.add(str(error))
    assert "the model's metadata: DETECTOR_METADATA: it is cut or corrupt" in messages
