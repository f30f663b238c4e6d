"""Writes small files with every part of the runtime's format to a folder, to fuzz from."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from exported_models import Plain
from scoring_models import random_model

import cnb


def models():
    y, texts = [0, 0, 1, 1], ["free prize", "무료 0800123456", "red lunch", "1.0 kg"]
    frame = pd.DataFrame(
        {
            "weight": ["1,234.5 kg", "3 kg", "NA", "7 kg"],
            "day": pd.date_range("2020-02-20", periods=4),
            "colour": ["red", "Ōsaka", "2020-02-20", "1"],
            "dose": [0.1, 3, -999.9, 0.1],
            "note": texts,
        }
    )
    kinds = dict(
        zip(frame, ["gaussian", "density", "categorical", "categorical", "text"], strict=True)
    )
    table = cnb.NaiveBayes(columns=kinds, missing_values=-999.9, weighting=False)
    yield table.fit(frame, y)
    yield cnb.GaussianNB().fit(np.eye(4, 2), y)
    yield cnb.BernoulliNB(alpha=0).fit(np.eye(4, 2), [0, 1, 2, 2])
    yield Plain(random_model(np.random.default_rng(3), 2, 1, 0.5, covariance=True))
    yield cnb.TextNB(word_ngrams=2).fit(texts, y)
    yield cnb.TextNB(char_ngrams=(2, 3), language="tr").fit([*"abcdefghijkl"], range(12))


if __name__ == "__main__":
    for number, model in enumerate(models()):
        model.export_binary(Path(sys.argv[1], f"seed{number}"))
