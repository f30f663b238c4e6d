"""Generated tables whose columns interact."""

import numpy as np
import pandas as pd


def xor(rows, order, n_noise=0, seed=0):
    """The label is the parity of `order` columns, but for one row in ten."""
    rng = np.random.default_rng(seed)
    bits = rng.integers(0, 2, (order, rows))
    columns = {f"x{j}": np.where(own, "yes", "no") for j, own in enumerate(bits)}
    columns |= {f"noise{j}": rng.normal(size=rows) for j in range(n_noise)}
    return pd.DataFrame(columns), (bits.sum(axis=0) + (rng.random(rows) < 0.1)) % 2


def correlated(rows, seed=0):
    """Six standard normal columns, which are correlated in the second class only."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, 6)), np.arange(rows) % 2
    return np.where(y[:, None], 0.3 * X + 0.91**0.5 * rng.normal(size=(rows, 1)), X), y


def interacting(rows, classes=2, seed=0):
    """Correlated measurements, a size whose meaning depends on a colour, and gaps."""
    rng = np.random.default_rng(seed)
    y, colour = rng.integers(0, classes, rows), rng.integers(0, 3, rows)
    numbers = rng.normal(size=(rows, 4)) + 2 * rng.normal(size=(rows, 1))
    numbers[:, 0] += y
    X = pd.DataFrame(numbers, columns=list("abcd"))
    X["size"] = np.exp((y + colour) % classes + rng.normal(0, 0.5, rows))
    X["colour"] = np.array(["red", "green", "blue"], object)[colour]
    X["flag"], X["noise"] = rng.random(rows) < 0.4 + 0.2 * (y == 1), rng.normal(size=rows)
    for name in "b", "colour":
        X.loc[rng.random(rows) < 0.05, name] = None
    return X, y
