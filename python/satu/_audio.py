"""Sound: a model over a whole recording, and front ends that make features of samples."""

from __future__ import annotations

from dataclasses import astuple
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Source, model_source
from ._error import Error
from ._metadata import SoundMetadata
from ._session import Session

_FRONT_ENDS = ("micro", "log-mel")  # In the order of satu_front_end_kind.


class SoundEvent(NamedTuple):
    """A stretch, in seconds, in which a class's score was above the threshold. `score` is the highest."""

    class_index: int
    label: str | None
    start: float
    end: float
    score: float


class Heard(NamedTuple):
    """What some samples led to: `scores` [results, classes], their `times` [results, 2], and the events that ended."""

    scores: NDArray[np.float32]
    times: NDArray[np.float64]
    events: tuple[SoundEvent, ...]


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not 0 < count < 2**31:
            raise Error(f"{name} must be a positive number below 2**31, not {count}")


class Listener:
    """Runs a session over a sound that comes in pieces, as `satu run MODEL SOUND` does.

    rate, channels: of the samples. model_rate: for a model that states none.
    hop: seconds between windows. Default: half a window, or a whole one if the model has state.
    output: the one whose scores are reported. Default: the first with labels.
    threshold, average: an event lasts while the mean of the last `average` scores is above the threshold. Default: the
        model's, else 0.3 and 1.
    """

    def __init__(
        self,
        session: Session,
        rate: int,
        channels: int = 1,
        *,
        model_rate: int | None = None,
        hop: float | None = None,
        output: int | None = None,
        threshold: float | None = None,
        average: int | None = None,
    ) -> None:
        _check_counts(rate=rate, channels=channels, model_rate=model_rate, average=average)
        metadata = session._model.metadata(session.signature)
        sound = (metadata.inputs[0].sound if metadata.inputs else None) or SoundMetadata()
        if output is None:
            output = next((i for i, port in enumerate(metadata.outputs) if port.labels), 0)
        threshold = 0.0 if threshold is None else threshold or float(np.finfo(float).tiny)
        self._lock, self._channels, self._output = session._lock, channels, output
        self._session = session  # It owns the custom operators' callbacks.
        with self._lock:
            self._handle = _native.listener_create(
                session._handle,
                astuple(sound),
                *(rate, channels, model_rate or 0),
                *(hop or 0.0, output, threshold, average or 0),
            )
        port = metadata.outputs[output]
        self.labels: tuple[str, ...] = port.labels or ((port.name,) if sound.average and port.name else ())

    def write(self, samples: ArrayLike) -> Heard:
        """Takes [frames] or [frames, channels]: floats from -1 to 1, or int16."""
        array = np.asarray(samples)
        if array.dtype.kind != "f" and array.dtype != np.int16:
            raise Error(f"samples are floats or int16, not {array.dtype}")
        if array.ndim not in (1, 2) or (*array.shape, 1)[1] != self._channels:
            raise Error(f"the samples have shape {array.shape}, which is not [frames, {self._channels}]")
        floats = np.ascontiguousarray(array / 32768 if array.dtype == np.int16 else array, np.float32)
        return self._hear(floats, len(floats))

    def end(self) -> Heard:
        """Ends the sound, which brings the last window and closes every event."""
        return self._hear(None, 0)

    def overall(self, output: int | None = None) -> NDArray[np.float32] | None:
        """Each class's score for all of the sound so far, or None before the first result."""
        with self._lock:
            scores = _native.listener_overall(self._handle, self._output if output is None else output)
        return None if scores is None else np.frombuffer(scores, np.float32).copy()

    def _hear(self, samples: NDArray[np.float32] | None, frames: int) -> Heard:
        rows, times, events = [], [], []
        with self._lock:
            _native.listener_write(self._handle, samples, frames)
            while result := _native.listener_next(self._handle):
                start, end, scores, ended = result
                events += [SoundEvent(index, self._label(index), *rest) for index, *rest in ended]
                if scores is not None:
                    rows.append(np.frombuffer(scores, np.float32))
                    times.append((start, end))
            overall = self.overall()
        classes = len(self.labels if overall is None else overall)
        table = np.array(rows, np.float32).reshape(len(rows), classes)
        return Heard(table, np.array(times, np.float64).reshape(-1, 2), tuple(events))

    def _label(self, index: int) -> str | None:
        return self.labels[index] if index < len(self.labels) else None


def add_front_end(
    path_or_bytes: Source,
    kind: Literal["micro", "log-mel"],
    step: float,
    *,
    length: float | None = None,
    rate: int = 16000,
    bands: int | None = None,
    lowest: float = 125,
    highest: float = 7500,
    stride: int | None = None,
    power: bool = False,
    offset: float | None = None,
) -> bytes:
    """A model that takes samples, from one that takes frames of features, as `satu convert --front-end` makes it.

    step, length: the seconds between frames, and under each. lowest, highest: the filters' range in hertz.
    stride: new frames for each result. power, offset: log-mel is log(offset + filters of magnitudes, or their squares).
    """
    if kind not in _FRONT_ENDS:
        raise Error(f"the front end is 'micro' or 'log-mel', not {kind!r}")
    _check_counts(rate=rate, bands=bands, stride=stride)
    source, is_path = model_source(path_or_bytes)
    settings = (step, length or 0, rate, bands or 0, lowest or -1, highest, stride or 0, power, offset or 0)
    return _native.add_front_end(source, is_path, _FRONT_ENDS.index(kind), *settings)
