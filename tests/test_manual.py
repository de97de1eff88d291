"""The manual page and the docs have every command and flag of the help."""

import re
import shlex
import subprocess
import sys

from builder import Model, Tensor
from command import BUILD, ROOT, satu_command, satu_json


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


def test_the_page_of_commands_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "scripts/commands_page.py", BUILD / "satu"], text=True)
    assert (ROOT / "docs/commands.md").read_text() == page, "run scripts/commands_page.py build/satu >docs/commands.md"
    for command, flags in flags_by_command().items():
        assert f"## satu {command}\n" in page
        assert all(flag in page for flag in flags)


def test_each_help_ends_with_an_example_that_is_good_usage(tmp_path):
    """Its files are absent, which is a failure (1) and not wrong usage (2)."""
    for command in flags_by_command():
        *_, heading, example = satu_command(command, "--help").stdout.splitlines()
        program, *words = shlex.split(example)
        assert (heading, program, words[0]) == ("Example:", "satu", command)
        satu_command(*words, status=1, cwd=tmp_path)


def test_a_long_name_is_shortened_in_tables_and_whole_in_json(tmp_path):
    name = "start/" + "다" * 200 + "/end"
    model = Model()
    (tmp_path / "model").write_bytes(model.output(model.op("NEG", [model.input([3])], Tensor([3], name=name))).build())
    text = satu_command("diff", tmp_path / "model").stdout
    assert max(map(len, text.splitlines())) < 160
    assert re.search(r"\.\.\.다+/end", text)
    assert satu_json("diff", tmp_path / "model")["layers"][0]["name"] == name
