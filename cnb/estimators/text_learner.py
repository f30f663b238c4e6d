"""How TextNB learns.

Copying the word table for each message would cost in proportion to the vocabulary. So, unlike
other statistics, it is revised in place, in one step with the model's state. Readers pin the table,
and a writer that finds it pinned makes a copy instead.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from cnb.arrays import Array
from cnb.data.label_stream import LabelStream
from cnb.data.pairing import check_row_order
from cnb.data.parameters import flag
from cnb.data.reading import Schema
from cnb.distributions.text import Text
from cnb.distributions.text_held_out import HeldOutTexts, choose_calibration
from cnb.estimators.base import BaseNB, commit_lock, require_rows
from cnb.estimators.text_parameters import counting_of, smoothing_of
from cnb.model.text_term import WordSmoothing
from cnb.statistics.by_class import Statistics
from cnb.statistics.word_counting import TextRows, WordCounter, count_texts
from cnb.statistics.words import Revision
from cnb.threads import thread_count
from cnb.training.spec import ModelSpec
from cnb.training.state import ModelState, RowCounter
from cnb.training.warmup import Warmup

ONE_COLUMN = Schema(1, None)


class TextLearner(BaseNB):
    _DISTRIBUTION = Text

    calibrate: bool

    def blank(self) -> Self:
        """A new model with this one's alpha and calibration, for good, and none of its texts.

        Blanks of one model can each `partial_fit` a share of the data, and then be merged.
        """
        state = self._state()
        _, _, binary, max_words = text_of(state).counting
        counts = WordCounter(binary, max_words, 0).total()
        nothing = Statistics(state.statistics.classes[:0], np.zeros(0), (counts,))
        return self._copy_with_state(ModelState(*state.counter, nothing))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Any:
        """Each may be an iterator, which is read a batch at a time as it is counted."""
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        return X, y, sample_weight

    def _start(self, rows: Any) -> RowCounter:
        thread_count(self.n_jobs)
        self._check_priors()
        text = Text(range(1), counting_of(self))
        self._needs_sample(text)
        return RowCounter(ONE_COLUMN, ModelSpec((text,)))

    def _needs_sample(self, text: Text) -> bool:
        chooses_alpha = smoothing_of(self, text.counting) is None
        return flag(self.calibrate, "calibrate") or chooses_alpha

    def _count(
        self, counter: RowCounter, rows: Any, sampling: bool | None = None
    ) -> ModelState | None:
        (X, y, sample_weight), text = rows, text_of(counter)
        tokenizer, _, binary, max_words = text.counting
        sampling = self._needs_sample(text) if sampling is None else sampling
        batches, stream = tokenizer.parts(X, self.n_jobs), LabelStream(y, sample_weight)
        if (found := count_texts(batches, stream, binary, max_words, sampling)) is None:
            return None
        statistics, sample = found
        return ModelState(*counter, statistics, warmup=Warmup(sample) if sample else None)

    def _finish(self, total: ModelState | None) -> ModelState:
        state = self._renewed(super()._finish(total))
        return replace(state, warmup=None)

    def _check(self, state: ModelState, complete: bool) -> None:
        if complete:
            self._priors(state)

    def _renewed(self, state: ModelState) -> ModelState:
        """With alpha and the calibration chosen again, if that is due."""
        warmup, text, statistics = state.warmup, text_of(state), state.statistics
        if warmup is None or not (warmup.is_due and statistics.class_count.any()):
            return state
        sample = warmup.sample.for_classes(statistics.classes).settled()
        if not sample.parts:
            return state
        given = smoothing_of(self, text.counting)
        start = given or WordSmoothing(text.counting.variant, text.counting.binary)
        texts = HeldOutTexts.of_distinct(TextRows(*sample.rows[:3]))
        learnt = choose_calibration(statistics, texts, start, choose_alpha=given is None)
        spec = ModelSpec((replace(text, learnt=learnt),))
        return replace(state, spec=spec, warmup=Warmup(sample).renewed())

    def _learn_more(self, rows: Any, declared: Array | None) -> None:
        if (old := self._fitted) is None:
            counted = self._count(self._start(rows), rows)
        else:
            counted = self._count(old.counter, rows, old.warmup is not None)
        self._change(counted, declared, forgetting=False)

    def _forget(self, rows: Any) -> None:
        text = text_of(old := self._state())
        unbounded = replace(text, counting=text.counting._replace(max_words=None))
        counter = RowCounter(ONE_COLUMN, ModelSpec((unbounded,)))
        self._change(self._count(counter, rows, old.warmup is not None), None, forgetting=True)

    def _change(self, counted: ModelState | None, declared: Array | None, forgetting: bool) -> None:
        def by_copying(old: ModelState | None) -> ModelState | None:
            if old is None and forgetting:
                raise self._not_fitted()
            if old is None:
                return self._renewed(require_rows(counted).declaring(None, declared))
            if counted is None:
                return old.declaring(old, declared)
            if not old.part.table.pin(old.part.version):
                return old  # out of date, so this result is not used
            try:
                new = _combined(old, counted, declared, forgetting)
                return self._renewed(new) if len(new.statistics.classes) else None
            finally:
                old.part.table.unpin()

        if counted is None or not self._revise(counted, declared, forgetting):
            self._update(by_copying)

    def _revise(self, counted: ModelState, declared: Array | None, forgetting: bool) -> bool:
        """Makes the change in place. False, with nothing done, if it needs a new table."""
        if self._fitted is None:
            return False
        with self._pinned() as old, old.counter.naming_columns():
            found = _revision(old, counted, declared, forgetting)
        if found is None:
            return False
        new, (_, words, rows) = found
        with commit_lock:
            return self._fitted is old and bool(
                old.part.table.overwrite(old.part.version, words, rows, vars(self), "_fitted", new)
            )

    @contextmanager
    def _pinned(self) -> Iterator[ModelState]:
        state = self._pin()
        try:
            yield state
        finally:
            state.part.table.unpin()

    def _pin(self) -> ModelState:
        while not (state := self._state()).part.table.pin(state.part.version):
            time.sleep(0)  # another thread is about to put the new state in place
        return state

    def __copy__(self) -> Self:
        """The two share a table, pinned for good, until each next learns."""
        return self._copy_with_state(self._fitted and self._pin())


def text_of(state: ModelState | RowCounter) -> Text:
    return cast("Text", state.spec.distributions[0])


def _combined(
    old: ModelState, counted: ModelState, declared: Array | None, forgetting: bool
) -> ModelState:
    return old.minus(counted) if forgetting else old.plus(counted).declaring(old, declared)


def _revision(
    old: ModelState, counted: ModelState, declared: Array | None, forgetting: bool
) -> tuple[ModelState, Revision] | None:
    """The next state and the revision that it needs, unless more than some rows must change."""
    if text_of(old).counting[:3] != text_of(counted).counting[:3]:
        return None
    own, other = (
        replace(state, spec=old.spec, statistics=replace(state.statistics, parts=()))
        for state in (old, counted)
    )
    new, classes = _combined(own, other, declared, forgetting), old.statistics.classes
    statistics = new.statistics
    emptied = np.count_nonzero(statistics.class_count) < np.count_nonzero(
        own.statistics.class_count
    )
    if emptied or not np.array_equal(statistics.classes, classes):
        return None
    if new.warmup is not None and new.warmup.is_due:
        return None
    (change,) = counted.statistics.for_classes(classes).parts
    revision = old.part.removing(change) if forgetting else old.part.adding(change)
    after = revision.after
    is_mostly_forgotten = len(after.table.vocabulary) > 2 * after.words
    if is_mostly_forgotten or after.words > (after.max_words or after.words):
        return None
    return replace(new, statistics=replace(statistics, parts=(after,))), revision
