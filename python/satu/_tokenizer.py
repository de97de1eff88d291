"""Text to token ids and back. See tokenizer.h."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Source, model_source
from ._session import Session


class Tokenizer:
    """From a tokenizer.json, a SentencePiece model or a GGUF file, given as a path or as bytes.

    A path may also be a folder that has one, or a model with a tokenizer.json beside it. Threads may share it.
    """

    def __init__(self, path_or_bytes: Source) -> None:
        self._handle, self._size = _native.tokenizer_open(*model_source(path_or_bytes))

    def __len__(self) -> int:
        """The highest id plus one."""
        return self._size

    def encode(self, text: str | bytes, *, bare: bool = False, plain: bool = False) -> list[int]:
        """bare: no start or end tokens are added. plain: special tokens that the text spells stay text."""
        return list(_native.tokenizer_encode(self._handle, _utf8(text), bare, plain))

    def decode(self, tokens: Iterable[int], *, continues: bool = False) -> str:
        """Leaves special tokens out. continues: the text goes on from earlier text, so a first word keeps its space."""
        return "".join(self.stream(tokens, continues=continues))

    def stream(self, tokens: Iterable[int], *, continues: bool = False) -> Iterator[str]:
        """As `decode`, but yields whole characters as the tokens come."""
        decoder = _native.decoder_create(self._handle, continues)
        for token in tokens:
            if text := _native.decoder_add(decoder, token):
                yield text
        if text := _native.decoder_add(decoder, -1):
            yield text

    def find(self, piece: str) -> int | None:
        token = _native.tokenizer_find(self._handle, piece)
        return None if token < 0 else token

    def piece(self, token: int) -> str | None:
        """The token as the tokenizer's file spells it."""
        return _native.tokenizer_piece(self._handle, token)[0]

    def is_special(self, token: int) -> bool:
        return _native.tokenizer_piece(self._handle, token)[1]

    def write(self, session: Session, text: str | bytes) -> int:
        """Fills an encoder's inputs for `session.invoke()`, and returns the number of tokens."""
        with session._lock:
            return _native.session_write_text(session._handle, self._handle, _utf8(text))

    def embed(self, session: Session, text: str | bytes) -> NDArray[np.float32]:
        """Runs an encoder on the text. An output with a row for each token gives the mean of the text's rows."""
        with session._lock:
            count = self.write(session, text)
            session.invoke()
            return np.frombuffer(_native.session_read_embedding(session._handle, count), np.float32)


def _utf8(text: str | bytes) -> bytes:
    """The library replaces what a lone surrogate gives, as it does any bytes that are not UTF-8."""
    return text.encode(errors="surrogatepass") if isinstance(text, str) else text
