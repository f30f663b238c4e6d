"""Which of a call's further arguments go to the estimator, the splitter and the scorers."""

import sys
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

from cnb.estimators.estimator import Estimator
from cnb.tuning.splitters import GroupKFold


class Metadata(NamedTuple):
    """`sample_weight` weighs the scores, except those of scorers that have `score_params`."""

    fit_params: Mapping[str, Any] = {}
    groups: Any = None
    sample_weight: Any = None
    score_params: Mapping[str, Mapping[str, Any]] = {}

    def plus(self, estimator: Any, groups: Any, sample_weight: Any) -> "Metadata":
        """With the arguments that go wherever they can be used."""
        fit_params, result = dict(self.fit_params), self
        if sample_weight is not None:
            if "sample_weight" in fit_params:
                raise ValueError("sample_weight is given twice: by itself, and in params.")
            fit_params["sample_weight"] = sample_weight
            result = result._replace(sample_weight=sample_weight, score_params={})
        if groups is not None:
            if isinstance(estimator, Estimator) and "groups" in estimator._metadata_of("fit"):
                fit_params.setdefault("groups", groups)
            result = result._replace(groups=groups)
        return result._replace(fit_params=fit_params)


def is_routing() -> bool:
    """Whether scikit-learn's metadata routing is switched on."""
    sklearn = sys.modules.get("sklearn")
    return sklearn is not None and bool(sklearn.get_config()["enable_metadata_routing"])


def router(owner: str, estimator: Any, scoring: Any, cv: Any) -> Any:
    from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, MethodMapping

    def calls(callee: str, *callers: str) -> Any:
        mapping = MethodMapping()
        for caller in callers:
            mapping.add(caller=caller, callee=callee)
        return mapping

    named = MetadataRequest(owner="a named scorer")
    named.score.add_request(param="sample_weight", alias=True)
    routes = MetadataRouter(owner=owner).add(
        estimator=estimator, method_mapping=calls("fit", "fit")
    )
    splitter = GroupKFold() if cv is None or isinstance(cv, Integral) else cv
    routes.add(splitter=splitter, method_mapping=calls("split", "fit"))
    for name, scorer in _scorers(scoring).items():
        consumer = estimator if scorer is None else named if isinstance(scorer, str) else scorer
        routes.add(**{f"scorer {name}": consumer}, method_mapping=calls("score", "fit", "score"))
    return routes


def route(routes: Any, scoring: Any, method: str, params: Mapping[str, Any]) -> Metadata:
    """Raises, as scikit-learn does, for metadata that nothing has requested or declined."""
    from sklearn.utils.metadata_routing import process_routing

    routed = process_routing(routes, method, **{n: v for n, v in params.items() if v is not None})
    sample_weight, score_params = None, {}
    for name, scorer in _scorers(scoring).items():
        score_params[name] = dict(routed[f"scorer {name}"]["score"])
        if not callable(scorer):
            sample_weight = score_params[name].get("sample_weight")
    if method != "fit":
        return Metadata({}, None, sample_weight, score_params)
    groups = routed["splitter"]["split"].get("groups")
    return Metadata(dict(routed["estimator"]["fit"]), groups, sample_weight, score_params)


def _scorers(scoring: Any) -> Mapping[str, Any]:
    if isinstance(scoring, list | tuple | set):
        return {str(name): name for name in scoring}
    return scoring if isinstance(scoring, Mapping) else {"score": scoring}
