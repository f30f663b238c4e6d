"""A model's terms in SQL, over the columns xJ, which hold values, and aI, which hold levels."""

import math
from collections.abc import Iterator

import numpy as np

from cnb.export import portable
from cnb.export.portable import PortableModel
from cnb.export.sql_covariance import CovarianceSteps
from cnb.export.sql_dialects import Dialect, joined
from cnb.model.terms import Terms


class Formulas:
    def __init__(self, model: PortableModel, dialect: Dialect) -> None:
        self.model, self.sql = model, dialect
        read = {j for terms in model.quadratic + model.linear for j in terms.columns.tolist()}
        self.numbers = [f"x{j}" for j in sorted(read)]

    def covariance_steps(self) -> Iterator[tuple[dict[str, str], list[str]]]:
        """Each step's columns, and which of them are a term's value for a class."""
        for g, term in enumerate(self.model.covariances):
            yield from CovarianceSteps(term, self.sql, f"c{g}_").steps()

    def shared(self) -> dict[str, str]:
        """What the classes share: each lookup's line, and each quadratic term's least square.

        Taking that square off makes a column that is far from every class cancel exactly.
        """
        step, classes = {}, range(len(self.model.bias))
        for g, terms in enumerate(self.model.quadratic):
            for t in range(len(terms.columns)):
                step[f"q{g}_{t}"] = self.sql.least([self._square(terms, t, k) for k in classes])
        if (group := self.model.lookups) is not None:
            for t in range(len(group.first_lines)):
                span = range(group.starts[t], group.starts[t + 1])
                step[f"l{t}"] = " + ".join(
                    f"{group.strides[m]} * a{group.members[m]}" for m in span
                )
        return step

    def score(self, k: int) -> str:
        terms = [self.sql.number(self.model.bias[k]), *self._lookups(k)]
        terms += (f"c{g}_{k}" for g in range(len(self.model.covariances)))
        terms += (f"COALESCE({own}, 0)" for own in (*self._quadratic(k), *self._linear(k)))
        return joined("\n    + ", terms)

    def _square(self, terms: Terms, t: int, k: int) -> str:
        assert terms.mean is not None
        mean, factor = self.sql.exact(terms.mean[t, k]), self.sql.number(terms.factor[t, k])
        return f"power((x{terms.columns[t]} - {mean}) * {factor}, 2)"

    def _quadratic(self, k: int) -> Iterator[str]:
        for g, terms in enumerate(self.model.quadratic):
            for t in range(len(terms.columns)):
                yield f"q{g}_{t} - {self._square(terms, t, k)}{self._base(terms, t, k)}"

    def _linear(self, k: int) -> Iterator[str]:
        for terms in self.model.linear:
            slopes, steps = portable.split_infinite(terms.factor[:, k])
            for t, j in enumerate(terms.columns):
                x, base = f"x{j}", self._base(terms, t, k)
                if not math.isnan(terms.rule.threshold):
                    x = f"CAST({x} > {self.sql.exact(terms.rule.threshold)} AS INTEGER)"
                if steps[t]:
                    yield f"CAST({x} > 0 AS INTEGER) * {self.sql.number(steps[t])}{base}"
                elif slopes[t] or base:
                    yield f"{x} * {self.sql.number(slopes[t])}{base}"

    def _base(self, terms: Terms, t: int, k: int) -> str:
        value = 0 if terms.base is None else terms.base[t, k]
        return f" + {self.sql.number(value)}" if value else ""

    def _lookups(self, k: int) -> Iterator[str]:
        if (group := self.model.lookups) is not None:
            tables = np.split(portable.finite(group.factor[:, k]), group.first_lines[1:])
            yield from (
                self.sql.item(f"l{t}", own.tolist()) for t, own in enumerate(tables) if own.any()
            )
