"""Rows are paired by position. Where the inputs show that to be a mistake, it is refused."""

import sys
from typing import Any


def check_row_order(**inputs: Any) -> None:
    """Refuses pandas objects whose indexes have the same labels in different orders.

    Indexes with other labels say nothing of how the rows belong together, and are let through.
    Dask collections are refused if computing them one by one would shuffle them apart.
    """
    lazy = [name for name, own in inputs.items() if hasattr(type(own), "__dask_graph__")]
    if len(lazy) > 1 and any(unordered_shuffles(inputs[name]) for name in lazy):
        raise ValueError(
            f"{lazy[0]} and {lazy[1]} come from a Dask shuffle, which gives its rows in another "
            "order each time. Compute the frame once and take both from that, or use cnb.dask."
        )
    if (pandas := sys.modules.get("pandas")) is None:
        return
    indexed = pandas.Series, pandas.DataFrame
    indexes = [(name, own.index) for name, own in inputs.items() if isinstance(own, indexed)]
    for at, (name, index) in enumerate(indexes):
        for earlier, other in indexes[:at]:
            if _is_reordering(other, index):
                raise ValueError(
                    f"{earlier} and {name} have the same index labels in different orders, so "
                    f"their rows may not belong together. To pair them by label, pass "
                    f"{name}.loc[{earlier}.index]; to pair them by position, {name}.to_numpy()."
                )


def _is_reordering(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.equals(second):
        return False
    codes, _ = first.append(second).factorize(use_na_sentinel=False)
    own, others = codes[: len(first)], codes[len(first) :]
    if (own == others).all():  # equal labels in indexes of different types
        return False
    own.sort()
    others.sort()
    return bool((own == others).all())


def unordered_shuffles(data: Any) -> set[str]:
    """The steps behind a Dask collection whose rows come in whatever order its tasks finish."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in data.__dask_graph__()}
    return {name for name in names if name.startswith(("diskshuffle-", "shuffle-barrier-"))}
