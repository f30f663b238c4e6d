import pandas as pd
import pytest

import cnb

from_counts = cnb.ConfusionMatrix.from_counts
ACTUAL, PREDICTED = pd.Series(list("aaabbbc")), pd.Series(list("aabbbbb"))


@pytest.mark.parametrize("name", ["All", "Total", "Gesamt"])
@pytest.mark.parametrize("recode", [str, ord])
def test_margins_are_no_class(name, recode):
    actual, predicted = ACTUAL.map(recode), PREDICTED.map(recode)
    table = pd.crosstab(actual, predicted, margins=True, margins_name=name)
    assert from_counts(table) == cnb.ConfusionMatrix(actual, predicted)
    assert from_counts(pd.crosstab(actual, actual, margins=True)).accuracy == 1


def test_one_margin_is_known_by_its_name():
    table = pd.crosstab(ACTUAL, PREDICTED, margins=True)
    for part in (table.iloc[:-1], table.iloc[:, :-1]):
        assert from_counts(part) == cnb.ConfusionMatrix(ACTUAL, PREDICTED)


def test_classes_that_only_look_like_margins_stay():
    assert from_counts(pd.DataFrame([[5, 5], [5, 5]], ["a", "b"], ["a", "b"])).total == 20
    assert from_counts(pd.DataFrame([[5, 1], [2, 7]], ["a", "All"], ["a", "All"])).total == 15
    names = ["a", "b", "c"]
    sums = pd.DataFrame([[1, 0, 1], [0, 1, 1], [1, 1, 2]], names, names)
    assert from_counts(sums, labels=names).total == 8


@pytest.mark.parametrize(
    "names",
    [("predicted", "actual"), ("y_pred", "y_true"), ("Prediction", "Outcome"), (None, "Truth")],
)
def test_axes_are_read_by_their_names(names):
    table = pd.crosstab(PREDICTED, ACTUAL).rename_axis(index=names[0], columns=names[1])
    assert from_counts(table) == from_counts(table.T) == cnb.ConfusionMatrix(ACTUAL, PREDICTED)


def test_axes_with_one_role_are_refused():
    table = pd.crosstab(PREDICTED.rename("pred_old"), ACTUAL.rename("pred_new"))
    with pytest.raises(ValueError, match="Both axes"):
        from_counts(table)
