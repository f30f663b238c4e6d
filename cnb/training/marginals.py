"""Each column's values by class, as a model's aggregates know them, and rows simulated from them.

The columns are joined by a copula. That keeps what the weights depend on: how well each
column tells the classes apart, and how far the columns repeat one another.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cnb.arrays import Codes, Floats, Indices
from cnb.data.coding import factorize
from cnb.data.storage import ArrayColumn, Column
from cnb.distributions.base import ColumnEstimate
from cnb.statistics.sketch import QuantileSketch

# The standard normal's density against its distribution function.
_GRID = np.linspace(-5, 5, 401)
_SHARES = np.array([0.5 * math.erfc(-z / math.sqrt(2)) for z in _GRID])
_DENSITY = np.exp(-(_GRID**2) / 2) / math.sqrt(2 * math.pi)


class Marginal(NamedTuple):
    """`levels` are the intervals of a sketch, or categories. `counts` are by class: of the missing
    cells, and then of the levels in the `order` that the copula ranks them by."""

    counts: Floats
    levels: QuantileSketch | Sequence[Any]
    order: Indices

    @classmethod
    def of_sketch(cls, sketch: QuantileSketch, class_count: Floats) -> Self:
        return cls(_with_missing(sketch.counts, class_count), sketch, np.arange(len(sketch.lows)))

    @classmethod
    def of_categories(cls, column: ColumnEstimate, class_count: Floats) -> Self:
        """By their mean class, which columns that say the same thing share."""
        assert column.counts is not None
        shares = column.counts.T / class_count[:, None].clip(1e-300)
        mean_class = np.arange(len(shares)) @ shares / shares.sum(axis=0).clip(1e-300)
        order = np.argsort(mean_class.round(9), kind="stable")
        return cls(_with_missing(column.counts.T[:, order], class_count), column.levels, order)

    def normal_scores(self, column: Column, labels: Codes) -> Floats:
        """The mean of a standard normal over each cell's span of ranks within its class."""
        above = self.counts.cumsum(axis=1) / self.counts.sum(axis=1, keepdims=True).clip(1e-300)
        places = self._places(column)
        high, low = above[labels, places], np.where(places > 0, above[labels, places - 1], 0)
        drop = np.interp(low, _SHARES, _DENSITY) - np.interp(high, _SHARES, _DENSITY)
        return np.asarray(drop / np.maximum(high - low, 1e-12))

    def _places(self, column: Column) -> Indices:
        if isinstance(self.levels, QuantileSketch):
            values = column.numbers()
            levels = np.where(values == values, self.levels.place_of(values), -1)
        else:
            (codes, found), place_of = factorize(column), {v: i for i, v in enumerate(self.levels)}
            levels = np.array([*(place_of.get(value, -1) for value in found), -1])[codes]
        return np.append(self.order.argsort() + 1, 0)[levels]

    def simulate(self, labels: Codes, ranks: Floats, rng: "np.random.Generator") -> Any:
        """A cell for each row, whose rank within its class is a share from 0 to 1."""
        above = self.counts.cumsum(axis=1) / self.counts.sum(axis=1, keepdims=True).clip(1e-300)
        n_levels, lined_up = above.shape[1], (above + np.arange(len(above))[:, None]).ravel()
        places = (lined_up.searchsorted(labels + ranks) - labels * n_levels).clip(0, n_levels - 1)
        levels = np.append(-1, self.order)[places]
        if not isinstance(self.levels, QuantileSketch):
            return np.fromiter([*self.levels, None], object, n_levels)[levels]
        cells, present = np.full(len(places), np.nan), places > 0
        cells[present] = self.levels.values(levels[present], rng.random(present.sum()))
        return cells


def _with_missing(counts: Floats, class_count: Floats) -> Floats:
    missing = class_count - counts.sum(axis=1)
    return np.column_stack([np.where(missing > 1e-6 * class_count, missing, 0), counts])


def ranks_within_classes(values: Floats, labels: Codes, rng: "np.random.Generator") -> Floats:
    """Evenly spaced shares, so that each class has its column's own counts and no others."""
    sizes, order = np.bincount(labels), np.lexsort((values, labels))
    ranks = np.empty(len(labels))
    ranks[order] = np.arange(len(labels)) - (sizes.cumsum() - sizes)[labels[order]]
    return np.asarray((ranks + rng.uniform(0.01, 0.99, len(sizes))[labels]) / sizes[labels])


def scattered(column: Column, own_labels: Codes, labels: Codes) -> Column:
    """Each cell of the column in a row of its class, as far as there are any; the rest missing."""
    assert isinstance(column, ArrayColumn)
    sources = np.full(len(labels), -1)
    for label in np.unique(own_labels).tolist():
        rows, cells = np.flatnonzero(labels == label), np.flatnonzero(own_labels == label)
        sources[rows[: len(cells)]] = cells[: len(rows)]
    missing = sources < 0 if column.missing is None else (sources < 0) | column.missing[sources]
    return ArrayColumn(column.values[sources], column.what, missing, column.cell_type)
