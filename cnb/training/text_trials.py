"""Chooses a text model's alpha and calibration by how well they predict texts left out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cnb._core import word_smoothing
from cnb.arrays import Codes, Floats, Indices
from cnb.data.corpus import Corpus
from cnb.distributions.calibration import Calibrator
from cnb.distributions.words import TextCalibration
from cnb.model.text_term import USUAL_ALPHA, Calibration, WordSmoothing
from cnb.statistics.by_class import Statistics
from cnb.statistics.text_sample import MIN_ROWS_PER_CLASS, ROWS, TextRows
from cnb.statistics.words import WordCounts
from cnb.training.evidence import summed
from cnb.training.repeats import grouped

ALPHAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
FIRST_ALPHA = ALPHAS.index(USUAL_ALPHA)
MAX_SCORES = 1 << 20  # texts times classes; with very many classes, the sample is thinned
WORTHWHILE = 1.0  # the fall in log loss, summed over the sample, that justifies another alpha
MIN_VOTE = 1e-12


class Trials(NamedTuple):
    """Learnt texts to try a model on. Rows of one group are left out together, each with its
    weight. `votes` says for how many observations each row counts in the loss."""

    rows: TextRows
    groups: Codes
    votes: Floats

    @classmethod
    def of_distinct(cls, rows: TextRows) -> "Trials":
        """Each text counts once, however often it came, and leaves all its classes together."""
        groups, _ = grouped(rows.corpus.fingerprints())
        shares = rows.weights / np.bincount(groups, rows.weights)[groups]
        return cls(rows, groups, np.maximum(shares, MIN_VOTE))

    @classmethod
    def of_separate(cls, rows: TextRows, votes: Floats) -> "Trials":
        """Each row leaves alone."""
        return cls(rows, np.arange(len(votes), dtype=np.int32), votes)

    def chosen(self, classes: int) -> Indices:
        """A seeded choice of rows, shared equally among the classes, if there are too many."""
        labels = self.rows.labels
        room = max(ROWS / classes, MIN_ROWS_PER_CLASS)
        chosen, sizes = np.arange(len(labels)), np.bincount(labels)
        if sizes.max() > room + 1:
            chosen = chosen[np.random.default_rng(0).random(len(labels)) * sizes[labels] < room]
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


class HeldOut:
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


def choose_learnt(
    statistics: Statistics, trials: Trials, start: WordSmoothing, choose_alpha: bool
) -> TextCalibration:
    classes, (counts,), rows = statistics.classes, statistics.parts, trials.rows
    if not len(rows.labels):
        plain = Calibration.none(len(classes))
        return TextCalibration(classes, start.alpha, replace(plain, by_length=True))
    if len(chosen := trials.chosen(len(classes))) < len(rows.labels):
        rows = rows.take(chosen)
    taken = trials.taken(chosen, len(classes))
    held_out = HeldOut(counts, rows.corpus, taken)
    calibrator = Calibrator(
        rows.labels, trials.votes[chosen], statistics.class_count, counts.tokens
    )
    if not choose_alpha:
        return TextCalibration(classes, start.alpha, calibrator.fit(*held_out.evidence(start))[1])
    # In units of a typical text's weight, so that repeating all texts changes nothing.
    own = taken[np.arange(len(chosen)), rows.labels]
    unit = float(np.partition(own, middle := len(chosen) // 2)[middle])
    return TextCalibration(classes, *held_out.best_alpha(start, unit, calibrator))
