from collections.abc import Sequence
from typing import Any

from cnb.arrays import Array, Codes, Floats, Indices

VARIANTS: dict[str, int]

def absent_terms(
    settings: Any, sizes: Floats, count_of_counts: Sequence[tuple[Array, Floats]]
) -> Floats: ...
def held_out(
    settings: Any,
    sizes: Floats,
    words: float,
    absent: Floats,
    counts: Floats,
    starts: Indices,
    entries: Codes,
    taken: Floats,
) -> tuple[Floats, Floats]: ...
