"""The bounded sample of learnt texts from which alpha and the calibration are chosen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cnb.arrays import Array, Codes, Floats, Indices
from cnb.data.corpus import Corpus, gather
from cnb.data.labels import positions, unite_classes

# The classes share these equally, so rare ones are kept whole.
ROWS = 3072
ENTRIES = 1 << 20
MIN_ROWS_PER_CLASS = 4
MAX_PARTS = 256


class TextRows(NamedTuple):
    corpus: Corpus
    labels: Codes
    weights: Floats  # negative for texts to forget

    def take(self, rows: Indices) -> "TextRows":
        return TextRows(self.corpus.take(rows), self.labels[rows], self.weights[rows])


@dataclass(frozen=True)
class TextSample:
    """Each class's distinct texts with the lowest fingerprints.

    That is a random choice which does not depend on order or batching, and which catches every
    copy of a chosen text, so that the copies can be left out together.
    """

    classes: Array
    parts: tuple[TextRows, ...] = ()
    full: bool = False  # whether two classes have had to drop texts

    def plus(self, other: "TextSample") -> "TextSample":
        classes = unite_classes(self.classes, other.classes)
        parts = self.for_classes(classes).parts + other.for_classes(classes).parts
        joined = TextSample(classes, parts, self.full or other.full)
        is_large = (
            len(parts) > MAX_PARTS
            or sum(len(part.labels) for part in parts) > 2 * ROWS
            or sum(len(part.corpus.entries) for part in parts) > 2 * ENTRIES
        )
        return joined.settled() if is_large else joined

    def minus(self, other: "TextSample") -> "TextSample":
        negated = tuple(part._replace(weights=-part.weights) for part in other.parts)
        return self.plus(TextSample(other.classes, negated)).settled()

    def for_classes(self, classes: Array) -> "TextSample":
        if np.array_equal(classes, self.classes):
            return self
        codes = positions(classes, self.classes).astype(np.int32)
        parts = []
        for corpus, labels, weights in self.parts:
            labels = codes[labels]
            parts.append(TextRows(corpus, np.maximum(labels, 0), weights * (labels >= 0)))
        return TextSample(classes, tuple(parts), self.full)

    def settled(self) -> "TextSample":
        """As one part, within the bounds, with each text once at the weight of all its copies."""
        if not any(len(part.labels) for part in self.parts):
            return self
        classes = len(self.classes)
        corpora = [part.corpus for part in self.parts]
        labels = np.concatenate([part.labels for part in self.parts])
        weights = np.concatenate([part.weights for part in self.parts])
        lengths = np.concatenate([np.diff(corpus.starts) for corpus in corpora])
        prints = np.concatenate([corpus.fingerprints() for corpus in corpora])
        keys = labels.astype(np.uint64) << np.uint64(44) | prints >> np.uint64(20)

        order = keys.argsort()
        keys = keys[order]
        firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        rows = np.minimum.reduceat(order, firsts)
        totals = np.add.reduceat(weights[order], firsts)
        remains = totals > 1e-9 * np.abs(weights[rows])
        rows, totals = rows[remains], totals[remains]

        class_starts = np.searchsorted(labels[rows], np.arange(classes))[labels[rows]]
        rank = np.arange(len(rows)) - class_starts
        entries = lengths[rows].cumsum() - lengths[rows]
        fits = (rank < ROWS / classes) & (entries - entries[class_starts] < ENTRIES / classes)
        fits |= rank < MIN_ROWS_PER_CLASS
        full = self.full or np.count_nonzero(np.bincount(labels[rows[~fits]])) > 1

        kept = np.zeros(len(labels))
        kept[rows[fits]] = totals[fits]
        pieces = np.split(kept, np.cumsum([len(corpus) for corpus in corpora[:-1]], dtype=np.intp))
        corpus = gather([(c, np.flatnonzero(p)) for c, p in zip(corpora, pieces, strict=True)])
        part = TextRows(corpus, labels[kept > 0], kept[kept > 0])
        return TextSample(self.classes, (part,), bool(full))
