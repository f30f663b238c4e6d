from typing import Self, final

from cnb._core.word_tables import WordTable
from cnb.arrays import Floats

@final
class HeldOutWords:
    def __new__(cls, table: WordTable, texts: Floats, unit: float, step: int) -> Self: ...
    @property
    def share(self) -> float: ...
    def fit(self, alpha: float, power: float, denominators: Floats) -> tuple[float, Floats]: ...
