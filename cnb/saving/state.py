"""A model as a document and some arrays, and back: the fields that every model has."""

import math
import os
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from cnb import limits
from cnb.config import __version__
from cnb.data.reading import Schema
from cnb.estimators.learner import Learner, ModelState
from cnb.saving import classic, parts, table, text
from cnb.saving.layout import Layout
from cnb.serialization import container
from cnb.serialization.fields import Fields
from cnb.serialization.values import Reader, Writer
from cnb.statistics.by_class import Statistics
from cnb.threads import thread_count

FORMAT, VERSION = "cnb", 1
LAYOUTS: tuple[Layout, ...] = (*classic.LAYOUTS, table.LAYOUT, text.LAYOUT)
NUMERIC_PARAMETERS = "alpha", "priors", "class_prior", "feature_prior", "min_categories"

# What content of the wrong type or size can make Python and NumPy raise.
FAULTS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def layout_named(name: Any) -> Layout:
    for layout in LAYOUTS:
        if layout.name == name:
            return layout
    raise ValueError(f"This release, {__version__}, has no model named {reprlib.repr(name)}.")


def layout_of(model: Learner) -> Layout:
    """That of the model's class or, for a user's subclass, of the nearest that has one."""
    return next(own for kind in type(model).__mro__ for own in LAYOUTS if own.model is kind)


def save(model: Learner, path: str | os.PathLike[str]) -> None:
    path, layout, writer = os.fsdecode(path), layout_of(model), Writer(objects=None)
    if type(model) is not layout.model:
        raise TypeError(
            f"Cannot save a {type(model).__name__}: it would load as a plain {layout.name}, "
            "since a model file holds no code. Pickle it instead."
        )
    with layout.holding(model) as fitted:
        learnt = _write(layout, fitted, writer, for_file=model)
    parameters = {
        name: writer.value(getattr(model, name), f"the parameter {name!r}", name)
        for name in sorted(layout.parameters)
    }
    document = {**_heading(layout), "parameters": parameters, **learnt}
    try:  # so that no file is written that could not be loaded
        _from_file(Fields(document, Reader(writer.arrays, None)))
    except FAULTS as error:
        raise ValueError(f"Cannot save this model. {error}") from error
    container.write(path, document, writer.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    path = os.fsdecode(path)
    with open(path, "rb") as file:
        try:
            archive = container.Archive(file)
            return _from_file(Fields(archive.document, Reader(archive, None)))
        except FAULTS as error:
            raise ValueError(f"Cannot load {path!r}. {error}") from error


def pickled(model: Learner) -> dict[str, Any]:
    """The state that a file holds, but the parameters, like any other attribute, as they are."""
    layout, attributes = layout_of(model), dict(vars(model))
    writer, document = Writer(objects=[]), _heading(layout)
    if attributes.pop("_fitted", None) is not None:
        with layout.holding(model) as fitted:
            document.update(_write(layout, fitted, writer, for_file=None))
    learnt = {"document": document, "arrays": writer.arrays, "objects": writer.objects}
    return {**learnt, "attributes": attributes}


def unpickle(model: Learner, state: Mapping[str, Any]) -> None:
    fields = Fields(state["document"], Reader(state["arrays"], state["objects"]))
    layout = _read_heading(fields)
    fitted = _read(layout, fields) if "classes" in fields.content else None
    vars(model).update(state["attributes"])
    if fitted is not None:
        model._fitted = fitted


def _heading(layout: Layout) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": layout.name}


def _read_heading(fields: Fields) -> Layout:
    if fields.content.get("format") != FORMAT:
        raise ValueError("It is not a cnb model file.")
    if (version := fields.integer("version", 1, 2**53)) > VERSION:
        raise ValueError(
            f"The model is stored in format version {version}, and cnb {__version__} reads only up "
            f"to version {VERSION}. Upgrade cnb."
        )
    return layout_named(fields.raw("model"))


def _write(layout: Layout, fitted: ModelState, writer: Writer, for_file: Any) -> dict[str, Any]:
    statistics, names = fitted.statistics, fitted.schema.names
    return {
        "columns": int(fitted.schema.n_features),
        "column_names": None if names is None else writer.values(names, "a column's name"),
        "classes": parts.write_labels(statistics.classes, "classes", writer),
        "class_weights": writer.array("class_weights", statistics.class_count),
        "classes_declared": statistics.declared,
        "cutoff": writer.value(float(fitted.cutoff), "the threshold"),
        **layout.write(fitted, writer, for_file),
    }


def _read(layout: Layout, fields: Fields) -> ModelState:
    n_features = fields.integer("columns", 1, limits.MAX_TABLE_CELLS)
    names = None if fields.is_null("column_names") else fields.values("column_names", n_features)
    if names is not None and len(set(names)) < n_features:
        raise fields.wrong("column_names", "distinct")
    classes, declared = parts.read_labels(fields, "classes"), fields.flag("classes_declared")
    if not (len(classes) or hasattr(layout.model, "blank")):
        raise fields.wrong("classes", "one label or more")
    weights = fields.floats("class_weights", classes.shape)
    if not (declared or weights.all()):
        raise fields.wrong("class_weights", "above zero, unless the classes were declared")
    cutoff = fields.number("cutoff", -math.inf, math.inf)
    if cutoff and len(classes) != 2:
        raise fields.wrong("cutoff", "0, unless there are two classes")
    schema = Schema(n_features, names)
    spec, own = layout.read(fields, schema, len(classes))
    return ModelState(schema, spec, Statistics(classes, weights, own, declared), cutoff)


def _from_file(fields: Fields) -> Any:
    layout = _read_heading(fields)
    given = fields.child("parameters")
    parameters = {name: given.value(name) for name in layout.parameters}
    for name in NUMERIC_PARAMETERS:
        if not isinstance(value := parameters.get(name), str | None) and not _is_numeric(value):
            raise ValueError(f"{name} must hold numbers, not {reprlib.repr(value)}.")
    model = layout.model(**parameters)
    thread_count(model.n_jobs)
    with np.errstate(all="ignore"):  # what overflows is refused
        model._fitted = _read(layout, fields)
        layout.verify(model, fields)
    return model


def _is_numeric(value: Any) -> bool:
    """In an array, NumPy would give every item the room of the longest string among them."""
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return value.dtype.kind in "biuf"
    if hasattr(value, "items"):
        return all(_is_numeric(item) for _, item in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        return all(map(_is_numeric, value))
    return not isinstance(value, str | bytes)
