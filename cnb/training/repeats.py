"""Finds identical rows, and tells copies of one observation from observations that coincide.

Leave-one-out must take copies out together, or each would vouch for its twins. But a table of a
few coarse columns repeats by nature, and taking all its like rows out would leave no evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cnb.arrays import Array, Codes, Floats, Indices, Mask
from cnb.statistics.grouping import MIXER, grouped, row_keys

MIN_COPIED_ROWS = 12  # fewer distinct rows are all the combinations that there are
MAX_UNEVEN_REPEATS = 12  # oversampling leaves most rows of some class single
MIN_SEEN = 0.01  # of the possible rows, in a table that repeats for want of others
HEAVIEST = 1e12  # observations in one row, so that taking one away still changes the sum
MIN_HEAVY, FAINTEST = 32, 1e-6  # an observation weighs at least that share of so many rows


@dataclass(frozen=True)
class Repeats:
    """Each distinct labelled row, by its first position, with its weight in observations.

    One observation weighs `unit`. `contested` rows also occur with another label, and `natural`
    says that the table as a whole repeats because it has few possible rows.
    """

    firsts: Indices
    labels: Codes
    weights: Floats
    unit: float
    contested: Mask
    natural: bool

    @classmethod
    def of(cls, columns: Sequence[Codes], labels: Codes, weights: Floats | None) -> Self:
        keys = row_keys(columns, len(labels))
        groups, firsts = grouped(keys * MIXER + labels.view(np.uint32))
        times = np.bincount(groups)
        totals = times.astype(np.float64) if weights is None else np.bincount(groups, weights)
        labels, (alike, unlabelled) = labels[firsts], grouped(keys[firsts])
        contested = np.bincount(alike)[alike] > 1
        few = len(unlabelled) < MIN_COPIED_ROWS
        natural = bool(
            (few and totals.max() > 1)
            or totals[contested].sum() > totals.sum() / 2
            or (
                _least_median(times, labels) > MAX_UNEVEN_REPEATS * np.gcd.reduce(times)
                and np.log(len(firsts) / MIN_SEEN) > _log_possible_rows(columns, firsts)
            )
        )
        if not natural:
            # By weight, since most rows may have next to none, as when weights fade with age.
            heavy = np.partition(totals, place := max(len(totals) - MIN_HEAVY, 0))[place]
            unit = _least_median(totals, labels, np.minimum(totals, heavy))
            unit = max(unit, float(heavy) * FAINTEST)
        elif totals.max() < 2**53 and (totals == np.rint(totals)).all():
            unit = 1.0 if few else float(np.gcd.reduce(totals.astype(np.int64)))
        else:
            unit = min(1.0, float(totals.sum() / len(groups)))
        weights = np.minimum(totals, HEAVIEST * unit) / unit
        return cls(firsts, labels, weights, unit, contested, natural)

    def taken(self, by_chance: Floats) -> Floats:
        """The weight that leaves with each row, given how often chance alone would repeat it."""
        single = np.minimum(self.weights, 1.0)
        if self.natural:
            return single
        copies = np.maximum(single, self.weights / np.maximum(by_chance, 1.0))
        return np.where(self.contested, single, copies)


def _log_possible_rows(columns: Sequence[Codes], rows: Indices) -> float:
    """How many rows the values in these rows could make: the sum of the columns' entropies."""
    total = 0.0
    for codes in {(own := column[rows]).tobytes(): own for column in columns}.values():
        shares = np.unique(codes, return_counts=True)[1] / len(rows)
        total -= float(shares @ np.log(shares))
    return total


def _least_median(values: Array, labels: Codes, mass: Floats | None = None) -> float:
    """The typical value in the class where that is least. Each counts by its `mass`."""
    mass = np.ones(len(values)) if mass is None else mass
    shares, least = mass / np.bincount(labels, mass)[labels], values.min()
    if np.bincount(labels, shares * (values == least)).max() > 0.5:
        return float(least)  # the usual case, which needs no sorting
    by_value = np.argsort(values)
    in_order = by_value[np.argsort(labels[by_value].astype(np.uint16), kind="stable")]
    halves = np.arange(np.count_nonzero(np.bincount(labels))) + 0.5 - 1e-9
    return float(values[in_order[np.searchsorted(np.cumsum(shares[in_order]), halves)]].min())
