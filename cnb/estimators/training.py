"""How a model lets cross-validation train it on many subsets of one input."""

from collections.abc import Mapping
from typing import Any

from cnb.arrays import Floats, Indices, Mask
from cnb.data.rows import row_count, take_rows


class Training:
    """Labelled input, read once. This one suits any estimator: it calls `fit` on the rows.

    Each `model` passed in is a fresh, unfitted copy with a candidate's parameters. What it learns
    must come from the given rows alone.

    An `additive` training also has `count` and `finish`. Each fold is then counted once, and a
    fold's model comes from the sum of the others.
    """

    additive = False

    def __init__(self, X: Any, y: Any, fit_params: Mapping[str, Any]) -> None:
        self.X, self.y, self.fit_params = X, y, fit_params

    def queries(self, rows: Indices) -> Any:
        """These rows, in any form that the fitted models take."""
        return take_rows(self.X, rows)

    def fit(self, model: Any, rows: Indices) -> Any:
        total = row_count(self.X)
        params = {
            name: take_rows(value, rows) if _one_per_row(value, total) else value
            for name, value in self.fit_params.items()
        }
        model.fit(self.queries(rows), take_rows(self.y, rows), **params)
        return model

    def count(self, model: Any, rows: Indices) -> Any:
        """The statistics of these rows, with a method `plus(other)` that changes neither side."""
        raise NotImplementedError

    def finish(self, model: Any, statistics: Any) -> Any:
        """The model that has learnt `statistics`."""
        raise NotImplementedError

    def leave_one_out(self, model: Any) -> tuple[Floats, Mask] | None:
        """Each row's joint log scores under the model of all other rows, if there is a short cut.

        The mask marks the rows for which the short cut is not exact. They get models of their own.
        """
        return None


def _one_per_row(value: Any, rows: int) -> bool:
    sized = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
    return sized and row_count(value) == rows
