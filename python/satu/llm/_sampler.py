"""Chooses the next token."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._error import Error, Status


def token_array(tokens: Sequence[int]) -> NDArray[np.int32]:
    given = np.asarray(tokens).reshape(-1)
    array = given.astype(np.int32) if given.dtype.kind in "iu" or given.size == 0 else None
    if array is None or not np.array_equal(array, given):
        raise Error("tokens must be whole numbers below 2**31", Status.BAD_DATA)
    return array


@dataclass(frozen=True)
class Sampler:
    """The rules apply in the order of `transformers`.

    repetition_penalty: above 1, it makes each token so far less likely. temperature: 0 takes the likeliest token.
    top_k, top_p, min_p: draws from so many of the likeliest, then from the fewest that are together this likely, and
    then from those that have this share of the first one's chance.
    seed: makes each draw a function of the logits and the position, so that a restored conversation goes on alike.
    """

    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    top_k: int = 0
    min_p: float = 0.0
    repetition_penalty: float = 1.0

    def __post_init__(self) -> None:
        if self.top_p == 0 or self.repetition_penalty == 0:
            raise Error("top-p and the repetition penalty must be above 0")
        if self.seed is not None and self.seed < 0:
            raise Error(f"the seed must be 0 or more, not {self.seed}")
        self.choose([0], 0)  # The library checks the rest.

    def choose(self, logits: ArrayLike, position: int, earlier: Sequence[int] = ()) -> int:
        """The token at a position, from the model's logits for it. The repetition penalty applies to `earlier`."""
        tokens = np.pad(token_array(earlier), (0, max(position - len(earlier), 0)), constant_values=-1)
        return _native.sample(reply_options(self, None), np.ascontiguousarray(logits, np.float32), tokens)


def reply_options(sampler: Sampler | None, limit: int | None) -> _native.ReplyOptions:
    if limit is not None and limit < 0:
        raise Error(f"the limit must be 0 or more, not {limit}")
    s = sampler or Sampler()
    rules = (s.repetition_penalty, s.temperature, min(s.top_k, 2**31 - 1), s.top_p, s.min_p)
    return (*rules, s.seed is not None, int(s.seed or 0), 0 if limit is None else min(limit, 2**62) or -1)
