"""How TextNB learns.

Copying the word table for each message would cost in proportion to the vocabulary. So, unlike
other statistics, it is revised in place, in one step with the model's state. Readers pin the table,
and a writer that finds it pinned makes a copy instead.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from cnb.arrays import Array
from cnb.data.columns import as_column
from cnb.data.label_stream import LabelStream
from cnb.data.labels import encode_labels
from cnb.data.reading import Schema
from cnb.estimators.classic import flag
from cnb.estimators.learner import Learner, ModelState, commit_lock, declare
from cnb.estimators.text_recipe import Counting, TextSpec
from cnb.statistics.base import ColumnError
from cnb.statistics.by_class import Statistics
from cnb.statistics.text_sample import TextSample
from cnb.statistics.word_counting import WordCounter, count_texts
from cnb.statistics.words import Revision, WordCounts
from cnb.threads import thread_count

ONE_COLUMN = Schema(1, None)


class Counted(NamedTuple):
    statistics: Statistics
    sample: TextSample
    texts: int


class TextLearner(Learner):
    calibrate: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns from these texts alone. A weight of 2 is the text twice; 0 drops it.

        Texts, labels and weights may be iterators, which are read a batch at a time.
        """
        spec = self._new_spec()
        fitted = self._whole(spec, self._count(spec, X, y, sample_weight))
        self._update(lambda _: fitted)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learns from more texts, in time that follows their length and not the vocabulary's.

        A new label becomes a new class, unless `classes` has declared them.
        """
        declared = None if classes is None else encode_labels(as_column(classes, "classes")).classes
        spec = self._new_spec() if (old := self._fitted) is None else old.spec
        self._change(spec, self._count(spec, X, y, sample_weight), declared, forgetting=False)
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Undoes the learning of these texts, in place. Forgetting all leaves it unfitted."""
        spec = self._state().spec
        unbounded = replace(spec, counting=spec.counting._replace(max_words=None))
        self._change(spec, self._count(unbounded, X, y, sample_weight), None, forgetting=True)
        return self

    def merge(self, other: Self) -> Self:
        """A new model that has learnt the texts of both, with this one's alpha and calibration."""
        if type(other) is not type(self):
            raise TypeError(f"Cannot merge a {type(self).__name__} with a {type(other).__name__}.")
        with self._pinned() as own, other._pinned() as more:
            own.spec.counting.check_alike(more.spec.counting)
            return self._copy_with_state(
                replace(own, statistics=own.statistics.plus(more.statistics))
            )

    def blank(self) -> Self:
        """A new model with this one's alpha and calibration, for good, and none of its texts.

        Blanks of one model can each `partial_fit` a share of the data, and then be merged.
        """
        fitted = self._state()
        spec, classes = replace(fitted.spec, sample=None), fitted.statistics.classes[:0]
        counts = WordCounter(spec.counting.binary, spec.counting.max_words, 0).total()
        return self._copy_with_state(
            ModelState(ONE_COLUMN, spec, Statistics(classes, np.zeros(0), (counts,)))
        )

    @contextmanager
    def _pinned(self) -> Iterator[ModelState]:
        """The state, whose word table will not change inside the block."""
        fitted = self._pin()
        try:
            yield fitted
        finally:
            fitted.part.table.unpin()

    def _pin(self) -> ModelState:
        while not (fitted := self._state()).part.table.pin(fitted.part.version):
            time.sleep(0)  # another thread is about to put the new state in place
        return fitted

    def __copy__(self) -> Self:
        """The two share a table, pinned for good, until each next learns."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _fitted=self._fitted and replace(self._pin()))
        return twin

    def _copy_with_state(self, fitted: ModelState) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _fitted=replace(fitted))
        if self._fitted is not None and fitted.part.table is self._fitted.part.table:
            fitted.part.table.pin(fitted.part.version)
        return twin

    def _new_spec(self) -> TextSpec:
        thread_count(self.n_jobs)
        self._check_priors()
        counting = Counting.of(self)
        chooses_alpha = counting.smoothing(self) is None
        samples = flag(self.calibrate, "calibrate") or chooses_alpha
        return TextSpec(counting, sample=TextSample(np.empty(0, object)) if samples else None)

    def _count(self, spec: TextSpec, X: Any, y: Any, sample_weight: Any) -> Counted | None:
        tokenizer, _, binary, max_words = spec.counting
        batches, stream = tokenizer.parts(X, self.n_jobs), LabelStream(y, sample_weight)
        found = count_texts(batches, stream, binary, max_words, spec.sample is not None)
        return None if found is None else Counted(*found, stream.rows)

    def _whole(self, spec: TextSpec, counted: Counted | None) -> ModelState:
        """The state of a model that has counted all its texts, with the learnt parts frozen."""
        fitted = self._start(spec, counted, None)
        self._priors(fitted)  # refuses priors that do not fit the classes
        return replace(fitted, spec=replace(fitted.spec, sample=None))

    def _start(self, spec: TextSpec, counted: Counted | None, declared: Array | None) -> ModelState:
        if counted is None:
            raise ValueError(
                "There is nothing to learn: X has 0 sample(s), or sample_weight is zero for all."
            )
        statistics = declare(counted.statistics, None, declared)
        if spec.sample is not None:
            spec = replace(spec, sample=counted.sample, seen=counted.texts)
            spec = spec.chosen(spec.counting.smoothing(self), statistics)
        return ModelState(ONE_COLUMN, spec, statistics)

    def _change(
        self, spec: TextSpec, counted: Counted | None, declared: Array | None, forgetting: bool
    ) -> None:
        def by_copying(old: ModelState | None) -> ModelState | None:
            if old is None and forgetting:
                raise self._not_fitted()
            if old is None:
                return self._start(spec, counted, declared)
            old.spec.counting.check_alike(spec.counting)
            if counted is None:
                return replace(old, statistics=declare(old.statistics, old, declared))
            if not old.part.table.pin(old.part.version):
                return old  # out of date, so this result is not used
            try:
                return self._copied(old, counted, declared, forgetting)
            finally:
                old.part.table.unpin()

        try:
            if counted is None or not self._revise(spec, counted, declared, forgetting):
                self._update(by_copying)
        except ColumnError as error:
            raise ValueError(error.naming("the vocabulary")) from None

    def _copied(
        self, old: ModelState, counted: Counted, declared: Array | None, forgetting: bool
    ) -> ModelState | None:
        statistics = _combined(old, old.statistics, counted.statistics, declared, forgetting)
        if not len(statistics.classes):
            return None
        spec: TextSpec = old.spec.sampling(counted.sample, counted.texts, forgetting)
        if spec.is_due and statistics.class_count.any():
            spec = spec.chosen(spec.counting.smoothing(self), statistics)
        return replace(old, spec=spec, statistics=statistics)

    def _revise(
        self, spec: TextSpec, counted: Counted, declared: Array | None, forgetting: bool
    ) -> bool:
        """Makes the change in place. False, with nothing done, if it needs a new table."""
        if self._fitted is None:
            return False
        with self._pinned() as old:
            if old.spec.counting != spec.counting:
                return False
            plan = _plan(old, counted, declared, forgetting)
        if plan is None:
            return False
        new, (_, words, rows) = plan
        with commit_lock:
            counts: WordCounts = old.part
            return self._fitted is old and counts.table.overwrite(
                counts.version, words, rows, self.__dict__, "_fitted", new
            )


def _combined(
    old: ModelState, own: Statistics, other: Statistics, declared: Array | None, forgetting: bool
) -> Statistics:
    return own.minus(other) if forgetting else declare(own.plus(other), old, declared)


def _plan(
    old: ModelState, counted: Counted, declared: Array | None, forgetting: bool
) -> tuple[ModelState, Revision] | None:
    """The next state and the revision that it needs, unless more than some rows must change."""
    own, other = (replace(whole, parts=()) for whole in (old.statistics, counted.statistics))
    statistics = _combined(old, own, other, declared, forgetting)
    emptied = np.count_nonzero(statistics.class_count) < np.count_nonzero(own.class_count)
    if emptied or not np.array_equal(statistics.classes, own.classes):
        return None
    spec: TextSpec = old.spec
    if replace(spec, seen=spec.seen + counted.texts).is_due:
        return None
    (change,) = counted.statistics.for_classes(own.classes).parts
    revision = old.part.removing(change) if forgetting else old.part.adding(change)
    after = revision.after
    is_mostly_forgotten = len(after.table.vocabulary) > 2 * after.words
    if is_mostly_forgotten or after.words > (after.max_words or after.words):
        return None
    spec = spec.sampling(counted.sample, counted.texts, forgetting)
    return replace(old, spec=spec, statistics=replace(statistics, parts=(after,))), revision
