from collections.abc import Sequence

from cnb._core.axes import Axes
from cnb._core.dense_view import Matrix
from cnb.arrays import Array, Codes, Floats

def log_ratios(
    counts: Floats,
    sizes: Sequence[int],
    n_bins: Sequence[int],
    smoothness: tuple[float, float],
    leading: float,
    last: float,
) -> Floats: ...

class CellCounter:
    def __new__(
        cls, axes: Axes, columns: Codes, levels: Array, members: Codes, sizes: Codes
    ) -> CellCounter: ...
    def add(
        self, matrix: Matrix, labels: Codes, weights: Floats | None, counts: Floats
    ) -> None: ...
