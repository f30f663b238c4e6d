"""The state of a NaiveBayes stream whose plan is not fixed yet."""

from dataclasses import dataclass, field, replace

from cnb.learning.planning import learn_plan
from cnb.learning.sample import Sample, join
from cnb.learning.stream import Memory, Wait
from cnb.models.learner import Fitted


@dataclass(frozen=True)
class Young(Fitted):
    """A stream whose plan may still change. Pickles and saved copies leave its rows behind."""

    memory: Memory | None = field(default=None, repr=False)
    wait: Wait | None = None


def frozen(fitted: Fitted) -> Fitted:
    return Fitted(fitted.schema, fitted.recipe, fitted.statistics, fitted.cutoff)


def filled(fitted: Fitted, sample: Sample) -> Fitted:
    """The state of a stream whose plan was learnt from this full sample."""
    plan = fitted.recipe
    if len(plan.classes) > 1 or not plan.weighted:
        return frozen(fitted)
    wait = Wait(plan.classes, sample.table.rows)
    return Young(fitted.schema, plan, fitted.statistics, fitted.cutoff, Memory.of(sample), wait)


def reweighted(state: Young, memory: Memory, wait: Wait, others: Sample) -> Fitted:
    if not others.table.rows:
        return state
    memory, old = memory.plus(others), state.recipe
    if not (wait.is_due(memory) or wait.is_over(memory)):
        return replace(state, memory=memory)
    kept = join(memory.batches)
    plan = learn_plan(kept, old.kinds, old.screen.stand_ins, True, old.edges)
    state = replace(state, recipe=replace(plan, screen=old.screen), memory=Memory.of(kept))
    return frozen(state) if wait.is_over(memory) else state
