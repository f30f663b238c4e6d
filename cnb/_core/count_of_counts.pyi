from typing import Self, final

from cnb._core.word_tables import WordTable
from cnb.arrays import Floats

@final
class CountOfCounts:
    def __new__(cls, table: WordTable, with_overall: bool) -> Self: ...
    def absent(self, smoothing: object, sizes: Floats) -> Floats: ...
