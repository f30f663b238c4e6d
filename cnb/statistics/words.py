"""Counts of words by class."""

import reprlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cnb import limits
from cnb._core.tokens import Vocabulary, vocabulary_from_arrays
from cnb._core.word_tables import WordTable
from cnb.arrays import Array, Floats, Indices, Mask
from cnb.serialization.fields import Fields
from cnb.serialization.values import Writer
from cnb.statistics.base import ColumnError, SufficientStatistic, never_learnt, remainder

ARRAYS = "vocabulary", "word_ends", "counts", "texts", "tokens"

# For each class, the distinct values of (count + 1j * count over all classes), and how many words
# have each. It lets a sum over the whole vocabulary be kept up without visiting every word.
CountOfCounts: TypeAlias = list[tuple[Array, Floats]]


class Revision(NamedTuple):
    """`after` becomes true once `words` have been given these `rows` in its table."""

    after: "WordCounts"
    words: Vocabulary
    rows: Floats


@dataclass(frozen=True)
class WordCounts(SufficientStatistic):
    """One version of a word table, with its sums. A forgotten word may keep a row of zeros.

    The methods here leave the table alone. TextNB also revises its table in place, so whoever
    reads that one must pin this version first.
    """

    table: WordTable
    texts: Floats  # by class: the weight of the texts that have any token
    tokens: Floats  # by class: the sum of its counts
    words: int  # those not forgotten
    max_words: int | None = None
    pruned: bool = False  # whether words have been dropped to keep to `max_words`
    version: int = 0
    cached_counts_of_counts: dict[bool, CountOfCounts] = field(
        default_factory=dict
    )  # a cache; see `count_of_counts`

    def to_arrays(self) -> dict[str, Array]:
        table = self.table if self.words == len(self.table.vocabulary) else self.copy().table
        text, ends = table.vocabulary.to_arrays()
        sums = {"counts": table.counts, "texts": self.texts, "tokens": self.tokens}
        return {"vocabulary": text, "word_ends": ends, **sums}

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, Array], classes: int, max_words: int | None, pruned: bool
    ) -> "WordCounts":
        """The inverse of `to_arrays`. Nothing in the arrays is trusted."""
        vocabulary = vocabulary_from_arrays(arrays["vocabulary"], arrays["word_ends"])
        shapes = {"counts": (len(vocabulary), classes), "texts": (classes,), "tokens": (classes,)}
        counts, texts, tokens = (_checked(name, arrays[name], shapes[name]) for name in shapes)
        if not row_sums(counts).all():
            raise ValueError("A word of the vocabulary has no count.")
        return cls(WordTable(vocabulary, counts), texts, tokens, len(vocabulary), max_words, pruned)

    def write(self, writer: Writer) -> dict[str, Any]:
        """The counts are copied, since their table may be revised in place."""
        arrays = self.to_arrays()
        arrays["counts"] = arrays["counts"].copy()
        return {
            "pruned": self.pruned,
            **{name: writer.array(name, arrays[name]) for name in ARRAYS},
        }

    @classmethod
    def read(cls, fields: Fields, n_classes: int, max_words: int | None) -> "WordCounts":
        arrays = {name: fields.array(name) for name in ARRAYS}
        limits.check_table(n_classes, arrays["word_ends"].size, "words")
        return cls.from_arrays(arrays, n_classes, max_words, fields.flag("pruned"))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_arrays, (self.to_arrays(), len(self.texts), self.max_words, self.pruned)

    def rows_of(self, words: Vocabulary) -> Floats:
        """These words' counts, which are zeros for an unknown one."""
        ids = self.table.vocabulary.find(words)
        if not len(self.table.vocabulary):
            return np.zeros((len(ids), len(self.texts)))
        rows = self.table.counts.take(ids, axis=0)
        rows[ids < 0] = 0
        return rows

    def count_of_counts(self, with_overall: bool) -> CountOfCounts:
        if with_overall not in self.cached_counts_of_counts:
            empty = [(np.empty(0, complex), np.empty(0))] * len(self.texts)
            rows = self.table.counts
            self.cached_counts_of_counts[with_overall] = _recount(
                empty, rows[:0], rows, with_overall
            )
        return self.cached_counts_of_counts[with_overall]

    def copy(self) -> "WordCounts":
        """With a table of its own, and no trace of forgotten words."""
        table = self._table_of(np.flatnonzero(row_sums(self.table.counts)))
        return replace(
            self, table=table, version=0, cached_counts_of_counts=dict(self.cached_counts_of_counts)
        )

    def most_frequent(self, limit: int) -> "WordCounts":
        """At most `limit` words. Among equals the newer stay, or else none could enter."""
        if self.words <= limit:
            return self
        ranked = np.argsort(row_sums(self.table.counts), kind="stable")
        table = self._table_of(np.sort(ranked[-limit:]))
        return WordCounts(table, self.texts, column_sums(table.counts), limit, self.max_words, True)

    def _table_of(self, kept: Indices) -> WordTable:
        vocabulary = Vocabulary()
        vocabulary.add(self.table.vocabulary, kept.astype(np.int32))
        return WordTable(vocabulary, self.table.counts.take(kept, axis=0))

    def for_classes(self, classes: Indices) -> "WordCounts":
        limits.check_table(len(classes), self.words, "words")
        counts, texts, tokens = (
            pick(sums, classes) for sums in (self.table.counts, self.texts, self.tokens)
        )
        table, words = WordTable(self.table.vocabulary, counts), _live(counts)
        return WordCounts(table, texts, tokens, words, self.max_words, self.pruned).copy()

    def for_columns(self, columns: Indices) -> "WordCounts":
        return self

    def plus(self, other: "WordCounts") -> "WordCounts":
        total = self._revised(self.adding(other))
        if self.max_words is None or total.words <= self.max_words:
            return total
        # With room to spare, so that the next message does not prune again.
        return total.most_frequent(self.max_words - self.max_words // 8)

    def minus(self, other: "WordCounts", emptied: Mask) -> "WordCounts":
        left = self._revised(self.removing(other))
        if not self.pruned and (left.tokens > 1e-6 * self.tokens)[emptied].any():
            raise never_learnt(0)
        return left.for_classes(np.where(emptied, -1, np.arange(len(emptied))))

    def adding(self, other: "WordCounts") -> Revision:
        old = self.rows_of(other.table.vocabulary)
        new = old + other.table.counts
        return self._revision(other, old, new, self.texts + other.texts, self.tokens + other.tokens)

    def removing(self, other: "WordCounts") -> Revision:
        """Counts that have been pruned stop at 0; others refuse to go below it."""
        old = self.rows_of(other.table.vocabulary)
        new, texts = remainder(old, other.table.counts), remainder(self.texts, other.texts)
        if not self.pruned and (new < 0).any():
            (word,) = other.table.vocabulary.words(np.argwhere(new < 0)[0, :1].astype(np.int32))
            raise ColumnError(
                f"Cannot forget these texts: in {{column}}, the count of {reprlib.repr(word)} "
                "would become negative. They were not learnt with these labels and weights.",
                0,
            )
        if (texts < 0).any():
            raise never_learnt(0)
        new = np.maximum(new, 0)
        tokens = np.maximum(remainder(self.tokens, column_sums(old - new)), 0)
        return self._revision(other, old, new, texts, tokens)

    def _revision(
        self, other: "WordCounts", old: Floats, new: Floats, texts: Floats, tokens: Floats
    ) -> Revision:
        words, pruned = self.words + _live(new) - _live(old), self.pruned or other.pruned
        limits.check_table(len(texts), words, "words")
        cached_counts_of_counts = {
            key: _recount(was, old, new, key)
            for key, was in list(self.cached_counts_of_counts.items())
        }
        after = WordCounts(
            self.table,
            texts,
            tokens,
            words,
            self.max_words,
            pruned,
            self.version + 1,
            cached_counts_of_counts,
        )
        return Revision(after, other.table.vocabulary, new)

    def _revised(self, revision: Revision) -> "WordCounts":
        table = self.copy().table
        table.overwrite(0, revision.words, revision.rows, {}, "", None)
        return replace(revision.after, table=table, version=1)


def pick(by_class: Floats, classes: Indices) -> Floats:
    """Takes along the last axis, with zeros for -1."""
    picked = np.zeros((*by_class.shape[:-1], len(classes)))
    picked[..., classes >= 0] = by_class[..., classes[classes >= 0]]
    return picked


# NumPy's own sums are several times slower along either side of a tall, narrow table.
def row_sums(counts: Floats) -> Floats:
    sums: Floats = np.einsum("wk->w", counts)
    return sums


def column_sums(counts: Floats) -> Floats:
    sums: Floats = np.einsum("wk->k", counts)
    return sums


def _live(counts: Floats) -> int:
    return int(np.count_nonzero(row_sums(counts)))


def _recount(
    count_of_counts: CountOfCounts, old: Floats, new: Floats, with_overall: bool
) -> CountOfCounts:
    rows = np.concatenate([old, new])
    overall = row_sums(rows)
    known = overall > 0
    signs = np.repeat([-1.0, 1.0], [len(old), len(new)])[known]
    result = []
    for (values, words), counts in zip(count_of_counts, rows[known].T, strict=True):
        changed = counts + 1j * overall[known] * with_overall
        values, places = np.unique(np.concatenate([values, changed]), return_inverse=True)
        words = np.bincount(places, np.concatenate([words, signs])).astype(np.float64)
        result.append((values[words != 0], words[words != 0]))
    return result


def _checked(name: str, sums: Array, shape: tuple[int, ...]) -> Floats:
    if sums.dtype != np.float64 or sums.shape != shape:
        raise ValueError(f"The word statistics {name!r} should be float64 of shape {shape}.")
    if sums.size and not (sums.min() >= 0 and sums.max() < 1e300):
        raise ValueError(f"The word statistics {name!r} should be finite and not negative.")
    return np.array(sums, order="C")
