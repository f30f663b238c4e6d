"""The stored form of NaiveBayes."""

from itertools import pairwise
from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.data.missing import MissingValueMask
from cnb.data.reading import Schema
from cnb.data.rules import LARGEST
from cnb.distributions.bin_smoothing import Smoother
from cnb.estimators.learner import ModelState
from cnb.estimators.naive_bayes import NaiveBayes
from cnb.saving import parts, text
from cnb.saving.layout import LARGEST_FACTOR, Layout
from cnb.serialization.fields import Fields
from cnb.serialization.values import Writer
from cnb.statistics.category_counts import starts_of
from cnb.statistics.words import WordColumns
from cnb.training.kinds import KINDS, Kind
from cnb.training.spec import TableSpec

MAX_EDGES = 1023  # smoothing a column takes time by the square of its bins


class TableLayout(Layout):
    def write(self, fitted: ModelState, writer: Writer, for_file: Any) -> dict[str, Any]:
        spec: TableSpec = fitted.spec
        holds = dict.fromkeys(spec.screen.numbers, "numbers")
        holds.update(dict.fromkeys(spec.screen.dates, "dates"))
        columns = [
            {
                "kind": kind,
                "holds": holds.get(j),
                "missing_values": writer.values(spec.screen.missing_values[j], "missing_values"),
                "edges": len(spec.edges[j]),
                "guess": smoother.shape,
                "spread": float(smoother.spread),
                "strength": float(smoother.strength),
                "calibration": text.write_learnt(spec.texts[j], writer) if kind == "text" else None,
            }
            for j, (kind, smoother) in enumerate(zip(spec.kinds, spec.smoothers, strict=True))
        ]
        content: dict[str, Any] = {
            "plan": {
                "columns": columns,
                "edges": writer.array("edges", np.concatenate(spec.edges)),
                "weighted": spec.weighted,
                "weights": writer.array("column_weights", spec.weights),
                "classes": parts.write_labels(spec.classes, "plan_classes", writer),
                "offsets": writer.array("offsets", spec.offsets),
                "unit": float(spec.unit),
            }
        }
        for counted, part in zip(spec.groups, fitted.statistics.parts, strict=True):
            if counted == "bins":
                content["bins"] = parts.write_sums(part, parts.BINS, writer)
            elif counted == "categories":
                content["categories"] = parts.write_category_counts(part, writer)
            elif counted == "moments":
                content["moments"] = parts.write_moments(part, writer)
            elif counted == "words":
                content["words"] = [text.write_words(own, writer) for own in part.columns]
            else:
                content["events"] = parts.write_sums(part, parts.EVENTS, writer)
        return content

    def read(self, fields: Fields, schema: Schema, classes: int) -> tuple[Any, tuple[Any, ...]]:
        spec = _read_plan(fields.child("plan"), schema.n_features)
        found: list[Any] = []
        for counted, columns in spec.groups.items():
            if counted == "bins":
                bins = int(spec.bin_starts[-1])
                found.append(parts.read_sums(fields.child("bins"), parts.BINS, classes, bins))
            elif counted == "categories":
                found.append(
                    parts.read_category_counts(fields.child("categories"), classes, len(columns))
                )
            elif counted == "moments":
                found.append(parts.read_moments(fields.child("moments"), classes, len(columns)))
            elif counted == "words":
                sections = fields.children("words", len(columns))
                found.append(
                    WordColumns(tuple(text.read_words(s, classes, None) for s in sections))
                )
            else:
                section = fields.child("events")
                found.append(parts.read_sums(section, parts.EVENTS, classes, len(columns)))
        return spec, tuple(found)


def _read_plan(fields: Fields, n_features: int) -> TableSpec:
    columns = fields.children("columns", n_features)
    kinds = tuple(column.choice("kind", KINDS) for column in columns)
    holds = [column.choice("holds", (None, "numbers", "dates")) for column in columns]
    edges, classes = _read_edges(fields, columns, kinds), parts.read_labels(fields, "classes")
    return TableSpec(
        kinds=kinds,
        screen=MissingValueMask(
            missing_values=tuple(column.values("missing_values") for column in columns),
            dates=tuple(j for j in range(n_features) if holds[j] == "dates"),
            numbers=tuple(j for j in range(n_features) if holds[j] == "numbers"),
        ),
        edges=edges,
        smoothers=tuple(map(_read_smoother, columns, edges)),
        weights=fields.floats("weights", (n_features,), most=LARGEST_FACTOR),
        classes=classes,
        offsets=fields.floats("offsets", classes.shape, -LARGEST_FACTOR, LARGEST_FACTOR),
        unit=fields.number("unit", 5e-324, LARGEST),
        weighted=fields.flag("weighted"),
        texts={
            j: text.read_learnt(column.child("calibration"))
            for j, column in enumerate(columns)
            if kinds[j] == "text"
        },
    )


def _read_edges(
    fields: Fields, columns: list[Fields], kinds: tuple[Kind, ...]
) -> tuple[Floats, ...]:
    ranges = {"density": (0, MAX_EDGES), "bernoulli": (1, 1)}
    sizes = [
        c.integer("edges", *ranges.get(k, (0, 0))) for c, k in zip(columns, kinds, strict=True)
    ]
    flat = fields.floats("edges", (sum(sizes),), -LARGEST, LARGEST)
    edges = tuple(flat[start:stop] for start, stop in pairwise(starts_of(sizes).tolist()))
    if not all((own[:-1] < own[1:]).all() for own in edges):
        raise fields.wrong("edges", "ascending within each column")
    return edges


def _read_smoother(column: Fields, edges: Floats) -> Smoother:
    shape: Any = column.choice("guess", ("flat", "kernel", "bell") if len(edges) else ("flat",))
    spread = column.number("spread", 0 if shape == "flat" else 1e-9, LARGEST_FACTOR)
    return Smoother(shape, spread, column.number("strength", 1e-9, LARGEST_FACTOR))


PARAMETERS = "columns", "missing_values", "weighting", "priors", "alpha", "m", "var_smoothing"
LAYOUT = TableLayout("NaiveBayes", NaiveBayes, (*PARAMETERS, "n_jobs"))
