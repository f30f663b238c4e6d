"""Learns the spec of NaiveBayes from a sample: kinds, then bins, then smoothing, then weights."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from cnb.arrays import Codes, Floats
from cnb.data.parser import ColumnParser, TableParser
from cnb.distributions import COLUMN_KINDS
from cnb.distributions.base import Distribution
from cnb.distributions.held_out import HeldOutTerm, Observations, SampledColumn, summed
from cnb.statistics.sample import Sample
from cnb.training.kinds import TypedColumn, is_identifier, kept_parser, read_column
from cnb.training.repeats import Repeats
from cnb.training.spec import IGNORED, ModelSpec, Weighting
from cnb.training.weights import fit_weights


def learn_spec(
    sample: Sample,
    wanted: Sequence[str | None],
    parsers: Sequence[ColumnParser],
    weighted: bool,
    edges: Mapping[int, Floats | None] | None = None,
) -> ModelSpec:
    """`wanted` has the kinds that the user chose, and None for the rest. Given `edges` are kept."""
    table, labels, weights, _ = sample.rows
    typed = [read_column(table.column(j), wanted[j], own) for j, own in enumerate(parsers)]
    repeats = _set_identifiers_aside(typed, wanted, table.names, labels, weights)
    columns = {}
    for j, own in enumerate(typed):
        if own.kind != IGNORED:
            column = (
                own.cells if len(labels) == len(repeats.firsts) else own.cells.take(repeats.firsts)
            )
            given = edges.get(j) if edges else None
            columns[j] = COLUMN_KINDS[own.kind].discretise(column, repeats.weights, given)

    # Copies of a column are learnt once, and share its weight.
    firsts: dict[tuple[str, bytes], int] = {}
    original_of = {
        j: firsts.setdefault((typed[j].kind, own.fingerprint()), j) for j, own in columns.items()
    }
    taken = repeats.taken(_by_chance([columns[j] for j in firsts.values()], repeats))
    seen = Observations(repeats.labels, repeats.weights, taken, sample.classes, repeats.unit)

    learnt: dict[int, tuple[Distribution, int]] = {}
    terms: dict[int, HeldOutTerm] = {}
    for kind, block in _blocks({j: typed[j].kind for j in firsts.values()}):
        distribution, held_out = kind.learn([columns[j] for j in block], seen, weighted)
        learnt.update((j, (distribution, place)) for place, j in enumerate(block))
        terms.update(zip(block, held_out, strict=True) if weighted else ())
    distributions = tuple(
        learnt[original_of[block[0]]][0].take([learnt[original_of[j]][1] for j in block], block)
        for _, block in _blocks({j: typed[j].kind for j in columns})
    )

    weighting = None
    if weighted:
        by_column = np.zeros(table.n_features)
        by_column[sorted(terms)], offsets = fit_weights([terms[j] for j in sorted(terms)], seen)
        sources = np.fromiter(original_of.values(), np.intp)
        by_column[list(columns)] = by_column[sources] / np.bincount(sources)[sources]
        by_term = tuple(by_column[list(own.columns)] for own in distributions)
        weighting = Weighting(by_term, sample.classes, offsets)

    return ModelSpec(distributions, TableParser(tuple(map(kept_parser, typed))), weighting)


def _blocks(kinds: Mapping[int, str]) -> Iterator[tuple[type[Distribution], list[int]]]:
    """The columns of each distribution object."""
    for name, kind in COLUMN_KINDS.items():
        columns = [j for j, own in kinds.items() if own == name]
        for start in range(0, len(columns), size := kind.max_columns or len(kinds) + 1):
            yield kind, columns[start : start + size]


def _set_identifiers_aside(
    columns: list[TypedColumn],
    wanted: Sequence[str | None],
    names: Sequence[Hashable] | None,
    labels: Codes,
    weights: Floats,
) -> Repeats:
    """Marks identifiers as ignored, and finds the rows that repeat in the other columns."""

    def repeats() -> Repeats:
        return Repeats.of([c.cells.codes for c in columns if c.kind != IGNORED], labels, weights)

    found = repeats()
    rows = slice(None) if found.natural or len(found.firsts) == len(labels) else found.firsts
    used = {j: column.cells for j, column in enumerate(columns) if column.kind != IGNORED}
    identifiers = [
        j
        for j, cells in used.items()
        if wanted[j] is None
        and is_identifier(columns[j], cells.codes[rows], names[j] if names else "")
    ]
    if len(identifiers) == len(used):
        # With nothing else to go on, a run of whole numbers is more likely meant as a feature.
        identifiers = [j for j, c in used.items() if c.numbers is None and c.size == len(labels)]
    for j in identifiers:
        columns[j] = columns[j]._replace(kind=IGNORED)
    return repeats() if identifiers else found


def _by_chance(columns: Sequence[SampledColumn], repeats: Repeats) -> Floats:
    """The weight that each repeated row would have if its columns were independent."""
    expected = np.zeros(len(repeats.weights))
    rows = np.flatnonzero(repeats.weights > 1)
    labels = repeats.labels.astype(np.intp)
    sizes = summed(labels, repeats.weights)[labels[rows]]
    chances = sizes.copy()
    for column in columns:
        if repeats.natural or not (chances > 1).any():
            break
        slots = labels * (column.size + 1) + (column.codes + 1)
        chances *= summed(slots, repeats.weights)[slots[rows]] / sizes
        if column.values_in_bin is not None:
            chances /= np.append(column.values_in_bin, 1)[column.codes[rows]]
    expected[rows] = chances
    return expected
