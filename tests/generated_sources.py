"""Seeded sources of labelled rows in many shapes, and the laws that a model of them must keep."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

import cnb


class Source(NamedTuple):
    """Normal columns, of which `telling` differ by class. `rarity` is the last class's share."""

    rows: int
    columns: int
    classes: int = 2
    telling: int = 0
    shift: float = 0.0
    rarity: float | None = None
    correlation: float = 0.0
    gaps: float = 0.0
    levels: int | None = None  # cuts the columns into so many categories

    def shares(self):
        if self.rarity is None:
            return np.full(self.classes, 1 / self.classes)
        return np.append(
            np.full(self.classes - 1, (1 - self.rarity) / (self.classes - 1)), self.rarity
        )

    def labels(self, rows):
        """In the source's shares, with two of each class at least."""
        return np.repeat(
            np.arange(self.classes), np.maximum(np.rint(rows * self.shares()), 2).astype(int)
        )

    def draw(self, y, rng):
        means = np.random.default_rng(1).normal(size=(self.classes, self.telling))
        means = np.array([[0], [1]]) if self.classes == 2 else means / np.sqrt(2)
        X = rng.standard_normal((len(y), self.columns), np.float32).astype(np.float64)
        X *= np.sqrt(1 - self.correlation)
        X += np.sqrt(self.correlation) * rng.standard_normal((len(y), 1))
        X[:, : self.telling] += self.shift * means[y]
        if self.levels:
            X = np.floor((np.tanh(X) + 1) / 2.001 * self.levels)
        if self.gaps:
            X[rng.random(X.shape) < self.gaps] = np.nan
        return X

    def model(self):
        return cnb.NaiveBayes(columns="categorical" if self.levels else None)


class Scores(NamedTuple):
    """`loss` is over the prior's. `recall` is the classes' mean, under uniform priors."""

    loss: float
    recall: float


def scores(model, source, X, y):
    """`y` has the classes in equal numbers, which are weighed by the source's shares."""
    joint, shares = model.predict_joint_log_proba(X), source.shares()
    logs = (joint - logsumexp(joint, axis=1, keepdims=True))[np.arange(len(y)), y]
    loss = shares[y] @ logs / (shares[y] @ np.log(shares[y]))
    return Scores(loss, np.mean((joint - np.log(model.class_prior_)).argmax(axis=1) == y))


def measure(source, seeds=1, test_rows=1000):
    """The mean scores of the models that the laws compare, by name."""
    found = {}
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        y, new_y = (
            rng.permutation(source.labels(source.rows)),
            np.arange(test_rows) % source.classes,
        )
        X, new = source.draw(y, rng), source.draw(new_y, rng)
        half = np.concatenate([np.flatnonzero(y == k)[::2] for k in range(source.classes)])
        twice = np.tile(np.arange(len(y)), 2)
        models = {
            "plain": source.model().fit(X, y),
            "half": source.model().fit(X[half], y[half]),
            "weighted": source.model().fit(X, y, rng.integers(50, 100, len(y)) * 1.5),
            "copied": source.model().fit(X[twice], y[twice]),
            "gaussian": cnb.GaussianNB().fit(X, y),
        }
        for name, model in models.items():
            found.setdefault(name, []).append(scores(model, source, new, new_y))
    return {name: Scores(*np.mean(own, axis=0)) for name, own in found.items()}


def broken_laws(found, source):
    plain, chance = found["plain"], 1 / source.classes
    exempt = ["gaussian", *["half"] * (source.rows < 40)]  # the laws begin at 20 rows
    kept = {
        "never worse than the prior": max(found[n].loss for n in found if n not in exempt) < 1.03,
        "never deaf": plain.recall - chance > 0.75 * (found["gaussian"].recall - chance) - 0.03,
        "more data does no harm": plain.loss < found["half"].loss + 0.02,
        "copies are not evidence": max(found["copied"].loss, found["weighted"].loss)
        < plain.loss + 0.04,
    }
    return [law for law, holds in kept.items() if not holds]
