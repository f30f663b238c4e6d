"""The predictions that a report is about, and the models that made them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cnb.arrays import Array, Floats, Indices
from cnb.caching import cached_property
from cnb.estimators.base import BaseNB
from cnb.estimators.estimator import clone
from cnb.metrics.matrix import ConfusionMatrix
from cnb.metrics.scored import BinaryRows, index_of_positive
from cnb.tuning.copies import Grouping, safe_folds
from cnb.tuning.dataset import Dataset
from cnb.tuning.predictions import EstimatorPredictions
from cnb.tuning.routing import Metadata
from cnb.tuning.validation import cross_validate


@dataclass(frozen=True)
class Assessment:
    """`predicted` and `log_probabilities` are for the input's `rows`, which ascend.

    `folds` has each model that predicted, with its rows. `model` has learnt all that there is.
    `groups` numbers the input's rows by the user's groups or by the copies found, if there are any.
    """

    data: Dataset
    rows: Indices
    predicted: Array
    log_probabilities: Floats
    positive: int | None
    model: Any
    folds: Sequence[tuple[Any, Indices]]
    is_cross_validated: bool
    groups: Array | None
    grouping: Grouping | None = None

    @classmethod
    def of(
        cls, model: Any, X: Any, y: Any, cv: Any, groups: Any, positive: Any, sample_weight: Any
    ) -> Self:
        if not hasattr(model, "predict_proba"):
            raise TypeError(f"A report needs a classifier with predict_proba, not {model!r}.")
        data = Dataset(X, y, Metadata().plus(model, groups, sample_weight))
        if is_scored := hasattr(model, "classes_") and cv is None:
            data.include(np.asarray(model.classes_))
        if len(data.classes) < 2:
            raise ValueError("A report needs at least two classes, but y has one.")
        index = 1 if len(data.classes) == 2 else None
        if positive is not None:
            index = index_of_positive(data.classes, positive)
        if is_scored:
            given, rows = EstimatorPredictions(data.classes, model, data.X), np.arange(data.rows)
            outputs = rows, given.class_index[0], given.log_probabilities[0]
            model = _deciding(model)
            return cls(data, *outputs, index, model, [(model, rows)], False, data.groups)

        whole = _deciding(clone(model).fit(data.X, data.y, **data.fit_params))
        cv, grouping = safe_folds(cv, groups, whole, data.X, data.codes)
        found = cross_validate(
            model,
            data.X,
            y,
            cv=cv,
            groups=groups,
            sample_weight=sample_weight,
            return_estimator=True,
            return_indices=True,
            error_score="raise",
        )
        if (np.diff(found.rows) == 0).any():
            raise ValueError(
                "cv tests some rows more than once, which would make a report's counts too large "
                "and its intervals too narrow. Use folds that test each row once."
            )
        outputs = found.rows, found._winners, found._log_probabilities()
        by_fold = list(
            zip(map(_deciding, found["estimator"]), found["indices"]["test"], strict=True)
        )
        codes = grouping.groups if grouping and grouping.n_copies else data.groups
        return cls(data, *outputs, index, whole, by_fold, True, codes, grouping)

    @property
    def classes(self) -> Array:
        return self.data.classes

    @property
    def explains(self) -> bool:
        return isinstance(self.model, BaseNB)

    @cached_property
    def actual(self) -> Array:
        return self.data.codes[self.rows]

    @cached_property
    def weights(self) -> Floats | None:
        return None if self.data.weights is None else self.data.weights[self.rows]

    @cached_property
    def frequencies(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @property
    def count_format(self) -> str:
        return "count" if self.weights is None or not (self.weights % 1).any() else "weight"

    @cached_property
    def probabilities(self) -> Floats:
        return np.exp(self.log_probabilities)

    @cached_property
    def matrix(self) -> ConfusionMatrix:
        labels = self.classes.take(self.actual), self.classes.take(self.predicted)
        matrix = ConfusionMatrix(*labels, labels=self.classes, sample_weight=self.weights)
        groups = None if self.groups is None else self.groups[self.rows]
        return matrix._in_groups(groups, self.actual, self.predicted, self.weights)

    def against_rest(self, index: int) -> BinaryRows:
        """With scores that keep rows in order where probabilities round to 1."""
        logs = self.log_probabilities
        scores = logs[:, index] - logs[:, 1 - index] if logs.shape[1] == 2 else logs[:, index]
        return BinaryRows(self.actual == index, scores, self.weights)


def _deciding(model: Any) -> Any:
    """A search predicts through its best model."""
    return getattr(model, "best_estimator_", model)
