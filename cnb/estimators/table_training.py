"""Training on subsets of a table that is read once."""

from typing import TYPE_CHECKING, Any

from cnb import limits
from cnb._core import counting
from cnb.arrays import Codes, Floats, Indices, Mask
from cnb.data.labels import checked_weights, encode_labels
from cnb.data.reading import Schema
from cnb.data.tables import Table
from cnb.estimators.training import Training
from cnb.statistics.batch import Batch
from cnb.statistics.by_class import Statistics

if TYPE_CHECKING:
    from cnb.estimators.table_model import Rows


class TableTraining(Training):
    """Fits each subset afresh, so that a recipe is learnt from that subset alone."""

    def __init__(self, rows: "Rows") -> None:
        self.rows = rows

    def queries(self, rows: Indices) -> Table:
        return self.rows.table.take(rows)

    def fit(self, model: Any, rows: Indices) -> Any:
        weights = None if self.rows.weights is None else self.rows.weights.take(rows)
        return model.fit(self.queries(rows), self.rows.labels.take(rows), weights)


class AdditiveTraining(TableTraining):
    """For a model whose recipe depends on its parameters, and not on the rows."""

    additive = True

    def __init__(self, rows: "Rows") -> None:
        super().__init__(rows)
        self.schema = Schema.of(rows.table)
        self.classes, self.codes = encode_labels(rows.labels)
        limits.check_classes(len(self.classes))
        self.weights = None if rows.weights is None else checked_weights(rows.weights)

    def count(self, model: Any, rows: Indices) -> Statistics:
        weights = None if self.weights is None else self.weights[rows]
        return self._count(model, self._batch(model, self.queries(rows), self.codes[rows], weights))

    def finish(self, model: Any, statistics: Statistics) -> Any:
        if not statistics.class_count.any():
            raise ValueError("No training row has a weight above zero.")
        spec = model._learn_spec(self.rows)
        return model._set_state(self.schema, spec, statistics.without_empty_classes())

    def leave_one_out(self, model: Any) -> tuple[Floats, Mask] | None:
        batch = self._batch(model, self.rows.table, self.codes, self.weights)
        if not batch.class_count.all():
            return None
        whole = self.finish(model, self._count(model, batch))._copy_with_params({})
        found: tuple[Floats, Mask] | None = whole._leave_one_out(batch)
        return found

    def _batch(self, model: Any, table: Table, codes: Codes, weights: Floats | None) -> Batch:
        class_count = counting.class_weights(codes, weights, len(self.classes))
        return Batch(table, codes, weights, class_count, model.n_jobs)

    def _count(self, model: Any, batch: Batch) -> Statistics:
        """It keeps all the classes, so that sums need no lining up."""
        parts = model._count(model._learn_spec(self.rows), batch)
        return Statistics(self.classes, batch.class_count, tuple(parts))
