"""Counts each partition where it lies, and adds the counts up in a tree."""

from collections.abc import Callable
from functools import reduce
from math import isqrt
from typing import Any

import dask
import numpy as np

from cnb.arrays import Array
from cnb.dask.partitions import aligned, as_task
from cnb.data.labels import listed_classes
from cnb.data.rows import row_count
from cnb.estimators.chunks import Model, Pass, Sampling, fit_by_passes
from cnb.metrics.counting import ConfusionCounts, Normalize, count_all, presented

BRANCHES = 4


def fit(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
    """Fits the model in place, as `model.fit` would on all the rows, and returns it.

    X is a Dask array, frame or series. `y` and `sample_weight` may also be in memory.
    """
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    partitions = aligned(X=X, y=y, sample_weight=sample_weight)

    def total(step: Pass[Any], numbers: range) -> Any:
        task, read = as_task(step), dask.delayed(_read)
        return _total([read(task, number, *partitions[number]) for number in numbers], _add, task)

    def run(step: Pass[Any]) -> Any:
        # A sample of the first few partitions tells the others which rows are not worth sending.
        # With the square root of their number, the two rounds send the fewest in all.
        few = isqrt(len(partitions)) if isinstance(step, Sampling) and len(partitions) > 8 else 0
        first = total(step, range(few)) if few else None
        return step.add(first, total(step.after(first), range(few, len(partitions))))

    return fit_by_passes(model, run)


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: Normalize | None = None,
) -> Array:
    """`cnb.confusion_matrix`, computed at once. One of the two columns may be in memory."""
    wanted = None if labels is None else listed_classes(labels, "labels")
    if dask.is_dask_collection(y_true):
        partitions = aligned(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    else:
        swapped = aligned(y_pred=y_pred, y_true=y_true, sample_weight=sample_weight)
        partitions = [(actual, predicted, weights) for predicted, actual, weights in swapped]
    count = dask.delayed(_count)
    counted = _total([count(at, *own) for at, own in enumerate(partitions)], _add_counts)
    return presented(
        counted or ConfusionCounts(np.empty(0), np.zeros((0, 0), np.int64)), wanted, normalize
    )


def _total(results: list[Any], add: Callable[..., Any], *first: Any) -> Any:
    """The tree's shape depends on the partitions alone, so no scheduling changes a sum."""
    while len(results) > 1:
        groups = (results[at : at + BRANCHES] for at in range(0, len(results), BRANCHES))
        results = [dask.delayed(add)(*first, *group) for group in groups]
    return results[0].compute()


def _in_partition(number: int, work: Callable[[], Any]) -> Any:
    try:
        return work()
    except (TypeError, ValueError) as error:
        error.add_note(f"This is in partition {number}, whose rows are counted from 0.")
        raise


def _read(step: Pass[Any], number: int, *chunk: Any) -> Any:
    return _in_partition(number, lambda: step.read(number, *chunk))


def _add(step: Pass[Any], *results: Any) -> Any:
    return step.add(*results)


def _count(number: int, actual: Any, predicted: Any, weights: Any) -> ConfusionCounts | None:
    if row_count(actual) == 0 == row_count(predicted):
        return None
    counted: ConfusionCounts = _in_partition(
        number, lambda: count_all(actual, predicted, weights, 1)
    )
    return counted


def _add_counts(*results: ConfusionCounts | None) -> ConfusionCounts | None:
    found = [counted for counted in results if counted is not None]
    return reduce(ConfusionCounts.plus, found) if found else None
