"""Fills the templates beside this file with a scorer's terms. It knows no distribution."""

import math
import platform
from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template

import numpy as np

from cnb._core import simd
from cnb.arrays import Array
from cnb.data.rules import FINITE
from cnb.export import literals
from cnb.export.description import ColumnRole, Description
from cnb.model.scoring_model import ScoringModel
from cnb.model.terms import Terms
from cnb.statistics.category_counts import starts_of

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
    # In the order that the compiled scorer adds them.
    groups = sorted((t for t in model.terms if len(t.columns)), key=lambda t: t.kind != "lookup")
    # A call for each group, in place of a loop, lets compilers fold its constants in.
    additions = [
        f"    add_group(groups + {number}, row, closely, &refused, scores);"
        for number in range(len(groups))
    ]
    lookups = sum(group.kind == "lookup" for group in groups)
    additions.insert(lookups, "    for (int k = 0; k < CLASSES; k++) scores[k] += bias[k];")
    text = _template("model.c.in").safe_substitute(
        banner=BANNER,
        name=name,
        NAME=name.upper(),
        additions="\n".join(additions),
    )
    before, after = text.split("$tables\n")
    yield before
    yield from _tables(model, groups, description)
    yield from _names(description)
    yield after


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


def _tables(
    model: ScoringModel, groups: Sequence[Terms], description: Description
) -> Iterator[str]:
    fused = simd.in_use != "baseline" or platform.machine().lower() in ("arm64", "aarch64")
    yield f"#define FUSED {fused:d} /* whether cnb rounded a * b + c once, where this was made */\n"
    yield f"static const double cutoff = {literals.double(model.cutoff)}; /* in log-odds */\n"
    yield from literals.array("bias", model.bias)
    yield from literals.array("log_prior", model.log_prior)
    entries = []
    for number, terms in enumerate(groups):
        pointers = []
        for field, values in _arrays(terms, description).items():
            pointers.append("NULL" if values is None else f"{field}{number}")
            if values is not None:
                yield from literals.array(pointers[-1], values)
        kind = terms.kind.upper() if terms.kind != "lookup" else "BINS" if terms.binned else "KEYS"
        lowest, highest, threshold = terms.rule
        reading = "0, 0" if math.isnan(threshold) else f"1, {literals.double(threshold)}"
        entries.append(
            f"{{{kind}, {len(terms.columns)}, {pointers[0]}, {literals.double(lowest)}, "
            f"{literals.double(highest)}, {reading},\n     {', '.join(pointers[1:])}}}"
        )
    yield from _list("Group groups", entries, "{LINEAR, 0, NULL, 0, 0, 0, 0" + ", NULL" * 8 + "}")


def _arrays(terms: Terms, description: Description) -> dict[str, Array | None]:
    """What a Group points at, in the order of its fields."""
    columns = terms.columns.tolist() if description.missing_values else []
    missing_values = [description.missing_values.get(column, []) for column in columns]
    is_lookup, is_screened = terms.kind == "lookup", any(missing_values)
    is_quick = terms.kind == "quadratic" and terms.rule is FINITE and not is_screened
    return {
        "columns": terms.columns,
        "factor": terms.factor,
        "mean": terms.mean,
        "base": terms.base,
        "base_sum": terms.base.sum(axis=0) if is_quick and terms.base is not None else None,
        "keys": np.concatenate(terms.keys) if is_lookup else None,
        "key_starts": starts_of([len(own) for own in terms.keys]) if is_lookup else None,
        "stand_ins": np.concatenate(missing_values) if is_screened else None,
        "stand_in_starts": starts_of([len(own) for own in missing_values]) if is_screened else None,
    }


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
