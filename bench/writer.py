"""Writes a .tflite file of one graph, with LiteRT's schema and not with satu."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from bench.cases import Array

VERSIONS = {"BROADCAST_TO": 2}  # Where LiteRT has no version 1.


class Writer:
    """Tensors are numbers, in the order in which they are made."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self._buffers = [schema.BufferT()]
        self._operators: list[Any] = []
        self._codes: dict[str, int] = {}

    def tensor(
        self, shape: Sequence[int], dtype: Any = np.float32, scales: Any = None, zero_point: int = 0, axis: int = 0
    ) -> int:
        tensor = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, np.dtype(dtype).name.upper()))
        tensor.name = f"t{len(self.tensors)}"  # onert crashes on a tensor without one.
        if scales is not None:
            scales = np.atleast_1d(scales)
            tensor.quantization = schema.QuantizationParametersT(
                scale=list(scales), zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
            )
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, array: Array, scales: Any = None, zero_point: int = 0, axis: int = 0) -> int:
        index = self.tensor(array.shape, array.dtype, scales, zero_point, axis)
        self.tensors[index].buffer = len(self._buffers)
        self._buffers.append(schema.BufferT(array.ravel().view(np.uint8)))
        return index

    def operator(self, name: str, inputs: Sequence[int], outputs: Sequence[int], options: Any = None) -> Any:
        """The options are a table of the schema, or a dictionary for a custom operator."""
        operator = schema.OperatorT(self._codes.setdefault(name, len(self._codes)), list(inputs), list(outputs))
        if isinstance(options, dict):
            operator.customOptions = list(flexbuffers.Dumps(options))
        elif options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self._operators.append(operator)
        return operator

    def to_bytes(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        graph = schema.SubGraphT(self.tensors, list(inputs), list(outputs), self._operators)
        model = schema.ModelT(3, list(map(operator_code, self._codes)), [graph], buffers=self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def operator_code(name: str) -> Any:
    number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    custom_name = name if number == schema.BuiltinOperator.CUSTOM else None
    return schema.OperatorCodeT(min(number, 127), custom_name, VERSIONS.get(name, 1), number)
