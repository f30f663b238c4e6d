from collections.abc import Sequence
from typing import Any, Self

from cnb.arrays import Floats

KINDS: dict[str, int]

class Padded:
    def is_finite(self) -> bool: ...

class Tables:
    def __new__(
        cls, n_features: int, groups: Sequence[Any], bias: Floats, log_prior: Floats, cutoff: float
    ) -> Self: ...
    @property
    def additive(self) -> bool: ...
