"""A model as plain arithmetic on finite numbers, which ONNX and SQL can be relied on for."""

import math
from collections.abc import Iterator

import numpy as np

from cnb.arrays import Floats
from cnb.export import columns
from cnb.export.centring import centred_model
from cnb.export.columns import ColumnRole
from cnb.export.folding import Folding
from cnb.export.structs import by_slot
from cnb.model.covariance_term import CovarianceTerm
from cnb.model.groups import JointGroup
from cnb.model.scoring_model import ScoringModel
from cnb.model.terms import Axis, JointTerm, Terms

# Infinite terms become numbers that swamp any sum of the others. Impossible outranks certain.
IMPOSSIBLE, CERTAIN = -1e250, 1e200
MAX_COUNT = 1e100
# In standard deviations. Further out, a cell's squares round away the gaps between the means.
MAX_DISTANCE = 1e12


class PortableModel:
    """A row is refused unless each cell that it has lies from `lowest` to `highest`."""

    def __init__(self, model: ScoringModel, target: str) -> None:
        _refuse_text(model, target)
        _refuse_odd_categories(model, target)
        self.model = model = centred_model(model)
        self.roles = columns.roles_of(model)
        self.used: list[int] = np.flatnonzero(self.roles != ColumnRole.UNUSED).tolist()
        plain = [own for own in model.terms if isinstance(own, Terms) and len(own.columns)]
        self.quadratic = [own for own in plain if own.kind == "quadratic"]
        self.linear = [own for own in plain if own.kind == "linear"]
        self.covariances = [own for own in model.terms if isinstance(own, CovarianceTerm)]
        lookups = [_with_float32_keys(term) for term in _as_joint_terms(model)]
        self.lookups = JointGroup(lookups) if lookups else None
        self.bias, self.log_prior = finite(model.bias), finite(model.log_prior)
        self.cutoff = float(np.clip(model.cutoff, -math.sqrt(CERTAIN), -1e50 * IMPOSSIBLE))
        tables = [own.factor for own in self.linear] + [term.table for term in lookups]
        self.has_infinity = any(np.isinf(table).any() for table in tables)
        self.lowest, self.highest = _ranges(model.n_features, plain)
        self.missing_values = {
            column: [*own, *columns.rounded_in_float32(own)]
            for column, own in columns.missing_numbers(model).items()
        }
        self.words = {
            column: Folding(model, column)
            for column, own in model.categories.items()
            if not own.numeric
        }


def finite(table: Floats) -> Floats:
    return table.clip(IMPOSSIBLE, CERTAIN)


def split_infinite(factor: Floats) -> tuple[Floats, Floats]:
    """What a linear term's cell multiplies, and what is added if the cell is above 0."""
    is_infinite = np.isinf(factor)
    return np.where(is_infinite, 0, factor), np.where(is_infinite, finite(factor), 0)


def whitening_matrices(term: CovarianceTerm) -> Floats:
    """By class, residual and column."""
    n_classes, size = term.means.shape
    matrices = np.zeros((n_classes, size, size))
    matrices[:, np.tri(size, dtype=bool)] = term.whitening
    return matrices


def _as_joint_terms(model: ScoringModel) -> Iterator[JointTerm]:
    for terms in model.terms:
        if isinstance(terms, JointTerm):
            yield terms
        elif isinstance(terms, Terms) and terms.kind == "lookup" and len(terms.columns):
            axes = [Axis(keys, terms.binned) for keys in terms.keys]
            tables = np.split(
                by_slot(terms), np.cumsum([axis.n_slots for axis in axes[:-1]], dtype=int)
            )
            for column, axis, table in zip(terms.columns, axes, tables, strict=True):
                yield JointTerm(np.array([column]), [axis], table)


def _with_float32_keys(term: JointTerm) -> JointTerm:
    """So that a column of float32 finds the category 0.1."""
    axes = []
    for axis in term.axes:
        fractions = [] if axis.binned or not (axis.keys % 1).any() else axis.keys.tolist()
        if rounded := columns.rounded_in_float32(fractions):
            keys = np.append(axis.keys, list(rounded))
            order = keys.argsort()
            slots = axis.keys.searchsorted(np.append(axis.keys, list(rounded.values()))[order])
            axis = Axis(keys[order], levels=axis.places()[np.append(slots, [-2, -1])])
        axes.append(axis)
    return JointTerm(term.columns, axes, term.table)


def _ranges(n_features: int, groups: list[Terms]) -> tuple[Floats, Floats]:
    lowest, highest = np.full(n_features, -np.inf), np.full(n_features, np.inf)
    for terms in groups:
        centre, reach = np.zeros(len(terms.columns)), np.full(len(terms.columns), np.inf)
        if terms.mean is not None:
            widest = (
                np.arange(len(centre)),
                np.where(terms.factor > 0, terms.factor, np.inf).argmin(1),
            )
            with np.errstate(divide="ignore", over="ignore"):
                centre, reach = terms.mean[widest], MAX_DISTANCE / terms.factor[widest]
        elif terms.kind == "linear" and math.isnan(terms.rule.threshold):
            reach[:] = MAX_COUNT
        at = terms.columns
        lowest[at] = np.maximum(lowest[at], np.maximum(terms.rule.lowest, centre - reach))
        highest[at] = np.minimum(highest[at], np.minimum(terms.rule.highest, centre + reach))
    return lowest, highest


def _refuse_text(model: ScoringModel, target: str) -> None:
    if not model.text_terms:
        return
    what, without = "a TextNB", "export a MultinomialNB that is fitted on counts of words"
    if model.n_features:
        what = f"the text in column {columns.name_of(model, model.text_terms[0].column)!r}"
        without = "fit the model without that column"
    raise ValueError(
        f"{target} cannot express {what}, which needs cnb's tokeniser. Use export_binary or "
        f"export_c, or {without}."
    )


def _refuse_odd_categories(model: ScoringModel, target: str) -> None:
    for column, own in model.categories.items():
        for value in own.values:
            if not isinstance(value, str | int | float):
                raise ValueError(
                    f"{target} takes categories that are strings or numbers, but column "
                    f"{columns.name_of(model, column)!r} has {value!r}. Turn the column into "
                    "strings before fitting, or use export_binary."
                )
