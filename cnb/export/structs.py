"""A scoring model as the structs of src/runtime/, field by field in their order.

binary.py writes such structs as a file, and literals.py as C source.
"""

import platform
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cnb._core import simd, terms
from cnb.arrays import Array, Floats
from cnb.export.columns import missing_numbers, utf8
from cnb.model.covariance_term import CovarianceTerm
from cnb.model.groups import Group, JointGroup, count_terms, groups_of
from cnb.model.scoring_model import ScoringModel
from cnb.model.terms import Axis, Terms

KEYS, BINS, CHUNK = 1, 2, 64  # as in src/runtime/model.h


class Structs(NamedTuple):
    """An array of structs of one C type."""

    c_type: str
    items: Sequence["Struct"]


class Texts(NamedTuple):
    """An array of cnb_text."""

    items: Sequence[bytes]


# A number or a struct is held in its parent. The others are pointed at, and None is NULL.
Field: TypeAlias = "int | float | Struct | Array | Structs | Texts | None"
Struct: TypeAlias = dict[str, Field]


def text_map(pairs: Iterable[tuple[Any, float]]) -> Struct:
    """Equal texts keep their order."""
    ordered = sorted(((utf8(text), key) for text, key in pairs), key=lambda pair: pair[0])
    keys = np.array([key for _, key in ordered], float)
    return {"size": len(keys), "texts": Texts([text for text, _ in ordered]), "keys": keys}


def scoring_struct(model: ScoringModel) -> Struct:
    missing_values = missing_numbers(model)
    groups = [_group(group) for group in groups_of(model.terms)]
    counts = np.zeros(model.n_features + 1 if missing_values else 0, np.int32)
    counts[[column + 1 for column in missing_values]] = [len(v) for v in missing_values.values()]
    values = [value for _, own in sorted(missing_values.items()) for value in own]
    return {
        "n_classes": len(model.bias),
        "class_stride": len(model.bias),
        "n_features": model.n_features,
        "n_groups": len(groups),
        "groups": Structs("cnb_group", groups),
        "bias": model.bias,
        "log_prior": model.log_prior,
        "cutoff": float(model.cutoff),
        "fused": int(
            simd.in_use != "baseline" or platform.machine().lower() in ("arm64", "aarch64")
        ),
        "missing_starts": counts.cumsum() if values else None,
        "missing_values": np.array(values, float) if values else None,
    }


def _group(group: Group) -> Struct:
    struct: Struct = {
        "kind": terms.KINDS[group.kind],
        "n_terms": count_terms(group),
        "n_columns": len(group.columns),
        "has_infinity": 0,
        "columns": group.columns,
        "rule": {name: float(value) for name, value in group.rule._asdict().items()},
        **dict.fromkeys(["factor", "mean", "base", "base_sums", "axes", "joint", "covariance"]),
    }
    if isinstance(group, CovarianceTerm):
        return struct | {"covariance": Structs("cnb_covariance", [_covariance(group)])}
    factor, base = group.factor, group.base
    if isinstance(group, JointGroup):
        struct |= {"axes": _axes(group.shared_axes), "joint": Structs("cnb_joint", [_joint(group)])}
    elif group.kind == "lookup":
        struct["axes"] = _axes([Axis(keys, group.binned) for keys in group.keys])
        factor = by_slot(group)
    return struct | {
        "has_infinity": int(np.isinf(factor).any()),
        "factor": factor,
        "mean": group.mean,
        "base": base,
        "base_sums": None if base is None else np.add.reduceat(base, range(0, len(base), CHUNK)),
    }


def by_slot(group: Terms) -> Floats:
    """A lookup's table, with lines for a missing and an unseen cell after each column's own."""
    ends = np.cumsum([len(keys) + group.binned for keys in group.keys])
    table = np.insert(group.factor, np.repeat(ends, 2), 0.0, axis=0)
    if group.missing is not None:
        table[ends + 2 * np.arange(len(ends))] = group.missing
    return table


def _axes(axes: Sequence[Axis]) -> Structs:
    starts = np.cumsum([0] + [axis.n_slots for axis in axes]).tolist()
    items: list[Struct] = [
        {
            "kind": BINS if axis.binned else KEYS,
            "start": start,
            "size": axis.n_slots - 2,
            "first": 0.0,
            "origin": 0,
            "keys": np.asarray(axis.keys, float),
        }
        for axis, start in zip(axes, starts, strict=False)
    ]
    return Structs("cnb_axis", items)


def _joint(group: JointGroup) -> Struct:
    return {
        "starts": group.starts,
        "members": group.members,
        "strides": group.strides,
        "first_lines": group.first_lines,
        "levels": np.concatenate([axis.places() for axis in group.shared_axes]),
    }


def _covariance(term: CovarianceTerm) -> Struct:
    tables = "knots", "slopes", "whitening", "means", "log_scales", "variances", "saturation"
    return {
        "n_knots": term.knots.shape[1],
        "dof": float(term.dof),
        "weight": float(term.weight),
        **{name: getattr(term, name) for name in tables},
    }
