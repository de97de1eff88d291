"""Each operator's fields, as dumps show them, against the names and slots of LiteRT's schema."""

import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import satu
from builder import Tensor, fed, single_op
from command import ROOT, satu_command

FIELD = re.compile(r'SATU_(?:FIELD|FIELD_OR|IMPLIED)\([^()]*?(\d+), "(\w+)"')
CIRCLE_ONLY = {"weights_hidden_size", "input_hidden_size", "epsilon", "return_sequences"}


def schema_fields():
    """(slot, name) of every field of every table of options."""
    source = Path(schema.__file__).read_text()
    found = re.findall(r"def \w+OptionsAdd(\w+)\(builder, \w+\):\s+builder.Prepend\w+Slot\((\d+)", source)
    return {(int(slot), name.lower()) for name, slot in found}


def test_every_field_has_the_schemas_name_and_slot():
    source = "".join(path.read_text() for path in ROOT.glob("src/ops/**/*.[ch]"))
    fields = {(int(slot), name) for slot, name in FIELD.findall(source) if name not in CIRCLE_ONLY}
    assert len(fields) > 90
    circle_places = {(1, "axis"), (2, "time_major")}
    assert {(slot, name.replace("_", "")) for slot, name in fields - circle_places} <= schema_fields()


@pytest.mark.parametrize(
    ("name", "options", "shown"),
    [
        ("ADD", {"fused_activation_function": "RELU6"}, "{fused_activation_function=RELU6}"),
        ("RESHAPE", {"new_shape": [2, -1]}, "{new_shape=[2, -1]}"),
        ("LEAKY_RELU", {"alpha": 0.25}, "{alpha=0.25}"),
        ("GELU", {"approximate": True}, "{approximate=true}"),
    ],
)
def test_dumps_show_the_options_that_are_set(name, options, shown, tmp_path):
    inputs = [fed(np.ones(4, np.float32)) for _ in range(2 if name == "ADD" else 1)]
    contents = single_op(name, inputs, Tensor([4]), **options).build()
    (tmp_path / "model.tflite").write_bytes(contents)
    assert f" {shown}\n" in satu_command("dump", tmp_path / "model.tflite").stdout
    assert shown in satu.load(contents).session().dump("graph")
