from typing import final

from cnb.arrays import Array

@final
class Matrix:
    def __new__(cls, source: Array | list[Array]) -> Matrix: ...
    def window(self, start: int, stop: int, first: int, last: int) -> Matrix: ...
