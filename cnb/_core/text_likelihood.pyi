from typing import Any, Self, final

from cnb._core.likelihood import Scorer
from cnb._core.tokens import Rules, Texts
from cnb._core.word_tables import WordTable
from cnb.arrays import Array, Codes, Floats, Indices

@final
class TextScorer:
    def __new__(
        cls,
        table: WordTable,
        version: int,
        rules: Rules,
        priors: Scorer,
        smoothing: Any,
        sizes: Floats,
        words: float,
        absent: Floats,
        calibration: Any,
    ) -> Self: ...
    @property
    def priors(self) -> Scorer: ...
    def expect(self, characters: int) -> None: ...
    def terms(self, words: Codes) -> Floats: ...
    def score(self, texts: Texts, start: int, stop: int, output: int, out: Array) -> None: ...
    def score_small(self, cells: object, output: int) -> Array | None: ...
    def evidence(self, starts: Indices, entries: Codes, new_ids: Codes) -> Floats: ...
