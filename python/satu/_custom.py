"""Operators written in Python."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from . import _error, _native
from ._error import Error
from ._tensor import Tensor


@dataclass(frozen=True)
class CustomCall:
    """One use of a custom operator. Its tensors are valid during the callback; an absent input is None."""

    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: bytes
    state: bytearray = field(default_factory=bytearray)


@dataclass(frozen=True)
class CustomOp:
    """The operator that a model calls `name`.

    run(call) writes every output. infer(call) resizes them whenever input shapes change, and can read only constant
    inputs; without it they keep the shapes in the file. An exception in either becomes the cause of a `satu.Error`.

    Each use in each session has a `call.state` of `state_bytes`, a number or a function of the call that follows
    `infer`. It starts as zeros, and reset(call) may fill it before the first run and that after a reset.
    """

    name: str
    run: Callable[[CustomCall], object]
    infer: Callable[[CustomCall], object] | None = None
    state_bytes: int | Callable[[CustomCall], int] = 0
    reset: Callable[[CustomCall], object] | None = None


class _LentTensor(Tensor):
    """A tensor that allows only what its callback may do, since it lies in the middle of a planned arena."""

    def __init__(self, handle: _native.TensorHandle, *, resizable: bool = False, writable: bool = False) -> None:
        super().__init__(handle, nullcontext())
        self._resizable = resizable
        self._writable = writable
        self.written = False

    def _resize(self, shape: tuple[int, ...]) -> None:
        if not self._resizable:
            raise Error(f"tensor {self._label} has shape {self.shape}, not {shape}; only `infer` resizes outputs")
        super()._resize(shape)

    def _write(self, value: ArrayLike, floats: bool) -> None:
        if not self._writable:
            raise Error(f"tensor {self._label} cannot be written; only `run` writes outputs")
        super()._write(value, floats)
        self.written = True


def native_entry(op: CustomOp) -> _native.CustomEntry:
    def infer(call: CustomCall) -> None:
        if op.infer:
            op.infer(call)
        call.state[:] = bytes(op.state_bytes(call) if callable(op.state_bytes) else op.state_bytes)

    inferring = _callback(infer, "infer") if op.infer or op.state_bytes else None
    resetting = _callback(op.reset or (lambda _: None), "reset") if op.state_bytes else None
    return op.name, _callback(op.run, "run"), inferring, resetting


def _callback(function: Callable[[CustomCall], object], stage: str) -> _native.Callback:
    def call(
        input_handles: tuple[_native.TensorHandle | None, ...],
        output_handles: tuple[_native.TensorHandle, ...],
        options: bytes,
        state: bytearray,
    ) -> str | None:
        size = len(state)
        try:
            inputs = tuple(None if handle is None else _LentTensor(handle) for handle in input_handles)
            outputs = tuple(_LentTensor(h, resizable=stage == "infer", writable=stage == "run") for h in output_handles)
            function(CustomCall(inputs, outputs, options, state))
        except BaseException as exception:
            return _error.hold(exception)
        if stage != "infer" and len(state) != size:
            return f"`{stage}` changed the size of the state from {size} to {len(state)} bytes"
        unwritten = [i for i, output in enumerate(outputs) if stage == "run" and not output.written]
        return f"`run` did not write output {unwritten[0]}" if unwritten else None

    return call
