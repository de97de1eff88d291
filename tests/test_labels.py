"""Label files as people have them, given with --labels and attached to a model."""

import numpy as np
import pytest

import satu
from builder import Model, Tensor
from command import refusal, satu_command, satu_json
from described import VALUE_LABELS, colour_classifier, described, detector, port


def label_map(*items):
    return "".join(f'item {{\n  id: {number}\n  name: "{name}"\n}}\n' for number, name in items)


def scorer(classes):
    model = Model()
    return model.output(model.input([classes, classes]))


@pytest.fixture
def naming(tmp_path):
    """The arguments of a run in which row i has class i."""

    def arguments(text, classes):
        (tmp_path / "labels.txt").write_text(text, newline="")
        (tmp_path / "model").write_bytes(scorer(classes).build())
        np.save(tmp_path / "x.npy", np.eye(classes, dtype=np.float32))
        return ["run", tmp_path / "model", tmp_path / "x.npy", "--labels", tmp_path / "labels.txt"]

    return arguments


def attached(text, classes):
    return satu.load(described(scorer(classes), [], [port(labels="l")], {"l": text})).metadata().outputs[0].labels


PETS = ["cat", "sea lion", "dog"]
SEPARATORS = [" ", "  ", "\t", ":", ": ", ",", ";", " = ", ". ", ") ", " - "]
FULL_MAP = """# Pets
item { name: "/m/01" id: 1 display_name: "cat" keypoints { id: 7 label: "nose }" } }
item: { id: 3, name: 'dog'; ancestor_ids: [1, 2] }
item { name: "sea\\040lion" # Not a lion.
       id: 2 }
"""
NAMES_WITH_NUMBERS = [
    ["0", "1", "2"],
    ["10 cents", "20 pence", "50 yen"],
    ["1 cent", "2 pence", "5 yen"],
    ["1 star", "2 stars", "3 stars"],
    ["0 fingers", "1 finger", "2 fingers"],
    ["1.5 litres", "2.5 pints", "3.5 cups"],
    ["1st", "2nd", "3rd"],
    ["0 - 10 years", "11 - 20", "21 and over"],
    ["0 cat", "1 dog", "other"],
    ["none", "1 cat", "2 dogs"],
    ["item", "items", "3-wheeler"],
]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        *[("".join(f"{i}{separator}{name}\n" for i, name in enumerate(PETS)), PETS) for separator in SEPARATORS],
        ("\ufeff1 cat\r\n\r\n2 sea lion\r\n3 dog\r\n", PETS),
        ("2 dog\n0 cat\n1 sea lion", PETS),
        ('id,name\n0,cat\n1,"sea lion"\n2,dog', PETS),
        ("{0: 'cat',\n 1: \"sea lion\",\n 2: 'dog'}", PETS),
        ("0 cat\n2 dog", ["cat", "", "dog"]),
        ("1 cat\n2 dog", ["", "cat", "dog"]),
        ("0 7 Up\n1 10 cents\n2 3", ["7 Up", "10 cents", "3"]),
        (FULL_MAP, PETS),
        (label_map((1, "gr\\303\\274n"), (2, "it\\'s")), ["", "grün", "it's"]),
        *[("\n".join(names), names) for names in NAMES_WITH_NUMBERS],
    ],
)
def test_names_of_a_classifier(text, names, naming):
    assert [item["label"] for item in satu_json(*naming(text, 3))["outputs"][0]["top"]] == names
    assert list(attached(text, 3)) == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 a\n1 b", "numbers run from 0 to 1, but the output has 3 classes"),
        ("0 a\n1 b\n2 c\n3 d", "numbers run from 0 to 3"),
        (label_map((1, "a"), (1, "b")), "names class 1 twice"),
        (label_map((1, "a"), (2, "b"))[:-3], "cut or corrupt at line 7"),
        (label_map((-1, "a")), "needs a name and an id"),
        (label_map((10**9, "a")), "past the limit"),
        (label_map((1, "\\351")), "id 1 is not UTF-8"),
    ],
)
def test_doubtful_files_are_refused(text, cause, naming):
    assert cause in refusal(*naming(text, 3))


def test_numbers_sorted_as_text_may_be_folder_names(naming):
    lines = sorted(f"{i} {chr(ord('a') + i)}" for i in range(11))
    assert "sorted as text" in refusal(*naming("\n".join(lines), 11))
    assert list(attached("\n".join(lines), 11)) == lines


def test_a_new_head_keeps_the_names_that_it_was_given(tmp_path):
    model = colour_classifier()
    weights = np.ones((2, 3), np.float32)
    model.outputs = [model.op("FULLY_CONNECTED", [model.outputs[0], weights, None], Tensor([1, 2]))]
    (tmp_path / "model").write_bytes(model.build())
    (tmp_path / "labels.txt").write_text("0 1 cat\n1 2 dog")
    np.savez(tmp_path / "d.npz", x=np.ones((2, 4, 4, 3), np.float32), y=[0, 1])
    data = ["--x", "d.npz:x", "--y", "d.npz:y", "--labels", "labels.txt", "--epochs", 1]
    satu_command("train", "model", "--new-head", *data, "-o", "out.tflite", cwd=tmp_path)
    assert satu.load(tmp_path / "out.tflite").metadata().outputs[0].labels == ("1 cat", "2 dog")


@pytest.mark.parametrize(
    "text",
    [
        "0 first\n2 third",
        "0 first\n2 third\n3 spare",
        "1 first\n3 third",
        "0 background\n1 first\n3 third",
        "???\nfirst\nsecond\nthird",
        "first\nsecond\nthird\nBackground",
        label_map((1, "first"), (3, "third")),
        label_map((0, "nothing"), (1, "first"), (3, "third"), (90, "spare")),
    ],
)
def test_names_of_a_detector(text, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    (tmp_path / "bare").write_bytes(detector().build())
    stated = [port(), port(labels="l", kind=VALUE_LABELS), port(), port()]
    (tmp_path / "described").write_bytes(described(detector((2, 0, 3, 1)), [], stated, {"l": text}))
    np.save(tmp_path / "x.npy", np.zeros((1, 16, 16, 3), np.float32))
    for words in ([tmp_path / "bare", "--labels", tmp_path / "labels.txt"], [tmp_path / "described"]):
        found = satu_json("run", *words, tmp_path / "x.npy", "--threshold", 0.2)["detections"]
        assert [item["label"] for item in found] == ["third", "first"]
    assert satu.load(tmp_path / "described").metadata().outputs[3].labels[:3:2] == ("first", "third")


def test_eval_names_classes_by_their_numbers(naming, tmp_path):
    labels = naming("1 sea lion\n2 dog\n0 cat", 3)[3:]
    model = Model()
    (tmp_path / "model").write_bytes(model.output(model.input([1, 3])).build())
    np.save(tmp_path / "y.npy", [2, 1, 2])
    text = satu_command(
        "eval", tmp_path / "model", "--x", tmp_path / "x.npy", "--y", tmp_path / "y.npy", *labels
    ).stdout
    assert "cat (class 0) with a score of 1, not dog (class 2)" in text
