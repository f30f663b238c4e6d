"""A decision threshold that a model of two classes keeps, and `predict` obeys.

It is stored as a cutoff: `predict` gives the second class where its log-odds are above that.
"""

import math
from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, Self

from cnb.arrays import Array, Floats
from cnb.data.labels import encode_labels, label_column
from cnb.metrics import ranking
from cnb.metrics.scored import place_of_positive, places_in


class Thresholds(ABC):
    """A row is called positive where the positive class's probability reaches the threshold.

    The positive class is the second of `classes_`, unless `positive` names the first.
    """

    @property
    @abstractmethod
    def classes_(self) -> Array: ...

    @abstractmethod
    def decision_function(self, X: Any) -> Floats: ...

    def _get_cutoff(self) -> float:
        return 0.0

    def _set_cutoff(self, cutoff: float) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot keep a threshold.")

    def choose_threshold(
        self,
        X: Any,
        y: Any,
        *,
        false_negative_cost: float | None = None,
        false_positive_cost: float | None = None,
        min_recall: float | None = None,
        positive: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Keeps the threshold that costs least on these rows, or that reaches `min_recall`.

        Give it rows that the model has not learnt. It works on log-odds, so it tells rows apart
        where their probabilities round to 1.
        """
        place = self._place_of(positive)
        classes, codes = encode_labels(label_column(y, "y")[0])
        log_odds = self.decision_function(X)
        threshold = ranking.best_threshold(
            (places_in(self.classes_, classes) == place)[codes],
            log_odds if place else -log_odds,
            false_negative_cost=false_negative_cost,
            false_positive_cost=false_positive_cost,
            min_recall=min_recall,
            sample_weight=sample_weight,
        )
        if place and threshold == -math.inf and min_recall is not None:
            raise ValueError(
                f"No threshold reaches a recall of {min_recall}: the model holds the positive "
                "class impossible for too many of its rows. Smooth it, with alpha above 0."
            )
        return self.set_threshold(threshold, positive=positive, log_odds=True)

    def set_threshold(
        self, threshold: float | None, *, positive: Any = None, log_odds: bool = False
    ) -> Self:
        """Keeps a probability, or `log_odds`, as the threshold. None clears it, as `fit` does."""
        if threshold is None:
            self._set_cutoff(0.0)
            return self
        place = self._place_of(positive)
        least, most = (-math.inf, math.inf) if log_odds else (0, 1)
        if not (isinstance(threshold, Real) and least <= threshold <= most):
            raise ValueError(f"threshold must be from {least} to {most}, not {threshold!r}.")
        odds = float(threshold) if log_odds else _log_odds(float(threshold))
        # To reach a number is to be above the one before it.
        self._set_cutoff(math.nextafter(odds, -math.inf) if place else 0.0 - odds)
        return self

    def get_threshold(self, *, positive: Any = None, log_odds: bool = False) -> float | None:
        """The kept threshold, or None where `predict` simply gives the most probable class."""
        if not (cutoff := self._get_cutoff()):
            return None
        odds = -cutoff
        if self._place_of(positive):
            odds = cutoff if cutoff == -math.inf else math.nextafter(cutoff, math.inf) + 0.0
        if log_odds:
            return odds
        smaller = math.exp(-abs(odds))
        return (1 if odds >= 0 else smaller) / (1 + smaller)

    def _place_of(self, positive: Any) -> int:
        if len(self.classes_) != 2:
            raise ValueError(
                f"A threshold needs a model of two classes, but this one has {len(self.classes_)}."
            )
        return 1 if positive is None else place_of_positive(self.classes_, positive)


def _log_odds(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


def best_threshold(*data: Any, **options: Any) -> float:
    """The threshold that costs least, or that reaches a required recall.

    `best_threshold(y_true, y_score)` gives a threshold for calling `score >= threshold` positive.
    `best_threshold(model, X, y)` keeps one on a fitted model, as its `choose_threshold` does, and
    returns it as a probability.

    Both take `false_negative_cost` and `false_positive_cost` (1 if left out), `min_recall`,
    `positive` and `sample_weight`. The first also takes `labels`, the classes of the columns.
    """
    if not (data and hasattr(data[0], "choose_threshold")):
        return ranking.best_threshold(*data, **options)
    model = data[0].choose_threshold(*data[1:], **options)
    kept = model.get_threshold(positive=options.get("positive"))
    return 0.5 if kept is None else float(kept)
