"""The three kinds of log term. A row's score for a class is a bias plus one term per column.

Tables are by column (or category), then class. A missing cell has no term.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from cnb._core.axes import Axes
from cnb.arrays import Floats, Indices
from cnb.data.rules import FINITE, Rule
from cnb.statistics.histograms import axes_of


@dataclass(frozen=True)
class Terms:
    """quadratic: base - ((x - mean) * factor) ** 2
    linear:    base + x * factor, where 0 * -inf is 0
    lookup:    the line of `factor` for x among the column's `keys` (or bins); none if x is unseen

    `columns` are the ascending positions in the input of the columns that the terms read.
    """

    kind: Literal["quadratic", "linear", "lookup"]
    columns: Indices
    factor: Floats
    base: Floats | None = None
    mean: Floats | None = None
    keys: Sequence[Floats] = ()
    binned: bool = False
    rule: Rule = FINITE

    def axes(self) -> Axes:
        return axes_of(self.keys, self.binned)

    def at(self, columns: Sequence[int] | Indices) -> Self:
        """The same terms, reading these columns."""
        return replace(self, columns=np.asarray(columns, np.intp))

    def times(self, weights: Floats) -> Self:
        """Each column's terms multiplied by its non-negative weight."""
        by_line = weights[:, None]
        if self.kind == "lookup":
            by_line = np.repeat(by_line, [len(keys) + self.binned for keys in self.keys], axis=0)
        elif self.kind == "quadratic":
            by_line = np.sqrt(by_line)
        factor = np.where(by_line > 0, self.factor, 0.0) * by_line
        base = None if self.base is None else self.base * weights[:, None]
        return replace(self, factor=factor, base=base)


def quadratic(mean: Floats, factor: Floats, base: Floats) -> Terms:
    return Terms("quadratic", np.arange(len(factor)), factor, base, mean)


def linear(factor: Floats, base: Floats | None, rule: Rule) -> Terms:
    return Terms("linear", np.arange(len(factor)), _informative(factor), base, rule=rule)


def lookup(
    table: Floats, keys: Sequence[Floats], binned: bool = False, rule: Rule = FINITE
) -> Terms:
    """`keys` has each column's sorted values or, if `binned`, the edges between its bins."""
    return Terms(
        "lookup", np.arange(len(keys)), _informative(table), None, None, keys, binned, rule
    )


def _informative(table: Floats) -> Floats:
    """A value that no class allows tells none from another, so it is no evidence."""
    suspects = np.flatnonzero(np.isinf(table[:, 0]))
    useless = suspects[(table[suspects] == table[suspects, :1]).all(axis=1)]
    if len(useless):
        table = table.copy()
        table[useless] = 0
    return table
