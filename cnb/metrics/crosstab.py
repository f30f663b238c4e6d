"""Reads a pandas frame of confusion counts by its labels and the names of its axes."""

import re
from typing import Any

import numpy as np

# How the words in an axis's name may begin: "y_pred", "Predicted label", "groundTruth".
ROLES = {
    "predicted": r"pred|y?hat|ypred|estimat|output|forecast",
    "actual": r"actual|y?true|truth|observed|reference|target|gold|real\b",
}
MARGIN_NAMES = ("all", "total", "totals", "sum", "grand total")


def read_crosstab(frame: Any, labels: Any) -> tuple[Any, Any]:
    """The counts, with actual in rows and one order of labels down and across, and that order."""
    if frame.ndim != 2:
        return frame, labels
    down, across = (_role(axis.name) for axis in frame.axes)
    if down is not None and down == across:
        raise ValueError(
            f"Both axes of the counts are named as {down} labels: {frame.index.name!r} and "
            f"{frame.columns.name!r}. Name one 'actual' and the other 'predicted'."
        )
    if down == "predicted" or across == "actual":
        frame = frame.T
    frame = _without_margins(frame, labels)
    axes = [axis for axis in frame.axes if axis.name or type(axis).__name__ != "RangeIndex"]
    if len(axes) == 2 and set(frame.index) & set(frame.columns):
        order = list(dict.fromkeys([*frame.index, *frame.columns]))
        if labels is None or set(order) <= set(labels):
            labels = order = order if labels is None else list(labels)
        frame = frame.reindex(index=order, columns=order, fill_value=0)
    elif len(axes) == 1 and labels is None:
        labels = axes[0]
    return frame.to_numpy().tolist(), labels


def _role(name: Any) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", str(name)).lower()
    return next((role for role, start in ROLES.items() if re.search(rf"\b({start})", words)), None)


def _without_margins(frame: Any, labels: Any) -> Any:
    """A last row or column is a margin if it holds the sums, and either its name or the other
    axis agrees. Sums alone are not enough: [[5, 5], [5, 5]] is a coin's matrix."""
    cells = frame.to_numpy()
    if not cells.size or not np.can_cast(np.array(cells.tolist()).dtype, np.float64):
        return frame
    cells, classes = cells.astype(np.float64), [] if labels is None else list(labels)
    last = [axis[-1] for axis in frame.axes]
    sums = [
        isinstance(name, str)
        and name not in classes
        and len(lines) > 1
        and np.allclose(lines[:-1].sum(axis=0), lines[-1], rtol=1e-9, atol=0)
        for name, lines in zip(last, (cells, cells.T), strict=True)
    ]
    both = all(sums) and last[0] == last[1] and max(cells.shape) > 2
    row, column = (
        is_sum and (both or name.strip().lower() in MARGIN_NAMES)
        for is_sum, name in zip(sums, last, strict=True)
    )
    return frame.iloc[: len(cells) - row, : cells.shape[1] - column]
