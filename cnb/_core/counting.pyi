from cnb._core.axes import Axes
from cnb._core.cells import Matrix
from cnb.arrays import Codes, Floats

def add_moments(matrix: Matrix, labels: Codes, weights: Floats | None, moments: Floats) -> bool: ...
def merge_moments(moments: Floats, more: Floats) -> None: ...
def add_totals(
    matrix: Matrix,
    labels: Codes,
    weights: Floats | None,
    totals: Floats,
    allowed: tuple[float, float, float],
) -> bool: ...
def add_tallies(
    matrix: Matrix,
    labels: Codes,
    weights: Floats | None,
    tallies: Floats,
    axes: Axes,
    first_axis: int,
) -> bool: ...
def add_codes(codes: Codes, labels: Codes, weights: Floats | None, tallies: Floats) -> None: ...
def class_weights(labels: Codes, weights: Floats | None, classes: int) -> Floats: ...
