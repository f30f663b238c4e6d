"""What the classic models share: one distribution for all columns, and priors."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cnb.arrays import Floats, Mask
from cnb.data.categories import Categories
from cnb.distributions.additive_smoothing import MIN_UNFORCED_ALPHA, Smoothing
from cnb.distributions.leave_one_out import LeaveOneOutScores
from cnb.estimators.table_model import ModelState, Rows, TableModel
from cnb.estimators.table_training import AdditiveTraining
from cnb.estimators.training import Training
from cnb.model.priors import log_of
from cnb.model.scorer import JOINT, Scorer
from cnb.model.scoring_model import ScoringModel
from cnb.model.terms import Terms
from cnb.statistics.batch import Batch


class ClassicModel(TableModel):
    @abstractmethod
    def _terms(self, fitted: ModelState) -> Terms: ...

    def _categories(self, fitted: ModelState) -> Mapping[int, Categories]:
        return {}

    def _bias(self, log_prior: Floats) -> Floats:
        return log_prior

    @property
    def class_log_prior_(self) -> Floats:
        return log_of(self.class_prior_)

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        return AdditiveTraining(Rows.read(X, y, sample_weight))

    def _leave_one_out(self, batch: Batch) -> tuple[Floats, Mask] | None:
        """See `Training.leave_one_out`. The batch is all that this model has learnt."""
        rows = LeaveOneOutScores(batch, self._predict(batch.table, JOINT))
        if not self._leave_out(self._state(), rows):
            return None
        if self._given_priors()[0] is None:
            rows.add_to_own(self._bias(rows.class_loss))
        return rows.joint, rows.inexact

    @abstractmethod
    def _leave_out(self, fitted: ModelState, rows: LeaveOneOutScores) -> bool:
        """Corrects the rows' terms, or returns False if these parameters allow no short cut."""

    def _make_scorer(self, fitted: ModelState) -> Scorer:
        log_prior = log_of(self._priors(fitted))
        return Scorer(
            ScoringModel(
                fitted.statistics.classes,
                fitted.schema.n_features,
                [self._terms(fitted)],
                self._bias(log_prior),
                log_prior,
                fitted.cutoff,
                self._categories(fitted),
                names=fitted.schema.names,
            )
        )


class CountModel(ClassicModel):
    """A classic model whose counts are smoothed.

    alpha: added to every count (Laplace, Lidstone); one number, or one per column.
    force_alpha: if False, an alpha below 1e-10 is raised to that.
    fit_prior: if False, the classes are equally likely.
    class_prior: "uniform", a sequence in class order, or a mapping; it overrides fit_prior.
    m: takes alpha's place with the m-estimate, (count + m * p) / (total + m).
    feature_prior: that p. None is each value's share over all classes; or "uniform", or given.
    n_jobs: threads; None uses the available cores.
    """

    _AFTER_COUNTING = frozenset(
        {"alpha", "force_alpha", "fit_prior", "class_prior", "m", "feature_prior"}
    )

    # For a subclass that does not take these.
    force_alpha = True
    feature_prior: Any = None

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        m: float | None = None,
        feature_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.m = m
        self.feature_prior = feature_prior
        self.n_jobs = n_jobs

    def _given_priors(self) -> tuple[Any, str]:
        uniform = self.class_prior is None and not flag(self.fit_prior, "fit_prior")
        return "uniform" if uniform else self.class_prior, "class_prior"

    @abstractmethod
    def _smooth(self, fitted: ModelState) -> Floats:
        """The smoothed distribution, with classes on the last axis."""

    def _table(self, fitted: ModelState) -> Floats:
        return fitted.derive("table", lambda: self._smooth(fitted))

    def _smoothing(self, fitted: ModelState) -> Smoothing:
        force_alpha = flag(self.force_alpha, "force_alpha")
        alpha = fitted.schema.in_order(self.alpha, "alpha")
        prior = fitted.schema.in_order(self.feature_prior, "feature_prior")
        return Smoothing.of(alpha, self.m, prior, fitted.schema.n_features, force_alpha)

    def _positive_alpha(self, fitted: ModelState) -> Floats | None:
        """Each column's alpha, if the smoothing is no more than that and rules nothing out."""
        smoothing = self._smoothing(fitted)
        alpha = np.broadcast_to(smoothing.alpha, fitted.schema.n_features)
        return alpha if smoothing.m is None and alpha.all() else None

    def _summing(
        self, fitted: ModelState, batch: Batch, terms_of: Callable[[Floats], Terms]
    ) -> Callable[[Floats], Floats]:
        """A function from any table of terms to their sums, by row and class."""
        classes, n_features = fitted.statistics.classes, fitted.schema.n_features
        zeros, categories = np.zeros(len(classes)), self._categories(fitted)
        return lambda table: Scorer(
            ScoringModel(
                classes, n_features, [terms_of(table)], zeros, zeros, categories=categories
            )
        ).run(batch.table, JOINT, batch.n_jobs)

    def _check(self, fitted: ModelState, complete: bool) -> None:
        super()._check(fitted, complete)
        if self._smoothing(fitted).given and complete:
            self._terms(fitted)
        if not self.force_alpha and np.min(self.alpha) < MIN_UNFORCED_ALPHA:
            warnings.warn(
                f"alpha is raised to {MIN_UNFORCED_ALPHA}; force_alpha=True keeps it as given.",
                stacklevel=4,
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True
        return tags


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
