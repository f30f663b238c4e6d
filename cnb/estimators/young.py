"""The state of a NaiveBayes stream whose plan is not fixed yet."""

from dataclasses import dataclass, field, replace

from cnb.estimators.learner import ModelState
from cnb.training.planning import learn_plan
from cnb.training.sample import Sample, join
from cnb.training.stream import SingleClassWarmup, WarmupBuffer


@dataclass(frozen=True)
class WarmupState(ModelState):
    """A stream whose plan may still change. Pickles and saved copies leave its rows behind."""

    memory: WarmupBuffer | None = field(default=None, repr=False)
    wait: SingleClassWarmup | None = None


def frozen(fitted: ModelState) -> ModelState:
    return ModelState(fitted.schema, fitted.spec, fitted.statistics, fitted.cutoff)


def filled(fitted: ModelState, sample: Sample) -> ModelState:
    """The state of a stream whose plan was learnt from this full sample."""
    spec = fitted.spec
    if len(spec.classes) > 1 or not spec.weighted:
        return frozen(fitted)
    wait = SingleClassWarmup(spec.classes, sample.table.rows)
    return WarmupState(
        fitted.schema, spec, fitted.statistics, fitted.cutoff, WarmupBuffer.of(sample), wait
    )


def reweighted(
    state: WarmupState, memory: WarmupBuffer, wait: SingleClassWarmup, others: Sample
) -> ModelState:
    if not others.table.rows:
        return state
    memory, old = memory.plus(others), state.spec
    if not (wait.is_due(memory) or wait.is_over(memory)):
        return replace(state, memory=memory)
    kept = join(memory.batches)
    spec = learn_plan(kept, old.kinds, old.screen.missing_values, True, old.edges)
    state = replace(state, spec=replace(spec, screen=old.screen), memory=WarmupBuffer.of(kept))
    return frozen(state) if wait.is_over(memory) else state
