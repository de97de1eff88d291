"""Measures satu's quantizer: beside ai-edge-quantizer, with a budget, and on a language model."""

import argparse
import os
import sys

from bench import machine, report
from bench.quantize import language, networks


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.quantize", description=__doc__)
    lists = {"sections": ["peer", "budget", "language"], "models": list(networks.NETWORKS), "forms": ["int8", "int4"]}
    for name, choices in lists.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for quantizing")
    options = parser.parse_args()
    sections = {
        "peer": lambda: networks.beside_peer(options.models, options.forms, options.threads),
        "budget": lambda: networks.within_budget(options.models, options.threads),
        "language": lambda: language.measure(options.threads),
    }
    print(f"{machine.processor()}.\n")
    failed = False
    for name in options.sections:
        table = sections[name]()
        print(report.markdown(table), flush=True)
        failed |= bool(table.failures)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
