"""What the classic models of counts share: additive smoothing, and scikit-learn's priors."""

import warnings
from typing import Any

import numpy as np

from cnb.data.parameters import flag
from cnb.distributions.additive_smoothing import MIN_UNFORCED_ALPHA, Smoothing
from cnb.distributions.base import Hyperparameters
from cnb.estimators.base import BaseNB
from cnb.training.state import ModelState


class CountNB(BaseNB):
    _AFTER_COUNTING = frozenset(
        {"alpha", "force_alpha", "fit_prior", "class_prior", "m", "feature_prior"}
    )

    alpha: Any
    fit_prior: bool
    class_prior: Any
    m: float | None
    # For a model that does not take these.
    force_alpha = True
    feature_prior: Any = None
    norm = False
    min_categories: Any = None

    def _given_priors(self) -> tuple[Any, str]:
        uniform = self.class_prior is None and not flag(self.fit_prior, "fit_prior")
        return "uniform" if uniform else self.class_prior, "class_prior"

    def _hyperparameters(self, state: ModelState) -> Hyperparameters:
        force_alpha, schema = flag(self.force_alpha, "force_alpha"), state.schema
        alpha = schema.in_order(self.alpha, "alpha")
        prior = schema.in_order(self.feature_prior, "feature_prior")
        smoothing = Smoothing.of(alpha, self.m, prior, schema.n_features, force_alpha)
        norm = flag(self.norm, "norm")
        return Hyperparameters(smoothing, norm=norm, min_categories=self.min_categories)

    def _check(self, state: ModelState, complete: bool) -> None:
        super()._check(state, complete)
        if not self.force_alpha and np.min(self.alpha) < MIN_UNFORCED_ALPHA:
            warnings.warn(
                f"alpha is raised to {MIN_UNFORCED_ALPHA}; force_alpha=True keeps it as given.",
                stacklevel=4,
            )

    def _estimate(self) -> Any:
        return self._estimates(self._state())[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True
        return tags
