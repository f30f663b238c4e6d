"""The share of predictions that are right, which a model's `score` gives."""

from typing import Any

from cnb.arrays import Array
from cnb.data.columns import as_column
from cnb.data.labels import (
    checked_weights,
    encode_labels,
    positions,
    read_labels,
    read_weights,
    unite_classes,
)


def accuracy(y: Any, predictions: Array, sample_weight: Any) -> float:
    predicted = encode_labels(as_column(predictions, "the predictions"))
    actual = encode_labels(read_labels(y, len(predicted.codes)))
    unite_classes(predicted.classes, actual.classes)  # refuses labels of another type
    right = positions(predicted.classes, actual.classes)[actual.codes] == predicted.codes
    weights = read_weights(sample_weight, len(right))
    by_row = None if weights is None else checked_weights(weights)
    if not len(right) or (by_row is not None and not by_row.any()):
        raise ValueError("There is nothing to score: no row has a weight above zero.")
    return float(right.mean() if by_row is None else by_row[right].sum() / by_row.sum())
