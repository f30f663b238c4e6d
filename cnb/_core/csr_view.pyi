from typing import final

from cnb.arrays import Array

@final
class Csr:
    def __new__(cls, starts: Array, indices: Array, values: Array, columns: int) -> Csr: ...
    def has_repeats(self) -> bool: ...
