"""Learning and scoring for every model of tables."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from cnb._core.snapshot import Snapshot
from cnb.arrays import Array
from cnb.data.columns import as_column
from cnb.data.labels import encode_labels, read_labels, read_weights
from cnb.data.reading import Schema, read_table
from cnb.data.storage import Column
from cnb.data.tables import Table
from cnb.estimators.explanation import Explanation
from cnb.estimators.learner import Learner, ModelState, declare
from cnb.estimators.table_training import TableTraining
from cnb.estimators.training import Training
from cnb.export.description import Description
from cnb.model.scorer import WINNERS, Scorer
from cnb.statistics.base import ColumnError, SufficientStatistic
from cnb.statistics.batch import Batch
from cnb.statistics.by_class import Statistics, gather
from cnb.threads import thread_count

__all__ = ["ModelState", "Rows", "TableModel", "nothing_to_learn"]


@dataclass(frozen=True)
class Rows:
    """Labelled input whose shapes agree."""

    table: Table
    labels: Column
    weights: Column | None

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any) -> "Rows":
        table = read_table(X)
        return cls(table, read_labels(y, table.rows), read_weights(sample_weight, table.rows))


def nothing_to_learn() -> ValueError:
    return ValueError("sample_weight is zero for every row, so there is nothing to learn.")


class TableModel(Learner):
    """A subclass says how rows are counted, and how statistics become a scorer."""

    def _learn_spec(self, rows: Rows) -> Any:
        """What counting depends on, fixed when learning starts."""
        return None

    @abstractmethod
    def _count(self, spec: Any, batch: Batch) -> Sequence[SufficientStatistic]: ...

    def _check(self, fitted: ModelState, complete: bool) -> None:
        """Raises for a bad parameter. Unless `complete`, more classes and categories may come."""
        self._check_priors()
        if complete or fitted.statistics.declared:
            self._priors(fitted)

    @abstractmethod
    def _make_scorer(self, fitted: ModelState) -> Scorer: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns from these rows alone. A weight of 2 is the row twice; 0 drops it."""
        fitted = self._start(Rows.read(X, y, sample_weight))
        self._check(fitted, complete=True)
        self._update(lambda _: fitted)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learns from more rows. Any batches give the same counts as `fit` on them all.

        A new label becomes a new class, unless `classes` has declared them.
        """
        rows = Rows.read(X, y, sample_weight)
        declared = None if classes is None else encode_labels(as_column(classes, "classes")).classes

        def learn(old: ModelState | None) -> ModelState:
            new = self._start_stream(rows) if old is None else self._continue(old, rows)
            new = replace(new, statistics=declare(new.statistics, old, declared))
            self._check(new, complete=False)
            return new

        self._update(learn)
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Undoes the learning of these rows, in place. Forgetting all leaves the model unfitted."""
        rows = Rows.read(X, y, sample_weight)

        def unlearn(old: ModelState | None) -> ModelState | None:
            if old is None:
                raise self._not_fitted()
            new = self._without(old, rows)
            return new if len(new.statistics.classes) else None

        self._update(unlearn)
        return self

    def explain(self, X: Any) -> Explanation:
        """What each column adds to each row's score."""
        fitted = self._state()
        scorer, table = self._scorer(fitted), fitted.schema.match(read_table(X), self._name)
        terms = scorer.contributions(table, self.n_jobs)
        columns = fitted.schema.names or range(fitted.schema.n_features)
        return Explanation.of(scorer.model.classes, columns, scorer.model.bias, terms, table.cell)

    def merge(self, other: Self) -> Self:
        """A new model that has learnt the rows of both. It has this one's parameters."""
        if type(other) is not type(self):
            raise TypeError(f"Cannot merge a {type(self).__name__} with a {type(other).__name__}.")
        own, more = self._state(), other._state()
        with self._naming_columns(own.schema, own.spec):
            statistics = own.statistics.plus(self._mergeable(own, more))
        return self._copy_with_state(replace(own, statistics=statistics))

    def export_c(self, directory: str | os.PathLike[str], name: str = "model") -> None:
        """Writes NAME.h and NAME.c: this model in C99, for programs that have no Python."""
        from cnb.export.export import export

        export(self._scorer(self._state()).model, directory, name)

    @property
    def n_features_in_(self) -> int:
        return self._state().schema.n_features

    @property
    def feature_names_in_(self) -> Array:
        names = self._state().schema.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("The model was not trained on a frame with named columns.")
        return np.array(names, dtype=object)

    def _predict(self, X: Any, output: int) -> Array:
        fitted = self._fitted or self._state()
        scorer: Scorer = fitted.derived.get("scorer") or self._scorer(fitted)
        if scorer.reads_numbers and (out := scorer.core.score_small(X, output)) is not None:
            return scorer.model.classes.take(out) if output == WINNERS else out
        return scorer.run(fitted.schema.match(read_table(X), self._name), output, self.n_jobs)

    def _snapshot(self) -> Snapshot:
        """What a handle of the C API holds."""
        scorer = self._scorer(self._state())
        return Snapshot(scorer.core, Description.of(scorer.model))

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        return TableTraining(Rows.read(X, y, sample_weight))

    def _copy_with_params(self, changes: Mapping[str, Any]) -> Self:
        model = self._copy_with_state(self._state())
        vars(model).update(changes)
        model._check(model._state(), complete=True)
        return model

    def _set_state(self, schema: Schema, spec: Any, statistics: Statistics) -> Self:
        self._fitted = ModelState(schema, spec, statistics)
        return self

    def _scorer(self, fitted: ModelState) -> Scorer:
        if not np.count_nonzero(fitted.statistics.class_count):
            raise self._not_fitted()
        return fitted.derive("scorer", lambda: self._make_scorer(fitted))

    def _start(self, rows: Rows) -> ModelState:
        thread_count(self.n_jobs)
        schema = Schema.of(rows.table)
        if rows.table.rows == 0:
            raise ValueError(
                f"X has 0 sample(s) (shape=(0, {schema.n_features})); at least 1 is needed."
            )
        spec = self._learn_spec(rows)
        if (statistics := self._gather(schema, spec, rows)) is None:
            raise nothing_to_learn()
        return ModelState(schema, spec, statistics)

    def _start_stream(self, rows: Rows) -> ModelState:
        return self._start(rows)

    def _continue(self, old: ModelState, rows: Rows) -> ModelState:
        if (more := self._gather(old.schema, old.spec, rows)) is None:
            return old
        with self._naming_columns(old.schema, old.spec):
            return replace(old, statistics=old.statistics.plus(more))

    def _without(self, old: ModelState, rows: Rows) -> ModelState:
        if (less := self._gather(old.schema, old.spec, rows)) is None:
            return old
        with self._naming_columns(old.schema, old.spec):
            return replace(old, statistics=old.statistics.minus(less))

    def _gather(self, schema: Schema, spec: Any, rows: Rows) -> Statistics | None:
        table, count = schema.match(rows.table, self._name), partial(self._count, spec)
        with self._naming_columns(schema, spec):
            return gather(table, rows.labels, rows.weights, count, self.n_jobs)

    def _mergeable(self, own: ModelState, other: ModelState) -> Statistics:
        """The other model's statistics, with columns in this one's order."""
        if own.spec != other.spec:
            raise ValueError(
                f"Cannot merge models that count differently: {own.spec!r} and {other.spec!r}."
            )
        order = self._matching_columns(own.schema, other.schema)
        if order is None:
            return other.statistics
        parts = tuple(part.for_columns(np.array(order)) for part in other.statistics.parts)
        return replace(other.statistics, parts=parts)

    def _matching_columns(self, own: Schema, other: Schema) -> list[int] | None:
        if own.n_features != other.n_features:
            raise ValueError(
                f"Cannot merge models of {own.n_features} and {other.n_features} columns."
            )
        return own.positions_in(other.n_features, other.names, self._name)

    def _input_column(self, spec: Any, part: int, column: int) -> int:
        """Which column of the input a part's column is."""
        return column

    @contextmanager
    def _naming_columns(self, schema: Schema, spec: Any) -> Iterator[None]:
        try:
            yield
        except ColumnError as error:
            column = self._input_column(spec, error.part, error.column)
            raise ValueError(error.naming(schema.label(column))) from None
