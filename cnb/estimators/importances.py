"""How much each column moves the score: its share of the mean absolute contribution."""

from collections.abc import Mapping

import numpy as np

from cnb.arrays import Floats
from cnb.distributions.base import ColumnEstimate
from cnb.estimators.effects import Effect
from cnb.training.state import ModelState


def importances(
    state: ModelState, described: Mapping[int, ColumnEstimate], effects: Mapping[int, Effect]
) -> Floats:
    """All are 0 if no column contributes."""
    weights, sizes = (
        state.spec.column_weights(state.schema.n_features),
        np.zeros(state.schema.n_features),
    )
    for column, estimate in described.items():
        if column in effects:
            sizes[column] = effects[column].magnitude
        elif estimate.level_type == "words":
            sizes[column] = weights[column] * _of_words(
                estimate.table, state.statistics.class_count
            )
    return sizes / (sizes.sum() or 1)


def _of_words(shares: Floats, class_count: Floats) -> float:
    """An estimate from the commonest words: what they add to each class's average text."""
    logs = np.log(shares + 1 / class_count.sum())
    means = shares.T @ (logs - logs.mean(axis=1, keepdims=True))
    return float(np.average(abs(means).mean(axis=1), weights=class_count))
