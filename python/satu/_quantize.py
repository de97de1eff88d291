"""Quantizing a float model."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Source, checked_threads, model_source
from ._error import Error
from ._tensor import Tensor

Samples: TypeAlias = NDArray[Any] | Sequence[ArrayLike]
Columns: TypeAlias = dict[str, Any] | tuple[Any, ...]  # The samples of each input.


@dataclass(frozen=True)
class QuantizedLayer:
    """An operator with weights, a norm or an attention, with the element-wise operators that follow it.

    form: what it became. widened: for `max_loss`. noise: an estimate of what rounding adds to its own result.
    """

    name: str
    operator: str
    subgraph: int
    index: int
    form: str
    widened: bool
    noise: float


@dataclass(frozen=True)
class Quantized:
    """What quantizing cost. A figure that does not apply is None.

    loss: the root mean square of the differences from the float model's outputs, over that of those.
    agreement: the share of a classifier's choices that stay. divergence: of a language model's next token, in nats.
    layers: the noisiest first.
    """

    float_bytes: int
    bytes: int
    calibration_samples: int
    judged_samples: int
    held_out: bool
    float_seconds: float | None
    seconds: float | None
    loss: float | None
    cosine: float | None
    agreement: float | None
    divergence: float | None
    float_accuracy: float | None
    accuracy: float | None
    layers: tuple[QuantizedLayer, ...]


def _write_sample(columns: Columns, index: int, inputs: list[Tensor]) -> None:
    if len(columns) != len(inputs):
        raise Error(f"the model has {len(inputs)} inputs, and `x` has samples for {len(columns)}")
    for position, tensor in enumerate(inputs):
        if not isinstance(columns, dict):
            column = columns[position]
        elif (name := tensor.alias if tensor.alias in columns else tensor.name) in columns:
            column = columns[name]
        else:
            raise Error(f"`x` has no samples for the input {tensor.alias or tensor.name!r}")
        value = np.asarray(column[index])
        if value.dtype.kind == tensor.dtype.kind == "f":
            value = value.astype(tensor.dtype, copy=False)
        tensor.write(value[None] if value.ndim + 1 == len(tensor.shape or ()) else value)


def quantize(
    path_or_bytes: Source,
    output: str | os.PathLike[str],
    to: str = "int8",
    *,
    x: Samples | tuple[Samples, ...] | Mapping[str, Samples] | None = None,
    y: ArrayLike | None = None,
    text: str | None = None,
    max_loss: float | None = None,
    block: int | None = None,
    integer_io: bool = False,
    signature: str | None = None,
    threads: int = 1,
    progress: Callable[[str, int, int], object] | None = None,
) -> Quantized:
    """Writes a float model as a .tflite or .circle file of integers, or a language model's checkpoint as a package.

    to: "int8" or "16x8", which need samples; "dynamic" or "int4", which are more accurate with them; or "float16".
    x: the samples, with or without their batch axis. For several inputs, a tuple of those or a mapping by name.
    y: their class numbers, for the accuracy. text: a language model's samples.
    max_loss: keeps the fewest layers in a wider type that bring `loss` within this.
    block: how many int4 weights share a scale, or 0 for a whole channel.
    progress: is given the stage, and how much of it is done out of how much.
    """
    # An .npz would read its arrays again for each sample, so a mapping is copied.
    columns: Columns = () if x is None else dict(x) if isinstance(x, Mapping) else x if isinstance(x, tuple) else (x,)
    counts = {len(column) for column in (columns.values() if isinstance(columns, dict) else columns)}
    if len(counts) > 1:
        raise Error(f"the inputs have unequal numbers of samples: {sorted(counts)}")
    if max_loss is not None and not max_loss > 0:
        raise Error(f"max_loss must be above 0, not {max_loss}")
    raised: list[BaseException] = []

    def guarded(function: Callable[..., object]) -> Callable[..., str | None]:
        def call(*arguments: Any) -> str | None:
            try:
                function(*arguments)
            except BaseException as cause:
                raised.append(cause)
                return str(cause)
            return None

        return call

    def load(index: int, handles: tuple[_native.TensorHandle, ...]) -> None:
        _write_sample(columns, index, [Tensor(handle, nullcontext()) for handle in handles])

    try:
        exact, figures, layers = _native.quantize(
            *model_source(path_or_bytes),
            os.fsencode(output),
            to,
            0 if block is None else block or -1,
            integer_io,
            max_loss or 0,
            signature,
            max(counts, default=0),
            guarded(load),
            None if y is None else np.asarray(y).astype(np.int32, casting="same_kind").tobytes(),
            text,
            guarded(progress or (lambda *_: None)),
            checked_threads(threads),
        )
    except Error:
        if raised and not isinstance(raised[0], Error):
            raise raised[0] from None
        raise
    known = (None if math.isnan(figure) else figure for figure in figures)
    fields: list[Any] = [*exact, *known, tuple(QuantizedLayer(*layer) for layer in layers)]
    return Quantized(*fields)
