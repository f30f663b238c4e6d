"""Fills the templates beside this file with a scorer's terms. It knows no distribution."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template

from cnb.export import literals
from cnb.export.description import ColumnRole, Description
from cnb.export.runtime import source_with
from cnb.export.structs import scoring_struct
from cnb.model.groups import groups_of
from cnb.model.scoring_model import ScoringModel

BANNER = "/* A naive Bayes model, written by cnb's export_c. Exporting again replaces this file. */"
LISTED_COLUMNS = 200


def header(name: str, description: Description) -> Iterator[str]:
    yield _template("model.h.in").substitute(
        banner=BANNER,
        name=name,
        NAME=name.upper(),
        class_count=len(description.class_names),
        column_count=len(description.kinds),
        columns="\n".join(f" *   {line}" for line in _column_list(description)),
    )


def source(name: str, description: Description, model: ScoringModel) -> Iterator[str]:
    """Piece by piece, since the tables may be large."""
    text = _template("model.c.in").safe_substitute(
        banner=BANNER, name=name, NAME=name.upper(), runtime=source_with(_parts(model, description))
    )
    before, after = text.split("$tables\n")
    yield before
    struct = scoring_struct(model, description.missing_values)
    yield from literals.definition("cnb_scoring_model", "scoring", struct)
    yield from _names(description)
    yield after


def _parts(model: ScoringModel, description: Description) -> set[str]:
    groups = groups_of(model.terms)
    kinds = {group.kind for group in groups}
    needs = {
        "QUADRATIC": "quadratic" in kinds,
        "LOOKUP": "lookup" in kinds or "joint" in kinds,
        "JOINT": "joint" in kinds,
        "COVARIANCE": "covariance" in kinds,
        "INFINITY": kinds != {"quadratic"},
        "MISSING_VALUES": bool(description.missing_values),
    }
    return {part for part, needed in needs.items() if needed}


def _template(name: str) -> Template:
    return Template(files("cnb.export").joinpath(name).read_text("ascii"))


def _column_list(description: Description) -> Iterator[str]:
    names, kinds = description.column_names, description.kinds
    if names is None and (kinds == kinds[0]).all():
        yield f"x[0] to x[{len(kinds) - 1}]: {ColumnRole(kinds[0]).name.lower()}"
        return
    for index, kind in enumerate(kinds[:LISTED_COLUMNS]):
        name = "" if names is None else ", " + literals.quoted(names[index][:80])
        yield f"x[{index}]: {ColumnRole(kind).name.lower()}{name}"
    if len(kinds) > LISTED_COLUMNS:
        yield f"and {len(kinds) - LISTED_COLUMNS} more"


def _names(description: Description) -> Iterator[str]:
    texts = literals.Texts()
    classes = [texts.of(name) for name in description.class_names]
    columns = [texts.of(name) for name in description.column_names or []]
    categories = [
        f"{{{column}, {texts.of(name)}, {literals.double(key)}}}"
        for column, own in sorted(description.categories.items())
        for name, key in own
    ]
    yield f"\n#define NAMED {len(columns)}\n#define CATEGORIES {len(categories)}\n"
    yield from texts.definitions
    yield from _list("Text classes", classes, "{NULL, 0}")
    yield from _list("Text columns", columns, "{NULL, 0}")
    yield from _list("Category categories", categories, '{-1, {"", 0}, 0}')


def _list(declaration: str, entries: Sequence[str], end: str) -> Iterator[str]:
    yield f"static const {declaration}[] = {{\n"
    yield from (f"    {entry},\n" for entry in entries)
    yield f"    {end} /* the end */\n}};\n"
