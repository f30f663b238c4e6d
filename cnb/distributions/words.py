"""From word counts to a scorer."""

from typing import NamedTuple

import numpy as np

from cnb._core.text_likelihood import TextScorer
from cnb.arrays import Array, Floats
from cnb.data.corpus import Corpus
from cnb.data.labels import positions
from cnb.model.text_term import Calibration
from cnb.statistics.words import WordCounts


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
