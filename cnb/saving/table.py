"""The stored form of NaiveBayes."""

from itertools import pairwise
from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.inputs.reading import Schema
from cnb.inputs.rules import LARGEST
from cnb.inputs.screening import Screen
from cnb.learning.kinds import KINDS, Kind
from cnb.learning.plan import Plan
from cnb.models.learner import Fitted
from cnb.models.naive_bayes import NaiveBayes
from cnb.saving import parts, text
from cnb.saving.fields import Fields
from cnb.saving.layout import LARGEST_FACTOR, Layout
from cnb.saving.values import Writer
from cnb.scoring.smoothers import Smoother
from cnb.statistics.tallies import starts_of
from cnb.statistics.words import WordColumns

MOST_EDGES = 1023  # smoothing a column takes time by the square of its bins


class TableLayout(Layout):
    def write(self, fitted: Fitted, writer: Writer, for_file: Any) -> dict[str, Any]:
        plan: Plan = fitted.recipe
        holds = dict.fromkeys(plan.screen.numbers, "numbers")
        holds.update(dict.fromkeys(plan.screen.dates, "dates"))
        columns = [
            {
                "kind": kind,
                "holds": holds.get(j),
                "missing_values": writer.values(plan.screen.stand_ins[j], "missing_values"),
                "edges": len(plan.edges[j]),
                "guess": smoother.shape,
                "spread": float(smoother.spread),
                "strength": float(smoother.strength),
                "calibration": text.write_learnt(plan.texts[j], writer) if kind == "text" else None,
            }
            for j, (kind, smoother) in enumerate(zip(plan.kinds, plan.smoothers, strict=True))
        ]
        content: dict[str, Any] = {
            "plan": {
                "columns": columns,
                "edges": writer.array("edges", np.concatenate(plan.edges)),
                "weighted": plan.weighted,
                "weights": writer.array("column_weights", plan.weights),
                "classes": parts.write_labels(plan.classes, "plan_classes", writer),
                "offsets": writer.array("offsets", plan.offsets),
                "unit": float(plan.unit),
            }
        }
        for counted, part in zip(plan.groups, fitted.statistics.parts, strict=True):
            if counted == "bins":
                content["bins"] = parts.write_sums(part, parts.BINS, writer)
            elif counted == "categories":
                content["categories"] = parts.write_tallies(part, writer)
            elif counted == "moments":
                content["moments"] = parts.write_moments(part, writer)
            elif counted == "words":
                content["words"] = [text.write_words(own, writer) for own in part.columns]
            else:
                content["events"] = parts.write_sums(part, parts.EVENTS, writer)
        return content

    def read(self, fields: Fields, schema: Schema, classes: int) -> tuple[Any, tuple[Any, ...]]:
        plan = _read_plan(fields.child("plan"), schema.width)
        found: list[Any] = []
        for counted, columns in plan.groups.items():
            if counted == "bins":
                bins = int(plan.bin_starts[-1])
                found.append(parts.read_sums(fields.child("bins"), parts.BINS, classes, bins))
            elif counted == "categories":
                found.append(parts.read_tallies(fields.child("categories"), classes, len(columns)))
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
        return plan, tuple(found)


def _read_plan(fields: Fields, width: int) -> Plan:
    columns = fields.children("columns", width)
    kinds = tuple(column.choice("kind", KINDS) for column in columns)
    holds = [column.choice("holds", (None, "numbers", "dates")) for column in columns]
    edges, classes = _read_edges(fields, columns, kinds), parts.read_labels(fields, "classes")
    return Plan(
        kinds=kinds,
        screen=Screen(
            stand_ins=tuple(column.values("missing_values") for column in columns),
            dates=tuple(j for j in range(width) if holds[j] == "dates"),
            numbers=tuple(j for j in range(width) if holds[j] == "numbers"),
        ),
        edges=edges,
        smoothers=tuple(map(_read_smoother, columns, edges)),
        weights=fields.floats("weights", (width,), most=LARGEST_FACTOR),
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
    ranges = {"density": (0, MOST_EDGES), "bernoulli": (1, 1)}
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
