from typing import final

from cnb._core.csr_view import Csr
from cnb._core.dense_view import Matrix
from cnb._core.terms import Tables
from cnb.arrays import Array, Floats

OUTPUTS: dict[str, int]

@final
class Scorer(Tables):
    @property
    def float32_terms(self) -> Array | None: ...
    def allocate(self, rows: int, output: int) -> Array: ...
    def score(
        self, matrix: Matrix | Csr, output: int, out: Array, extra: Floats | None = None
    ) -> bool: ...
    def score_small(self, array: object, output: int) -> Array | None: ...
