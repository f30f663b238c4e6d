"""Cuts a numeric column into bins by rank, so that its unit does not matter."""

import numpy as np

from cnb.arrays import Codes, Floats, Mask

EVEN_BINS, TAIL_BINS = 96, 32
# Not quite half way between neighbours: a round value in the gap would lie on the edge, and
# rounding in another unit could move it across.
EDGE_AT = 0.5 + 2**0.5 / 1e4


def cut(values: Floats, weights: Floats) -> tuple[Floats, Codes]:
    """The edges for distinct `values` of these weights, and each value's bin.

    A common value has a bin to itself and the others share the rest evenly, so a column that is
    mostly zero keeps its detail where it is not. Bins narrow toward both ends, where a rare
    class often lies.
    """
    order = np.argsort(values)
    ascending = values[order]
    if len(values) <= EVEN_BINS + TAIL_BINS:
        steps = np.ones(max(len(values) - 1, 0), np.bool_)
    else:
        steps = _steps(weights[order])
    lasts = np.flatnonzero(steps)
    below, above = ascending[lasts], ascending[lasts + 1]
    edges = below * (1 - EDGE_AT) + above * EDGE_AT
    bins = np.zeros(len(values), np.int32)
    bins[order[1:]] = np.cumsum(steps)
    return np.where((below <= edges) & (edges < above), edges, below), bins


def _steps(weights: Floats) -> Mask:
    """Whether a new bin begins after each of the ascending values but the last."""
    # No value counts for more than one bin's share of what is then counted.
    rest = np.cumsum(np.sort(weights))[::-1][:EVEN_BINS]
    cap = (rest / np.arange(EVEN_BINS, 0, -1)).min()
    mass, common = np.minimum(weights, cap), weights > cap * (1 + 1e-9)
    ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
    least = 4 / len(weights)
    logits = np.log((ranks + least) / (1 - ranks + least))
    places = EVEN_BINS * ranks + TAIL_BINS * (0.5 + logits / (2 * np.log1p(1 / least)))
    return np.asarray((np.diff(np.floor(places + 1e-7)) > 0) | common[:-1] | common[1:])
