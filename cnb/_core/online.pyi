from collections.abc import Callable
from typing import Any

from cnb._core.axes import Axes
from cnb._core.likelihood import Scorer
from cnb.arrays import Array, Floats, Indices

MAX_ROWS: int
LARGEST: float

class OnlineCounts: ...

class OnlineMoments(OnlineCounts):
    def __init__(self, moments: Floats, share: float) -> None: ...

class OnlineOccurrences(OnlineCounts):
    def __init__(self, totals: Floats, alpha: Floats, complement: bool) -> None: ...

class OnlineEvents(OnlineCounts):
    def __init__(self, totals: Floats, alpha: Floats) -> None: ...

class OnlineBits(OnlineCounts):
    def __init__(self, totals: Floats, pseudo: Floats, binarize: float) -> None: ...

class OnlineCategories(OnlineCounts):
    def __init__(self, counts: Floats, starts: Indices, pseudo: Floats, axes: Axes) -> None: ...

class OnlineModel:
    def __init__(
        self,
        counts: OnlineCounts,
        classes: Array,
        class_count: Floats,
        declared: bool,
        fits_prior: bool,
        make_scorer: Callable[[], Scorer],
        state: Any,
    ) -> None: ...
    def learn(self, X: Any, y: Any, classes: Any) -> bool: ...
    def score(self, X: Any, output: int) -> Array | None: ...
    def close(self) -> Any: ...
