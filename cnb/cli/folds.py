"""Folds for cross-validation that keep groups, and copies of a row, together."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from cnb.arrays import Array, Indices
from cnb.cli.datasets import Dataset, FileRows
from cnb.cli.terminal import counted, quoted, say
from cnb.data.coding import factorize
from cnb.data.columns import as_column
from cnb.data.labels import encode_labels
from cnb.tuning.copies import TOO_ALIKE, Grouping, stratified_by_group


class Folding(NamedTuple):
    """`groups` numbers the rows that belong together, if any do."""

    splits: list[tuple[Indices, Indices]]
    groups: Array | None


def given_groups(rows: FileRows) -> dict[str, Any]:
    """The argument for `fit`. A row whose group is missing is a group of its own."""
    if not rows.carried:
        return {}
    codes = factorize(as_column(rows.carried[0], "--group")).codes
    return {"groups": np.where(codes < 0, -1 - np.arange(len(codes)), codes)}


def make_folds(data: Dataset, rows: FileRows, model: Any, X: Any) -> Folding:
    """Stratified by each group's first row, and shuffled with a fixed seed."""
    options, labels = data.options, encode_labels(as_column(rows.labels, "the labels")).codes
    if rows.carried:
        groups, count = given_groups(rows)["groups"], options.folds
    else:
        groups, count = _copies_together(Grouping.of_copies(model, X, labels, options.folds))
    _, firsts, codes = np.unique(groups, return_index=True, return_inverse=True)
    if (largest := np.bincount(labels[firsts]).max()) < count:
        size = counted(largest, "group" if rows.carried else "row")
        raise ValueError(f"The largest class has {size}, too few for {count} --folds.")
    if rows.carried:
        size = counted(len(firsts), "group")
        say(f"Rows with the same {quoted(options.group)} stay in one fold: there are {size}.")
    splits = stratified_by_group(count, groups, labels)
    return Folding(splits, codes if len(firsts) < len(codes) else None)


def _copies_together(found: Grouping) -> tuple[Array, int]:
    if found.too_alike:
        warnings.warn(TOO_ALIKE, stacklevel=1)
    elif found.n_copies:
        copies = counted(found.n_copies, "copy or near-copy", "copies or near-copies")
        say(
            f"Kept {copies} of other rows in one fold with them. To say which rows belong "
            "together, pass --group."
        )
    return found.groups, found.n_splits
