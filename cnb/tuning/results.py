"""A search's scores, laid out as scikit-learn's `cv_results_`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cnb.arrays import Array, Floats
from cnb.tuning.candidates import Params
from cnb.tuning.evaluation import Evaluation


def results_table(candidates: list[Params], found: Evaluation) -> dict[str, Any]:
    table: dict[str, Any] = {}

    def summarise(name: str, values: Floats) -> None:
        table[f"mean_{name}"], table[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)

    summarise("fit_time", found.fit_time)
    summarise("score_time", found.score_time)
    for name in dict.fromkeys(name for params in candidates for name in params):
        table[f"param_{name}"] = _parameter_column(candidates, name)
    table["params"] = candidates
    for metric in found.test:
        for side, scores in (("test", found.test), ("train", found.train)):
            if metric in scores:
                name = f"{side}_{metric}"
                table.update({f"split{n}_{name}": own for n, own in enumerate(scores[metric].T)})
                summarise(name, scores[metric])
                if side == "test":
                    table[f"rank_{name}"] = _ranks(table[f"mean_{name}"])
    return table


def _ranks(means: Floats) -> Array:
    """1 is best, equal scores share a rank, and NaN comes last, as it does in NumPy's order."""
    return (np.searchsorted(np.sort(-means), -means) + 1).astype(np.int32)


def _parameter_column(candidates: Sequence[Params], name: str) -> Array:
    """Masked where a candidate does not set the parameter."""
    absent = np.array([name not in params for params in candidates])
    values = [params[name] for params in candidates if name in params]
    numeric = all(isinstance(value, int | float | np.number) for value in values)
    given = np.array(values) if numeric else np.fromiter(values, object, len(values))
    column = np.zeros(len(candidates), given.dtype)
    column[~absent] = given
    return np.ma.MaskedArray(column, absent)
