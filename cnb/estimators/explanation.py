"""Why a model scored rows as it did."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from cnb.arrays import Array, Floats, Label
from cnb.metrics.display import TextTable, tables_as_text
from cnb.metrics.wording import label_text

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

ROWS_SHOWN = 5


class Reasons(NamedTuple):
    """One row's largest contributions to the log-odds of the class `favoured` over `rival`.

    The last are the sum of the others, if there are any, and the prior's term.
    """

    favoured: Label
    rival: Label
    names: list[str]
    log_odds: Floats

    @property
    def title(self) -> str:
        versus = f"{label_text(self.favoured)} over {label_text(self.rival)}"
        return f"{versus}: log-odds {self.log_odds.sum():+.4g}"


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """What each column adds to each row's score, as `model.explain(X)` returns it.

    `prior` plus a row's `contributions`, summed over the columns, is its `total`. For two classes
    these are log-odds of the second. Otherwise there is a last axis of classes.

    Parameters
    ----------
    classes : ndarray of shape (n_classes,)
    columns : sequence of names
    prior : float, or ndarray of shape (n_classes,)
    contributions : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_classes)
    cell : callable, optional
        `cell(row, column)` gives the value behind a contribution.

    Examples
    --------
    >>> import cnb
    >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
    >>> why = cnb.GaussianNB().fit(X, y).explain([[2.0]])
    >>> why.contributions.shape
    (1, 1)
    """

    classes: Array
    columns: Sequence[Hashable]
    prior: float | Floats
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
        """An explanation from a scorer's output.

        Parameters
        ----------
        classes, columns, cell
            As for the class.
        bias : ndarray of shape (n_classes,)
            Each class's score before any column is read.
        terms : ndarray of shape (n_samples, n_features, n_classes)
            For two classes the last axis is 1 long, and holds the log-odds of the second.
        """
        if len(classes) != 2:
            return cls(classes.copy(), columns, bias.copy(), terms, cell)
        prior, log_odds = float(bias[1] - bias[0]), terms[:, :, 0]
        with np.errstate(invalid="ignore"):
            # Where both classes are impossible, the model answers with the prior alone.
            log_odds[np.isnan(log_odds.sum(axis=1) + prior)] = 0
        return cls(classes.copy(), columns, prior, log_odds, cell)

    @property
    def total(self) -> Floats:
        """Each row's score: `decision_function`, or for more classes `predict_joint_log_proba`."""
        return np.asarray(self.contributions.sum(axis=1) + self.prior)

    def __len__(self) -> int:
        return len(self.contributions)

    def reasons(self, row: int = 0, top: int = 10) -> Reasons:
        """What sets a row's most probable class apart from the next.

        Parameters
        ----------
        row : int, default 0
            The row's position among those explained.
        top : int, default 10
            How many columns to name. The others are summed.

        Returns
        -------
        Reasons
            With `favoured` and `rival`, the two classes, and the `names` and `log_odds` of the
            largest contributions.

        Examples
        --------
        >>> import cnb
        >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
        >>> why = cnb.GaussianNB().fit(X, y).explain([[2.0]])
        >>> why.reasons().names
        ['column 0 = 2', '(prior)']
        """
        if not -len(self) <= row < len(self):
            raise IndexError(f"There is no row {row} among the {len(self)} explained.")
        row %= len(self)
        terms, prior = self.contributions[row], np.asarray(self.prior)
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
        """One row's reasons, as aligned lines.

        Parameters
        ----------
        row : int, default 0
            The row's position among those explained.
        top : int, default 10
            How many columns to name. The others are summed.

        Returns
        -------
        str

        Examples
        --------
        >>> import cnb
        >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
        >>> why = cnb.GaussianNB().fit(X, y).explain([[2.0]])
        >>> why.to_text().splitlines()[0]
        'Row 0: 0 over 1: log-odds +0.9823'
        """
        reasons = self.reasons(row, top)
        lines = [[n, f"{x:+z.3f}"] for n, x in zip(reasons.names, reasons.log_odds, strict=True)]
        return tables_as_text([TextTable(f"Row {row}: {reasons.title}", lines, headed=False)])

    def to_pandas(self) -> "pandas.DataFrame":
        """The contributions and "(prior)" by row (and class), which sum to `total`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import cnb
        >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
        >>> why = cnb.GaussianNB().fit(X, y).explain([[2.0]])
        >>> why.to_pandas().columns.tolist()
        [0, '(prior)']
        """
        import pandas

        index: Any = pandas.RangeIndex(len(self), name="row")
        values, prior = self.contributions, self.prior
        if len(self.classes) != 2:
            index = pandas.MultiIndex.from_product([index, self.classes], names=["row", "class"])
            values = values.transpose(0, 2, 1).reshape(len(index), len(self.columns))
            prior = np.tile(prior, len(self))
        values = np.column_stack([values, np.broadcast_to(prior, len(index))])
        return pandas.DataFrame(values, index, [*self.columns, "(prior)"])

    def plot(self, row: int = 0, top: int = 10, ax: "Axes | None" = None) -> "Axes":
        """Draws one row's reasons as bars.

        Parameters
        ----------
        row : int, default 0
            The row's position among those explained.
        top : int, default 10
            How many columns to name. The others are summed.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import cnb
        >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
        >>> why = cnb.GaussianNB().fit(X, y).explain([[2.0]])
        >>> ax = why.plot()
        """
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
