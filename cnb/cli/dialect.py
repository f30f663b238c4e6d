"""Where the table lies in a text file: its separator, its header, and its columns' names."""

import csv
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from cnb.cli.terminal import listed, quoted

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


def folded(text: str) -> str:
    """What spellings share if they differ only in case, spacing, width or the form of accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def sniff_dialect(
    lines: Sequence[str], separators: str, quotes: bool, headed: bool, expected: Collection[str]
) -> TextDialect:
    """From a file's first lines. The header is the row that has most of the `expected` names."""
    names = set(map(folded, expected))
    found = [_tried(lines, mark, quotes, headed, names) for mark in separators]
    return max(found, key=lambda one: one[0])[1]


def _tried(
    lines: Sequence[str], separator: str, quotes: bool, headed: bool, names: set[str]
) -> tuple[tuple[int, float], TextDialect]:
    """The dialect under one separator, and how well it fits."""
    # Tab-separated text is often written with no quoting, and its messages begin with quotes.
    if quotes and separator == "\t":
        quotes = broken_quote(lines, separator, whole=False) is None
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, quoting=quoting)
    rows = [(row, reader.line_num) for row in reader if _filled(row)]
    if not rows:
        return (0, -1), TextDialect(separator, quotes, [], 0, 0)
    width = Counter(len(row) for row, _ in rows).most_common(1)[0][0]

    def fitness(at: int) -> tuple[int, bool, bool]:
        row = rows[at][0]
        is_title = _filled(row) == 1 and width > 1
        named = len(names.intersection(map(folded, row))) if at == 0 or not is_title else 0
        return named, not is_title, len(row) == width

    at = max(range(min(len(rows), TITLE_ROWS)), key=fitness) if headed else 0
    header, skipped = rows[at] if headed else ([""] * width, 0)
    share = sum(len(row) == len(header) for row, _ in rows[at:]) / len(rows[at:])
    if len(header) == 1:
        separator, share = NO_SEPARATOR, 0.5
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


def column_names(header: Sequence[str]) -> list[str]:
    """A column with no name is called by its place: column1, column2 and so on."""
    return [name.strip() or f"column{place}" for place, name in enumerate(header, 1)]


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The places of the columns with this name or, if there are none, with a spelling of it."""
    if name in names:
        return [place for place, own in enumerate(names) if own == name]
    return [place for place, own in enumerate(names) if folded(own) == folded(name)]


def find_column(name: str, names: Sequence[str], headed: bool) -> int:
    found = matches(name, names)
    if not found and not headed:
        place = {"first": "1", "last": len(names)}.get(name, name)
        found = matches(f"column{place}", names)
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"The file has {len(found)} columns named {quoted(name)}. Rename them.")
    if not headed:
        raise ValueError(
            f"There is no column {quoted(name)}. With --no-header, the columns are 1 to "
            f"{len(names)}, or first and last."
        )
    fix = "If that row is data, pass --no-header"
    if len(names) == 1:
        fix += "; if it is several columns, name their --separator"
    raise ValueError(f"There is no column {quoted(name)} among {listed(names)}. {fix}.")


def find_columns(given: Sequence[str], names: Sequence[str], headed: bool) -> list[int]:
    """Each of `given` is a name, or several with commas between them."""
    parts = [part for own in given for part in ([own] if matches(own, names) else own.split(","))]
    return list(dict.fromkeys(find_column(part, names, headed) for part in parts))
