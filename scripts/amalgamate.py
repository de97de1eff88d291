"""Writes the library as satu.c and satu.h, and the interpreter for boards as satu_micro.c and satu_micro.h.

Usage: amalgamate.py FOLDER [satu | satu_micro]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
GUARD = re.compile(r"^#ifndef (\w+_H)\n#define \1$", re.MULTILINE)
FREESTANDING = ["base", "wire", "ops", "memory", "micro"]

NOTICE = "// satu, a runtime for .tflite and .circle models. Generated from its source tree. Licence: Apache-2.0.\n"
PREAMBLE = """\
// Build it as in `cc -O2 main.c satu.c -lm`. It needs only the C library, and so refuses nnpackages, tokenizers
// and export to C.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#if __SIZEOF_POINTER__ == 4 && !defined(_FILE_OFFSET_BITS)
#define _FILE_OFFSET_BITS 64
#endif
#define SATU_CORE_ONLY

// Contraction would let integer results that pass through floats differ between targets.
#ifdef __FAST_MATH__
#error "satu's results depend on exact float arithmetic: build it without -ffast-math"
#elif defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off", "tree-vectorize", "no-math-errno")
#endif

#include "satu.h"
"""
MICRO_PREAMBLE = """\
// Build it with -ffunction-sections -fdata-sections and link with -Wl,--gc-sections -lm, so that only the operators in
// the firmware's table cost flash.
#if __SIZEOF_INT__ < 4
#error "satu needs a 32-bit or 64-bit processor"
#endif

// Contraction would let integer results that pass through floats differ between targets.
#ifdef __FAST_MATH__
#error "satu's results depend on exact float arithmetic: build it without -ffast-math"
#elif defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off", "no-math-errno")
#endif
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define SATU_ON_HOST 0 // Whatever the compiler assumes, there is no message text.
#include "satu_micro.h"
"""


def included(line: str, path: Path) -> Path | None:
    """The project's file that the line includes, if any."""
    if not (match := INCLUDE.match(line)):
        return None
    candidates = (folder / match[1] for folder in (path.parent, ROOT / "include", ROOT / "src"))
    return next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)


def emit(path: Path, written: set[Path]) -> Iterator[str]:
    """The file, after the guarded headers that it needs. Those go first since their #include may be conditional."""
    written.add(path)
    body = []
    for line in expand(path):
        if isinstance(line, str):
            body.append(line)
        elif line not in written:
            yield from emit(line, written)
    yield f"\n// ==== {path.relative_to(ROOT)} ====\n"
    yield from body


def expand(path: Path) -> Iterator[str | Path]:
    """The file's lines, with each unguarded include written out, and each guarded one as its path."""
    for line in path.read_text().splitlines(keepends=True):
        target = included(line, path)
        if target is None:
            yield line
        elif GUARD.search(target.read_text()):
            yield target
        else:
            yield from expand(target)


def join(paths: list[Path], written: set[Path]) -> str:
    return "".join(line for path in paths if path not in written for line in emit(path, written))


def write_library(folder: Path) -> None:
    written: set[Path] = set()
    header = join(sorted(ROOT.glob("include/satu/*.h")), written)
    source = join(sorted(ROOT.glob("src/**/*.c")), written)
    (folder / "satu.h").write_text(NOTICE + header)
    (folder / "satu.c").write_text(NOTICE + PREAMBLE + source)


def write_interpreter(folder: Path) -> None:
    written: set[Path] = set()
    header = join([ROOT / "include/satu/micro.h"], written)
    source = join([path for name in FREESTANDING for path in sorted(ROOT.glob(f"src/{name}/**/*.c"))], written)
    (folder / "satu_micro.h").write_text(NOTICE + header)
    (folder / "satu_micro.c").write_text(NOTICE + MICRO_PREAMBLE + source)


def main(folder: str, *names: str) -> None:
    writers = {"satu": write_library, "satu_micro": write_interpreter}
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names or writers:
        writers[name](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
