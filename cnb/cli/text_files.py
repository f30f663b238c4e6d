"""Reads CSV and its kin in chunks of strings."""

import csv
import io
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cnb.arrays import Mask
from cnb.cli.dialect import broken_quote, sniff_dialect, split_rows
from cnb.cli.names import column_names
from cnb.cli.sources import Source, filtered, open_file
from cnb.cli.terminal import counted, quoted

HEAD_CHARACTERS = 2**18
ROW_BYTES = 2**21  # Arrow's block, which a row must fit in
# Each column of each chunk costs some Python calls, so wide files get larger chunks.
CHUNK_BYTES, MAX_CHUNK_GROWTH, COLUMNS_PER_GROWTH = 2**23, 8, 500
BYTE_ORDER_MARK = "\ufeff"


class TextOptions(NamedTuple):
    """`expected` has names that the header should hold."""

    headed: bool
    expected: Collection[str]
    encoding: str = "utf-8"
    separators: str = ","
    quotes: bool = True
    is_gzipped: bool = False


class TextFile(Source):
    """Its cells are strings, without the spaces around them."""

    def __init__(self, name: str, path: Path, options: TextOptions) -> None:
        self.name, self.path, self.options = name, path, options
        self.headed, self._quotes_checked = options.headed, False
        csv.field_size_limit(2 * ROW_BYTES)
        with self._lines() as text:
            head = text.read(HEAD_CHARACTERS) + text.readline(ROW_BYTES)
        if "\0" in head[:16]:  # as in UTF-16
            raise self._undecodable()
        lines = io.StringIO(head.removeprefix(BYTE_ORDER_MARK)).readlines()
        self.dialect = sniff_dialect(
            lines, options.separators, options.quotes, self.headed, options.expected
        )
        self.separator, self.titles = self.dialect.separator, self.dialect.titles
        self.names = column_names(self.dialect.header)
        self._is_empty = len(head) < HEAD_CHARACTERS and len(lines) <= self.dialect.skipped

    def split_at_spaces(self, copy: Path) -> "TextFile":
        """Arrow takes one separator, and no runs of it, so it gets a copy."""
        quoting = csv.QUOTE_MINIMAL if self.dialect.quotes else csv.QUOTE_NONE
        with self._lines() as text, copy.open("w", encoding="utf-8", newline="") as file:
            lines = (line.removeprefix(BYTE_ORDER_MARK) for line in text)
            csv.writer(file).writerows(split_rows(lines, " ", quoting))
        split = TextFile(self.name, copy, TextOptions(self.headed, self.options.expected))
        split.separator = " "
        return split

    @contextmanager
    def _bytes(self) -> Iterator[tuple[Any, Any]]:
        """The file as it is stored, and unzipped."""
        compression = "gzip" if self.options.is_gzipped else None
        try:
            with open_file(self.path) as raw:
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
            raise ValueError(f"Cannot read {self.name}: {cause if too_long else error}") from None

    @contextmanager
    def _lines(self) -> Iterator[io.TextIOWrapper]:
        with self._bytes() as (_, stream):
            yield io.TextIOWrapper(stream, self.options.encoding)

    def _undecodable(self) -> ValueError:
        return ValueError(
            f"{self.name} is not {self.options.encoding.upper()} text. If it is a CSV or TSV file, "
            "name its encoding, as in --encoding cp1252 or --encoding utf-16."
        )

    def _read(self) -> Iterator[tuple[list[Any], float]]:
        if self._is_empty:
            return
        with self._bytes() as (raw, stream):
            growth = min(1 + len(self.names) // COLUMNS_PER_GROWTH, MAX_CHUNK_GROWTH)
            size, blocks, held = raw.size(), [], 0
            for block in self._blocks(stream):
                blocks.append(block)
                if (held := held + block.get_total_buffer_size()) >= growth * CHUNK_BYTES:
                    yield self._tidy(blocks), raw.tell() / size
                    blocks, held = [], 0
            if blocks:
                yield self._tidy(blocks), 1

    def _blocks(self, stream: Any) -> Iterator[Any]:
        ragged = []

        def on_ragged(row: Any) -> str:
            if not row.text.replace(self.dialect.separator, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        places = [str(place) for place in range(len(self.names))]
        reading = pa.csv.ReadOptions(
            use_threads=False,
            block_size=ROW_BYTES,
            skip_rows=self.dialect.skipped,
            column_names=places,
            encoding=self.options.encoding,
        )
        parsing = pa.csv.ParseOptions(
            delimiter=self.dialect.separator,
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
                f"Row {row.number:,} of {self.name} has {counted(row.actual_columns, 'cell')}, "
                f"not {row.expected_columns:,}: {quoted(row.text)}. Mend or remove it, or check "
                f"--separator, which is {self.separator!r}."
            ) from None

    def _tidy(self, blocks: list[Any]) -> list[Any]:
        """Without empty rows, or the repeats of the header that come of joining files."""
        if not (rows := sum(map(len, blocks))):
            return list(blocks[0].columns)
        # All the cells as one array, so that a wide file takes no more calls than a tall one.
        (batch,) = pa.Table.from_batches(blocks).combine_chunks().to_batches()
        blocks.clear()
        cells = pa.concat_arrays(batch.columns)
        del batch
        letters = (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if self.dialect.quotes and (b"\n" in letters or b"\r" in letters):
            self._check_quotes()
            if self.separator == "\t" and _spans_rows(cells):
                warnings.warn(
                    f"A quoted cell of {self.name} holds line breaks and tabs. If those are rows "
                    "of their own, pass --no-quotes.",
                    stacklevel=1,
                )
        if BYTE_ORDER_MARK.encode() in letters:  # before a quote, it hides that from Arrow
            cells = pc.replace_substring_regex(cells, r'^\x{feff}(?:"(.*)"$)?', r"\1")
        if not letters.isascii() or any(space in letters for space in b" \t\n\r"):
            cells = pc.utf8_trim_whitespace(cells)
        columns = [cells.slice(start, rows) for start in range(0, len(cells), rows)]
        kept = pc.binary_length(cells).to_numpy().reshape(-1, rows).any(axis=0)
        self.empty_rows += rows - int(kept.sum())
        if self.headed and (len(columns) > 1 or BYTE_ORDER_MARK.encode() in letters):
            kept &= ~self._headers_among(columns)
        return columns if kept.all() else filtered(columns, kept)

    def _headers_among(self, columns: list[Any]) -> Mask:
        header = pc.utf8_lower(pc.utf8_trim_whitespace(pa.array(self.dialect.header)))
        rows = np.arange(len(columns[0]))
        for column in columns:
            some = column if len(rows) == len(column) else column.take(rows)
            rows = rows[pc.is_in(pc.utf8_lower(some), header).to_numpy(zero_copy_only=False)]
            if not len(rows):
                break
        found, names = np.zeros(len(columns[0]), bool), header.to_pylist()
        texts = [pc.utf8_lower(own.take(rows)).to_pylist() for own in columns] if len(rows) else []
        for row, cells in zip(rows, zip(*texts, strict=True), strict=True):
            found[row] = list(cells) == names
            if not found[row] and sorted(cells) == sorted(names):
                raise ValueError(
                    f"{self.name} repeats its header with the columns in another order. Give the "
                    "files that were joined one by one."
                )
        return found

    def _check_quotes(self) -> None:
        """A cell of several lines may be rows that a stray quote swallowed: Arrow allows that."""
        if not self._quotes_checked:
            with self._lines() as lines:
                line = broken_quote(lines, self.dialect.separator, whole=True)
            if line is not None:
                raise ValueError(
                    f"A quote on line {line:,} of {self.name} is not closed properly. Mend it, or "
                    "pass --no-quotes if the file does not put its cells in quotes."
                )
            self._quotes_checked = True


def _spans_rows(strings: Any) -> bool:
    """Two stray quotes can pair up into a cell that breaks no rule."""
    return bool(pc.match_substring_regex(strings, r"(?s)[\r\n].*\t|\t.*[\r\n]").true_count)
