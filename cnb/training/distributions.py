"""Turns the statistics counted under a plan into each column's distribution and log terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from cnb.arrays import Floats, Indices
from cnb.data.categories import Categories
from cnb.distributions.additive_smoothing import Smoothing, log_shares
from cnb.distributions.formulas import (
    Gaussians,
    categorical_terms,
    poisson_rates,
    poisson_terms,
)
from cnb.model.priors import log_of
from cnb.model.terms import Terms, lookup
from cnb.model.text_term import TextTerm, WordSmoothing
from cnb.statistics.by_class import Statistics
from cnb.training.spec import Counted, TableSpec
from cnb.training.text_columns import TOKENIZER

LAPLACE, NO_SMOOTHING = Smoothing(1.0), Smoothing(0.0)


@dataclass(frozen=True)
class Distributions:
    """`smoothing` is what `alpha` or `m` ask for, or None to use what was learnt."""

    spec: TableSpec
    statistics: Statistics
    smoothing: Smoothing | None
    var_smoothing: Any

    def part(self, counted: Counted) -> Any:
        return self.statistics.parts[list(self.spec.groups).index(counted)]

    def gaussians(self) -> Gaussians:
        return Gaussians.of(self.part("moments"), self.var_smoothing)

    def rates(self) -> Floats:
        return poisson_rates(self.part("events"), self.smoothing or LAPLACE)

    def categories(self) -> dict[int, Categories]:
        if "categories" not in self.spec.groups:
            return {}
        levels = map(Categories, self.part("categories").levels)
        return dict(zip(self.spec.groups["categories"], levels, strict=True))

    def counts(self, counted: Counted) -> dict[int, Floats]:
        """Each column's counts by class and bin, or by class and category."""
        part = self.part(counted)
        counts: Floats = part.totals[0] if counted == "bins" else part.counts
        starts: Indices = self.spec.bin_starts if counted == "bins" else part.starts
        spans = zip(self.spec.groups[counted], pairwise(starts.tolist()), strict=True)
        return {column: counts[:, start:stop] for column, (start, stop) in spans}

    def logs(self, column: int, counts: Floats) -> Floats:
        """Log probabilities by bin or category, and class."""
        spec, ordered = self.spec, self.spec.kinds[column] == "density"
        smoothing = self.smoothing
        if smoothing is None and not spec.weighted:
            smoothing = NO_SMOOTHING if ordered else LAPLACE
        if smoothing is None or ordered:
            observations = counts / spec.unit
            # Every bin gets a share, since forgetting may have emptied it.
            pooled = observations.sum(axis=0) + 1e-6
            shares = spec.smoothers[column].ratios(observations) * (pooled / pooled.sum())
            if smoothing is None:
                # As the weights were learnt: these sum to 1 only roughly.
                return log_of(shares.T)
            counts = shares * (counts.sum(axis=1) / shares.sum(axis=1))[:, None]
        starts = np.array([0, counts.shape[1]], np.intp)
        return log_shares(counts, starts, smoothing.within_columns(counts, starts, None), True)

    def text_terms(self) -> list[TextTerm]:
        spec, given, scorers = self.spec, self.smoothing, []
        for at, column in enumerate(spec.groups.get("words", ())):
            learnt = spec.texts[column]
            smoothing = WordSmoothing(alpha=learnt.alpha if given is None else float(given.alpha))
            if given is not None and given.m is not None:
                smoothing = WordSmoothing(alpha=0.0, m=given.m, pooled=True)
            counts = self.part("words").columns[at]
            calibration = learnt.calibration_for(self.statistics.classes)
            term = TextTerm(column, TOKENIZER, counts, smoothing, calibration)
            scorers.append(term.times(spec.weights[column]))
        return scorers

    def terms(self, categories: dict[int, Categories]) -> Iterator[Terms]:
        """Each part's terms, weighted. Text columns score themselves."""
        for counted, columns in self.spec.groups.items():
            if counted == "words":
                continue
            if counted == "moments":
                terms = self.gaussians().terms()
            elif counted == "events":
                terms = poisson_terms(self.rates())
            else:
                logs = np.vstack([self.logs(*own) for own in self.counts(counted).items()])
                logs = np.ascontiguousarray(logs)
                if counted == "bins":
                    terms = lookup(logs, [self.spec.edges[j] for j in columns], binned=True)
                else:
                    terms = categorical_terms(logs, list(categories.values()))
            yield terms.times(self.spec.weights[columns]).at(columns)
