"""The term of a column of text.

Words are far from independent, so the sum of their log terms overstates the evidence, the more so
the longer the text. For a text of n known words the term is

    scale * sum / sqrt(n) + offset + slope * log(n).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from cnb._core import likelihood, word_smoothing
from cnb._core.text_likelihood import TextScorer
from cnb.arrays import Floats, Indices
from cnb.data.texts import Tokenizer
from cnb.statistics.words import WordCounts, pick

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


@dataclass(frozen=True)
class Calibration:
    offsets: Floats
    slopes: Floats
    scale: float = 1.0
    by_length: bool = False

    @classmethod
    def none(cls, classes: int) -> "Calibration":
        return cls(np.zeros(classes), np.zeros(classes))

    def gains(self, lengths: Floats) -> Floats:
        """What the terms of texts with this many known words are multiplied by."""
        return self.scale / np.sqrt(np.maximum(lengths, 1) if self.by_length else lengths**0)

    def apply(self, sums: Floats, lengths: Floats) -> Floats:
        """As the compiled scorer does, for summed terms by text and class."""
        shifts = self.offsets + np.outer(np.log(np.maximum(lengths, 1)), self.slopes)
        return np.where(lengths[:, None] > 0, sums * self.gains(lengths)[:, None] + shifts, 0)

    def for_classes(self, classes: Indices) -> "Calibration":
        return replace(self, offsets=pick(self.offsets, classes), slopes=pick(self.slopes, classes))


@dataclass(frozen=True)
class TextTerm:
    """It holds counts, and not their logarithms, so that learning one message rebuilds nothing."""

    column: int
    tokenizer: Tokenizer
    counts: WordCounts
    smoothing: WordSmoothing
    calibration: Calibration

    def at(self, columns: Sequence[int]) -> Self:
        return replace(self, column=columns[0])

    def times(self, weights: Floats) -> Self:
        old, weight = self.calibration, float(weights[0])
        new = Calibration(old.offsets * weight, old.slopes * weight, old.scale * weight)
        return replace(self, calibration=replace(new, by_length=old.by_length))

    def compile(self, bias: Floats, cutoff: float = 0.0) -> TextScorer:
        """A scorer that adds this term to the bias."""
        counts, smoothing = self.counts, self.smoothing
        priors = likelihood.Scorer(0, [], bias, bias, cutoff)
        sums = (smoothing.sizes(counts), counts.words, smoothing.absent(counts))
        rules = self.tokenizer.rules
        return TextScorer(
            counts.table, counts.version, rules, priors, smoothing, *sums, self.calibration
        )
