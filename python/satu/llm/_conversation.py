"""Chat."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import _native
from ._generator import Generator
from ._sampler import Sampler, reply_options


class Conversation:
    """A chat with the language model at a path. Without a chat template, a reply continues the text so far.

    variables: more for the template, such as `enable_thinking` or `tools`.
    messages: {"role", "content"} for each turn, which may be edited between replies.
    generator: has `cancel`, `stop_reason` and the tokens.
    """

    def __init__(
        self,
        package: str | os.PathLike[str],
        threads: int | None = None,
        system: str | None = None,
        *,
        context: int | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> None:
        self.generator = Generator(package, threads, context=context)
        self._handle = _native.chat_open(
            self.generator._handle, os.fsencode(package), json.dumps({**(variables or {})})
        )
        self.messages: list[dict[str, Any]] = [] if system is None else [{"role": "system", "content": system}]

    def reply(
        self, text: str | None, sampler: Sampler | None = None, limit: int | None = None, stop: str | Sequence[str] = ()
    ) -> Iterator[str]:
        """Adds the user's turn, and yields the answer in pieces. What was yielded stays, however the answer ends.

        text: None answers the messages as they are. stop: texts, of which the first to appear ends the answer.
        """
        options, question = reply_options(sampler, limit), [] if text is None else [{"role": "user", "content": text}]
        _native.chat_set_messages(self._handle, json.dumps([*self.messages, *question]))
        with self.generator._telling_full_context():
            _native.chat_ask(self._handle, options, (stop,) if isinstance(stop, str) else tuple(stop))
        answer = {"role": "assistant", "content": ""}
        self.messages += [*question, answer]
        return self._stream(answer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the messages and the used part of the cache. It replaces only an earlier conversation or an empty
        file, and a failure leaves that as it was."""
        _native.chat_set_messages(self._handle, json.dumps(self.messages))
        _native.chat_save(self._handle, os.fsencode(path))

    def restore(self, path: str | os.PathLike[str], *, cache: bool = True) -> bool:
        """Takes up a saved conversation. A failure changes nothing.

        Returns whether its cache was taken too, which suits only the same model. If not, the next reply runs all
        messages again.
        """
        messages, cached = _native.chat_restore(self._handle, os.fsencode(path), cache)
        self.messages = json.loads(messages.decode(errors="replace"))
        return cached

    def _stream(self, answer: dict[str, str]) -> Iterator[str]:
        while (piece := _native.chat_next(self._handle)) is not None:
            answer["content"] += piece
            yield piece
