"""The covariance term in SQL. cnb/model/covariance_term.py has the formula."""

from collections.abc import Iterable, Iterator

from cnb.export import portable
from cnb.export.sql_dialects import Dialect, joined
from cnb.model.covariance_term import CovarianceTerm

MAX_CELLS = 256  # columns times classes in one step, so that its SELECT stays narrow enough


class CovarianceSteps:
    """Columns zJ hold the transformed cells, and mJ is 1 for a missing one. For class K, dK_J holds
    the deviations, and tK_J the variance that the gaps add."""

    def __init__(self, term: CovarianceTerm, dialect: Dialect, prefix: str) -> None:
        self.term, self.sql, self.prefix = term, dialect, prefix
        self.whitening = portable.whitening_matrices(term)
        self.places = range(len(term.columns))

    def steps(self) -> Iterator[tuple[dict[str, str], list[str]]]:
        """Each step finishes one batch of classes, and prepares the next."""
        cells = {f"z{j}": self._transformed(j) for j in self.places}
        cells |= {f"m{j}": f"CAST(x{self.term.columns[j]} IS NULL AS INTEGER)" for j in self.places}
        yield cells, []
        classes, size = range(len(self.term.means)), MAX_CELLS // len(self.places)
        prepared = range(0)
        for start in range(0, len(classes) + size, size):
            step = {f"{self.prefix}{k}": self._value(k) for k in prepared}
            finished, prepared = list(step), classes[start : start + size]
            for k in prepared:
                step |= self._prepare(k)
            yield {name: name for name in cells} | step, finished

    def _transformed(self, j: int) -> str:
        sql, x, knots = self.sql, f"x{self.term.columns[j]}", self.term.knots[j]
        pieces = []
        for s, slope in enumerate(self.term.slopes[j]):
            low, high = sql.exact(knots[s]), sql.exact(knots[s + 1])
            pieces.append((slope, f"({sql.least([sql.greatest([x, low]), high])} - {low})"))
        return self._sum(pieces)

    def _prepare(self, k: int) -> dict[str, str]:
        step, losses = {}, self.whitening[k] ** 2 * self.term.variances[k]
        for j in self.places:
            mean = self.sql.number(self.term.means[k, j])
            step[f"d{k}_{j}"] = f"CASE m{j} WHEN 0 THEN z{j} - {mean} ELSE 0 END"
            step[f"t{k}_{j}"] = self._sum((losses[j, i], f"m{i}") for i in range(j))
        return step

    def _value(self, k: int) -> str:
        term, number = self.term, self.sql.number
        log_scales, squares = [], []
        for j in self.places:
            variance = f"(1 + t{k}_{j} * (1 + t{k}_{j} * {number(term.saturation[k, j])}))"
            error = self._sum((self.whitening[k, j, i], f"d{k}_{i}") for i in range(j + 1))
            log_scales.append(
                f"(1 - m{j}) * ({number(term.log_scales[k, j])} - ln({variance}) / 2)"
            )
            squares.append(f"(1 - m{j}) * power({error}, 2) / {variance}")
        n_missing = joined(" + ", [f"m{j}" for j in self.places])
        power = f"({number(term.dof + len(self.places))} - ({n_missing})) / 2"
        decay = f"{power} * ln(1 + ({joined(' + ', squares)}) / {number(term.dof)})"
        return f"{number(term.weight)} * ({joined(' + ', log_scales)} - {decay})"

    def _sum(self, products: Iterable[tuple[float, str]]) -> str:
        kept = [(factor, own) for factor, own in products if factor]
        return self.sql.dot(*zip(*kept, strict=True)) if kept else self.sql.number(0)
