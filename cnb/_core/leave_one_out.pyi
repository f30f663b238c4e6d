from typing import Any, final

from cnb._core.csr_view import Csr
from cnb._core.dense_view import Matrix
from cnb.arrays import Array, Codes, Floats

@final
class Counts:
    def __new__(cls, smoothed: Floats) -> Counts: ...
    def own_losses(
        self,
        matrix: Matrix | Csr,
        labels: Codes,
        weights: Floats | None,
        losses: Floats,
        lengths: Floats,
        inexact: Array,
    ) -> None: ...
    def correct_others(
        self,
        matrix: Matrix | Csr,
        labels: Codes,
        weights: Floats | None,
        joint: Floats,
        inexact: Array,
    ) -> None: ...

@final
class Gaussians:
    def __new__(cls, moments: Floats, share: float, fit: Any) -> Gaussians: ...
    def correct(
        self,
        matrix: Matrix | Csr,
        labels: Codes,
        weights: Floats | None,
        joint: Floats,
        inexact: Array,
    ) -> None: ...

def mark_unsettled(joint: Floats, least_lead: float, marks: Array) -> None: ...
