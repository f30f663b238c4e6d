"""A file as the tables that a model learns from, or is asked about."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from cnb import CategoricalNB, NaiveBayes, TextNB
from cnb.cli.columns import MANY_NUMBERS, MISSING, FileColumn, settle
from cnb.cli.files import Chunk, Source, open_source
from cnb.cli.layout import column_names, find_column, find_columns
from cnb.cli.readings import BOOLEANS, DATES, NUMBERS, READINGS
from cnb.cli.terminal import counted, quoted
from cnb.inputs.categories import families
from cnb.inputs.cells import EPOCH
from cnb.inputs.columns import as_column
from cnb.inputs.tables import ColumnTable

WHOLE_NUMBER = r"[-+]?(0|[1-9][0-9]{0,14})(\.0+)?"


class Dataset:
    """`features` has None for a column that the model ignores, which is not read."""

    options: Namespace
    source: Source
    features: dict[Hashable, FileColumn | None]
    rows = 0

    @property
    def columns(self) -> list[FileColumn]:
        return [column for column in self.features.values() if column is not None]

    def _markers(self, more: Iterable[str] = ()) -> set[str]:
        return {*MISSING, *more} - {*self.options.not_missing}

    def _allowed(self, readings: Sequence[str]) -> list[str]:
        """Less those that --decimal and --dates rule out."""
        rivals = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}
        decimal = self.options.decimal if self.source.separator else None  # Parquet has no mark
        barred = rivals.get(decimal or ""), rivals.get(self.options.dates)
        return [reading for reading in readings if reading not in barred]

    def _find(self, given: Sequence[str]) -> list[int]:
        return find_columns(given, self.source.names, self.source.headed)

    def _table(self, chunk: Chunk, rows: Any = None) -> Any:
        nothing = pa.nulls(chunk.rows if rows is None else rows.true_count, pa.float64())
        columns = [own.read(chunk, rows) if own else nothing for own in self.features.values()]
        return pa.table(columns, [str(name) for name in self.features])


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

    def _labelled(self, chunk: Chunk) -> Any:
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
            raise ValueError(
                f"{name} is one of the labels, so the first row seems to be data. Pass "
                "--no-header, and give --target the column's number."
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

    def model(self) -> NaiveBayes:
        """It keeps --missing, so that `predict` need not be told again."""
        missing: list[Any] = list(self.options.missing)
        for marker in self.options.missing:
            with suppress(ValueError):
                missing.append(float(marker))
        return NaiveBayes(columns=self.kinds or None, missing_values=missing or None)

    def chunks(self, doing: str) -> Iterator[tuple[Any, Any]]:
        for chunk in self.source.chunks(doing):
            rows = self._labelled(chunk)
            labels = self.target.read(chunk, rows)
            is_whole = self.target.reading == "."
            yield self._table(chunk, rows), labels.cast(pa.int64()) if is_whole else labels


class Queries(Dataset):
    """Rows to classify, with each column read as the type that it had in training."""

    def __init__(self, options: Namespace, model: Any) -> None:
        self.is_text = isinstance(model, TextNB)
        names = None if self.is_text else model._state().schema.names
        expected = [*map(str, names or options.text), *options.keep]
        self.options, self.source = options, open_source(options, expected)
        self.is_named = names is not None and all(isinstance(name, str) for name in names)
        trained = _trained_values(model)
        self.kept = self._find(options.keep)
        places = self._places(list(trained), [own is not None for own in trained.values()])

        self.features = dict.fromkeys(trained)
        stand_ins = _stand_ins(model) or [()] * len(trained)
        for (name, values), place, own in zip(trained.items(), places, stand_ins, strict=True):
            if values is not None and place is not None:
                readings = self._allowed(_readings_of(values))
                markers = [*options.missing, *(value for value in own if isinstance(value, str))]
                # A marker among categories is unseen, and so is no evidence as it stands.
                markers += self._markers() if readings else []
                label = self.source.names[place]
                self.features[name] = FileColumn(label, place, markers, readings, bool(readings))
        self._survey()
        for name, column in self.features.items():
            if column and not column.readings and (known := trained[name]):
                column.unite_spellings({own for own in known if isinstance(own, str)})

    def _places(self, names: list[Hashable], used: list[bool]) -> Sequence[int | None]:
        source, options = self.source, self.options
        if self.is_text and options.text:
            free = self._find(options.text)
        else:
            hidden = self._find(options.ignore)
            free = [place for place in range(len(source.names)) if place not in hidden]
        by_position = not self.is_named or not source.headed
        if by_position and len(free) == len(names):
            self._refuse_data_as_header(free)
            return free
        # The labels may stand where they did in a training file that had no header either.
        same_layout = len(free) == len(names) + 1 and {*names} < {*column_names([""] * len(free))}
        if self.is_text:
            raise ValueError("The model reads one column of text. Name it with --text.")
        if by_position and not same_layout:
            raise ValueError(
                f"The file has {counted(len(free), 'column')} and the model takes {len(names):,}, "
                "by position. Hide any others with --ignore."
            )
        return [
            find_column(str(name), source.names, source.headed) if is_used else None
            for name, is_used in zip(names, used, strict=True)
        ]

    def for_model(self, table: Any) -> Any:
        if self.is_text:
            return table.column(0)
        columns = [as_column(table[at], f"column {n!r}") for at, n in enumerate(self.features)]
        return ColumnTable(columns, len(table), list(self.features))

    def _refuse_data_as_header(self, places: list[int]) -> None:
        """No trained name shows that the first row is a header, so it might be a row to answer."""
        if not self.source.headed or not self.source.separator or self.options.text:
            return
        if self.is_text:
            raise ValueError("Name the column of text with --text, or pass --no-header.")
        header = pa.array([self.source.names[place] for place in places])
        numbered = header.to_pylist() == [str(place) for place in range(len(places))]
        if not numbered and any(
            READINGS[mark](header).null_count < len(header) for mark in NUMBERS
        ):
            raise ValueError("The first row holds numbers. If it is data, pass --no-header.")

    def _survey(self) -> None:
        for chunk in self.source.chunks("Reading"):
            self.rows += chunk.rows
            for column in self.columns:
                column.survey(chunk)
        settle(self.columns, self.source.separator)
        if unfit := [c for c in self.columns if c.reading and c.hits[c.reading] < c.present]:
            for chunk in self.source.chunks("Checking"):  # fails before any output is written
                for column in unfit:
                    column.read(chunk)

    def chunks(self) -> Iterator[tuple[Any, list[Any]]]:
        """What the model takes, and the cells to copy."""
        for chunk in self.source.chunks("Predicting"):
            yield self._table(chunk), [chunk.columns[place] for place in self.kept]


def _trained_values(model: Any) -> dict[Hashable, Sequence[Any] | None]:
    """Each column's categories, or else a value of its type; nothing for text; None if ignored."""
    if isinstance(model, TextNB):
        return {"text": ()}
    schema = model._state().schema
    names = schema.names or range(schema.width)
    if isinstance(model, CategoricalNB):
        return {n: list(own.tolist()) for n, own in zip(names, model.categories_, strict=True)}
    if not isinstance(model, NaiveBayes):
        return dict.fromkeys(names, (0.0,))
    found: dict[Hashable, Sequence[Any] | None] = {}
    for name, column in model.summary().items():
        by_kind = {"ignore": None, "text": (), "categorical": column.levels}
        found[name] = by_kind.get(column.kind, (EPOCH,) if column.dated else (0.0,))
    return found


def _readings_of(values: Sequence[Any]) -> Sequence[str]:
    found = families(values)
    if found == {"datetime"}:
        return DATES
    return NUMBERS + BOOLEANS if found == {"number"} else ()


def _stand_ins(model: Any) -> Sequence[Sequence[Any]]:
    return model._state().recipe.screen.stand_ins if isinstance(model, NaiveBayes) else ()
