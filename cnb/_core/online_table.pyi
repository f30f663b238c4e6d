from collections.abc import Callable
from typing import Any

from cnb.arrays import Array

class OnlineTable:
    def __init__(
        self,
        scorer: Any,
        classes: Array,
        declared: bool,
        room: int,
        learn_all: Callable[[list[dict[Any, Any]], Array], Any],
        make_scoring: Callable[[], Any],
    ) -> None: ...
    def learn(self, X: Any, y: Any, classes: Any) -> bool: ...
    def score(self, X: Any, output: int) -> Array | None: ...
    def close(self) -> Any: ...
