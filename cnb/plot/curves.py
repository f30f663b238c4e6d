"""Curves of scores against true labels. Draw on one Axes again, with a `name`, to compare."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from cnb.metrics.probability import brier_score, reliability_curve
from cnb.metrics.ranking import Cuts
from cnb.metrics.scored import read_binary
from cnb.metrics.wording import label_text, ratio_text
from cnb.plot.canvas import GUIDE, axes_or_new, name_lines


def roc(
    y_true: Any,
    y_score: Any,
    *,
    positive: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve. The dashed line is chance."""
    cuts = Cuts.of(read_binary(y_true, y_score, labels, positive, sample_weight))
    ax = _unit_square(ax, "false positive rate", "true positive rate (recall)")
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.plot(*cuts.corners().roc(), label=_entry(name, "AUC", cuts.area_under_roc()))
    name_lines(ax, loc="lower right")
    return ax


def precision_recall(
    y_true: Any,
    y_score: Any,
    *,
    positive: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The precision-recall curve. The dashed line is chance: the share of positive rows."""
    cuts = Cuts.of(read_binary(y_true, y_score, labels, positive, sample_weight))
    precision, recall = cuts.precision_recall()
    area, ax = cuts.average_precision(), _unit_square(ax, "recall", "precision")
    ax.axhline(precision[-1], **GUIDE)
    # Steps, whose area is the average precision: a straight line between points would flatter.
    ax.step(
        np.append(0, recall),
        np.append(precision[0], precision),
        where="pre",
        label=_entry(name, "average precision", area),
    )
    name_lines(ax, loc="lower left" if area > 0.4 else "upper right")
    return ax


def reliability(
    y_true: Any,
    y_prob: Any,
    *,
    bins: int = 10,
    strategy: Literal["uniform", "quantile"] = "uniform",
    positive: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Observed against predicted probability. A dot's area shows its bin's share of the rows."""
    is_positive, probabilities, weights = read_binary(
        y_true, y_prob, labels, positive, sample_weight
    )
    observed, predicted, sizes = reliability_curve(
        is_positive, probabilities, bins=bins, strategy=strategy, sample_weight=weights
    )
    brier = brier_score(is_positive, probabilities, sample_weight=weights)
    ax = _unit_square(ax, "predicted probability", "observed share of positives")
    ax.plot([0, 1], [0, 1], **GUIDE)
    [line] = ax.plot(predicted, observed, label=_entry(name, "Brier score", brier))
    areas = 6 + 400 * sizes / sizes.sum()
    ax.scatter(predicted, observed, areas, color=line.get_color(), clip_on=False, zorder=3)
    name_lines(ax, loc="upper left")
    return ax


def _unit_square(ax: Axes | None, across: str, up: str) -> Axes:
    ax = axes_or_new(ax, 4.6, 4.4)
    ax.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return ax


def _entry(name: str | None, metric: str, value: float) -> str:
    score = f"{metric} {ratio_text(value)}"
    return score if name is None else f"{label_text(name)}: {score}"
