"""Builds firmware with examples/firmware/Makefile and runs it under QEMU."""

import json
import os
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.cases import ROOT, Array

BUILD = Path(os.environ.get("SATU_BUILD", ROOT / "build")).resolve()
RUNNER = ROOT / "bench" / "micro_runner.c"
TICKS_WRAPPED = 2**32 - 1


@dataclass(frozen=True)
class Board:
    name: str
    core: str
    instructions_per_tick: float  # With -icount shift=0 an instruction takes 1 ns.
    emulator: tuple[str, ...] = ("qemu-system-arm",)
    tools: str = "arm-none-eabi-"
    job_address: int = 0x21000000
    flags: str = "-Os"

    def built_with(self, flags: str) -> "Board":
        return replace(self, flags=flags)

    @property
    def label(self) -> str:
        """The core, and any flags but the usual one."""
        return self.core + self.flags.replace("-Os", "").replace(" ", "")

    def make(self, *arguments: str) -> None:
        command = ["make", "--silent", f"-j{os.cpu_count()}", f"BOARD={self.name}", f"CORE={self.core}"]
        command += [f"FLAGS={self.flags}", f"OUT={self.out}", *arguments]
        subprocess.run(command, cwd=ROOT / "examples" / "firmware", check=True)

    @property
    def out(self) -> Path:
        return BUILD / "firmware" / self.label

    def library(self) -> Path:
        self.make("library")
        return self.out / "satu_micro.o"

    def link(self, image: Path, *parts: str | Path) -> Path:
        self.make("image", f"IMAGE={image}", "WITH=" + " ".join(f"'{part}'" for part in parts))
        return image

    def boot(self, image: Path, *flags: str) -> subprocess.CompletedProcess[str]:
        """What the firmware prints comes back as `stderr`."""
        quiet = ["-nic", "none", "-display", "none", "-monitor", "none", "-serial", "none"]
        command = [*self.emulator, "-M", self.name, *quiet, "-semihosting-config", "enable=on,target=native"]
        return subprocess.run([*command, *flags, "-kernel", image], capture_output=True, text=True, timeout=600)


M4 = Board("mps2-an386", "cortex-m4", 40)
M55 = Board("mps3-an547", "cortex-m55", 31.25)
M4_ALIGNED = M4.built_with("-Os -mno-unaligned-access")  # The start-up code makes such accesses fault.
_LARGER_MICROBIT = ("-global", "nrf51-soc.flash-size=0x400000", "-global", "nrf51-soc.sram-size=0x1400000")
M0 = Board("microbit", "cortex-m0", 62.5, emulator=("qemu-system-arm", *_LARGER_MICROBIT))
RV32 = Board(
    "virt",
    "rv32",
    1,
    emulator=("qemu-system-riscv32", "-bios", "none"),
    tools="riscv64-unknown-elf-",
    job_address=0x81000000,
)


@dataclass(frozen=True)
class Run:
    status: int
    arena: int
    stack: int
    set_up_instructions: int | None  # None where the timer wrapped.
    instructions: list[int | None]  # Per step.
    outputs: list[bytes]  # Those of the first step, then those of the second, and so on.


def satu(*arguments: str | Path) -> str:
    return subprocess.run([BUILD / "satu", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def needs(board: Board, model: Path) -> tuple[int, str]:
    """The interpreter's arena and the rows of its table."""
    target = json.loads(satu("inspect", model, "--target", board.core, "--json"))["target"]
    return target["arena_bytes"], target["ops"]


def interpreter(board: Board, ops: str, folder: Path) -> Path:
    return board.link(folder / "interpreted.elf", RUNNER, f"-DOPS(OP)={ops}", board.library())


def exported(board: Board, model: Path, folder: Path, *flags: str) -> Path:
    satu("export-c", model, "-o", folder / "model", "--target", board.core)
    return board.link(folder / "exported.elf", RUNNER, *flags, f"-I{folder / 'model'}", *(folder / "model").glob("*.c"))


def run(board: Board, image: Path, steps: Sequence[Sequence[Array]], model: bytes = b"", arena: int = 0) -> Run:
    """Gives a runner each step's inputs in turn. The interpreter also needs the model and an arena size."""
    job = image.with_suffix(".job")
    inputs = b"".join(array.tobytes() for step in steps for array in step)
    job.write_bytes(struct.pack("<4I", len(model), arena, len(steps), 0) + model + inputs)
    done = board.boot(
        image, "-icount", "shift=0", "-device", f"loader,file={job},addr={board.job_address},force-raw=on"
    )
    printed: dict[str, list[str]] = {"ticks": [], "output": []}
    for line in done.stderr.splitlines():
        label, _, value = line.partition(" ")
        printed.setdefault(label, []).append(value)
    if "stack" not in printed:
        raise RuntimeError(f"{image.name} did not finish on {board.name}:\n{done.stderr[-2000:]}")

    def instructions(ticks: str) -> int | None:
        return None if int(ticks) == TICKS_WRAPPED else round(int(ticks) * board.instructions_per_tick)

    return Run(
        status=done.returncode,
        arena=int(printed["arena"][0]),
        stack=int(printed["stack"][0]),
        set_up_instructions=instructions(printed["set_up"][0]),
        instructions=[instructions(ticks) for ticks in printed["ticks"]],
        outputs=[bytes.fromhex(text) for text in printed["output"]],
    )
