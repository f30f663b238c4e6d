"""Naive Bayes for real tables: mixed columns, missing cells, and probabilities to trust."""

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cnb.arrays import Floats
from cnb.inputs.cells import plain_value
from cnb.inputs.reading import Schema
from cnb.inputs.sparse import SparseTable
from cnb.inputs.storage import ArrayColumn
from cnb.inputs.tables import Table
from cnb.learning.distributions import Distributions
from cnb.learning.kinds import KINDS, Kind, read_column
from cnb.learning.plan import Plan
from cnb.learning.planning import learn_plan
from cnb.learning.sample import Sample, capacity, draw, join
from cnb.learning.stream import Memory
from cnb.models.classic import flag
from cnb.models.classifier import read_only
from cnb.models.summary import Summary
from cnb.models.table_model import Fitted, Rows, TableModel, nothing_to_learn
from cnb.models.young import Young, filled, frozen, reweighted
from cnb.scoring.distributions import variance_share
from cnb.scoring.priors import log_of
from cnb.scoring.scorer import Scorer
from cnb.scoring.smoothing import Smoothing, non_negative
from cnb.statistics.batch import Batch
from cnb.statistics.part import Part
from cnb.statistics.whole import Statistics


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
        return dict(zip(_names(fitted.schema), fitted.recipe.kinds, strict=True))

    @property
    def weights_(self) -> Floats:
        """Each column's weight: 1 counts its evidence in full, and 0 not at all."""
        return read_only(self._state().recipe.weights)

    @property
    def offsets_(self) -> Floats:
        """What is added to each class's log prior."""
        fitted = self._state()
        return read_only(fitted.recipe.offsets_of(fitted.statistics.classes))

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
        return self._with(Fitted(fitted.schema, fitted.recipe, nothing))

    def merge(self, other: Self) -> Self:
        """A new model that has counted the rows of both, with this one's weights."""
        merged = super().merge(other)
        return merged._with(frozen(merged._state()))

    def _recipe(self, rows: Rows) -> Plan:
        schema = Schema.of(require_dense(rows.table))
        return self._plan(schema, draw(rows.table, rows.labels, rows.weights))

    def _plan(self, schema: Schema, sample: Sample) -> Plan:
        if not sample.table.rows:
            raise nothing_to_learn()
        kinds = _by_column(self.columns, "columns", schema)
        for kind in kinds:
            if kind is not None and not (isinstance(kind, str) and kind in KINDS):
                raise ValueError(f"A kind in columns must be one of {KINDS}, not {kind!r}.")
        stand_ins = map(_stand_ins, _by_column(self.missing_values, "missing_values", schema))
        return learn_plan(sample, kinds, tuple(stand_ins), flag(self.weighting, "weighting"))

    def _count(self, recipe: Plan, batch: Batch) -> Sequence[Part]:
        require_dense(batch.table)
        return recipe.count(batch)

    def _input_column(self, recipe: Plan, part: int, column: int) -> int:
        return recipe.input_column(part, column)

    def _start_stream(self, rows: Rows) -> Fitted:
        fitted = self._start(rows)
        sample = self._sample(fitted.schema, rows)
        if _room(rows, 0):
            return Young(fitted.schema, fitted.recipe, fitted.statistics, memory=Memory.of(sample))
        return filled(fitted, sample)

    def _continue(self, old: Fitted, rows: Rows) -> Fitted:
        new = super()._continue(old, rows)
        if new is old or not isinstance(new, Young) or (memory := new.memory) is None:
            return new
        schema, sample = new.schema, self._sample(new.schema, rows)
        if new.wait is not None:
            return reweighted(new, memory, new.wait, new.wait.others(sample))
        if not _room(rows, memory.rows):
            kept = join(memory.batches)
            plan = self._plan(schema, full := join([kept, sample]))
            return filled(super()._continue(self._recount(new, plan, kept), rows), full)
        self._read_ignored(new, sample)
        memory = memory.plus(sample)
        if not memory.outgrown and len(new.statistics.classes) == len(old.statistics.classes):
            return replace(new, memory=memory)
        kept = join(memory.batches)
        return self._recount(new, self._plan(schema, kept), kept)

    def _read_ignored(self, fitted: Fitted, sample: Sample) -> None:
        """Refuses now what counting skips, but a later plan would read and fail on."""
        plan, wanted = fitted.recipe, _by_column(self.columns, "columns", fitted.schema)
        for j, kind in enumerate(plan.kinds):
            if kind == "ignore" and wanted[j] is None:
                read_column(sample.table.column(j), None, plan.screen.stand_ins[j])

    def _recount(self, old: Fitted, plan: Plan, kept: Sample) -> Young:
        rows = Rows(kept.table, kept.labels, ArrayColumn(kept.weights, "sample_weight"))
        statistics = self._gather(old.schema, plan, rows)
        assert statistics is not None
        return Young(old.schema, plan, statistics, old.cutoff, Memory.of(kept))

    def _without(self, old: Fitted, rows: Rows) -> Fitted:
        new = super()._without(old, rows)
        if new is old or not isinstance(new, Young) or new.memory is None:
            return new
        if not _room(rows, 0):
            return frozen(new)
        return replace(new, memory=new.memory.minus(self._sample(new.schema, rows)))

    def _sample(self, schema: Schema, rows: Rows) -> Sample:
        return draw(schema.match(rows.table, self._name), rows.labels, rows.weights)

    def _mergeable(self, own: Fitted, other: Fitted) -> Statistics:
        plan, theirs = own.recipe, other.recipe
        order = self._matching_columns(own.schema, other.schema) or range(own.schema.width)
        for column, place in enumerate(order):
            if difference := plan.difference(column, theirs, place):
                raise ValueError(
                    f"Cannot merge models with different {difference} in "
                    f"{own.schema.label(column)}. Fit one model on a sample of all the data, and "
                    "let a `model.blank()` of it `partial_fit` each share: those can be merged. "
                    "Or give the other model's rows to this one's `partial_fit`."
                )
        parts = tuple(
            part.for_columns(theirs.places(counted, [order[column] for column in columns]))
            for part, (counted, columns) in zip(
                other.statistics.parts, plan.groups.items(), strict=True
            )
        )
        return replace(other.statistics, parts=parts)

    def _check(self, fitted: Fitted, complete: bool) -> None:
        self._distributions(fitted)
        super()._check(fitted, complete)

    def _distributions(self, fitted: Fitted) -> Distributions:
        variance_share(self.var_smoothing)
        smoothing = None
        if self.alpha is not None or self.m is not None:
            alpha = 1.0 if self.alpha is None else non_negative(self.alpha, "alpha")
            smoothing = Smoothing.of(alpha, self.m, None, fitted.schema.width)
        return Distributions(fitted.recipe, fitted.statistics, smoothing, self.var_smoothing)

    def _make_scorer(self, fitted: Fitted) -> Scorer:
        plan, classes = fitted.recipe, fitted.statistics.classes
        distributions, log_prior = self._distributions(fitted), log_of(self._priors(fitted))
        categories = distributions.categories()
        return Scorer(
            classes,
            fitted.schema.width,
            list(distributions.terms(categories)),
            log_prior + plan.offsets_of(classes),
            log_prior,
            fitted.cutoff,
            categories,
            extra=distributions.text_scorers(),
            screen=plan.screen,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.categorical = True
        return tags


def _room(rows: Rows, kept: int) -> bool:
    return kept + rows.table.rows < capacity(rows.table.width)


def require_dense(table: Table) -> Table:
    if isinstance(table, SparseTable):
        raise TypeError(
            "NaiveBayes takes dense tables, and X is sparse. Pass the columns as they were before "
            "encoding, or X.toarray(); MultinomialNB and the other classic models take sparse X."
        )
    return table


def _names(schema: Schema) -> Sequence[Hashable]:
    return range(schema.width) if schema.names is None else schema.names


def _by_column(setting: Any, parameter: str, schema: Schema) -> list[Any]:
    """From a mapping by column, or one value for them all. None where there is no entry."""
    if not hasattr(setting, "items"):
        return [setting] * schema.width
    given, names = dict(setting.items()), _names(schema)
    found = [given.pop(name, None) for name in names]
    if given:
        raise ValueError(
            f"{parameter} names {reprlib.repr(list(given))}, but X has no such column. "
            f"Its columns are {reprlib.repr(list(names))}."
        )
    return found


def _stand_ins(given: Any) -> tuple[Any, ...]:
    many = isinstance(given, list | tuple | set | frozenset | np.ndarray)
    values = (plain_value(value, "missing_values") for value in (given if many else [given]))
    return tuple(value for value in values if value is not None)
