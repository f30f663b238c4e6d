from cnb._core.csr_view import Csr
from cnb.arrays import Codes, Floats, Indices

def rows_by_class(labels: Codes, classes: int) -> tuple[Codes, Indices]: ...
def add_totals(
    matrix: Csr,
    rows: Codes,
    labels: Codes,
    weights: Floats | None,
    totals: Floats,
    allowed: tuple[float, float, float],
) -> bool: ...
def add_moments(
    matrix: Csr, rows: Codes, labels: Codes, weights: Floats | None, moments: Floats
) -> bool: ...
