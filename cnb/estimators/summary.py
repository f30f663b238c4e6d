"""What a NaiveBayes model has learnt about each column, for people to read."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from cnb.arrays import Array, Floats
from cnb.data.cells import EPOCH
from cnb.distributions.base import ColumnEstimate
from cnb.metrics.display import TextTable, tables_as_html, tables_as_text
from cnb.metrics.wording import label_text, label_texts
from cnb.training.state import ModelState

SHOWN_LINES, SHOWN_CLASSES, SHOWN_TABLES = 6, 10, 30
SUMMARY_WORDS = 100
LONGEST_DURATION = 5e8  # seconds: 16 years, or the end of 1985


@dataclass(frozen=True)
class ColumnSummary:
    """`table` has a line for each of `levels`, and a column for each of `classes`.

    The levels are categories or bins, with each class's smoothed share of rows in them; or else
    "mean" and "deviation", or "rate"; or the commonest words, with the share of each class's texts
    that have them.

    A bin is a pair: above the first, up to the second. An ignored column is not counted, so its
    `missing` share is NaN. Where a missing cell is evidence, `missing_shares` has each class's
    share of them, and `missing_terms` the weighted terms of a present cell and of a missing one.
    """

    name: Hashable
    kind: str
    weight: float
    missing: float
    levels: Sequence[Any]
    classes: Array
    table: Floats
    dated: bool
    level_type: str
    missing_shares: Floats | None = None
    missing_terms: Floats | None = None

    def to_pandas(self) -> Any:
        import pandas as pd

        levels = pd.Index(list(self.levels), name=self.name, tupleize_cols=False)
        return pd.DataFrame(self.table, levels, pd.Index(self.classes, name="class"), copy=True)

    def _shown(self) -> TextTable:
        lines = self._ranges() if self.level_type == "bins" else self._commonest()
        if self.missing_shares is not None and self.level_type != "parameters":
            lines = chain(lines, [("(missing)", self.missing_shares)])
        style = ".4g" if self.level_type == "parameters" else ".1%"
        rows = [["", *label_texts(self.classes[:SHOWN_CLASSES].tolist())]]
        rows += [[text, *(f"{v:{style}}" for v in line[:SHOWN_CLASSES])] for text, line in lines]
        more = len(self.classes) > SHOWN_CLASSES
        return TextTable(label_text(self.name) + more * f" (first {SHOWN_CLASSES} classes)", rows)

    def _ranges(self) -> Iterator[tuple[str, Floats]]:
        """Neighbouring bins, joined into a few."""
        count = len(self.levels)
        bounds = np.linspace(0, count, min(count, SHOWN_LINES) + 1).round().astype(int)
        for start, stop in pairwise(bounds.tolist()):
            if stop < count:
                text = f"up to {self._value(self.levels[stop - 1][1])}"
            else:
                text = f"above {self._value(self.levels[start][0])}" if start else "any"
            yield text, self.table[start:stop].sum(axis=0)

    def _commonest(self) -> Iterator[tuple[str, Floats]]:
        ranked = np.argsort(-self.table.sum(axis=1), kind="stable")
        shown = SHOWN_LINES if len(ranked) > SHOWN_LINES + 1 else len(ranked)
        for line in np.sort(ranked[:shown]):
            yield label_text(self.levels[line]), self.table[line]
        if len(rest := ranked[shown:]) and self.level_type != "words":
            yield f"{len(rest):,} others", self.table[rest].sum(axis=0)

    def _value(self, edge: float) -> str:
        if self.dated and abs(edge) < 6e10:
            # Both are learnt as seconds, and only their size tells dates from durations.
            if max(abs(self.levels[0][1]), abs(self.levels[-1][0])) > LONGEST_DURATION:
                return f"{EPOCH + timedelta(seconds=edge):%Y-%m-%d %H:%M}"
            if edge >= 100:
                return str(timedelta(seconds=round(edge)))
            return f"{edge:.4g} s"
        return f"{edge:,.1f}" if 1000 <= abs(edge) < 1e15 else f"{edge:.4g}"


class Summary(Mapping[Hashable, ColumnSummary]):
    """Each column's summary by name. It prints as tables."""

    def __init__(self, columns: Sequence[ColumnSummary]) -> None:
        self._columns = {column.name: column for column in columns}

    @classmethod
    def of(cls, names: Sequence[Hashable], state: ModelState, estimates: Sequence[Any]) -> Self:
        spec, classes = state.spec, state.statistics.classes
        found: dict[int, ColumnEstimate] = {}
        for own, *learnt in zip(spec.distributions, state.statistics.parts, estimates, strict=True):
            found.update(zip(own.columns, own.describe(*learnt), strict=True))
        nothing = ColumnEstimate("categories", (), np.empty((0, len(classes))), math.nan)
        kinds, weights = spec.kinds(len(names)), spec.column_weights(len(names)).tolist()
        total, parsers = (
            state.statistics.class_count.sum(),
            spec.parser.columns if spec.parser else (),
        )
        dates = {j for j, parser in enumerate(parsers) if parser.is_temporal}
        gaps = {
            j: (counts[1] / counts.sum(axis=0).clip(1e-300), logs)
            for j, (counts, logs) in state.missing_terms().items()
        }
        columns = []
        for j, name in enumerate(names):
            level_type, levels, table, present, *_ = found.get(j, nothing)
            missing = float(np.maximum(round(1 - present / total, 12), 0.0))
            gap = gaps.get(j, (None, None))
            described = levels, classes, table, j in dates, level_type
            columns.append(ColumnSummary(name, kinds[j], weights[j], missing, *described, *gap))
        return cls(columns)

    def __getitem__(self, name: Hashable) -> ColumnSummary:
        return self._columns[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def to_pandas(self) -> Any:
        """A row for each column: its kind, weight and missing share."""
        import pandas as pd

        rows = [(column.kind, column.weight, column.missing) for column in self.values()]
        names = pd.Index(list(self), name="column", tupleize_cols=False)
        return pd.DataFrame(rows, names, ["kind", "weight", "missing"])

    def __repr__(self) -> str:
        return tables_as_text(self._shown())

    def _repr_html_(self) -> str:
        return tables_as_html(self._shown())

    def _shown(self) -> list[TextTable]:
        rows = [["column", "kind", "weight", "missing"]]
        for name, column in zip(label_texts(list(self)), self.values(), strict=True):
            missing = "" if math.isnan(column.missing) else f"{column.missing:.1%}"
            missing = missing if column.missing_terms is None else f"evidence, {missing}"
            rows.append([name, column.kind, f"{column.weight:.2f}", missing])
        counted = [column for column in self.values() if len(column.levels)]
        heaviest = sorted(counted, key=lambda column: -column.weight)[:SHOWN_TABLES]
        return [TextTable("Columns", rows, names=2), *(column._shown() for column in heaviest)]
