"""scikit-learn's estimator protocol. It is imported only in hooks that it alone calls."""

import copy
import inspect
from functools import cache
from typing import Any, Self, cast

import numpy as np

from cnb.estimators.requests import Requests


@cache
def _constructor_defaults(kind: type) -> dict[str, Any]:
    """A constructor that takes **kwargs is taken to hand them to the next in line."""
    defaults: dict[str, Any] = {}
    for base in kind.__mro__[:-1]:
        if "__init__" not in vars(base):
            continue
        found = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        named = (own for own in found if own.kind not in (own.VAR_KEYWORD, own.VAR_POSITIONAL))
        defaults = {own.name: own.default for own in named} | defaults
        if not found or found[-1].kind != found[-1].VAR_KEYWORD:
            break
    required = {name: own for name, own in defaults.items() if own is inspect.Parameter.empty}
    return required | dict(sorted(defaults.items()))


def clone(value: Any) -> Any:
    """An unfitted estimator with the same parameters. Any other value is copied."""
    if isinstance(value, type):
        return value
    if hasattr(value, "__sklearn_clone__"):
        return value.__sklearn_clone__()
    if hasattr(value, "get_params"):
        return _rebuilt(value)
    if type(value) in (list, tuple):
        return type(value)(map(clone, value))
    return copy.deepcopy(value)


def _rebuilt(estimator: Any) -> Any:
    params = estimator.get_params(deep=False)
    twin = type(estimator)(**{name: clone(own) for name, own in params.items()})
    if hasattr(estimator, "_metadata_request"):
        twin._metadata_request = copy.deepcopy(estimator._metadata_request)
    return twin


class Estimator(Requests):
    """Parameters are stored as given, under their own names, and checked when they are used."""

    _estimator_type = "classifier"  # how scikit-learn tells, before 1.6

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return _constructor_defaults(cast("type", cls))

    def __sklearn_clone__(self) -> Self:
        twin: Self = _rebuilt(self)
        return twin

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters, by name.

        Parameters
        ----------
        deep : bool, default=True
            As in scikit-learn: also those of any estimator among them.
        """
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{inner}": own for inner, own in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, and return the model.

        Parameters
        ----------
        **params
            New values, by name. `estimator__alpha` names a parameter of an estimator among them.
        """
        known = self._defaults()
        for name in params:
            outer, nested, _ = name.partition("__")
            holder = params.get(outer, getattr(self, outer, None))
            if outer not in known or (nested and not hasattr(holder, "set_params")):
                raise ValueError(
                    f"Invalid parameter {name!r} for {type(self).__name__}. "
                    f"Valid parameters are: {list(known)}."
                )
        for name in sorted(params, key=lambda name: "__" in name):
            outer, _, inner = name.partition("__")
            if inner:
                getattr(self, outer).set_params(**{inner: params[name]})
            else:
                setattr(self, name, params[name])
        return self

    def __repr__(self) -> str:
        with np.printoptions(threshold=8):
            shown = {name: repr(value) for name, value in self.get_params(False).items()}
        defaults = self._defaults()
        changed = [f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(sparse=True, allow_nan=True),
        )

    def _more_tags(self) -> dict[str, Any]:
        """What scikit-learn reads before 1.6."""
        return {"requires_y": True, "allow_nan": True}

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's meta-estimators to pass metadata on to `fit`.

        Parameters
        ----------
        **aliases : bool, str or None
            By parameter: whether to pass it, or the name that it is given under.
        """
        return self._request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's meta-estimators to pass metadata on to `partial_fit`.

        Parameters
        ----------
        **aliases : bool, str or None
            By parameter: whether to pass it, or the name that it is given under.
        """
        return self._request("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's meta-estimators to pass metadata on to `score`.

        Parameters
        ----------
        **aliases : bool, str or None
            By parameter: whether to pass it, or the name that it is given under.
        """
        return self._request("score", aliases)
