"""The learnt parts of a NaiveBayes model, and how rows are counted under them."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from cnb.arrays import Array, Floats, Indices
from cnb.caching import cached_property
from cnb.data.labels import positions
from cnb.data.missing import MissingValueMask
from cnb.distributions.bin_smoothing import Smoother
from cnb.distributions.words import TextCalibration
from cnb.statistics.base import ColumnError, SufficientStatistic
from cnb.statistics.batch import Batch
from cnb.statistics.category_counts import starts_of
from cnb.statistics.histograms import count_bins, count_categories
from cnb.statistics.moments import count_moments
from cnb.statistics.sums import count_events
from cnb.training.kinds import Kind
from cnb.training.text_columns import count_text_columns

Counted: TypeAlias = Literal["bins", "categories", "moments", "events", "words"]
COUNTED_AS: dict[Kind, Counted] = {
    "density": "bins",
    "bernoulli": "bins",
    "categorical": "categories",
    "gaussian": "moments",
    "poisson": "events",
    "text": "words",
}


@dataclass(frozen=True, eq=False)
class TableSpec:
    """`kinds`, `edges`, `smoothers` and `weights` have an entry for every column of the input.

    `offsets` are added to the log priors of the sample's `classes`. `unit` is the row weight of
    one observation. If not `weighted`, the model is textbook naive Bayes. `texts` has the alpha
    and the calibration of each text column.
    """

    kinds: tuple[Kind, ...]
    screen: MissingValueMask
    edges: tuple[Floats, ...]
    smoothers: tuple[Smoother, ...]
    weights: Floats
    classes: Array
    offsets: Floats
    unit: float
    weighted: bool
    texts: dict[int, TextCalibration] = field(default_factory=dict)

    @cached_property
    def groups(self) -> dict[Counted, list[int]]:
        """The columns of each part of the statistics, in the parts' order."""
        groups: dict[Counted, list[int]] = {counted: [] for counted in COUNTED_AS.values()}
        for column, kind in enumerate(self.kinds):
            if kind in COUNTED_AS:
                groups[COUNTED_AS[kind]].append(column)
        return {counted: columns for counted, columns in groups.items() if columns}

    @cached_property
    def bin_starts(self) -> Indices:
        """Where each binned column's bins begin in their part."""
        return starts_of([len(self.edges[column]) + 1 for column in self.groups["bins"]])

    def count(self, batch: Batch) -> list[SufficientStatistic]:
        batch = batch.of(self.screen.apply(batch.table))
        parts: list[SufficientStatistic] = []
        for counted, columns in self.groups.items():
            own = batch if len(columns) == len(self.kinds) else batch.columns(columns)
            try:
                if counted == "bins":
                    parts.append(count_bins(own, [self.edges[column] for column in columns]))
                elif counted == "categories":
                    parts.append(count_categories(own))
                elif counted == "words":
                    parts.append(count_text_columns(own))
                else:
                    parts.append(count_moments(own) if counted == "moments" else count_events(own))
            except ColumnError as error:
                error.part = len(parts)
                raise
        return parts

    def input_column(self, part: int, place: int) -> int:
        """The column of the input that a place in a part belongs to."""
        counted, columns = list(self.groups.items())[part]
        if counted == "bins":
            place = int(np.searchsorted(self.bin_starts, place, side="right")) - 1
        return columns[place]

    def places(self, counted: Counted, columns: list[int]) -> Indices:
        """The places in a part of the given columns of the input."""
        places = np.searchsorted(self.groups[counted], columns)
        if counted != "bins":
            return places
        return np.concatenate([np.arange(*self.bin_starts[at : at + 2]) for at in places])

    def offsets_of(self, classes: Array) -> Floats:
        """A class that the sample did not have gets 0."""
        return np.append(self.offsets, 0.0)[positions(self.classes, classes)]

    def difference(self, column: int, other: "TableSpec", theirs: int) -> str | None:
        """Why the two columns' counts cannot be added, if they cannot."""
        if self.kinds[column] != other.kinds[theirs]:
            return f"kinds, {self.kinds[column]!r} and {other.kinds[theirs]!r},"
        if set(self.screen.missing_values[column]) != set(other.screen.missing_values[theirs]):
            return "missing_values"
        return None if np.array_equal(self.edges[column], other.edges[theirs]) else "bins"
