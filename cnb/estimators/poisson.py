"""Naive Bayes for numbers of events."""

from collections.abc import Sequence
from typing import Any

from cnb.arrays import Floats
from cnb.distributions.formulas import poisson_rates, poisson_terms
from cnb.distributions.leave_one_out import LeaveOneOutScores
from cnb.estimators.classic import CountModel
from cnb.estimators.classifier import read_only
from cnb.estimators.table_model import ModelState
from cnb.model.terms import Terms
from cnb.statistics.base import SufficientStatistic
from cnb.statistics.batch import Batch
from cnb.statistics.sums import count_events


class PoissonNB(CountModel):
    """Each column is a Poisson count, at the rate (sum + alpha) / weight within each class.

    With `m`, each class instead gets m more rows at the rate of all classes together. The other
    parameters are described in CountModel.
    """

    _AFTER_COUNTING = CountModel._AFTER_COUNTING - {"force_alpha", "feature_prior"}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        m: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.m = m
        self.n_jobs = n_jobs

    @property
    def feature_count_(self) -> Floats:
        """Sums by class and column."""
        return read_only(self._state().part.totals[0])

    @property
    def rate_(self) -> Floats:
        """Rates by class and column, after smoothing."""
        return read_only(self._table(self._state()).T)

    def _count(self, spec: Any, batch: Batch) -> Sequence[SufficientStatistic]:
        return [count_events(batch)]

    def _smooth(self, fitted: ModelState) -> Floats:
        return poisson_rates(fitted.part, self._smoothing(fitted))

    def _terms(self, fitted: ModelState) -> Terms:
        return poisson_terms(self._table(fitted))

    def _leave_out(self, fitted: ModelState, rows: LeaveOneOutScores) -> bool:
        sums, present = fitted.part.totals
        has_gaps = (present != fitted.statistics.class_count[:, None]).any()
        if (alpha := self._positive_alpha(fitted)) is None or has_gaps:
            return False
        rows.poisson(sums + alpha)
        return True
