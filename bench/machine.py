"""Facts about the machine and about a model, from the command line tool."""

import argparse
import functools
import json
import os
import platform
import re
import subprocess
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from bench.cases import CACHE, ROOT
from bench.report import Table
from bench.runtimes import Runtime

COMMAND = ROOT / os.environ.get("SATU_BUILD", "build") / "satu"


def ask(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([COMMAND, *map(str, arguments), "--json"]))


@functools.cache
def peak(threads: int, isa: str | None = None) -> dict[str, float]:
    """Multiply-adds per second by type. Noise can only lower a peak, so this is the best of three."""
    trials = [ask("bench", "--peak", "--threads", threads, *(["--isa", isa] if isa else [])) for _ in range(3)]
    return {kind: max(trial.get(kind) or 0 for trial in trials) for kind in ("float32", "int8", "bf16")}


@functools.cache
def multiply_adds(path: Path) -> int:
    return int(ask("inspect", path)["multiply_adds"])


def installed_version(runtime: Runtime) -> str | None:
    try:
        return version(runtime.package)
    except PackageNotFoundError:
        return None


def processor() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields or "cpu family" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def describe(*peers: str) -> list[Table]:
    """Every benchmark's first section."""
    return [Table("Machine", f"{processor()}, {len(os.sched_getaffinity(0))} cores. {' '.join(peers)}".strip())]


def add_json_flag(parser: argparse.ArgumentParser, name: str) -> None:
    default = CACHE / f"{name}.json"
    parser.add_argument("--json", type=Path, default=default, metavar="FILE", help=f"default: .cache/{default.name}")
