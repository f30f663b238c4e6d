"""Surveys all of a column's cells, decides how to read them, and then reads them so."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cnb.cli.dialect import folded
from cnb.cli.files import FileChunk
from cnb.cli.readings import DATES, NUMBERS, READINGS, as_strings, is_numeric, plain_numbers
from cnb.cli.terminal import listed, quoted

MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "?", "NaN", "nan", "NULL", "null", "<NA>", r"\N"})
MAX_SPELLINGS = 2_000
STRAY_SHARE, FEW_WORDS, MANY_NUMBERS = 0.05, 3, 20


@dataclass
class FileColumn:
    """It is read in one of the ways in `readings`, or as strings, unless it `must` have one."""

    name: str
    place: int
    markers: Collection[str] = ()
    readings: Sequence[str] = ()
    must: bool = False

    reading: str | None = None
    respelt: dict[str, str] = field(default_factory=dict)
    present: int = 0
    # How many cells each reading can take, and the first cells' values.
    hits: Counter[str] = field(default_factory=Counter)
    seen: Counter[str] = field(default_factory=Counter)
    # A cell that two readings take differently, such as 1,234 or 01/02/2024.
    doubtful: str | None = None

    def cells(self, chunk: FileChunk) -> Any:
        """Strings, or a Parquet file's numbers. Missing cells are null."""
        cells = chunk.columns[self.place]
        if is_numeric(cells) and "." in self.readings:
            cells = cells.cast(pa.float64(), safe=False)
            return pc.if_else(pc.is_nan(cells), None, cells)
        cells = as_strings(cells, self.name)
        missing = pc.is_in(cells, pa.array(["", *self.markers]))
        return pc.if_else(missing, None, cells) if missing.true_count else cells

    def survey(self, chunk: FileChunk, rows: Any = None) -> None:
        """Takes note of a chunk's cells, or of those where `rows` is true."""
        cells = self.cells(chunk)
        cells = (cells if rows is None else cells.filter(rows)).drop_null()
        undisputed = self.hits[","] == self.present
        self.present += len(cells)
        if "." in self.readings and plain_numbers(cells) is not None:
            self.hits["."] += len(cells)
            self._see(pc.value_counts(cells[:1000].cast(pa.string())))
            if is_numeric(cells):
                self.hits[","] += len(cells)
            elif undisputed:
                dotted = cells.filter(pc.match_substring(cells, "."))
                self.hits[","] += len(cells) - len(dotted)
                self._try(pc.value_counts(dotted), [","])
        else:
            counts = pc.value_counts(cells.cast(pa.string()))
            self._see(counts)
            self._try(counts, self.readings)

    def _see(self, counts: Any) -> None:
        if len(self.seen) < MAX_SPELLINGS:
            values, times = counts[:MAX_SPELLINGS].flatten()
            self.seen.update(dict(zip(values.to_pylist(), times.to_pylist(), strict=True)))

    def _try(self, counts: Any, readings: Iterable[str]) -> None:
        values, times = counts.flatten()
        for reading in readings:
            read = READINGS[reading](values)
            self.hits[reading] += pc.sum(times.filter(read.is_valid()), min_count=0).as_py()
            rival = {",": ".", "mdy": "dmy"}.get(reading)
            if rival and self.doubtful is None and read.null_count < len(read):
                differing = values.filter(pc.not_equal(read, READINGS[rival](values)))
                self.doubtful = differing[0].as_py() if len(differing) else None

    def best_readings(self) -> list[str]:
        """Those that take the most cells. None, if the column is one of strings."""
        most = max((self.hits[reading] for reading in self.readings), default=0)
        best = [reading for reading in self.readings if self.hits[reading] == most]
        if self.must or (most and (most == self.present or self._has_strays(best[0]))):
            return best
        return []

    def _has_strays(self, reading: str) -> bool:
        """Whether the cells that the reading cannot take are too few to make it the wrong one."""
        hits = self.hits[reading]
        if self.present - hits <= max(1, STRAY_SHARE * self.present) < hits:
            return True
        if reading not in NUMBERS:
            return False
        words = len(self._unread(NUMBERS))
        return not words or (words <= FEW_WORDS and len(self.seen) > MANY_NUMBERS)

    def _unread(self, readings: Iterable[str]) -> list[str]:
        values = pa.array(list(self.seen), pa.string())
        for reading in readings:
            values = values.filter(READINGS[reading](values).is_null())
        return list(values.to_pylist())

    def warn_if_mixed(self) -> None:
        if self.reading is None and 2 * max(self.hits["."], self.hits[","]) >= self.present > 0:
            warnings.warn(
                f"Column {quoted(self.name)} mixes numbers with text such as "
                f"{listed(self._unread(NUMBERS)[:2])}, so it is not read as numbers. If that text "
                "means missing, name it with --missing.",
                stacklevel=1,
            )

    def unite_spellings(self, known: Collection[str] = ()) -> None:
        """Reads Yes and YES as the `known` spelling of yes, or else as the commonest."""
        usual: dict[str, str] = {}
        for value in [*known, *(value for value, _ in self.seen.most_common())]:
            # Case is often all that tells short codes apart, such as a and A, or Aa and AA.
            is_code = len(value.strip()) < 3 and folded(value) not in ("no", "ok")
            spelling = usual.setdefault(value.strip() if is_code else folded(value), value)
            if spelling != value and value not in known:
                self.respelt[value] = spelling

    def read(self, chunk: FileChunk, rows: Any = None) -> Any:
        """The values of a chunk's cells, or of those where `rows` is true."""
        cells = self.cells(chunk)
        if rows is not None:
            cells = pc.if_else(rows, cells, None)
        values = self._respell(cells) if self.reading is None else self._parse(cells, chunk.first)
        return values if rows is None else values.filter(rows)

    def _respell(self, cells: Any) -> Any:
        cells = cells.cast(pa.string())
        if not self.respelt:
            return cells
        places = pc.index_in(cells, pa.array(list(self.respelt)))
        return pc.coalesce(pa.array(list(self.respelt.values())).take(places), cells)

    def _parse(self, cells: Any, first: int) -> Any:
        assert self.reading is not None
        values = plain_numbers(cells) if is_numeric(cells) else None
        if values is None:
            cells = cells.cast(pa.string())
            values = READINGS[self.reading](cells)
        if values.null_count == cells.null_count:
            return values
        row = pc.index(pc.and_(values.is_null(), cells.is_valid()), True).as_py()
        holds = "dates" if self.reading in DATES else "true or false"
        if self.reading in NUMBERS:
            holds = f"numbers with {self.reading!r} as the decimal mark (--decimal)"
        raise ValueError(
            f"Column {quoted(self.name)} {'must hold' if self.must else 'holds'} {holds}, but data "
            f"row {first + row + 1:,} has {quoted(cells[row].as_py())}. Mend it, or name it with "
            f"--missing{'' if self.must else ', or name the column with --categorical'}."
        )


def settle(columns: Sequence[FileColumn], separator: str) -> None:
    """Gives each surveyed column its reading. One in doubt follows the others, if they agree."""
    choices = [column.best_readings() for column in columns]
    certain = {best[0] for best in choices if len(best) == 1}
    for column, best in zip(columns, choices, strict=True):
        if len(best) > 1 and column.doubtful is not None:
            best = [reading for reading in best if reading in certain] or best
            # 1.234 is in real doubt only where semicolons or other columns hint at decimal commas.
            is_plain = "," not in column.doubtful and separator != ";" and "," not in certain
            if len(best) > 1 and not (best[0] == "." and is_plain):
                fix = "--decimal . or --decimal ,"
                raise ValueError(
                    f"{quoted(column.doubtful)} in column {quoted(column.name)} can be read in two "
                    f"ways. Pass {fix if best[0] in NUMBERS else '--dates dmy or --dates mdy'}"
                )
        column.reading = best[0] if best else None
