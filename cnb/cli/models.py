"""Opens and shows saved models, and checks where output may go."""

import os
import sys
from argparse import Namespace
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import cnb
from cnb.cli.terminal import listed, say, show_text
from cnb.metrics.display import TextTable, tables_as_text
from cnb.metrics.wording import count_text, label_text, label_texts

COLUMNS_LISTED = 25
NOTES = {
    "datetime": "dates",
    "zoned_datetime": "dates",
    "seconds": "dates",
    "time": "times of day",
    "duration": "durations",
}


def show(options: Namespace) -> None:
    check_redirection(options.model)
    model = trained(cnb.load(options.model), options.model)
    classes, counts = label_texts(model.classes_), model.class_count_
    rows = [
        [label, count_text(count), f"{count / counts.sum():.1%}"]
        for label, count in zip(classes, counts.tolist(), strict=True)
    ]
    tables = [TextTable("Classes", [["class", "rows", "share"], *rows])]
    if isinstance(model, cnb.TextNB):
        best = zip(classes, model.top_words().values(), strict=True)
        words = [[label, " ".join(label_text(word) for word, _ in own)] for label, own in best]
        tables.append(TextTable("Top words", words, names=2, headed=False))
    elif hasattr(model, "feature_names_in_") and not isinstance(model, cnb.NaiveBayes):
        names = [[listed(model.feature_names_in_, COLUMNS_LISTED)]]
        tables.append(TextTable("Columns", names, headed=False))
    show_text(f"{label_text(repr(model), 1000)}\n\n{tables_as_text(tables)}")
    if isinstance(model, cnb.NaiveBayes):
        show_text(f"\n{model.summary()}")


def trained(model: Any, path: Path) -> Any:
    if not model.class_count_.any():
        raise ValueError(f"The model in {path} was saved before it was trained.")
    return model


def report_columns(model: Any) -> None:
    """Which kind each column got, and how it is read."""
    if not isinstance(model, cnb.NaiveBayes):
        return
    by_kind, parser = defaultdict(list), model._state().spec.parser
    assert parser is not None
    for (name, kind), own in zip(model.kinds_.items(), parser.columns, strict=True):
        notes = [NOTES.get(own.value_type, "numbers"), own.date_order, own.unit]
        notes += ["decimal comma"] * (own.decimal == ",")
        heading = f"{kind} ({', '.join(filter(None, notes))})" if kind == "density" else kind
        by_kind[heading].append(name)
    for kind, names in by_kind.items():
        say(f"  {kind}: {listed(names, COLUMNS_LISTED)}")


def check_output(path: Path, option: str, *inputs: Path) -> None:
    """Before the work, which may be long."""
    for source in inputs:
        is_inside = path.resolve().is_relative_to(source.resolve())
        if path.exists() and source.exists() and (is_inside or path.samefile(source)):
            raise ValueError(f"{option} {path} would overwrite the input. Give another name.")
    if path.is_dir():
        raise ValueError(f"{option} {path} is a folder. Give a file's name.")
    if not path.parent.is_dir():
        raise ValueError(f"{option} {path}: there is no folder {path.parent}.")


def check_redirection(*inputs: Path) -> None:
    for path in inputs:
        with suppress(OSError):  # an absent input is reported when it is opened
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno())):
                raise ValueError(f"The output is redirected into the input {path}.")
