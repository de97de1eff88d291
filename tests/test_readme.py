"""The commands and code of the README run, and those of the released one, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

from command import BUILD, ROOT


def blocks_of(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


def commands_in(blocks):
    return [line.partition("#")[0].strip() for kind, text in blocks if kind == "sh" for line in text.splitlines()]


TODAY = blocks_of(ROOT / "README.md")
BLOCKS = TODAY + blocks_of(ROOT / "tests/released/readme-samples.md")
COMMANDS = list(dict.fromkeys(commands_in(BLOCKS)))
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]
PAGES += [page for folder in ("src", "plugins", "tests") for page in (ROOT / folder).rglob("README.md")]


def output_of(command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_sample_is_of_a_kind_that_is_run():
    assert {kind for kind, _ in BLOCKS} <= {"sh", "python"}


def test_the_claims_are_those_of_the_results():
    (claims,) = re.findall(r"results -->\n\n(\|.*?)\n<!-- end", (ROOT / "README.md").read_text(), re.S)
    assert claims in (ROOT / "docs/results.md").read_text()


@pytest.mark.full
def test_make_targets():
    assert [command for command in COMMANDS if command.startswith("make ")] == ["make demo", "make test"]
    assert "seven" in output_of(["make", "demo"], ROOT)
    assert "make test" in (ROOT / ".ci/run").read_text().splitlines()  # It cannot run itself.


@pytest.mark.parametrize("command", [command for command in COMMANDS if not command.startswith("make ")])
def test_command(command, tmp_path):
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    assert output_of(["sh", "-c", command], tmp_path)


@pytest.mark.parametrize("code", [text for kind, text in BLOCKS if kind == "python"], ids=lambda _: "sample")
def test_python(code):
    assert int(output_of([sys.executable, "-c", code], ROOT, PYTHONPATH=str(BUILD / "python"))) in range(10)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
