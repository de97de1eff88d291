"""ONNX Runtime's Python interface, for a program that changes one import.

    import satu.ort as onnxruntime

    session = onnxruntime.InferenceSession("model.onnx")
    (scores,) = session.run(None, {"x": picture})

Failures raise `satu.Error`.
"""

from __future__ import annotations

import enum
import mmap
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._error import Error
from ._model import load
from ._onnx_header import ModelMetadata, NodeArg, read_header

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
__version__: str = _native.version

_PROVIDER = "CPUExecutionProvider"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Only `intra_op_num_threads` has an effect, and 0 takes every core. The rest tune what satu does by itself."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass
class RunOptions:
    """They have no effect."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0


class InferenceSession:
    """A model with one session. Threads that share it take turns. Any list of providers runs on the processor."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        **ignored: Any,
    ) -> None:
        self._options = sess_options or SessionOptions()
        threads = self._options.intra_op_num_threads
        self._session = load(path_or_bytes).session(threads if threads > 0 else os.cpu_count() or 1)
        listed, self._outputs, self._metadata = read_header(_contents(path_or_bytes))
        names = {tensor.name for tensor in self._session.inputs}
        self._inputs = [arg for arg in listed if arg.name in names]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(self, providers: Sequence[Any] | None = None, provider_options: Any = None) -> None:
        pass

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or all of them. An array must have its input's type, and a list is converted to it."""
        known = [arg.name for arg in self._outputs]
        if unknown := [name for name in output_names or () if name not in known]:
            raise Error(f"the model has no output {unknown[0]!r}; it has {', '.join(map(repr, known))}")
        types = {tensor.name: tensor.dtype for tensor in self._session.inputs}
        arrays = {
            name: value if isinstance(value, np.ndarray) else np.asarray(value, types.get(name))
            for name, value in input_feed.items()
        }
        outputs = self._session.run(**arrays)
        return [outputs[known.index(name)] for name in output_names] if output_names else list(outputs)


def _contents(path_or_bytes: str | os.PathLike[str] | bytes) -> memoryview:
    if isinstance(path_or_bytes, str | os.PathLike):
        with open(path_or_bytes, "rb") as file:  # Only the pages with the header are read.
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    else:
        data = memoryview(path_or_bytes)
    if data[0] != 0x08:
        raise Error("satu.ort takes only ONNX models: open this one with satu.load")
    return data


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_all_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """satu logs nothing."""


def disable_telemetry_events() -> None:
    """satu sends nothing."""
