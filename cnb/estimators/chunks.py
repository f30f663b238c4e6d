"""Fits any model to an input that comes in chunks, on one machine or many.

There are two passes. The first, which only NaiveBayes needs, samples the whole input and learns a
plan. The second counts each chunk. Each pass turns chunks into results that can be pickled and
added up in any grouping; None is the result of a chunk with nothing to learn.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from cnb.data.reading import Schema
from cnb.data.rows import row_count
from cnb.estimators.learner import Learner, ModelState
from cnb.estimators.naive_bayes import NaiveBayes, require_dense
from cnb.estimators.table_model import Rows, TableModel
from cnb.estimators.text_learner import Counted, TextLearner
from cnb.training.reservoir import Ceilings, Reservoir

Model = TypeVar("Model", bound=Learner)
Result = TypeVar("Result")


class Chunk(NamedTuple):
    X: Any
    y: Any
    sample_weight: Any = None

    @property
    def is_empty(self) -> bool:
        """The columns of an empty chunk may be of any type, so they are not read."""
        return row_count(self.X) == 0 == row_count(self.y)


class Pass(ABC, Generic[Result]):
    @abstractmethod
    def _read(self, number: int, chunk: Chunk) -> Result | None: ...

    @abstractmethod
    def _add(self, own: Result, more: Result) -> Result: ...

    @abstractmethod
    def _finish(self, total: Result) -> "Pass[Any] | ModelState": ...

    def read(self, number: int, *chunk: Any) -> Result | None:
        """The result for the fields of a Chunk. Chunks are numbered from 0."""
        return None if (own := Chunk(*chunk)).is_empty else self._read(number, own)

    def add(self, *results: Result | None) -> Result | None:
        total = None
        for result in results:
            if result is not None:
                total = result if total is None else self._add(total, result)
        return total

    def after(self, some: Result | None) -> "Pass[Result]":
        """A pass that may read the other chunks more quickly, knowing this result of some."""
        return self

    def finish(self, total: Result | None) -> "Pass[Any] | ModelState":
        """The next pass or, after the last, the model's state."""
        if total is None:
            raise ValueError("There is nothing to learn: no row has a weight above zero.")
        return self._finish(total)


class Sampling(Pass[Reservoir]):
    def __init__(self, model: NaiveBayes, ceilings: Ceilings | None = None) -> None:
        self.model, self.ceilings = model, ceilings

    def after(self, some: Reservoir | None) -> "Sampling":
        return self if some is None else Sampling(self.model, some.ceilings())

    def _read(self, number: int, chunk: Chunk) -> Reservoir | None:
        rows = Rows.read(*chunk)
        Schema.of(require_dense(rows.table))
        return Reservoir.of(number, rows.table, rows.labels, rows.weights, self.ceilings)

    def _add(self, own: Reservoir, more: Reservoir) -> Reservoir:
        table = Schema.of(own.sample.table).match(more.sample.table, self.model._name)
        return own.plus(replace(more, sample=more.sample._replace(table=table)))

    def _finish(self, total: Reservoir) -> Pass[Any]:
        schema = Schema.of(total.sample.table)
        return TableCounting(self.model, (schema, self.model._plan(schema, total.sample)))


class TableCounting(Pass[ModelState]):
    def __init__(self, model: TableModel, planned: tuple[Schema, Any] | None = None) -> None:
        self.model, self.planned = model, planned

    def _read(self, number: int, chunk: Chunk) -> ModelState | None:
        rows = Rows.read(*chunk)
        schema, spec = self.planned or (Schema.of(rows.table), self.model._learn_spec(rows))
        statistics = self.model._gather(schema, spec, rows)
        return None if statistics is None else ModelState(schema, spec, statistics)

    def _add(self, own: ModelState, more: ModelState) -> ModelState:
        return self.model._copy_with_state(own).merge(self.model._copy_with_state(more))._state()

    def _finish(self, total: ModelState) -> ModelState:
        self.model._check(total, complete=True)
        return total


class TextCounting(Pass[Counted]):
    """Counting samples the texts too, by a rule that no chunking changes, so one pass does."""

    def __init__(self, model: TextLearner) -> None:
        model._new_spec()  # refuses a bad parameter before any chunk is read
        self.model = model

    def _read(self, number: int, chunk: Chunk) -> Counted | None:
        counted = self.model._count(self.model._new_spec(), *chunk)
        return counted and counted._replace(sample=counted.sample.settled())

    def _add(self, own: Counted, more: Counted) -> Counted:
        statistics = own.statistics.plus(more.statistics)
        return Counted(statistics, own.sample.plus(more.sample), own.texts + more.texts)

    def _finish(self, total: Counted) -> ModelState:
        return self.model._whole(self.model._new_spec(), total)


def fit_by_passes(model: Model, run: Callable[[Pass[Any]], Any]) -> Model:
    """Fits the model in place. `run(step)` reads every chunk, and adds the results up."""
    step: Pass[Any] | ModelState = _first_pass(model)
    while isinstance(step, Pass):
        step = step.finish(run(step))
    model._update(lambda _: replace(step))
    return model


def fit_chunks(model: Model, chunks: Callable[[], Iterable[tuple[Any, ...]]]) -> Model:
    """Fits the model in place. Each call of `chunks()` yields all the (X, y) or (X, y, weights)."""

    def run(step: Pass[Any]) -> Any:
        # Sums of equally many chunks are added, so a large vocabulary is copied only a few times.
        sums: list[Any] = []
        for number, chunk in enumerate(chunks()):
            sums.append(step.read(number, *chunk))
            while len(sums) > (number + 1).bit_count():
                sums[-2:] = [step.add(*sums[-2:])]
            step = step.after(sums[0]) if len(sums) == 1 else step
        return step.add(*sums)

    return fit_by_passes(model, run)


def _first_pass(model: Any) -> Pass[Any]:
    if not isinstance(model, TableModel | TextLearner):
        raise TypeError(f"Expected one of cnb's models, not {type(model).__name__}.")
    unfitted = copy.copy(model)
    unfitted._fitted = None
    if isinstance(unfitted, TextLearner):
        return TextCounting(unfitted)
    return Sampling(unfitted) if isinstance(unfitted, NaiveBayes) else TableCounting(unfitted)
