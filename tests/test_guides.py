"""Follows each guide of the manual, block by block, in a folder of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from command import BUILD, ROOT

pytestmark = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="QEMU cannot host AddressSanitizer")


def follow(guide, folder, **variables):
    """Runs the shell and Python blocks, and saves a C block as main.c. Gives what each one that ran has printed."""
    if not (folder / "examples").exists():
        (folder / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(BUILD / "python")} | variables
    printed = []
    for kind, text in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / f"docs/guide-{guide}.md").read_text(), re.M | re.S):
        if kind == "c":
            (folder / "main.c").write_text(text)
            continue
        command = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}[kind]
        done = subprocess.run([*command, text], cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout + done.stderr)
    return printed


def draw_shape(rng, kind):
    picture = Image.new("L", (28, 28))
    pen, (left, top), (right, bottom) = ImageDraw.Draw(picture), rng.integers(3, 8, 2), rng.integers(20, 25, 2)
    if kind == "circle":
        pen.ellipse([left, top, right, bottom], outline=255, width=3)
    for line in {
        "circle": [],
        "cross": [(left, top, right, bottom), (left, bottom, right, top)],
        "dash": [(left, 14, right, 14)],
    }[kind]:
        pen.line(line, 255, 3)
    return picture


def test_application(tmp_path):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "prefix"], check=True, capture_output=True)
    (description,) = tmp_path.glob("prefix/**/satu.pc")
    libraries = {"PKG_CONFIG_PATH": str(description.parent), "LD_LIBRARY_PATH": str(description.parents[1])}
    inspected, from_python, from_c, profile = follow("application", tmp_path, **libraries)
    assert "[1,28,28,1]" in inspected
    assert (from_python, from_c) == ("seven\n", "a one: 1.0\n")
    assert "CONV_2D" in profile


def test_own_classes_and_then_a_board(tmp_path, rng):
    for kind in ("circle", "cross", "dash"):
        (tmp_path / "shapes" / kind).mkdir(parents=True)
        for index in range(30):
            draw_shape(rng, kind).save(tmp_path / f"shapes/{kind}/{index}.png")
    _, tried, resumed = follow("classes", tmp_path)
    assert re.search(r"(\w+) \(class", tried)[1] == "cross"
    assert re.findall(r"epoch +(\d+)", resumed)[0] == "21"
    assert follow("board", tmp_path)[-1].splitlines()[-1] == "a dash"


@pytest.mark.full
def test_chat(tmp_path):
    _, asked, remembered, from_python = follow("chat", tmp_path)
    assert "Paris" in asked
    assert (tmp_path / "talk").exists()
    assert remembered.count("tokens a second") >= 2
    assert "Rome" in from_python
