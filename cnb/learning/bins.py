"""Cuts a numeric column into bins by rank, so that its unit does not matter."""

import numpy as np

from cnb.arrays import Codes, Floats

MOST_BINS = 128
# Not quite half way between neighbours: a round value in the gap would lie on the edge, and
# rounding in another unit could move it across.
EDGE_AT = 0.5 + 2**0.5 / 1e4


def cut(values: Floats, weights: Floats) -> tuple[Floats, Codes]:
    """The edges for distinct `values` of these weights, and each value's bin.

    A common value has a bin to itself and the others share the rest evenly, so a column that is
    mostly zero keeps its detail where it is not.
    """
    order = np.argsort(values)
    ascending = values[order]
    if len(values) <= MOST_BINS:
        steps = np.ones(max(len(values) - 1, 0), np.bool_)
    else:
        mass = _capped(weights[order])
        middles = (np.cumsum(mass) - mass / 2) * (MOST_BINS / mass.sum())
        steps = np.diff(np.floor(middles + 1e-9)) > 0
    lasts = np.flatnonzero(steps)
    below, above = ascending[lasts], ascending[lasts + 1]
    edges = below * (1 - EDGE_AT) + above * EDGE_AT
    bins = np.zeros(len(values), np.int32)
    bins[order[1:]] = np.cumsum(steps)
    return np.where((below <= edges) & (edges < above), edges, below), bins


def _capped(weights: Floats) -> Floats:
    """With no weight above a bin's even share of the capped total."""
    heaviest = np.sort(weights)[::-1]
    rest = np.cumsum(heaviest[::-1])[::-1][:MOST_BINS]
    return np.asarray(np.minimum(weights, (rest / np.arange(MOST_BINS, 0, -1)).min()))
