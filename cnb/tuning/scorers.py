"""scikit-learn's scorer names, each worked out for a stack of candidates at once."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cnb.arrays import Array, Floats
from cnb.caching import cached_property
from cnb.metrics.formulas import Outcomes, Scores, ratio
from cnb.metrics.ranking import Cuts, roc_auc
from cnb.metrics.scored import Binary
from cnb.tuning.answers import Answers

EPSILON = sys.float_info.epsilon


class Margins(Scores):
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
    """Answers about some rows, beside the rows' true classes and their weights."""

    answers: Answers
    actual: Array
    weights: Floats | None

    @cached_property
    def margins(self) -> Margins:
        return Margins(self.actual, self.answers.winners, self.weights, len(self.answers.classes))


@dataclass(frozen=True)
class Metric:
    """`of_fold` gives a score per candidate. `of_rows` gives one candidate's score for each row,
    as if that row were a fold."""

    of_fold: Callable[[HeldOutScores], Any]
    of_rows: Callable[[HeldOutScores], Floats]
    two_classes_only: bool = False


def _mean_of(by_row: Callable[[HeldOutScores], Array]) -> Metric:
    def of_fold(trial: HeldOutScores) -> Any:
        values = by_row(trial)
        if trial.weights is None:
            return values.sum(axis=1) / values.shape[1]
        return ratio((values * trial.weights).sum(axis=1), trial.weights.sum())

    return Metric(of_fold, lambda trial: by_row(trial)[0].astype(np.float64))


def _of_counts(formula: Callable[[Scores, int], Any], two_classes_only: bool = False) -> Metric:
    """`formula` also gets the positive class's position."""

    def of_rows(trial: HeldOutScores) -> Floats:
        classes = trial.answers.classes
        cells = trial.actual.astype(np.intp) * len(classes) + trial.answers.winners[0]
        distinct, places = np.unique(cells, return_inverse=True)
        actual, predicted = np.divmod(distinct[:, None], len(classes))
        margins = Margins(actual, predicted, None, len(classes))
        return np.asarray(formula(margins, _positive(classes))[places])

    return Metric(
        lambda trial: formula(trial.margins, _positive(trial.answers.classes)),
        of_rows,
        two_classes_only,
    )


def _needing_many_rows(
    of_fold: Callable[[HeldOutScores], Any], two_classes_only: bool = False
) -> Metric:
    return Metric(of_fold, lambda trial: np.full(len(trial.actual), math.nan), two_classes_only)


def _positive(classes: Array) -> int:
    """The label 1, as in scikit-learn. Where there is none, the later class."""
    return 0 if classes[:1].tolist() == [1] else len(classes) - 1


def _is_right(trial: HeldOutScores) -> Array:
    return np.asarray(trial.answers.winners == trial.actual)


def _of_truth(trial: HeldOutScores) -> Floats:
    return trial.answers.probabilities[:, np.arange(len(trial.actual)), trial.actual]


def _log_likelihood(trial: HeldOutScores) -> Floats:
    return np.log(np.clip(_of_truth(trial), EPSILON, 1 - EPSILON))


def _negative_squared_error(trial: HeldOutScores) -> Floats:
    errors = trial.answers.probabilities.copy()
    errors[:, np.arange(len(trial.actual)), trial.actual] -= 1
    return np.asarray((errors**2).sum(axis=2) / (-2 if errors.shape[2] == 2 else -1))


def _roc_auc(trial: HeldOutScores) -> list[float]:
    return [
        Cuts.of(Binary(trial.actual == 1, scores, trial.weights)).area_under_roc()
        for scores in trial.answers.decisions
    ]


def _many_class_auc(trial: HeldOutScores, **how: Any) -> list[float]:
    labels = np.arange(len(trial.answers.classes))
    return [
        roc_auc(trial.actual, shares, labels=labels, sample_weight=trial.weights, **how)
        for shares in trial.answers.probabilities
    ]


def _average_precision(trial: HeldOutScores) -> list[Any]:
    def of_class(code: int, scores: Floats) -> float:
        return Cuts.of(Binary(trial.actual == code, scores, trial.weights)).average_precision()

    decisions = trial.answers.decisions
    if decisions.ndim == 3:
        present = np.unique(trial.actual).tolist()
        return [np.mean([of_class(k, scores[:, k]) for k in present]) for scores in decisions]
    positive = _positive(trial.answers.classes)
    return [_or_zero(of_class(positive, s if positive else -s)) for s in decisions]


def _or_zero(values: Any) -> Any:
    return np.where(np.isnan(values), 0.0, values)


def _of_positive(name: str, scores: Scores, positive: int) -> Any:
    return _or_zero(getattr(scores, name)[:, positive])


def _averaged(name: str, how: Any, scores: Scores, positive: int) -> Any:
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


def read_scoring(scoring: Any, classes: Array, native: bool) -> dict[str, Any]:
    """A Metric, or a callable `(model, X, y)`, for each name. A lone one is named "score"."""
    if isinstance(scoring, list | tuple | set):
        if not all(isinstance(name, str) for name in scoring):
            raise ValueError("A list of scorers holds names. To use callables, give a dict.")
        scoring = {name: name for name in (sorted(scoring) if type(scoring) is set else scoring)}
    elif scoring is None:
        scoring = "accuracy" if native else own_score
    if not isinstance(scoring, Mapping):
        scoring = {"score": scoring}
    if not scoring:
        raise ValueError("scoring is empty.")
    return {name: _scorer(given, classes) for name, given in scoring.items()}


def own_score(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    if sample_weight is None:
        return model.score(X, y)
    return model.score(X, y, sample_weight=sample_weight)


def _scorer(given: Any, classes: Array) -> Any:
    if callable(given):
        module = getattr(given, "__module__", None) or ""
        if module.startswith(("cnb.metrics.", "sklearn.metrics.")) and hasattr(given, "__name__"):
            raise ValueError(
                f"{given.__name__} compares labels, but a scorer is called as scorer(model, X, y). "
                "Give a scorer's name, or wrap the function."
            )
        return given
    if isinstance(given, str) and given in NAMED:
        if NAMED[given].two_classes_only and len(classes) > 2:
            others = ", ".join(name for name in NAMED if name.startswith(f"{given}_"))
            raise ValueError(
                f"scoring={given!r} is for two classes, but y has {len(classes)}. Use {others}."
            )
        return NAMED[given]
    if (theirs := sys.modules.get("sklearn.metrics")) and given in theirs.get_scorer_names():
        return theirs.get_scorer(given)
    raise ValueError(f"scoring must be a callable or one of {', '.join(NAMED)}; not {given!r}.")
