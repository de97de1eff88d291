"""Flash, RAM and instructions per inference on emulated boards, beside TFLite Micro with CMSIS-NN.

docs/results.md has the method, and says where the peer's figures come from.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bench import firmware, front_end, machine, micro_models, report
from bench.cases import DATA, ROOT, Array, Case, folder_cases, seeded_inputs
from bench.firmware import M0, M4, M4_ALIGNED, M55, RV32, Board
from bench.report import Table

BOARDS = (M4, M55, RV32, M0, M4_ALIGNED)
FORMS = ("interpreted", "exported")
RAM, SET_UP = "RAM (arena + static + stack)", "Set-up"


@dataclass(frozen=True)
class Cost:
    code: int
    constants: int  # The model file, or the exported weights and parameters.
    arena: int
    static: int
    stack: int
    instructions: int
    set_up: int  # Instructions, once.

    def measures(self) -> dict[str, int]:
        ram = self.arena + self.static + self.stack
        image = self.code + self.constants
        return {
            "Code": self.code,
            "Whole image": image,
            RAM: ram,
            "Instructions": self.instructions,
            SET_UP: self.set_up,
        }


# The peer on the four int8 models of MLPerf Tiny, which are known by the start of their SHA-256.
PEER = {
    "87cf24194ef9": {
        M4: Cost(27420, 276976, 3012, 8, 868, 573200, 83360),
        M55: Cost(19396, 276976, 9700, 8, 1016, 149906, 203000),
    },
    "aeea43680070": {
        M4: Cost(52788, 53936, 22824, 112, 1340, 7224920, 789240),
        M55: Cost(44104, 53936, 27352, 108, 1476, 1783688, 266125),
    },
    "3c002613d1b2": {
        M4: Cost(50592, 98496, 55000, 112, 1340, 28505040, 540080),
        M55: Cost(40848, 98496, 55032, 108, 1432, 4810938, 222969),
    },
    "597a384c8c2c": {
        M4: Cost(52788, 333288, 100712, 112, 1340, 22608960, 3521960),
        M55: Cost(44104, 333288, 100776, 108, 1476, 6433375, 1057094),
    },
}


def peer_costs(case: Case) -> dict[Board, Cost]:
    return PEER.get(hashlib.sha256(case.path.read_bytes()).hexdigest()[:12], {})


def tool(board: Board, name: str, *arguments: str | Path) -> str:
    return subprocess.run([board.tools + name, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def flash_and_ram(board: Board, image: Path) -> tuple[int, int]:
    listing = tool(board, "size", "-A", image)
    sizes = {name: int(size) for name, size in re.findall(r"^(\S+) +(\d+) +\d+$", listing, re.M)}
    text, unwinding, data, bss = (sizes.get(name, 0) for name in (".text", ".ARM.exidx", ".data", ".bss"))
    return text + unwinding + data, data + bss


def symbol_bytes(board: Board, image: Path, pattern: str) -> int:
    listing = tool(board, "nm", "-S", image)
    return sum(int(size, 16) for size in re.findall(rf"^\w+ (\w+) \w {pattern}$", listing, re.M))


def empty_flash(board: Board, folder: Path) -> int:
    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    return flash_and_ram(board, board.link(folder / "empty.elf", folder / "empty.c"))[0]


def host_outputs(case: Case, inputs: list[Array], folder: Path) -> list[bytes]:
    paths = [folder / f"input_{index}.npy" for index in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array)
    firmware.satu("run", case.path, *paths, "--backend", "reference", "-o", folder / "host")
    count = len(list((folder / "host").iterdir()))
    return [np.load(folder / "host" / f"output_{index}.npy").tobytes() for index in range(count)]


def measure(case: Case, board: Board, form: str) -> Cost:
    """Only integer models are checked against the host, since floats may differ in their last bits."""
    inputs = seeded_inputs(case.path) if peer_costs(case) else case.inputs()  # The peer was measured on noise.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if form == "interpreted":
            arena, ops = firmware.needs(board, case.path)
            image, model = firmware.interpreter(board, ops, folder), case.path.read_bytes()
            run = firmware.run(board, image, [inputs], model, arena)
        else:
            image, model = firmware.exported(board, case.path, folder), b""
            run = firmware.run(board, image, [inputs])
        exact = all(array.dtype.kind != "f" for array in inputs)
        if run.status != 0 or (exact and run.outputs != host_outputs(case, inputs, folder)):
            raise SystemExit(f"{case.name}, {form} on {board.name}, failed or differs from the host")
        if run.instructions[0] is None or run.set_up_instructions is None:
            raise SystemExit(f"{case.name} takes too long for the timer of {board.name}")
        flash, ram = flash_and_ram(board, image)
        constants = symbol_bytes(board, image, r"model_(?:data|params)_\d+")
        code, static = flash - constants - empty_flash(board, folder), ram - symbol_bytes(board, image, "arena")
        return Cost(
            code, constants + len(model), run.arena, static, run.stack, run.instructions[0], run.set_up_instructions
        )


def compare(cases: list[Case], board: Board, form: str) -> Table:
    columns = ["Code", "Whole image", RAM, "Instructions", *([SET_UP] if form == "interpreted" else [])]
    table = Table(f"{board.label}, {form}", "Bytes, and emulated instructions. In brackets: over TFLite Micro's.")
    ratios: dict[str, list[float]] = {}
    for case in cases:
        cost, peer = measure(case, board, form), peer_costs(case).get(board)
        cells = {name: f"{cost.measures()[name]:,}" for name in columns}
        cells[RAM] = f"{cost.arena:,} + {cost.static:,} + {cost.stack:,}"
        if peer:
            for name in columns:
                ratios.setdefault(name, []).append(cost.measures()[name] / peer.measures()[name])
                cells[name] += f" ({ratios[name][-1]:.2f})"
        table.rows.append({"Model": case.name, **cells})
    if ratios:
        table.rows.append({"Model": "mean"} | {name: geometric_mean(values) for name, values in ratios.items()})
    return table


def compare_types(boards: list[Board], forms: list[str]) -> Table:
    """One network in each type and an LSTM in two, which need no files."""
    builds = [(form, level) for form in forms for level in (("-Os", "-O2") if form == "exported" else ("-Os",))]
    note = f"Millions of emulated instructions: {' / '.join(f'{form} at {level}' for form, level in builds)}."

    def cell(case: Case, board: Board) -> str:
        costs = [measure(case, board.built_with(board.flags.replace("-Os", level)), form) for form, level in builds]
        return " / ".join(f"{cost.instructions / 1e6:.2f}" for cost in costs)

    with tempfile.TemporaryDirectory() as name:
        cases = [micro_models.keywords(kind, Path(name)) for kind in micro_models.TYPES]
        cases += [micro_models.lstm(kind, Path(name)) for kind in ("int8", "float")]
        rows = [{"Model": case.name} | {board.label: cell(case, board) for board in boards} for case in cases]
    return Table("Every type on every board", note, rows)


def find_cases(paths: list[Path]) -> list[Case]:
    cases = [Case(str(path), path.resolve(), "given") for path in paths if not path.is_dir()]
    folders = [path for path in paths or [DATA / "models"] if path.is_dir()]
    cases += [case for folder in folders for case in folder_cases(folder) if peer_costs(case)]
    if not cases:
        print("MLPerf Tiny's models were not found, so this measures the demo, for which the peer has no figures.")
    return cases or [Case("digits", ROOT / "examples" / "demo" / "digits.tflite", "demo")]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.micro", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="model files, or folders to search for MLPerf Tiny's")
    parser.add_argument("--core", choices=[board.label for board in BOARDS])
    parser.add_argument("--form", choices=FORMS)
    parser.add_argument(
        "--only", choices=["models", "types", "front-ends"], help="by default all, or the models if files are given"
    )
    machine.add_json_flag(parser, "bench-micro")
    options = parser.parse_args()
    only = options.only or ("models" if any(not path.is_dir() for path in options.models) else None)
    chosen = [board for board in BOARDS if board.label == options.core]
    forms = [options.form] if options.form else list(FORMS)
    sections = {
        "models": lambda: [compare(find_cases(options.models), b, form) for b in chosen or [M4, M55] for form in forms],
        "types": lambda: [compare_types(chosen or list(BOARDS), forms[::-1])],
        "front-ends": front_end.front_ends,
    }
    return report.publish({only: sections[only]} if only else sections, options.json)


if __name__ == "__main__":
    sys.exit(main())
