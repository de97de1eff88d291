"""Writes models with metadata, a detector and a segmenter, for the tests of the front ends."""

import io
import zipfile

import flatbuffers
import numpy as np

from builder import Model, Tensor, ints

AXIS_LABELS, VALUE_LABELS = 2, 3
IMAGE, BOXES = 2, 3


def _write(builder, value):
    """A dict from slots to values is a table, an int a byte, a NumPy uint32 a word, and a list holds tables."""
    if isinstance(value, str | bytes):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [_write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    plain = int | np.uint32 | None
    children = {slot: _write(builder, item) for slot, item in value.items() if not isinstance(item, plain)}
    builder.StartObject(10)
    for slot, item in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        elif isinstance(item, np.uint32):
            builder.PrependUint32Slot(slot, int(item), 0)
        elif item is not None:
            builder.PrependUint8Slot(slot, item, 0)
    return builder.EndObject()


def port(name=None, *, mean=None, std=None, labels=None, kind=AXIS_LABELS, image=False, box_order=None):
    table = {0: name}
    if image:
        table[3] = {0: IMAGE, 1: {}}
    if box_order:
        table[3] = {0: BOXES, 1: {0: ints(*box_order), 1: 1}}
    if mean is not None:
        table[4] = [{0: 1, 1: {0: np.array(mean, np.float32), 1: np.array(std, np.float32)}}]
    if labels:
        table[6] = [{0: "notes.txt", 2: 1}, {0: labels, 2: kind}]
    return table


def placement(fit=0, layout=0, bgr=False, bars=(0, 0, 0), input=0):
    """The custom entry in which training records how it placed pictures."""
    return {0: f"satu.picture.{input}", 1: np.array([fit, layout, bgr, *bars], np.uint8)}


def metadata_entry(*graphs, name=None):
    """Each graph is (inputs, outputs), as lists of `port`, and then any `placement` entries."""
    builder = flatbuffers.Builder()
    texts = {0: name, 1: "What it does", 2: "v2", 4: "The makers", 5: "Apache-2.0"}
    tables = [{2: inputs, 3: outputs, 9: custom or None} for inputs, outputs, *custom in graphs]
    builder.Finish(_write(builder, texts | {3: tables}), b"M001")
    return bytes(builder.Output())


def attach(contents, files, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO(contents)
    with zipfile.ZipFile(stream, "a", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def described(model, inputs=(), outputs=(), files=None, name=None, custom=()):
    model.metadata["TFLITE_METADATA"] = metadata_entry((list(inputs), list(outputs), *custom), name=name)
    return attach(model.build(), files) if files else model.build()


def colour_classifier():
    """Scores red, green and blue by their mean."""
    model = Model()
    x = model.input([1, 4, 4, 3], name="image")
    return model.output(model.op("MEAN", [x, ints(1, 2)], Tensor([1, 3], name="colour")))


def detector(order=(0, 1, 2, 3)):
    """Of 3 classes, it finds 2 with a score of 0.9 in the lower left of its input, and 0 with 0.25 all over it."""
    model = Model()
    x = model.input([1, 16, 16, 3])
    nothing = model.op("MUL", [model.op("MEAN", [x, ints(0, 1, 2, 3)], Tensor([])), np.float32(0)], Tensor([]))
    shifts = model.op("ADD", [np.zeros((1, 2, 4), np.float32), nothing], Tensor([1, 2, 4]))
    scores = np.array([[[0, 0, 0, 0.9], [0, 0.25, 0, 0]]], np.float32)
    anchors = np.array([[0.625, 0.25, 0.25, 0.25], [0.5, 0.5, 1, 1]], np.float32)  # Centre y and x, height, width.
    options = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 3, "nms_score_threshold": 0.1}
    options |= {"nms_iou_threshold": 0.5} | {f"{axis}_scale": 1.0 for axis in "xyhw"}
    outputs = [Tensor([1, 3, 4]), Tensor([1, 3]), Tensor([1, 3]), Tensor([1])]
    model.op("TFLite_Detection_PostProcess", [shifts, scores, anchors], outputs, custom=options)
    return model.output(*(outputs[i] for i in order))


def segmenter():
    """The strongest channel at each pixel."""
    model = Model()
    x = model.input([1, 8, 8, 3])
    return model.output(model.op("ARG_MAX", [x, np.int32(3)], Tensor([1, 8, 8], "int64"), output_type="INT64"))
