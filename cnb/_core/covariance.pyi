from cnb._core.dense_view import Matrix
from cnb.arrays import Codes, Floats

def add_products(
    knots: Floats,
    slopes: Floats,
    matrix: Matrix,
    labels: Codes,
    weights: Floats | None,
    sums: Floats,
) -> None: ...
def whiten(covariances: Floats, ridges: Floats) -> tuple[Floats, Floats, Floats]: ...
