"""Fills the templates beside this file with a model, and the parts of the runtime that it needs."""

from collections.abc import Iterator
from importlib.resources import files
from string import Template

import numpy as np

from cnb import limits
from cnb.export import float32, literals
from cnb.export.column_structs import categories_structs
from cnb.export.columns import ColumnRole, roles_of, utf8
from cnb.export.runtime import runtime_source, with_parts
from cnb.export.structs import Field, Structs, Texts, scoring_struct
from cnb.export.text_structs import text_structs
from cnb.model.groups import count_numbers, groups_of
from cnb.model.scoring_model import ScoringModel

BANNER = "/* A naive Bayes model, written by cnb's export_c. Exporting again replaces this file. */"
LISTED_COLUMNS = 200

# By whether the model has columns and whether it reads text: what its functions take and do.
SIGNATURES = {
    (True, False): ("const $real *x", "x", "return score_row(x, NULL, scores);"),
    (True, True): (
        "const $real *x, const $text *texts",
        "x, texts",
        "return score_texts(x, texts, scores);",
    ),
    (False, True): (
        "const char *text, size_t size",
        "text, size",
        "const Name only = {text, size};\n    return score_texts(NULL, &only, scores);",
    ),
}


class Program:
    """Computes in float32 if `single`."""

    def __init__(self, model: ScoringModel, name: str, single: bool) -> None:
        self.model, self.name, self.single = model, name, single
        self.real = "float" if single else "double"
        self.signature = SIGNATURES[model.n_features > 0, bool(model.text_terms)]
        self.scoring = float32.scoring_struct(model) if single else scoring_struct(model)
        self.texts = float32.text_structs(model) if single else text_structs(model)
        self.categories = categories_structs(model)
        words = [
            own for term in self.texts.items for own in term.values() if isinstance(own, np.ndarray)
        ]
        limits.check_export(
            sum(map(count_numbers, groups_of(model.terms))) + sum(map(np.size, words))
        )

    def header(self) -> Iterator[str]:
        yield Template(_template("model.h.in")).substitute(
            self._names(),
            real=self.real,
            parameters=self._parameters(f"{self.name}_text"),
            class_count=len(self.model.classes),
            column_count=self.model.n_features,
            input="\n".join(f" * {line}".rstrip() for line in self._describe_input()),
        )

    def source(self) -> Iterator[str]:
        """Piece by piece, since the tables may be large."""
        parts = self._parts()
        text = Template(with_parts(_template("model.c.in"), parts)).safe_substitute(
            self._names(),
            runtime=with_parts(runtime_source(), parts),
            own_parameters=self._parameters("Name"),
            arguments=self.signature[1],
            score=self.signature[2],
        )
        before, after = text.split("$tables\n")
        yield before
        for c_type, name, field in self._constants():
            yield from literals.definition(c_type, name, field, self.single)
        if self.texts.items:
            yield f"#define TEXT_TERMS {len(self.texts.items)}\n"
        yield after

    def _names(self) -> dict[str, str]:
        return {"banner": BANNER, "name": self.name, "NAME": self.name.upper()}

    def _parameters(self, text_type: str) -> str:
        return Template(self.signature[0]).substitute(real=self.real, text=text_type)

    def _constants(self) -> Iterator[tuple[str, str, Field]]:
        model = self.model
        yield "cnb_scoring_model", "scoring", self.scoring
        yield "const cnb_text *", "class_names", Texts([utf8(label) for label in model.classes])
        yield "const cnb_text *", "column_names", Texts([utf8(name) for name in model.names or ()])
        if self.texts.items:
            yield "const cnb_text_term *", "text_terms", self.texts
        if self.categories:
            lists = np.full(model.n_features, -1)
            lists[list(self.categories)] = range(len(self.categories))
            yield "const int32_t *", "category_lists", lists
            own = Structs("cnb_categories", list(self.categories.values()))
            yield "const cnb_categories *", "categories", own

    def _parts(self) -> set[str]:
        groups = self.scoring["groups"]
        assert isinstance(groups, Structs)
        used = {name for group in groups.items for name, own in group.items() if own is not None}
        has_words = not all(own.numeric for own in self.model.categories.values())
        needs = {
            "FLOAT32": self.single,
            "SPLIT_MEANS": "mean_rest" in used,
            "QUADRATIC": "mean" in used,
            "LOOKUP": "axes" in used,
            "JOINT": "joint" in used,
            "COVARIANCE": "covariance" in used,
            "INFINITY": bool(self.texts.items) or any(g["has_infinity"] for g in groups.items),
            "MISSING_VALUES": self.scoring["missing_values"] is not None,
            "CATEGORIES": bool(self.categories),
            # These take double arithmetic or 100 KB of tables, which a microcontroller lacks.
            "PARSING": bool(self.categories) and not self.single,
            "UNICODE": bool(self.texts.items) or (has_words and not self.single),
            "TEXT": bool(self.texts.items),
        }
        return {part for part, needed in needs.items() if needed}

    def _describe_input(self) -> Iterator[str]:
        names, roles = self.model.names, roles_of(self.model)
        if not len(roles):
            yield "The input is one text, in UTF-8."
            return
        yield f"A row is {self.name.upper()}_COLUMNS {self.real}s, with NaN for a missing cell."
        yield "A category is given by its key, and a date by its seconds since 1970 in UTC."
        yield ""
        if names is None and (roles == roles[0]).all() and not self.model.text_terms:
            yield f"  x[0] to x[{len(roles) - 1}]: {ColumnRole(roles[0]).name.lower()}"
            return
        texts = {term.column: number for number, term in enumerate(self.model.text_terms)}
        for index, role in enumerate(roles[:LISTED_COLUMNS]):
            name = "" if names is None else ", " + literals.quoted(utf8(names[index])[:80])
            what = f"unused; texts[{texts[index]}] has its UTF-8" if index in texts else None
            yield f"  x[{index}]: {what or ColumnRole(role).name.lower()}{name}"
        if len(roles) > LISTED_COLUMNS:
            yield f"  and {len(roles) - LISTED_COLUMNS} more"


def _template(name: str) -> str:
    return files("cnb.export").joinpath(name).read_text("ascii")
