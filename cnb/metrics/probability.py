"""How far probabilities can be trusted.

`y_prob` has one column per class, in sorted order or that of `labels`. It may also be the
probability of the positive class alone: the later of two, or the one that `positive` names.
"""

from typing import Any, Literal

import numpy as np

from cnb.arrays import Array, Floats
from cnb.metrics.scored import read_binary, read_scored

# Wide enough for probabilities that were saved with two decimals.
SUM_TOLERANCE = 0.02


def log_loss(
    y_true: Any, y_prob: Any, *, positive: Any = None, labels: Any = None, sample_weight: Any = None
) -> float:
    """The mean of -ln(the probability given to the true class).

    As in scikit-learn, probabilities are kept one rounding error away from 0 and 1, so a row
    costs at most 36.04 in float64.
    """
    codes, probabilities, weights = read_scored(y_true, y_prob, labels, positive, sample_weight)
    _check_probabilities(probabilities)
    if probabilities.ndim == 1:
        of_truth = np.where(codes == 1, probabilities, 1 - probabilities)
    else:
        of_truth = probabilities[np.arange(len(codes)), codes]
    margin = float(np.finfo(probabilities.dtype).eps)
    losses = -np.log(np.clip(of_truth.astype(np.float64), margin, 1 - margin))
    return float(np.average(losses, weights=weights))


def brier_score(
    y_true: Any, y_prob: Any, *, positive: Any = None, labels: Any = None, sample_weight: Any = None
) -> float:
    """The mean squared error of the positive class's probability (0 to 1).

    With more than two classes, the squared errors of all are summed (0 to 2).
    """
    codes, probabilities, weights = read_scored(y_true, y_prob, labels, positive, sample_weight)
    _check_probabilities(probabilities)
    errors = probabilities.astype(np.float64)
    if errors.ndim == 1:
        return float(np.average((errors - codes) ** 2, weights=weights))
    errors[np.arange(len(codes)), codes] -= 1
    score = float(np.average(np.einsum("ij,ij->i", errors, errors), weights=weights))
    return score / 2 if errors.shape[1] == 2 else score


def reliability_curve(
    y_true: Any,
    y_prob: Any,
    *,
    bins: int = 10,
    strategy: Literal["uniform", "quantile"] = "uniform",
    positive: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> tuple[Floats, Floats, Floats]:
    """For each bin of probability that has rows: its positive share, mean probability and size."""
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise ValueError(f"bins must be a positive integer, not {bins!r}.")
    if strategy not in ("uniform", "quantile"):
        raise ValueError(f"strategy must be 'uniform' or 'quantile', not {strategy!r}.")
    is_positive, probabilities, weights = read_binary(
        y_true, y_prob, labels, positive, sample_weight
    )
    _check_probabilities(probabilities)
    edges = np.linspace(0, 1, bins + 1)[1:-1]
    if strategy == "quantile":
        edges = np.quantile(probabilities, edges)
    places = np.searchsorted(edges, probabilities)
    weights = np.ones(len(places)) if weights is None else weights
    positives, expected, sizes = (
        np.bincount(places, weights * amounts) for amounts in (is_positive, probabilities, 1)
    )
    used = sizes > 0
    return positives[used] / sizes[used], expected[used] / sizes[used], sizes[used].astype(float)


def _check_probabilities(probabilities: Array) -> None:
    if probabilities.min() < 0 or probabilities.max() > 1:
        place = tuple(np.argwhere((probabilities < 0) | (probabilities > 1))[0])
        raise ValueError(
            f"Probabilities lie between 0 and 1, but row {place[0]} holds {probabilities[place]}."
        )
    if probabilities.ndim == 2:
        sums = probabilities.sum(1)
        row = int(np.abs(sums - 1).argmax())
        if abs(sums[row] - 1) > SUM_TOLERANCE:
            raise ValueError(f"The probabilities in row {row} sum to {sums[row]:.6g}, not 1.")
