"""Small models of generated data, and the files in tests/models that every release must open.

Run this module to write the files of a new format version. Those of a released one never change.
"""

import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

import cnb
from reference import sample

FOLDER = Path(__file__).parent / "models"
LABELS = np.array(["ash", "birch", "cedar"])
WORDS = np.array(["bark", "leaf", "root", "sap", "twig", "moss", "€", "ağaç", "나무", "森林", "🌲"])
KINDS = {"height": "gaussian", "knots": "poisson", "notes": "text"}


def counts(rng, rows):
    X, y = sample(rng, rows, columns=4, missing=0.1)
    return X, LABELS[y]


def mixed(rng, rows):
    y = np.resize([0, 1, 2], rows)
    columns = {
        "serial": [f"tree-{rng.integers(10**9)}" for _ in y],
        "girth": np.where(rng.random(rows) < 0.1, -1, rng.normal(10 + y).round(1)),
        "height": rng.normal(20 + 2 * y).round(2),
        "knots": rng.poisson(1 + 2 * y),
        "soil": np.array(["clay", "loam", "sand", None])[(y + rng.poisson(0.5, rows)) % 4],
        "hollow": rng.random(rows) < 0.2 + 0.3 * y,
        "planted": [datetime(2000, 1, 1) + timedelta(int(d)) for d in rng.poisson(5 + 3 * y)],
        "notes": texts(rng, rows)[0],
    }
    return pd.DataFrame(columns), LABELS[y]


def texts(rng, rows):
    y = np.resize([0, 1, 2], rows)
    return [" ".join(WORDS[(4 * k + rng.poisson(2, 5)) % len(WORDS)]) for k in y], LABELS[y]


# By name: parameters that use much of the format, and the data.
CASES = {
    "GaussianNB": ({"priors": {"ash": 0.5, "birch": 0.25, "cedar": 0.25}}, counts),
    "MultinomialNB": ({"alpha": np.array([0.5, 1, 2, 1])}, counts),
    "ComplementNB": ({"norm": True}, counts),
    "BernoulliNB": ({"binarize": 1.0, "m": 2}, counts),
    "CategoricalNB": ({"min_categories": 9}, counts),
    "PoissonNB": ({"class_prior": (1, 2, 3)}, counts),
    "NaiveBayes": ({"columns": KINDS, "missing_values": {"girth": -1}}, mixed),
    "TextNB": ({"word_ngrams": 2}, texts),
}


def trained(name):
    """The model, which has also forgotten something, and rows and labels that it has not seen."""
    (parameters, make), rng = CASES[name], np.random.default_rng(1)
    X, y = make(rng, 90)
    model = getattr(cnb, name)(**parameters).fit(X, y).forget(X[:3], y[:3])
    return model, *make(rng, 6)


def as_json(X):
    if isinstance(X, pd.DataFrame):
        return json.loads(X.to_json(orient="records", date_format="iso"))
    return X if isinstance(X, list) else np.where(np.isnan(X), None, X).tolist()


def from_json(rows):
    if isinstance(rows[0], dict):
        return pd.DataFrame(rows).astype({"planted": "datetime64[us]"})
    return rows


if __name__ == "__main__":
    from cnb.saving.state import VERSION

    folder = FOLDER / f"version-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in CASES:
        model, X, y = trained(name)
        model.save(folder / f"{name}.cnb")
        expected = {"X": as_json(X), "y": y.tolist(), "predict": model.predict(X).tolist()}
        expected["predict_proba"] = model.predict_proba(X).tolist()
        expected["after_learning_them"] = model.partial_fit(X, y).predict_proba(X).tolist()
        lines = ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in expected.items())
        (folder / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")
