from collections.abc import Callable
from typing import Any

from cnb._core.likelihood import Scorer
from cnb._core.online_counts import OnlineCounts
from cnb.arrays import Array, Codes, Floats

MAX_ROWS: int
MAX_CELLS: int

class OnlineModel:
    def __init__(
        self,
        counts: OnlineCounts,
        classes: Array,
        class_count: Floats,
        declared: bool,
        fits_prior: bool,
        make_scorer: Callable[[], Scorer],
        encode_labels: Callable[[Any], tuple[Array, Codes]],
        state: Any,
    ) -> None: ...
    def learn(self, X: Any, y: Any, classes: Any) -> bool: ...
    def score(self, X: Any, output: int) -> Array | None: ...
    def close(self) -> Any: ...

def is_vector(y: Any) -> bool: ...
