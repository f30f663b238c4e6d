"""A scoring model, taken apart into what each column adds by itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cnb.arrays import Floats
from cnb.data.tables import ArrayTable
from cnb.model.scorer import JOINT, Scorer
from cnb.model.scoring_model import ScoringModel
from cnb.model.terms import JointTerm, Terms

OwnTerms = Sequence[Terms | JointTerm]


def terms_by_column(model: ScoringModel) -> dict[int, OwnTerms]:
    """The terms that read each column and no other, renumbered to read column 0."""
    found: dict[int, list[Terms | JointTerm]] = defaultdict(list)
    for terms in model.terms:
        if isinstance(terms, Terms):
            for column, own in zip(terms.columns.tolist(), _separated(terms), strict=True):
                found[column].append(own)
        elif isinstance(terms, JointTerm) and len(terms.columns) == 1:
            found[int(terms.columns[0])].append(terms.at([0]))
    return dict(found)


def evaluate(terms: OwnTerms, n_classes: int, values: Floats) -> Floats:
    """The sum of one column's terms by value and class. A category is given as its key."""
    zeros = np.zeros(n_classes)
    scorer = Scorer(ScoringModel(np.arange(n_classes), 1, terms, zeros, zeros))
    return scorer.run(ArrayTable(values[:, None]), JOINT, 1)


def _separated(terms: Terms) -> Iterator[Terms]:
    stop = 0
    for at in range(len(terms.columns)):
        n_lines = len(terms.keys[at]) + terms.binned if terms.kind == "lookup" else 1
        factor, own = terms.factor[stop : (stop := stop + n_lines)], slice(at, at + 1)
        base, mean, missing = (
            None if lines is None else lines[own]
            for lines in (terms.base, terms.mean, terms.missing)
        )
        parts = replace(terms, factor=factor, base=base, mean=mean, missing=missing)
        yield replace(parts, keys=terms.keys[own]).at([0])
