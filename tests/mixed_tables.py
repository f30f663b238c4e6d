"""Generated tables with every sort of column, and how well a model does on them."""

import numpy as np
import pandas as pd

import cnb


def mixed(rows=400, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    shift = y / (classes - 1)
    colours = np.array(["red", "green", "blue", "grey"])
    frame = pd.DataFrame(
        {
            "size": rng.normal(shift, 1),
            "income": np.exp(rng.normal(shift, 1.5)) * (rng.random(rows) < 0.4),
            "visits": rng.poisson(2 + 2 * shift),
            "member": rng.random(rows) < 0.3 + 0.4 * shift,
            "colour": colours[rng.binomial(3, 0.3 + 0.3 * shift)],
            "shop": pd.Categorical(rng.binomial(4, 0.4 + 0.2 * shift) * 10),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.poisson(50 + 5 * shift), "D"),
        }
    )
    for name in ("size", "colour", "day"):
        frame[name] = frame[name].mask(rng.random(rows) < 0.1)
    return frame, np.array(list("abcdefghijklmnopqrstuvwxyz"))[y]


def loss(model, X, y):
    return cnb.log_loss(y, model.predict_proba(X), labels=model.classes_)


def assert_same_answers(model, other, X, tolerance=1e-9):
    np.testing.assert_array_equal(model.classes_, other.classes_)
    np.testing.assert_allclose(model.predict_proba(X), other.predict_proba(X), atol=tolerance)
