"""Prints docs/commands.md from the command's own help. Usage: commands_page.py build/satu"""

import re
import subprocess
import sys
from collections import Counter

FLAG = re.compile(r"^ +((?:-., )?--\S+(?: \S+)?)  +(.*)\n", re.MULTILINE)
SHARED_BY = 4  # A flag of so many commands is described once, at the end.


def help_of(*words: str) -> str:
    return subprocess.check_output([sys.argv[1], *words, "--help"], text=True)


def table(flags: list[tuple[str, str]]) -> str:
    rows = [" | ".join(cell.replace("|", "\\|") for cell in (f"`{flag}`", meaning)) for flag, meaning in flags]
    return "| Flag | Meaning |\n|---|---|\n" + "".join(f"| {row} |\n" for row in rows) if rows else ""


def main() -> None:
    overview = help_of()
    helps = {name: help_of(name) for name in re.findall(r"^  (\S+)", overview, re.MULTILINE)}
    uses = Counter(flag for text in helps.values() for flag in FLAG.findall(text))
    blocks = ["# Commands\n", "This page is written by `scripts/commands_page.py`, from `satu --help`.\n"]
    blocks.append(f"```text\n{overview}```\n")
    for name, text in helps.items():
        usage, summary, *_, example = FLAG.sub("", text).strip().replace("\n\n", "\n").splitlines()
        flags = FLAG.findall(text)
        shared = [f"`{flag[0].split(', ')[-1].split()[0]}`" for flag in flags if uses[flag] >= SHARED_BY]
        blocks += [f"## satu {name}\n", f"{summary}\n", f"```text\n{usage}\nExample: {example.strip()}\n```\n"]
        blocks += [
            table([flag for flag in flags if uses[flag] < SHARED_BY]),
            f"[Shared](#shared-flags): {', '.join(shared)}.\n",
        ]
    blocks += ["## Shared flags\n", table([flag for flag in uses if uses[flag] >= SHARED_BY])]
    print(*filter(None, blocks), sep="\n", end="")


if __name__ == "__main__":
    main()
