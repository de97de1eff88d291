"""Training."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import position_of
from ._error import Error, Status
from ._export import ExportSizes
from ._image import _choice, _three
from ._metadata import Fit, Layout
from ._tensor import Tensor

# In the order of train.h's enums.
_LOSSES = (
    "auto",
    "mean_squared_error",
    "mean_absolute_error",
    "binary_cross_entropy",
    "categorical_cross_entropy",
    "sparse_cross_entropy",
)
_REDUCTIONS = ("mean", "sum")
_OPTIMIZERS = ("adam", "sgd", "none")
_PHASES = ("features", "training", "validation")

_Path: TypeAlias = str | os.PathLike[str]
# One array, or a tuple of them for a model with several inputs or outputs.
_Data: TypeAlias = ArrayLike | tuple[ArrayLike, ...]


class Metrics(NamedTuple):
    """With several outputs, the sum of their losses and the mean of their accuracies."""

    loss: float
    accuracy: float


class Epoch(NamedTuple):
    """Means over an epoch's samples. The validation figures are NaN without validation data."""

    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float


class Trainer:
    """Trains a .tflite or .circle model. A setting left out is the file's CIRCLE_TRAINING one, or else the default.

    loss: "mean_squared_error", "mean_absolute_error", "binary_cross_entropy", "categorical_cross_entropy",
        "sparse_cross_entropy", or "auto" for one that suits the last operator.
    optimizer: "adam", "sgd", or "none" to compute `gradients` and change nothing.
    layers: how many layers from the end learn, or a list of name patterns and operator indices. Default: all.
    new_head: labels for which to replace the classifier. By default only the new layer then learns.
    input_shapes: the shape of a sample for each input, where the file leaves sizes open.
    """

    def __init__(
        self,
        path_or_bytes: _Path | bytes | bytearray | memoryview,
        *,
        batch_size: int | None = None,
        loss: str | None = None,
        reduction: str | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        momentum: float = 0,
        beta1: float | None = None,
        beta2: float | None = None,
        epsilon: float | None = None,
        layers: int | Sequence[str | int] | None = None,
        new_head: Sequence[str] | None = None,
        input_shapes: Sequence[Sequence[int]] = (),
        threads: int = 1,
        backends: str | Sequence[str] | None = None,
        isa: str | None = None,
    ) -> None:
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        source = os.fsencode(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else bytes(path_or_bytes)
        order = backends if backends is None or isinstance(backends, str) else ",".join(backends)
        self._handle = _native.trainer_open(source, is_path, order, isa)
        self._lock = threading.RLock()
        if new_head is not None:
            _native.trainer_replace_head(self._handle, tuple(label.encode() for label in new_head))
        for index, shape in enumerate(input_shapes):
            _native.trainer_shape_input(self._handle, index, np.array([1, *shape], np.int64).tobytes())

        given = {
            "batch_size": batch_size,
            "threads": threads,
            "loss": _number_of("loss", loss, _LOSSES),
            "reduction": _number_of("reduction", reduction, _REDUCTIONS),
            "optimizer": _number_of("optimizer", optimizer, _OPTIMIZERS),
            "learning_rate": learning_rate,
            "momentum": momentum,
            "beta1": beta1,
            "beta2": beta2,
            "epsilon": epsilon,
        }
        for name in ("batch_size", "threads", "learning_rate", "beta1", "beta2", "epsilon"):
            if given[name] == 0:  # In C, zero asks for the default.
                raise Error(f"{name} must be positive")
        stored, operators = _native.trainer_options(self._handle, True) or ((0,) * len(given), b"")
        settings = tuple(old if new is None else new for old, new in zip(stored, given.values(), strict=True))
        _native.trainer_prepare(self._handle, settings, *_selection(layers, operators))

        settings, _ = self._options()
        self.batch_size, self.loss = int(settings[0]), _LOSSES[int(settings[2])]
        self._sums = _REDUCTIONS[int(settings[3])] == "sum"
        self._loss_was_chosen = loss not in (None, "auto") or bool(stored[2])
        self._inputs, self._targets, self._outputs, self._weights, self._gradients = (
            [Tensor(handle, self._lock) for handle in _native.trainer_tensors(self._handle, kind)] for kind in range(5)
        )
        self.weight_names = [tensor.name for tensor in self._weights]

    @property
    def learning_rate(self) -> float:
        return self._options()[0][5]

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        with self._lock:
            _native.trainer_set_rate(self._handle, rate)

    @property
    def steps(self) -> int:
        return self._status()[0]

    @property
    def memory(self) -> dict[str, int]:
        """The bytes that a step needs."""
        return dict(zip(("total", "weights", "optimizer", "tensors"), self._status()[1], strict=True))

    @property
    def history(self) -> list[Epoch]:
        return [Epoch(*figures) for figures in self._status()[2]]

    @property
    def weights(self) -> list[NDArray[np.float32]]:
        """Copies of the trainable weights, in the order of `weight_names`. Assign a list to change them."""
        return [tensor.read() for tensor in self._weights]

    @weights.setter
    def weights(self, arrays: Sequence[ArrayLike]) -> None:
        values = [np.asarray(array, np.float32) for array in arrays]
        shapes = [tensor.shape for tensor in self._weights]
        if [value.shape for value in values] != shapes:
            raise Error(f"the weights have the shapes {shapes}")
        with self._lock:
            for tensor, value in zip(self._weights, values, strict=True):
                tensor.write(value)

    @property
    def gradients(self) -> list[NDArray[np.float32]]:
        """Those of the last step, if the optimizer is "none"."""
        if self._weights and not self._gradients:
            raise Error('gradients are kept only with the optimizer "none"')
        return [tensor.read() for tensor in self._gradients]

    def step(self, x: _Data, y: _Data) -> Metrics:
        """Learns from one batch, which may be short. Returns the figures from before the update."""
        arrays = self._checked(x, y)
        if len(arrays[0]) > self.batch_size:
            raise Error(f"a batch holds {self.batch_size} samples, not {len(arrays[0])}")
        with self._lock:
            return self._run(arrays, True)

    def evaluate(self, x: _Data, y: _Data) -> Metrics:
        """The means over any number of samples."""
        arrays, loss, accuracy = self._checked(x, y), 0.0, 0.0
        with self._lock:
            for batch in self._batches(arrays):
                figures = self._run(batch, False)
                loss += figures.loss * (1 if self._sums else len(batch[0]))
                accuracy += figures.accuracy * len(batch[0])
        return Metrics(loss / len(arrays[0]), accuracy / len(arrays[0]))

    def predict(self, x: _Data) -> list[NDArray[np.float32]]:
        """The model's outputs for any number of samples, with the weights as they are now."""
        parts = []
        with self._lock:
            blanks = [np.zeros(_shape(tensor), tensor.dtype) for tensor in self._targets]
            for batch in self._batches(self._checked(x, None)):
                self._run(batch + [blank[: len(batch[0])] for blank in blanks], False)
                parts.append([tensor.read()[: len(batch[0])] for tensor in self._outputs])
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    def fit(
        self,
        x: _Data,
        y: _Data,
        epochs: int = 1,
        *,
        validation: tuple[_Data, _Data] | None = None,
        shuffle: bool = True,
        seed: int = 0,
        cache_features: bool = False,
        cache_bytes: int | None = None,
        checkpoint: _Path | None = None,
        checkpoint_seconds: float = 60,
        restart: bool = False,
        progress: Callable[[str, int, int], bool | None] | None = None,
    ) -> list[Epoch]:
        """Trains until `epochs` are done in all, from where the trainer stands, and returns `history`.

        cache_features: run the frozen front of the network only once for each sample, or for as many as fit in
            `cache_bytes`.
        checkpoint: saved after each epoch, every `checkpoint_seconds`, and on a stop such as KeyboardInterrupt.
            If the file is from another run, `restore` it first. One that did just these `epochs`, or with `restart`
            any, is kept as PATH.previous instead.
        progress: called after each batch with the phase, and its samples done and in all. False stops the training.
        """
        if epochs < 1:
            raise Error(f"epochs must be at least 1, not {epochs}")
        if cache_bytes is not None and cache_bytes < 1:
            raise Error(f"cache_bytes must be at least 1, not {cache_bytes}")
        arrays = self._checked(x, y) + (self._checked(*validation) if validation else [])
        callback = (lambda phase, done, total: progress(_PHASES[phase], done, total)) if progress else None
        path = None if checkpoint is None else os.fsencode(checkpoint)
        with self._lock:
            _native.trainer_fit(
                self._handle,
                tuple(arrays),
                callback,
                epochs,
                seed,
                not shuffle,
                cache_features,
                path,
                checkpoint_seconds,
                cache_bytes or 0,
                restart,
            )
            return self.history

    def save(self, path: _Path) -> None:
        """Writes a checkpoint: the weights, the optimizer's state and the progress."""
        with self._lock:
            _native.trainer_checkpoint(self._handle, os.fsencode(path), False)

    def restore(self, path: _Path) -> None:
        """Reads a checkpoint of the same model, trainable layers and kind of optimizer."""
        with self._lock:
            _native.trainer_checkpoint(self._handle, os.fsencode(path), True)

    def describe_input(
        self,
        input: int = 0,
        *,
        mean: float | Sequence[float] = 0,
        std: float | Sequence[float],
        fit: Fit = "stretch",
        layout: Layout = "from_shape",
        bgr: bool = False,
        bars: int | Sequence[int] = 0,
    ) -> None:
        """States how pictures became an input's samples, in the terms of `write_image`.

        `export` records it in the model's metadata, so that whoever runs the model prepares pictures alike.
        """
        colour = _three("bars", bars)
        if not all(_three("std", std)) or not all(value in range(256) for value in colour):
            raise Error(f"std cannot be 0, and bars are pixels from 0 to 255, but they are {std} and {bars}")
        numbers = _three("mean", mean), _three("std", std)
        choices = _choice("fit", fit), _choice("layout", layout)
        with self._lock:
            _native.trainer_describe_input(self._handle, input, *numbers, *choices, bgr, tuple(map(int, colour)))

    def export(self, path: _Path, *, settings: bool = False) -> None:
        """Writes the trained model in the format that came in. `settings` adds CIRCLE_TRAINING metadata.

        A package stays a package, unless the path ends in .tflite or .circle.
        """
        with self._lock:
            _native.trainer_export(self._handle, os.fsencode(path), settings)

    def export_c(self, folder: _Path, name: str = "model") -> ExportSizes:
        """Writes a training step as a folder of C, which starts from the present weights."""
        with self._lock:
            return ExportSizes(*_native.export_c(self._handle, os.fsencode(folder), name, None, ()))

    def import_state(self, state: bytes | bytearray | memoryview) -> int:
        """Takes the weights and moments that the firmware of `export_c` has stored, and returns their format's version.

        State of another model, other layers or another kind of optimizer is refused. Version 1 is known by its size.
        """
        with self._lock:
            return _native.import_state(self._handle, bytes(memoryview(state)))

    def _options(self) -> tuple[tuple[float, ...], bytes]:
        with self._lock:
            options = _native.trainer_options(self._handle, False)
        assert options is not None
        return options

    def _status(self) -> tuple[int, tuple[int, ...], list[tuple[float, float, float, float]]]:
        with self._lock:
            return _native.trainer_status(self._handle)

    def _batches(self, arrays: list[NDArray[Any]]) -> list[list[NDArray[Any]]]:
        return [[array[i : i + self.batch_size] for array in arrays] for i in range(0, len(arrays[0]), self.batch_size)]

    def _run(self, arrays: list[NDArray[Any]], learns: bool) -> Metrics:
        count = len(arrays[0])
        for tensor, array in zip(self._inputs + self._targets, arrays, strict=True):
            if array.dtype != tensor.dtype:
                array = (array[..., None] == np.arange(_shape(tensor)[-1])).astype(np.float32)
            if count < self.batch_size:
                array = np.resize(array, (self.batch_size, *array.shape[1:]))
            _native.tensor_write(tensor._handle, array, False)
        return Metrics(*_native.trainer_run(self._handle, count, learns))

    def _checked(self, x: _Data, y: _Data | None) -> list[NDArray[Any]]:
        """Contiguous arrays of the tensors' types and shapes, except that classes stay int32 for a dense target."""
        arrays = [
            _as_samples(array, tensor.dtype, _shape(tensor)[1:], f"input {i}")
            for i, (tensor, array) in enumerate(_paired(self._inputs, x, "inputs"))
        ]
        if y is not None:
            arrays += [self._as_targets(array, i) for i, (_, array) in enumerate(_paired(self._targets, y, "outputs"))]
        counts = [len(array) for array in arrays]
        if min(counts) != max(counts) or counts[0] == 0:
            raise Error(f"every array needs the same number of samples, and at least one, but they have {counts}")
        return arrays

    def _as_targets(self, array: NDArray[Any], index: int) -> NDArray[Any]:
        shape, what = _shape(self._outputs[index])[1:], f"target {index}"
        classes, sparse = shape[-1] if shape else 1, self._targets[index].dtype == np.int32
        if not sparse and (array.dtype.kind not in "iu" or classes == 1 or _same_layout(array.shape[1:], shape)):
            return _as_samples(
                array.astype(np.float32) if array.dtype.kind in "biu" else array, np.float32, shape, what
            )
        if array.dtype.kind not in "iu":
            raise Error(f"{what} takes class numbers, not {array.dtype.name}")
        if self.loss == "mean_squared_error" and not self._loss_was_chosen:
            raise Error(f'{what} holds classes, but no SOFTMAX ends the model: choose loss="sparse_cross_entropy"')
        if array.size and not 0 <= array.min() <= array.max() < classes:
            wrong = array.min() if array.min() < 0 else array.max()
            raise Error(f"{what} has class {wrong}, but the model has the classes 0 to {classes - 1}", Status.BAD_DATA)
        return _as_samples(array.astype(np.int32), np.int32, shape[:-1], what)


def _number_of(kind: str, name: str | None, names: tuple[str, ...]) -> int | None:
    return None if name is None else position_of(kind, name, names)


def _selection(layers: int | Sequence[str | int] | None, stored: bytes) -> tuple[int, tuple[bytes, ...], bytes | None]:
    """The count of last layers, the name patterns and the operator indices."""
    if layers is None:
        return 0, (), stored or None
    if isinstance(layers, int | np.integer):
        return (int(layers), (), None) if layers else (0, (), b"")
    items = [layers] if isinstance(layers, str) else list(layers)
    indices = np.array([item for item in items if not isinstance(item, str)], np.int32)
    return 0, tuple(item.encode() for item in items if isinstance(item, str)), indices.tobytes()


def _shape(tensor: Tensor) -> tuple[int, ...]:
    return tensor.shape or ()


def _paired(tensors: list[Tensor], data: _Data, what: str) -> list[tuple[Tensor, NDArray[Any]]]:
    several = isinstance(data, tuple) or (isinstance(data, list) and len(tensors) > 1)
    arrays = [np.asarray(item) for item in data] if several else [np.asarray(data)]  # type: ignore[union-attr]
    if len(arrays) != len(tensors):
        raise Error(f"the model has {len(tensors)} {what}, but {len(arrays)} arrays were given for them")
    return list(zip(tensors, arrays, strict=True))


def _same_layout(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    return a == b or [size for size in a if size != 1] == [size for size in b if size != 1]


def _as_samples(array: NDArray[Any], wanted: Any, shape: tuple[int, ...], what: str) -> NDArray[Any]:
    dtype = np.dtype(wanted)
    if array.ndim == 0 or not _same_layout(array.shape[1:], shape):
        raise Error(f"the data has the shape {list(array.shape)}, but {what} takes samples of {list(shape)}")
    if array.dtype != dtype:
        indices = array.dtype.kind == dtype.kind == "i" and dtype.itemsize >= 4 and np.all(array == array.astype(dtype))
        if not (indices or array.dtype.kind == dtype.kind == "f" or array.dtype.name == dtype.name):
            raise Error(f"{what} takes {dtype.name}, not {array.dtype.name}")
    return np.ascontiguousarray(array, dtype).reshape(len(array), *shape)
