"""Chat: the template, the tokenizer, and saving."""

from __future__ import annotations

import json
import os
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import jinja2.sandbox
import tokenizers
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from .._error import Error, Status
from ._checkpoint import read_json
from ._files import settle
from ._generator import Generator
from ._sampler import Sampler

TOKENIZER, CHAT_SETTINGS = "tokenizer.json", "chat.json"
_SAVED_VERSION = 1
_RECORD = "conversation.json"
_BREAK = "\ufdd0"  # A noncharacter, which Unicode keeps for such use.


def read_tokenizer(path: Path) -> Tokenizer:
    if not tokenizers.__version__.startswith("0."):  # Another package's installation can bring it in.
        cause = f"satu.llm cannot use tokenizers {tokenizers.__version__}: pip install 'tokenizers<1'"
        raise Error(cause, Status.UNSUPPORTED)
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as cause:  # The library raises nothing more specific.
        raise Error(f"cannot read {path}: {cause}", Status.INVALID_MODEL) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _is_conversation(path: Path) -> bool:
    """An empty file counts as one."""
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return _RECORD in archive.namelist()
    except zipfile.BadZipFile:
        return path.stat().st_size == 0


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


class Conversation:
    """A chat with the model in a package's folder. Without a chat template, a reply continues the text so far.

    messages: {"role", "content"} for each turn, which may be edited between replies.
    generator: has `cancel`, `stop_reason` and the tokens.
    """

    def __init__(self, package: str | os.PathLike[str], threads: int | None = None, system: str | None = None) -> None:
        self.generator = Generator(package, threads)
        if not (Path(package) / TOKENIZER).exists():
            raise Error(f"a chat needs a folder with a {TOKENIZER}, which {package} is not", Status.INVALID_MODEL)
        self._tokenizer = read_tokenizer(Path(package) / TOKENIZER)
        self._settings = read_json(Path(package) / CHAT_SETTINGS)
        self._special = [
            token.content for token in self._tokenizer.get_added_tokens_decoder().values() if token.special
        ]
        self.messages: list[dict[str, str]] = [] if system is None else [{"role": "system", "content": system}]

    def reply(self, text: str, sampler: Sampler | None = None, limit: int | None = None) -> Iterator[str]:
        """Adds the user's turn, and yields the answer in pieces. What was yielded stays, however the answer ends."""
        question, answer = {"role": "user", "content": text}, {"role": "assistant", "content": ""}
        tokens = self.generator.generate(self._encode([*self.messages, question]), sampler, limit)
        self.messages += [question, answer]
        return self._stream(tokens, answer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the messages and the used part of the cache. It replaces only an earlier conversation or an empty
        file, and a failure leaves that as it was."""
        target = Path(os.path.realpath(path))
        if target.exists() and not _is_conversation(target):
            raise Error(f"{path} exists, and is not a saved conversation")
        record = {"version": _SAVED_VERSION, "messages": self.messages, "tokens": self.generator.tokens}
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".save-") as scratch:
            draft = Path(scratch) / "draft"
            with zipfile.ZipFile(draft, "w") as archive:
                archive.writestr(_RECORD, json.dumps(record))
                archive.writestr("state", self.generator.session.save())
            settle(draft, target)
            draft.replace(target)

    def restore(self, path: str | os.PathLike[str], *, cache: bool = True) -> None:
        """Takes up a saved conversation. A failure changes nothing.

        cache: restore the cache too, which suits only the same package. Without it the next reply runs all messages.
        """
        try:
            with zipfile.ZipFile(path) as archive:
                record = json.loads(archive.read(_RECORD))
                if record["version"] != _SAVED_VERSION:
                    raise Error(f"{path} has version {record['version']}, from a later release", Status.UNSUPPORTED)
                messages = [turn | {key: str(turn[key]) for key in ("role", "content")} for turn in record["messages"]]
                tokens, state = [int(token) for token in record["tokens"]], archive.read("state")
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, TypeError, ValueError) as cause:
            raise Error(f"{path} is not a saved conversation: {cause}") from None
        if cache:
            self.generator.session.restore(state)
            self.generator.tokens = tokens
        self.messages = messages

    def _stream(self, tokens: Iterator[int], answer: dict[str, str]) -> Iterator[str]:
        decoder = DecodeStream(skip_special_tokens=True)
        for token in tokens:
            if piece := decoder.step(self._tokenizer, token):
                answer["content"] += piece
                yield piece

    def _encode(self, messages: list[dict[str, str]]) -> list[int]:
        """A special token that a message spells out is broken in two, so that it stays text."""
        turns = [turn | {"content": turn["content"].encode(errors="replace").decode()} for turn in messages]
        for turn in turns:
            for special in self._special:
                turn["content"] = turn["content"].replace(special, special[0] + _BREAK + special[1:])
        templated = "chat_template" in self._settings
        text = self._render(turns) if templated else "".join(turn["content"] for turn in turns)
        pieces = enumerate(text.split(_BREAK))
        encoded = (self._tokenizer.encode(piece, add_special_tokens=i == 0 and not templated) for i, piece in pieces)
        return [token for piece in encoded for token in piece.ids]

    def _render(self, turns: list[dict[str, str]]) -> str:
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.globals.update(raise_exception=_refuse, strftime_now=time.strftime)
        try:
            template = environment.from_string(self._settings["chat_template"])
            return template.render(self._settings, messages=turns, add_generation_prompt=True)
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as cause:
            raise Error(f"the chat template fails: {cause}") from None
