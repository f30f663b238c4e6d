"""From word counts to a scorer."""

from typing import NamedTuple

import numpy as np

from cnb._core import word_smoothing
from cnb._core.likelihood import Scorer
from cnb._core.text_likelihood import TextScorer
from cnb._core.tokens import Rules
from cnb.arrays import Array, Floats
from cnb.data.corpus import Corpus
from cnb.data.labels import positions
from cnb.distributions.calibration import Calibration
from cnb.statistics.words import WordCounts

VARIANTS = tuple(word_smoothing.VARIANTS)
USUAL_ALPHA = 0.3


class WordSmoothing(NamedTuple):
    """One of `alpha` and `m` is 0. `pooled` spreads m by the words' shares over all classes."""

    variant: str = "multinomial"
    binary: bool = True
    alpha: float = USUAL_ALPHA
    m: float = 0.0
    pooled: bool = False

    def sizes(self, counts: WordCounts) -> Floats:
        return counts.texts if self.variant == "bernoulli" else counts.tokens

    def absent(self, counts: WordCounts) -> Floats:
        """By class, the terms of all words' absence. Only Bernoulli counts have any."""
        if self.variant != "bernoulli":
            return np.zeros(len(counts.texts))
        return word_smoothing.absent_terms(self, counts.texts, counts.count_of_counts(self.pooled))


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


class TextCalibration(NamedTuple):
    """The alpha and the calibration chosen by leave-one-out, for these classes."""

    classes: Array
    alpha: float
    calibration: Calibration

    def calibration_for(self, classes: Array) -> Calibration:
        if np.array_equal(classes, self.classes):
            return self.calibration
        return self.calibration.for_classes(positions(self.classes, classes))
