"""Checks that each folder includes only from itself and from the folders before it in LAYERS,
and that system headers beyond standard C appear only in src/os."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CORE = "base wire ops memory micro os simd graph files passes backends runtime image audio text train export quantize"
LAYERS = ["include", *(f"src/{name}" for name in CORE.split()), "cli", "compat", "python"]
PUBLIC_ONLY = {"cli", "compat", "python"}
STANDARD_C = "assert ctype errno float inttypes limits math setjmp stdarg"
STANDARD_C += " stdatomic stdbool stddef stdint stdio stdlib string"
LIBRARIES = "cJSON pcre2 utf8proc zip zlib"
PORTABLE_HEADERS = {
    f"{name}.h" for name in [*STANDARD_C.split(), "arm_neon", "immintrin", "wasm_simd128", *LIBRARIES.split()]
}
SUFFIXES = {".c", ".h", ".inc", ".def"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(path: Path) -> str | None:
    return next((layer for layer in LAYERS if path.is_relative_to(ROOT / layer)), None)


def may_include(layer: str, other: str | None) -> bool:
    if layer in PUBLIC_ONLY:
        return other in (layer, "include")
    return other in LAYERS[: LAYERS.index(layer) + 1]


def violations(path: Path) -> Iterator[str]:
    name = path.relative_to(ROOT)
    layer = layer_of(path)
    if layer is None:
        yield f"{name}: its folder has no place in LAYERS"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            candidates = (folder / match[1] for folder in (path.parent, ROOT / "include", ROOT / "src", ROOT))
            target = next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)
            if target and not may_include(layer, layer_of(target)):
                yield f"{name}:{number}: {layer} may not include {match[1]}"
            if not target and layer.startswith("src/") and layer != "src/os" and match[1] not in PORTABLE_HEADERS:
                yield f"{name}:{number}: {match[1]} is no standard C header, so it belongs in src/os"


def main() -> int:
    folders = sorted({layer.split("/")[0] for layer in LAYERS})
    files = (path for folder in folders for path in sorted((ROOT / folder).rglob("*")) if path.suffix in SUFFIXES)
    problems = [problem for path in files for problem in violations(path)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
