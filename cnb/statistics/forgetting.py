"""Takes rows out of Gaussian moments.

Subtraction cancels: once a far outlier is taken out, rounding may be all that is left of a
variance. A variance that is truly zero looks the same, so an estimate of the rounding error is
carried along, and a residue counts as zero only if that error is small on the column's own scale.
"""

import math
import sys
from typing import TypeAlias

import numpy as np

from cnb.arrays import Floats, Mask
from cnb.statistics.base import ColumnError, never_learnt, take_away

# [error of the mean, error of the squared deviations] by class and column.
RoundingError: TypeAlias = Floats

ROUNDING = 4 * sys.float_info.epsilon
TRUSTED = 1e5  # a result this many times its error is good to five digits
RESIDUE = 100  # and one within this many may be nothing but error


def subtract_moments(
    values: Floats,
    removed: Floats,
    emptied: Mask,
    finest: Floats,
    rounding_error: RoundingError | None,
) -> tuple[Floats, RoundingError]:
    """Chan's formula, backwards. `finest` is the least variance that each column has had."""
    (weight, mean, squares), (less_weight, less_mean, less_squares) = values, removed
    drift, noise = np.zeros((2, *weight.shape)) if rounding_error is None else rounding_error
    left = take_away(weight, less_weight, emptied)
    touched, kept = less_weight > 0, left > 0
    with np.errstate(all="ignore"):
        distance = mean - less_mean
        blur = drift + ROUNDING * (
            np.maximum(abs(mean), abs(less_mean)) + np.sqrt(squares / weight)
        )
        _refuse(touched & ~kept & (abs(distance) > TRUSTED * blur))
        leverage = less_weight * (weight / left)
        after = np.stack(
            [
                left,
                mean + distance * (less_weight / left),
                squares - less_squares - distance * leverage * distance,
                blur * (weight / left),
                noise + ROUNDING * squares + (2 * abs(distance) + blur) * blur * leverage,
            ]
        )
    after = np.where(kept, np.where(touched, after, np.stack([*values, drift, noise])), 0.0)
    _check_variances(after, touched & kept, finest)
    values, rounding_error = after[:3].copy(), after[3:].copy()
    settle(values, rounding_error)
    return values, rounding_error


def _refuse(wrong: Mask) -> None:
    if wrong.any():
        raise never_learnt(int(np.argwhere(wrong)[0, 1]))


def _check_variances(after: Floats, changed: Mask, finest: Floats) -> None:
    weight, mean, squares, drift, noise = after
    _refuse(changed & (squares < -TRUSTED * noise))
    doubtful = changed & (squares < TRUSTED * noise)
    with np.errstate(all="ignore"):
        pooled = squares.sum(axis=0, where=~doubtful) / weight.sum(axis=0, where=~doubtful)
        scale = np.minimum(finest, np.where(pooled > 0, pooled, math.inf))
        error = noise / weight
        beside_mean = (error <= 1e-3 * mean * mean) | (abs(mean) <= RESIDUE * drift)
    destroyed = doubtful & ~((error <= 1e-4 * scale) & beside_mean)
    if destroyed.any():
        raise ColumnError(
            "Cannot forget these rows: they are so far from the rest in {column} that rounding "
            "would destroy its variance. Fit the model again without them.",
            int(np.argwhere(destroyed)[0, 1]),
        )


def settle(values: Floats, rounding_error: RoundingError) -> None:
    """Snaps residues to zero, in place, so that a constant column is exactly constant again."""
    (weight, mean, squares), (drift, noise) = values, rounding_error
    with np.errstate(over="ignore"):
        squares[squares / RESIDUE <= noise + drift * (drift * weight)] = 0
    flat = squares == 0
    mean[flat & (abs(mean) <= RESIDUE * drift)] = 0
    surest = np.where(weight > 0, drift, math.inf).argmin(axis=0)
    level = np.take_along_axis(mean, surest[None], axis=0)
    constant = ((weight == 0) | (flat & (abs(mean - level) <= RESIDUE * drift))).all(axis=0)
    np.copyto(mean, level, where=constant & (weight > 0))
