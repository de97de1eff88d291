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
    machine.add_json_flag(parser, "bench-quantize")
    options = parser.parse_args()
    sections = {
        "peer": lambda: [networks.beside_peer(options.models, options.forms, options.threads)],
        "budget": lambda: [networks.within_budget(options.models, options.threads)],
        "language": lambda: [language.measure(options.threads)],
    }
    chosen = {name: sections[name] for name in options.sections}
    return report.publish({"machine": machine.describe, **chosen}, options.json)


if __name__ == "__main__":
    sys.exit(main())
