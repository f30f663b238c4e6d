"""Fits the calibration of a text term to held-out evidence."""

from typing import Any, NamedTuple, Self

import numpy as np

from cnb._core.calibration import log_loss, two_class_log_loss
from cnb.arrays import Array, Codes, Floats
from cnb.data.labels import positions
from cnb.data.rules import LARGEST
from cnb.model.text_term import Calibration
from cnb.serialization.fields import LARGEST_FACTOR, Fields
from cnb.serialization.values import Writer

MIN_SCALE = 0.01  # positive, so that a word never speaks against the class that uses it
MAX_GROUPS = 24  # beyond this, classes of similar size share an offset and a slope
CLOSE_ENOUGH = 0.05  # in log loss, summed over the sample


class TextCalibration(NamedTuple):
    """The alpha and the calibration chosen by leave-one-out, for these classes."""

    classes: Array
    alpha: float
    calibration: Calibration

    def for_classes(self, classes: Array) -> Calibration:
        if np.array_equal(classes, self.classes):
            return self.calibration
        return self.calibration.for_classes(positions(self.classes, classes))

    def write(self, writer: Writer) -> dict[str, Any]:
        return {
            "alpha": float(self.alpha),
            "classes": writer.value(self.classes, "a label", "calibration_classes"),
            "scale": float(self.calibration.scale),
            "by_length": self.calibration.by_length,
            "offsets": writer.array("offsets", self.calibration.offsets),
            "slopes": writer.array("slopes", self.calibration.slopes),
        }

    @classmethod
    def read(cls, fields: Fields) -> Self:
        classes = fields.labels("classes")
        calibration = Calibration(
            fields.floats("offsets", classes.shape, -LARGEST_FACTOR, LARGEST_FACTOR),
            fields.floats("slopes", classes.shape, -LARGEST_FACTOR, LARGEST_FACTOR),
            fields.number("scale", 0, LARGEST_FACTOR),
            fields.flag("by_length"),
        )
        return cls(classes, fields.number("alpha", 0, LARGEST), calibration)


class Calibrator:
    """Fits calibrations to one sample's held-out evidence, each starting from the last."""

    def __init__(
        self, labels: Codes, votes: Floats, class_weights: Floats, class_tokens: Floats
    ) -> None:
        """`votes` says for how many observations each row counts."""
        classes = len(class_weights)
        shares = class_weights / class_weights.sum()
        # A row also stands for the others of its class, which the sample has no room for.
        per_vote = shares[labels] / np.bincount(labels, votes)[labels]
        self.labels = labels
        self.weights = votes * per_vote / max(per_vote.min(), per_vote.mean() / 100)
        self.log_prior = np.log(np.maximum(shares, 1e-300))
        groups = min(classes, MAX_GROUPS)
        ranks = class_tokens.argsort(kind="stable").argsort()
        self.groups = (ranks * groups // classes).astype(np.int32)
        # The penalty draws toward scale 1 and no offsets, firmly if there are only a few texts.
        self.centre = np.zeros(1 + 2 * groups)
        self.centre[0] = 1
        self.penalty = 1 + 100 / votes.sum()
        self.point = self.centre

    def fit(self, evidence: Floats, lengths: Floats) -> tuple[float, Calibration]:
        """The least penalised log loss, by Newton's method, and the calibration that has it."""
        weights = self.weights * (lengths > 0)  # with no known word, the answer is the prior
        blind_loss = -float((self.weights - weights) @ self.log_prior[self.labels])
        lengths = np.maximum(lengths, 1)
        data = (evidence / np.sqrt(lengths)[:, None], np.log(lengths), self.labels, weights)
        kernel = two_class_log_loss if len(self.groups) == 2 else log_loss
        ridge = self.penalty * np.eye(len(self.point))

        def measure(point: Floats) -> tuple[float, Floats, Floats]:
            loss, gradient, hessian = kernel(*data, self.log_prior, self.groups, point)
            pull = self.penalty * (point - self.centre)
            loss += float(pull @ (point - self.centre)) / 2
            return loss, gradient + pull, hessian + ridge

        point, stride = self.point, 1.0
        loss, gradient, hessian = measure(point)
        for _ in range(100):
            step = _newton_step(point, gradient, hessian)
            if -(gradient @ step) / 2 < CLOSE_ENOUGH:
                break
            trial = measure(point + stride * step)
            if trial[0] < loss:
                point, stride = point + stride * step, min(1.0, 2 * stride)
                loss, gradient, hessian = trial
            else:
                stride /= 3
        self.point = point
        offsets, slopes = point[1::2][self.groups], point[2::2][self.groups]
        return loss + blind_loss, Calibration(offsets, slopes, float(point[0]), True)


def _newton_step(point: Floats, gradient: Floats, hessian: Floats) -> Floats:
    step = np.linalg.solve(hessian, -gradient)
    if point[0] + step[0] < MIN_SCALE:
        step[0] = MIN_SCALE - point[0]
        step[1:] = np.linalg.solve(hessian[1:, 1:], -gradient[1:] - hessian[1:, 0] * step[0])
    return step.astype(np.float64)
