"""Naive Bayes for categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cnb import limits
from cnb.arrays import Array, Floats, Indices
from cnb.data.categories import Categories, families, in_order
from cnb.distributions.formulas import categorical_logs, categorical_terms
from cnb.distributions.leave_one_out import LeaveOneOutScores, lookup_changes
from cnb.estimators.classic import CountModel
from cnb.estimators.classifier import read_only
from cnb.estimators.table_model import ModelState
from cnb.model.terms import Terms
from cnb.statistics.base import SufficientStatistic
from cnb.statistics.batch import Batch
from cnb.statistics.category_counts import CategoryCounts, check_sizes
from cnb.statistics.histograms import count_categories


class CategoricalNB(CountModel):
    """Each column takes one of the values seen in training, which may be of any hashable type.

    An unseen value, like a missing one, is no evidence.

    min_categories: declares the codes 0 to n - 1 as categories; one n, or one per column.
    The other parameters are described in CountModel.
    """

    _AFTER_COUNTING = CountModel._AFTER_COUNTING | {"min_categories"}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        min_categories: Any = None,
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
        self.min_categories = min_categories

    @property
    def categories_(self) -> list[Array]:
        """Each column's categories, in the order that the other attributes use."""
        return [
            np.array(column.values) if column.numeric else np.fromiter(column.values, object)
            for column in self._categories(self._state()).values()
        ]

    @property
    def n_categories_(self) -> Indices:
        return np.diff(self._tallies(self._state()).starts)

    @property
    def category_count_(self) -> list[Floats]:
        """For each column, weights by class and category."""
        return [read_only(counts) for counts in self._tallies(self._state()).by_column()]

    @property
    def feature_log_prob_(self) -> list[Floats]:
        """For each column, log probabilities by class and category."""
        fitted = self._state()
        return np.split(
            read_only(self._table(fitted).T), self._tallies(fitted).starts[1:-1], axis=1
        )

    def _count(self, spec: Any, batch: Batch) -> Sequence[SufficientStatistic]:
        return [count_categories(batch)]

    def _check(self, fitted: ModelState, complete: bool) -> None:
        super()._check(fitted, complete)
        self._tallies(fitted)

    def _tallies(self, fitted: ModelState) -> CategoryCounts:
        return fitted.derive("tallies", lambda: self._with_declared_codes(fitted))

    def _with_declared_codes(self, fitted: ModelState) -> CategoryCounts:
        seen: CategoryCounts = fitted.part
        if self.min_categories is None:
            return seen
        least, n_features = np.asarray(self.min_categories), fitted.schema.n_features
        if (
            least.dtype.kind not in "iu"
            or least.shape not in ((), (n_features,))
            or least.min() < 1
        ):
            raise ValueError(
                f"min_categories must be a positive integer, or one per column ({n_features}), "
                f"not {self.min_categories!r}."
            )
        sizes = np.broadcast_to(least, n_features).tolist()
        if max(sizes) > limits.MAX_COLUMN_CATEGORIES:
            raise ValueError(
                f"min_categories is {max(sizes):,}; the limit is "
                f"{limits.MAX_COLUMN_CATEGORIES:,} categories in a column."
            )
        check_sizes(len(seen.counts), sizes)
        for column, values in enumerate(seen.levels):
            if values and "number" not in families(values):
                raise ValueError(
                    f"min_categories declares integer codes, but {fitted.schema.label(column)} "
                    f"holds values like {values[0]!r}."
                )
        levels = tuple(
            in_order({*values, *range(size)})
            for values, size in zip(seen.levels, sizes, strict=True)
        )
        limits.check_table(len(seen.counts), sum(map(len, levels)), "categories")
        return CategoryCounts(levels, seen.spread_over(levels))

    def _categories(self, fitted: ModelState) -> Mapping[int, Categories]:
        levels = self._tallies(fitted).levels
        return fitted.derive("categories", lambda: dict(enumerate(map(Categories, levels))))

    def _smooth(self, fitted: ModelState) -> Floats:
        return categorical_logs(self._tallies(fitted), self._smoothing(fitted))

    def _terms(self, fitted: ModelState) -> Terms:
        return categorical_terms(self._table(fitted), list(self._categories(fitted).values()))

    def _leave_out(self, fitted: ModelState, rows: LeaveOneOutScores) -> bool:
        alpha = self._positive_alpha(fitted)
        if alpha is None or self.min_categories is not None or rows.batch.weights is not None:
            return False
        counts, starts = fitted.part.counts, fitted.part.starts
        columns, pseudo = list(self._categories(fitted).values()), alpha.repeat(np.diff(starts))
        score = self._summing(fitted, rows.batch, lambda table: categorical_terms(table, columns))
        rows.lookups(score, lookup_changes(counts, starts, pseudo, values_vanish=True))
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False
        tags.input_tags.categorical = True
        return tags
