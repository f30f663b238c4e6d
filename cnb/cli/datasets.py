"""A file as tables: what reading it to learn and reading it to predict have in common."""

from argparse import Namespace
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import pyarrow as pa

from cnb.cli.columns import MISSING, FileColumn
from cnb.cli.dialect import find_columns
from cnb.cli.files import FileChunk, Source


class Dataset:
    """`features` has None for a column that the model ignores, which is not read."""

    options: Namespace
    source: Source
    features: dict[Hashable, FileColumn | None]
    rows = 0

    @property
    def columns(self) -> list[FileColumn]:
        return [column for column in self.features.values() if column is not None]

    def _markers(self, more: Iterable[str] = ()) -> set[str]:
        return {*MISSING, *more} - {*self.options.not_missing}

    def _allowed(self, readings: Sequence[str]) -> list[str]:
        """Less those that --decimal and --dates rule out."""
        rivals = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}
        decimal = self.options.decimal if self.source.separator else None  # Parquet has no mark
        barred = rivals.get(decimal or ""), rivals.get(self.options.dates)
        return [reading for reading in readings if reading not in barred]

    def _find(self, given: Sequence[str]) -> list[int]:
        return find_columns(given, self.source.names, self.source.headed)

    def _table(self, chunk: FileChunk, rows: Any = None) -> Any:
        nothing = pa.nulls(chunk.rows if rows is None else rows.true_count, pa.float64())
        columns = [own.read(chunk, rows) if own else nothing for own in self.features.values()]
        return pa.table(columns, [str(name) for name in self.features])
