"""Results as tables, which print as Markdown and save as JSON."""

import json
import math
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Row = dict[str, Any]  # By column heading. A row may leave columns out.


@dataclass
class Table:
    title: str
    note: str = ""
    rows: list[Row] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # What a peer cannot run.
    failures: list[str] = field(default_factory=list)  # What satu cannot run, gets wrong, or takes too long over.


def format_cell(value: object) -> str:
    """Numbers get three significant digits."""
    if isinstance(value, float):
        if not math.isfinite(value) or abs(value) < 1e-3:
            return f"{value:.2g}"
        return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"
    return "" if value is None else " ".join(str(value).split()).replace("|", "\\|").replace("<", "&lt;")


def markdown(table: Table, level: int = 2) -> str:
    blocks = [f"{'#' * level} {table.title}", table.note]
    if table.rows:
        headings = list(dict.fromkeys(heading for row in table.rows for heading in row))
        textual = {heading for row in table.rows for heading, value in row.items() if isinstance(value, str)}
        lines = [headings, ["---" if heading in textual else "--:" for heading in headings]]
        lines += [[format_cell(row.get(heading)) for heading in headings] for row in table.rows]
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    blocks.append("\n".join(f"- Skipped: {format_cell(reason)}" for reason in dict.fromkeys(table.skipped)))
    blocks.append("\n".join(f"- **Failed:** {format_cell(reason)}" for reason in dict.fromkeys(table.failures)))
    return "\n\n".join(block for block in blocks if block) + "\n"


def save(results: dict[str, list[Table]], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {section: [asdict(table) for table in tables] for section, tables in results.items()}
    path.write_text(json.dumps(content, indent=1) + "\n")


def load(path: Path) -> dict[str, list[Table]]:
    return {section: [Table(**table) for table in tables] for section, tables in json.loads(path.read_text()).items()}


def publish(sections: Mapping[str, Callable[[], list[Table]]], path: Path) -> int:
    """Measures, prints and saves each section in turn. Gives the exit status."""
    results = {}
    for name, measure in sections.items():
        start = time.monotonic()
        results[name] = measure()
        print(f"section {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        for table in results[name]:
            print(markdown(table), flush=True)
        save(results, path)
    return int(any(table.failures for tables in results.values() for table in tables))
