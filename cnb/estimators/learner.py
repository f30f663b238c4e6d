"""What every model does with what it has learnt.

All that a model has learnt is one immutable `ModelState`, replaced in one assignment. So a call
that raises changes nothing, and another thread sees the old model or the new, never a mixture.
"""

import copy
import os
import reprlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

from cnb.arrays import Array, Floats
from cnb.data.reading import Schema
from cnb.estimators.classifier import Classifier, read_only
from cnb.model.priors import check_priors, class_priors
from cnb.statistics.by_class import Statistics

Derived = TypeVar("Derived")

commit_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=commit_lock.acquire,
        after_in_parent=commit_lock.release,
        after_in_child=commit_lock.release,
    )


@dataclass(frozen=True)
class ModelState:
    """`spec` is whatever fixes how rows are counted. Only equal recipes can be merged.

    Of two classes, `predict` gives the second above `cutoff` log-odds. `derived` caches what
    follows from the statistics and the parameters; it starts empty in every copy.
    """

    schema: Schema
    spec: Any
    statistics: Statistics
    cutoff: float = 0.0
    derived: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def part(self) -> Any:
        """The statistics of a model that has one distribution for all its columns."""
        (only,) = self.statistics.parts
        return only

    def derive(self, name: str, make: Callable[[], Derived]) -> Derived:
        if name not in self.derived:
            self.derived[name] = make()
        return cast("Derived", self.derived[name])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.schema, self.spec, self.statistics, self.cutoff)


class Learner(Classifier):
    n_jobs: int | None
    priors: Any
    _fitted: ModelState | None = None

    @property
    def classes_(self) -> Array:
        return read_only(self._state().statistics.classes)

    @property
    def class_count_(self) -> Floats:
        return read_only(self._state().statistics.class_count)

    @property
    def class_prior_(self) -> Floats:
        return self._priors(self._state())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the parameters and all that was learnt, but no rows, for `cnb.load`.

        If it fails, or the process is killed, a file that was there before is left whole.
        """
        from cnb.saving import state

        state.save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        from cnb.saving import new_model, state

        layout = state.layout_of(self)
        kind = layout.name if type(self) is layout.model else type(self)
        return new_model, (kind,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        from cnb.saving import state

        return state.pickled(self)

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        from cnb.saving import state

        state.unpickle(self, pickled)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __setattr__(self, name: str, value: Any) -> None:
        """Smoothing and priors apply to a fitted model at once, so its scorer is dropped."""
        super().__setattr__(name, value)
        if self._fitted is not None and not name.startswith("_"):
            self._update(lambda old: old and replace(old))

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _state(self) -> ModelState:
        if (fitted := self._fitted) is None:
            raise self._not_fitted()
        return fitted

    def _given_priors(self) -> tuple[Any, str]:
        """The priors as the user gave them, and the parameter's name."""
        return self.priors, "priors"

    def _check_priors(self) -> None:
        # As in scikit-learn, `priors` must sum to 1 and `class_prior` may be in proportion.
        priors, name = self._given_priors()
        check_priors(priors, name, sum_to_one=name == "priors")

    def _priors(self, fitted: ModelState) -> Floats:
        self._check_priors()
        statistics = fitted.statistics
        return class_priors(*self._given_priors(), statistics.classes, statistics.class_count)

    def _get_cutoff(self) -> float:
        return self._state().cutoff

    def _set_cutoff(self, cutoff: float) -> None:
        self._update(lambda old: replace(old or self._state(), cutoff=cutoff))

    def _copy_with_state(self, fitted: ModelState) -> Self:
        """A model with these parameters and that state."""
        model = copy.copy(self)
        model._fitted = replace(fitted)
        return model

    def _update(self, change: Callable[[ModelState | None], ModelState | None]) -> None:
        """Replaces the state. If another thread got there first, starts again from its state."""
        while True:
            old = self._fitted
            new = change(old)
            if new is not None and new.cutoff and len(new.statistics.classes) != 2:
                raise ValueError("A model with a threshold must keep exactly two classes.")
            with commit_lock:
                if self._fitted is old:
                    self._fitted = new
                    return


def declare(statistics: Statistics, old: ModelState | None, classes: Array | None) -> Statistics:
    """Holds the statistics to the classes that were declared, earlier or now."""
    if old is not None and old.statistics.declared:
        earlier = old.statistics.classes
        if classes is not None and classes.tolist() != earlier.tolist():
            raise ValueError(
                f"classes={reprlib.repr(classes.tolist())} is not the same as on the last call to "
                f"partial_fit, which declared {reprlib.repr(earlier.tolist())}."
            )
        classes = earlier
    return statistics if classes is None else statistics.declaring(classes)
