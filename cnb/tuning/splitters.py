"""Ways to make folds. For the same seed, each gives the folds of its namesake in scikit-learn."""

import heapq
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from cnb.arrays import Codes, Indices
from cnb.data.labels import encode_labels, label_column, read_labels
from cnb.data.rows import row_count


def random_source(seed: Any) -> "np.random.RandomState":
    if isinstance(seed, np.random.RandomState):
        return seed
    if isinstance(seed, np.random.Generator):
        return np.random.RandomState(seed.bit_generator)
    if seed is None:  # follows np.random.seed
        seed = np.random.randint(2**31 - 1)  # noqa: NPY002
    return np.random.RandomState(seed)


def at_least(least: int, value: Any, name: str) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer, {least} or more, not {value!r}.")
    return int(value)


def other_rows(rows: Indices, total: int) -> Indices:
    kept = np.ones(total, bool)
    kept[rows] = False
    return np.flatnonzero(kept)


class Splitter(ABC):
    """Each fold is tested on the model of all other rows."""

    @abstractmethod
    def tests(self, rows: int, y: Any, groups: Any) -> Any:
        """A sequence with each fold's rows."""

    @abstractmethod
    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int: ...

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """The training rows and the test rows of each fold."""
        rows = row_count(X)
        return ((other_rows(test, rows), test) for test in self.tests(rows, y, groups))

    def _ignore(self, groups: Any) -> None:
        if groups is not None:
            warnings.warn(
                f"{type(self).__name__} ignores groups. GroupKFold keeps each in one fold.",
                stacklevel=3,
            )


@dataclass
class StratifiedKFold(Splitter):
    """Folds that each have about the same share of every class."""

    n_splits: int = 5
    _: KW_ONLY
    shuffle: bool = False
    random_state: Any = None

    def tests(self, rows: int, y: Any, groups: Any) -> list[Indices]:
        self._ignore(groups)
        if self.random_state is not None and not self.shuffle:
            raise ValueError("random_state has no effect unless shuffle=True.")
        source = random_source(self.random_state) if self.shuffle else None
        return _deal(_classes_to_deal(rows, y, self.n_splits), self.n_splits, source)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


@dataclass(kw_only=True)
class RepeatedStratifiedKFold(Splitter):
    """Shuffled, stratified folds, made `n_repeats` times over."""

    n_splits: int = 5
    n_repeats: int = 10
    random_state: Any = None

    def tests(self, rows: int, y: Any, groups: Any) -> list[Indices]:
        self._ignore(groups)
        members, source = _classes_to_deal(rows, y, self.n_splits), random_source(self.random_state)
        repeats = range(at_least(1, self.n_repeats, "n_repeats"))
        return [test for _ in repeats for test in _deal(members, self.n_splits, source)]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits * self.n_repeats


@dataclass
class GroupKFold(Splitter):
    """Folds of about equal size that keep the rows of each group together."""

    n_splits: int = 5

    def tests(self, rows: int, y: Any, groups: Any) -> list[Indices]:
        folds = at_least(2, self.n_splits, "The number of folds")
        if groups is None:
            raise ValueError("GroupKFold needs groups.")
        codes = encode_labels(label_column(groups, "groups")[0]).codes
        if len(codes) != rows:
            raise ValueError(f"groups has {len(codes)} values for {rows} rows.")
        sizes = np.bincount(codes)
        if len(sizes) < folds:
            raise ValueError(f"Cannot make {folds} folds from {len(sizes)} groups.")
        fold_of, loads = np.empty(len(sizes), np.int32), [(0, fold) for fold in range(folds)]
        for group in np.argsort(sizes, kind="stable")[::-1].tolist():
            load, fold_of[group] = lightest = loads[0]
            heapq.heapreplace(loads, (load + int(sizes[group]), lightest[1]))
        return _members(fold_of[codes])

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


@dataclass
class LeaveOneOut(Splitter):
    """Every row is a fold."""

    def tests(self, rows: int, y: Any, groups: Any) -> Indices:
        self._ignore(groups)
        return np.arange(at_least(2, rows, "For leave-one-out, the number of samples"))[:, None]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return row_count(X)


def _members(codes: Codes) -> list[Indices]:
    """The rows that have each code."""
    sizes = np.bincount(codes)
    narrow = codes.astype(np.min_scalar_type(len(sizes)))  # which NumPy sorts in linear time
    return np.split(np.argsort(narrow, kind="stable"), sizes.cumsum()[:-1])


def _classes_to_deal(rows: int, y: Any, folds: int) -> list[Indices]:
    """The rows of each class, in order of the classes' first appearance."""
    at_least(2, folds, "The number of folds")
    members = _members(encode_labels(read_labels(y, rows)).codes)
    sizes = [len(own) for own in members]
    if max(sizes) < folds:
        raise ValueError(
            f"Cannot make {folds} stratified folds: n_samples={rows}, and the largest class has "
            f'{max(sizes)}. Use fewer folds, or cv="loo" to leave one row out at a time.'
        )
    if min(sizes) < folds:
        warnings.warn(
            f"The smallest class has fewer rows ({min(sizes)}) than there are folds ({folds}), "
            "so some folds lack it.",
            stacklevel=3,
        )
    return sorted(members, key=lambda own: own[0])


def _deal(
    members: list[Indices], folds: int, source: "np.random.RandomState | None"
) -> list[Indices]:
    """Deals class after class round the folds, to settle how many of its rows each one gets."""
    fold_of, dealt = np.empty(sum(map(len, members)), np.int32), 0
    for own in members:
        shares = len(own) // folds + ((np.arange(folds) - dealt) % folds < len(own) % folds)
        places = np.repeat(np.arange(folds), shares)
        if source is not None:
            source.shuffle(places)
        fold_of[own] = places
        dealt += len(own)
    return _members(fold_of)
