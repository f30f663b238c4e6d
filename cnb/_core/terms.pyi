from collections.abc import Sequence
from typing import Any, Self

from cnb.arrays import Floats

KINDS: dict[str, int]

class Tables:
    def __new__(
        cls, columns: int, terms: Sequence[Any], bias: Floats, log_prior: Floats, cutoff: float
    ) -> Self: ...
    @property
    def classes(self) -> int: ...
    @property
    def additive(self) -> bool: ...
