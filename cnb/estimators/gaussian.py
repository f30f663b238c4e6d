"""Naive Bayes for measurements."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.distributions.formulas import Gaussians, variance_share
from cnb.distributions.leave_one_out import LeaveOneOutScores
from cnb.estimators.classic import ClassicModel
from cnb.estimators.classifier import read_only
from cnb.estimators.table_model import ModelState
from cnb.model.priors import log_of
from cnb.model.scorer import Scorer
from cnb.model.scoring_model import ScoringModel
from cnb.model.terms import Terms
from cnb.statistics.base import SufficientStatistic
from cnb.statistics.batch import Batch
from cnb.statistics.moments import count_moments


class GaussianNB(ClassicModel):
    """Each column is normal within each class.

    priors: None for the training shares, "uniform", a sequence in class order, or a mapping.
    var_smoothing: "auto" replaces only variances that are zero, whatever the columns' units.
        A number adds that share of the largest column variance to all, as in scikit-learn.
    n_jobs: threads; None uses the available cores.
    """

    _AFTER_COUNTING = frozenset({"priors", "var_smoothing"})

    def __init__(
        self, *, priors: Any = None, var_smoothing: float | str = "auto", n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    @property
    def theta_(self) -> Floats:
        """Means by class and column."""
        return read_only(self._gaussians(self._state()).means.T)

    @property
    def var_(self) -> Floats:
        """Variances by class and column, after smoothing."""
        return read_only(self._gaussians(self._state()).variances.T)

    @property
    def epsilon_(self) -> float:
        """What was added to every variance."""
        return self._gaussians(self._state()).added

    def _count(self, spec: Any, batch: Batch) -> Sequence[SufficientStatistic]:
        return [count_moments(batch)]

    def _check(self, fitted: ModelState, complete: bool) -> None:
        super()._check(fitted, complete)
        variance_share(self.var_smoothing)

    def _gaussians(self, fitted: ModelState) -> Gaussians:
        return fitted.derive("table", lambda: Gaussians.of(fitted.part, self.var_smoothing))

    def _terms(self, fitted: ModelState) -> Terms:
        return self._gaussians(fitted).terms()

    def _leave_out(self, fitted: ModelState, rows: LeaveOneOutScores) -> bool:
        rows.gaussians(fitted.part, variance_share(self.var_smoothing), self._gaussians(fitted))
        return True

    def _stacker(
        self, variants: Sequence[Mapping[str, Any]]
    ) -> Callable[["GaussianNB", slice], Scorer] | None:
        try:
            shares = np.array(
                [variance_share(own.get("var_smoothing", self.var_smoothing)) for own in variants]
            )
        except ValueError:
            return None
        given = [own.get("priors", self.priors) for own in variants]
        _, firsts, which = np.unique([*map(id, given)], return_index=True, return_inverse=True)
        holders = [GaussianNB(priors=given[first]) for first in firsts]

        def stack(model: GaussianNB, span: slice) -> Scorer:
            fitted = model._state()
            priors = np.array([holder._priors(fitted) for holder in holders])
            bias = log_of(priors)[which[span]].ravel()
            terms = Gaussians.stacked(fitted.part, shares[span]).terms()
            return Scorer(
                ScoringModel(np.arange(len(bias)), fitted.schema.n_features, [terms], bias, bias)
            )

        return stack
