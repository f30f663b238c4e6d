"""Cross-validation of one model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cnb.arrays import Array, Floats, Indices
from cnb.caching import cached_property
from cnb.metrics.matrix import ConfusionMatrix
from cnb.tuning.answers import Answers
from cnb.tuning.evaluation import Evaluation, Options
from cnb.tuning.labelled import Labelled
from cnb.tuning.splits import Splits


class CrossValidation(dict[str, Any]):
    """scikit-learn's dict of scores and times by fold, with out-of-fold answers as attributes.

    The answers are in row order. `rows` says which row each is about: every row once for plain
    folds, but several times or never for repeated or partial splits.
    """

    classes: Array
    rows: Indices
    _actual: Array
    _winners: Array
    _weights: Floats | None
    _logs: Floats | None

    @cached_property
    def predictions(self) -> Array:
        return self.classes.take(self._winners)

    @cached_property
    def probabilities(self) -> Floats:
        """In the order of `classes`. A class that a training fold lacked has 0."""
        return np.exp(self._log_probabilities())

    @cached_property
    def log_odds(self) -> Floats:
        """Of the second of two classes. They keep rows in order where probabilities round to 1."""
        if len(self.classes) != 2:
            raise AttributeError(f"log_odds are for two classes, not {len(self.classes)}.")
        logs = self._log_probabilities()
        return logs[:, 1] - logs[:, 0]

    @cached_property
    def confusion_matrix(self) -> ConfusionMatrix:
        """Pooled over all the test folds."""
        actual = self.classes.take(self._actual)
        return ConfusionMatrix(
            actual, self.predictions, labels=self.classes, sample_weight=self._weights
        )

    def _log_probabilities(self) -> Floats:
        if self._logs is None:
            raise AttributeError("The estimator has no predict_proba.")
        return self._logs


class OutOfFold:
    """Collects the test folds' answers, one split after another."""

    def __init__(self, splits: Splits, classes: int, keeps_models: bool) -> None:
        tests = splits.tests
        self.rows = tests[:, 0] if splits.leaves_one_out else np.concatenate(tests)
        self.sizes = np.ones(len(tests), np.intp) if splits.leaves_one_out else [*map(len, tests)]
        self.ends = np.cumsum(self.sizes)
        self.winners = np.zeros(len(self.rows), np.int32)
        self.logs: Floats | None = np.empty((len(self.rows), classes))
        self.models: list[Any] = [None] * len(tests) if keeps_models else []

    def keep(self, split: int | None, model: Any, answers: Answers) -> None:
        if split is None:
            self.winners, self.logs = answers.winners[0], answers.log_probabilities[0]
            return
        span = slice(self.ends[split] - self.sizes[split], self.ends[split])
        self.winners[span] = answers.winners[0]
        if self.logs is not None and hasattr(model, "predict_proba"):
            self.logs[span] = answers.log_probabilities[0]
        else:
            self.logs = None
        if self.models:
            self.models[split] = model

    def fill(self, result: CrossValidation, data: Labelled, failed: Array) -> None:
        order: Any = slice(None)
        if failed.any() or (self.rows[1:] < self.rows[:-1]).any():
            order = np.argsort(self.rows, kind="stable")
            order = order[~np.repeat(failed, self.sizes)[order]]
        result.classes, result.rows = data.classes, self.rows[order]
        result._actual, result._winners = data.codes[result.rows], self.winners[order]
        result._weights = None if data.weights is None else data.weights[result.rows]
        result._logs = None if self.logs is None else self.logs[order]


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = math.nan,
) -> CrossValidation:
    """Scores a classifier on each test fold, as trained on the other rows alone.

    cv: a number of stratified folds (5 by default), "loo", a splitter, or (train, test) pairs.
    groups: with a number of folds, the rows of each group stay together.
    scoring: a scorer's name, a callable `(model, X, y)`, a list of names, or a dict of either.
    sample_weight: weighs both the training and the scores.
    params: further arguments to `fit`, split with the rows where they have one value per row.
    error_score: the score of a fold that fails, or "raise". If all fail, the error is raised.
    """
    fit_params = dict(params or {})
    if sample_weight is not None:
        if "sample_weight" in fit_params:
            raise ValueError("sample_weight is given twice: by itself, and in params.")
        fit_params["sample_weight"] = sample_weight
    data = Labelled(X, y, sample_weight, fit_params)
    splits = Splits.of(cv, data.X, data.y, groups)
    kept = OutOfFold(splits, len(data.classes), return_estimator)
    options = Options(return_train_score, error_score, n_jobs, verbose, kept.keep, return_estimator)
    found = Evaluation(estimator, [{}], data, scoring, splits, options)

    result = CrossValidation(fit_time=found.fit_time[0], score_time=found.score_time[0])
    if return_estimator:
        result["estimator"] = kept.models
    if return_indices:
        trains = tuple(map(splits.train, range(len(splits))))
        result["indices"] = {"train": trains, "test": tuple(splits.tests)}
    for name, scores in found.test.items():
        result[f"test_{name}"] = scores[0]
        if return_train_score:
            result[f"train_{name}"] = found.train[name][0]
    kept.fill(result, data, found.failed[0])
    return result
