from typing import Any

from cnb._core.csr_view import Csr
from cnb.arrays import Codes, Floats, Indices

def count(
    matrix: Csr,
    rows: Codes,
    class_starts: Indices,
    weights: Floats | None,
    allowed: tuple[float, float, float],
) -> tuple[Codes, Codes, Floats] | None: ...
def combine(
    own: tuple[Codes, Codes, Floats], other: tuple[Codes, Codes, Floats], subtracting: bool
) -> tuple[Codes, Codes, Floats]: ...
def score(matrix: Csr, terms: Any, starts: Indices, out: Floats) -> bool: ...
