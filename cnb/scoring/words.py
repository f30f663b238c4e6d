"""From word counts to a scorer, and the choice of alpha and calibration by leave-one-out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cnb._core import word_smoothing
from cnb._core.likelihood import Scorer
from cnb._core.text_likelihood import TextScorer
from cnb._core.tokens import Rules
from cnb.arrays import Array, Floats
from cnb.inputs.corpus import Corpus
from cnb.inputs.labels import positions
from cnb.scoring.calibration import Calibration, Calibrator
from cnb.statistics.text_sample import TextRows, TextSample
from cnb.statistics.whole import Statistics
from cnb.statistics.words import WordCounts

VARIANTS = tuple(word_smoothing.VARIANTS)
ALPHAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
FIRST_ALPHA = 3  # its place in ALPHAS
MOST_SCORES = 1 << 20  # texts times classes; with very many classes, the sample is thinned
WORTHWHILE = 1.0  # the fall in log loss, summed over the sample, that justifies another alpha


class WordSmoothing(NamedTuple):
    """One of `alpha` and `m` is 0. `pooled` spreads m by the words' shares over all classes."""

    variant: str = "multinomial"
    binary: bool = True
    alpha: float = ALPHAS[FIRST_ALPHA]
    m: float = 0.0
    pooled: bool = False

    def sizes(self, counts: WordCounts) -> Floats:
        return counts.texts if self.variant == "bernoulli" else counts.tokens

    def absent(self, counts: WordCounts) -> Floats:
        """By class, the terms of all words' absence. Only Bernoulli counts have any."""
        if self.variant != "bernoulli":
            return np.zeros(len(counts.texts))
        return word_smoothing.absent_terms(self, counts.texts, counts.census(self.pooled))


def text_scorer(
    counts: WordCounts,
    rules: Rules,
    smoothing: WordSmoothing,
    calibration: Calibration,
    priors: Scorer,
) -> TextScorer:
    """`priors` is a scorer of no columns, which adds the log prior and finishes the scores."""
    sums = (smoothing.sizes(counts), counts.words, smoothing.absent(counts))
    return TextScorer(counts.table, counts.version, rules, priors, smoothing, *sums, calibration)


def corpus_evidence(scorer: TextScorer, counts: WordCounts, corpus: Corpus) -> Floats:
    """What the texts add to the log prior, by text and class."""
    scorer.expect(2 * len(corpus.entries))
    ids = counts.table.vocabulary.find(corpus.vocabulary)
    return scorer.evidence(corpus.starts, corpus.entries, ids)


class HeldOut:
    """The evidence that some of the learnt texts would get had each not been learnt."""

    def __init__(self, counts: WordCounts, sample: TextRows) -> None:
        self.counts, self.sample = counts, sample
        self.rows = counts.rows_of(sample.corpus.vocabulary)

    def evidence(self, smoothing: WordSmoothing) -> tuple[Floats, Floats]:
        """The summed terms by text and class, and how many known words each text has."""
        counts, (corpus, labels, weights) = self.counts, self.sample
        sums = (smoothing.sizes(counts), counts.words, smoothing.absent(counts), self.rows)
        return word_smoothing.held_out(
            smoothing, *sums, corpus.starts, corpus.entries, labels, weights
        )

    def choose(
        self, smoothing: WordSmoothing, choose_alpha: bool, class_weights: Floats
    ) -> tuple[WordSmoothing, Calibration]:
        """The calibration, and if asked the alpha, with the least held-out log loss."""
        if not len(self.sample.labels):
            return smoothing, replace(Calibration.none(len(class_weights)), by_length=True)
        calibrator = Calibrator(self.sample.labels, class_weights, self.counts.tokens)
        if not choose_alpha:
            return smoothing, calibrator.fit(*self.evidence(smoothing))[1]

        # In units of a typical text's weight, so that repeating all texts changes nothing.
        weights = self.sample.weights
        unit = float(np.partition(weights, len(weights) // 2)[len(weights) // 2])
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
        return candidates[place], calibration


class Learnt(NamedTuple):
    """The alpha and the calibration chosen by leave-one-out, for these classes."""

    classes: Array
    alpha: float
    calibration: Calibration

    @classmethod
    def choose(
        cls, statistics: Statistics, sample: TextSample, start: WordSmoothing, choose_alpha: bool
    ) -> "Learnt":
        """`sample` is settled, has the same classes, and holds some of the texts counted."""
        rows = sample.parts[0]
        if (step := 1 + len(rows.labels) * len(statistics.classes) // MOST_SCORES) > 1:
            rows = rows.take(np.argsort(rows.labels, kind="stable")[::step])
        held_out = HeldOut(statistics.parts[0], rows)
        smoothing, calibration = held_out.choose(start, choose_alpha, statistics.class_count)
        return cls(statistics.classes, smoothing.alpha, calibration)

    def calibration_for(self, classes: Array) -> Calibration:
        if np.array_equal(classes, self.classes):
            return self.calibration
        return self.calibration.for_classes(positions(self.classes, classes))
