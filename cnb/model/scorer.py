"""Runs a table through a model's log terms, block by block."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cnb import limits
from cnb._core import contributions, likelihood
from cnb.arrays import Array, Floats
from cnb.data.categories import NUMERIC_TYPES, Categories
from cnb.data.missing import MissingValueMask
from cnb.data.sparse import SparseTable
from cnb.data.storage import ArrayColumn, Column
from cnb.data.tables import ArrayTable, ColumnTable, Table
from cnb.model.terms import Terms
from cnb.threads import run_blocks, spans

WINNERS = likelihood.OUTPUTS["winners"]
PROBABILITIES = likelihood.OUTPUTS["probabilities"]
LOG_PROBABILITIES = likelihood.OUTPUTS["log_probabilities"]
JOINT = likelihood.OUTPUTS["joint"]
DECISION = likelihood.OUTPUTS["decision"]

# A block's work, in terms: enough to be worth a thread, and little enough to share out evenly.
MIN_WORK, MAX_WORK = 2**21, 2**25
ENCODED_CELLS = 2**19


class Scorer:
    """A read-only snapshot of a model: score = bias + one term per column (+ `extra`).

    `categories` has the columns whose values are categories, by position. `extra` has those that
    score themselves, by row and class. Of two classes, the second wins above `cutoff` log-odds.
    `screen` hides the stand-ins for missing cells from the terms.
    """

    def __init__(
        self,
        classes: Array,
        n_features: int,
        terms: Sequence[Terms],
        bias: Floats,
        log_prior: Floats,
        cutoff: float = 0.0,
        categories: Mapping[int, Categories] | None = None,
        extra: Mapping[int, Callable[[Column], Floats]] | None = None,
        screen: MissingValueMask | None = None,
    ) -> None:
        self.classes, self.n_features, self.terms = classes, n_features, terms
        self.bias, self.log_prior, self.cutoff = bias, log_prior, cutoff
        self.categories, self.extra, self.screen = categories or {}, extra or {}, screen
        self.core = likelihood.Scorer(n_features, terms, bias, log_prior, cutoff)
        self.reads_numbers = (
            all(column.numeric for column in self.categories.values())
            and (screen is None or screen.passes_numbers)
            and not extra
        )

    def run(self, table: Table, output: int, n_jobs: int | None) -> Array:
        """One of the outputs above for every row; WINNERS gives labels."""
        labelling = output == WINNERS
        if labelling:
            out = np.empty(table.rows, self.classes.dtype)
        else:
            out = self.core.allocate(table.rows, output)

        def work(span: tuple[int, int]) -> None:
            block, part = table.slice(*span), out[span[0] : span[1]]
            if labelling:
                winners = self.score(block, output, self.core.allocate(block.rows, output))
                self.classes.take(winners, out=part, mode="clip")
            else:
                self.score(block, output, part)

        run_blocks(work, spans(table.rows, self._block_rows(table)), n_jobs)
        return out

    def score(self, block: Table, output: int, out: Array) -> Array:
        """Fills `out` for one block, on this thread; WINNERS gives class numbers."""
        extras = [score(block.column(index)) for index, score in self.extra.items()]
        extra = np.sum(extras, axis=0) if extras else None
        block = self.encode(block)
        if not self.core.score(block.numbers(), output, out, extra):
            self.refuse(block)
        return out

    def contributions(self, table: Table, n_jobs: int | None) -> Floats:
        """Each cell's term, by row, column and class; of two classes, the one log-odds."""
        classes = len(self.bias)
        limits.check_explanation(table.rows, self.n_features, classes)
        out = np.zeros((table.rows, self.n_features, 1 if classes == 2 else classes))

        def work(span: tuple[int, int]) -> None:
            block, part = table.slice(*span), out[span[0] : span[1]]
            for index, score in self.extra.items():
                scores = score(block.column(index))
                part[:, index] = np.diff(scores) if classes == 2 else scores
            block = self.encode(block)
            if isinstance(block, SparseTable):
                block.check_indices()
            if not contributions.fill(self.core, block.numbers(), part):
                self.refuse(block)

        run_blocks(work, spans(table.rows, self._block_rows(table)), n_jobs)
        return out

    def refuse(self, encoded: Table) -> None:
        """Names the cell that the core refused."""
        for terms in self.terms:
            encoded.check(terms.rule, terms.columns.tolist())
        if isinstance(encoded, SparseTable):
            encoded.check_indices()
        raise RuntimeError("X changed while it was being read.")

    def encode(self, block: Table) -> Table:
        """The block as the core reads it: categories as keys, and nothing in unread columns."""
        if self.screen is not None:
            block = self.screen.apply(block)
        if isinstance(block, SparseTable) and self.reads_numbers:
            return block if self.core.additive else block.without_repeats()
        if self._reads_as_it_is(block):
            return block
        read = {index for terms in self.terms for index in terms.columns.tolist()}
        blank = ArrayColumn(np.broadcast_to(0.0, block.rows), "an unread column")
        columns = [self._keys(block, j) if j in read else blank for j in range(self.n_features)]
        return ColumnTable(columns, block.rows)

    def _keys(self, block: Table, index: int) -> Column:
        column = block.column(index)
        if index not in self.categories:
            return column
        return ArrayColumn(self.categories[index].encode(column), column.what, rows=column.rows)

    def _reads_as_it_is(self, table: Table) -> bool:
        if not self.reads_numbers:
            return False
        if isinstance(table, ArrayTable) and table.array.dtype.kind in "biuf":
            return True
        if sum(len(terms.columns) for terms in self.terms) < self.n_features:
            return False
        return all(table.kind(index) in NUMERIC_TYPES for index in self.categories)

    def _block_rows(self, table: Table) -> int:
        if table.rows <= 32:
            return 32
        per_row = float(table.n_features)
        most = table.block_rows
        if isinstance(table, SparseTable) and self.reads_numbers:
            per_row = 4 * (table.stored.stop - table.stored.start) / table.rows
        elif not self._reads_as_it_is(table):
            per_row *= 4
            most = min(most, max(ENCODED_CELLS // max(table.n_features, 1), 1024))
        work = (per_row + 16) * (len(self.bias) + 6)
        rows = min(max(table.rows / 16, MIN_WORK / work), MAX_WORK / work, most)
        return max(32, int(rows) // 32 * 32)
