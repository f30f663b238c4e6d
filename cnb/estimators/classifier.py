"""The ways to ask any model about new rows."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from cnb.arrays import Array, Floats
from cnb.data.columns import as_column
from cnb.data.labels import (
    checked_weights,
    encode_labels,
    positions,
    read_labels,
    read_weights,
    unite_classes,
)
from cnb.errors import NotFittedError, catchable
from cnb.estimators.estimator import Estimator
from cnb.estimators.threshold import Thresholds
from cnb.estimators.training import Training
from cnb.model.scorer import DECISION, JOINT, LOG_PROBABILITIES, PROBABILITIES, WINNERS, Scorer


def read_only(array: Array) -> Array:
    """Fitted attributes are views of the statistics, which must not change behind the model."""
    view = array.view()
    view.flags.writeable = False
    return view


class Classifier(Estimator, Thresholds):
    # For searches: the parameters that give, when set on a fitted model, what fitting with them
    # would; and those that change how the input is read.
    _AFTER_COUNTING: ClassVar[frozenset[str]] = frozenset()
    _READING: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def _predict(self, X: Any, output: int) -> Array:
        """One of the scorer's outputs for each row, with labels for WINNERS."""

    def predict(self, X: Any) -> Array:
        """The most probable class of each row. An exact tie goes to the first class."""
        return self._predict(X, WINNERS)

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities by row and class, in the order of `classes_`."""
        return self._predict(X, PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, which do not underflow."""
        return self._predict(X, LOG_PROBABILITIES)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class) + log P(row | class), before it is normalised."""
        return self._predict(X, JOINT)

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second of two classes; with more, the log probability of each.

        It keeps rows in order where their probabilities round to 1.
        """
        return self._predict(X, DECISION)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows, or of their weight, that `predict` gets right."""
        predicted = encode_labels(as_column(self.predict(X), "the predictions"))
        actual = encode_labels(read_labels(y, len(predicted.codes)))
        unite_classes(predicted.classes, actual.classes)  # refuses labels of another type
        right = positions(predicted.classes, actual.classes)[actual.codes] == predicted.codes
        weights = read_weights(sample_weight, len(right))
        by_row = None if weights is None else checked_weights(weights)
        if not len(right) or (by_row is not None and not by_row.any()):
            raise ValueError("There is nothing to score: no row has a weight above zero.")
        return float(right.mean() if by_row is None else by_row[right].sum() / by_row.sum())

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        """The input, read once for all folds, and all candidates that agree on `_READING`."""
        return Training(X, y, {} if sample_weight is None else {"sample_weight": sample_weight})

    def _copy_with_params(self, changes: Mapping[str, Any]) -> Self:
        """This fitted model, with other values for some of `_AFTER_COUNTING`."""
        return copy.copy(self).set_params(**changes) if changes else self

    def _stacker(
        self, variants: Sequence[Mapping[str, Any]]
    ) -> Callable[[Any, slice], Scorer] | None:
        """If it pays: a way to make, from a fitted model and a span of the variants, one scorer
        whose classes are those of each variant in turn."""
        return None

    def _not_fitted(self) -> NotFittedError:
        return catchable(NotFittedError)(
            f"This {type(self).__name__} is not fitted yet. Call 'fit' or 'partial_fit' first."
        )
