"""Adds the metadata that tells any runtime how to feed the demo's model a picture, and what its classes are called."""

import io
import zipfile
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

LABEL_FILE = "labels.txt"
# Union tags and enum values of the metadata's schema.
FEATURES, IMAGE, GREY, NORMALISATION, AXIS_LABELS = 1, 2, 2, 1, 2


class AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """Starts weights on 16 bytes, as the converter did. The generated code does not see to that."""

    def CreateNumpyVector(self, array: Any) -> Any:
        self.Prep(16 if array.dtype == np.uint8 else 1, array.nbytes)
        return super().CreateNumpyVector(array)


def write(builder: Any, value: Any) -> int:
    """A dict from field slots to values is a table, in which an int is one byte."""
    if isinstance(value, str):
        return int(builder.CreateString(value))
    if isinstance(value, np.ndarray):
        return int(builder.CreateNumpyVector(value))
    if isinstance(value, list):
        items = [write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return int(builder.EndVector())
    children = {slot: write(builder, item) for slot, item in value.items() if not isinstance(item, int)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, item in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            builder.PrependUint8Slot(slot, item, 0)
    return int(builder.EndObject())


def metadata(mean: float, std: float) -> bytes:
    name, subgraphs, inputs, outputs, content, processing, files, file_kind = 0, 3, 2, 3, 3, 4, 6, 2
    normalisation = {0: NORMALISATION, 1: {0: np.array([mean], np.float32), 1: np.array([std], np.float32)}}
    picture = {name: "picture", content: {0: IMAGE, 1: {0: GREY}}, processing: [normalisation]}
    digit = {name: "digit", content: {0: FEATURES, 1: {}}, files: [{name: LABEL_FILE, file_kind: AXIS_LABELS}]}
    builder = flatbuffers.Builder()
    root = {name: "Handwritten digits", subgraphs: [{inputs: [picture], outputs: [digit]}]}
    builder.Finish(write(builder, root), b"M001")
    return bytes(builder.Output())


def describe(model: bytes, labels: Sequence[str], mean: float, std: float) -> bytes:
    tree = schema.ModelT.InitFromPackedBuf(model)
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = np.frombuffer(metadata(mean, std), np.uint8)
    entry.name, entry.buffer = "TFLITE_METADATA", len(tree.buffers)
    tree.buffers.append(buffer)
    tree.metadata = [*(tree.metadata or []), entry]

    builder = AligningBuilder()
    builder.Finish(tree.Pack(builder), b"TFL3")
    file = io.BytesIO(bytes(builder.Output()))
    with zipfile.ZipFile(file, "a") as attached:
        attached.writestr(zipfile.ZipInfo(LABEL_FILE), "".join(f"{label}\n" for label in labels))
    return file.getvalue()
