"""The input to cross-validation, and the scoring of answers against its labels."""

import inspect
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from cnb import limits
from cnb.arrays import Array, Indices
from cnb.data.labels import (
    checked_weights,
    encode_labels,
    positions,
    read_labels,
    read_weights,
    unite_classes,
)
from cnb.data.rows import indexable, row_count, take_rows
from cnb.tuning.answers import Answers
from cnb.tuning.candidates import is_native
from cnb.tuning.scorers import HeldOutScores, Metric, read_scoring


class Labelled:
    """`sample_weight` weighs the scores. Only `fit_params` reach `fit`."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, fit_params: Mapping[str, Any]) -> None:
        self.X, self.fit_params = indexable(X), fit_params
        self.rows = row_count(self.X)
        self.classes, self.codes = encode_labels(read_labels(y, self.rows))
        if not self.rows:
            raise ValueError("X has 0 sample(s), so there is nothing to score.")
        limits.check_classes(len(self.classes))
        self.y = y if len(getattr(y, "shape", ())) == 1 else self.classes[self.codes]
        weights = read_weights(sample_weight, self.rows)
        self.weights = None if weights is None else checked_weights(weights)

    def include(self, classes: Array) -> None:
        """Adds classes that a model knows, though no row here has them."""
        united = unite_classes(classes, self.classes)
        self.classes, self.codes = (
            united,
            positions(united, self.classes)[self.codes].astype(np.int32),
        )

    def trial(self, answers: Answers, rows: Indices | slice) -> HeldOutScores:
        return HeldOutScores(
            answers, self.codes[rows], None if self.weights is None else self.weights[rows]
        )


class MultiMetricScorer:
    """The metrics that `scoring` asks for. Named ones need answers; callables need the model."""

    def __init__(self, scoring: Any, estimator: Any, data: Labelled) -> None:
        scorers = read_scoring(scoring, data.classes, is_native(estimator))
        self.data, self.names = data, list(scorers)
        self.metrics = {name: own for name, own in scorers.items() if isinstance(own, Metric)}
        self.callables = {name: own for name, own in scorers.items() if name not in self.metrics}
        self.weighted = set()
        for name, scorer in self.callables.items() if data.weights is not None else ():
            if "sample_weight" in inspect.signature(scorer).parameters:
                self.weighted.add(name)
            else:
                message = f"The scorer {name!r} takes no sample_weight, so its rows count alike."
                warnings.warn(message, stacklevel=4)

    def scores(self, answers: Answers, rows: Indices, model: Any = None) -> dict[str, Any]:
        """Each metric's score for each candidate."""
        trial, found = self.data.trial(answers, rows), {}
        if self.callables:
            X, y = take_rows(self.data.X, rows), take_rows(self.data.y, rows)
        for name in self.names:
            if name in self.metrics:
                found[name] = self.metrics[name].of_fold(trial)
                continue
            weights = {"sample_weight": trial.weights} if name in self.weighted else {}
            result = self.callables[name](model, X, y, **weights)
            several = isinstance(result, Mapping) and self.names == ["score"]
            for own_name, score in (result if several else {name: result}).items():
                if not isinstance(score, Real | np.bool_) and getattr(score, "shape", None) != ():
                    raise ValueError(f"A scorer must return a number, not {score!r}.")
                found[own_name] = [float(score)]
        return found
