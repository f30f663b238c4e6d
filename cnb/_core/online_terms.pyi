from collections.abc import Sequence
from typing import Any

from cnb.arrays import Floats, Indices

class Levels:
    def __init__(
        self, column: int, size: int, keys: Floats, counted: Indices, scored: Indices
    ) -> None: ...

class OnlineTerm: ...

class OnlineCurve(OnlineTerm):
    def __init__(
        self,
        axes: Sequence[Levels],
        counts: Floats,
        weight: float,
        smoother: tuple[Any, ...],
        ends: bool,
        least_share: float,
        /,
    ) -> None: ...

class OnlineJoint(OnlineTerm):
    def __init__(
        self,
        axes: Sequence[Levels],
        counts: Floats,
        weight: float,
        n_bins: Sequence[int],
        smoothness: tuple[float, float],
        leading: float,
        last: float,
        /,
    ) -> None: ...
