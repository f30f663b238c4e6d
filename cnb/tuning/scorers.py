"""scikit-learn's scorer names, each worked out for a stack of candidates at once."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cnb.arrays import Array, Floats
from cnb.caching import cached_property
from cnb.metrics.formulas import Metrics, Outcomes, ratio
from cnb.metrics.ranking import ThresholdCounts, roc_auc
from cnb.metrics.scored import BinaryRows
from cnb.tuning.predictions import Predictions

EPSILON = sys.float_info.epsilon


class StackedMetrics(Metrics[Floats]):
    """A stack of confusion matrices, without the cells off the diagonal that no metric needs."""

    def __init__(self, actual: Array, predicted: Array, weights: Floats | None, classes: int):
        """`predicted` is by matrix and row. `actual` is too, or is the same for every matrix."""
        first = np.arange(len(predicted))[:, None] * classes
        each = np.broadcast_to(1.0 if weights is None else weights, predicted.shape)

        def totals(codes: Array, amounts: Array) -> Array:
            flat = np.bincount((first + codes).ravel(), amounts.ravel(), len(first) * classes)
            return flat.reshape(-1, classes)

        wrong = each * (actual != predicted)
        tp, fp, fn = totals(actual, each - wrong), totals(predicted, wrong), totals(actual, wrong)
        tn = np.maximum((tp + fn).sum(-1, keepdims=True) - tp - fp - fn, 0)
        Outcomes.__init__(self, tp, fp, fn, tn)


@dataclass
class HeldOutScores:
    """Predictions about some rows, beside the rows' true classes and their weights."""

    predictions: Predictions
    actual: Array
    weights: Floats | None

    @cached_property
    def metrics(self) -> StackedMetrics:
        return StackedMetrics(
            self.actual, self.predictions.class_index, self.weights, len(self.predictions.classes)
        )


@dataclass(frozen=True)
class Metric:
    """`of_fold` gives a score per candidate. `of_rows` gives one candidate's score for each row,
    as if that row were a fold."""

    of_fold: Callable[[HeldOutScores], Any]
    of_rows: Callable[[HeldOutScores], Floats]
    two_classes_only: bool = False


def _mean_of(by_row: Callable[[HeldOutScores], Array]) -> Metric:
    def of_fold(held_out: HeldOutScores) -> Any:
        values = by_row(held_out)
        if held_out.weights is None:
            return values.sum(axis=1) / values.shape[1]
        return ratio((values * held_out.weights).sum(axis=1), held_out.weights.sum())

    return Metric(of_fold, lambda held_out: by_row(held_out)[0].astype(np.float64))


def _of_counts(
    formula: Callable[[Metrics[Floats], int], Any], two_classes_only: bool = False
) -> Metric:
    """`formula` also gets the positive class's position."""

    def of_rows(held_out: HeldOutScores) -> Floats:
        classes = held_out.predictions.classes
        cells = held_out.actual.astype(np.intp) * len(classes) + held_out.predictions.class_index[0]
        distinct, indices = np.unique(cells, return_inverse=True)
        actual, predicted = np.divmod(distinct[:, None], len(classes))
        metrics = StackedMetrics(actual, predicted, None, len(classes))
        return np.asarray(formula(metrics, _positive(classes))[indices])

    return Metric(
        lambda held_out: formula(held_out.metrics, _positive(held_out.predictions.classes)),
        of_rows,
        two_classes_only,
    )


def _needing_many_rows(
    of_fold: Callable[[HeldOutScores], Any], two_classes_only: bool = False
) -> Metric:
    return Metric(
        of_fold, lambda held_out: np.full(len(held_out.actual), math.nan), two_classes_only
    )


def _positive(classes: Array) -> int:
    """The label 1, as in scikit-learn. Where there is none, the later class."""
    return 0 if classes[:1].tolist() == [1] else len(classes) - 1


def _is_right(held_out: HeldOutScores) -> Array:
    return np.asarray(held_out.predictions.class_index == held_out.actual)


def _true_class_probability(held_out: HeldOutScores) -> Floats:
    return held_out.predictions.probabilities[:, np.arange(len(held_out.actual)), held_out.actual]


def _log_likelihood(held_out: HeldOutScores) -> Floats:
    return np.log(np.clip(_true_class_probability(held_out), EPSILON, 1 - EPSILON))


def _negative_squared_error(held_out: HeldOutScores) -> Floats:
    errors = held_out.predictions.probabilities.copy()
    errors[:, np.arange(len(held_out.actual)), held_out.actual] -= 1
    return np.asarray((errors**2).sum(axis=2) / (-2 if errors.shape[2] == 2 else -1))


def _roc_auc(held_out: HeldOutScores) -> list[float]:
    return [
        ThresholdCounts.of(
            BinaryRows(held_out.actual == 1, scores, held_out.weights)
        ).area_under_roc()
        for scores in held_out.predictions.decisions
    ]


def _many_class_auc(held_out: HeldOutScores, **how: Any) -> list[float]:
    labels = np.arange(len(held_out.predictions.classes))
    return [
        roc_auc(held_out.actual, shares, labels=labels, sample_weight=held_out.weights, **how)
        for shares in held_out.predictions.probabilities
    ]


def _average_precision(held_out: HeldOutScores) -> list[Any]:
    def of_class(code: int, scores: Floats) -> float:
        return ThresholdCounts.of(
            BinaryRows(held_out.actual == code, scores, held_out.weights)
        ).average_precision()

    decisions = held_out.predictions.decisions
    if decisions.ndim == 3:
        present = np.unique(held_out.actual).tolist()
        return [np.mean([of_class(k, scores[:, k]) for k in present]) for scores in decisions]
    positive = _positive(held_out.predictions.classes)
    return [_or_zero(of_class(positive, s if positive else -s)) for s in decisions]


def _or_zero(values: Any) -> Any:
    return np.where(np.isnan(values), 0.0, values)


def _of_positive(name: str, scores: Metrics[Floats], positive: int) -> Any:
    return _or_zero(getattr(scores, name)[:, positive])


def _averaged(name: str, how: Any, scores: Metrics[Floats], positive: int) -> Any:
    return scores.average(name, how, zero_division=0)


NAMED = {
    "accuracy": _mean_of(_is_right),
    "balanced_accuracy": _of_counts(lambda scores, _: scores.balanced_accuracy),
    "matthews_corrcoef": _of_counts(lambda scores, _: _or_zero(scores.mcc)),
    "neg_log_loss": _mean_of(_log_likelihood),
    "neg_brier_score": _mean_of(_negative_squared_error),
    "average_precision": _needing_many_rows(_average_precision),
    "roc_auc": _needing_many_rows(_roc_auc, two_classes_only=True),
    **{
        f"roc_auc_{pairs}{suffix}": _needing_many_rows(
            partial(_many_class_auc, multi_class=pairs, average=average)
        )
        for pairs in ("ovr", "ovo")
        for suffix, average in (("", "macro"), ("_weighted", "weighted"))
    },
    **{
        name: _of_counts(partial(_of_positive, name), two_classes_only=True)
        for name in ("precision", "recall", "f1", "jaccard")
    },
    **{
        f"{name}_{how}": _of_counts(partial(_averaged, name, how))
        for name in ("precision", "recall", "f1", "jaccard")
        for how in ("micro", "macro", "weighted")
    },
}
