"""A model as one SELECT, in steps: cells, keys, values, levels, lines, scores, odds, answer."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cnb import limits
from cnb.export import columns, portable
from cnb.export.folding import ASCII_LOWER
from cnb.export.portable import PortableModel
from cnb.export.sql_categories import CategorySteps
from cnb.export.sql_dialects import DIALECTS, Dialect, Step, joined, search, switch
from cnb.export.sql_terms import Formulas
from cnb.model.groups import count_numbers, groups_of
from cnb.model.scoring_model import ScoringModel
from cnb.model.terms import Axis

MIN_LOG_ODDS = -700  # PostgreSQL raises an error where exp underflows


def to_sql(
    model: ScoringModel, table: str | Sequence[str], dialect: str, keep: Sequence[str]
) -> str:
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}.")
    path, keep = ([own] if isinstance(own, str) else list(own) for own in (table, keep))
    if not path or not all(isinstance(name, str) for name in path + keep):
        raise TypeError("table and keep must each be a name, or a sequence of names.")
    limits.check_sql(sum(map(count_numbers, groups_of(model.terms))))
    return Query(PortableModel(model, "SQL"), DIALECTS[dialect], keep).text(path)


class Query:
    def __init__(self, model: PortableModel, dialect: Dialect, keep: Sequence[str]) -> None:
        self.model, self.sql, self.keep = model, dialect, keep
        self.formulas = Formulas(model, dialect)
        self.categories = CategorySteps(model.words, dialect)
        self.classes = range(len(model.bias))

    def text(self, path: Sequence[str]) -> str:
        prefix = "step_" if path[-1].lower().startswith("cnb_") else "cnb_"
        source, steps = ".".join(map(self.sql.name, path)) + " AS t", []
        kept = {f"kept{i}": f"t.{self.sql.name(name)}" for i, name in enumerate(self.keep)}
        for name, step in self._steps():
            steps.append(
                f"{prefix}{name} AS (\n{self._select(kept | step, source)}\n{self.sql.fence})"
            )
            source, kept = prefix + name, _passed(kept)
        return "WITH " + ",\n".join(steps) + "\n" + self._select(self._answer(), source)

    def _select(self, step: Step, source: str) -> str:
        if len(step) > self.sql.max_columns:
            raise ValueError(
                f"The query would need {len(step):,} columns, and {self.sql.title} allows "
                f"{self.sql.max_columns:,}. Use fewer columns or classes, DuckDB, or export_binary."
            )
        lines = (name if own == name else f"{own} AS {name}" for name, own in step.items())
        return "SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {source}"

    def _steps(self) -> Iterator[tuple[str, Step]]:
        sql, formulas, refused = self.sql, self.formulas, _passed(["refused"])
        scores, numbers = [f"s{k}" for k in self.classes], _passed(formulas.numbers)
        yield "cells", self._cells()
        others = _passed(f"x{j}" for j in self.model.used if j not in self.model.words)
        for name, step in self.categories.steps():
            yield name, _passed(["unreadable"]) | others | step
        yield "values", self._values()
        carried = refused | _passed(f"x{j}" for j in self.model.used)
        for number, (step, finished) in enumerate(formulas.covariance_steps()):
            yield f"covariance{number}", carried | step
            carried, numbers = carried | _passed(finished), numbers | _passed(finished)
        yield "levels", refused | numbers | self._levels()
        yield "lines", refused | numbers | formulas.shared()
        yield "scores", refused | {f"s{k}": formulas.score(k) for k in self.classes}
        if self.model.has_infinity:
            yield "best", refused | _passed(scores) | {"top": sql.greatest(scores)}
            yield "possible", refused | {f"s{k}": self._possible(k) for k in self.classes}
        yield "top", refused | _passed(scores) | {"top": sql.greatest(scores)}
        odds = {
            f"e{k}": f"CASE WHEN s{k} - top > {MIN_LOG_ODDS} THEN exp(s{k} - top) ELSE 0 END"
            for k in self.classes
        }
        yield "odds", refused | {"prediction": self._prediction()} | odds
        total = f"CASE WHEN NOT refused THEN {joined(' + ', list(odds))} END"
        yield "total", _passed(["prediction", *odds]) | {"total": total}

    def _cells(self) -> Step:
        step, unreadable, model = {}, ["1 = 0"], self.model
        names = [columns.name_of(model.model, j) for j in model.used]
        _check_distinct(names, self.sql)
        for j, name in zip(model.used, names, strict=True):
            cell, parser = f"t.{self.sql.name(name)}", columns.parser_of(model.model, j)
            if j in model.words:
                step[f"x{j}"] = f"CAST({cell} AS TEXT)"
                continue
            may_be_boolean = parser.value_type in ("boolean", "any", "category")
            step[f"x{j}"] = self.sql.read_number(cell, parser, may_be_boolean)
            if own := self.sql.is_unreadable(cell, step[f"x{j}"], parser):
                unreadable.append(own)
        return step | {"unreadable": joined(" OR ", unreadable)}

    def _values(self) -> Step:
        """A cell that is refused becomes NULL, so that no arithmetic overflows."""
        step, refusals, model, exact = {}, ["unreadable"], self.model, self.sql.exact
        for j in model.used:
            x, absent = f"x{j}", []
            if j in model.words:
                step[x] = self.categories.key(j)
                continue
            if j in model.missing_values:
                absent.append(f"{x} IN ({', '.join(map(exact, model.missing_values[j]))})")
            if math.isfinite(model.highest[j]):
                outside = f"{x} NOT BETWEEN {exact(model.lowest[j])} AND {exact(model.highest[j])}"
                refusals.append(" AND NOT ".join([outside, *absent]))
                absent.append(outside)
            step[x] = f"CASE WHEN {' OR '.join(absent)} THEN NULL ELSE {x} END" if absent else x
        return step | {"refused": f"COALESCE({joined(' OR ', refusals)}, 1 = 0)"}

    def _levels(self) -> Step:
        if (group := self.model.lookups) is None:
            return {}
        pairs = enumerate(zip(group.columns, group.shared_axes, strict=True))
        return {f"a{i}": self._level(f"x{j}", axis) for i, (j, axis) in pairs}

    def _level(self, x: str, axis: Axis) -> str:
        *known, missing, unseen = map(str, axis.places())
        keys = list(map(self.sql.exact, axis.keys))
        found = search(x, keys, known) if axis.binned else switch(x, keys, known, unseen)
        return f"CASE WHEN {x} IS NULL THEN {missing} ELSE {found} END"

    def _possible(self, k: int) -> str:
        """If every class is impossible, the answer is the prior."""
        number = self.sql.number
        prior, hopeless = number(self.model.log_prior[k]), number(portable.IMPOSSIBLE / 2)
        capped = self.sql.least([f"s{k}", number(portable.CERTAIN)])
        return f"CASE WHEN top < {hopeless} THEN {prior} ELSE {capped} END"

    def _prediction(self) -> str:
        labels = _labels(self.model.model.classes, self.sql)
        tests = [f"s{k} = top" for k in self.classes]
        if len(labels) == 2 and self.model.cutoff:
            tests = [f"s1 - s0 <= {self.sql.number(self.model.cutoff)}", "1 = 1"]
        cases = " ".join(f"WHEN {test} THEN {own}" for test, own in zip(tests, labels, strict=True))
        return f"CASE WHEN refused THEN NULL {cases} END"

    def _answer(self) -> Step:
        shares = [f"P({columns.text_of(label)})" for label in self.model.model.classes]
        names = [*self.keep, "prediction", *shares]
        if len(set(names)) < len(names):
            raise ValueError(f"The query's columns would not have distinct names: {names}.")
        values = [f"kept{i}" for i in range(len(self.keep))] + ["prediction"]
        values += [f"e{k} / total" for k in self.classes]
        return dict(zip(map(self.sql.name, names), values, strict=True))


def _passed(names: Any) -> Step:
    return {name: name for name in names}


def _labels(classes: Any, sql: Dialect) -> list[str]:
    """Numbers and truth values stay so. Anything else becomes text."""
    kind = np.array(list(classes)).dtype.kind if classes.dtype == object else classes.dtype.kind
    if kind in "biu":
        return [str(label).upper() for label in classes]
    return [sql.exact(own) if kind == "f" else sql.string(columns.text_of(own)) for own in classes]


def _check_distinct(names: Sequence[str], sql: Dialect) -> None:
    seen: dict[str, int] = {}
    for at, name in enumerate(names):
        first = seen.setdefault(name if sql.tells_case else name.translate(ASCII_LOWER), at)
        if first != at:
            raise ValueError(
                f"{sql.title} cannot tell the columns {names[first]!r} and {name!r} apart. "
                "Rename one before fitting."
            )
