"""Models and thread pools."""

from __future__ import annotations

import io
import os
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import _native
from ._arguments import Backends, Placement, Source, backend_order, checked_threads, model_source, placement_rules
from ._custom import CustomOp, native_entry
from ._error import Error
from ._metadata import Metadata, read_metadata
from ._outline import Outline, until_none
from ._session import Session, checked_timeout


class Pool:
    """Worker threads for several sessions to share. `threads` counts the caller.

    Idle workers poll for `spin_microseconds` after a run (100 by default), then sleep.
    """

    def __init__(self, threads: int, spin_microseconds: int | None = None) -> None:
        spin = 0 if spin_microseconds is None else spin_microseconds or -1  # In C, zero asks for the default.
        self._handle = _native.pool_create(checked_threads(threads), spin)


class Model:
    """Made by `load`. It holds the weights, and any number of threads may use it.

    It pickles as its bytes and the arguments of `load`.

    isa: the kernel set in use. signatures: the names of its entry points.
    """

    def __init__(
        self,
        handle: _native.ModelHandle,
        custom_ops: tuple[_native.CustomEntry, ...],
        arguments: dict[str, Any],
    ) -> None:
        self._handle = handle
        self._arguments = arguments
        self._threads: int = arguments["threads"]
        self._custom_ops = custom_ops  # The library borrows them.
        self._metadata: dict[str | None, Metadata] = {}
        self.isa = _native.model_isa(handle)
        self.signatures = _native.model_signatures(handle)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (dict(until_none(lambda index: _native.model_file(self._handle, index))), self._arguments)

    def config(self, key: str) -> str | None:
        """A value from a package's configuration."""
        return _native.model_config(self._handle, key)

    def metadata(self, signature: str | None = None) -> Metadata:
        """Labels, normalisation, output roles and attached files, for a signature or the main graph."""
        if signature not in self._metadata:
            self._metadata[signature] = read_metadata(self._handle, signature)
        return self._metadata[signature]

    def session(
        self,
        threads: int | None = None,
        *,
        pool: Pool | None = None,
        signature: str | None = None,
        executor: str | None = None,
        memory_limit: int | None = None,
        timeout: float | None = None,
    ) -> Session:
        """A new session, on threads of its own or on a shared pool.

        executor: "linear" (the default), "dataflow", or "parallel" to overlap independent branches.
        memory_limit: the most bytes of tensors, scratch and state.
        timeout: the most seconds that a run, or the model's initializers, may take.
        """
        if threads is not None and pool is not None:
            raise Error("give a session threads or a pool, not both")
        if memory_limit is not None and memory_limit < 1:
            raise Error(f"memory_limit must be at least 1, not {memory_limit}")
        threads = self._threads if threads is None else checked_threads(threads)
        limits = min(memory_limit or 0, 2**63), checked_timeout(timeout)
        handle = _native.session_create(self._handle, threads, pool._handle if pool else None, executor, *limits)
        session = Session(self, handle, timeout)
        if signature is not None:
            session.select(signature)
        return session


def load(
    path_or_bytes: Source,
    threads: int = 1,
    backends: Backends = None,
    *,
    placement: Placement = None,
    isa: str | None = None,
    precision: str | None = None,
    custom_ops: Iterable[CustomOp] = (),
    allow_native_code: bool = False,
) -> Model:
    """Opens a .tflite, a .circle, an .onnx, an nnpackage, a bundle or a language model.

    threads: the default for its sessions.
    backends: an order of preference among "cpu", "reference" and plug-ins, by name or by path.
    placement: backends by operator index, (subgraph, index) or name, as in {7: "cpu", "CONV_2D": "opencl"}; or the
        same as text, "7=cpu,CONV_2D=opencl", in which "auto" places the rest by measured times.
    isa: a ceiling on the kernel set, such as "portable" or "avx2".
    precision: "bf16" lets float matrix products round their operands, and "f16" lets a plug-in use float16.
    allow_native_code: load the custom operator libraries that a package carries.
    """
    threads = checked_threads(threads)
    source, is_path = model_source(path_or_bytes)
    order = backend_order(backends)
    custom_ops, rules = tuple(custom_ops), placement_rules(placement)
    entries = tuple(native_entry(op) for op in custom_ops)
    handle = _native.model_open(source, is_path, order, isa, precision, entries, allow_native_code, rules)
    arguments = {
        "threads": threads,
        "backends": order,
        "placement": rules,
        "isa": isa,
        "precision": precision,
        "custom_ops": custom_ops,
        "allow_native_code": allow_native_code,
    }
    return Model(handle, entries, arguments)


def convert(path_or_bytes: Source, output: str | os.PathLike[str], *, channels_last: bool = False) -> None:
    """Writes a model or package as one .tflite or .circle file, by the extension of `output`.

    channels_last: an ONNX model's pictures then come in as [batch, height, width, channels].
    """
    _native.convert(*model_source(path_or_bytes), os.fsencode(output), channels_last)


def compile_outline(outline: Outline, threads: int, backends: str) -> Model:
    """A model of the very bytes that the outline was read from."""
    handle = _native.model_open(outline.handle, False, backends, None, None, (), False, None)
    return Model(handle, (), {"threads": threads, "backends": backends})


def _unpickle(files: dict[str, bytes], arguments: dict[str, Any]) -> Model:
    """One file has no name. A package's become a zip archive, and of any others the first is the model."""
    if "" in files:
        return load(files[""], **arguments)
    if "metadata/MANIFEST" in files:
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        return load(stream.getvalue(), **arguments)
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        return load(Path(folder, next(iter(files))), **arguments)
