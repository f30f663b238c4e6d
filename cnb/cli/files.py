"""Reads a file in chunks with Arrow, which is given an open file and never a name to interpret."""

import csv
import io
import stat
import warnings
from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cnb.cli.dialect import SEPARATORS, broken_quote, column_names, sniff_dialect
from cnb.cli.terminal import counted, progress_bar, quoted

HEAD_CHARACTERS = 2**18
ROW_BYTES = 2**21  # Arrow's block, which a row must fit in
CHUNK_BYTES = 2**23
PARQUET_CELLS = 2**20
MAX_COLUMNS = 20_000


class FileChunk(NamedTuple):
    """Arrow arrays, one for each column. `first` rows of data came before them."""

    columns: list[Any]
    first: int

    @property
    def rows(self) -> int:
        return len(self.columns[0])


class Source(ABC):
    path: Path
    names: list[str]
    headed = True
    separator = ""
    titles = 0
    empty_rows = 0  # that the last pass left out, blank lines between rows of several cells aside

    def chunks(self, doing: str) -> Iterator[FileChunk]:
        """One pass over the file, with a progress bar."""
        first = self.empty_rows = 0
        with progress_bar(doing) as bar:
            for columns, done in self._read():
                if (chunk := FileChunk(columns, first)).rows:
                    yield chunk
                first += chunk.rows
                bar.update(min(done, 1) - bar.n)

    @abstractmethod
    def _read(self) -> Iterator[tuple[list[Any], float]]:
        """Each chunk's columns, and the share of the file that has been read."""


def open_source(options: Namespace, expected: Collection[str]) -> Source:
    """`expected` has names that the header should hold."""
    path: Path = options.file
    if str(path) == "-" or not stat.S_ISREG(path.stat().st_mode):
        raise ValueError(
            f"{path} is not a regular file. cnb reads its input more than once, so save a pipe's "
            "output to a file first."
        )
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    source = ParquetFile(path) if is_parquet else TextFile(options, expected)
    if not source.names:
        raise ValueError(f"{path} is empty.")
    if len(source.names) > MAX_COLUMNS:
        raise ValueError(f"{path} has more than {MAX_COLUMNS:,} columns, which is the limit.")
    return source


def _open(path: Path) -> Any:
    return pa.OSFile(bytes(path.absolute()))


class ParquetFile(Source):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            self.names = column_names(file.schema_arrow.names)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow import parquet

        try:
            with _open(self.path) as raw:
                yield parquet.ParquetFile(raw, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"Cannot read {self.path} as Parquet: {error}") from None

    def _read(self) -> Iterator[tuple[list[Any], float]]:
        with self._opened() as file:
            done, rows = 0, min(PARQUET_CELLS // len(self.names), 2**16)
            for batch in file.iter_batches(rows, use_threads=False):
                done += len(batch)
                yield batch.columns, done / max(file.metadata.num_rows, 1)


class TextFile(Source):
    """Its cells are strings, without the spaces around them."""

    def __init__(self, options: Namespace, expected: Collection[str]) -> None:
        self.path, self.encoding = options.file, options.encoding
        self.headed, self._quotes_checked = not options.no_header, False
        csv.field_size_limit(2 * ROW_BYTES)
        with self._lines() as text:
            head = (text.read(HEAD_CHARACTERS) + text.readline(ROW_BYTES)).removeprefix("\ufeff")
        lines, separators = io.StringIO(head).readlines(), options.separator or SEPARATORS
        self.dialect = sniff_dialect(
            lines, separators, not options.no_quotes, self.headed, expected
        )
        self.separator, self.titles = self.dialect.separator, self.dialect.titles
        self.names = column_names(self.dialect.header)
        self._is_empty = len(head) < HEAD_CHARACTERS and len(lines) <= self.dialect.skipped

    @contextmanager
    def _bytes(self) -> Iterator[tuple[Any, Any]]:
        """The file as it is stored, and unzipped."""
        compression = "gzip" if self.path.suffix.lower() == ".gz" else None
        try:
            with _open(self.path) as raw:
                yield raw, pa.input_stream(raw, compression)
        except UnicodeError:
            raise self._undecodable() from None
        except (pa.ArrowException, OSError, csv.Error) as error:
            if isinstance(error, MemoryError):
                raise
            if "invalid UTF8" in str(error):
                raise self._undecodable() from None
            too_long = "straddl" in str(error) or isinstance(error, csv.Error)
            cause = f"a row is over {ROW_BYTES >> 20} MB, or a quote is never closed."
            raise ValueError(f"Cannot read {self.path}: {cause if too_long else error}") from None

    @contextmanager
    def _lines(self) -> Iterator[io.TextIOWrapper]:
        with self._bytes() as (_, stream):
            try:
                text = io.TextIOWrapper(stream, self.encoding)
            except LookupError:
                raise ValueError(f"--encoding {self.encoding} is no known encoding.") from None
            yield text

    def _undecodable(self) -> ValueError:
        return ValueError(
            f"{self.path} is not {self.encoding.upper()} text. If it is a CSV or TSV file, name "
            "its encoding, as in --encoding cp1252 or --encoding utf-16."
        )

    def _read(self) -> Iterator[tuple[list[Any], float]]:
        if self._is_empty:
            return
        with self._bytes() as (raw, stream):
            size, blocks = raw.size(), []
            for block in self._blocks(stream):
                blocks.append(block)
                if sum(own.nbytes for own in blocks) >= CHUNK_BYTES:
                    yield self._tidy(blocks), raw.tell() / size
                    blocks = []
            if blocks:
                yield self._tidy(blocks), 1

    def _blocks(self, stream: Any) -> Iterator[Any]:
        ragged = []

        def on_ragged(row: Any) -> str:
            if not row.text.replace(self.separator, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        places = [str(place) for place in range(len(self.names))]
        reading = pa.csv.ReadOptions(
            use_threads=False,
            block_size=ROW_BYTES,
            skip_rows=self.dialect.skipped,
            column_names=places,
            encoding=self.encoding,
        )
        parsing = pa.csv.ParseOptions(
            delimiter=self.separator,
            quote_char='"' if self.dialect.quotes else False,
            newlines_in_values=self.dialect.quotes,
            ignore_empty_lines=len(places) > 1,
            invalid_row_handler=on_ragged,
        )
        strings = pa.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string()))
        try:
            yield from pa.csv.open_csv(stream, reading, parsing, strings)
        except pa.ArrowInvalid:
            if not ragged:
                raise
            row = ragged[0]
            if "\n" in row.text:
                self._check_quotes()
            raise ValueError(
                f"Row {row.number:,} of {self.path} has {counted(row.actual_columns, 'cell')}, "
                f"not {row.expected_columns:,}: {quoted(row.text)}. Mend or remove it, or check "
                f"--separator, which is {self.separator!r}."
            ) from None

    def _tidy(self, blocks: list[Any]) -> list[Any]:
        """Without empty rows, or the repeats of the header that come of joining files."""
        columns = [own.combine_chunks() for own in pa.Table.from_batches(blocks).columns]
        if self.dialect.quotes and any(map(_has_line_break, columns)):
            self._check_quotes()
            if self.separator == "\t" and any(map(_spans_rows, columns)):
                warnings.warn(
                    f"A quoted cell of {self.path} holds line breaks and tabs. If those are rows "
                    "of their own, pass --no-quotes.",
                    stacklevel=1,
                )
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
        filled = _without(columns, [""] * len(columns))
        self.empty_rows += len(columns[0]) - len(filled[0])
        if self.headed and len(columns) > 1:
            return _without(filled, [name.strip() for name in self.dialect.header])
        return filled

    def _check_quotes(self) -> None:
        """A cell of several lines may be rows that a stray quote swallowed: Arrow allows that."""
        if not self._quotes_checked:
            with self._lines() as lines:
                line = broken_quote(lines, self.separator, whole=True)
            if line is not None:
                raise ValueError(
                    f"A quote on line {line:,} of {self.path} is not closed properly. Mend it, or "
                    "pass --no-quotes if the file does not put its cells in quotes."
                )
            self._quotes_checked = True


def _without(columns: list[Any], row: list[str]) -> list[Any]:
    if not pc.any(pc.equal(columns[0], row[0])).as_py():
        return columns
    kept = reduce(pc.or_, map(pc.not_equal, columns, row))
    return [column.filter(kept) for column in columns]


def _spans_rows(strings: Any) -> bool:
    """Two stray quotes can pair up into a cell that breaks no rule."""
    return bool(pc.match_substring_regex(strings, r"(?s)[\r\n].*\t|\t.*[\r\n]").true_count)


def _has_line_break(strings: Any) -> bool:
    letters = (strings.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    return b"\n" in letters or b"\r" in letters
