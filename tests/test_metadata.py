"""Model metadata in Python and the command line, and what `satu run` makes of detectors and segmentation maps."""

import json
import zipfile

import numpy as np
import pytest
from PIL import Image

import satu
from builder import Model, Tensor
from command import DATA, identity_model, refusal, satu_command, satu_json
from described import (
    VALUE_LABELS,
    attach,
    colour_classifier,
    described,
    detector,
    metadata_entry,
    placement,
    port,
    segmenter,
)

SHARED_MODELS = DATA / "models"
COLOURS = {"colours.txt": "\ufeffred\r\ngrün\r\nblue\r\n\r\n", "more/notes.txt": b"\0\1"}
DETECTOR_ROLES = ["boxes", "box_classes", "box_scores", "box_count"]


def classifier(mean=(10, 20, 30), std=(1, 2, 4), files=COLOURS):
    inputs = [port("photo", mean=mean, std=std, image=True)]
    return described(colour_classifier(), inputs, [port("colour", labels="colours.txt")], files, "Colours")


@pytest.fixture
def run(tmp_path):
    def arguments(model, pixels=None):
        (tmp_path / "model").write_bytes(model)
        picture = Image.new("RGB", (200, 100), (90, 220, 70)) if pixels is None else Image.fromarray(pixels)
        picture.save(tmp_path / "picture.png")
        return ["run", tmp_path / "model", tmp_path / "picture.png"]

    return arguments


@pytest.fixture
def run_scaled(run):
    """For a model that does not state its normalisation."""
    return lambda *given: [*run(*given), "--mean", 0, "--std", 255]


def top(result):
    return [(item.get("label"), item["score"]) for item in result["outputs"][0]["top"]]


def test_python_reads_every_field():
    metadata = satu.load(classifier()).metadata()
    texts = metadata.name, metadata.description, metadata.version, metadata.author, metadata.license
    assert texts == ("Colours", "What it does", "v2", "The makers", "Apache-2.0")
    (photo,), (colour,) = metadata.inputs, metadata.outputs
    assert (photo.name, photo.role, photo.mean, photo.std) == ("photo", "picture", (10, 20, 30), (1, 2, 4))
    assert (colour.role, colour.label_file, colour.labels) == ("class_scores", "colours.txt", ("red", "grün", "blue"))
    assert metadata.files == {"colours.txt": COLOURS["colours.txt"].encode(), "more/notes.txt": b"\0\1"}


def test_a_model_without_metadata_has_empty_fields():
    metadata = satu.load(identity_model([2])).metadata()
    assert (metadata.name, metadata.files, len(metadata.inputs)) == (None, {}, 1)
    assert metadata.outputs == (satu.PortMetadata(None, None, None, (), (), None, (), None, None),)


def test_deflated_attachments_and_metadata_outside_the_flatbuffer():
    model = colour_classifier()
    model.metadata["TFLITE_METADATA"] = metadata_entry(([], [port(labels="colours.txt")]))
    contents = attach(model.build(external_buffers=True), COLOURS, zipfile.ZIP_DEFLATED)
    assert satu.load(contents).metadata().outputs[0].labels == ("red", "grün", "blue")


@pytest.mark.parametrize("before", [{}, {"colours.txt": "stale"}])
def test_an_archive_appended_with_cat(before):
    archive = attach(b"", COLOURS, zipfile.ZIP_DEFLATED)
    metadata = satu.load(classifier(files=before) + archive).metadata()
    assert (metadata.outputs[0].labels, set(metadata.files)) == (("red", "grün", "blue"), set(COLOURS))


def test_each_signature_has_the_metadata_of_its_graph():
    model = colour_classifier()
    other = model.subgraph()
    x = other.input([1, 1, 1, 3])
    model.signature("other", {"x": x}, {"y": x}, other.output(x))
    model.metadata["TFLITE_METADATA"] = metadata_entry(([port("first")], []), ([port("second", mean=[4], std=[2])], []))
    loaded = satu.load(model.build())
    assert [loaded.metadata(signature).inputs[0].name for signature in (None, "other")] == ["first", "second"]
    session = loaded.session(signature="other")
    satu.write_image(session, np.full((2, 2), 10, np.uint8))
    assert session.inputs[0].read().ravel().tolist() == [3, 3, 3]
    with pytest.raises(satu.Error, match="no signature"):
        loaded.metadata("absent")


def test_a_package_joins_the_metadata_of_its_models(tmp_path):
    last = Model()
    last.output(last.op("NEG", [last.input([1, 3])], Tensor([1, 3])))
    (tmp_path / "a.tflite").write_bytes(classifier())
    (tmp_path / "b.tflite").write_bytes(described(last, [], [port(labels="b.txt")], {"b.txt": "x\ny\nz"}))
    manifest = {"major-version": "1", "minor-version": "3", "patch-version": "0", "models": ["a.tflite", "b.tflite"]}
    manifest |= {"model-types": ["tflite"] * 2, "pkg-inputs": ["0:0:0"], "pkg-outputs": ["1:0:0"]}
    manifest["model-connect"] = [{"from": "0:0:0", "to": ["1:0:0"]}]
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/MANIFEST").write_text(json.dumps(manifest))
    metadata = satu.load(tmp_path).metadata()
    assert (metadata.inputs[0].mean, metadata.outputs[0].labels) == ((10, 20, 30), ("x", "y", "z"))
    assert set(metadata.files) == {*COLOURS, "b.txt"}


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_the_graph_gives_the_roles_of_a_detector_in_any_order(order):
    stated = [port(box_order=[0, 1, 2, 3]), port(labels="l.txt", kind=VALUE_LABELS), port("score"), port()]
    outputs = satu.load(described(detector(order), [], stated, {"l.txt": "a\nb\nc"})).metadata().outputs
    assert [output.role for output in outputs] == [DETECTOR_ROLES[i] for i in order]
    assert outputs[order.index(0)].box_order == (1, 0, 3, 2)
    assert (outputs[order.index(1)].labels, outputs[order.index(1)].class_count) == (("a", "b", "c"), 3)


def test_metadata_gives_the_roles_of_other_detectors(run_scaled):
    model = Model()
    model.input([1, 4, 4, 3])
    model.output(*(np.array(values, np.float32) for values in ([[[0.1, 0.5, 0.2, 0.3]]], [[1]], [[0.75]])))
    stated = [port(box_order=[0, 2, 1, 3]), port("category"), port("score")]
    (found,) = satu_json(*run_scaled(described(model, [], stated)))["detections"]
    assert found == {"index": 1, "label": None, "score": 0.75, "box": pytest.approx([20, 20, 100, 30])}


def test_run_names_the_class_with_no_flags(run):
    assert top(satu_json(*run(classifier()))) == [("grün", 100), ("red", 80), ("blue", 10)]
    done = satu_command(*run(classifier()))
    assert "grün (class 1)" in done.stdout
    assert done.stderr == ""


def test_flags_overrule_the_metadata(run, tmp_path):
    (tmp_path / "labels").write_text("r\ng\nb")
    result = satu_json(*run(classifier()), "--mean", 0, "--std", 10, "--labels", tmp_path / "labels", "--bgr")
    assert top(result) == [("g", 22), ("b", 9), ("r", 7)]


def test_plain_integers_ignore_a_stated_normalisation(run):
    model = Model()
    model.output(model.input([1, 1, 1, 3], "uint8"))
    result = satu_json(*run(described(model, [port(mean=[127.5], std=[127.5])])))
    assert result["outputs"][0]["first_values"] == [90, 220, 70]


def placed(dtype="float32", **fields):
    """Its output is its input: 3 channels first, of 3x3 pixels, letterboxed and blue first."""
    model = Model()
    model.output(model.input([1, 3, 3, 3], dtype))
    entry = placement(**{"fit": 2, "layout": 2, "bgr": True, "bars": (11, 22, 33)} | fields)
    return described(model, [port(mean=[1, 2, 3], std=[1, 1, 1], image=True)], custom=[{0: "theirs"}, entry])


WIDE_STRIP = np.full((1, 3, 3), (90, 220, 70), np.uint8)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize(
    ("given", "bar", "middle"),
    [
        ({}, [10, 20, 30], [69, 218, 87]),
        ({"fit": "stretch"}, [69, 218, 87], [69, 218, 87]),
        ({"bgr": False, "bars": 0}, [-1, -2, -3], [89, 218, 67]),
        ({"mean": 0, "std": 1}, [11, 22, 33], [70, 220, 90]),
    ],
)
def test_a_stated_placement_holds_unless_the_caller_gives_another(given, bar, middle, dtype, run, tmp_path):
    expected = np.repeat(np.transpose([bar, middle, bar])[None, :, :, None], 3, axis=3)
    session = satu.load(placed(dtype)).session()
    satu.write_image(session, WIDE_STRIP, **given)
    assert np.array_equal(session.inputs[0].read(), expected)
    if "bars" not in given:
        flags = [f"--{name}={value}" for name, value in given.items()]
        satu_command(*run(placed(dtype), WIDE_STRIP), *flags, "-o", tmp_path / "out")
        assert np.array_equal(np.load(tmp_path / "out/output_0.npy"), expected)


def test_rgb_overrules_a_stated_channel_order(run, tmp_path):
    satu_command(*run(placed(), WIDE_STRIP), "--rgb", "-o", tmp_path / "out")
    assert np.load(tmp_path / "out/output_0.npy")[0, :, 1, 1].tolist() == [89, 218, 67]


def test_a_stated_placement_is_shown(run):
    (stated,) = satu.load(placed()).metadata().inputs
    assert (stated.fit, stated.layout, stated.bgr, stated.bars) == ("letterbox", "channels_first", True, (11, 22, 33))
    assert "std 1,1,1, fit letterbox, bgr" in satu_command("inspect", run(placed())[1]).stdout
    with pytest.raises(satu.Error, match="a fit, layout or channel order"):
        satu.load(placed(fit=3)).metadata()


def test_inspect_shows_metadata(run):
    model = run(classifier())[1]
    text = satu_command("inspect", model).stdout
    assert 'picture "photo", mean 10,20,30, std 1,2,4' in text
    assert "3 labels from colours.txt" in text
    metadata = satu_json("inspect", model)["metadata"]
    assert (metadata["name"], metadata["inputs"][0]["std"], metadata["outputs"][0]["std"]) == ("Colours", [1, 2, 4], [])
    assert metadata["outputs"][0]["labels"] == ["red", "grün", "blue"]
    assert {"name": "more/notes.txt", "bytes": 2} in metadata["files"]


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"files": None}, "lacks colours.txt"),
        ({"files": {"colours.txt": "red\ngreen"}}, "2 labels, but output 0 has 3 classes"),
        ({"files": {"colours.txt": "red".encode("utf-16")}}, "not UTF-8"),
        ({"std": [1, 0, 1]}, "std 0"),
        ({"std": [1]}, "3 means and 1 deviations"),
    ],
)
def test_faulty_metadata_is_named_and_left_out(fields, note, run_scaled):
    done = satu_command(*run_scaled(classifier(**fields)))
    assert note in done.stderr
    assert "class 1\n" in done.stdout


def test_a_normalisation_for_other_channels_is_refused(run):
    assert "normalises 2 channels" in refusal(*run(classifier([1, 2], [1, 1])))


def test_text_from_metadata_stays_text(run_scaled, tmp_path):
    labels = b"\x1b[2J\n%s%n\n\xff\xfe"
    assert top(satu_json(*run_scaled(classifier(files={"colours.txt": labels}))))[0][0] == "%s%n"
    satu_command(*run_scaled(classifier(files={"colours.txt": labels})))
    stated = [port(), port(labels="l.txt", kind=VALUE_LABELS), port(), port()]
    model = described(detector(), [], stated, {"l.txt": b"\x7f\x01" + b"@" * 500 + b"\n\n\xff\xc3\xa9" * 2})
    satu_command(*run_scaled(model), "--draw", tmp_path / "out.png", "--threshold", 0)


def test_corrupt_metadata_is_an_error_and_never_a_crash(rng):
    whole = classifier()
    entry = whole.index(b"M001") - 4
    places = [*range(entry, entry + 400), *range(whole.index(b"PK\3\4"), len(whole))]
    statuses = set()
    for _ in range(600):
        contents = bytearray(whole)
        contents[rng.choice(places)] = rng.integers(256)
        try:
            satu.load(contents).metadata()
        except satu.Error as error:
            statuses.add(error.status)
    assert satu.Status.INVALID_MODEL in statuses


@pytest.mark.parametrize(
    ("fit", "box"), [("stretch", [25, 50, 75, 75]), ("crop", [62.5, 50, 87.5, 75]), ("letterbox", [25, 50, 75, 100])]
)
def test_boxes_come_back_in_the_pixels_of_the_picture(fit, box, run_scaled):
    (found,) = satu_json(*run_scaled(detector((2, 0, 3, 1)).build()), "--fit", fit)["detections"]
    assert (found["index"], found["score"], found["box"]) == (2, pytest.approx(0.9), pytest.approx(box))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_python_reads_the_same_detections(order):
    session = satu.load(detector(order).build()).session()
    back = satu.write_image(session, np.zeros((100, 200, 3), np.uint8), fit="letterbox", std=255)
    session.invoke()
    assert satu.read_detections(session) == [(2, pytest.approx(0.9), (0.125, 0.5, 0.375, 0.75), None)]
    best, other = satu.read_detections(session, back, threshold=0.2, size=(200, 100))
    assert (best.box, other.box, other.class_index) == ((25, 50, 75, 100), (0, 0, 200, 100), 0)
    assert satu.read_detections(session, back, threshold=0.2)[1].box == (0, -50, 200, 150)


def test_threshold_and_labels_of_a_detector(run_scaled, tmp_path):
    arguments = [*run_scaled(detector().build()), "--threshold", 0.2, "--labels", tmp_path / "labels"]
    for names in ("a\nb\nc", "???\na\nb\nc"):
        (tmp_path / "labels").write_text(names)
        assert [found["label"] for found in satu_json(*arguments)["detections"]] == ["c", "a"]
    assert "c (class 2) from (25, 50) to (75, 75)" in satu_command(*arguments).stdout
    (tmp_path / "labels").write_text("a\nb")
    assert "2 labels, but output 1 has 3 classes" in refusal(*arguments)


def drawn(arguments, tmp_path):
    """Which pixels --draw changes."""
    satu_command(*arguments, "--draw", tmp_path / "new/out.png")
    return (np.asarray(Image.open(tmp_path / "new/out.png")) != Image.open(arguments[2]).convert("RGB")).any(axis=2)


def test_draw_frames_each_detection(run_scaled, tmp_path):
    changed = drawn(run_scaled(detector().build(), np.full((100, 200), 9, np.uint8)), tmp_path)
    frame = np.zeros((100, 200), bool)
    frame[50:75, 25:75] = True
    frame[52:73, 27:73] = False
    assert np.array_equal(changed[50:], frame[50:])
    assert changed[38:50, 25:75].all()  # The tag.
    assert not changed[:38].any()


@pytest.fixture
def halves():
    """Red, with blue in the right quarter."""
    pixels = np.zeros((64, 128, 3), np.uint8)
    pixels[:, :96, 0] = pixels[:, 96:, 2] = 255
    return pixels


@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
def test_segments_and_their_drawing(fit, halves, run_scaled, tmp_path):
    arguments = [*run_scaled(segmenter().build(), halves), "--fit", fit]
    assert [(item["index"], item["share"]) for item in satu_json(*arguments)["segments"]] == [(0, 0.75), (2, 0.25)]
    assert np.array_equal(drawn(arguments, tmp_path)[12:], halves[12:, :, 2] > 0)


@pytest.mark.parametrize("shape", [[1, 8, 8, 3], [1, 3, 8, 8]])
def test_draw_takes_scores_at_each_pixel_for_a_map(shape, halves, run_scaled, tmp_path):
    assert np.array_equal(drawn(run_scaled(identity_model(shape), halves), tmp_path)[12:], halves[12:, :, 2] > 0)


@pytest.mark.parametrize("flags", [[], ["--mean", 128, "--std", 1]])
def test_draw_takes_one_channel_for_a_mask(flags, halves, run_scaled, tmp_path):
    arguments = [*run_scaled(identity_model([1, 8, 8, 1]), halves[..., 2].copy()), *flags]
    assert np.array_equal(drawn(arguments, tmp_path)[12:], halves[12:, :, 2] > 0)


def with_outputs(*shapes):
    model = Model()
    model.input([1, 64, 96, 3])
    return model.output(*(np.zeros(shape, np.float32) for shape in shapes)).build()


@pytest.mark.parametrize(
    "shapes",
    [
        [[1, 84, 126]],
        [[1, 378, 85]],
        [[1, 2, 3, 125]],
        [[1, 8, 12, 255], [1, 4, 6, 255]],
        [[1, 116, 126], [1, 16, 24, 32]],
        [[1, 896, 16], [1, 896, 1]],
    ],
    ids=str,
)
def test_a_detectors_raw_head_is_no_map(shapes, run_scaled, tmp_path):
    assert "the file lacks what is needed to decode it" in refusal(
        *run_scaled(with_outputs(*shapes)), "--draw", tmp_path / "out.png"
    )


@pytest.mark.parametrize(
    ("shape", "named"), [([1, 64, 96], False), ([1, 16, 24, 3], False), ([1, 3, 64, 96], False), ([1, 5, 7, 3], True)]
)
def test_what_lies_over_the_picture_is_a_map(shape, named, run_scaled, tmp_path):
    (tmp_path / "labels").write_text("a\nb\nc")
    flags = ["--draw", tmp_path / "out.png", *["--labels", tmp_path / "labels"] * named]
    assert [item["share"] for item in satu_json(*run_scaled(with_outputs(shape)), *flags)["segments"]] == [1]


def test_draw_says_what_it_needs(run_scaled, tmp_path):
    out = tmp_path / "out.png"
    assert "detections or a segmentation map" in refusal(*run_scaled(classifier()), "--draw", out)
    assert "Is a directory" in refusal(*run_scaled(segmenter().build()), "--draw", tmp_path)
    np.save(tmp_path / "x.npy", np.zeros((1, 8, 8, 3), np.float32))
    assert "needs a picture" in refusal("run", tmp_path / "model", tmp_path / "x.npy", "--draw", out)
    assert not out.exists()


@pytest.mark.full
@pytest.mark.skipif(not SHARED_MODELS.is_dir(), reason="the folder of real models is absent")
@pytest.mark.parametrize(
    ("name", "photo", "found"),
    [("ssd-mobilenet-v1-uint8", "coffee", "cup"), ("mobilenet-v1-025-uint8", "chelsea", "cat")],
)
def test_photos_are_named_with_no_flags(name, photo, found, tmp_path):
    import skimage.data

    Image.fromarray(getattr(skimage.data, photo)()).save(tmp_path / "photo.jpg")
    result = satu_json("run", SHARED_MODELS / name / "model.tflite", tmp_path / "photo.jpg")
    best = result["detections"] if "detections" in result else result["outputs"][0]["top"]
    assert found in best[0]["label"].split()
