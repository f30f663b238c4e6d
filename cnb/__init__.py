"""Naive Bayes for tables and text."""

from cnb.bayes import evidence, posterior
from cnb.metrics.counting import confusion_matrix
from cnb.metrics.matrix import ConfusionMatrix
from cnb.metrics.probability import brier_score, log_loss, reliability_curve
from cnb.metrics.ranking import (
    average_precision,
    best_threshold,
    precision_recall_curve,
    roc_auc,
    roc_curve,
)

__all__ = [
    "ConfusionMatrix",
    "average_precision",
    "best_threshold",
    "brier_score",
    "confusion_matrix",
    "evidence",
    "log_loss",
    "posterior",
    "precision_recall_curve",
    "reliability_curve",
    "roc_auc",
    "roc_curve",
]
