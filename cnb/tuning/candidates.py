"""The settings that a search tries, and the estimators that have them."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from numbers import Number
from typing import Any

import numpy as np

from cnb.estimators.base import BaseNB
from cnb.estimators.estimator import clone
from cnb.tuning.splitters import check_integer, check_random_state

Params = dict[str, Any]

CORE_METHODS = (
    "fit",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score",
)


def is_native(estimator: Any) -> bool:
    """Whether cnb knows how it fits and predicts. A subclass may have changed either."""
    return isinstance(estimator, BaseNB) and all(
        getattr(estimator, name).__module__.startswith("cnb.") for name in CORE_METHODS
    )


def clone_with_params(estimator: Any, params: Params) -> Any:
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(f"estimator must be a model, such as GaussianNB(), not {estimator!r}.")
    model = clone(estimator)
    if params:
        model.set_params(**{name: clone(value) for name, value in params.items()})
    return model


def group_by_params(
    candidates: Sequence[Params], among: Sequence[int], matters: Callable[[str], bool]
) -> list[list[int]]:
    """The candidates' numbers, grouped by their values for the parameters that matter."""
    groups: dict[Any, list[int]] = {}
    for number in among:
        settings = candidates[number].items()
        key = tuple([(name, _identity(value)) for name, value in settings if matters(name)])
        groups.setdefault(key, []).append(number)
    return list(groups.values())


def _identity(value: Any) -> Any:
    return (type(value), value) if isinstance(value, Number | str) else id(value)


def parameter_grid(param_grid: Any) -> list[Params]:
    return [
        dict(zip(grid, values, strict=True))
        for grid in _spaces(param_grid, "param_grid", distributions=False)
        for values in product(*grid.values())
    ]


def sample_parameters(param_distributions: Any, n_iter: int, random_state: Any) -> list[Params]:
    """scikit-learn's draws for the same seed. Lists alone are drawn from without repeats."""
    spaces = _spaces(param_distributions, "param_distributions", distributions=True)
    count, rng = check_integer(1, n_iter, "n_iter"), check_random_state(random_state)

    def draw(values: Any) -> Any:
        if hasattr(values, "rvs"):
            return values.rvs(random_state=rng)
        return values[rng.randint(len(values))]

    if any(hasattr(values, "rvs") for space in spaces for values in space.values()):
        return [{name: draw(values) for name, values in draw(spaces).items()} for _ in range(count)]
    total = sum(map(_size, spaces))
    if count >= total:
        return parameter_grid(spaces)
    if count > total / 100:
        return [_point(spaces, index) for index in rng.permutation(total)[:count].tolist()]
    indices: dict[int, None] = {}
    while len(indices) < count:
        indices[int(rng.randint(total, dtype=np.int64))] = None
    return [_point(spaces, index) for index in indices]


def _size(grid: Params) -> int:
    return math.prod(map(len, grid.values()))


def _point(grids: list[Params], index: int) -> Params:
    """`parameter_grid(grids)[index]`, without listing the others."""
    for grid in grids:
        if index < _size(grid):
            break
        index -= _size(grid)
    steps = np.unravel_index(index, [len(values) for values in grid.values()])
    return {name: grid[name][step] for name, step in zip(grid, steps, strict=True)}


def _spaces(given: Any, what: str, distributions: bool) -> list[Params]:
    spaces = [given] if isinstance(given, Mapping) else given
    if not (isinstance(spaces, Sequence) and spaces and all(hasattr(s, "keys") for s in spaces)):
        raise TypeError(f"{what} must be a dict, or a list of dicts, not {given!r}.")
    for space in spaces:
        for name, values in space.items():
            if distributions and hasattr(values, "rvs"):
                continue
            listed = isinstance(values, Sequence) or getattr(values, "ndim", 0) > 0
            if isinstance(values, str) or not listed or not len(values):
                raise ValueError(
                    f"{what} needs a list of one or more values for {name!r}, not {values!r}."
                )
    return [{name: space[name] for name in sorted(space)} for space in spaces]
