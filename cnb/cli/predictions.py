"""Writes a model's answers as CSV that a spreadsheet or a terminal will not act on."""

import re
import sys
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cnb import Explanation
from cnb.cli.queries import Queries
from cnb.cli.readings import as_strings
from cnb.data.columns import as_column
from cnb.data.labels import encode_labels, positions
from cnb.metrics.wording import label_text, spreadsheet_text

REASONS = 3
MAX_CELLS = 2**20
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def write_predictions(model: Any, queries: Queries, explain: bool) -> None:
    classes = list(model.classes_)  # tolist would turn dates in nanoseconds into integers
    kept_names = [queries.source.names[place] for place in queries.kept]
    names = [*kept_names, "prediction", *(f"P({label!s})" for label in classes)]
    names = [_inert(name) for name in names + ["explanation"] * explain]
    labels = pa.array([_inert(own) if isinstance(own, str) else str(own) for own in classes])
    _write([pa.array([name]) for name in names])

    step = max(1, MAX_CELLS // (len(classes) * (len(queries.features) if explain else 1)))
    answered = 0
    for table, kept in queries.chunks():
        for start in range(0, len(table), step):
            X = queries.for_model(table.slice(start, step))
            columns = [
                _inert_cells(as_strings(cells.slice(start, step), name))
                for name, cells in zip(kept_names, kept, strict=True)
            ]
            try:  # not the largest probability: the model may have a threshold
                predicted = model.predict(X)
            except ValueError as error:
                raise ValueError(f"{error} Row 0 is data row {answered + 1:,}.") from None
            answered += len(predicted)
            found, codes = encode_labels(as_column(predicted, "the predictions"))
            columns.append(labels.take(positions(model.classes_, found)[codes]))
            columns += list(np.ascontiguousarray(model.predict_proba(X).T))
            if explain:
                why = model.explain(X)
                columns.append(pa.array([_reasons(why, row) for row in range(len(why))]))
            _write(columns)


def _write(columns: list[Any]) -> None:
    table, out = pa.table(columns, [""] * len(columns)), pa.BufferOutputStream()
    pa.csv.write_csv(table, out, pa.csv.WriteOptions(include_header=False))
    sys.stdout.buffer.write(out.getvalue())


def _reasons(why: Explanation, row: int) -> str:
    reasons = why.reasons(row, REASONS)
    terms = zip(reasons.names, reasons.log_odds.tolist(), strict=True)
    versus = f"{label_text(reasons.favoured)} over {label_text(reasons.rival)}"
    return _inert(f"{versus}: " + "; ".join(f"{name} {term:+.2f}" for name, term in terms))


def _inert(text: str) -> str:
    if PLAIN_NUMBER.fullmatch(text):
        return text
    return str(spreadsheet_text(label_text(text, 1000) if sys.stdout.isatty() else text))


def _inert_cells(cells: Any) -> Any:
    coded = cells.dictionary_encode()
    texts = [_inert(text) for text in coded.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(coded.indices)
