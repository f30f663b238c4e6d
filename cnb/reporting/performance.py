"""The sections on how well a model does: its counts and metrics, beside a baseline's."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.metrics.delong import Area, roc_auc_interval
from cnb.metrics.display import CORNER, MAX_SHOWN_CLASSES, commonest_errors
from cnb.metrics.intervals import critical_value, mean_and_error
from cnb.metrics.matrix import ConfusionMatrix
from cnb.metrics.probability import row_log_losses
from cnb.metrics.ranking import ThresholdCounts
from cnb.metrics.scored import ScoredRows
from cnb.metrics.wording import class_text, count_text, label_text, label_texts
from cnb.plot import heat_maps
from cnb.reporting.assessment import Assessment
from cnb.reporting.document import Picture, Section, Table, new_axes
from cnb.tuning.copies import TOO_ALIKE

CONFIDENCE = 0.95
MAX_LOSS = -math.log(np.finfo(np.float64).eps)  # where `log_loss` clips a row's
OVERALL = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
OF_POSITIVE = {
    "sensitivity": "Sensitivity (recall)",
    "specificity": "Specificity",
    "ppv": "Positive predictive value (precision)",
    "npv": "Negative predictive value",
    "f1": "F1",
    "positive_likelihood_ratio": "Positive likelihood ratio",
    "negative_likelihood_ratio": "Negative likelihood ratio",
}


def overview(found: Assessment, model: Any) -> Section:
    names, support = label_texts(found.classes), found.matrix.support
    rows = f"{len(found.rows):,} rows"
    if found.is_cross_validated:
        how = (
            f"Cross-validated in {len(found.folds):,} folds: each of the {rows} was predicted by a "
            "model that had not learnt it."
        )
        if (copies := found.grouping) and copies.too_alike:
            how += f" {TOO_ALIKE}"
        elif copies and copies.n_copies:
            how += (
                f" The {copies.n_copies:,} rows that look like copies of others stayed with them."
            )
    else:
        how = (
            f"The fitted model was scored on the {rows} that were given. If it learnt any of "
            "them, these figures flatter it."
        )
    notes = [
        f"The baseline knows only the classes' shares, and always predicts "
        f"{class_text(found.classes[support.argmax()])}.",
        _about_intervals(found),
    ]
    if found.positive is not None:
        size = count_text(support[found.positive])
        notes.insert(0, f"The positive class is {names[found.positive]}: {size} rows.")
    heading = ["Metric", "Model", "95% from", "to", "Baseline"]
    table = Table("Metrics", heading, ["text"] + ["ratio"] * 4, list(_metrics(found)))
    described = f"Model: {label_text(model, 400)}, with {len(names):,} classes."
    return Section("Summary", [how, described, " ".join(notes), table])


def _about_intervals(found: Assessment) -> str:
    if found.groups is not None:
        n_groups = len(np.unique(found.groups[found.rows]))
        return f"The intervals allow for the rows' coming in {n_groups:,} groups."
    by_weight = "" if found.weights is None else ", and a weight as that many rows"
    return f"The intervals take the rows as independent{by_weight}."


def confusion(found: Assessment) -> Section:
    matrix, names, count = found.matrix, label_texts(found.classes), found.count_format
    side = heat_maps.side_for(names)
    ax = new_axes(side + 1, side)
    heat_maps.matrix(matrix, normalize=None if len(names) == 2 else "true", ax=ax)
    if len(names) <= MAX_SHOWN_CLASSES:
        rows = [[name, *row] for name, row in zip(names, matrix.counts.tolist(), strict=True)]
        table = Table("Counts", [CORNER, *names], ["text"] + [count] * len(names), rows, True)
    else:
        cells = zip(*commonest_errors(matrix.counts, MAX_SHOWN_CLASSES), strict=True)
        rows = [[names[i], names[j], matrix.counts[i, j]] for i, j in cells]
        heading = ["Actual", "Predicted", "Rows"]
        table = Table("The commonest errors", heading, ["text", "text", count], rows)
    return Section("Confusion matrix", [table, Picture.of("Confusion matrix", ax)])


def by_class(found: Assessment) -> Section:
    matrix = found.matrix
    columns: list[Any] = [label_texts(found.classes), matrix.support]
    heading = ["Class", "Rows"]
    for metric in ("recall", "precision"):
        columns += [getattr(matrix, metric), *matrix.interval(metric, CONFIDENCE)]
        heading += [metric.capitalize(), "95% from", "to"]
    curves = (ThresholdCounts.of(found.against_rest(k)) for k in range(len(found.classes)))
    columns += [matrix.f1, [curve.area_under_roc() for curve in curves]]
    formats = ["text", found.count_format] + ["ratio"] * 8
    rows = list(zip(*columns, strict=True))
    table = Table("Each class against the rest", [*heading, "F1", "AUC"], formats, rows)
    return Section("By class", [table])


def _metrics(found: Assessment) -> Iterator[list[Any]]:
    matrix = found.matrix
    always = np.zeros_like(matrix.counts)
    always[:, matrix.support.argmax()] = matrix.support
    baseline = ConfusionMatrix.from_counts(always)
    for metric, name in OVERALL.items():
        ends = matrix.interval(metric, CONFIDENCE)
        yield [name, getattr(matrix, metric), *ends, getattr(baseline, metric)]
    yield from _probability_metrics(found, matrix.support / matrix.total)
    if (index := found.positive) is not None:
        for metric, name in OF_POSITIVE.items():
            ends = matrix.interval(metric, CONFIDENCE, label=found.classes[index])
            yield [name, getattr(matrix, metric)[index], *ends, getattr(baseline, metric)[index]]
    yield ["Matthews' correlation", matrix.mcc, None, None, 0.0]


def _probability_metrics(found: Assessment, shares: Floats) -> Iterator[list[Any]]:
    two = len(shares) == 2
    name = "Area under the ROC curve (AUC)" if two else "AUC, mean of each class against the rest"
    yield [name, *_area(found), 0.5]
    if (index := found.positive) is not None:
        area = ThresholdCounts.of(found.against_rest(index)).average_precision()
        yield ["Average precision", area, None, None, shares[index]]
    entropy = 0.0 - sum(share * math.log(share) for share in shares.tolist() if share)
    yield ["Log loss (lower is better)", *_log_loss(found), entropy]


def _area(found: Assessment) -> tuple[float, float, float]:
    labels, weights = np.arange(len(found.classes)), found.frequencies
    scores = found.against_rest(1).scores if len(labels) == 2 else found.log_probabilities
    area, influence = Area.of(ScoredRows(found.actual, scores, weights))
    if math.isnan(area):
        return area, area, area
    if area in (0, 1):  # no row has influence then, and the interval rests on the smallest class
        support = found.matrix.support
        influence = 1.0 * (found.actual == np.where(support > 0, support, np.inf).argmin())
    fewer = weights / _design_effect(found, influence)
    ends = roc_auc_interval(found.actual, scores, CONFIDENCE, labels=labels, sample_weight=fewer)
    return area, *ends


def _log_loss(found: Assessment) -> tuple[float, float, float]:
    losses = row_log_losses(ScoredRows(found.actual, found.probabilities, found.weights))
    loss, error = mean_and_error(losses, found.frequencies)
    effect = _design_effect(found, losses - loss)
    # In logarithms, since a few rows make most of a small loss.
    radius = critical_value(CONFIDENCE) * math.sqrt(effect) * error / loss
    room = math.log(MAX_LOSS / loss)
    return loss, loss * math.exp(-radius), loss * math.exp(min(radius, room))


def _design_effect(found: Assessment, influence: Floats) -> float:
    clusters = found.matrix._clusters
    return 1.0 if clusters is None else clusters.design_effect(influence, CONFIDENCE)
