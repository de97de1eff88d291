"""Rates the inner loops of the AArch64 matrix kernels with llvm-mca, and fails if one spills or is too slow.

A loop's share is the cycles that its multiply-adds would take alone over the cycles that the whole loop takes.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# No LLVM has a model of the Cortex-A76: it uses the Cortex-A57's for that name. The Neoverse N1 is the same core made
# for servers, and has a model of its own since LLVM 17. The N2, the Cortex-A710's twin, stands in for i8mm.
MCA = "llvm-mca-19"
LEAST_SHARE = 0.85
ITERATIONS = 300


@dataclass(frozen=True)
class Loop:
    function: str
    mnemonic: str
    core: str
    least_share: float = 0


def loops() -> Iterator[Loop]:
    """Tiles are rows by vectors, and large products are nearly all the first. A block's loop also scales its sums."""
    for unit, isa, mnemonic, core in [
        ("floats", "neon", "fmla", "neoverse-n1"),
        ("integers", "neon", "smlal", "neoverse-n1"),
        ("integers", "a72", "smull", "cortex-a72"),
        ("integers", "dotprod", "sdot", "neoverse-n1"),
        ("integers", "i8mm", "smmla", "neoverse-n2"),
    ]:
        yield Loop(f"gemm_{unit}_6x4_{isa}", mnemonic, core, LEAST_SHARE)
        yield from (Loop(f"gemm_{unit}_{tile}_{isa}", mnemonic, core) for tile in ("5x4", "4x4", "6x3", "6x2"))
    yield Loop("gemm_integers_6x4_neon", "smlal", "cortex-a72")  # What neon-a72 has to beat.
    for kind, widening in (("Q4_0", "smlal"), ("Q8_0", "smull")):
        yield Loop(f"tiles_GGML_{kind}_neon", widening, "cortex-a72")
        yield Loop(f"tiles_GGML_{kind}_dotprod", "sdot", "neoverse-n1")
        yield Loop(f"tiles_GGML_{kind}_i8mm", "smmla", "neoverse-n2")


def output_of(command: list[str], text: str | None = None) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def inner_loop(library: Path, function: str, mnemonic: str) -> list[str]:
    """Of the loops with no other branch inside, the one with the most multiply-adds."""
    listing = output_of(["aarch64-linux-gnu-objdump", f"--disassemble={function}", "--no-show-raw-insn", str(library)])
    lines = re.findall(r"^ *([0-9a-f]+):\t(.*?)(?:\s*//.*)?$", listing, re.MULTILINE)
    found = []
    for end, (address, text) in enumerate(lines):
        target = re.search(r"([0-9a-f]+) <.*>$", text)
        if not target or int(target[1], 16) >= int(address, 16):
            continue
        body = [line for at, line in lines[:end] if int(at, 16) >= int(target[1], 16)]
        if not any(line.endswith(">") for line in body):
            found.append([*body, text[: target.start()] + "."])
    if not found:
        raise SystemExit(f"{library} has no loop in {function}")
    return max(found, key=lambda loop: sum(line.startswith(mnemonic) for line in loop))


def cycles(instructions: list[str], core: str) -> float:
    command = [MCA, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}", "-all-views=0", "-summary-view"]
    total = re.search(r"Total Cycles: +(\d+)", output_of(command, "\n".join(instructions)))
    assert total
    return int(total[1]) / ITERATIONS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libsatu.a, built for AArch64")
    library = parser.parse_args().library
    print("| Function | Model | Instructions | Multiply-adds | Cycles | Share | Spills |")
    print("|---|---|--:|--:|--:|--:|--:|")
    passed = True
    for loop in loops():
        body = inner_loop(library, loop.function, loop.mnemonic)
        products = [line for line in body if line.startswith(loop.mnemonic)]
        spills = sum(bool(re.search(r"\b(sp|x29)\b", line)) for line in body)
        taken = cycles(body, loop.core)
        share = cycles(products, loop.core) / taken
        passed &= spills == 0 and share >= loop.least_share
        row = [loop.function, loop.core, len(body), len(products), f"{taken:.1f}", f"{share:.0%}", spills]
        print("|", " | ".join(map(str, row)), "|")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
