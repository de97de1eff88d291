"""The manual page and the docs have every command and flag of the help."""

import re

from command import BUILD, ROOT, satu_command


def flags_by_command():
    commands = re.findall(r"^  (\S+)", satu_command("--help").stdout, re.MULTILINE)
    assert "run" in commands
    flag = re.compile(r"^ +(?:-., )?(--\S+) \S*  +(.*)", re.MULTILINE)
    return {command: dict(flag.findall(satu_command(command, "--help").stdout)) for command in commands}


def test_manual_page():
    page = (BUILD / "cli/satu.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r'^\.SS "satu (\S+)(.*?)(?=^\.S[SH])', page, re.MULTILINE | re.DOTALL))
    entry = re.compile(r"^\.TP\n\\fB(?:-., )?(--\S+)\\fI.*\n(.*)", re.MULTILINE)
    assert {command: dict(entry.findall(text)) for command, text in sections.items()} == flags_by_command()


def test_docs():
    pages = {"eval": "compare.md", "diff": "compare.md", "train": "training.md", "chat": "language-models.md", "quantize": "quantizing.md"}
    for command, flags in flags_by_command().items():
        text = "".join((ROOT / "docs" / name).read_text() for name in ("cli.md", pages.get(command, "cli.md")))
        assert f"`satu {command} " in text
        assert flags.keys() <= set(re.findall(r"--[a-z-]+", text)), command
