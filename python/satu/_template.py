"""Chat templates."""

import json

from . import _native


class Template:
    """A chat template, rendered as transformers' `apply_chat_template` does. A failure raises `satu.Error`.

    Bytes that are not UTF-8 pass through in the form of Python's "surrogateescape".
    """

    def __init__(self, source: str) -> None:
        self._handle = _native.template_parse(source.encode(errors="surrogateescape"))

    def render(self, /, **variables: object) -> str:
        """The variables are anything that JSON can hold. `tools` and `documents` are None unless given."""
        text = json.dumps(variables, ensure_ascii=False, allow_nan=False)
        rendered = _native.template_render(self._handle, text.encode(errors="surrogateescape"))
        return rendered.decode(errors="surrogateescape")
