"""Runs the fuzz targets in build-fuzz, one after the other, and checks that the model fuzzer reached every operator.

A target's corpus grows in .cache/fuzz/corpus. A finding is written to tests/fuzz/findings, where the tests replay it.
Times are CPU seconds. With `--seconds 0` a target only goes through its seeds, corpus and findings.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache/fuzz"
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in ROOT.glob("tests/fuzz/fuzz_*.c"))
TAKING_MODELS = {"description", "export", "micro", "train"}  # Beside seeds of their own.
# A host rewrites the first two as the builtin convolutions, and the third has no element to write.
NEVER_RUN = {"CONV_2D_HWIO", "DEPTHWISE_CONV_2D_HWCM", "LIST_EMPTY"}
FLAGS = ["-max_len=16384", "-len_control=0", "-timeout=0", "-rss_limit_mb=4096", "-print_final_stats=1", "-reload=0"]
FLAGS += ["-report_slow_units=1000000", "-print_funcs=0"]  # tests/fuzz/watchdog.c limits the time of an input.
FLAGS += ["-entropic=0"]  # With 100,000 features, that schedule takes nine tenths of the time.
SANITIZERS = {"ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=5", "UBSAN_OPTIONS": "print_stacktrace=0"}


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def run(command: list[str], environment: dict[str, str], log: Path, seconds: int) -> tuple[int, float]:
    """Returns the exit status and the CPU seconds."""
    used = 0.0
    with log.open("w") as stream, subprocess.Popen(command, stderr=stream, env=environment) as process:
        while process.poll() is None:
            used = cpu_seconds(process.pid)
            if 0 < seconds <= used:
                process.send_signal(signal.SIGUSR1)  # libFuzzer ends after the input at hand.
            time.sleep(0.5)
    return process.returncode, used


def fuzz(target: str, seconds: int) -> bool:
    corpus, findings = CACHE / "corpus" / target, ROOT / "tests/fuzz/findings" / target
    folders = [corpus, findings, CACHE / "seeds" / target]
    folders += [CACHE / "seeds/model"] if target in TAKING_MODELS else []
    folders += [ROOT / "tests/released/training"] if target == "train" else []
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    flags = [*FLAGS, f"-artifact_prefix={findings}/", *([] if seconds else ["-runs=0"])]
    command = [f"{ROOT}/build-fuzz/tests/fuzz/fuzz_{target}", *flags, *map(str, folders)]
    log = CACHE / f"{target}.log"
    status, used = run(command, {**SANITIZERS, **os.environ, "FUZZ_FINDINGS": str(findings)}, log, seconds)
    text = log.read_text(errors="replace")
    inputs = "".join(re.findall(r"number_of_executed_units: (\d+)", text))
    failed = status != 0 or "runtime error" in text
    print(f"{target}: {inputs} inputs in {used:.0f} s,", f"with findings; see {log}" if failed else "no finding")
    for line in re.findall(r".*(?:runtime error|not so:|Test unit written|SUMMARY: (?!Undefined)).*", text):
        print(" ", line)
    return (target != "model" or reached_every_operator(text)) and not failed


def reached_every_operator(log: str) -> bool:
    table = (ROOT / "src/ops/ops.def").read_text()
    places = {(int(row), int(place)) for row, place in re.findall(r"^reached (\d+) (\d+)$", log, re.M)}
    operators: dict[str, bool] = {}
    functions: dict[str, bool] = {}
    for row, (kind, name, rest) in enumerate(re.findall(r"^SATU_(\w+)\((\w+)(.*?)(?=^SATU_|\Z)", table, re.M | re.S)):
        if kind == "INTERNAL_OP" or name in NEVER_RUN:  # No file can hold an internal one.
            continue
        for place, function in enumerate(re.findall(r"SATU_RUN\([^,]+,\s*(\w+)", rest)):
            operators[name] = operators.get(name, False) or (row, place) in places
            functions[function] = functions.get(function, False) or (row, place) in places
    for what, reached in (("operators", operators), ("run functions", functions)):
        missed = [name for name in reached if not reached[name]]
        print(f"model: ran {len(reached) - len(missed)} of {len(reached)} {what}", *missed)
    return all(operators.values()) and all(functions.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: %(default)s)")
    arguments = parser.parse_args()
    results = [fuzz(target, arguments.seconds) for target in arguments.targets]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
