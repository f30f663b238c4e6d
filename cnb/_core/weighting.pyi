from cnb.arrays import Array, Codes, Floats

class LogLoss:
    def __new__(
        cls,
        margins: Array,
        base: Floats,
        rivals: Codes,
        labels: Codes,
        weights: Floats,
        classes: int,
    ) -> LogLoss: ...
    def at(self, point: Floats, gradient: Floats, curvature: Floats | None = None) -> float: ...
