"""Chooses a text model's learnt parts by how well they predict texts that had no part in them."""

import math
from typing import NamedTuple, Self

import numpy as np

from cnb._core import word_smoothing
from cnb._core.tokens import Vocabulary
from cnb._core.word_tables import WordTable
from cnb.arrays import Array, Codes, Floats, Indices
from cnb.distributions import text_calibration as calibrating
from cnb.distributions.text_calibration import BLEND, SCALE, SMOOTHING, Calibrator
from cnb.distributions.text_correction import Correction, learn_correction
from cnb.distributions.text_learnt import LearntText
from cnb.distributions.text_progress import Progress
from cnb.model.text_term import WordSmoothing
from cnb.statistics.by_class import Statistics
from cnb.statistics.grouping import grouped
from cnb.statistics.near_copies import near_copy_groups
from cnb.statistics.sample import Capacity, SampledRows, choose, groups_in
from cnb.statistics.word_counting import TextRows
from cnb.statistics.words import WordCounts
from cnb.threads import spans

# The texts to calibrate on, shared equally among the classes. A few parameters need no more.
CALIBRATION_SAMPLE = Capacity(0, 3072, 4, shared_words=2**20)
MAX_SCORES = 2**20  # texts times classes; with very many classes, that sample is thinned
MIN_LOSS = 1.0  # summed over that sample; with less, a correction has nothing to mend
MIN_ALPHA_CHANGE = 0.4  # in log(alpha); the loss is flat within it


class HeldOutTexts(NamedTuple):
    """Learnt texts to try a model on. The rows of a group leave the counts together, each with its
    weight. `votes` says for how many observations each row counts, and one weighs `unit`."""

    rows: TextRows
    keys: Array
    groups: Codes
    votes: Floats
    unit: float

    @classmethod
    def of_sample(cls, sample: SampledRows, class_count: Floats, has_groups: bool) -> Self:
        """Copies and near-copies count once, and leave together unless there are other groups."""
        corpus, labels, weights, keys = sample
        copies = near_copy_groups(corpus)
        totals = np.bincount(copies, weights)
        # In units of a typical text's weight, repeating all texts changes nothing.
        own = grouped(copies.astype(np.int64) << 32 | labels)[0]
        unit = float(np.quantile(np.bincount(own, weights), 0.5, method="higher"))
        votes = np.maximum(weights / np.maximum(totals[copies], unit), 1e-12)
        groups = grouped(groups_in(keys))[0] if has_groups else copies
        # A group with several texts in the sample has more among those that there was no room for.
        thinning = class_count[labels] / np.bincount(labels, weights)[labels]
        weights = weights * np.where(
            (np.bincount(groups)[groups] > 1) & (thinning > 1.001), thinning, 1
        )
        return cls(TextRows(corpus, labels, weights), keys, groups, votes, unit)

    def chosen(self, n_classes: int) -> Indices:
        """The rows to calibrate on."""
        corpus, labels, _ = self.rows
        kept = choose(self.keys, labels, n_classes, CALIBRATION_SAMPLE, np.diff(corpus.starts))
        rows = np.flatnonzero(kept)
        return rows[np.lexsort((self.keys[rows], labels[rows]))][
            :: 1 + len(rows) * n_classes // MAX_SCORES
        ]

    def sums(
        self, counts: WordCounts, smoothing: WordSmoothing, rows: Indices, out: Floats
    ) -> Floats:
        """Fills `out` with the summed terms that these rows would get had their groups not been
        learnt, and returns how many known words each has. No other thread may read the counts."""
        corpus, labels, weights = self.rows
        places = np.full(len(labels), -1)
        places[rows] = np.arange(len(rows))
        is_held = np.zeros(self.groups.max() + 1, bool)
        is_held[self.groups[rows]] = True
        held = np.flatnonzero(is_held[self.groups])
        held = held[np.argsort(self.groups[held], kind="stable")]
        ends = np.flatnonzero(np.diff(self.groups[held], append=-1)) + 1
        out[:] = 0
        ids = counts.table.vocabulary.find(corpus.vocabulary)
        texts = ids, corpus.starts, corpus.entries, labels, weights
        lengths = word_smoothing.held_out(
            counts.table,
            smoothing,
            smoothing.sizes(counts),
            counts.words,
            *texts,
            held,
            ends,
            places[held],
            out,
        )
        if (absent := smoothing.absent(counts)) is not None:
            out += absent
        return lengths


class TextTrainer:
    """Learns the calibration, alpha unless the smoothing is `given`, and perhaps a correction."""

    def __init__(
        self, statistics: Statistics, texts: HeldOutTexts, smoothing: WordSmoothing, given: bool
    ) -> None:
        (counts,), n_classes = statistics.parts, len(statistics.classes)
        if counts.pruned:
            corpus = texts.rows.corpus
            corpus = corpus.keeping(counts.table.vocabulary.find(corpus.vocabulary) >= 0)
            texts = texts._replace(rows=texts.rows._replace(corpus=corpus))
        if not given:
            smoothing = smoothing._replace(alpha=calibrating.USUAL_ALPHA * texts.unit)
        self.statistics, self.counts, self.texts = statistics, counts, texts
        self.smoothing, self.given, self.rows = smoothing, given, texts.chosen(n_classes)
        self.sums = np.zeros((3, len(self.rows), n_classes))
        self.lengths = texts.sums(counts, smoothing, self.rows, self.sums[SCALE])
        labels, votes = texts.rows.labels[self.rows], texts.votes[self.rows]
        self.calibrator = Calibrator(labels, votes, statistics.class_count, counts)
        self.correction: Correction | None = None

    def refine(self, n_jobs: int | None, every_row: bool = False) -> None:
        """If `every_row`, all can be given `scores` afterwards."""
        texts, calibrator = self.texts, self.calibrator
        if calibrator.measure(self.sums, self.lengths, calibrator.point)[0] < MIN_LOSS:
            return
        rows, order = (
            texts.rows._replace(weights=texts.votes),
            np.lexsort((texts.rows.labels, texts.keys)),
        )
        wanted = np.arange(len(order)) if every_row else self.rows
        n_classes, binary = len(self.statistics.classes), self.smoothing.binary
        self.correction = learn_correction(
            rows, order, texts.groups, wanted, n_classes, binary, n_jobs
        )
        self.sums[BLEND] = self.correction.sums[self.rows] if every_row else self.correction.sums

    def learn(self, refines: bool) -> LearntText:
        if not self.given:
            self._choose_alpha()
        self.calibrator.fit(self.sums, self.lengths, with_smoothing=False)
        statistics, calibration = self.statistics, self.calibrator.calibration
        correction = WordTable(Vocabulary(), len(statistics.classes)) if refines else None
        progress = Progress.after(statistics, self.texts.unit, self.calibrator.hessian)
        progress.remember(self.texts.rows, self.texts.votes)
        if self.correction is not None and calibration.blend > 0:
            correction = self.correction.weights
            progress.note_norms(self.correction.mean_norm)
        return LearntText(
            statistics.classes, self.smoothing.alpha, calibration, correction, progress
        )

    def scores(self) -> Array:
        """Every row's held-out term, after `learn`."""
        out = np.empty((len(self.texts.keys), len(self.statistics.classes)), np.float32)
        for start, stop in spans(len(out), 1 + MAX_SCORES // out.shape[1]):
            sums = np.empty((stop - start, out.shape[1]))
            lengths = self.texts.sums(self.counts, self.smoothing, np.arange(start, stop), sums)
            corrections = 0 * sums if self.correction is None else self.correction.sums[start:stop]
            scores = self.calibrator.calibration.apply(sums, corrections, lengths)
            out[start:stop] = scores - scores.max(axis=1, keepdims=True)
        return out

    def _choose_alpha(self) -> None:
        """The secant method: each calibration also says how far to go along the last change."""
        limits = calibrating.MIN_ALPHA * self.texts.unit, calibrating.MAX_ALPHA * self.texts.unit
        sums, other = self.sums, np.empty_like(self.sums[SCALE])
        self.texts.sums(
            self.counts, self._with_alpha(self.smoothing.alpha / math.e), self.rows, other
        )
        sums[SMOOTHING] = other - sums[SCALE]
        for _ in range(4):
            self.calibrator.fit(sums, self.lengths, with_smoothing=True)
            old, scale = self.smoothing.alpha, self.calibrator.calibration.scale
            change = calibrating.log_alpha_change(self.calibrator.point[SMOOTHING], scale)
            alpha = min(max(old * math.exp(change), limits[0]), limits[1])
            if abs(change := math.log(alpha / old)) < MIN_ALPHA_CHANGE:
                return
            self.smoothing, other[:] = self._with_alpha(alpha), sums[SCALE]
            self.texts.sums(self.counts, self.smoothing, self.rows, sums[SCALE])
            sums[SMOOTHING] = (other - sums[SCALE]) / change

    def _with_alpha(self, alpha: float) -> WordSmoothing:
        return self.smoothing._replace(alpha=alpha)
