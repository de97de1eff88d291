"""A file's graphs, tensors and operators as stored. See outline.h."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import NamedTuple, TypeVar

from . import _native
from ._tensor import Tensor

_Item = TypeVar("_Item")


class Entry(NamedTuple):
    signature: str | None
    graph: int
    input_aliases: tuple[str | None, ...]
    output_aliases: tuple[str | None, ...]


class Graph(NamedTuple):
    tensor_count: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Operator(NamedTuple):
    name: str
    position: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class StoredTensor(Tensor):
    """Only a constant can be read. state: a variable's index in `Session.state`, or None."""

    def __init__(
        self, outline: _native.OutlineHandle, handle: _native.TensorHandle, open_dims: int, state: int, constant: bool
    ) -> None:
        super().__init__(handle, nullcontext())
        self._outline = outline  # It owns the tensor.
        self.constant = constant
        self.state = None if state < 0 else state
        self.stored_shape = self.shape or ()
        self.open_shape = tuple(-1 if open_dims >> i & 1 else size for i, size in enumerate(self.stored_shape))


class Outline:
    def __init__(self, source: str | bytes) -> None:
        """`source` is a path, or the file's bytes."""
        self.handle = _native.outline_open(os.fsencode(source), isinstance(source, str))
        self.entries = [Entry(*item) for item in until_none(lambda i: _native.outline_entry(self.handle, i))]
        self.graphs = [Graph(*item) for item in until_none(lambda i: _native.outline_graph(self.handle, i))]
        self._tensors: dict[tuple[int, int], StoredTensor] = {}

    def tensor(self, graph: int, index: int) -> StoredTensor:
        if (graph, index) not in self._tensors:
            found = _native.outline_tensor(self.handle, graph, index)
            if found is None:
                raise IndexError(f"subgraph {graph} has no tensor {index}")
            self._tensors[graph, index] = StoredTensor(self.handle, *found)
        return self._tensors[graph, index]

    def operators(self, graph: int) -> list[Operator]:
        return [Operator(*item) for item in until_none(lambda i: _native.outline_operator(self.handle, graph, i))]


def until_none(item_at: Callable[[int], _Item | None]) -> Iterator[_Item]:
    for index in itertools.count():
        if (item := item_at(index)) is None:
            return
        yield item
