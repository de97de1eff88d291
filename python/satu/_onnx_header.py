"""What an ONNX file says of itself beside its nodes: the names of open sizes, and who made it.

The library has read the same bytes by then, so they are known to be well formed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

_TYPES = {1: "float", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool", 10: "float16"}
_TYPES |= {11: "double", 12: "uint32", 13: "uint64", 16: "bfloat16", 21: "uint4", 22: "int4"}


@dataclass
class NodeArg:
    """An input or an output. An open size is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class _Message:
    def __init__(self, data: memoryview) -> None:
        self._fields: dict[int, list[int | memoryview]] = {}
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            value, end = _varint(data, at) if key & 7 in (0, 2) else (0, at + (8 if key & 7 == 1 else 4))
            at = end + (value if key & 7 == 2 else 0)
            self._fields.setdefault(key >> 3, []).append(data[end:at] if key & 7 == 2 else value)

    def number(self, field: int) -> int | None:
        return next((value for value in self._fields.get(field, [])[::-1] if isinstance(value, int)), None)

    def text(self, field: int) -> str:
        return b"".join(self._spans(field)[-1:]).decode(errors="replace")

    def message(self, field: int) -> _Message:
        return _Message([memoryview(b""), *self._spans(field)][-1])

    def messages(self, field: int) -> Iterator[_Message]:
        return map(_Message, self._spans(field))

    def _spans(self, field: int) -> list[memoryview]:
        return [value for value in self._fields.get(field, []) if isinstance(value, memoryview)]


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] >= 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _size(dim: _Message) -> int | str | None:
    size = dim.number(1)
    return size if size is not None and size < 2**63 else dim.text(2) or None


def _node_arg(info: _Message) -> NodeArg:
    tensor = info.message(2).message(1)
    element = tensor.number(1) or 0
    shape = [_size(dim) for dim in tensor.message(2).messages(1)]
    return NodeArg(info.text(1), f"tensor({_TYPES.get(element, 'undefined')})", shape)


def read_header(data: memoryview) -> tuple[list[NodeArg], list[NodeArg], ModelMetadata]:
    """The inputs, among which old files list their weights, the outputs, and the rest."""
    model = _Message(data)
    graph = model.message(7)
    version = model.number(5)
    metadata = ModelMetadata(
        producer_name=model.text(2),
        graph_name=graph.text(2),
        domain=model.text(4),
        description=model.text(6),
        graph_description=graph.text(10),
        version=2**63 - 1 if version is None else version,  # As ONNX Runtime has it.
        custom_metadata_map={entry.text(1): entry.text(2) for entry in model.messages(14)},
    )
    return list(map(_node_arg, graph.messages(11))), list(map(_node_arg, graph.messages(12))), metadata
