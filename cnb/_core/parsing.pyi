from typing import Self, final

from cnb._core.arrow import ArrowData
from cnb.arrays import Array, Floats

TYPE_CODES: dict[str, int]
MISSING: int
REFUSED: int
AMBIGUOUS: int
POINT: int
COMMA: int
GROUPED: int
DAY_FIRST: int
MONTH_FIRST: int
UNIT: int
CODE: int
NOT_STRING: int

@final
class CellFormat:
    def __new__(
        cls,
        value_type: str,
        markers: tuple[str, ...] = (),
        decimal: str = ".",
        grouping: str = "",
        unit: str = "",
        date_order: str = "",
    ) -> Self: ...
    def read(self, cell: str) -> tuple[float, int]: ...
    def read_objects(self, objects: Array) -> tuple[Floats, Array]: ...
    def read_arrow(self, data: ArrowData, start: int, stop: int) -> tuple[Floats, Array]: ...

def unit_of(text: str) -> tuple[str, bool] | None: ...
