"""Folds for cross-validation that keep groups, and copies of a row, together."""

import warnings
from typing import Any

import numpy as np

from cnb.arrays import Array, Codes, Indices
from cnb.cli.datasets import Dataset, FileRows
from cnb.cli.terminal import counted, quoted, say
from cnb.data.coding import factorize
from cnb.data.columns import as_column
from cnb.data.labels import encode_labels
from cnb.tuning.copies import copies_of, stratified_by_group


def given_groups(rows: FileRows) -> dict[str, Any]:
    """The argument for `fit`. A row whose group is missing is a group of its own."""
    if not rows.carried:
        return {}
    codes = factorize(as_column(rows.carried[0], "--group")).codes
    return {"groups": np.where(codes < 0, -1 - np.arange(len(codes)), codes)}


def make_folds(data: Dataset, rows: FileRows, model: Any, X: Any) -> list[tuple[Indices, Indices]]:
    """Stratified by each group's first row, and shuffled with a fixed seed."""
    options, labels = data.options, encode_labels(as_column(rows.labels, "the labels")).codes
    if rows.carried:
        groups, count = given_groups(rows)["groups"], options.folds
    else:
        groups, count = _copies_together(copies_of(model, X, labels), labels, options.folds)
    firsts = np.unique(groups, return_index=True)[1]
    if (largest := np.bincount(labels[firsts]).max()) < count:
        size = counted(largest, "group" if rows.carried else "row")
        raise ValueError(f"The largest class has {size}, too few for {count} --folds.")
    if rows.carried:
        size = counted(len(firsts), "group")
        say(f"Rows with the same {quoted(options.group)} stay in one fold: there are {size}.")
    return stratified_by_group(count, groups, labels)


def _copies_together(groups: Codes, labels: Codes, folds: int) -> tuple[Array, int]:
    """The groups to use, and how many folds they can fill."""
    firsts = np.unique(groups, return_index=True)[1]
    if not (copies := len(labels) - len(firsts)):
        return groups, folds
    if len(sizes := np.sort(np.bincount(labels[firsts]))) < 2 or sizes[-2] < 2:
        warnings.warn(
            "Nearly every row is a near-copy of the others of its class, so none can be held out "
            "fairly. Rows of a new kind will do worse than these figures.",
            stacklevel=1,
        )
        return np.arange(len(labels)), folds
    say(
        f"Kept {counted(copies, 'copy or near-copy', 'copies or near-copies')} of other rows in "
        "one fold with them. To say which rows belong together, pass --group."
    )
    return groups, min(folds, int(sizes[-1]))
