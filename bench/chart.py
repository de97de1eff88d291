"""Draws ratios as an SVG."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench.timing import RATIO_CAP

AHEAD, BEHIND = "#1f5fa8", "#d55e00"


def draw(ratios: dict[str, float], path: Path) -> None:
    """A bar stops at the cap, and its label gives the whole ratio."""
    figure = Figure(figsize=(7.5, 0.7 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    lengths = [min(ratio, RATIO_CAP) for ratio in ratios.values()]
    bars = axes.barh(list(ratios), lengths, 0.7, color=[AHEAD if length >= 1 else BEHIND for length in lengths])
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios.values()], padding=3, fontsize=9, bbox=backing)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlim=(0, max(lengths) + 0.3), ylim=(len(ratios) - 0.4, -0.6))
    axes.set_xlabel("The peer's time over satu's (above 1, satu is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Text stays text, and nothing varies between two drawings of the same figures.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "satu"}):
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
