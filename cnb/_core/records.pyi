from collections.abc import Hashable
from typing import Any

from cnb.arrays import Floats

class RecordReader:
    def __init__(self, columns: list[tuple[int, Hashable, Any]], n_features: int) -> None: ...
    def read(self, record: dict[Any, Any]) -> Floats | None: ...
