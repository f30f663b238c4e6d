"""Finds the keys of string categories in ONNX, which can match text but not trim or fold it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from cnb.export.columns import utf8
from cnb.export.folding import Folding
from cnb.export.onnx_graph import DOUBLE, INT64, Graph

# A cell's code is its key plus FIRST_KEY, or else one of these.
UNSEEN, GAP, FIRST_KEY = 0, 1, 2
GAPS = "", "None", "nan", "<NA>"  # ONNX Runtime takes the str() of a cell that is no string
SPACE, MARGIN = r"[\s\v\pZ]+", r"[\s\v\pZ\p{Cf}]*"
MAX_PATTERN = 2**14  # characters; a far longer one is past what RE2 compiles


def read_keys(add: Graph, strings: str, folding: Folding) -> str:
    """From a column of strings. Only those that are not spelt exactly meet the patterns."""
    gaps = {text: math.nan for text in GAPS if folding.categories.find(text) is None}
    exact, flat = gaps | folding.exact, add("Reshape", strings, [-1])
    codes = add(
        "LabelEncoder",
        flat,
        domain="ai.onnx.ml",
        keys_strings=list(map(utf8, exact)),
        values_int64s=list(map(_code, exact.values())),
        default_int64=UNSEEN,
    )
    is_left = add("Equal", codes, UNSEEN)
    left = add("Compress", flat, is_left, axis=0)
    trimmed = {"".join(map(_escaped, text)): key for text, key in folding.unfolded().items()}
    first, second = _match(add, left, trimmed, r"[\s\v]*"), _match(add, left, _patterns(folding))
    found = add(
        "Concat", [UNSEEN], add("Where", add("Equal", first, UNSEEN), second, first), axis=0
    )
    places = add("CumSum", add("Cast", is_left, to=INT64), 0)
    codes = add("Unsqueeze", add("Where", is_left, add("Gather", found, places), codes), [1])
    keys = add("Cast", add("Sub", codes, FIRST_KEY), to=DOUBLE)
    return add("Where", add("Equal", codes, GAP), math.nan, keys)


def _code(key: float) -> int:
    return GAP if math.isnan(key) else int(key) + FIRST_KEY


def _match(add: Graph, strings: str, keys: Mapping[str, float], margin: str = MARGIN) -> str:
    """Each string's code. An expression tells one bit of the number of the pattern that fits."""
    by_code = defaultdict(list)
    for pattern, key in keys.items():
        by_code[_code(key)].append(pattern)
    total = add("Expand", UNSEEN, add("Shape", strings))
    for batch in _batches({code: "|".join(own) for code, own in by_code.items()}):
        numbers: str | int = 0
        for bit in (2**power for power in range(len(batch).bit_length())):
            choices = "|".join(own for n, own in enumerate(batch.values(), 1) if n & bit)
            fits = add("RegexFullMatch", strings, pattern=utf8(f"{margin}(?:{choices}){margin}"))
            numbers = add("Add", add("Mul", add("Cast", fits, to=INT64), bit), numbers)
        total = add("Add", total, add("Gather", [UNSEEN, *batch], numbers))
    return total


def _batches(patterns: Mapping[int, str]) -> Iterator[dict[int, str]]:
    batch: dict[int, str] = {}
    size = 0
    for code, pattern in patterns.items():
        if len(pattern) > MAX_PATTERN:
            continue  # a category of thousands of letters is found only as it is spelt
        if (size := size + len(pattern)) > MAX_PATTERN:
            yield batch
            batch, size = {}, len(pattern)
        batch[code] = pattern
    if batch:
        yield batch


def _patterns(folding: Folding) -> dict[str, float]:
    """For the texts that fold to a category. No text fits those of two."""
    variants: dict[str, str] = defaultdict(str)
    for letter, plain in folding.letters.items():
        variants[plain] += letter

    def spelt(text: str) -> str:
        return "".join(SPACE if own == " " else choices(own) for own in text)

    def choices(letter: str) -> str:
        others = variants[letter] + letter.upper() * ("a" <= letter <= "z")
        return f"[{_escaped(letter)}{others}]" if others else _escaped(letter)

    def numeral(number: float) -> str:
        whole, fraction = np.format_float_positional(abs(number)).split(".")
        sign, zeros = spelt("-") if number < 0 else spelt("+") + "?", spelt("0") + "*"
        digits = spelt(whole if number == 0 else whole.lstrip("0"))
        return f"{sign}{zeros}{digits}(?:{spelt('.' + fraction)}{zeros}){'' if fraction else '?'}"

    patterns = {spelt(text): key for text, key in folding.folded.items()}
    return patterns | {numeral(number): key for number, key in folding.numbers.items()}


def _escaped(letter: str) -> str:
    is_plain = letter.isalnum() or (not letter.isascii() and letter.isprintable())
    return letter if is_plain else f"\\x{{{ord(letter):x}}}"
