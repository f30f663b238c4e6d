"""Finds a category in another spelling, for a target that has no Unicode tables."""

import itertools
import math
import string
import unicodedata
from collections.abc import Iterable
from functools import cache

from cnb.data.categories import category_key, fold
from cnb.export.columns import Spellings
from cnb.model.scoring_model import ScoringModel

SPACES = " \t\n\r\v\f"
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# What keyboards and files put in place of other characters: the alphabets up to Arabic, more Latin
# and Greek, spaces and invisible marks, and the forms of full and half width.
TYPED = [(0x80, 0x6FF), (0x1E00, 0x206F), (0x3000, 0x3000), (0xFE0F, 0xFE0F), (0xFEFF, 0xFFEF)]


class Folding:
    """A cell is looked for in `exact`, as it is and trimmed; then, as `plain` makes it, in `folded`
    and `numbers`. The key of a missing cell is NaN.

    `letters` has what each character outside ASCII stands for: one other, or none.
    """

    def __init__(self, model: ScoringModel, column: int) -> None:
        spellings, self.categories = Spellings(model, column), model.categories[column]
        self.exact = spellings.markers | {str(value): key for value, key in spellings.names[::-1]}
        self.numbers = {n: key for n, key in spellings.numbers.items() if abs(n) < 2**53}
        texts = spellings.folded | {
            value: key
            for value, key in spellings.names
            if isinstance(value, str) and self.categories.by_key[category_key(value)] is not None
        }
        forms = {form: key for text, key in texts.items() for form in self._forms(text)}
        self.letters = _letters("".join([*forms, "0123456789+-." * bool(self.numbers)]))
        self._table = str.maketrans(self.letters) | ASCII_LOWER
        self.folded = {self.plain(form): key for form, key in forms.items()}

    def plain(self, text: str) -> str:
        return " ".join(text.translate(self._table).split())

    def unfolded(self) -> dict[str, float]:
        """Those of `exact` that `folded` and `numbers` would miss, once spaces are around them."""
        return {
            text: key
            for text, key in self.exact.items()
            if text == text.strip(SPACES)
            and (math.isnan(key) or key != self.folded.get(self.plain(text), self._number(text)))
        }

    def _number(self, text: str) -> float | None:
        shared = category_key(text)
        return None if isinstance(shared, bool) else self.numbers.get(shared)

    def _forms(self, text: str) -> list[str]:
        """Those that differ by more than one character for another."""
        if self._number(text) is not None:
            return []
        folded = fold(text)
        forms = [text, folded, folded.replace("ss", "ß")]
        return forms + [unicodedata.normalize("NFD", form) for form in forms]


def _letters(text: str) -> dict[str, str]:
    own = _foldings({*text, *text.upper(), *text.lower()})
    wanted = {"", " ", *text.translate(ASCII_LOWER), *own.values()}
    return {letter: plain for letter, plain in sorted((_typed() | own).items()) if plain in wanted}


@cache
def _typed() -> dict[str, str]:
    return _foldings(map(chr, itertools.chain(*(range(a, b + 1) for a, b in TYPED))))


def _foldings(letters: Iterable[str]) -> dict[str, str]:
    found = {letter: " " if letter.isspace() else fold(letter) for letter in letters}
    return {a: b for a, b in found.items() if not a.isascii() and a != b and len(b) <= 1}
