"""Training on subsets of texts that are tokenised once."""

from typing import Any

from cnb.arrays import Indices
from cnb.data.corpus import Corpus
from cnb.data.labels import read_labels, read_weights
from cnb.estimators.training import Training


class TextTraining(Training):
    """A subset of a corpus has only its own words, so nothing of the other rows reaches a model."""

    def __init__(self, corpus: Corpus, y: Any, sample_weight: Any) -> None:
        self.corpus, self.labels = corpus, read_labels(y, len(corpus))
        self.weights = read_weights(sample_weight, len(corpus))

    def queries(self, rows: Indices) -> Corpus:
        return self.corpus.take(rows)

    def fit(self, model: Any, rows: Indices) -> Any:
        weights = None if self.weights is None else self.weights.take(rows)
        return model.fit(self.queries(rows), self.labels.take(rows), weights)
