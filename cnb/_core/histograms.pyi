from cnb._core.axes import Axes
from cnb._core.dense_view import Matrix
from cnb.arrays import Codes, Floats

def add_histograms(
    matrix: Matrix,
    labels: Codes,
    weights: Floats | None,
    tallies: Floats,
    axes: Axes,
    first_axis: int,
) -> bool: ...
def add_codes(codes: Codes, labels: Codes, weights: Floats | None, tallies: Floats) -> None: ...
