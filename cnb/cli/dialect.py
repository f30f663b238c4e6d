"""Where the table lies in a text file: its separator and its header."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from cnb._core.parsing import unit_of
from cnb.data.categories import fold

SEPARATORS = "\t;|,"  # of two that fit, the one that is rarer inside cells
NO_SEPARATOR = "\x1f"
TITLE_ROWS = 30


class TextDialect(NamedTuple):
    """`skipped` lines come before the data, and `titles` of its rows lie above the header."""

    separator: str
    quotes: bool
    header: list[str]
    skipped: int
    titles: int


def sniff_dialect(
    lines: Sequence[str], separators: str, quotes: bool, headed: bool, expected: Collection[str]
) -> TextDialect:
    """From a file's first lines. The header is the row that has most of the `expected` names."""
    names = set(map(fold, expected))
    found = [_tried(lines, mark, quotes, headed, names) for mark in separators]
    if len(found) > 1 and found[-1][1].separator == " " and not _could_be_spaced(*found[-1], lines):
        found.pop()
    return max(found, key=lambda one: one[0])[1]


def split_rows(lines: Iterable[str], separator: str, quoting: Any) -> Any:
    """A space stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=separator == " "
    )


def _could_be_spaced(fit: tuple[int, float], dialect: TextDialect, lines: Sequence[str]) -> bool:
    """Sentences have spaces too. So the header must have expected names, or the rows numbers."""
    rows = (line.split() for line in lines[dialect.skipped :][:TITLE_ROWS] if line.strip())
    return fit[0] > 0 or all(any(unit_of(cell) == ("", False) for cell in row) for row in rows)


def _tried(
    lines: Sequence[str], separator: str, quotes: bool, headed: bool, names: set[str]
) -> tuple[tuple[int, float], TextDialect]:
    """The dialect under one separator, and how well it fits."""
    # Tab-separated text is often written with no quoting, and its messages begin with quotes.
    if quotes and separator == "\t":
        quotes = broken_quote(lines, separator, whole=False) is None
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = split_rows(lines, separator, quoting)
    rows = [(row, reader.line_num) for row in reader if _filled(row)]
    if not rows:
        return (0, -1), TextDialect(separator, quotes, [], 0, 0)
    width = Counter(len(row) for row, _ in rows).most_common(1)[0][0]

    def fitness(at: int) -> tuple[int, bool, bool]:
        row = rows[at][0]
        is_title = _filled(row) == 1 and width > 1
        named = len(names.intersection(map(fold, row))) if at == 0 or not is_title else 0
        return named, not is_title, len(row) == width

    at = max(range(min(len(rows), TITLE_ROWS)), key=fitness) if headed else 0
    header, skipped = rows[at] if headed else ([""] * width, 0)
    share = sum(len(row) == len(header) for row, _ in rows[at:]) / len(rows[at:])
    if len(header) == 1:
        separator, share = NO_SEPARATOR, 0.5
    if separator == " " and share <= 0.5:
        return (0, -1), TextDialect(separator, quotes, header, skipped, at)
    fit = fitness(at)[0] if headed else 0, share
    return fit, TextDialect(separator, quotes, header, skipped, at)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def broken_quote(lines: Iterable[str], separator: str, whole: bool) -> int | None:
    """The first line of a row whose quotes do not close properly, so that it may swallow others."""
    reader, line = csv.reader(lines, delimiter=separator, strict=True), 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error as error:
        if whole or "end of data" not in str(error):
            return line + 1
    return None
