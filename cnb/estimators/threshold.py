"""A decision threshold that a model of two classes keeps, and `predict` obeys.

It is stored as a cutoff: `predict` gives the second class where its log-odds are above that.
"""

import math
from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, Self

from cnb.arrays import Array, ArrayLike, Floats, Label, MatrixLike
from cnb.data.labels import encode_labels, label_column
from cnb.metrics import ranking
from cnb.metrics.scored import index_of_positive, label_indices


class Thresholds(ABC):
    """A row is called positive where the positive class's probability reaches the threshold.

    The positive class is the second of `classes_`, unless `positive` names the first.
    """

    @property
    @abstractmethod
    def classes_(self) -> Array: ...

    @abstractmethod
    def decision_function(self, X: MatrixLike) -> Floats: ...

    def _get_cutoff(self) -> float:
        return 0.0

    def _set_cutoff(self, cutoff: float) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot keep a threshold.")

    def choose_threshold(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        false_negative_cost: float | None = None,
        false_positive_cost: float | None = None,
        min_recall: float | None = None,
        positive: Label | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Keeps the threshold that costs least on these rows, or that reaches `min_recall`.

        It works on log-odds, so it tells rows apart where their probabilities round to 1.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows that the model has not learnt.
        y : array-like of shape (n_samples,)
            The labels.
        false_negative_cost, false_positive_cost : float, default 1
            What each kind of error costs.
        min_recall : float, optional
            The share of positive rows that must be found.
        positive : label, optional
            The class that the threshold is for. By default, the second of `classes_`.
        sample_weight : array-like of shape (n_samples,), optional
            How many rows each row counts as.

        Returns
        -------
        self

        Examples
        --------
        >>> import cnb
        >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
        >>> model = cnb.GaussianNB().fit(X, y)
        >>> model.choose_threshold([[1.5], [1.9]], [0, 1], min_recall=1).predict([[1.9]])
        array([1])
        """
        index = self._positive_index(positive)
        classes, codes = encode_labels(label_column(y, "y")[0])
        log_odds = self.decision_function(X)
        threshold = ranking.best_threshold(
            (label_indices(self.classes_, classes) == index)[codes],
            log_odds if index else -log_odds,
            false_negative_cost=false_negative_cost,
            false_positive_cost=false_positive_cost,
            min_recall=min_recall,
            sample_weight=sample_weight,
        )
        if index and threshold == -math.inf and min_recall is not None:
            raise ValueError(
                f"No threshold reaches a recall of {min_recall}: the model holds the positive "
                "class impossible for too many of its rows. Smooth it, with alpha above 0."
            )
        return self.set_threshold(threshold, positive=positive, log_odds=True)

    def set_threshold(
        self, threshold: float | None, *, positive: Label | None = None, log_odds: bool = False
    ) -> Self:
        """Keeps a threshold: `predict` gives the positive class where its probability reaches it.

        Parameters
        ----------
        threshold : float or None
            None clears it, as `fit` does.
        positive : label, optional
            The class that the threshold is for. By default, the second of `classes_`.
        log_odds : bool, default False
            Whether `threshold` is log-odds, and not a probability.

        Returns
        -------
        self

        Examples
        --------
        >>> import cnb
        >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
        >>> model = cnb.GaussianNB().fit(X, y)
        >>> model.set_threshold(0.2).predict([[2.0]])
        array([1])
        """
        if threshold is None:
            self._set_cutoff(0.0)
            return self
        index = self._positive_index(positive)
        least, most = (-math.inf, math.inf) if log_odds else (0, 1)
        if not (isinstance(threshold, Real) and least <= threshold <= most):
            raise ValueError(f"threshold must be from {least} to {most}, not {threshold!r}.")
        odds = float(threshold) if log_odds else _log_odds(float(threshold))
        # To reach a number is to be above the one before it.
        self._set_cutoff(math.nextafter(odds, -math.inf) if index else 0.0 - odds)
        return self

    def get_threshold(
        self, *, positive: Label | None = None, log_odds: bool = False
    ) -> float | None:
        """The kept threshold, or None where `predict` gives the most probable class.

        Parameters
        ----------
        positive : label, optional
            The class that the threshold is for. By default, the second of `classes_`.
        log_odds : bool, default False
            Whether to return log-odds, and not a probability.

        Returns
        -------
        float or None

        Examples
        --------
        >>> import cnb
        >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
        >>> model = cnb.GaussianNB().fit(X, y)
        >>> round(model.set_threshold(0.2).get_threshold(positive=0), 2)
        0.8
        """
        if not (cutoff := self._get_cutoff()):
            return None
        odds = -cutoff
        if self._positive_index(positive):
            odds = cutoff if cutoff == -math.inf else math.nextafter(cutoff, math.inf) + 0.0
        if log_odds:
            return odds
        smaller = math.exp(-abs(odds))
        return (1 if odds >= 0 else smaller) / (1 + smaller)

    def _positive_index(self, positive: Any) -> int:
        if len(self.classes_) != 2:
            raise ValueError(
                f"A threshold needs a model of two classes, but this one has {len(self.classes_)}."
            )
        return 1 if positive is None else index_of_positive(self.classes_, positive)


def _log_odds(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


def best_threshold(*data: Any, **options: Any) -> float:
    """The threshold that costs least, or that reaches a required recall.

    Parameters
    ----------
    *data
        `y_true, y_score`, for a threshold at which to call `score >= threshold` positive. Or
        `model, X, y`, to keep one on a fitted model and return it as a probability.
    **options
        `false_negative_cost` and `false_positive_cost` (1 if left out), `min_recall`,
        `positive` and `sample_weight`; with scores also `labels`, the classes of their columns.

    Returns
    -------
    float

    Examples
    --------
    >>> import cnb
    >>> y_true, y_score = [0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]
    >>> round(cnb.best_threshold(y_true, y_score, min_recall=1), 3)
    0.225
    """
    if not (data and hasattr(data[0], "choose_threshold")):
        return ranking.best_threshold(*data, **options)
    model = data[0].choose_threshold(*data[1:], **options)
    kept = model.get_threshold(positive=options.get("positive"))
    return 0.5 if kept is None else float(kept)
