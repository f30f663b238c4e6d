from typing import Any, Self, final

from cnb._core.text_likelihood import TextScorer
from cnb._core.text_stream import Stream
from cnb._core.tokens import Rules
from cnb.arrays import Array, Floats

@final
class OnlineText:
    def __new__(
        cls,
        state: Any,
        rules: Rules,
        scorer: TextScorer,
        stream: Stream | None,
        due: float,
        log_prior: Floats | None,
    ) -> Self: ...
    def begin(self, home: dict[str, Any]) -> bool: ...
    def close(self) -> Any: ...
    def learn(self, X: object, y: object, classes: object) -> bool: ...
    def score(self, X: object, output: int) -> Array | None: ...
