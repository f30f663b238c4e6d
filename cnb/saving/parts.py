"""The stored form of labels and of each kind of statistic."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cnb import limits
from cnb.arrays import Array, Floats
from cnb.data.categories import in_order
from cnb.data.cells import plain_value
from cnb.data.columns import as_column
from cnb.data.labels import encode_labels
from cnb.data.rules import SQUARABLE
from cnb.serialization.fields import Fields
from cnb.serialization.values import Writer
from cnb.statistics.category_counts import CategoryCounts
from cnb.statistics.moments import Moments
from cnb.statistics.sums import Sums

# The names of the fields of each kind of Sums.
OCCURRENCES, BINS = ("sums",), ("weights",)
BITS, EVENTS = ("ones", "zeros"), ("sums", "weights")

MAX_EMPTY_CELLS = 2**20


def write_labels(labels: Array, name: str, writer: Writer) -> Any:
    return writer.value(labels, "a label", name)


def read_labels(fields: Fields, name: str) -> Array:
    labels = fields.value(name)
    if not isinstance(labels, np.ndarray) or labels.ndim != 1:
        raise fields.wrong(name, "an array of labels")
    limits.check_classes(len(labels))
    if not len(labels):
        return labels
    classes, codes = encode_labels(as_column(labels, fields.place(name)))
    if not np.array_equal(codes, np.arange(len(labels))):
        raise fields.wrong(name, "distinct and in order")
    return classes


def write_sums(sums: Sums, names: Sequence[str], writer: Writer) -> dict[str, Any]:
    return {name: writer.array(name, own) for name, own in zip(names, sums.totals, strict=True)}


def read_sums(fields: Fields, names: Sequence[str], classes: int, columns: int) -> Sums:
    limits.check_table(classes, columns, "columns")
    totals = [fields.floats(name, (classes, columns)) for name in names]
    return Sums(totals[0][None] if len(totals) == 1 else np.stack(totals))


def write_moments(moments: Moments, writer: Writer) -> dict[str, Any]:
    names = "weights", "means", "squared_deviations"
    arrays = dict(zip(names, moments.values, strict=True), least_variances=moments.finest)
    content: dict[str, Any] = {name: writer.array(name, own) for name, own in arrays.items()}
    rounding_error = (
        None
        if moments.rounding_error is None
        else writer.array("rounding_errors", moments.rounding_error)
    )
    return {**content, "rounding_errors": rounding_error}


def read_moments(fields: Fields, classes: int, columns: int) -> Moments:
    limits.check_table(classes, columns, "columns")
    shape = classes, columns
    values = np.stack(
        [
            fields.floats("weights", shape),
            fields.floats("means", shape, 2 * SQUARABLE.lowest, 2 * SQUARABLE.highest),
            fields.floats("squared_deviations", shape, most=1e308),
        ]
    )
    finest, rounding_error = fields.floats("least_variances", (columns,), most=math.inf), None
    if not fields.is_null("rounding_errors"):
        rounding_error = fields.floats("rounding_errors", (2, *shape), most=1e305)
    Moments.of(values, finest)  # refuses what counting would have refused
    return Moments(values, finest, rounding_error)


def write_category_counts(tallies: CategoryCounts, writer: Writer) -> dict[str, Any]:
    return {
        "values": [writer.values(values, "a category") for values in tallies.levels],
        "weights": writer.array("category_weights", tallies.counts),
    }


def read_category_counts(fields: Fields, classes: int, columns: int) -> CategoryCounts:
    """With every category that is listed, even one that has no weight."""
    listed = [fields.reader.values(values) for values in fields.items("values", columns)]
    size = sum(map(len, listed))
    limits.check_table(classes, size, "categories")
    counts: Floats = fields.floats("weights", (classes, size))
    # A scorer has a line for each column, which an empty one has not paid for in the file.
    if classes * (columns - size) > MAX_EMPTY_CELLS:
        raise ValueError(f"Too many columns have no category for a model of {classes:,} classes.")
    for values in listed:
        if len(set(values)) < len(values) or not _are_categories(values):
            raise fields.wrong("values", "distinct categories, none missing or infinite")
    stored = CategoryCounts(tuple(map(tuple, listed)), counts)
    levels = tuple(map(in_order, listed))
    return CategoryCounts(levels, stored.spread_over(levels))


def _are_categories(values: list[Any]) -> bool:
    if set(map(type, values)) <= {str, int, bool, bytes}:
        return True
    return all(
        value is not None
        and type(plain := plain_value(value, "a category")) is type(value)
        and (plain is value or plain == value)
        and not (type(value) is float and math.isinf(value))
        for value in values
    )
