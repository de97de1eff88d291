"""Renders a template with satu and with jinja2, set up as transformers sets it up."""

import datetime
import json

import jinja2.ext
import jinja2.sandbox

import satu


class Generation(jinja2.ext.Extension):
    tags = frozenset({"generation"})

    def parse(self, parser):
        next(parser.stream)
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("contents"), [], [], body)

    def contents(self, caller):
        return caller()


def raise_exception(message):
    raise jinja2.TemplateError(message)


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


# Without the optimizer, which folds constants by slightly other rules than it evaluates variables by.
JINJA = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, optimized=False, extensions=[Generation, jinja2.ext.loopcontrols]
)
JINJA.filters["tojson"] = tojson
JINJA.globals |= {"raise_exception": raise_exception, "strftime_now": lambda f: datetime.datetime.now().strftime(f)}
JINJA.globals |= {"tools": None, "documents": None}


def outcome(render, failure=Exception):
    """The text, or the exception."""
    try:
        return render()
    except failure as error:
        return error


def both(source, variables):
    """The outcomes of satu and of jinja2."""
    ours = outcome(lambda: satu.Template(source).render(**variables), satu.Error)
    return ours, outcome(lambda: JINJA.from_string(source).render(**variables))


def agree(ours, theirs):
    return ours == theirs if isinstance(theirs, str) else isinstance(ours, satu.Error)
