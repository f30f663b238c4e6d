"""Naive Bayes for numbers of events."""

from collections.abc import Sequence
from typing import Any

from cnb.arrays import Floats
from cnb.models.classic import CountModel
from cnb.models.classifier import read_only
from cnb.models.table_model import Fitted
from cnb.scoring.distributions import poisson_rates, poisson_terms
from cnb.scoring.left_out import LeftOut
from cnb.scoring.terms import Terms
from cnb.statistics.batch import Batch
from cnb.statistics.part import Part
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

    def _count(self, recipe: Any, batch: Batch) -> Sequence[Part]:
        return [count_events(batch)]

    def _smooth(self, fitted: Fitted) -> Floats:
        return poisson_rates(fitted.part, self._smoothing(fitted))

    def _terms(self, fitted: Fitted) -> Terms:
        return poisson_terms(self._table(fitted))

    def _leave_out(self, fitted: Fitted, rows: LeftOut) -> bool:
        sums, present = fitted.part.totals
        has_gaps = (present != fitted.statistics.class_count[:, None]).any()
        if (alpha := self._positive_alpha(fitted)) is None or has_gaps:
            return False
        rows.poisson(sums + alpha)
        return True
