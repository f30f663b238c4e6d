"""The command predict."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

import cnb
from cnb.cli.datasets import Dataset
from cnb.cli.decisions import decide
from cnb.cli.labels import Classes
from cnb.cli.models import check_output, check_redirection, report_columns, trained
from cnb.cli.outputs import WRITERS, write_tables
from cnb.cli.selection import model_data
from cnb.cli.terminal import counted, flush
from cnb.data.columns import as_column
from cnb.data.labels import encode_labels, positions
from cnb.errors import CellError
from cnb.metrics.wording import label_text

REASONS = 3
MAX_CELLS = 2**20


def predict(options: Namespace) -> int | None:
    check_redirection(*options.files, options.model)
    if options.output is not None:
        check_output(options.output, "-o", *options.files, options.model)
        if options.output.suffix.lower() not in WRITERS:
            raise ValueError(f"-o {options.output} must end in one of {', '.join(WRITERS)}.")
    model = trained(cnb.load(options.model), options.model)
    decide(model, options)
    data = model_data(options, model)
    with data.naming_cells():
        status = None if options.is_label is None else _verdict(model, data)
        if status is None or options.explain or options.output:
            write_tables(_answers(model, data), options.output)
    if status is None:
        flush()
        data.report()
        report_columns(model)
    return status


def _verdict(model: Any, data: Dataset) -> int:
    wanted = Classes(model.classes_).find(data.options.is_label, "--is")
    if data.rows != 1:
        raise ValueError(
            f"--is answers for one message or row, not for {counted(data.rows, 'row')}."
        )
    return int(_predicted(model, data.table(data.whole()))[0] != wanted)


def _predicted(model: Any, X: Any) -> Any:
    """Class numbers. Not by the largest probability: the model may have a threshold."""
    found, codes = encode_labels(as_column(model.predict(X), "the predictions"))
    return positions(model.classes_, found)[codes]


def _answers(model: Any, data: Dataset) -> Iterator[Any]:
    options, first = data.options, data.selections[0]
    classes = list(model.classes_)  # tolist would turn dates in nanoseconds into integers
    is_typed = options.output is not None and options.output.suffix.lower() != ".csv"
    is_typed &= model.classes_.dtype.kind in "biuf"
    labels = pa.array(model.classes_ if is_typed else list(map(str, classes)))
    top = options.top and min(options.top, len(classes))
    names = [*(first.source.names[place] for place in first.carried), "prediction"]
    if top:
        names += [name for k in range(1, top + 1) for name in (f"top{k}", f"P(top{k})")]
    else:
        names += [f"P({label!s})" for label in classes]
    names += ["explanation"] * options.explain
    names = [f"{name} (kept)" if name in names[at + 1 :] else name for at, name in enumerate(names)]

    step = max(1, MAX_CELLS // (len(classes) * (len(data.names) if options.explain else 1)))
    answered = 0
    for chunk in data.chunks("Predicting"):
        for rows in chunk.split(step):
            X = data.table(rows)
            try:
                columns = [labels.take(_predicted(model, X))]
            except CellError:
                raise
            except ValueError as error:
                raise ValueError(f"{error} Row 0 is data row {answered + 1:,}.") from None
            columns += _probabilities(model.predict_proba(X), labels, top)
            if options.explain:
                why = model.explain(X)
                columns.append(pa.array([_reasons(why, row) for row in range(len(why))]))
            yield pa.table([*rows.carried, *columns], names)
            answered += rows.size
    if not answered:
        yield pa.table([pa.array([], pa.string())] * len(names), names)


def _probabilities(probabilities: Any, labels: Any, top: int | None) -> list[Any]:
    if not top:
        return list(np.ascontiguousarray(probabilities.T))
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
    shares = np.take_along_axis(probabilities, best, axis=1)
    return [
        own for k in range(top) for own in (labels.take(best[:, k].copy()), shares[:, k].copy())
    ]


def _reasons(why: cnb.Explanation, row: int) -> str:
    reasons = why.reasons(row, REASONS)
    terms = zip(reasons.names, reasons.log_odds.tolist(), strict=True)
    versus = f"{label_text(reasons.favoured)} over {label_text(reasons.rival)}"
    return f"{versus}: " + "; ".join(f"{name} {term:+.2f}" for name, term in terms)
