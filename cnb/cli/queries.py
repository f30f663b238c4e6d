"""A file as the tables that a model is asked about."""

from argparse import Namespace
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cnb import CategoricalNB, NaiveBayes, TextNB
from cnb.cli.columns import FileColumn, settle
from cnb.cli.datasets import Dataset
from cnb.cli.dialect import column_names, find_column
from cnb.cli.files import open_source
from cnb.cli.readings import BOOLEANS, DATES, NUMBERS, READINGS
from cnb.cli.terminal import counted
from cnb.data.categories import families
from cnb.data.cells import EPOCH
from cnb.data.columns import as_column
from cnb.data.tables import ColumnTable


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
        missing_values = _missing_values(model) or [()] * len(trained)
        for (name, values), place, own in zip(trained.items(), places, missing_values, strict=True):
            if values is not None and place is not None:
                readings = self._allowed(_readings_of(values))
                markers = [*options.missing, *(value for value in own if isinstance(value, str))]
                # A marker among categories is unseen, and so is no evidence as it stands.
                markers += self._markers() if readings else []
                label = self.source.names[place]
                self.features[name] = FileColumn(label, place, markers, readings, bool(readings))
        self._survey()
        # Categories from Python that no reading gives, such as intervals, go by their spelling.
        self.spelt: dict[Hashable, dict[str, Any]] = {}
        for name, column in self.features.items():
            if column and not column.readings and (known := trained[name]):
                by_spelling = {str(own): own for own in known}
                column.unite_spellings(by_spelling)
                # If none is spelt so, the model says that the column's type has changed.
                is_spelt = bool(column.respelt or by_spelling.keys() & column.seen.keys())
                if is_spelt and families(known) != {"string"}:
                    self.spelt[name] = by_spelling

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
        if self.is_text:
            raise ValueError("The model reads one column of text. Name it with --text.")
        if by_position:
            # The labels may stand where they did in a training file that had no header either.
            numbered = dict(zip(column_names([""] * len(free)), free, strict=True))
            if len(free) == len(names) + 1 and {*names} < {*numbered}:
                return [numbered[str(name)] for name in names]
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
        columns = []
        for name, cells in zip(self.features, table.columns, strict=True):
            if name in self.spelt:
                cells = np.fromiter(map(self.spelt[name].get, cells.to_pylist()), object)
            columns.append(as_column(cells, f"column {name!r}"))
        return ColumnTable(columns, len(table), list(self.features))

    def _refuse_data_as_header(self, places: list[int]) -> None:
        """No trained name shows that the first row is a header, so it might be a row to answer."""
        if not self.source.headed or not self.source.separator:
            return
        if self.is_text:
            if self.options.text:
                return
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
    names = schema.names or range(schema.n_features)
    if isinstance(model, CategoricalNB):
        return {n: list(own.tolist()) for n, own in zip(names, model.categories_, strict=True)}
    if not isinstance(model, NaiveBayes):
        return dict.fromkeys(names, (0.0, True))  # it does not know which it was given
    found: dict[Hashable, Sequence[Any] | None] = {}
    for name, column in model.summary().items():
        by_kind = {"ignore": None, "text": (), "categorical": column.levels}
        by_kind["bernoulli"] = (True,)
        found[name] = by_kind.get(column.kind, (EPOCH,) if column.dated else (0.0,))
    return found


def _readings_of(values: Sequence[Any]) -> Sequence[str]:
    found = families(values)
    if found == {"datetime"}:
        return DATES
    if found != {"number"} or any(isinstance(own, int) and abs(own) > 2**53 for own in values):
        return ()
    if not any(isinstance(own, bool) for own in values):
        return NUMBERS
    # Of two that fit equally badly, an error names the first.
    return BOOLEANS + NUMBERS if isinstance(values[0], bool) else NUMBERS + BOOLEANS


def _missing_values(model: Any) -> Sequence[Sequence[Any]]:
    parser = model._state().spec.parser
    return [own.missing_markers for own in parser.columns] if parser else ()
