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
from cnb.inputs.columns import as_column
from cnb.inputs.label_stream import LabelStream
from cnb.inputs.labels import encode_labels
from cnb.inputs.reading import Schema
from cnb.models.classic import flag
from cnb.models.learner import Fitted, Learner, commit_lock, declare
from cnb.models.text_recipe import Counting, TextRecipe
from cnb.statistics.part import ColumnError
from cnb.statistics.text_sample import TextSample
from cnb.statistics.whole import Statistics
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
        recipe = self._new_recipe()
        fitted = self._whole(recipe, self._count(recipe, X, y, sample_weight))
        self._update(lambda _: fitted)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learns from more texts, in time that follows their length and not the vocabulary's.

        A new label becomes a new class, unless `classes` has declared them.
        """
        declared = None if classes is None else encode_labels(as_column(classes, "classes")).classes
        recipe = self._new_recipe() if (old := self._fitted) is None else old.recipe
        self._change(recipe, self._count(recipe, X, y, sample_weight), declared, forgetting=False)
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Undoes the learning of these texts, in place. Forgetting all leaves it unfitted."""
        recipe = self._state().recipe
        unbounded = replace(recipe, counting=recipe.counting._replace(max_words=None))
        self._change(recipe, self._count(unbounded, X, y, sample_weight), None, forgetting=True)
        return self

    def merge(self, other: Self) -> Self:
        """A new model that has learnt the texts of both, with this one's alpha and calibration."""
        if type(other) is not type(self):
            raise TypeError(f"Cannot merge a {type(self).__name__} with a {type(other).__name__}.")
        with self._pinned() as own, other._pinned() as more:
            own.recipe.counting.check_alike(more.recipe.counting)
            return self._with(replace(own, statistics=own.statistics.plus(more.statistics)))

    def blank(self) -> Self:
        """A new model with this one's alpha and calibration, for good, and none of its texts.

        Blanks of one model can each `partial_fit` a share of the data, and then be merged.
        """
        fitted = self._state()
        recipe, classes = replace(fitted.recipe, sample=None), fitted.statistics.classes[:0]
        counts = WordCounter(recipe.counting.binary, recipe.counting.max_words, 0).total()
        return self._with(Fitted(ONE_COLUMN, recipe, Statistics(classes, np.zeros(0), (counts,))))

    @contextmanager
    def _pinned(self) -> Iterator[Fitted]:
        """The state, whose word table will not change inside the block."""
        fitted = self._pin()
        try:
            yield fitted
        finally:
            fitted.part.table.unpin()

    def _pin(self) -> Fitted:
        while not (fitted := self._state()).part.table.pin(fitted.part.version):
            time.sleep(0)  # another thread is about to put the new state in place
        return fitted

    def __copy__(self) -> Self:
        """The two share a table, pinned for good, until each next learns."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _fitted=self._fitted and replace(self._pin()))
        return twin

    def _with(self, fitted: Fitted) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _fitted=replace(fitted))
        if self._fitted is not None and fitted.part.table is self._fitted.part.table:
            fitted.part.table.pin(fitted.part.version)
        return twin

    def _new_recipe(self) -> TextRecipe:
        thread_count(self.n_jobs)
        self._check_priors()
        counting = Counting.of(self)
        chooses_alpha = counting.smoothing(self) is None
        samples = flag(self.calibrate, "calibrate") or chooses_alpha
        return TextRecipe(counting, sample=TextSample(np.empty(0, object)) if samples else None)

    def _count(self, recipe: TextRecipe, X: Any, y: Any, sample_weight: Any) -> Counted | None:
        tokenizer, _, binary, max_words = recipe.counting
        batches, stream = tokenizer.parts(X, self.n_jobs), LabelStream(y, sample_weight)
        found = count_texts(batches, stream, binary, max_words, recipe.sample is not None)
        return None if found is None else Counted(*found, stream.rows)

    def _whole(self, recipe: TextRecipe, counted: Counted | None) -> Fitted:
        """The state of a model that has counted all its texts, with the learnt parts frozen."""
        fitted = self._start(recipe, counted, None)
        self._priors(fitted)  # refuses priors that do not fit the classes
        return replace(fitted, recipe=replace(fitted.recipe, sample=None))

    def _start(self, recipe: TextRecipe, counted: Counted | None, declared: Array | None) -> Fitted:
        if counted is None:
            raise ValueError(
                "There is nothing to learn: X has 0 sample(s), or sample_weight is zero for all."
            )
        statistics = declare(counted.statistics, None, declared)
        if recipe.sample is not None:
            recipe = replace(recipe, sample=counted.sample, seen=counted.texts)
            recipe = recipe.chosen(recipe.counting.smoothing(self), statistics)
        return Fitted(ONE_COLUMN, recipe, statistics)

    def _change(
        self, recipe: TextRecipe, counted: Counted | None, declared: Array | None, forgetting: bool
    ) -> None:
        def by_copying(old: Fitted | None) -> Fitted | None:
            if old is None and forgetting:
                raise self._not_fitted()
            if old is None:
                return self._start(recipe, counted, declared)
            old.recipe.counting.check_alike(recipe.counting)
            if counted is None:
                return replace(old, statistics=declare(old.statistics, old, declared))
            if not old.part.table.pin(old.part.version):
                return old  # out of date, so this result is not used
            try:
                return self._copied(old, counted, declared, forgetting)
            finally:
                old.part.table.unpin()

        try:
            if counted is None or not self._revise(recipe, counted, declared, forgetting):
                self._update(by_copying)
        except ColumnError as error:
            raise ValueError(error.naming("the vocabulary")) from None

    def _copied(
        self, old: Fitted, counted: Counted, declared: Array | None, forgetting: bool
    ) -> Fitted | None:
        statistics = _combined(old, old.statistics, counted.statistics, declared, forgetting)
        if not len(statistics.classes):
            return None
        recipe: TextRecipe = old.recipe.sampling(counted.sample, counted.texts, forgetting)
        if recipe.is_due and statistics.class_count.any():
            recipe = recipe.chosen(recipe.counting.smoothing(self), statistics)
        return replace(old, recipe=recipe, statistics=statistics)

    def _revise(
        self, recipe: TextRecipe, counted: Counted, declared: Array | None, forgetting: bool
    ) -> bool:
        """Makes the change in place. False, with nothing done, if it needs a new table."""
        if self._fitted is None:
            return False
        with self._pinned() as old:
            if old.recipe.counting != recipe.counting:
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
    old: Fitted, own: Statistics, other: Statistics, declared: Array | None, forgetting: bool
) -> Statistics:
    return own.minus(other) if forgetting else declare(own.plus(other), old, declared)


def _plan(
    old: Fitted, counted: Counted, declared: Array | None, forgetting: bool
) -> tuple[Fitted, Revision] | None:
    """The next state and the revision that it needs, unless more than some rows must change."""
    own, other = (replace(whole, parts=()) for whole in (old.statistics, counted.statistics))
    statistics = _combined(old, own, other, declared, forgetting)
    emptied = np.count_nonzero(statistics.class_count) < np.count_nonzero(own.class_count)
    if emptied or not np.array_equal(statistics.classes, own.classes):
        return None
    recipe: TextRecipe = old.recipe
    if replace(recipe, seen=recipe.seen + counted.texts).is_due:
        return None
    (change,) = counted.statistics.for_classes(own.classes).parts
    revision = old.part.removing(change) if forgetting else old.part.adding(change)
    after = revision.after
    is_mostly_forgotten = len(after.table.vocabulary) > 2 * after.words
    if is_mostly_forgotten or after.words > (after.max_words or after.words):
        return None
    recipe = recipe.sampling(counted.sample, counted.texts, forgetting)
    return replace(old, recipe=recipe, statistics=replace(statistics, parts=(after,))), revision
