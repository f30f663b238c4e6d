"""Labels and weights for rows whose number is not known in advance."""

from collections.abc import Iterator
from itertools import islice, repeat
from numbers import Real
from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.data.columns import as_column
from cnb.data.labels import Labels, checked_weights, encode_labels, read_labels
from cnb.data.storage import Column


class LabelStream:
    """Hands them out in step with the rows. Either may itself be an iterator."""

    def __init__(self, y: Any, sample_weight: Any) -> None:
        self.rows = 0
        self.labels = y if isinstance(y, Iterator) else read_labels(y, None)
        self.same_weight = sample_weight is None or isinstance(sample_weight, Real)
        is_column = not (self.same_weight or isinstance(sample_weight, Iterator))
        self.weights = as_column(sample_weight, "sample_weight") if is_column else sample_weight

    def take(self, count: int) -> tuple[Labels, Floats]:
        labels = encode_labels(self._next(self.labels, count, "y"))
        if self.weights is None:
            weights = np.ones(count)
        elif self.same_weight:
            weights = checked_weights(as_column(np.full(count, self.weights), "sample_weight"))
        else:
            weights = checked_weights(self._next(self.weights, count, "sample_weight"))
        self.rows += count
        return labels, weights

    def finish(self) -> None:
        """Refuses values left over, unless they come from `itertools.repeat`."""
        for values, what in ((self.labels, "y"), (self.weights, "sample_weight")):
            if isinstance(values, Column) and len(values) != self.rows:
                raise _mismatch(what, len(values), self.rows)
            if isinstance(values, repeat) or not isinstance(values, Iterator):
                continue
            if list(islice(values, 1)):
                raise _mismatch(what, f"more than {self.rows}", self.rows)

    def _next(self, values: Column | Iterator[Any], count: int, what: str) -> Column:
        if isinstance(values, Column):
            column = values.slice(self.rows, self.rows + count)
        else:
            column = as_column(list(islice(values, count)), what)
            column.rows = range(self.rows, self.rows + len(column))
        if len(column) < count:
            raise _mismatch(what, self.rows + len(column), f"at least {self.rows + count}")
        return column


def _mismatch(what: str, values: int | str, rows: int | str) -> ValueError:
    return ValueError(
        f"Found inconsistent numbers of samples: {what} has {values} values for {rows} rows."
    )
