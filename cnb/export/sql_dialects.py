"""How each database spells what the query needs. All text from a model goes through here."""

import math
import string
from collections.abc import Mapping, Sequence
from fractions import Fraction

from cnb.data.parser import ColumnParser
from cnb.export.folding import SPACES

MAX_ARGUMENTS = 100  # SQLite's functions take 127, and its expressions nest 1,000 deep
NUMBER_WIDTH, STRING_NUMBERS = 24, 32
NUMERAL = "^[-+]?([0-9]{1,99}([.][0-9]{0,99})?|[.][0-9]{1,99})(e[-+]?[0-9]{1,2})?$"

Step = dict[str, str]  # expressions by the names of their columns


class Dialect:
    """DuckDB's, which the others amend."""

    title = "DuckDB"
    max_columns = max_name_bytes = math.inf
    tells_case = False  # in names
    least_name, greatest_name, char_name = "LEAST", "GREATEST", "chr"
    fence = ""  # ends a step, so that its expressions are not copied into each place that uses them

    def name(self, text: str) -> str:
        if not 0 < len(self._checked(text).encode()) <= self.max_name_bytes:
            raise ValueError(
                f"{self.title} cannot have a column or table named {text!r}: the name is "
                f"{'too long' if text else 'empty'}. Rename it, or its class, before fitting."
            )
        return '"' + text.replace('"', '""') + '"'

    def string(self, text: str) -> str:
        return "'" + self._checked(text).replace("'", "''") + "'"

    def number(self, value: float) -> str:
        """With an exponent, or it would be a decimal."""
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"

    def exact(self, value: float) -> str:
        """A number that cells are compared with."""
        return self.number(value) if math.isfinite(value) else f"CAST('{value}' AS FLOAT8)"

    def least(self, values: Sequence[str]) -> str:
        return _call(self.least_name, values)

    def greatest(self, values: Sequence[str]) -> str:
        return _call(self.greatest_name, values)

    def dot(self, factors: Sequence[float], columns: Sequence[str]) -> str:
        """The sum of products, none of which is NULL. DuckDB plans a long sum slowly."""
        numbers = ",".join(repr(float(factor)) for factor in factors)
        return f"list_dot_product([{', '.join(columns)}], CAST('[{numbers}]' AS DOUBLE[]))"

    def item(self, index: str, values: Sequence[float]) -> str:
        """`index` counts from 0."""
        return f"([{', '.join(map(self.number, values))}])[{index} + 1]"

    def trimmed(self, text: str) -> str:
        return f"trim({text}, {' || '.join(f'{self.char_name}({ord(own)})' for own in SPACES)})"

    def folded(self, text: str, letters: Mapping[str, str]) -> str:
        """With these letters replaced, ASCII in lower case, and single spaces between words."""
        # Not lower(), which depends on the locale.
        capitals = {own: own.lower() for own in string.ascii_uppercase}
        old, new = _translation(capitals | dict(letters))
        plain = f"translate({text}, {self.string(old)}, {self.string(new)})"
        return f"trim(regexp_replace({plain}, '[[:space:]]+', ' ', 'g'))"

    def numeral(self, text: str) -> str:
        """NULL unless the text is a plain one."""
        return f"CASE WHEN {text} ~ '{NUMERAL}' THEN CAST({text} AS FLOAT8) END"

    def read_number(self, cell: str, parser: ColumnParser, may_be_boolean: bool) -> str:
        """NULL if it is missing."""
        if parser.is_temporal:
            return f"epoch({cell})"
        # A product fails on text, which a cast could misread.
        number = f"{cell} * 1e0" if _is_misread(parser) else f"CAST({cell} AS DOUBLE)"
        return f"NULLIF({number}, CAST('nan' AS DOUBLE))"

    def is_unreadable(self, cell: str, number: str, parser: ColumnParser) -> str | None:
        """For a database that would not raise an error itself."""
        return None

    def _checked(self, text: str) -> str:
        if "\0" in text or text.encode("utf-8", "replace").decode() != text:
            raise ValueError(f"SQL cannot hold {text!r}. Use export_binary or export_c.")
        return text


class PostgreSQL(Dialect):
    title, max_columns, max_name_bytes, fence = "PostgreSQL", 1664, 63, "OFFSET 0"
    tells_case = True

    def string(self, text: str) -> str:
        """The same whatever standard_conforming_strings says."""
        quoted = super().string(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def number(self, value: float) -> str:
        return f"'{float(value)!r}'::float8"

    def dot(self, factors: Sequence[float], columns: Sequence[str]) -> str:
        pairs = zip(map(self.number, factors), columns, strict=True)
        return joined(" + ", [f"{factor} * {own}" for factor, own in pairs])

    def item(self, index: str, values: Sequence[float]) -> str:
        return f"('{{{','.join(repr(float(value)) for value in values)}}}'::float8[])[{index} + 1]"

    def read_number(self, cell: str, parser: ColumnParser, may_be_boolean: bool) -> str:
        if parser.is_temporal:
            return f"EXTRACT(EPOCH FROM {cell})::float8"
        number = f"{cell} * 1::float8" if _is_misread(parser) else f"{cell}::float8"
        if may_be_boolean and not _is_misread(parser):  # which has no cast to a float
            text = f"{cell}::text"
            number = f"CASE {text} WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {text}::float8 END"
        return f"NULLIF({number}, 'nan')"


class SQLite(Dialect):
    title, max_columns, fence = "SQLite", 2000, "LIMIT -1 OFFSET 0"
    least_name, greatest_name, char_name = "min", "max", "char"

    def exact(self, value: float) -> str:
        """SQLite may read a decimal fraction one bit wrong, but whole numbers it reads exactly."""
        if not math.isfinite(value):
            return "9e999" if value > 0 else "-9e999"
        top, bottom = Fraction(repr(float(value))).as_integer_ratio()
        if max(abs(top), bottom) < 2**53:
            return f"{top}.0" if bottom == 1 else f"({top}.0 / {bottom})"
        fraction, exponent = math.frexp(value)
        return f"({int(fraction * 2**53)} / {2**53}.0 * 2 * pow(2, {exponent - 1}))"

    def dot(self, factors: Sequence[float], columns: Sequence[str]) -> str:
        """SQLite compares each bare constant with all before it, which takes minutes for many."""
        pairs = zip(map(self.number, factors), columns, strict=True)
        return joined(" + ", [f"ifnull({factor}, {own}) * {own}" for factor, own in pairs])

    def item(self, index: str, values: Sequence[float]) -> str:
        """SQLite has no arrays, so the numbers are cut from strings, which are kept short."""
        cells = [repr(float(value)).ljust(NUMBER_WIDTH) for value in values]
        starts = range(0, len(cells), STRING_NUMBERS)
        strings = [f"'{''.join(cells[at : at + STRING_NUMBERS])}'" for at in starts]
        string = search(index, [str(at - 1) for at in starts[1:]], strings)
        place = f"{index} % {STRING_NUMBERS} * {NUMBER_WIDTH} + 1"
        return f"CAST(substr({string}, {place}, {NUMBER_WIDTH}) AS REAL)"

    def folded(self, text: str, letters: Mapping[str, str]) -> str:
        # SQLite has no translate(), so a text that is not ASCII is gone through letter by letter.
        old, new = map(self.string, _translation(letters))
        letter = f"substr({text}, i, 1)"
        place = f"nullif(instr({old}, {letter}), 0)"
        translated = (
            f"(WITH RECURSIVE so_far(i, plain) AS (SELECT 1, '' UNION ALL SELECT i + 1, plain || "
            f"ifnull(substr({new}, {place}, 1), {letter}) FROM so_far WHERE i <= length({text})) "
            f"SELECT plain FROM so_far WHERE i > length({text}))"
        )
        text = f"CASE WHEN {text} GLOB '*[^ -~]*' THEN {translated} ELSE {text} END"
        for space in SPACES[1:]:
            text = f"replace({text}, char({ord(space)}), ' ')"
        # Each space becomes an opening and a closing mark, and those that meet cancel.
        marked = f"replace(replace({text}, ' ', char(1, 2)), char(2, 1), '')"
        return f"lower(trim(replace({marked}, char(1, 2), ' ')))"

    def numeral(self, text: str) -> str:
        return f"CASE WHEN {text} = CAST({text} AS NUMERIC) THEN CAST({text} AS REAL) END"

    def read_number(self, cell: str, parser: ColumnParser, may_be_boolean: bool) -> str:
        if parser.is_temporal and parser.value_type != "duration":
            whole = f"strftime('%s', {cell})" + " % 86400" * (parser.value_type == "time")
            seconds = f"{whole} + (strftime('%f', {cell}) - strftime('%S', {cell}))"
            # strftime takes a numeral, such as 2024, for a Julian day.
            shape = "*:*" if parser.value_type == "time" else "????-*"
            seconds = f"CASE WHEN {cell} GLOB '{shape}' THEN {seconds} END"
            return f"CASE typeof({cell}) WHEN 'text' THEN {seconds} ELSE {cell} END"
        is_number = f"{cell} = CAST({cell} AS NUMERIC)"
        if _is_misread(parser):
            is_number = f"typeof({cell}) IN ('integer', 'real')"
        truth = f" WHEN lower({cell}) IN ('true', 'false') THEN lower({cell}) = 'true'"
        return f"CASE WHEN {is_number} THEN CAST({cell} AS REAL){truth * may_be_boolean} END"

    def is_unreadable(self, cell: str, number: str, parser: ColumnParser) -> str:
        markers = ", ".join(self.string(own.lower()) for own in ("", *parser.missing_markers))
        is_text = f"typeof({cell}) IN ('text', 'blob') AND lower(trim({cell})) NOT IN ({markers})"
        return f"({is_text} AND {number} IS NULL)"


DIALECTS = {"duckdb": Dialect(), "sqlite": SQLite(), "postgresql": PostgreSQL()}


def search(x: str, edges: Sequence[str], results: Sequence[str]) -> str:
    """The result for the first edge that x is not above, or else the last, by a few comparisons."""
    if len(set(results)) == 1:
        return results[0]
    step = -(-len(results) // 8)  # halving would nest too deep for SQLite's parser
    *cases, last = (
        search(x, edges[at : at + step - 1], results[at : at + step])
        for at in range(0, len(results), step)
    )
    tests = (
        f"WHEN {x} <= {e} THEN {own}"
        for e, own in zip(edges[step - 1 :: step], cases, strict=False)
    )
    return f"CASE {' '.join(tests)} ELSE {last} END"


def switch(x: str, keys: Sequence[str], results: Sequence[str], otherwise: str) -> str:
    pairs = zip(keys, results, strict=True)
    cases = " ".join(f"WHEN {key} THEN {own}" for key, own in pairs if own != otherwise)
    return f"CASE {x} {cases} ELSE {otherwise} END" if cases else otherwise


def joined(operator: str, values: Sequence[str]) -> str:
    """In brackets where there are many, since databases limit an expression's depth."""
    while len(values) > MAX_ARGUMENTS:
        values = [f"({operator.join(own)})" for own in _batches(values)]
    return operator.join(values)


def _translation(letters: Mapping[str, str]) -> tuple[str, str]:
    """The arguments of translate(), which drops the letters that lie past the end of the second."""
    old = sorted(letters, key=lambda letter: not letters[letter])
    return "".join(old), "".join(letters[letter] for letter in old)


def _call(function: str, values: Sequence[str]) -> str:
    while len(values) > 1:
        values = [
            f"{function}({', '.join(own)})" if own[1:] else own[0] for own in _batches(values)
        ]
    return values[0]


def _batches(values: Sequence[str]) -> list[Sequence[str]]:
    return [values[at : at + MAX_ARGUMENTS] for at in range(0, len(values), MAX_ARGUMENTS)]


def _is_misread(parser: ColumnParser) -> bool:
    """Whether a database would take this column's text, such as 1.500, for another number."""
    return parser.decimal != "." or parser.grouping == "."
