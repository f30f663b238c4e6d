"""The confusion matrix, and the correlations that naive Bayes ignores."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cnb.arrays import Array, ArrayLike, Codes, Floats, Label, MatrixLike
from cnb.data.labels import positions
from cnb.metrics.counting import Normalize
from cnb.metrics.display import SHARE_OF
from cnb.metrics.formulas import ratio
from cnb.metrics.matrix import ConfusionMatrix
from cnb.metrics.wording import count_text, label_text, label_texts, text_width
from cnb.plot.canvas import axes_or_new, literal, name_ticks
from cnb.plot.columns import Columns, numeric_values, read_columns

MAX_CORRELATED = 1000
MAX_WRITTEN = 16  # beyond this many rows, the cells are too small for their numbers


def matrix(
    confusion: ConfusionMatrix | MatrixLike,
    y_pred: ArrayLike | None = None,
    *,
    normalize: Normalize | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws a confusion matrix as a heat map.

    Parameters
    ----------
    confusion : ConfusionMatrix or array-like
        The matrix, a square table of counts or, with `y_pred`, the actual labels.
    y_pred : array-like of shape (n_samples,), optional
        The predicted labels.
    normalize : {"true", "pred", "all"}, optional
        Gives shares of each actual row, of each predicted column or of the total.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cnb
    >>> ax = cnb.plot.matrix(["ham", "ham", "spam"], ["ham", "spam", "spam"])
    """
    if y_pred is not None:
        confusion = ConfusionMatrix(cast("ArrayLike", confusion), y_pred)
    elif not isinstance(confusion, ConfusionMatrix):
        confusion = ConfusionMatrix.from_counts(confusion)
    if len(confusion.labels) == 0:
        raise ValueError("The matrix has no classes, so there is nothing to draw.")
    show: Callable[[float], str]
    if normalize is None:
        cells, meaning, show = confusion.counts, "count", count_text
        top = cells.max() or 1
    else:
        cells, show, top = confusion.shares(normalize), _two_decimals, 1
        meaning = f"share of {SHARE_OF[normalize]}"
    ax = _draw(cells, label_texts(confusion.labels), "Blues", (0, top), meaning, show, ax)
    ax.set(xlabel="predicted", ylabel="actual")
    return ax


def correlation(
    X: MatrixLike,
    y: ArrayLike,
    columns: Columns | None = None,
    *,
    label: Label | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws the correlations of numeric columns within classes, which naive Bayes takes as zero.

    Each pair of columns uses the rows that have both. Grey means undefined, as for a constant
    column.

    Parameters
    ----------
    X : table of shape (n_samples, n_features)
        An array, a sparse matrix, a frame or a list of rows.
    y : array-like of shape (n_samples,)
        The labels.
    columns : name or list of names, optional
        The columns to show: by name or, in an array, by position. By default, all.
    label : label, optional
        One class to show. By default each class's means are taken out, and all are pooled.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cnb
    >>> ax = cnb.plot.correlation([[1, 2], [2, 5], [6, 1], [8, 2]], [0, 0, 1, 1])
    """
    names, chosen, classes, codes = read_columns(X, y, columns, MAX_CORRELATED)
    rows: Any = slice(None)
    if label is not None:
        if (code := positions(classes, [label])[0]) < 0:
            raise ValueError(f"y has no label {label!r}.")
        rows = codes == code
    shown, residuals = [], []
    for name, column in zip(names, chosen, strict=True):
        if (numbers := numeric_values(column)) is not None:
            shown.append(name)
            residuals.append(_residuals(numbers[rows], codes[rows]))
        elif columns is not None:
            raise ValueError(f"A correlation needs numbers, but {column.what} holds categories.")
    if not shown:
        raise ValueError("X has no numeric columns to correlate.")
    cells = _pairwise_correlations(np.array(residuals))
    ax = _draw(cells, label_texts(shown), "RdBu_r", (-1, 1), "correlation", _two_decimals, ax)
    ax.set_title("within classes" if label is None else f"within {label_text(label)}", **literal())
    return ax


def _residuals(numbers: Floats, codes: Codes) -> Floats:
    """Deviations from the class's mean, on a scale whose squares cannot overflow."""
    present = ~np.isnan(numbers)
    own, values = codes[present], numbers[present]
    values /= np.abs(values).max(initial=0) or 1
    # Subtracting one of each class's own values first leaves a constant class exactly zero.
    anchors = np.zeros(codes.max() + 1)
    anchors[own] = values
    values -= anchors[own]
    residuals = np.full(len(numbers), np.nan)
    residuals[present] = values - ratio(np.bincount(own, values), np.bincount(own))[own]
    return residuals


def _pairwise_correlations(residuals: Floats) -> Floats:
    present, filled = ~np.isnan(residuals), np.nan_to_num(residuals)
    squares = filled**2 @ present.T.astype(np.float64)
    return ratio(filled @ filled.T, np.sqrt(squares * squares.T))


def side_for(names: list[str]) -> float:
    """The inches that a heat map of these rows needs."""
    return min(2.4 + 0.42 * len(names), 7) + 0.06 * max(map(text_width, names))


def _draw(
    cells: Array,
    names: list[str],
    palette: str,
    limits: tuple[float, float],
    meaning: str,
    show: Callable[[float], str],
    ax: Axes | None,
) -> Axes:
    ax = axes_or_new(ax, side_for(names) + 1, side_for(names))
    colours = colormaps[palette].with_extremes(bad="0.85")
    image = ax.imshow(cells, colours, vmin=limits[0], vmax=limits[1])
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10], integer=cells.dtype.kind == "i")
    ax.figure.colorbar(image, ax=ax, label=meaning, ticks=ticks, shrink=0.8)
    name_ticks(ax.xaxis, names, fitting=32)
    name_ticks(ax.yaxis, names)
    if len(names) <= MAX_WRITTEN:
        texts = {cell: show(value) for cell, value in np.ndenumerate(cells)}
        size = min(10, 85 * (2 + 0.42 * len(names)) / len(names) / max(map(len, texts.values())))
        for (row, column), text in texts.items():
            ink = "white" if abs(cells[row, column]) > 0.6 * limits[1] else "black"
            ax.text(column, row, text, color=ink, fontsize=size, ha="center", va="center")
    return ax


def _two_decimals(value: float) -> str:
    return "NaN" if np.isnan(value) else f"{value:z.2f}"
