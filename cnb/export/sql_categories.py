"""Finds the keys of string categories in SQL. Only a cell that is not spelt exactly is folded.

Column xJ holds the text, kJ its key so far, fJ the folded text and nJ the number that it spells.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cnb.export.folding import Folding
from cnb.export.sql_dialects import Dialect, Step, switch

UNSEEN = "-1"


class CategorySteps:
    def __init__(self, words: Mapping[int, Folding], dialect: Dialect) -> None:
        self.words, self.sql = words, dialect

    def steps(self) -> Iterator[tuple[str, Step]]:
        """Each is a step of its own, or a database would repeat it for every comparison."""
        if not self.words:
            return
        exact: Step = {}
        folded: Step = {}
        numerals: Step = {}
        for j, own in self.words.items():
            x, k, f = f"x{j}", f"k{j}", f"f{j}"
            found = _keys(x, own.exact, self.sql.string, UNSEEN)
            exact |= {x: x, k: f"CASE WHEN {x} IS NOT NULL THEN {found} END"}
            plain = self.sql.folded(x, own.letters)
            folded |= {x: self.sql.trimmed(x), k: k}
            folded[f] = f"CASE {k} WHEN {UNSEEN} THEN {plain} END"
            numerals |= {x: x, k: k, f: f} | ({f"n{j}": self.sql.numeral(f)} if own.numbers else {})
        yield from {"exact": exact, "folded": folded, "numerals": numerals}.items()

    def key(self, j: int) -> str:
        own, sql = self.words[j], self.sql
        found = _keys(f"n{j}", own.numbers, sql.exact, UNSEEN)
        found = _keys(f"f{j}", own.folded, sql.string, found)
        found = _keys(f"x{j}", own.unfolded(), sql.string, found)
        return f"CASE k{j} WHEN {UNSEEN} THEN {found} ELSE k{j} END"


def _keys(cell: str, keys: Mapping[Any, float], spell: Callable[[Any], str], otherwise: str) -> str:
    results = ["NULL" if math.isnan(key) else f"{key:.0f}" for key in keys.values()]
    return switch(cell, list(map(spell, keys)), results, otherwise)
