"""Points that stand for a smooth distribution, where it has to be averaged or drawn."""

import numpy as np

from cnb.arrays import Floats

POINTS = 256  # over all classes


def normal_scores(n_classes: int) -> Floats:
    """The middles of equally likely slices of the standard normal, as a column."""
    from statistics import NormalDist

    count = max(POINTS // n_classes, 4)
    return np.array([[NormalDist().inv_cdf((at + 0.5) / count)] for at in range(count)])


def with_weights(points: Floats, present: Floats) -> tuple[Floats, Floats]:
    """Points by slice and class, each with its part of the class's weight."""
    return points.ravel(), np.tile(present / len(points), len(points))
