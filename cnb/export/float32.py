"""The structs of a model that is to compute in float32 alone."""

from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.export import structs
from cnb.export import text_structs as texts
from cnb.export.centring import centred, centred_model
from cnb.export.columns import name_of
from cnb.export.structs import Struct, Structs
from cnb.model.scoring_model import ScoringModel

LARGEST = float(np.finfo(np.float32).max)
# In standard deviations. Means that rounding would move further are kept as two floats.
MAX_SHIFT = 2e-6


def scoring_struct(model: ScoringModel) -> Struct:
    struct: Any = structs.scoring_struct(centred_model(model))
    groups = struct["groups"].items
    for group in groups:
        _narrow(model, group)
    rests = [None if (own := g["mean"]) is None else own - own.astype(np.float32) for g in groups]
    pairs = list(zip(groups, rests, strict=True))
    if any(rest is not None and (abs(rest * g["factor"]) > MAX_SHIFT).any() for g, rest in pairs):
        for group, rest in pairs:
            group["mean_rest"] = rest
    if struct["missing_values"] is not None:
        struct["missing_values"] = _finite_in_range(struct["missing_values"])
    struct["cutoff"] = float(_finite_in_range(np.array(model.cutoff)))
    return dict(struct)


def text_structs(model: ScoringModel) -> Structs:
    found: Any = texts.text_structs(model)
    for term in found.items:
        term["word_base"] = None
        if term["starts"] is None:
            term["values"] = centred(term["values"])
        term.update({name: centred(term[name]) for name in ("class_base", "absent")})
    return Structs(*found)


def _narrow(model: ScoringModel, group: Any) -> None:
    tables = [group[name] for name in ("factor", "mean", "base") if group[name] is not None]
    for table in [*tables, *(group["covariance"].items[0].values() if group["covariance"] else ())]:
        if np.any((abs(table) > LARGEST) & np.isfinite(table)):
            raise ValueError(
                "The model has numbers beyond the range of float32. Rescale its columns, or "
                "export it with dtype='float64'."
            )
    lowest, highest, threshold = _finite_in_range(np.array(list(group["rule"].values())))
    threshold = _as_edges(np.array([threshold]))[0]
    group["rule"] = {"lowest": lowest, "highest": highest, "threshold": threshold}
    for column, axis in zip(
        group["columns"], group["axes"].items if group["axes"] else (), strict=False
    ):
        keys = _finite_in_range(axis["keys"])
        axis["keys"] = _as_edges(keys) if axis["kind"] == structs.BINS else keys
        if axis["kind"] == structs.KEYS and not np.diff(keys.astype(np.float32)).all():
            raise ValueError(
                f"Column {name_of(model, column)!r} has categories that float32 cannot tell apart. "
                "Give them as strings, or export the model with dtype='float64'."
            )


def _finite_in_range(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values.clip(-LARGEST, LARGEST), values)


def _as_edges(edges: Floats) -> Floats:
    """The last float32 on the lower side of each edge, taking 0.1f to mean 0.1."""
    nearest = edges.astype(np.float32)
    meant = np.where(abs(nearest) < 2**24, nearest.astype(str).astype(float), nearest)
    with np.errstate(over="ignore"):
        below = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(meant > edges, below, nearest).astype(float)
