"""scikit-learn's metadata routing, for an object that uses metadata itself."""

import copy
import inspect
from typing import Any, Self

ROUTED_METHODS = ("fit", "partial_fit", "score", "split")


class Requests:
    """A method can request any of its parameters besides X and y. It requests `groups` unasked,
    as scikit-learn's group splitters do: without them, held-out rows would leak."""

    def get_metadata_routing(self) -> Any:
        """What scikit-learn's tools should pass to each method, besides X and y."""
        return self._own_requests()

    def _own_requests(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ROUTED_METHODS:
            for name in self._metadata_of(method):
                getattr(request, method).add_request(param=name, alias=name == "groups" or None)
        return request

    def _metadata_of(self, method: str) -> list[str]:
        if (function := getattr(type(self), method, None)) is None:
            return []
        found = list(inspect.signature(function).parameters.values())[1:]
        named = (own.name for own in found if own.kind not in (own.VAR_KEYWORD, own.VAR_POSITIONAL))
        return [name for name in named if name not in ("X", "y")]

    def _request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        from sklearn.utils.metadata_routing import UNCHANGED

        request, known = self._own_requests(), self._metadata_of(method)
        for name, alias in aliases.items():
            if name not in known:
                raise TypeError(f"{method} takes {known}, not {name!r}.")
            if alias != UNCHANGED:
                getattr(request, method).add_request(param=name, alias=alias)
        # scikit-learn's tools look for an attribute of this name.
        self._metadata_request: Any = request
        return self
