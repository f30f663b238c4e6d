"""The sections on a model's scores: its curves, and what other thresholds would do."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cnb.arrays import Floats
from cnb.metrics.formulas import Outcomes, ratio
from cnb.metrics.ranking import ThresholdCounts
from cnb.metrics.wording import class_text, label_text, label_texts
from cnb.plot import curves
from cnb.reporting.assessment import Assessment
from cnb.reporting.document import Picture, Section, Table, new_axes

THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99, 0.999)
NAMED_CURVES, MAX_CURVES = 5, 50
SIDE = 3.85  # inches: three fit across a page


def scores(found: Assessment) -> Section:
    roc, precision, reliability = (new_axes(SIDE, SIDE) for _ in range(3))
    if (index := found.positive) is None:
        note = _draw_classes(found, roc, precision)
        rows = found.predicted == found.actual, _confidence(found)
        curves.reliability(*rows, positive=True, sample_weight=found.weights, ax=reliability)
        reliability.set(xlabel="probability of the predicted class", ylabel="share that is right")
    else:
        note = f"For {class_text(found.classes[index])} against the rest."
        is_positive, ranking, weights = found.against_rest(index)
        given: dict[str, Any] = {"positive": True, "sample_weight": weights}
        curves.roc(is_positive, ranking, ax=roc, **given)
        curves.precision_recall(is_positive, ranking, ax=precision, **given)
        curves.reliability(is_positive, found.probabilities[:, index], ax=reliability, **given)
        matrix, recall = found.matrix, found.matrix.recall[index]
        roc.plot(1 - matrix.specificity[index], recall, "ko")
        precision.plot(recall, matrix.precision[index], "ko")
        note += " The black dot is where the model decides."
    note += " Probabilities can be taken at their word where the last curve follows its diagonal."
    titled = {"ROC": roc, "Precision and recall": precision, "Reliability": reliability}
    for title, ax in titled.items():
        ax.set_title(title)
    return Section("Curves", [note, *(Picture.of(title, ax) for title, ax in titled.items())])


def thresholds(found: Assessment) -> Section:
    if (index := found.positive) is None:
        return Section("Thresholds", [_by_confidence(found)])
    is_positive, probabilities = found.actual == index, found.probabilities[:, index]
    matrix, weights, tried = found.matrix, found.frequencies, _distinct(probabilities)
    tp, fp = (_reaching(probabilities, weights * own, tried) for own in (is_positive, ~is_positive))
    tp, fp = np.append(matrix.tp[index], tp), np.append(matrix.fp[index], fp)
    positives = matrix.support[index]
    table = Outcomes(tp, fp, positives - tp, matrix.total - positives - fp)
    names = [f"{_in_use(found, index)} (in use)", *(f"{threshold:g}" for threshold in tried)]
    rates = [(tp + fp) / matrix.total, table.recall, table.specificity, table.ppv, table.npv]
    heading = ["Threshold", "Flagged", "Sensitivity", "Specificity", "Precision", "NPV"]
    heading += ["Found", "Missed", "False alarms"]
    formats = ["text"] + ["share"] * 5 + [found.count_format] * 3
    rows = list(zip(names, *rates, tp, np.maximum(table.fn, 0), fp, strict=True))
    caption = (
        f"Predicting {class_text(found.classes[index])} where its probability reaches a threshold"
    )
    return Section("Thresholds", [Table(caption, heading, formats, rows)])


def _in_use(found: Assessment, index: int) -> str:
    if not found.explains:
        return "predict"
    if len(found.model.classes_) != 2 or len(found.classes) != 2:
        return "most probable"
    threshold = found.model.get_threshold(positive=found.classes[index])
    return f"{0.5 if threshold is None else threshold:.4g}"


def _by_confidence(found: Assessment) -> Table:
    confidence, weights = _confidence(found), found.frequencies
    tried, right = np.append(0, _distinct(confidence)), found.predicted == found.actual
    kept, hits = (_reaching(confidence, own, tried) for own in (weights, weights * right))
    names = [f"{threshold:g}" for threshold in tried]
    return Table(
        "Deciding only where the predicted class has at least this probability",
        ["Threshold", "Decided", "Accuracy", "Mistakes"],
        ["text", "share", "share", found.count_format],
        list(zip(names, kept / kept[0], ratio(hits, kept), kept - hits, strict=True)),
    )


def _confidence(found: Assessment) -> Floats:
    return np.asarray(found.probabilities[np.arange(len(found.rows)), found.predicted])


def _distinct(probabilities: Floats) -> Floats:
    """The thresholds that some rows reach and others do not."""
    low, high = probabilities.min(), probabilities.max()
    return np.array([threshold for threshold in THRESHOLDS if low < threshold <= high])


def _reaching(probabilities: Floats, weights: Floats, tried: Floats) -> Floats:
    passed = np.searchsorted(tried, probabilities, side="right")
    between = np.bincount(passed, weights, len(tried) + 1)[1:]
    return np.asarray(between[::-1].cumsum()[::-1], np.float64)


def _draw_classes(found: Assessment, roc: Axes, precision: Axes) -> str:
    """Names the classes of lowest F1, and draws the next in grey."""
    names, matrix = label_texts(found.classes), found.matrix
    order = np.argsort(matrix.f1, kind="stable")
    order = order[matrix.support[order] > 0][:MAX_CURVES]
    for index in order[:NAMED_CURVES]:
        is_positive, ranking, weights = found.against_rest(index)
        name = label_text(names[index], 14)
        given: dict[str, Any] = {"positive": True, "sample_weight": weights, "name": name}
        curves.roc(is_positive, ranking, ax=roc, **given)
        curves.precision_recall(is_positive, ranking, ax=precision, **given)
    grey: dict[str, Any] = {"color": "0.82", "linewidth": 0.7, "zorder": 0}
    for index in order[NAMED_CURVES:]:
        counts = ThresholdCounts.of(found.against_rest(index))
        roc.plot(*counts.drop_intermediate().roc(), **grey)
        precision.step(*counts.precision_recall()[::-1], where="pre", **grey)
    note = "Each class against the rest."
    if len(order) > NAMED_CURVES:
        note += f" The {NAMED_CURVES} of lowest F1 are named, and {len(order[NAMED_CURVES:])} more"
        note += " are grey."
    return note
