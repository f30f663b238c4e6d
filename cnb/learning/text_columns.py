"""A column of text in a table: modelled as by TextNB(), and then weighted like any other."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cnb import limits
from cnb._core import likelihood
from cnb.arrays import Array, Floats
from cnb.inputs.corpus import Corpus
from cnb.inputs.screening import without
from cnb.inputs.storage import Column
from cnb.inputs.texts import Tokenizer
from cnb.learning.evidence import Evidence, Observed, summed, with_gain
from cnb.learning.text_trials import MOST_SCORES, HeldOut, Trials, choose_learnt
from cnb.scoring.calibration import Calibration
from cnb.scoring.scorer import JOINT
from cnb.scoring.words import Learnt, WordSmoothing, text_scorer
from cnb.statistics.batch import Batch
from cnb.statistics.text_sample import TextRows
from cnb.statistics.whole import Statistics
from cnb.statistics.word_counting import WordCounter
from cnb.statistics.words import WordColumns, WordCounts
from cnb.threads import spans

TOKENIZER = Tokenizer()
FEWEST_WORDS = 6  # on average; names and titles have fewer
# Where words are not spaced, two characters count as one.
WORD = "[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\\s\u0e00-\u0eff\u3040-\u9fff]+"


def is_prose(values: Sequence[Any]) -> bool:
    """Whether a column's distinct values are sentences, and not names."""
    if not all(isinstance(value, str) for value in values):
        return False
    some = values[:: 1 + len(values) // 256]
    return sum(len(re.findall(WORD, text[:200])) for text in some) >= FEWEST_WORDS * len(some)


def count_text_columns(batch: Batch) -> WordColumns:
    def count(column: Column) -> WordCounts:
        counter, start = WordCounter(True, None, len(batch.class_count)), 0
        for corpora in TOKENIZER.parts(column, batch.n_jobs):
            for corpus in corpora:
                rows = slice(start, start := start + len(corpus))
                weights = np.ones(len(corpus)) if batch.weights is None else batch.weights[rows]
                counter.add(TextRows(corpus, batch.labels[rows], weights))
        return counter.total()

    return WordColumns(tuple(count(batch.table.column(j)) for j in range(batch.table.width)))


def textbook(classes: Array) -> Learnt:
    return Learnt(classes, 1.0, Calibration.none(len(classes)))


def learn_text(
    corpus: Corpus, seen: Observed, unit: float, classes: Array
) -> tuple[Learnt, Evidence]:
    """`corpus` has the observed rows. As with a category, a text that comes again in another
    row is another observation, and stays when this one is left out."""
    counter = WordCounter(True, None, seen.classes)
    counter.add(TextRows(corpus, seen.labels, seen.weights * unit))
    counts = counter.total()
    statistics = Statistics(classes, summed(seen.labels, seen.weights, seen.classes), (counts,))
    rows = TextRows(corpus, seen.labels, seen.taken * unit)
    trials = Trials.of_observed(rows, seen.weights / seen.taken)
    learnt = choose_learnt(statistics, trials, WordSmoothing(), choose_alpha=True)

    limits.check_table(seen.classes, len(corpus), "texts")
    terms = np.empty((len(corpus), seen.classes), np.float32)
    for start, stop in spans(len(corpus), 1 + MOST_SCORES // seen.classes):
        block = rows if stop - start == len(corpus) else rows.take(np.arange(start, stop))
        taken = block.weights[:, None] * (block.labels[:, None] == np.arange(seen.classes))
        held_out = HeldOut(counts, block.corpus, taken)
        sums, lengths = held_out.evidence(WordSmoothing(alpha=learnt.alpha))
        scores = learnt.calibration.apply(sums, lengths)
        terms[start:stop] = scores - scores.max(axis=1, keepdims=True)
    own = terms[np.arange(len(terms)), seen.labels].astype(np.float64)
    return learnt, with_gain(own, lambda at, classes: terms[at, classes].astype(np.float64), seen)


def column_scorer(
    counts: WordCounts,
    smoothing: WordSmoothing,
    calibration: Calibration,
    weight: float,
    stand_ins: Sequence[Any],
) -> Callable[[Column], Floats]:
    """From a column to its weighted terms by row and class."""
    zeros = np.zeros(len(counts.texts))
    no_priors = likelihood.Scorer(0, [], zeros, zeros, 0.0)
    scorer = text_scorer(counts, TOKENIZER.rules, smoothing, calibration, no_priors)

    def score(column: Column) -> Floats:
        out, start = np.empty((len(column), len(zeros))), 0
        for texts in TOKENIZER.batches(without(column, stand_ins)):
            scorer.expect(texts.size)
            scorer.score(texts, 0, len(texts), JOINT, out[start : (start := start + len(texts))])
        return out * weight

    return score
