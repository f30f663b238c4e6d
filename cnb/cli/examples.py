"""A file as the labelled tables that a model learns from."""

import re
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from cnb import NaiveBayes
from cnb.cli.columns import MANY_NUMBERS, FileColumn, settle
from cnb.cli.datasets import Dataset
from cnb.cli.dialect import find_column
from cnb.cli.files import FileChunk, open_source
from cnb.cli.readings import BOOLEANS, NUMBERS, READINGS
from cnb.cli.terminal import listed, quoted

LARGE_CLASS = 10
WHOLE_NUMBER = r"[-+]?(0|[1-9][0-9]{0,14})(\.0+)?"


class Examples(Dataset):
    """Labelled rows. Those with no label are left out, and counted."""

    def __init__(self, options: Namespace) -> None:
        self.options, self.source = options, open_source(options, [options.target])
        names = self.source.names
        target = find_column(options.target, names, self.source.headed)
        self.kinds: dict[str, str] = {}
        for kind in ("text", "categorical", "ignore"):
            for place in self._find(getattr(options, kind)):
                if place == target and kind != "categorical":
                    raise ValueError(f"--{kind} names the target, {quoted(names[target])}.")
                if self.kinds.setdefault(names[place], kind) != kind:
                    raise ValueError(
                        f"--{self.kinds[names[place]]} and --{kind} both name "
                        f"{quoted(names[place])}."
                    )
        self.target = FileColumn(names[target], target, self._markers())
        self.features = {n: self._feature(n, at) for at, n in enumerate(names) if at != target}
        if len(self.features) < len(names) - 1:
            repeated, times = Counter(names).most_common(1)[0]
            raise ValueError(
                f"The file has {times} columns named {quoted(repeated)}. Rename them or, if that "
                "row is data, pass --no-header."
            )
        if not self.columns:
            raise ValueError(
                "There is no column to learn from beside the target. If the file has more, "
                "name its --separator."
            )
        self._survey()

    def _feature(self, name: str, place: int) -> FileColumn | None:
        kind = self.kinds.get(name)
        if kind == "ignore":
            return None
        markers = self.options.missing if kind == "text" else self._markers(self.options.missing)
        return FileColumn(name, place, markers, () if kind else self._allowed(list(READINGS)))

    def _labelled(self, chunk: FileChunk) -> Any:
        labels = self.target.cells(chunk)
        return labels.is_valid() if labels.null_count else None

    def _survey(self) -> None:
        for chunk in self.source.chunks("Reading"):
            self.rows += chunk.rows
            rows = self._labelled(chunk)
            for column in [self.target, *self.columns]:
                column.survey(chunk, rows)
        self._settle_labels()
        settle(self.columns, self.source.separator)
        for column in self.columns:
            column.warn_if_mixed()
            if column.reading is None and column.name not in self.kinds:
                column.unite_spellings()

    def _settle_labels(self) -> None:
        target, name, labels = self.target, quoted(self.target.name), self.target.seen
        if not labels:
            raise ValueError(f"{self.source.path} has no row with a label in column {name}.")
        if self.source.headed and target.name in labels and self.source.separator:
            warnings.warn(  # not an error: a column named spam may well hold spam and ham
                f"{name} is also one of the labels. If the file has no header, pass --no-header, "
                "and give --target the column's number.",
                stacklevel=1,
            )
        if self.kinds.pop(target.name, None) is None:
            if all(re.fullmatch(WHOLE_NUMBER, label) for label in labels):
                target.reading = "."
            elif {label.lower() for label in labels} <= {"true", "false"}:
                target.reading = "boolean"
            else:
                target.unite_spellings()
                if sum(bool(re.fullmatch(r"-?\d*[.,]\d+", own)) for own in labels) > MANY_NUMBERS:
                    raise ValueError(
                        f"The target {name} holds measurements, and cnb predicts classes. If each "
                        "value is a class, name the column with --categorical."
                    )
        if len(labels) - len(target.respelt) < 2:
            raise ValueError(f"Every label in column {name} is {quoted(next(iter(labels)))}.")
        self._notice_lone_labels()

    def _notice_lone_labels(self) -> None:
        """Among large classes, a class of one row is likely a slip, a title or a total."""
        target, sizes = self.target, Counter[str]()
        for label, rows in target.seen.items():
            sizes[target.respelt.get(label, label)] += rows
        lone = [label for label, rows in sizes.items() if rows == 1]
        if lone and target.present >= LARGE_CLASS * len(sizes):
            warnings.warn(
                f"Column {quoted(target.name)} has classes of a single row: {listed(lone)}.",
                stacklevel=1,
            )

    def model(self) -> NaiveBayes:
        """It keeps --missing, so that `predict` need not be told again."""
        markers = self.options.missing
        missing = (
            {own.name: _missing_values(own, markers) for own in self.columns} if markers else None
        )
        return NaiveBayes(columns=self.kinds or None, missing_values=missing)

    def chunks(self, doing: str) -> Iterator[tuple[Any, Any]]:
        for chunk in self.source.chunks(doing):
            rows = self._labelled(chunk)
            labels = self.target.read(chunk, rows)
            is_whole = self.target.reading == "."
            yield self._table(chunk, rows), labels.cast(pa.int64()) if is_whole else labels


def _missing_values(column: FileColumn, markers: list[str]) -> list[Any]:
    """With the numbers that they spell in this column, so that -999 covers -999.0 too."""
    numbers = READINGS["," if column.reading == "," else "."](pa.array(markers)).to_pylist()
    if column.reading in BOOLEANS:  # to the model, 0 would be false
        return [marker for marker, number in zip(markers, numbers, strict=True) if number is None]
    return [*markers, *(own for own in numbers if own is not None and column.reading in NUMBERS)]
