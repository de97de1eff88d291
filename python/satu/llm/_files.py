"""Replacing a user's files, so that a failure at any point loses nothing."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path


def settle(draft: Path, earlier: Path) -> None:
    """Gives a finished file the mode of the one that it will replace, and waits until it is on the disk."""
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    if earlier.exists():
        shutil.copymode(earlier, draft)


def replace_together(draft: Path, target: Path, names: Sequence[str]) -> None:
    """Makes the named files of `target` those of `draft`, also where that lacks one: all of them, or none.

    The last name is the first to go and the last to come, so a package without it is never a mix of old and new.
    """
    moves = [(target / name, draft / f"earlier-{i}") for i, name in enumerate(names) if os.path.lexists(target / name)]
    moves.reverse()
    for name in names:
        if (draft / name).exists():
            settle(draft / name, target / name)
            moves.append((draft / name, target / name))
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source):
                destination.replace(source)
        raise
