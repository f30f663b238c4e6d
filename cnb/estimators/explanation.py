"""Why a model scored rows as it did."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from cnb.arrays import Array, Floats
from cnb.metrics.display import TextTable, tables_as_text
from cnb.metrics.wording import label_text

ROWS_SHOWN = 5


class Reasons(NamedTuple):
    """One row's largest contributions to the log-odds of the class `favoured` over `rival`.

    The last are the sum of the others, if there are any, and the prior's term.
    """

    favoured: Any
    rival: Any
    names: list[str]
    log_odds: Floats

    @property
    def title(self) -> str:
        versus = f"{label_text(self.favoured)} over {label_text(self.rival)}"
        return f"{versus}: log-odds {self.log_odds.sum():+.4g}"


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """`prior` plus a row's `contributions`, summed over the `columns`, is its `total`.

    For two classes these are log-odds of the second: `contributions` is by row and column, and
    `total` is `decision_function`. Otherwise there is a last axis of classes, and `total` is
    `predict_joint_log_proba`. `cell(row, column)` gives the value behind a contribution.
    """

    classes: Array
    columns: Sequence[Hashable]
    prior: Any
    contributions: Floats
    cell: Callable[[int, int], Any] | None = None

    @classmethod
    def of(
        cls,
        classes: Array,
        columns: Sequence[Hashable],
        bias: Floats,
        terms: Floats,
        cell: Callable[[int, int], Any] | None = None,
    ) -> Self:
        """From terms by row, column and class, whose last axis is 1 long for two classes."""
        if len(classes) != 2:
            return cls(classes.copy(), columns, bias.copy(), terms, cell)
        prior, log_odds = float(bias[1] - bias[0]), terms[:, :, 0]
        with np.errstate(invalid="ignore"):
            # Where both classes are impossible, the model answers with the prior alone.
            log_odds[np.isnan(log_odds.sum(axis=1) + prior)] = 0
        return cls(classes.copy(), columns, prior, log_odds, cell)

    @property
    def total(self) -> Floats:
        return np.asarray(self.contributions.sum(axis=1) + self.prior)

    def __len__(self) -> int:
        return len(self.contributions)

    def reasons(self, row: int = 0, top: int = 10) -> Reasons:
        """What sets the row's most probable class apart from the next."""
        if not -len(self) <= row < len(self):
            raise IndexError(f"There is no row {row} among the {len(self)} explained.")
        row %= len(self)
        terms, prior = self.contributions[row], self.prior
        if len(self.classes) == 2:
            terms, prior = np.column_stack([np.zeros_like(terms), terms]), np.array([0, prior])
        ranked = np.argsort(-(terms.sum(axis=0) + prior), kind="stable")
        best, rival = ranked[0], ranked[min(1, len(ranked) - 1)]
        with np.errstate(invalid="ignore"):
            gaps = np.where(terms[:, best] == terms[:, rival], 0, terms[:, best] - terms[:, rival])
        order = np.argsort(-abs(gaps), kind="stable")[: np.count_nonzero(gaps)]
        shown, rest = order[: max(top, 0)], order[max(top, 0) :]
        names, values = [self._name(row, index) for index in shown], gaps[shown].tolist()
        if len(rest):
            names.append(f"({len(rest):,} more)")
            values.append(gaps[rest].sum())
        log_odds = np.array([*values, prior[best] - prior[rival]])
        return Reasons(self.classes[best], self.classes[rival], [*names, "(prior)"], log_odds)

    def to_text(self, row: int = 0, top: int = 10) -> str:
        """One row's `reasons`, as aligned lines."""
        reasons = self.reasons(row, top)
        lines = [[n, f"{x:+z.3f}"] for n, x in zip(reasons.names, reasons.log_odds, strict=True)]
        return tables_as_text([TextTable(f"Row {row}: {reasons.title}", lines, headed=False)])

    def to_pandas(self) -> Any:
        """A frame of the columns and "(prior)", by row (and class), whose rows sum to `total`."""
        import pandas

        index: Any = pandas.RangeIndex(len(self), name="row")
        values, prior = self.contributions, self.prior
        if len(self.classes) != 2:
            index = pandas.MultiIndex.from_product([index, self.classes], names=["row", "class"])
            values = values.transpose(0, 2, 1).reshape(len(index), len(self.columns))
            prior = np.tile(prior, len(self))
        values = np.column_stack([values, np.broadcast_to(prior, len(index))])
        return pandas.DataFrame(values, index, [*self.columns, "(prior)"])

    def plot(self, row: int = 0, top: int = 10, ax: Any = None) -> Any:
        """One row's `reasons` as bars. Returns the matplotlib Axes."""
        from cnb.plot import explanation

        return explanation(self, row, top=top, ax=ax)

    def __repr__(self) -> str:
        texts = [self.to_text(row) for row in range(min(len(self), ROWS_SHOWN))]
        if len(self) > ROWS_SHOWN:
            texts.append(f"... and {len(self) - ROWS_SHOWN:,} more rows; see to_text(row).")
        return "\n\n".join(texts) or "Explanation of no rows"

    def _name(self, row: int, index: int) -> str:
        column = self.columns[index]
        name = f"column {column}" if isinstance(column, int) else label_text(column)
        if self.cell is None:
            return name
        value = self.cell(row, index)
        return f"{name} = {f'{value:.6g}' if isinstance(value, float) else label_text(value)}"
