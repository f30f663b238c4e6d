"""A column of text in a table: modelled as by TextNB(), and then weighted like any other."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cnb import limits
from cnb.arrays import Array
from cnb.data.corpus import Corpus
from cnb.data.storage import Column
from cnb.data.texts import Tokenizer
from cnb.distributions.words import TextCalibration
from cnb.model.text_term import Calibration, WordSmoothing
from cnb.statistics.batch import Batch
from cnb.statistics.by_class import Statistics
from cnb.statistics.text_sample import TextRows
from cnb.statistics.word_counting import WordCounter
from cnb.statistics.words import WordColumns, WordCounts
from cnb.threads import spans
from cnb.training.evidence import Evidence, Observed, summed, with_gain
from cnb.training.text_trials import MAX_SCORES, HeldOut, Trials, choose_learnt

TOKENIZER = Tokenizer()
MIN_WORDS = 6  # on average; names and titles have fewer
MAX_MISLABELLED = 0.1  # copies may disagree this much, as a share of what chance would give
# Where words are not spaced, two characters count as one.
WORD = "[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\\s\u0e00-\u0eff\u3040-\u9fff]+"


def is_prose(values: Sequence[Any]) -> bool:
    """Whether a column's distinct values are sentences, and not names."""
    if not all(isinstance(value, str) for value in values):
        return False
    some = values[:: 1 + len(values) // 256]
    return sum(len(re.findall(WORD, text[:200])) for text in some) >= MIN_WORDS * len(some)


def count_text_columns(batch: Batch) -> WordColumns:
    def count(column: Column) -> WordCounts:
        counter, start = WordCounter(True, None, len(batch.class_count)), 0
        for corpora in TOKENIZER.parts(column, batch.n_jobs):
            for corpus in corpora:
                rows = slice(start, start := start + len(corpus))
                weights = np.ones(len(corpus)) if batch.weights is None else batch.weights[rows]
                counter.add(TextRows(corpus, batch.labels[rows], weights))
        return counter.total()

    return WordColumns(tuple(count(batch.table.column(j)) for j in range(batch.table.n_features)))


def textbook(classes: Array) -> TextCalibration:
    return TextCalibration(classes, 1.0, Calibration.none(len(classes)))


def learn_text(
    corpus: Corpus, seen: Observed, unit: float, classes: Array
) -> tuple[TextCalibration, Evidence]:
    """`corpus` has the observed rows."""
    rows = TextRows(corpus, seen.labels, seen.weights * unit)
    counter = WordCounter(True, None, seen.classes)
    counter.add(rows)
    counts = counter.total()
    statistics = Statistics(classes, summed(seen.labels, seen.weights, seen.classes), (counts,))
    trials = Trials.of_distinct(rows)
    if _recur_by_nature(trials):
        rows = rows._replace(weights=seen.taken * unit)
        trials = Trials.of_separate(rows, seen.weights / seen.taken)
    learnt = choose_learnt(statistics, trials, WordSmoothing(), choose_alpha=True)

    limits.check_table(seen.classes, len(corpus), "texts")
    terms = np.empty((len(corpus), seen.classes), np.float32)
    for start, stop in spans(len(corpus), 1 + MAX_SCORES // seen.classes):
        block = np.arange(start, stop)
        texts = corpus if len(block) == len(corpus) else corpus.take(block)
        held_out = HeldOut(counts, texts, trials.taken(block, seen.classes))
        sums, lengths = held_out.evidence(WordSmoothing(alpha=learnt.alpha))
        scores = learnt.calibration.apply(sums, lengths)
        terms[start:stop] = scores - scores.max(axis=1, keepdims=True)
    own = terms[np.arange(len(terms)), seen.labels].astype(np.float64)
    return learnt, with_gain(own, lambda at, classes: terms[at, classes].astype(np.float64), seen)


def _recur_by_nature(trials: Trials) -> bool:
    """Whether texts come again with other labels, as a product's description does in its sales.

    Such rows are separate observations. Copies of a message would agree.
    """
    (corpus, labels, _), groups = trials.rows, trials.groups
    firsts = np.unique(groups, return_index=True)[1][groups]
    again = (firsts != np.arange(len(labels))) & (np.diff(corpus.starts) > 0)
    by_chance = 1 - np.bincount(labels)[labels[again]] / len(labels)
    return bool((labels != labels[firsts])[again].sum() > MAX_MISLABELLED * by_chance.sum())
