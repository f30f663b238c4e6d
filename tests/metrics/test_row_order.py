"""Evaluation refuses pandas inputs with the same index labels in different orders."""

import numpy as np
import pandas as pd
import pytest

import cnb

Y = pd.Series(np.arange(20) % 2)
X = pd.DataFrame({"a": np.arange(20.0) + 9 * Y})
SCORES = X["a"] / 30


@pytest.mark.parametrize(
    "call",
    [
        lambda y: cnb.ConfusionMatrix(Y, y),
        lambda y: cnb.confusion_matrix(Y, Y, sample_weight=y),
        lambda y: cnb.roc_auc(y, SCORES),
        lambda y: cnb.log_loss(y, pd.concat([1 - SCORES, SCORES], axis=1)),
        lambda y: cnb.compare(Y.to_numpy(), SCORES, y),
        lambda y: cnb.best_threshold(cnb.GaussianNB().fit(X, Y), X, y),
        lambda y: cnb.cross_validate(cnb.GaussianNB(), X, y),
        lambda y: cnb.cross_validate(cnb.GaussianNB(), X, Y, params={"sample_weight": y + 1}),
        lambda y: cnb.GridSearchCV(cnb.GaussianNB(), {}, cv=2).fit(X, Y, groups=y),
        lambda y: cnb.StratifiedKFold().split(X, y),
    ],
)
def test_reordered_rows_are_refused(call):
    shuffled = Y.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="different orders"):
        call(shuffled)
    call(shuffled.loc[Y.index])
