from typing import Any

from cnb._core.word_tables import WordTable
from cnb.arrays import Codes, Floats, Indices

VARIANTS: dict[str, int]

def held_out(
    table: WordTable,
    smoothing: Any,
    sizes: Floats,
    n_words: float,
    ids: Codes,
    starts: Indices,
    entries: Codes,
    labels: Codes,
    weights: Floats,
    group_ends: Indices,
    places: Indices,
    out: Floats,
) -> Floats: ...
