"""Sessions: one user's shapes, memory and state for a model."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NoReturn

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import position_of
from ._error import Error
from ._profile import StepProfile, profiling
from ._tensor import Tensor
from ._watch import Watch, watching

if TYPE_CHECKING:
    from ._model import Model

_DUMPS = ("trace", "graph", "graph-dot", "steps", "steps-dot", "placement")  # In the order of satu_dump.
_WAIT_SLICE = 0.1  # Seconds between chances for signal handlers to run.


class Outputs(tuple[NDArray[Any], ...]):
    """A run's arrays in graph order. A signature's or a tensor's name also indexes them."""

    _positions: dict[str, int]

    def __getitem__(self, key: Any) -> Any:
        return tuple.__getitem__(self, self._positions[key] if isinstance(key, str) else key)


class Session:
    """Made by `Model.session`. State carries over from run to run. Threads that share one take turns.

    signature: the selected one, or None for the main graph. inputs, outputs: its tensors, in graph order.
    """

    def __init__(self, model: Model, handle: _native.SessionHandle, timeout: float | None = None) -> None:
        self._started = False
        self._timeout = timeout
        self._model = model  # It owns the custom operators' callbacks.
        self._handle = handle
        self._lock = threading.RLock()
        self.signature: str | None = None
        self._watcher: object = None  # The library borrows it.
        self._list_tensors()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a satu.Session cannot be pickled: pickle its Model, and `save()` for the state")

    def __del__(self) -> None:
        self._abandon()  # A run in the background may still need the callbacks.

    @property
    def timeout(self) -> float | None:
        """The seconds after which each run fails with `Status.TIMED_OUT`. It can be set."""
        return self._timeout

    @timeout.setter
    def timeout(self, seconds: float | None) -> None:
        with self._lock:
            _native.session_set_timeout(self._handle, checked_timeout(seconds))
            self._timeout = seconds

    @property
    def state(self) -> tuple[Tensor, ...]:
        """Variables and recurrent cells."""
        with self._lock:
            return self._wrap(_native.session_state(self._handle))

    @property
    def arena_bytes(self) -> int:
        """The memory that it holds now for tensors, scratch and state, which is what `memory_limit` bounds."""
        with self._lock:
            return _native.session_arena_bytes(self._handle)

    def run(self, /, *arrays: ArrayLike, **named: ArrayLike) -> Outputs:
        """Takes every input, in graph order or by name, and returns fresh arrays. Another shape resizes an input."""
        return self._run(arrays, named, False)

    def run_floats(self, /, *arrays: ArrayLike, **named: ArrayLike) -> Outputs:
        """Like `run`, but quantized and float16 inputs and outputs cross as real values."""
        return self._run(arrays, named, True)

    def invoke(self) -> None:
        """Runs on the inputs that are in place, and copies nothing."""
        with self._lock:
            _native.session_run(self._handle)

    def prepare(self) -> None:
        """Plans for resized inputs now, so that the outputs have their shapes before a run."""
        with self._lock:
            _native.session_prepare(self._handle)

    def start(self, /, *arrays: ArrayLike, **named: ArrayLike) -> None:
        """Like `run`, but in the background. Until `wait` gives the result, the session takes no call but `cancel`."""
        with self._lock:
            self._write_inputs(arrays, named, False)
            _native.session_start(self._handle)
            self._started = True

    def wait(self, seconds: float | None = None) -> Outputs | None:
        """The outputs of the started run, or None if it has not ended in time. Ctrl-C cancels the run."""
        end = math.inf if seconds is None else time.monotonic() + seconds
        with self._lock:
            try:
                while not _native.session_wait(self._handle, max(min(end - time.monotonic(), _WAIT_SLICE), 0)):
                    if time.monotonic() >= end:
                        return None
            except BaseException:
                self._abandon()
                raise
            self._started = False
            return self._read_outputs(False)

    def cancel(self) -> None:
        """Makes a run in progress fail with `Status.CANCELLED`. Any thread may call it."""
        _native.session_cancel(self._handle)

    def watch(self, *tensors: str | int, all: bool | None = None) -> AbstractContextManager[Watch]:
        """Keeps copies of the tensors that runs make inside a `with` block. The results stay the same to the bit.

        tensors: names, or indices in the main graph. Default: every one.
        all: also see inside fused steps, through a second, unfused pass. Default: if tensors are given.
        """
        return watching(self, tensors, bool(tensors) if all is None else all)

    def profile(self) -> AbstractContextManager[list[StepProfile]]:
        """Times each step of the runs inside a `with` block. The list is filled when the block ends."""
        return profiling(self)

    def trace(self, on: bool = True) -> None:
        """Starts a new trace of later runs, for `dump("trace")`, or stops adding to it."""
        with self._lock:
            _native.session_trace(self._handle, on)

    def dump(self, what: str) -> str:
        """Text about the session.

        "trace": JSON for Perfetto. "graph": the model before compilation. "steps": what is planned. "graph-dot" and
        "steps-dot": those two for Graphviz. "placement": each operator's backend, and why.
        """
        with self._lock:
            return _native.session_dump(self._handle, position_of("dump", what, _DUMPS))

    def select(self, signature: str | None) -> None:
        """Chooses the entry point; None is the main graph. All of them share the state."""
        with self._lock:
            _native.session_select(self._handle, signature)
            self.signature = signature
            self._list_tensors()

    def spread_state(self, index: int) -> None:
        """Gives all samples of a batch the value of `state[index]`, which is the first sample's."""
        with self._lock:
            _native.session_spread_state(self._handle, index)

    def reset(self) -> None:
        """Returns the state to that of a new session."""
        with self._lock:
            _native.session_reset(self._handle)

    def save(self) -> bytes:
        """Returns the state, for `restore` on any session of the same model."""
        with self._lock:
            return _native.session_save(self._handle)

    def restore(self, saved: bytes | bytearray | memoryview) -> None:
        """A failed restore changes nothing."""
        with self._lock:
            _native.session_restore(self._handle, bytes(memoryview(saved)))

    def _abandon(self) -> None:
        if self._started:
            self._started = False
            self.cancel()
            with contextlib.suppress(Error):
                _native.session_wait(self._handle, -1)

    def _wrap(self, handles: tuple[_native.TensorHandle, ...]) -> tuple[Tensor, ...]:
        return tuple(Tensor(handle, self._lock) for handle in handles)

    def _list_tensors(self) -> None:
        self.inputs = self._wrap(_native.session_inputs(self._handle))
        self.outputs = self._wrap(_native.session_outputs(self._handle))
        self._input_positions = _positions_by_name(self.inputs)
        self._output_positions = _positions_by_name(self.outputs)

    def _run(self, arrays: tuple[ArrayLike, ...], named: dict[str, ArrayLike], floats: bool) -> Outputs:
        with self._lock:
            self._write_inputs(arrays, named, floats)
            _native.session_run(self._handle)
            return self._read_outputs(floats)

    def _write_inputs(self, arrays: tuple[ArrayLike, ...], named: dict[str, ArrayLike], floats: bool) -> None:
        if named or len(arrays) != len(self.inputs):
            arrays = self._in_graph_order(arrays, named)
        for position, tensor in enumerate(self.inputs):
            tensor._write(arrays[position], floats)

    def _read_outputs(self, floats: bool) -> Outputs:
        outputs = Outputs([tensor._read(floats) for tensor in self.outputs])
        outputs._positions = self._output_positions
        return outputs

    def _in_graph_order(self, arrays: tuple[ArrayLike, ...], named: dict[str, ArrayLike]) -> tuple[ArrayLike, ...]:
        if len(arrays) > len(self.inputs):
            raise Error(f"too many inputs: the model takes {len(self.inputs)}, not {len(arrays)}")
        given = dict(enumerate(arrays))
        for name, array in named.items():
            position = self._input_positions.get(name)
            if position is None:
                known = ", ".join(tensor._label for tensor in self.inputs) or "none"
                raise Error(f"the model has no input {name!r}; it has {known}")
            if position in given:
                raise Error(f"input {name!r} is given twice")
            given[position] = array
        if len(given) < len(self.inputs):
            missing = ", ".join(tensor._label for i, tensor in enumerate(self.inputs) if i not in given)
            raise Error(f"missing input: {missing}")
        return tuple(given[i] for i in range(len(self.inputs)))


def checked_timeout(seconds: float | None) -> float:
    if seconds is not None and not seconds > 0:
        raise Error(f"timeout must be above 0, not {seconds}")
    return seconds or 0


def _positions_by_name(tensors: tuple[Tensor, ...]) -> dict[str, int]:
    """A signature's name wins over a tensor's, and an earlier tensor over a later one."""
    last_first = list(enumerate(tensors))[::-1]
    names = {tensor.name: i for i, tensor in last_first}
    return names | {tensor.alias: i for i, tensor in last_first if tensor.alias is not None}
