"""python -m satu.llm export|chat"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from .._error import Error
from . import ContextFull, Conversation, Sampler, export

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A model must not command the terminal.


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m satu.llm", description="Export and run language models.")
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("export", help="write an nnpackage from a checkpoint").add_argument
    add("checkpoint", help="a folder of safetensors, or a Hugging Face name")
    add("-o", "--output", required=True, metavar="PKG", help="the folder to write")
    add("--weights", choices=("q4_0", "q8_0", "f32"), default="q8_0", help="default: q8_0")
    add("--context", type=int, metavar="N", help="a lower limit on the tokens than the model's")
    add = commands.add_parser("chat", help="answer each line of standard input").add_argument
    add("package", metavar="MODEL")
    add("-p", "--prompt", metavar="TEXT", help="answer this, and read nothing")
    add("--system", metavar="TEXT", help="the system message of a new conversation")
    add("--temperature", type=float, default=0.7, metavar="T", help="0 takes the likeliest token; default: 0.7")
    add("--top-p", type=float, default=0.9, metavar="P", help="default: 0.9")
    add("--seed", type=int, metavar="N", help="makes the replies repeatable")
    add("--max-tokens", type=int, metavar="N", help="the longest reply; default: what the context allows")
    add("--context", type=int, metavar="N", help="the most tokens in a conversation; default: the model's limit")
    add("--threads", type=int, default=os.cpu_count() or 1, metavar="N", help="default: all usable cores")
    add(
        "--state", type=Path, metavar="FILE", help="take up the conversation in this file, and save it after each reply"
    )
    return parser


def _questions(prompt: str | None) -> Iterator[str]:
    if prompt is not None:
        yield prompt
        return
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.buffer.readline().decode(sys.stdin.encoding, "replace")
        if not line:
            return
        if line.strip():
            yield line.rstrip("\r\n")


def _print_reply(pieces: Iterator[str]) -> None:
    try:
        for piece in pieces:
            sys.stdout.buffer.write(_CONTROL_CODES.sub("", piece).encode(sys.stdout.encoding, "replace"))
            sys.stdout.flush()
    except KeyboardInterrupt:
        print(" (cancelled)", end="", file=sys.stderr, flush=True)
    print(flush=True)


def _chat(options: argparse.Namespace) -> None:
    sampler = Sampler(options.temperature, options.top_p, options.seed)
    if options.state and not options.state.parent.is_dir():
        raise Error(f"there is no folder {options.state.parent} to save the conversation in")
    conversation = Conversation(options.package, options.threads, options.system, context=options.context)
    saved = options.state and options.state.exists() and options.state.stat().st_size > 0
    if saved and not conversation.restore(options.state):
        print("satu.llm: the saved cache does not suit, so the messages are run again", file=sys.stderr)
    for question in _questions(options.prompt):
        _print_reply(conversation.reply(question, sampler, options.max_tokens))
        if options.state:
            conversation.save(options.state)
        if conversation.generator.stop_reason == "context":
            raise ContextFull(f"the context is full: it holds {conversation.generator.context} tokens")


def main() -> int:
    options = _parser().parse_args()
    try:
        if options.command == "chat":
            _chat(options)
        else:
            export(options.checkpoint, options.output, weights=options.weights, context=options.context)
    except ContextFull as error:
        print(f"satu.llm: {error}. Start a new conversation, or go on with a larger --context.", file=sys.stderr)
        return 1
    except (Error, OSError) as error:
        print(f"satu.llm: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
