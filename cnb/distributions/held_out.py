"""What a column says about each sampled row, had the model not seen that row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cnb._core import encoding
from cnb.arrays import Array, Codes, Floats, Indices
from cnb.data.corpus import Corpus
from cnb.data.rules import FINITE, Rule
from cnb.data.storage import Column

MAX_SCORED_CELLS = 2**17


class SampledColumn(NamedTuple):
    """Row i holds the value or bin numbered `codes[i]`, one of `size`, or is missing at -1."""

    codes: Codes
    size: int
    numbers: Floats | None = None  # the values, if they are numbers
    corpus: Corpus | None = None  # the rows, if they are texts
    edges: Floats | None = None
    values_in_bin: Floats | None = None

    @classmethod
    def of_numbers(cls, column: Column, rule: Rule = FINITE) -> Self:
        numbers = column.numbers().astype(np.float64, copy=False)
        rule.check(numbers, column.place)
        codes = np.empty(len(numbers), np.int32)
        firsts = encoding.code_reals(numbers, None, codes)
        return cls(codes, len(firsts), numbers[firsts])

    def take(self, rows: Indices) -> Self:
        corpus = None if self.corpus is None else self.corpus.take(rows)
        return self._replace(codes=self.codes.take(rows), corpus=corpus)

    def binned(self, edges: Floats, bins: Codes) -> Self:
        """`bins` has the bin of each value."""
        codes = np.append(bins, np.int32(-1)).take(self.codes, mode="wrap")
        variety = np.bincount(bins, minlength=len(edges) + 1).astype(np.float64)
        return type(self)(codes, len(edges) + 1, edges=edges, values_in_bin=variety)

    def values(self) -> Floats:
        """By row, with NaN for a missing cell."""
        assert self.numbers is not None
        return np.append(self.numbers, np.nan)[self.codes]

    def fingerprint(self) -> bytes:
        """Equal for columns that say the same of every row."""
        if self.corpus is not None:
            return self.corpus.fingerprints().tobytes()
        return (self.codes if self.numbers is None else self.values()).tobytes()


class Observations(NamedTuple):
    """Distinct rows: their classes, their weights, and the weight that is left out with each.

    The weights count observations, one of which has the sample weight `unit`.
    """

    labels: Codes
    weights: Floats
    taken: Floats
    classes: Array
    unit: float = 1.0

    @property
    def n_classes(self) -> int:
        return len(self.classes)


@dataclass(frozen=True)
class HeldOutTerm:
    """Log terms, up to a constant per row. A missing cell's are all 0.

    `own` has each row's term for its own class, with the row left out. `other(rows, classes)`
    has the terms for other classes, and broadcasts. `gain` is how much better than the priors the
    column alone predicts the rows, in nats.
    """

    own: Floats
    other: Callable[[Indices, Codes], Floats]
    gain: float

    @classmethod
    def of(cls, own: Floats, other: Callable[[Indices, Codes], Floats], seen: Observations) -> Self:
        step = 1 + len(own) * seen.n_classes // MAX_SCORED_CELLS
        rows = np.arange(0, len(own), step)
        terms = other(rows, np.arange(seen.n_classes, dtype=np.int32)[:, None])
        terms[seen.labels[rows], np.arange(len(rows))] = own[rows]
        shares = summed(seen.labels, seen.weights, seen.n_classes) / seen.weights.sum()
        # One wild row must not hide what the column says about all the others.
        odds = (shares[:, None] * np.exp(np.minimum(terms - own[rows], 5.0))).sum(axis=0)
        return cls(own, other, -step * float((seen.weights[rows] * np.log(odds)).sum()))


def summed(groups: Array, weights: Floats, size: int = 0) -> Floats:
    """The weight in each group, for `size` groups or more."""
    return np.bincount(groups, weights, size).astype(np.float64, copy=False)
