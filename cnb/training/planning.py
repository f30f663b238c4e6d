"""Learns a plan from a sample: kinds, then bins, then smoothers, then weights."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cnb import limits
from cnb.arrays import Codes, Floats
from cnb.data.labels import encode_labels
from cnb.data.missing import MissingValueMask
from cnb.distributions.bin_smoothing import Smoother
from cnb.training.bins import cut
from cnb.training.choosing import SmootherSearch, choose
from cnb.training.evidence import Evidence, Observed, gaussian_evidence, poisson_evidence, summed
from cnb.training.kinds import Kind, Sampled, is_identifier, read_column
from cnb.training.repeats import Repeats
from cnb.training.sample import Sample
from cnb.training.spec import TableSpec
from cnb.training.text_columns import learn_text, textbook
from cnb.training.weights import fit_weights

NO_EDGES = np.empty(0)


class Binned(NamedTuple):
    """A column of the distinct rows. `bins` number its bins or else its values, -1 if missing."""

    source: Sampled
    edges: Floats
    bins: Codes
    size: int
    values_in_bin: Floats | None = None


def learn_plan(
    sample: Sample,
    wanted: Sequence[Kind | None],
    missing_values: tuple[tuple[Any, ...], ...],
    weighted: bool,
    edges: Sequence[Floats] | None = None,
) -> TableSpec:
    """`wanted` has the kinds that the user chose, and None for the rest. Given `edges` are kept."""
    table, n_features = sample.table, sample.table.n_features
    classes, labels = encode_labels(sample.labels)
    limits.check_classes(len(classes))
    read = [read_column(table.column(j), wanted[j], missing_values[j]) for j in range(n_features)]
    columns, missing_values = [column for column, _ in read], tuple(own for _, own in read)
    repeats = _set_identifiers_aside(columns, wanted, table.names, labels, sample.weights)
    used = {
        j: _binned(column, repeats, None if edges is None else edges[j])
        for j, column in enumerate(columns)
        if column.kind != "ignore"
    }

    # Copies of a column are learnt once, and share its weight.
    originals: dict[tuple[Kind, bytes], int] = {}
    original_of = {j: originals.setdefault(_identity(column), j) for j, column in used.items()}
    distinct = {j: used[j] for j in originals.values()}
    taken = repeats.taken(_by_chance(list(distinct.values()), repeats))
    seen = Observed(repeats.labels, repeats.weights, taken, len(classes))

    odd = np.flatnonzero(taken != 1)
    tallied = {j for j in used if used[j].source.kind not in ("gaussian", "poisson", "text")}
    limits.check_table(len(classes), sum(used[j].size for j in tallied), "bins and categories")
    trials = {
        j: SmootherSearch(column.bins, column.size, column.source.kind == "density", seen, odd)
        for j, column in distinct.items()
        if j in tallied
    }
    choices = dict(zip(trials, choose(list(trials.values())), strict=True))
    smoothers = {j: trials[j].smoother(choice) for j, choice in choices.items()}

    weights, offsets = np.zeros(n_features), np.zeros(len(classes))
    texts = {j: textbook(classes) for j, column in distinct.items() if column.source.kind == "text"}
    if weighted:
        evidence = []
        for j, column in distinct.items():
            if (corpus := column.source.corpus) is not None:
                texts[j], own = learn_text(corpus, seen, repeats.unit, classes)
            elif j in choices:
                own = trials.pop(j).evidence(choices[j])
            else:
                own = _parametric(column, seen)
            evidence.append(own)
        weights[list(distinct)], offsets = fit_weights(evidence, seen)
        sources = np.fromiter(original_of.values(), np.intp)
        weights[list(used)] = weights[sources] / np.bincount(sources)[sources]
    else:
        weights[list(used)] = 1

    numeric = [j for j in used if columns[j].numbers is not None and columns[j].size]
    dates = tuple(j for j in numeric if columns[j].dated)
    return TableSpec(
        kinds=tuple(column.kind for column in columns),
        screen=MissingValueMask(
            missing_values, dates, tuple(j for j in numeric if not columns[j].dated)
        ),
        edges=tuple(used[j].edges if j in used else NO_EDGES for j in range(n_features)),
        smoothers=tuple(
            smoothers.get(original_of.get(j, j), Smoother()) for j in range(n_features)
        ),
        weights=weights,
        classes=classes,
        offsets=offsets,
        unit=repeats.unit,
        weighted=weighted,
        texts={j: texts[original] for j, original in original_of.items() if original in texts},
    )


def _set_identifiers_aside(
    columns: list[Sampled],
    wanted: Sequence[Kind | None],
    names: Sequence[Hashable] | None,
    labels: Codes,
    weights: Floats,
) -> Repeats:
    """Marks identifiers as ignored, and finds the rows that repeat in the other columns."""

    def repeats() -> Repeats:
        return Repeats.of([c.codes for c in columns if c.kind != "ignore"], labels, weights)

    found = repeats()
    rows = slice(None) if found.natural or len(found.firsts) == len(labels) else found.firsts
    used = [j for j, column in enumerate(columns) if column.kind != "ignore"]
    identifiers = [
        j
        for j in used
        if wanted[j] is None
        and is_identifier(columns[j], columns[j].codes[rows], names[j] if names else "")
    ]
    if len(identifiers) == len(used):
        # With nothing else to go on, a run of whole numbers is more likely meant as a feature.
        identifiers = [
            j for j in used if columns[j].numbers is None and columns[j].size == len(labels)
        ]
    for j in identifiers:
        columns[j] = columns[j]._replace(kind="ignore")
    return repeats() if identifiers else found


def _binned(column: Sampled, repeats: Repeats, edges: Floats | None) -> Binned:
    codes = column.codes
    codes = codes if len(codes) == len(repeats.firsts) else codes.take(repeats.firsts)
    if column.corpus is not None:
        column = column._replace(corpus=column.corpus.take(repeats.firsts))
    if column.numbers is None or column.kind not in ("density", "bernoulli"):
        return Binned(column, NO_EDGES, codes, column.size)
    if column.kind == "bernoulli":
        edges, bins = np.zeros(1), (column.numbers > 0).astype(np.int32)
    elif edges is not None:
        bins = np.searchsorted(edges, column.numbers).astype(np.int32)
    else:
        edges, bins = cut(column.numbers, summed(codes + 1, repeats.weights)[1:])
    by_row = np.append(bins, np.int32(-1)).take(codes, mode="wrap")
    variety = np.bincount(bins, minlength=len(edges) + 1).astype(np.float64)
    return Binned(column, edges, by_row, len(edges) + 1, variety)


def _identity(column: Binned) -> tuple[Kind, bytes]:
    kind = column.source.kind
    if column.source.corpus is not None:
        return kind, column.source.corpus.fingerprints().tobytes()
    return kind, (_values(column) if kind in ("gaussian", "poisson") else column.bins).tobytes()


def _values(column: Binned) -> Floats:
    assert column.source.numbers is not None
    return np.append(column.source.numbers, np.nan)[column.bins]


def _parametric(column: Binned, seen: Observed) -> Evidence:
    evidence = gaussian_evidence if column.source.kind == "gaussian" else poisson_evidence
    return evidence(_values(column), seen)


def _by_chance(columns: Sequence[Binned], repeats: Repeats) -> Floats:
    """The weight that each repeated row would have if its columns were independent."""
    expected = np.zeros(len(repeats.weights))
    rows = np.flatnonzero(repeats.weights > 1)
    labels = repeats.labels.astype(np.intp)
    sizes = summed(labels, repeats.weights)[labels[rows]]
    chances = sizes.copy()
    for column in columns:
        if repeats.natural or not (chances > 1).any():
            break
        slots = labels * (column.size + 1) + (column.bins + 1)
        chances *= summed(slots, repeats.weights)[slots[rows]] / sizes
        if column.values_in_bin is not None:
            chances /= np.append(column.values_in_bin, 1)[column.bins[rows]]
    expected[rows] = chances
    return expected
