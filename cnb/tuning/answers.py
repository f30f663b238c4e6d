"""What some candidates say about the rows of a fold, worked out when a metric asks for it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from cnb._core import likelihood
from cnb._core.dense_view import Matrix
from cnb.arrays import Array, Floats, Indices
from cnb.caching import cached_property
from cnb.data.labels import encode_labels, label_column
from cnb.metrics.scored import places_in
from cnb.model.priors import log_of
from cnb.model.scorer import DECISION, LOG_PROBABILITIES, PROBABILITIES, WINNERS


class Answers(ABC):
    """Arrays are by candidate, row and class. `classes` are those of the whole input, of which
    the fold's model may know only some."""

    def __init__(self, classes: Array, known: Array) -> None:
        self.classes, self.known = classes, known

    @abstractmethod
    def _ask(self, output: int) -> Array:
        """One of the scorer's outputs, over the known classes."""

    @cached_property
    def winners(self) -> Array:
        """Positions in `classes`."""
        return self._ask(WINNERS) if self._knows_all else self._places[self._ask(WINNERS)]

    @cached_property
    def probabilities(self) -> Floats:
        return self._spread(self._ask(PROBABILITIES), 0.0)

    @cached_property
    def log_probabilities(self) -> Floats:
        return self._spread(self._ask(LOG_PROBABILITIES), -np.inf)

    @cached_property
    def decisions(self) -> Floats:
        """Scores that rank rows: for the second of two classes, or else for each class."""
        if self._knows_all:
            return self._ask(DECISION)
        return self.probabilities[..., 1] if len(self.classes) == 2 else self.log_probabilities

    @cached_property
    def _knows_all(self) -> bool:
        return self.known is self.classes or np.array_equal(self.known, self.classes)

    @cached_property
    def _places(self) -> Indices:
        return places_in(self.classes, self.known)

    def _spread(self, values: Floats, absent: float) -> Floats:
        if self._knows_all:
            return values
        spread = np.full((*values.shape[:2], len(self.classes)), absent)
        spread[..., self._places] = values
        return spread


class ModelAnswers(Answers):
    """Those of one fitted estimator, cnb's or not."""

    def __init__(self, classes: Array, model: Any, queries: Any) -> None:
        super().__init__(classes, np.asarray(getattr(model, "classes_", classes)))
        self.model, self.queries = model, queries

    def _ask(self, output: int) -> Array:
        model, queries = self.model, self.queries
        if output == WINNERS:
            labels, codes = encode_labels(label_column(model.predict(queries), "predictions")[0])
            answer = places_in(self.known, labels)[codes]
        elif output == PROBABILITIES:
            answer = model.predict_proba(queries)
        elif output == LOG_PROBABILITIES:
            if not hasattr(model, "predict_log_proba"):
                return log_of(self._ask(PROBABILITIES))
            with np.errstate(divide="ignore"):
                answer = model.predict_log_proba(queries)
        elif hasattr(model, "decision_function"):
            answer = model.decision_function(queries)
        else:
            return self.probabilities[..., 1] if len(self.classes) == 2 else self.probabilities
        return np.asarray(answer)[None]


class JointAnswers(Answers):
    """From joint log scores by row, candidate and known class."""

    def __init__(self, classes: Array, known: Array, joint: Floats) -> None:
        super().__init__(classes, known)
        self.joint = joint

    def _ask(self, output: int) -> Array:
        rows, candidates, classes = self.joint.shape
        finisher = likelihood.Scorer(0, [], np.zeros(classes), np.zeros(classes), 0.0)
        out = finisher.allocate(rows * candidates, output)
        nothing = Matrix(np.empty((len(out), 0)))
        finisher.score(nothing, output, out, self.joint.reshape(-1, classes))
        return out.reshape(rows, candidates, *out.shape[1:]).swapaxes(0, 1)
