"""Naive Bayes for yes-or-no columns."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.distributions.formulas import bernoulli_logs, bernoulli_terms
from cnb.distributions.leave_one_out import LeaveOneOutScores, lookup_changes
from cnb.estimators.classic import CountModel
from cnb.estimators.classifier import read_only
from cnb.estimators.table_model import ModelState, Rows
from cnb.model.terms import Terms
from cnb.statistics.base import SufficientStatistic
from cnb.statistics.batch import Batch
from cnb.statistics.sums import bit_rule, count_bits


class BernoulliNB(CountModel):
    """Each column is a coin, and a zero is evidence as much as a one.

    binarize: a value above it is a one. With None, values must already lie between 0 and 1.
    The other parameters are described in CountModel.
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        m: float | None = None,
        feature_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha,
            force_alpha=force_alpha,
            fit_prior=fit_prior,
            class_prior=class_prior,
            m=m,
            feature_prior=feature_prior,
            n_jobs=n_jobs,
        )
        self.binarize = binarize

    @property
    def feature_count_(self) -> Floats:
        """The weight of the ones, by class and column."""
        return read_only(self._state().part.totals[0])

    @property
    def feature_log_prob_(self) -> Floats:
        """The log probability of a one, by class and column."""
        return read_only(self._table(self._state())[:, 0].T)

    def _learn_spec(self, rows: Rows) -> dict[str, float | None]:
        if self.binarize is None:
            return {"binarize": None}
        if not (isinstance(self.binarize, Real) and math.isfinite(self.binarize)):
            raise ValueError(f"binarize must be a finite number or None, not {self.binarize!r}.")
        return {"binarize": float(self.binarize)}

    def _count(self, spec: Any, batch: Batch) -> Sequence[SufficientStatistic]:
        return [count_bits(batch, spec["binarize"])]

    def _smooth(self, fitted: ModelState) -> Floats:
        return bernoulli_logs(fitted.part, self._smoothing(fitted))

    def _terms(self, fitted: ModelState) -> Terms:
        return bernoulli_terms(self._table(fitted), bit_rule(fitted.spec["binarize"]))

    def _leave_out(self, fitted: ModelState, rows: LeaveOneOutScores) -> bool:
        alpha = self._positive_alpha(fitted)
        if alpha is None or self.binarize is None or rows.batch.weights is not None:
            return False
        classes, rule = len(fitted.statistics.classes), bit_rule(self.binarize)
        counts = fitted.part.totals.transpose(1, 2, 0).reshape(classes, -1)
        starts = np.arange(0, 2 * len(alpha) + 1, 2)
        score = self._summing(
            fitted, rows.batch, lambda table: bernoulli_terms(table.reshape(-1, 2, classes), rule)
        )
        rows.lookups(score, lookup_changes(counts, starts, alpha.repeat(2), values_vanish=False))
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.binarize is None
        return tags
