"""Naive Bayes for real tables: mixed columns, missing cells, and probabilities to trust."""

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cnb.arrays import Floats
from cnb.data.cells import plain_value
from cnb.data.reading import Schema
from cnb.data.sparse import SparseTable
from cnb.data.storage import ArrayColumn
from cnb.data.tables import Table
from cnb.distributions.additive_smoothing import Smoothing, non_negative
from cnb.distributions.formulas import variance_share
from cnb.estimators.classic import flag
from cnb.estimators.classifier import read_only
from cnb.estimators.summary import Summary
from cnb.estimators.table_model import ModelState, Rows, TableModel, nothing_to_learn
from cnb.estimators.young import WarmupState, filled, frozen, reweighted
from cnb.model.priors import log_of
from cnb.model.scorer import Scorer
from cnb.model.scoring_model import ScoringModel
from cnb.statistics.base import SufficientStatistic
from cnb.statistics.batch import Batch
from cnb.statistics.by_class import Statistics
from cnb.training.distributions import Distributions
from cnb.training.kinds import KINDS, Kind, read_column
from cnb.training.planning import learn_plan
from cnb.training.sample import Sample, capacity, draw, join
from cnb.training.spec import TableSpec
from cnb.training.stream import WarmupBuffer


class NaiveBayes(TableModel):
    """Takes a table as it is, and learns how far to trust each column.

    columns: a kind for some columns by name (by position in an array), or one kind for all:
        "density", "gaussian", "categorical", "bernoulli", "poisson", "text" or "ignore".
    missing_values: a value or a list of values that mean "missing", by column or for all.
    weighting: False gives textbook naive Bayes, in which every column counts in full.
    priors: None for the training shares, "uniform", a sequence in class order, or a mapping.
    alpha, m: Lidstone's smoothing or the m-estimate, in place of the smoothing that is learnt.
    var_smoothing: as in GaussianNB, for "gaussian" columns.
    n_jobs: threads; None uses the available cores.

    The first three take effect when a model is fitted, the others at once.
    """

    _AFTER_COUNTING = frozenset({"priors", "alpha", "m", "var_smoothing"})

    def __init__(
        self,
        *,
        columns: Mapping[Any, str] | str | None = None,
        missing_values: Any = None,
        weighting: bool = True,
        priors: Any = None,
        alpha: float | None = None,
        m: float | None = None,
        var_smoothing: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.missing_values = missing_values
        self.weighting = weighting
        self.priors = priors
        self.alpha = alpha
        self.m = m
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    @property
    def kinds_(self) -> dict[Hashable, Kind]:
        """Each column's kind, by name (by position for an array)."""
        fitted = self._state()
        return dict(zip(_names(fitted.schema), fitted.spec.kinds, strict=True))

    @property
    def weights_(self) -> Floats:
        """Each column's weight: 1 counts its evidence in full, and 0 not at all."""
        return read_only(self._state().spec.weights)

    @property
    def offsets_(self) -> Floats:
        """What is added to each class's log prior."""
        fitted = self._state()
        return read_only(fitted.spec.offsets_of(fitted.statistics.classes))

    def summary(self) -> Summary:
        """Each column's kind, weight, missing share and table by class."""
        fitted = self._state()
        if not fitted.statistics.class_count.any():
            raise self._not_fitted()
        return Summary.of(_names(fitted.schema), self._distributions(fitted))

    def blank(self) -> Self:
        """A new model with this one's kinds, bins and weights, for good, and none of its rows.

        Blanks of one model can each `partial_fit` a share of the data, and then be merged.
        """
        fitted = self._state()
        nothing = replace(fitted.statistics, declared=False).minus(fitted.statistics)
        return self._copy_with_state(ModelState(fitted.schema, fitted.spec, nothing))

    def merge(self, other: Self) -> Self:
        """A new model that has counted the rows of both, with this one's weights."""
        merged = super().merge(other)
        return merged._copy_with_state(frozen(merged._state()))

    def _learn_spec(self, rows: Rows) -> TableSpec:
        schema = Schema.of(require_dense(rows.table))
        return self._plan(schema, draw(rows.table, rows.labels, rows.weights))

    def _plan(self, schema: Schema, sample: Sample) -> TableSpec:
        if not sample.table.rows:
            raise nothing_to_learn()
        kinds = _by_column(self.columns, "columns", schema)
        for kind in kinds:
            if kind is not None and not (isinstance(kind, str) and kind in KINDS):
                raise ValueError(f"A kind in columns must be one of {KINDS}, not {kind!r}.")
        missing_values = map(
            _missing_values, _by_column(self.missing_values, "missing_values", schema)
        )
        return learn_plan(sample, kinds, tuple(missing_values), flag(self.weighting, "weighting"))

    def _count(self, spec: TableSpec, batch: Batch) -> Sequence[SufficientStatistic]:
        require_dense(batch.table)
        return spec.count(batch)

    def _input_column(self, spec: TableSpec, part: int, column: int) -> int:
        return spec.input_column(part, column)

    def _start_stream(self, rows: Rows) -> ModelState:
        fitted = self._start(rows)
        sample = self._sample(fitted.schema, rows)
        if _room(rows, 0):
            return WarmupState(
                fitted.schema, fitted.spec, fitted.statistics, memory=WarmupBuffer.of(sample)
            )
        return filled(fitted, sample)

    def _continue(self, old: ModelState, rows: Rows) -> ModelState:
        new = super()._continue(old, rows)
        if new is old or not isinstance(new, WarmupState) or (memory := new.memory) is None:
            return new
        schema, sample = new.schema, self._sample(new.schema, rows)
        if new.wait is not None:
            return reweighted(new, memory, new.wait, new.wait.others(sample))
        if not _room(rows, memory.rows):
            kept = join(memory.batches)
            spec = self._plan(schema, full := join([kept, sample]))
            return filled(super()._continue(self._recount(new, spec, kept), rows), full)
        self._read_ignored(new, sample)
        memory = memory.plus(sample)
        if not memory.outgrown and len(new.statistics.classes) == len(old.statistics.classes):
            return replace(new, memory=memory)
        kept = join(memory.batches)
        return self._recount(new, self._plan(schema, kept), kept)

    def _read_ignored(self, fitted: ModelState, sample: Sample) -> None:
        """Refuses now what counting skips, but a later plan would read and fail on."""
        spec, wanted = fitted.spec, _by_column(self.columns, "columns", fitted.schema)
        for j, kind in enumerate(spec.kinds):
            if kind == "ignore" and wanted[j] is None:
                read_column(sample.table.column(j), None, spec.screen.missing_values[j])

    def _recount(self, old: ModelState, spec: TableSpec, kept: Sample) -> WarmupState:
        rows = Rows(kept.table, kept.labels, ArrayColumn(kept.weights, "sample_weight"))
        statistics = self._gather(old.schema, spec, rows)
        assert statistics is not None
        return WarmupState(old.schema, spec, statistics, old.cutoff, WarmupBuffer.of(kept))

    def _without(self, old: ModelState, rows: Rows) -> ModelState:
        new = super()._without(old, rows)
        if new is old or not isinstance(new, WarmupState) or new.memory is None:
            return new
        if not _room(rows, 0):
            return frozen(new)
        return replace(new, memory=new.memory.minus(self._sample(new.schema, rows)))

    def _sample(self, schema: Schema, rows: Rows) -> Sample:
        return draw(schema.match(rows.table, self._name), rows.labels, rows.weights)

    def _mergeable(self, own: ModelState, other: ModelState) -> Statistics:
        spec, theirs = own.spec, other.spec
        order = self._matching_columns(own.schema, other.schema) or range(own.schema.n_features)
        for column, place in enumerate(order):
            if difference := spec.difference(column, theirs, place):
                raise ValueError(
                    f"Cannot merge models with different {difference} in "
                    f"{own.schema.label(column)}. Fit one model on a sample of all the data, and "
                    "let a `model.blank()` of it `partial_fit` each share: those can be merged. "
                    "Or give the other model's rows to this one's `partial_fit`."
                )
        parts = tuple(
            part.for_columns(theirs.places(counted, [order[column] for column in columns]))
            for part, (counted, columns) in zip(
                other.statistics.parts, spec.groups.items(), strict=True
            )
        )
        return replace(other.statistics, parts=parts)

    def _check(self, fitted: ModelState, complete: bool) -> None:
        self._distributions(fitted)
        super()._check(fitted, complete)

    def _distributions(self, fitted: ModelState) -> Distributions:
        variance_share(self.var_smoothing)
        smoothing = None
        if self.alpha is not None or self.m is not None:
            alpha = 1.0 if self.alpha is None else non_negative(self.alpha, "alpha")
            smoothing = Smoothing.of(alpha, self.m, None, fitted.schema.n_features)
        return Distributions(fitted.spec, fitted.statistics, smoothing, self.var_smoothing)

    def _make_scorer(self, fitted: ModelState) -> Scorer:
        spec, classes = fitted.spec, fitted.statistics.classes
        distributions, log_prior = self._distributions(fitted), log_of(self._priors(fitted))
        categories = distributions.categories()
        return Scorer(
            ScoringModel(
                classes,
                fitted.schema.n_features,
                list(distributions.terms(categories)),
                log_prior + spec.offsets_of(classes),
                log_prior,
                fitted.cutoff,
                categories,
                distributions.text_terms(),
                spec.screen,
                fitted.schema.names,
            )
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.categorical = True
        return tags


def _room(rows: Rows, kept: int) -> bool:
    return kept + rows.table.rows < capacity(rows.table.n_features)


def require_dense(table: Table) -> Table:
    if isinstance(table, SparseTable):
        raise TypeError(
            "NaiveBayes takes dense tables, and X is sparse. Pass the columns as they were before "
            "encoding, or X.toarray(); MultinomialNB and the other classic models take sparse X."
        )
    return table


def _names(schema: Schema) -> Sequence[Hashable]:
    return range(schema.n_features) if schema.names is None else schema.names


def _by_column(setting: Any, parameter: str, schema: Schema) -> list[Any]:
    """From a mapping by column, or one value for them all. None where there is no entry."""
    if not hasattr(setting, "items"):
        return [setting] * schema.n_features
    given, names = dict(setting.items()), _names(schema)
    found = [given.pop(name, None) for name in names]
    if given:
        raise ValueError(
            f"{parameter} names {reprlib.repr(list(given))}, but X has no such column. "
            f"Its columns are {reprlib.repr(list(names))}."
        )
    return found


def _missing_values(given: Any) -> tuple[Any, ...]:
    many = isinstance(given, list | tuple | set | frozenset | np.ndarray)
    values = (plain_value(value, "missing_values") for value in (given if many else [given]))
    return tuple(value for value in values if value is not None)
