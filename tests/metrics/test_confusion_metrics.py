import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pycm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import metrics

from cnb import ConfusionMatrix
from cnb.metrics.formulas import RATIOS, Metrics

COUNTS = [[7, 1, 2], [3, 8, 4], [5, 6, 9]]


def generated(seed):
    """Few rows for the classes, so that some are never predicted or never occur."""
    rng = np.random.default_rng(seed)
    actual, guesses = rng.integers(0, 2 + seed % 7, (2, 12 + seed))
    return actual, np.where(rng.random(len(actual)) < 0.4, actual, guesses), rng


def test_worked_example():
    matrix = ConfusionMatrix.from_counts(COUNTS, ["a", "b", "c"])
    assert matrix.accuracy == 24 / 45
    assert matrix.baseline == 20 / 45
    assert [x.sum() for x in (matrix.tp, matrix.fp, matrix.fn, matrix.tn)] == [24, 21, 21, 69]
    first = matrix.of("a")
    expected = {"precision": 7 / 15, "recall": 7 / 10, "specificity": 27 / 35, "f1": 14 / 25}
    assert {name: first[name] for name in expected} == expected


@pytest.mark.parametrize("seed", range(14))
def test_agrees_with_pycm(seed):
    actual, predicted, _ = generated(seed)
    ours, theirs = ConfusionMatrix(actual, predicted), pycm.ConfusionMatrix(actual, predicted)

    def check(value, expected):
        expected = list(expected.values()) if isinstance(expected, dict) else [expected]
        assert_allclose(value, [np.nan if x == "None" else x for x in expected], atol=1e-12)

    per_class = "tp TP, fp FP, fn FN, tn TN, support P, precision PPV, sensitivity TPR, f1 F1, "
    per_class += "specificity TNR, npv NPV, jaccard J, class_accuracy ACC, "
    overall = "accuracy Overall_ACC, baseline NIR, mcc Overall_MCC, kappa Kappa"
    for name, their_name in map(str.split, (per_class + overall).split(", ")):
        check(getattr(ours, name), getattr(theirs, their_name))
    check(ours.fbeta(2), theirs.F2)
    for name, their_name in {"precision": "PPV", "specificity": "TNR", "npv": "NPV"}.items():
        check(ours.average(name, "macro"), getattr(theirs, f"{their_name}_Macro"))
        check(ours.average(name, "micro"), getattr(theirs, f"{their_name}_Micro"))


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("seed", range(14))
def test_weighted_metrics_agree_with_scikit_learn(seed):
    actual, predicted, rng = generated(seed)
    weights = {"sample_weight": rng.random(len(actual))}
    matrix = ConfusionMatrix(actual, predicted, labels=range(9, -1, -1), **weights)
    for value, metric in [
        (matrix.accuracy, metrics.accuracy_score),
        (matrix.balanced_accuracy, metrics.balanced_accuracy_score),
        (matrix.mcc, metrics.matthews_corrcoef),
        (matrix.kappa, metrics.cohen_kappa_score),
    ]:
        assert value == pytest.approx(metric(actual, predicted, **weights))
    for how in ("micro", "macro", "weighted"):
        options = {"beta": 0.5, "zero_division": 0}
        ours = [matrix.average(name, how, **options) for name in ("precision", "recall", "fbeta")]
        theirs = metrics.precision_recall_fscore_support(
            actual, predicted, average=how, **options, **weights
        )
        assert_allclose(ours, theirs[:3])


@pytest.mark.parametrize("right", [0, 7, 20])
def test_wilson_interval(right):
    matrix = ConfusionMatrix.from_counts([[right, 20 - right], [0, 0]])
    expected = binomtest(right, 20).proportion_ci(0.9, "wilson")
    assert_allclose(matrix.accuracy_interval(0.9), expected, atol=1e-12)


def test_a_stack_equals_its_matrices(rng):
    stack = rng.integers(0, 2, (4, 5, 3, 3))
    stack[0, 0] = 0

    def everything(scores):
        names = (*RATIOS, "accuracy", "baseline", "balanced_accuracy", "mcc", "kappa")
        averages = [scores.average("f1", how) for how in ("micro", "macro", "weighted")]
        return [*(getattr(scores, name) for name in names), *averages, *scores.accuracy_interval()]

    together = everything(Metrics(stack))
    for index in np.ndindex(4, 5):
        for stacked, single in zip(together, everything(Metrics(stack[index])), strict=True):
            assert_allclose(stacked[index], single)


def test_huge_counts_do_not_overflow():
    small, huge = (ConfusionMatrix.from_counts(np.array(COUNTS) * scale) for scale in (1, 10**15))
    assert (huge.mcc, huge.kappa) == pytest.approx((small.mcc, small.kappa))


@pytest.mark.parametrize("wrap", [list, np.array, pl.Series])
def test_booleans_name_their_own_levels(wrap):
    matrix = ConfusionMatrix(wrap([True, True]), wrap([True, True]))
    assert matrix.counts.tolist() == [[0, 0], [0, 2]]
    assert matrix.positive is True
    assert_array_equal(matrix.precision, [np.nan, 1])
    assert np.isnan(matrix.mcc)


def test_categories_name_their_own_levels_in_order():
    levels = ["low", "mid", "high"]
    matrix = ConfusionMatrix(pd.Categorical(["high"], levels), ["low"])
    assert matrix.labels.tolist() == levels
    assert matrix.counts[2, 0] == 1
    assert (ConfusionMatrix(["mid"], ["low"]) + matrix).labels.tolist() == levels


def test_no_row_is_dropped():
    with pytest.raises(ValueError, match="label 2"):
        ConfusionMatrix([0, 0, 0, 0, 1], [0, 2, 2, 2, 1], labels=[0, 1])


def test_batches_add_up():
    actual, predicted = list("aabbcd"), list("abbccd")
    batches = [
        ConfusionMatrix(actual[i : i + 2], predicted[i : i + 2], labels=None) for i in (4, 0, 2, 6)
    ]
    assert sum(batches) == ConfusionMatrix(actual, predicted)
    assert sum(batches) != batches[0]
    with pytest.raises(ValueError, match="mixed types"):
        batches[0] + ConfusionMatrix([1], [1])


def test_the_positive_class():
    matrix = ConfusionMatrix(["ham", "spam", "spam"], ["ham", "ham", "spam"], positive="spam")
    assert matrix.of()["recall"] == 0.5
    assert (ConfusionMatrix(["ham"], ["ham"], positive="spam") + matrix).of()["tn"] == 2
    assert pickle.loads(pickle.dumps(matrix)) == matrix
    with pytest.raises(ValueError, match="positive='Spam' is not one of"):
        ConfusionMatrix(["ham"], ["spam"], positive="Spam")
    with pytest.raises(ValueError, match="positive classes differ"):
        matrix + ConfusionMatrix(["ham"], ["spam"], positive="ham")


def test_dict_and_pandas():
    matrix = ConfusionMatrix.from_counts(COUNTS, ["c", "a", "b"])
    summary = json.loads(json.dumps(matrix.to_dict()))
    assert summary["counts"] == COUNTS
    assert summary["per_class"]["recall"][0] == 0.7
    frame = matrix.to_pandas()
    assert (frame.index.name, frame.columns.name) == ("actual", "predicted")
    assert frame.loc["c", "b"] == 2
    assert matrix.to_pandas("pred").loc["c", "b"] == 2 / 15
    assert ConfusionMatrix.from_counts(frame[["a", "b", "c"]]) == matrix


def test_a_crosstab_is_matched_by_label():
    actual, predicted = list("abb"), list("bcc")
    table = pd.crosstab(pd.Series(actual), pd.Series(predicted))
    assert ConfusionMatrix.from_counts(table) == ConfusionMatrix(actual, predicted)
    only_rows_named = pd.DataFrame(COUNTS, index=[1, 2, 3])
    assert ConfusionMatrix.from_counts(only_rows_named) == ConfusionMatrix.from_counts(
        COUNTS, [1, 2, 3]
    )


@pytest.mark.parametrize(
    ("counts", "labels", "message"),
    [
        ([[1, 2]], None, "square"),
        ([[1, -2], [0, 0]], None, "row 0, column 1 holds -2"),
        ([[np.nan]], None, "finite"),
        (COUNTS, ["a"], "1 labels for 3 rows"),
    ],
)
def test_bad_counts(counts, labels, message):
    with pytest.raises(ValueError, match=message):
        ConfusionMatrix.from_counts(counts, labels)
