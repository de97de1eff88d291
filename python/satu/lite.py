"""LiteRT's Python interpreter, on satu. docs/from-litert.md lists the differences.

from satu.lite import Interpreter  # In place of ai_edge_litert.interpreter, tflite_runtime.interpreter or tf.lite.
"""

from __future__ import annotations

import enum
import operator
import os
import types
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._error import Error
from ._model import compile_outline
from ._outline import Entry, Outline, StoredTensor
from ._session import Session
from ._tensor import Tensor

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "experimental", "load_delegate"]

_Details = dict[str, Any]
_REPORTED_TYPES: dict[str, type] = {"string": np.bytes_, "resource": np.object_}


class OpResolverType(enum.Enum):
    """BUILTIN_REF chooses satu's reference backend, and the others its tuned one."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> NoReturn:
    """Raises the ValueError of a delegate that fails to load, so that a program's CPU fallback takes over."""
    raise ValueError(f"Failed to load delegate from {library}\nsatu does not run LiteRT's delegates")


experimental = types.SimpleNamespace(OpResolverType=OpResolverType, load_delegate=load_delegate)


class Interpreter:
    """Tensors are named by their index in the file. It belongs to one thread at a time.

    A wrong argument or file raises ValueError, and a model that cannot be planned or run RuntimeError.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Iterable[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: enum.Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        if bool(model_path) == bool(model_content):
            raise ValueError("give exactly one of `model_path` and `model_content`")
        if experimental_delegates:
            raise ValueError("satu does not run LiteRT's delegates: leave `experimental_delegates` out")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise ValueError(f"num_threads must be an int of at least 1, not {num_threads!r}")
        resolver = getattr(experimental_op_resolver_type, "name", None)  # LiteRT's own enum serves too.
        if resolver not in OpResolverType.__members__:
            raise ValueError(f"unknown op resolver type {experimental_op_resolver_type!r}")

        self.experimental_compress_quantization_zero_points = experimental_compress_quantization_zero_points
        source = os.fsdecode(model_path) if model_path else bytes(memoryview(model_content or b""))
        self._threads = num_threads or 1
        self._backend = "reference" if resolver == "BUILTIN_REF" else "cpu"
        self._preserves = experimental_preserve_all_tensors
        try:
            self._outline = Outline(source)
        except Error as error:
            raise ValueError(str(error)) from error
        self._main = self._outline.entries[0].graph
        self._session: Session | None = None  # Made late, so that the details of any valid file can be read.
        self._selected = self._main
        self._ports: dict[int, dict[int, Tensor]] = {}  # The session's tensors, by graph and index.
        self._preserved: dict[tuple[int, int], NDArray[Any]] = {}
        self._resized: dict[int, set[int]] = {}  # For each allocated graph, the tensors resized since.
        self._views: weakref.WeakSet[_View] = weakref.WeakSet()

    # ---- Details ----

    def get_input_details(self) -> list[_Details]:
        return [self._get_tensor_details(index, self._main) for index in self._outline.graphs[self._main].inputs]

    def get_output_details(self) -> list[_Details]:
        return [self._get_tensor_details(index, self._main) for index in self._outline.graphs[self._main].outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[_Details]:
        graph = self._graph(subgraph_index)
        return [self._get_tensor_details(index, graph) for index in range(self._outline.graphs[graph].tensor_count)]

    def num_subgraphs(self) -> int:
        return len(self._outline.graphs)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        signatures = self._get_full_signature_list()
        return {key: {side: list(names) for side, names in sides.items()} for key, sides in signatures.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key can be left out when the model has one signature."""
        keys = list(self._get_full_signature_list())
        if signature_key is None and len(keys) != 1:
            raise ValueError(f"the signature key can be left out only if the model has 1 signature; it has {keys}")
        return SignatureRunner(self, keys[0] if signature_key is None else signature_key)

    # ---- Running ----

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        """Call `allocate_tensors` next. With `strict`, only the dimensions that the model leaves open may change."""
        self._refuse_views()
        shape = np.array(tensor_size, np.int32)
        if shape.ndim != 1:
            raise ValueError(f"a shape is a list of sizes, not an array of {shape.ndim} dimensions")
        self._resize(self._main, operator.index(input_index), tuple(shape.tolist()), strict)

    def allocate_tensors(self) -> None:
        """Plans for the inputs' shapes. After a resize it also resets the variable tensors."""
        self._refuse_views()
        self._allocate(self._main)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies an array of exactly the tensor's type and shape."""
        self._write(self._main, tensor_index, value)

    def invoke(self) -> None:
        self._refuse_views()
        self._invoke(self._main)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy of an input, an output, a variable or a constant; of others if all tensors are preserved."""
        return self._read(self._graph(subgraph_index), tensor_index)

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of the tensor's memory. Drop the view before running or resizing."""
        return lambda: self._view(tensor_index)

    def reset_all_variables(self) -> None:
        """Resets the main graph's variable tensors. As in LiteRT, resource variables keep their values."""
        self._reset_variables(self._main)

    # ---- LiteRT's private names that its own tools and many programs call ----

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        named = {entry.signature: entry for entry in reversed(self._outline.entries) if entry.signature is not None}
        return {key: self._signature_sides(named[key]) for key in sorted(named)}

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int) -> _Details:
        index = int(tensor_index)
        stored = self._stored(subgraph_index, index)
        shape = self._shape(subgraph_index, index)
        scales = np.array([] if stored.scale is None else stored.scale, np.float32, ndmin=1)
        zero_points = np.array([] if stored.zero_point is None else stored.zero_point, np.int32, ndmin=1)
        if self.experimental_compress_quantization_zero_points and len(set(zero_points.tolist())) == 1:
            zero_points = zero_points[:1]
        return {
            "name": stored.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(stored.open_shape if -1 in stored.open_shape else shape, np.int32),
            "dtype": _REPORTED_TYPES.get(stored._type) or _element_type(stored).type,
            "quantization": (stored.scale, stored.zero_point) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zero_points,
                "quantized_dimension": stored.scale_axis or 0,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def _get_ops_details(self) -> list[_Details]:
        def types_of(indices: tuple[int, ...]) -> list[type]:
            return [self._get_tensor_details(index, self._main)["dtype"] for index in indices if index >= 0]

        return [
            {
                "index": op.position,
                "op_name": op.name,
                "inputs": np.array(op.inputs, np.int32),
                "outputs": np.array(op.outputs, np.int32),
                "operand_types": types_of(op.inputs),
                "result_types": types_of(op.outputs),
            }
            for op in self._outline.operators(self._main)
        ]

    # ---- The same steps for any graph ----

    def _signature_sides(self, entry: Entry) -> dict[str, dict[str, int]]:
        def by_name(aliases: tuple[str | None, ...], indices: tuple[int, ...]) -> dict[str, int]:
            return dict(sorted((name, index) for name, index in zip(aliases, indices, strict=True) if name is not None))

        graph = self._outline.graphs[entry.graph]
        return {
            "inputs": by_name(entry.input_aliases, graph.inputs),
            "outputs": by_name(entry.output_aliases, graph.outputs),
        }

    def _graph(self, subgraph_index: int) -> int:
        if not 0 <= subgraph_index < self.num_subgraphs():
            raise ValueError(f"there is no subgraph {subgraph_index}: the model has {self.num_subgraphs()}")
        return subgraph_index or self._main

    def _stored(self, graph: int, index: int) -> StoredTensor:
        try:
            return self._outline.tensor(graph, index)
        except IndexError as error:
            raise ValueError(str(error)) from error

    def _shape(self, graph: int, index: int) -> tuple[int, ...]:
        if (graph, index) in self._preserved:
            return self._preserved[graph, index].shape
        live = self._ports.get(graph, {}).get(index)
        shape = live.shape if live else None
        return self._outline.tensor(graph, index).stored_shape if shape is None else shape

    def _select(self, graph: int) -> Session:
        """Signatures of one graph share their tensors, so the graph's first entry stands for them all."""
        if self._session is not None and graph == self._selected:
            return self._session
        try:
            if self._session is None:
                self._session = self._start_session()
            self._session.select(next(entry.signature for entry in self._outline.entries if entry.graph == graph))
        except Error as error:
            raise RuntimeError(str(error)) from error
        self._selected = graph
        if graph not in self._ports:
            self._ports[graph] = self._list_ports(self._session, graph)
        return self._session

    def _start_session(self) -> Session:
        return compile_outline(self._outline, self._threads, self._backend).session()

    def _list_ports(self, session: Session, graph: int) -> dict[int, Tensor]:
        outline = self._outline.graphs[graph]
        state = session.state
        slots = [self._outline.tensor(graph, index).state for index in range(outline.tensor_count) if state]
        ports = dict(zip(outline.outputs, session.outputs, strict=True))
        ports.update({index: state[slot] for index, slot in enumerate(slots) if slot is not None})
        return ports | dict(zip(outline.inputs, session.inputs, strict=True))

    def _resize(self, graph: int, index: int, shape: tuple[int, ...], strict: bool) -> None:
        self._select(graph)
        tensor = self._ports[graph].get(index)
        if tensor is None:
            raise RuntimeError(f"tensor {index} is not an input")
        allowed = self._outline.tensor(graph, index).open_shape
        if strict and (
            len(allowed) != len(shape) or any(a not in (-1, b) for a, b in zip(allowed, shape, strict=True))
        ):
            raise RuntimeError(f"a strict resize changes only the open dimensions of {list(allowed)}, not to {shape}")
        # Programs often resize their outputs as well. Planning gives those their shapes.
        is_output = index not in self._outline.graphs[graph].inputs and self._stored(graph, index).state is None
        if is_output or shape == tensor.shape:
            return
        try:
            tensor.resize(shape)
        except Error as error:
            raise RuntimeError(str(error)) from error
        if graph in self._resized:
            self._resized[graph].add(index)

    def _allocate(self, graph: int) -> None:
        session = self._select(graph)
        if self._is_ready(graph):
            return
        try:
            session.prepare()
        except Error as error:
            raise RuntimeError(str(error)) from error
        if graph in self._resized:
            self._reset_variables(graph)
        self._preserved.clear()
        self._resized[graph] = set()

    def _is_ready(self, graph: int) -> bool:
        return graph in self._resized and not self._resized[graph]

    def _invoke(self, graph: int) -> None:
        if not self._is_ready(graph):
            raise RuntimeError("the model is not ready: call allocate_tensors() first")
        session = self._select(graph)
        try:
            if not self._preserves:
                return session.invoke()
            self._preserved.clear()
            with session.watch(all=True) as watch:
                session.invoke()
        except Error as error:
            raise RuntimeError(str(error)) from error
        made: dict[tuple[int, int], list[NDArray[Any]]] = {}
        for seen in watch:
            if seen.index not in self._ports.get(seen.subgraph, ()):
                made.setdefault((seen.subgraph, seen.index), []).append(seen.array)
        for key, arrays in made.items():
            # The graph itself makes a tensor again only for another sample of a batch.
            stacks = key[0] == graph and arrays[0].ndim > 0 and len({array.shape for array in arrays}) == 1
            self._preserved[key] = np.concatenate(arrays) if stacks and len(arrays) > 1 else arrays[-1]

    def _reset_variables(self, graph: int) -> None:
        for index, tensor in self._ports.get(graph, {}).items():
            if (slot := self._outline.tensor(graph, index).state) is not None:
                zero = tensor.zero_point if tensor.dtype == np.int8 and isinstance(tensor.zero_point, int) else 0
                tensor.write(np.full(tensor.shape or (), zero, tensor.dtype))
                self._select(graph).spread_state(slot)

    def _find(self, graph: int, index: int) -> Tensor:
        """The tensor that holds this one's value now."""
        allocated = graph in self._resized and index not in self._resized[graph]
        tensor = self._ports[graph].get(index) if allocated else None
        if tensor is not None:
            return tensor
        stored = self._stored(graph, index)
        if stored.constant:
            return stored
        if not allocated:
            raise ValueError(f"tensor {index} is unallocated: call allocate_tensors() first")
        if self._preserved:
            raise ValueError(f"tensor {index} has no value: it is unused, or was folded away when the model was loaded")
        raise ValueError(
            f"tensor {index} is an intermediate one: it can only be read, after a run, "
            "and with experimental_preserve_all_tensors=True"
        )

    def _write(self, graph: int, index: int, value: ArrayLike) -> None:
        tensor, array = self._find(graph, index), np.asarray(value)
        if isinstance(tensor, StoredTensor):
            raise ValueError(f"Cannot set tensor {index}: it is a constant")
        expected = _element_type(tensor)
        if array.dtype.type != expected.type and not (expected.kind == "O" and array.dtype.kind in "SU"):
            raise ValueError(f"Cannot set tensor {index} ({tensor.name}): it takes {tensor._type}, not {array.dtype}")
        if array.shape != tensor.shape:
            raise ValueError(f"Cannot set tensor {index}: Dimension mismatch. Got {array.shape}, not {tensor.shape}")
        try:
            tensor.write(array)
        except Error as error:
            raise ValueError(str(error)) from error

    def _read(self, graph: int, index: int) -> Any:
        if (graph, index) in self._preserved:
            array = self._preserved[graph, index].copy()
        else:
            tensor = self._find(graph, index)
            try:
                array = tensor.read()
            except Error as error:
                raise ValueError(str(error)) from error
            if tensor._type == "bfloat16":
                array = array.view(_element_type(tensor))
        return array if array.ndim or array.dtype == object else array[()]

    def _view(self, index: int) -> NDArray[Any]:
        if (self._main, index) in self._preserved:
            return self._preserved[self._main, index].view()
        tensor = self._find(self._main, index)
        if tensor._packed or tensor.shape is None:
            raise ValueError(f"tensor {index} has no view: it holds strings or 4-bit numbers, or has no value yet")
        view = _View(tensor)
        if not isinstance(tensor, StoredTensor):
            self._views.add(view)
        return np.asarray(view).view(_element_type(tensor))

    def _refuse_views(self) -> None:
        if self._views:
            raise RuntimeError(
                "There is at least 1 reference to internal data: an array from tensor()() is still alive, "
                "and its memory may move. Keep only the function that tensor() returns."
            )


class SignatureRunner:
    """Made by `Interpreter.get_signature_runner`. All of an interpreter's runners share its state."""

    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        signatures = interpreter._get_full_signature_list()
        if signature_key not in signatures:
            raise ValueError(f"Invalid signature_key {signature_key!r}: the model has {list(signatures)}")
        self._interpreter = interpreter
        self._graph = next(entry.graph for entry in interpreter._outline.entries if entry.signature == signature_key)
        self._inputs = signatures[signature_key]["inputs"]
        self._outputs = signatures[signature_key]["outputs"]

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Any]:
        """Takes every input by name, resizes to their shapes, runs, and returns every output by name."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes the inputs {list(self._inputs)}, not {list(inputs)}")
        interpreter = self._interpreter
        interpreter._refuse_views()
        arrays = {self._inputs[name]: np.asarray(value) for name, value in inputs.items()}
        for index, array in arrays.items():
            interpreter._resize(self._graph, index, array.shape, strict=False)
        interpreter._allocate(self._graph)
        for index, array in arrays.items():
            interpreter._write(self._graph, index, array)
        interpreter._invoke(self._graph)
        return {name: interpreter._read(self._graph, index) for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, _Details]:
        return {name: self._interpreter._get_tensor_details(i, self._graph) for name, i in self._inputs.items()}

    def get_output_details(self) -> dict[str, _Details]:
        return {name: self._interpreter._get_tensor_details(i, self._graph) for name, i in self._outputs.items()}


class _View:
    """The base of an array that lies in a tensor's memory. It keeps that memory's owner alive."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "shape": tensor.shape,
            "typestr": tensor.dtype.str,
            "data": (_native.tensor_address(tensor._handle), isinstance(tensor, StoredTensor)),
        }


def _element_type(tensor: Tensor) -> np.dtype[Any]:
    if tensor._type != "bfloat16":
        return tensor.dtype
    import ml_dtypes  # As in LiteRT, whose users of this type therefore have it.

    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype
