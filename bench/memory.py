"""This process's resident memory, in MiB."""

import re
from pathlib import Path


def _status(field: str) -> float:
    (kibibytes,) = re.findall(rf"^{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    return int(kibibytes) / 1024


def resident() -> float:
    return _status("VmRSS")


def peak() -> float:
    return _status("VmHWM")


def restart_peak() -> float:
    """Brings the peak down to the present size, and gives that."""
    Path("/proc/self/clear_refs").write_text("5")
    return resident()
