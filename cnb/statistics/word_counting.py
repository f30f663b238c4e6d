"""Counts labelled texts a batch at a time, so that memory follows the vocabulary alone."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cnb import limits
from cnb._core import corpora, counting
from cnb._core.tokens import Vocabulary
from cnb._core.word_tables import WordTable
from cnb.arrays import Array, Codes, Floats, Indices
from cnb.data.corpus import Corpus
from cnb.data.label_stream import LabelStream
from cnb.data.labels import Labels, positions, unite_classes
from cnb.statistics.by_class import Statistics, check_overflow
from cnb.statistics.sample import Sample
from cnb.statistics.words import WordCounts, pick


class TextRows(NamedTuple):
    corpus: Corpus
    labels: Codes
    weights: Floats

    def take(self, rows: Indices) -> "TextRows":
        return TextRows(self.corpus.take(rows), self.labels[rows], self.weights[rows])


class WordCounter:
    """Running sums. Between batches they hold at most twice `max_words` words."""

    def __init__(self, binary: bool, max_words: int | None, classes: int) -> None:
        self.binary, self.max_words, self.pruned = binary, max_words, False
        self.vocabulary, self.counts = Vocabulary(), np.zeros((0, classes))
        self.texts, self.tokens = np.zeros(classes), np.zeros(classes)

    def pick_classes(self, classes: Indices) -> None:
        limits.check_table(len(classes), len(self.vocabulary), "words")
        self.counts, self.texts, self.tokens = (
            pick(sums, classes) for sums in (self.counts, self.texts, self.tokens)
        )

    def add(self, rows: TextRows) -> None:
        corpus, labels, weights = (
            rows if rows.weights.all() else rows.take(rows.weights.nonzero()[0])
        )
        ids = self.vocabulary.add(corpus.vocabulary)
        if len(self.vocabulary) > len(self.counts):
            limits.check_table(len(self.texts), len(self.vocabulary), "words")
            grown = np.zeros((len(self.vocabulary) + len(self.counts) // 2, len(self.texts)))
            grown[: len(self.counts)] = self.counts
            self.counts = grown
        sums = (self.counts, self.texts, self.tokens)
        corpora.count_words(corpus.starts, corpus.entries, ids, labels, weights, self.binary, *sums)

    def prune(self) -> None:
        if self.max_words is not None and len(self.vocabulary) > 2 * self.max_words:
            kept = self.total()
            self.vocabulary, self.counts = kept.table.vocabulary, kept.table.counts
            self.tokens, self.pruned = kept.tokens, True

    def total(self) -> WordCounts:
        table, words = WordTable(self.vocabulary, self.counts), len(self.vocabulary)
        tokens = check_overflow(self.tokens)
        total = WordCounts(table, self.texts, tokens, words, self.max_words, self.pruned)
        return total if self.max_words is None else total.most_frequent(self.max_words)


def count_texts(
    batches: Iterable[list[Corpus]],
    stream: LabelStream,
    binary: bool,
    max_words: int | None,
    sampling: bool,
) -> tuple[Statistics, Sample | None] | None:
    """The statistics of the texts and, if `sampling`, a sample; None if no text has weight."""
    classes: Array = np.empty(0, object)
    class_count, counter = np.zeros(0), WordCounter(binary, max_words, 0)
    sample: Sample | None = None
    for batch in batches:
        ends = np.cumsum([len(corpus) for corpus in batch]).tolist()
        (found, codes), weights = stream.take(ends[-1])
        united = unite_classes(classes, found) if len(classes) else found
        if len(united) > len(classes):
            limits.check_classes(len(united))
            places = positions(classes, united) if len(classes) else np.full(len(united), -1)
            counter.pick_classes(places)
            classes, class_count = united, pick(class_count, places)
        if len(found) < len(classes):
            codes = positions(classes, found).astype(np.int32)[codes]
        class_count = check_overflow(
            class_count + counting.class_weights(codes, weights, len(classes))
        )
        parts = tuple(
            TextRows(corpus, codes[end - len(corpus) : end], weights[end - len(corpus) : end])
            for corpus, end in zip(batch, ends, strict=True)
        )
        counter.prune()
        for part in parts:
            counter.add(part)
            if sampling:
                more = Sample.of_texts(part.corpus, Labels(classes, part.labels), part.weights)
                sample = more if sample is None else sample.plus(more)
    stream.finish()
    if not class_count.any():
        return None
    return Statistics(classes, class_count, (counter.total(),)).without_empty_classes(), sample
