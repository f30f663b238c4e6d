"""One input of the command, as chunks of Arrow arrays. Arrow gets open files, and never a name."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from cnb.arrays import Indices
from cnb.cli.names import column_names
from cnb.cli.terminal import listed, progress_bar

PARQUET_CELLS, MIN_PARQUET_ROWS = 2**20, 2**10
KEPT_BYTES = 2**27
MESSAGE_CHARACTERS = 2**23  # in a chunk
ROW_NUMBERS = r"__index_level_\d+__|__null_dask_index__"  # columns that pandas and Dask add


class FileChunk(NamedTuple):
    """Arrow arrays, one for each column. `numbers` has each row's place in the input's data."""

    columns: list[Any]
    numbers: Indices

    @property
    def rows(self) -> int:
        return len(self.columns[0])


class Source(ABC):
    """`name` is for messages. Only a text file has a `separator`: its cells have no types."""

    name: str
    names: list[str]
    headed = True
    separator = ""
    titles = 0
    empty_rows = 0  # that the last pass left out, blank lines between rows of several cells aside
    total_rows: Sequence[int] = ()
    _kept: Sequence[tuple[list[Any], float]] = ()

    def chunks(self, doing: str) -> Iterator[FileChunk]:
        """One pass over the input, with a progress bar."""
        first = 0
        with progress_bar(doing) as bar:
            for columns, done in self._kept or self._read_and_keep():
                numbers = np.arange(first, first := first + len(columns[0]))
                if self.total_rows and not (kept := ~np.isin(numbers, self.total_rows)).all():
                    columns, numbers = filtered(columns, kept), numbers[kept]
                if len(numbers):
                    yield FileChunk(columns, numbers)
                bar.update(min(done, 1) - bar.n)

    def _read_and_keep(self) -> Iterator[tuple[list[Any], float]]:
        """A small input is read only once."""
        kept: list[tuple[list[Any], float]] = []
        size, is_small, self.empty_rows = 0, True, 0
        for columns, done in self._read():
            size += sum(column.nbytes for column in columns) if is_small else 0
            is_small = is_small and size <= KEPT_BYTES * done
            kept = [*kept, (columns, done)] if is_small else []
            yield columns, done
        self._kept = kept

    @abstractmethod
    def _read(self) -> Iterator[tuple[list[Any], float]]:
        """Each chunk's columns, and the share of the input that has been read."""


def filtered(columns: list[Any], kept: Any) -> list[Any]:
    """In one call, however many columns there are."""
    return list(pa.record_batch(columns, [""] * len(columns)).filter(kept).columns)


def open_file(path: Path) -> Any:
    return pa.OSFile(bytes(path.absolute()))


class ParquetFiles(Source):
    """One file, or the parts below `folder`. A subfolder such as year=2024 gives a column."""

    def __init__(self, name: str, parts: list[Path], folder: Path | None = None) -> None:
        self.name, self.parts = name, parts
        self.keys = [_partition_keys(part, folder) if folder else {} for part in parts]
        for key in self.keys[0]:
            if all(re.fullmatch(r"-?\d{1,18}", own.get(key) or "0") for own in self.keys):
                for own in self.keys:
                    own[key] = own.get(key) and int(own[key])
        with _opened(parts[0]) as file:
            self.stored = _stored_names(file, self.keys[0])
        self.names = column_names(self.stored)

    def _read(self) -> Iterator[tuple[list[Any], float]]:
        rows = min(max(PARQUET_CELLS // len(self.names), MIN_PARQUET_ROWS), 2**16)
        for number, (part, keys) in enumerate(zip(self.parts, self.keys, strict=True)):
            with _opened(part) as file:
                if odd := set(_stored_names(file, keys)) ^ set(self.stored):
                    raise ValueError(f"Of {self.parts[0]} and {part}, one lacks {listed(odd)}.")
                done = 0
                for batch in file.iter_batches(rows, use_threads=False):
                    done += len(batch)
                    found = {key: pa.repeat(value, len(batch)) for key, value in keys.items()}
                    found.update(zip(batch.schema.names, batch.columns, strict=True))
                    share = (number + done / max(file.metadata.num_rows, 1)) / len(self.parts)
                    yield [found[name] for name in self.stored], share


def _partition_keys(part: Path, folder: Path) -> dict[str, Any]:
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1] if "=" in name)
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }


def _stored_names(file: Any, keys: Iterable[str]) -> list[str]:
    names = [name for name in file.schema_arrow.names if not re.fullmatch(ROW_NUMBERS, name)]
    return names + [key for key in keys if key not in names]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import parquet

    try:
        with open_file(path) as raw:
            yield parquet.ParquetFile(raw, buffer_size=2**16, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {path} as Parquet: {error}") from None


class Messages(Source):
    """Each message's file, text and class. Decoding is slow, so it is done once, into `store`."""

    FILE, TEXT, LABEL = range(3)
    is_labelled = False

    def __init__(self, name: str, rows: Iterable[tuple[str, str, str | None]], store: Path) -> None:
        self.name, self.names, self.store = name, ["file", "text", "label"], store
        schema = pa.schema([(own, pa.string()) for own in self.names])
        with store.open("wb") as file, pa.ipc.new_file(file, schema) as writer:
            for batch in _batched(rows):
                # A file's name, or UTF-7, can hold lone surrogates.
                cells = [
                    [c and c.encode(errors="replace") for c in own]
                    for own in zip(*batch, strict=True)
                ]
                writer.write_batch(pa.record_batch(cells, schema))
                self.is_labelled = batch[0][self.LABEL] is not None

    def _read(self) -> Iterator[tuple[list[Any], float]]:
        with open_file(self.store) as file:
            reader = pa.ipc.open_file(file)
            for number in range(reader.num_record_batches):
                yield reader.get_batch(number).columns, (number + 1) / reader.num_record_batches


def _batched(rows: Iterable[tuple[str, str, Any]]) -> Iterator[list[tuple[str, str, Any]]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + len(row[Messages.TEXT])) >= MESSAGE_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
