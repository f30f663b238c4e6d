"""Naive Bayes for counts, such as how often each word occurs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.distributions.formulas import complement_weights, count_terms, multinomial_logs
from cnb.distributions.leave_one_out import LeaveOneOutScores
from cnb.estimators.classic import CountModel, flag
from cnb.estimators.classifier import read_only
from cnb.estimators.table_model import ModelState
from cnb.model.terms import Terms
from cnb.statistics.base import SufficientStatistic
from cnb.statistics.batch import Batch
from cnb.statistics.sums import count_occurrences


class MultinomialNB(CountModel):
    """A row is a bag of draws from its class's distribution over the columns.

    The parameters are described in CountModel.
    """

    @property
    def feature_count_(self) -> Floats:
        """Sums by class and column."""
        return read_only(self._state().part.totals[0])

    @property
    def feature_log_prob_(self) -> Floats:
        """What each count adds to a score, by class and column."""
        return read_only(self._table(self._state()).T)

    def _count(self, spec: Any, batch: Batch) -> Sequence[SufficientStatistic]:
        return [count_occurrences(batch)]

    def _smooth(self, fitted: ModelState) -> Floats:
        return multinomial_logs(fitted.part.totals[0], self._smoothing(fitted))

    def _terms(self, fitted: ModelState) -> Terms:
        return count_terms(self._table(fitted))

    def _leave_out(self, fitted: ModelState, rows: LeaveOneOutScores) -> bool:
        if (alpha := self._positive_alpha(fitted)) is None:
            return False
        rows.multinomial(fitted.part.totals[0] + alpha)
        return True


class ComplementNB(MultinomialNB):
    """Scores each class by how badly the other classes fit the row, which suits unequal classes.

    As in scikit-learn, priors do not enter the scores; but a class of prior 0 is never predicted.

    norm: scales each class's weights to sum to 1. The other parameters are described in CountModel.
    """

    _AFTER_COUNTING = CountModel._AFTER_COUNTING | {"norm"}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        norm: bool = False,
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
        self.norm = norm

    @property
    def feature_all_(self) -> Floats:
        """Each column's sum over all classes."""
        return np.asarray(self.feature_count_.sum(axis=0))

    def _check(self, fitted: ModelState, complete: bool) -> None:
        super()._check(fitted, complete)
        flag(self.norm, "norm")

    def _smooth(self, fitted: ModelState) -> Floats:
        norm = flag(self.norm, "norm")
        return complement_weights(fitted.part.totals[0], self._smoothing(fitted), norm)

    def _leave_out(self, fitted: ModelState, rows: LeaveOneOutScores) -> bool:
        if (alpha := self._positive_alpha(fitted)) is None or self.norm:
            return False
        rows.complement(self.feature_all_ - fitted.part.totals[0] + alpha)
        return True

    def _bias(self, log_prior: Floats) -> Floats:
        return np.where(log_prior == -math.inf, -math.inf, 0.0)
