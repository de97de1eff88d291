"""The chat templates of real models, from trl and llama.cpp, against transformers."""

import pytest
from bench.downloads import llama_cpp_source, source_archive

import satu
from templates import agree, outcome

pytestmark = pytest.mark.full


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def called(identifier, name, arguments):
    return {"id": identifier, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool(name, description, required, **properties):
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


PLACE = {"type": "object", "description": "A place", "properties": {"lat": {"type": "number", "description": "North"}}}
TOOLS = [
    tool(
        "weather",
        'The weather in a "city" <today> & it\'s °C',
        ["city"],
        city={"type": "string", "description": "As in Zürich"},
        unit={"type": "string", "enum": ["C", "F"], "description": "The unit", "default": "C"},
        days={"type": "integer", "description": "How many", "minimum": 1, "maximum": 14.0},
    ),
    tool(
        "route",
        "Plans a route.\nSlowly.",
        ["stops"],
        stops={"type": "array", "items": PLACE, "description": "The stops"},
        avoid={"type": "array", "items": {"type": "string"}, "description": "Roads", "nullable": True},
        fast={"type": "boolean", "description": "Whether to hurry"},
    ),
]
CALLS = [
    called("abcdefgh1", "weather", {"city": "Zürich", "days": 2}),
    called("abcdefgh2", "route", {"stops": [{"lat": 47.0}, {"lat": 1e-7}], "fast": True, "avoid": None}),
]
RESULTS = [
    said("tool", '{"high": 21.5}', name="weather", tool_call_id="abcdefgh1"),
    said("tool", "Go left.", name="route", tool_call_id="abcdefgh2"),
]
SYSTEM, USER, ANSWER = said("system", "Be brief."), said("user", "Hello!"), said("assistant", "Hi. It is 3.5 km.")
THOUGHT = said("assistant", "Four.", reasoning_content="2 + 2\n", thinking="2 + 2\n")
PARTS = [{"type": "text", "text": "What is this? "}, {"type": "image"}, {"type": "text", "text": "Say."}]
CONVERSATIONS = {
    "plain": {"messages": [USER]},
    "system": {"messages": [SYSTEM, USER]},
    "turns": {"messages": [SYSTEM, USER, ANSWER, said("user", "More"), ANSWER, USER]},
    "answered": {"messages": [USER, ANSWER]},
    "out of turn": {"messages": [USER, USER, SYSTEM]},
    "unicode": {"messages": [said("user", " \u3000日本語 é😀\n\n"), said("assistant", "\n\tß İ <b>'\"\\ \xa0"), USER]},
    "empty": {"messages": [said("system", ""), said("user", ""), said("assistant", ""), USER]},
    "parts": {"messages": [said("user", PARTS), said("assistant", PARTS[:1]), said("user", PARTS[2:])]},
    "tools": {"messages": [SYSTEM, USER], "tools": TOOLS},
    "call": {"messages": [USER, said("assistant", "", tool_calls=CALLS[:1]), RESULTS[0]], "tools": TOOLS[:1]},
    "calls": {"messages": [USER, said("assistant", "Wait.", tool_calls=CALLS), *RESULTS, ANSWER, USER], "tools": TOOLS},
    "call in text": {"messages": [USER, {"role": "assistant", "tool_calls": [called("abcdefgh1", "f", '{"a": 1}')]}]},
    "documents": {"messages": [USER], "documents": [{"title": "Moon", "text": "It is far."}]},
    "reasoning": {"messages": [USER, THOUGHT, USER, THOUGHT], "enable_thinking": True, "reasoning_effort": "high"},
    "think tags": {"messages": [USER, said("assistant", "<think>\nHm.\n</think>\n\nYes."), USER], "thinking": True},
    "no thinking": {"messages": [SYSTEM, USER], "enable_thinking": False},
}
TOKENS = {"bos_token": "<s>", "eos_token": "</s>", "functions": "[]", "datetime": "noon"}


@pytest.fixture(scope="module")
def sources():
    """Each distinct template, and its file's name."""
    import gguf

    models = llama_cpp_source() / "models"
    files = sorted([*source_archive("trl", "1.21.0").rglob("*.jinja"), *models.glob("templates/*.jinja")])
    found = {path.read_text(): path.name for path in files}
    key = gguf.Keys.Tokenizer.CHAT_TEMPLATE.encode()
    for path in sorted(models.glob("ggml-vocab-*.gguf")):  # gguf's reader takes seconds for each vocabulary.
        _, present, rest = path.read_bytes().partition(len(key).to_bytes(8, "little") + key)
        if present:
            found[rest[12 : 12 + int.from_bytes(rest[4:12], "little")].decode()] = path.name
    return found


def test_real_templates_render_as_in_transformers(sources):
    from transformers.utils.chat_template_utils import _compile_jinja_template

    wrong, rendered, cases = [], set(), 0
    for source, name in sources.items():
        ours = outcome(lambda source=source: satu.Template(source), satu.Error)
        theirs = outcome(lambda source=source: _compile_jinja_template(source))
        if isinstance(ours, Exception) or isinstance(theirs, Exception):
            assert isinstance(ours, Exception) and isinstance(theirs, Exception), (name, ours, theirs)
            continue
        for title, conversation in CONVERSATIONS.items():
            for prompt in (True, False):
                given = {**TOKENS, **conversation, "add_generation_prompt": prompt}
                got = outcome(lambda t=ours, v=given: t.render(**v), satu.Error)
                expected = outcome(lambda t=theirs, v=given: t.render({"tools": None, "documents": None} | v))
                if not agree(got, expected):
                    wrong.append((name, title, got, expected))
                elif isinstance(expected, str):
                    rendered.add(source)
                    cases += 1
    print(f"{len(rendered)} of {len(sources)} templates render, in {cases} cases")
    assert not wrong
    assert len(rendered) > 200


def render(source, messages):
    return outcome(lambda: satu.Template(source).render(messages=messages, add_generation_prompt=True, **TOKENS))


def test_real_templates_render_long_conversations(sources):
    """Within the limits, for 2,001 messages and 2 MB."""
    text = "Some wörds of a long talk. " * 37 + "End."
    refused, rendered = [], 0
    for source, name in sources.items():
        for content in (text, [{"type": "text", "text": text}]):  # Some take only parts.
            messages = [said("assistant" if i % 2 else "user", content) for i in range(2001)]
            short = render(source, messages[:3])
            if isinstance(short, str) and text in short:
                long = render(source, messages)
                rendered += isinstance(long, str) and text in long
                refused += [] if isinstance(long, str) else [(name, long)]
                break
    assert not refused
    assert rendered > 200
