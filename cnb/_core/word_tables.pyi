from typing import Any, Self, final

from cnb._core.tokens import Vocabulary
from cnb.arrays import Floats

@final
class WordTable:
    def __new__(cls, vocabulary: Vocabulary, counts: Floats) -> Self: ...
    @property
    def vocabulary(self) -> Vocabulary: ...
    @property
    def counts(self) -> Floats: ...
    def pin(self, version: int) -> bool: ...
    def unpin(self) -> None: ...
    def overwrite(
        self,
        version: int,
        words: Vocabulary,
        counts: Floats,
        home: dict[str, Any],
        name: str,
        value: object,
    ) -> bool: ...
