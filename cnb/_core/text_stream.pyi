from collections.abc import Sequence
from typing import Any, Self, final

from cnb._core.word_tables import WordTable
from cnb.arrays import Floats

RIVALS: int

@final
class Stream:
    def __new__(
        cls,
        progress: Any,
        correction: WordTable | None,
        calibration: Any,
        smoothings: Sequence[Any],
    ) -> Self: ...

def revise(
    home: dict[str, Any],
    state: object,
    counts: Any,
    change: WordTable,
    rows: Any,
    forgetting: bool,
    stream: Stream | None,
    absent: Floats | None,
) -> bool: ...
