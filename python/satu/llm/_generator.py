"""Generation from token ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arguments import Source
from .._error import Error
from .._model import Model, load
from ._sampler import Sampler, reply_options, token_array

_STOP_REASONS = (None, "end", "length", "context", "cancelled")  # In the order of satu_stop_reason.


class ContextFull(Error):
    """The tokens do not fit the context. Nothing has changed."""


def checked_context(context: int | None) -> int:
    if context is not None and context < 1:
        raise Error(f"the context must be from 1 to the model's limit, not {context}")
    return min(context or 0, 2**31 - 1)


class Generator:
    """One sequence of tokens and its cache. It belongs to one thread at a time, except for `cancel`.

    package: a language model's path or bytes, or a model that several generators share.
    context: the most tokens that it may hold; by default the model's limit. The cache grows as it is used.
    """

    def __init__(self, package: Source | Model, threads: int | None = None, *, context: int | None = None) -> None:
        self.session = (package if isinstance(package, Model) else load(package)).session(threads)
        self._handle = _native.generator_create(self.session._handle, checked_context(context))
        self.context, self.vocabulary = _native.generator_state(self._handle, False)[:2]

    @property
    def tokens(self) -> list[int]:
        """A copy of what the cache holds."""
        return list(_native.generator_state(self._handle, True)[4])

    @property
    def stop_reason(self) -> str | None:
        """Why the last generation ended: "end" (a stop token or text), "length", "context" or "cancelled"."""
        return _STOP_REASONS[_native.generator_state(self._handle, False)[2]]

    @property
    def stop_tokens(self) -> frozenset[int]:
        """It can be set."""
        return frozenset(_native.generator_state(self._handle, False)[3])

    @stop_tokens.setter
    def stop_tokens(self, tokens: Iterable[int]) -> None:
        _native.generator_set_stop_tokens(self._handle, token_array(list(tokens)))

    def feed(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Appends tokens, and returns the logits for the one after them."""
        return self._feed(token_array(tokens), False)

    def score(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Like `feed`, with a row of logits after each token."""
        return self._feed(token_array(tokens), True)

    def rewind(self, count: int) -> None:
        """Keeps only the first `count` tokens."""
        _native.generator_rewind(self._handle, max(count, 0))

    def generate(
        self, prompt: Sequence[int], sampler: Sampler | None = None, limit: int | None = None
    ) -> Iterator[int]:
        """Yields up to `limit` tokens that follow the whole prompt, without the stop token.

        Only the part of the prompt that differs from `tokens` is run.
        """
        options, array = reply_options(sampler, limit), token_array(prompt)
        with self._telling_full_context():
            _native.generator_start(self._handle, options, array)
        return self._stream()

    def cancel(self) -> None:
        """Ends the generation in progress, also in the middle of a prompt. `feed` and `score` raise instead."""
        _native.generator_cancel(self._handle)

    def _stream(self) -> Iterator[int]:
        while (token := _native.generator_next(self._handle)) >= 0:
            yield token

    def _feed(self, tokens: NDArray[np.int32], each: bool) -> NDArray[np.float32]:
        rows = min(len(tokens), self.context)  # More are refused.
        logits = np.empty((rows, self.vocabulary) if each else self.vocabulary, np.float32)
        with self._telling_full_context():
            _native.generator_feed(self._handle, tokens, logits, each)
        return logits

    @contextmanager
    def _telling_full_context(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if self.stop_reason == "context":
                raise ContextFull(str(error)) from None
            raise
