from cnb._core.likelihood import Scorer
from cnb._core.text_likelihood import TextScorer

class Snapshot:
    def __init__(self, scorer: Scorer | TextScorer, rest: bytes) -> None: ...
