"""Flex operators for tests, without TensorFlow: their options are a NodeDef, which this encodes."""

import struct

import numpy as np
from flatbuffers import flexbuffers

from builder import Tensor, single_op


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def _field(number, content):
    return _varint(8 * number + 2) + _varint(len(content)) + content


def _value(value):
    if isinstance(value, str):
        return _field(2, value.encode())
    if isinstance(value, list | tuple):
        return _field(1, _field(3, b"".join(_varint(int(item)) for item in value)))
    if isinstance(value, float):
        return b"\x25" + struct.pack("<f", value)
    return (b"\x28" if isinstance(value, bool) else b"\x18") + _varint(int(value))


def options_of(name, serialized):
    builder = flexbuffers.Builder()
    with builder.Vector():
        builder.String(name)
        builder.Blob(serialized)
    return bytes(builder.Finish())


def node_def(name, /, **attributes):
    entries = (_field(5, _field(1, key.encode()) + _field(2, _value(value))) for key, value in attributes.items())
    return options_of(name, _field(2, name.encode()) + b"".join(entries))


def flex(graph, name, inputs, outputs, /, **attributes):
    return graph.op("Flex" + name, inputs, outputs, custom=node_def(name, **attributes))


def flex_op(name, inputs, like, /, **attributes):
    """A model of one Flex operator, whose outputs have the types of the array or arrays `like`."""
    outputs = [Tensor([], np.asarray(array).dtype) for array in (like if isinstance(like, list) else [like])]
    return single_op("Flex" + name, inputs, outputs, custom=node_def(name, **attributes))
