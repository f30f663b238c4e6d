"""How the spec of NaiveBayes follows a stream of rows."""

from dataclasses import replace
from typing import Any

from cnb.data.coding import factorize
from cnb.data.labelled import LabelledRows
from cnb.statistics.sample import Sample
from cnb.training.learning import Settings, learn_spec
from cnb.training.pieces import add
from cnb.training.spec import IGNORED, ModelSpec
from cnb.training.state import ModelState
from cnb.training.warmup import Warmup


def learnt(model: Any, old: ModelState | None, new: ModelState, rows: LabelledRows) -> ModelState:
    """During the warm-up, the spec is learnt again as the sample grows."""
    if old is None:
        return replace(new, warmup=Warmup(Sample.of_table(rows).detached()).renewed())
    if new is old or old.warmup is None:
        return new
    kept, more = old.warmup.sample, _sample(model, old, rows)
    warmup = old.warmup.plus(more)
    if kept.is_complete == warmup.sample.is_complete and not warmup.is_due:
        _check_ignored(model, old, more)
        return replace(new, warmup=warmup)
    warmup = replace(warmup, sample=warmup.sample.without_empty_classes().settled())
    if kept.is_complete:
        counter = model._start(warmup.sample)
        counts = (model._count(counter, own) for own in (kept.labelled(), rows))
        new = replace(add(*counts), cutoff=old.cutoff)
    else:
        new = replace(new, spec=_reweighted(old.spec, warmup.sample, model._settings(old.schema)))
    return replace(new, warmup=warmup.renewed())


def forgotten(model: Any, old: ModelState, new: ModelState, rows: LabelledRows) -> ModelState:
    if new is old or old.warmup is None:
        return new
    warmup = old.warmup.minus(_sample(model, old, rows))
    return replace(new, warmup=warmup if warmup.sample.parts else None)


def _sample(model: Any, old: ModelState, rows: LabelledRows) -> Sample:
    assert old.warmup is not None
    rows = replace(rows, table=old.counter.match(rows.table, model._name))
    return Sample.of_table(rows, old.warmup.sample.stop).detached()


def _check_ignored(model: Any, state: ModelState, sample: Sample) -> None:
    """Refuses now what counting skips, but a later spec would read and fail on."""
    wanted, table = model._wanted_kinds(state.schema), sample.rows.table
    kinds = state.spec.kinds(len(wanted))
    unsure = [j for j, kind in enumerate(kinds) if kind == IGNORED and wanted[j] is None]
    for j in unsure:
        factorize(table.column(j))


def _reweighted(old: ModelSpec, sample: Sample, settings: Settings) -> ModelSpec:
    """Rows that the sample has dropped cannot be counted again, so kinds and bins stay."""
    assert old.parser is not None
    parsers = old.parser.columns
    edges = {j: own.edges_of(at) for own in old.marginals for at, j in enumerate(own.columns)}
    settings = settings._replace(
        kinds=old.kinds(len(parsers)),
        weighted=old.weighting is not None,
        bins=edges,
        interactions=(),
    )
    return replace(learn_spec(sample, parsers, settings), parser=old.parser)
