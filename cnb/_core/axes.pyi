from collections.abc import Sequence
from typing import final

from cnb.arrays import Floats, Indices

@final
class Axes:
    def __new__(
        cls, keys: Floats, starts: Indices, binned_columns: bool | Sequence[bool]
    ) -> Axes: ...
    @property
    def count(self) -> int: ...
    @property
    def slots(self) -> int: ...
    @property
    def known(self) -> Indices: ...
    @property
    def missing(self) -> Indices: ...
