"""Draws docs/images/speed.png from the first table of docs/benchmarks.md."""

import re
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).resolve().parents[1] / "docs"


def speed_ups():
    """(work, speed-up on one thread, on all) for each row."""
    table = re.search(r"(?m)^\| Work .*\n(\|.*\n)+", (DOCS / "benchmarks.md").read_text("utf-8"))
    for line in table[0].splitlines()[2:]:
        work, _, one, every, *_ = line.strip("| ").split(" | ")
        yield work.replace("`", ""), *(float(re.search(r"([\d.]+)×", c)[1]) for c in (one, every))


def draw():
    names, one, every = zip(*speed_ups(), strict=True)
    figure, ax = pyplot.subplots(figsize=(9, 1.2 + 0.32 * len(names)), layout="constrained")
    bars = ax.barh(range(len(names)), every, color="C0", label="two threads")
    ax.plot(one, range(len(names)), "D", color="C1", markersize=4, label="one thread")
    ax.bar_label(bars, [f"{ratio:.0f}×" for ratio in every], padding=7)
    ax.set_yticks(range(len(names)), names, fontsize=9)
    ax.set(xscale="log", xlim=(1, 2 * max(every)), xlabel="times as fast as scikit-learn")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    draw()
