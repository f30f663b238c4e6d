"""The exceptions and warnings that scikit-learn's tools expect to catch."""

import sys
from functools import cache
from typing import TypeVar, cast

Problem = TypeVar("Problem", bound=Exception)


class NotFittedError(ValueError, AttributeError):
    """A model was used before it learnt anything."""


class DataConversionWarning(UserWarning):
    """Input had an unexpected shape and was converted."""


def catchable(kind: type[Problem]) -> type[Problem]:
    """`kind`, also inheriting scikit-learn's class of that name once scikit-learn is loaded."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, None)
    return kind if theirs is None else cast("type[Problem]", _joined(cast("type", kind), theirs))


@cache
def _joined(ours: type, theirs: type) -> type:
    # Pickles as the plain class, since the joined one cannot be found by name.
    members = {"__module__": ours.__module__, "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)
