"""The internal readers and driver of Google's language models, through tests/c/litert_probe."""

import ctypes as c
import os
from pathlib import Path

import numpy as np

BUILD = Path(os.environ.get("SATU_BUILD", Path(__file__).parents[1] / "build"))


def _struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


_Sequence = _struct(ids=c.POINTER(c.c_int32), count=c.c_size_t)
_Facts = _struct(
    **{"tokenizer": c.c_void_p, "tokenizer_size": c.c_size_t, "is_json": c.c_bool, "bytes_as_characters": c.c_bool},
    **{"template": c.c_char_p, "start_id": c.c_int32, "start_text": c.c_char_p},
    **{"sequences": c.POINTER(_Sequence), "texts": c.POINTER(c.c_char_p)},
    **dict.fromkeys(["sequence_count", "text_count", "max_tokens"], c.c_size_t),
    **{"top_k": c.c_int, "top_p": c.c_float, "temperature": c.c_float},
)
_Probe = _struct(
    **{"handles": c.c_void_p * 3, "context": c.c_size_t, "vocabulary": c.c_size_t, "checks_left": c.c_long},
    **{"region": c.c_void_p * 3, "facts": _Facts, "error": c.c_char * 2048},
)


class RefusedError(Exception):
    pass


class _Caller:
    def __init__(self):
        self.library, self.probe = c.CDLL(str(BUILD / "tests/c/litert_probe.so")), _Probe()

    def call(self, name, *arguments):
        if getattr(self.library, name)(c.byref(self.probe), *arguments) != 0:
            raise RefusedError(self.probe.error.decode(errors="replace"))

    def __del__(self):
        self.library.probe_close(c.byref(self.probe))


def describe(path):
    caller = _Caller()
    caller.call("probe_describe", bytes(path))
    facts = caller.probe.facts
    plain = "is_json bytes_as_characters template start_id start_text max_tokens top_k top_p temperature"
    return {name: getattr(facts, name) for name in plain.split()} | {
        "tokenizer": c.string_at(facts.tokenizer, facts.tokenizer_size) if facts.tokenizer else None,
        "stop_ids": [stop.ids[: stop.count] for stop in facts.sequences[: facts.sequence_count]],
        "stop_texts": facts.texts[: facts.text_count],
    }


class Driver(_Caller):
    def __init__(self, path, backends="cpu", threads=1):
        super().__init__()
        suits = c.c_bool()
        try:
            self.call("probe_open", bytes(path), backends.encode(), threads, c.byref(suits))
        except RefusedError as error:
            error.suits = suits.value
            raise
        assert suits
        self.context, self.vocabulary = self.probe.context, self.probe.vocabulary

    def run(self, tokens, position, cancel_after=-1):
        """Gives the logits. `cancel_after` counts the times that a run asks whether it should stop."""
        ids, logits = (c.c_int32 * len(tokens))(*tokens), c.POINTER(c.c_float)()
        self.probe.checks_left = cancel_after
        self.call("probe_run", ids, c.c_size_t(len(ids)), c.c_size_t(position), c.byref(logits))
        return np.ctypeslib.as_array(logits, [self.vocabulary]).copy()
