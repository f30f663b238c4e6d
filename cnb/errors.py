"""The library's own exceptions and warnings. scikit-learn's tools can catch two of them."""

import sys
from functools import cache
from typing import TypeVar, cast

Raised = TypeVar("Raised", bound=Exception)


class NotFittedError(ValueError, AttributeError):
    """A model was used before it learnt anything.

    Examples
    --------
    >>> import cnb
    >>> try:
    ...     cnb.GaussianNB().predict([[1.0]])
    ... except cnb.NotFittedError:
    ...     print("fit it first")
    fit it first
    """


class CellError(ValueError):
    """Text that its column cannot take. The command puts the parts in its own words.

    It was to be one of the `expected` things, or it has two readings and `option` would choose.
    """

    def __init__(
        self,
        message: str,
        column: str = "",
        cell: object = "",
        expected: str = "",
        option: str = "",
    ) -> None:
        super().__init__(message)
        self.column, self.cell, self.expected, self.option = column, cell, expected, option


class DataConversionWarning(UserWarning):
    """Input had an unexpected shape and was converted, such as labels given as a column.

    Examples
    --------
    >>> import cnb
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=cnb.DataConversionWarning):
    ...     model = cnb.GaussianNB().fit([[1.0], [2.0]], [[0], [1]])
    """


def catchable(exception_type: type[Raised]) -> type[Raised]:
    """The type, also inheriting scikit-learn's class of that name once scikit-learn is loaded."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), exception_type.__name__, None)
    return (
        exception_type
        if theirs is None
        else cast("type[Raised]", _joined(cast("type", exception_type), theirs))
    )


@cache
def _joined(ours: type, theirs: type) -> type:
    # Pickles as the plain class, since the joined one cannot be found by name.
    members = {"__module__": ours.__module__, "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)
