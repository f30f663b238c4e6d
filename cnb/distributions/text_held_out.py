"""Chooses a text model's alpha and calibration by how well they predict texts left out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cnb import limits
from cnb._core import word_smoothing
from cnb.arrays import Codes, Floats, Indices
from cnb.data.corpus import Corpus
from cnb.distributions.held_out import HeldOutTerm, Observations, summed
from cnb.distributions.text_calibration import Calibrator, TextCalibration
from cnb.model.text_term import USUAL_ALPHA, Calibration, WordSmoothing
from cnb.statistics.by_class import Statistics
from cnb.statistics.grouping import grouped
from cnb.statistics.sample import choose, position_keys, text_capacity
from cnb.statistics.word_counting import TextRows, WordCounter
from cnb.statistics.words import WordCounts
from cnb.threads import spans

MAX_MISLABELLED = 0.1  # copies may disagree this much, as a share of what chance would give
ALPHAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
FIRST_ALPHA = ALPHAS.index(USUAL_ALPHA)
MAX_SCORES = 1 << 20  # texts times classes; with very many classes, the sample is thinned
WORTHWHILE = 1.0  # the fall in log loss, summed over the sample, that justifies another alpha
MIN_VOTE = 1e-12


class HeldOutTexts(NamedTuple):
    """Learnt texts to try a model on. Rows of one group are left out together, each with its
    weight. `votes` says for how many observations each row counts in the loss."""

    rows: TextRows
    groups: Codes
    votes: Floats

    @classmethod
    def of_distinct(cls, rows: TextRows) -> "HeldOutTexts":
        """Each text counts once, however often it came, and leaves all its classes together."""
        groups, _ = grouped(rows.corpus.fingerprints())
        shares = rows.weights / np.bincount(groups, rows.weights)[groups]
        return cls(rows, groups, np.maximum(shares, MIN_VOTE))

    @classmethod
    def of_separate(cls, rows: TextRows, votes: Floats) -> "HeldOutTexts":
        """Each row leaves alone."""
        return cls(rows, np.arange(len(votes), dtype=np.int32), votes)

    def chosen(self, classes: int) -> Indices:
        """A seeded choice of rows, shared equally among the classes, if there are too many."""
        labels = self.rows.labels
        keys = position_keys(np.arange(len(labels)))
        chosen = np.flatnonzero(choose(keys, labels, classes, text_capacity()))
        if (step := 1 + len(chosen) * classes // MAX_SCORES) > 1:
            chosen = chosen[np.argsort(labels[chosen], kind="stable")[::step]]
        return chosen

    def taken(self, chosen: Indices, classes: int) -> Floats:
        """The weight that leaves each class with each of the chosen rows."""
        lines = np.full(len(self.groups), len(chosen))  # a spare one for all other groups
        lines[self.groups[chosen]] = np.arange(len(chosen))
        cells = lines[self.groups] * classes + self.rows.labels
        table = summed(cells, self.rows.weights, (len(chosen) + 1) * classes).reshape(-1, classes)
        return table.take(lines[self.groups[chosen]], axis=0)


class WordEvidence:
    """The evidence that some of the learnt texts would get had each not been learnt.

    `taken` is the weight that leaves with each text, by class.
    """

    def __init__(self, counts: WordCounts, corpus: Corpus, taken: Floats) -> None:
        self.counts, self.corpus, self.taken = counts, corpus, taken
        self.rows = counts.rows_of(corpus.vocabulary)

    def evidence(self, smoothing: WordSmoothing) -> tuple[Floats, Floats]:
        """The summed terms by text and class, and how many known words each text has."""
        counts, corpus = self.counts, self.corpus
        sums = (smoothing.sizes(counts), counts.words, smoothing.absent(counts), self.rows)
        return word_smoothing.held_out(smoothing, *sums, corpus.starts, corpus.entries, self.taken)

    def best_alpha(
        self, smoothing: WordSmoothing, unit: float, calibrator: Calibrator
    ) -> tuple[float, Calibration]:
        """The alpha, as a multiple of `unit`, and the calibration with the least log loss."""
        candidates = [smoothing._replace(alpha=unit * alpha) for alpha in ALPHAS]
        place = FIRST_ALPHA
        least, calibration = calibrator.fit(*self.evidence(candidates[place]))
        # Classes that are easy to tell apart tend to want less smoothing, so look there first.
        for step in (-1, 1) if least < 0.2 * calibrator.weights.sum() else (1, -1):
            while 0 <= place + step < len(ALPHAS):
                loss, trial = calibrator.fit(*self.evidence(candidates[place + step]))
                if not loss < least - WORTHWHILE:
                    break
                place, least, calibration = place + step, loss, trial
            if place != FIRST_ALPHA:
                break
        return candidates[place].alpha, calibration


def choose_calibration(
    statistics: Statistics, texts: HeldOutTexts, start: WordSmoothing, choose_alpha: bool
) -> TextCalibration:
    classes, (counts,), rows = statistics.classes, statistics.parts, texts.rows
    if not len(rows.labels):
        plain = Calibration.none(len(classes))
        return TextCalibration(classes, start.alpha, replace(plain, by_length=True))
    if len(chosen := texts.chosen(len(classes))) < len(rows.labels):
        rows = rows.take(chosen)
    taken = texts.taken(chosen, len(classes))
    held_out = WordEvidence(counts, rows.corpus, taken)
    calibrator = Calibrator(rows.labels, texts.votes[chosen], statistics.class_count, counts.tokens)
    if not choose_alpha:
        return TextCalibration(classes, start.alpha, calibrator.fit(*held_out.evidence(start))[1])
    # In units of a typical text's weight, so that repeating all texts changes nothing.
    own = taken[np.arange(len(chosen)), rows.labels]
    unit = float(np.partition(own, middle := len(chosen) // 2)[middle])
    return TextCalibration(classes, *held_out.best_alpha(start, unit, calibrator))


def learn_text_column(corpus: Corpus, seen: Observations) -> tuple[TextCalibration, HeldOutTerm]:
    """`corpus` has the observed rows."""
    rows = TextRows(corpus, seen.labels, seen.weights * seen.unit)
    counter = WordCounter(True, None, seen.n_classes)
    counter.add(rows)
    counts = counter.total()
    statistics = Statistics(
        seen.classes, summed(seen.labels, seen.weights, seen.n_classes), (counts,)
    )
    texts = HeldOutTexts.of_distinct(rows)
    if _recur_by_nature(texts):
        rows = rows._replace(weights=seen.taken * seen.unit)
        texts = HeldOutTexts.of_separate(rows, seen.weights / seen.taken)
    learnt = choose_calibration(statistics, texts, WordSmoothing(), choose_alpha=True)

    limits.check_table(seen.n_classes, len(corpus), "texts")
    terms = np.empty((len(corpus), seen.n_classes), np.float32)
    for start, stop in spans(len(corpus), 1 + MAX_SCORES // seen.n_classes):
        block = np.arange(start, stop)
        part = corpus if len(block) == len(corpus) else corpus.take(block)
        held_out = WordEvidence(counts, part, texts.taken(block, seen.n_classes))
        sums, lengths = held_out.evidence(WordSmoothing(alpha=learnt.alpha))
        scores = learnt.calibration.apply(sums, lengths)
        terms[start:stop] = scores - scores.max(axis=1, keepdims=True)
    own = terms[np.arange(len(terms)), seen.labels].astype(np.float64)
    return learnt, HeldOutTerm.of(
        own, lambda at, classes: terms[at, classes].astype(np.float64), seen
    )


def _recur_by_nature(texts: HeldOutTexts) -> bool:
    """Whether texts come again with other labels, as a product's description does in its sales.

    Such rows are separate observations. Copies of a message would agree.
    """
    (corpus, labels, _), groups = texts.rows, texts.groups
    firsts = np.unique(groups, return_index=True)[1][groups]
    again = (firsts != np.arange(len(labels))) & (np.diff(corpus.starts) > 0)
    by_chance = 1 - np.bincount(labels)[labels[again]] / len(labels)
    return bool((labels != labels[firsts])[again].sum() > MAX_MISLABELLED * by_chance.sum())
