"""Each column's distribution within each class: what naive Bayes learns from."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from cnb.arrays import Array, ArrayLike, Codes, Floats, MatrixLike
from cnb.data.coding import factorize
from cnb.data.columns import Column
from cnb.metrics.formulas import ratio
from cnb.metrics.wording import label_text, label_texts
from cnb.plot.canvas import add_legend, literal, name_ticks
from cnb.plot.columns import Columns, numeric_values, read_columns

MAX_COLUMNS = 64
MAX_CLASSES = 30
MAX_BARS = 10


def distributions(
    X: MatrixLike,
    y: ArrayLike,
    columns: Columns | None = None,
    *,
    bins: int = 24,
    ax: Axes | ArrayLike | None = None,
) -> Array:
    """Draws one panel per column: a histogram for each class, or bars for categories.

    Heights are shares of the class's rows that have a value, so that a small class is as visible
    as a large one.

    Parameters
    ----------
    X : table of shape (n_samples, n_features)
        An array, a sparse matrix, a frame or a list of rows.
    y : array-like of shape (n_samples,)
        The labels.
    columns : name or list of names, optional
        The columns to show: by name or, in an array, by position. By default, all.
    bins : int, default 24
        The most bars in a histogram.
    ax : array-like of matplotlib.axes.Axes, optional
        One for each column. By default, a grid on a new figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes, flat

    Examples
    --------
    >>> import cnb
    >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
    >>> len(cnb.plot.distributions(X, y))
    1
    """
    names, chosen, classes, codes = read_columns(X, y, columns, MAX_COLUMNS)
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"This picture shows at most {MAX_CLASSES} classes, not {len(classes):,}.")
    axes = _grid(len(chosen)) if ax is None else np.ravel(np.asarray(ax))
    if len(axes) < len(chosen):
        raise ValueError(f"ax holds {len(axes)} Axes for {len(chosen)} columns.")
    colours: list[Any] = [f"C{code}" for code in range(len(classes))]
    if len(classes) > 10:  # the default colours would repeat
        colours = list(colormaps["turbo"](np.linspace(0, 1, len(classes))))

    for panel, name, column in zip(axes, names, chosen, strict=False):
        numbers = numeric_values(column)
        if numbers is None or len(values := factorize(column).values) <= 2:
            _draw_bars(panel, column, codes, colours)
        else:
            _draw_histograms(panel, numbers, codes, colours, bins)
            if isinstance(values[0], datetime | timedelta):
                _mark_times(panel, values[0])
            else:
                _mark_numbers(panel)
        title = label_text(name) if isinstance(name, str) else f"column {label_text(name)}"
        panel.set_title(title, fontsize="medium", **literal())
        if (cell := panel.get_subplotspec()) is None or cell.is_first_col():
            panel.set_ylabel("share of the class")
    artists = [Patch(color=c, label=x) for c, x in zip(colours, label_texts(classes), strict=True)]
    # Beside the last panel, where it hides no data.
    corner = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": -(-len(classes) // 10)}
    add_legend(panel, artists, title="class", fontsize="small", frameon=False, **corner)
    if ax is None and len(chosen) % panel.get_subplotspec().get_geometry()[1]:
        panel.get_legend().set_in_layout(False)  # it lies in an empty cell
    return axes


def _grid(panels: int) -> Array:
    across = panels if panels <= 4 else 3 if panels in (5, 6, 9) else 4
    down = -(-panels // across)
    figure = pyplot.figure(figsize=(2.8 * across + 1, 2.4 * down + 0.2), layout="constrained")
    return np.array([figure.add_subplot(down, across, index + 1) for index in range(panels)])


def _shares(indices: Array, count: int, codes: Codes, classes: int) -> Floats:
    """Counts by class and bin, as shares, leaving out rows in bin -1."""
    present = indices >= 0
    cells = codes[present].astype(np.intp) * count + indices[present]
    counts = np.bincount(cells, minlength=classes * count).reshape(classes, count)
    return np.nan_to_num(ratio(counts, counts.sum(1, keepdims=True)))


def _draw_histograms(
    ax: Axes, numbers: Floats, codes: Codes, colours: list[Any], bins: int
) -> None:
    present = numbers[~np.isnan(numbers)]
    edges: Array = np.histogram_bin_edges(present, bins)
    if not (present % 1).any():
        # Bins that hold unequal numbers of integers would draw a comb.
        width = np.ceil((edges[-1] - edges[0] + 1) / bins)
        edges = edges[0] - 0.5 + width * np.arange((edges[-1] - edges[0]) // width + 2)
    indices = np.where(np.isnan(numbers), -1, np.searchsorted(edges[1:-1], numbers, side="right"))
    for heights, colour in zip(
        _shares(indices, len(edges) - 1, codes, len(colours)), colours, strict=True
    ):
        ax.stairs(heights, edges, color=colour, fill=True, alpha=0.5 / max(len(colours), 2))
        ax.stairs(heights, edges, color=colour, linewidth=1.2)


def _mark_numbers(ax: Axes) -> None:
    """Fewer ticks for longer numbers. matplotlib allows every number three letters."""
    letters = max(
        len(f"{end:.0f}" if abs(end) >= 1 else f"{end:.2g}") for end in ax.dataLim.intervalx
    )
    if letters > 3:
        ax.locator_params("x", nbins=3 if letters > 5 else 4, min_n_ticks=2)


def _mark_times(ax: Axes, example: datetime | timedelta) -> None:
    """The axis counts seconds, since 1970 in the case of dates."""
    if isinstance(example, timedelta):
        ax.set_xlabel("seconds")
        return
    low, high = ax.dataLim.intervalx
    unit: Any = "D" if high - low > 5 * 86_400 else "s"
    ticks = np.linspace(low, high, 4)
    ax.set_xticks(
        ticks, np.datetime_as_string(ticks.astype("M8[s]"), unit), rotation=20, ha="right"
    )


def _draw_bars(ax: Axes, column: Column, codes: Codes, colours: list[Any]) -> None:
    indices, values = factorize(column)
    shares = _shares(indices, len(values), codes, len(colours))
    if len(values) > MAX_BARS:
        order = np.argsort(-shares.sum(0), kind="stable")
        shown, rest = order[: MAX_BARS - 1].tolist(), order[MAX_BARS - 1 :]
        names = [*label_texts([values[index] for index in shown]), f"({len(rest):,} others)"]
        shares = np.column_stack([shares[:, shown], shares[:, rest].sum(1)])
    else:
        numeric = all(isinstance(value, int | float) for value in values)
        shown = sorted(range(len(values)), key=lambda i: values[i] if numeric else str(values[i]))
        names, shares = label_texts([values[index] for index in shown]), shares[:, shown]
    width = 0.8 / len(colours)
    for code, colour in enumerate(colours):
        left = np.arange(len(names)) - 0.4 + code * width
        ax.bar(left, shares[code], width, align="edge", color=colour)
    name_ticks(ax.xaxis, names, fitting=28)
