"""What the distributions over a column's values or bins share: smoothing that can be learnt."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from cnb import limits
from cnb.arrays import Floats, Indices
from cnb.data.rules import LARGEST
from cnb.distributions.base import ColumnEstimate, Distribution
from cnb.distributions.bin_smoothing import Smoother
from cnb.distributions.held_out import HeldOutTerm, Observations, SampledColumn
from cnb.distributions.smoother_search import SmootherSearch, choose
from cnb.serialization.fields import Fields


@dataclass(frozen=True, eq=False)
class Discrete(Distribution):
    """`smoothers` are learnt, or absent. They count in observations of the sample weight `unit`."""

    ordered: ClassVar[bool] = False

    _: KW_ONLY
    smoothers: tuple[Smoother, ...] = ()
    unit: float = 1.0

    @classmethod
    def learn(
        cls, columns: Sequence[SampledColumn], seen: Observations, weighted: bool
    ) -> tuple[Self, Iterable[HeldOutTerm]]:
        limits.check_table(seen.n_classes, sum(c.size for c in columns), "bins and categories")
        if not (weighted or cls.ordered):
            return cls(range(len(columns))), ()
        odd = np.flatnonzero(seen.taken != 1)
        searches = [SmootherSearch(c.codes, c.size, cls.ordered, seen, odd) for c in columns]
        choices = choose(searches)
        smoothers = tuple(map(SmootherSearch.smoother, searches, choices))
        # Each search is dropped as soon as it has served.
        terms = (searches.pop(0).held_out(choice) for choice in choices)
        return cls(range(len(columns)), smoothers=smoothers, unit=seen.unit), terms

    def _learnt_shares(self, counts: Floats, starts: Indices) -> Floats:
        """By class and value. As when the weights were learnt, they sum to 1 only roughly."""
        shares = np.empty(counts.shape)
        for smoother, (start, stop) in zip(self.smoothers, pairwise(starts.tolist()), strict=True):
            observations = counts[:, start:stop] / self.unit
            # Every value gets a share, since forgetting may have emptied it.
            pooled = observations.sum(axis=0) + 1e-6
            shares[:, start:stop] = smoother.ratios(observations) * (pooled / pooled.sum())
        return shares

    def _describe(
        self, levels: Iterable[Sequence[Any]], counts: Floats, logs: Floats
    ) -> Iterator[ColumnEstimate]:
        stop = 0
        for own in levels:
            span = slice(stop, stop := stop + len(own))
            shares = np.exp(logs[span])
            level_type: Any = "bins" if self.ordered else "categories"
            yield ColumnEstimate(
                level_type, own, shares / shares.sum(axis=0), counts[:, span].sum()
            )

    def _write_smoothers(self) -> dict[str, Any]:
        return {"smoothers": [own.write() for own in self.smoothers], "unit": float(self.unit)}

    @classmethod
    def _read_smoothers(cls, fields: Fields, n_features: int) -> dict[str, Any]:
        listed = n_features if fields.items("smoothers") or cls.ordered else 0
        smoothers = (Smoother.read(s, cls.ordered) for s in fields.children("smoothers", listed))
        return {"smoothers": tuple(smoothers), "unit": fields.number("unit", 5e-324, LARGEST)}
