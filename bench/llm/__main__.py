"""Measures language models beside llama.cpp on the same GGUF files and threads, and beside LiteRT on its own.

A ratio of speeds is satu's over llama.cpp's. Logits are checked before they are timed; wrong ones make the status 1.
"""

import argparse
import itertools
import os
import sys
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's workers would spin beside those being measured.

from bench import machine, report
from bench.llm import litert, quality, speed
from bench.llm.models import prepare
from bench.llm.runners import peer_description
from bench.timing import in_fresh_process

# satu asks for huge pages. This gets them for llama.cpp too, which decodes much faster with them in a virtual machine.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.llm", description=__doc__)
    lists = {"sections": ["quality", "speed", "start", "litert"], "models": ["135m", "1b"]}
    lists |= {"weights": ["q4_k_m", "q4_0", "q8_0"], "types": quality.TYPES}
    for name, choices in lists.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--threads", nargs="+", type=int, default=sorted({1, len(os.sched_getaffinity(0))}))
    parser.add_argument("--seconds", type=float, default=4, help="of turns at prefill, and at decode, for each row")
    parser.add_argument("--prepare", action="store_true", help="write the models, and measure nothing")
    machine.add_json_flag(parser, "bench-llm")
    options = parser.parse_args()
    cases = list(itertools.product(options.models, options.weights))
    for case in cases:  # Before any timing, which the writing of files would disturb.
        prepare(*case)
        for flash in (True, False):
            speed.full_cache(case[0], flash)
    if options.prepare:
        return 0
    sections = {
        "quality": lambda: [quality.measure(options.types, max(options.threads))],
        "speed": lambda: [in_fresh_process(partial(speed.speed, cases, options.threads, options.seconds), HUGE_PAGES)],
        "litert": lambda: [litert.measure(options.threads)],
        "start": lambda: [speed.startup(cases, max(options.threads))],
    }
    chosen = {name: sections[name] for name in options.sections}
    return report.publish({"machine": partial(machine.describe, f"{peer_description()}."), **chosen}, options.json)


if __name__ == "__main__":
    sys.exit(main())
