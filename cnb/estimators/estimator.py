"""scikit-learn's estimator protocol. It is imported only in hooks that it alone calls."""

import copy
from typing import Any, Self

import numpy as np

METADATA = {
    "fit": ("sample_weight",),
    "partial_fit": ("classes", "sample_weight"),
    "score": ("sample_weight",),
}


def defaults_of(kind: type) -> dict[str, Any]:
    """A class's parameters, which are all keyword-only, and their defaults."""
    return dict(sorted((kind.__init__.__kwdefaults__ or {}).items()))  # type: ignore[misc]


class Estimator:
    """Parameters are stored as given, under their own names, and checked when they are used."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return defaults_of(cls)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters, by name.

        Parameters
        ----------
        deep : bool, default=True
            As in scikit-learn: also those of any estimator among them.
        """
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, and return the model.

        Parameters
        ----------
        **params
            New values, by name.
        """
        known = self._defaults()
        for name in params:
            if name not in known:
                raise ValueError(
                    f"Invalid parameter {name!r} for {type(self).__name__}. "
                    f"Valid parameters are: {list(known)}."
                )
        for name, value in params.items():
            setattr(self, name, value)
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

    def get_metadata_routing(self) -> Any:
        """What this model asks scikit-learn's meta-estimators to pass on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method, names in METADATA.items():
            for name in names:
                getattr(request, method).add_request(param=name, alias=None)
        return request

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

    def _request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in METADATA[method]:
                raise TypeError(f"{method} takes {list(METADATA[method])}, not {name!r}.")
            getattr(request, method).add_request(param=name, alias=alias)
        # scikit-learn's clone carries an attribute of this name over.
        self._metadata_request: Any = request
        return self
