"""What each command does."""

import io
import json
import math
import os
import shutil
import sys
import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import cnb
from cnb.cli.datasets import Dataset
from cnb.cli.examples import Examples
from cnb.cli.predictions import write_predictions
from cnb.cli.queries import Queries
from cnb.cli.readings import DATES
from cnb.cli.terminal import counted, listed, quoted, say
from cnb.metrics.display import TextTable, tables_as_text
from cnb.metrics.wording import count_text, label_text, label_texts
from cnb.training.pieces import fit_chunks

KINDS_LISTED = 25


def evaluate(options: Namespace) -> None:
    if options.folds < 2:
        raise ValueError("--folds must be 2 or more.")
    _check_redirection(options.file)
    figure = None if options.plot is None else _figure_for(options.plot, options.file)
    examples = Examples(options)
    tables, labels = zip(*examples.chunks("Loading"), strict=True)
    X, y = pa.concat_tables(tables), pa.chunked_array(labels)
    if (largest := max(pc.value_counts(y).field("counts").to_pylist())) < options.folds:
        raise ValueError(
            f"The largest class in column {quoted(examples.target.name)} has "
            f"{counted(largest, 'row')}, too few for {options.folds} --folds."
        )
    kinds = examples.model().fit(X, y).kinds_
    folds = cnb.StratifiedKFold(options.folds, shuffle=True, random_state=0)
    result = cnb.cross_validate(examples.model(), X, y, cv=folds, error_score="raise")

    matrix = result.confusion_matrix
    scores = {"log_loss": cnb.log_loss(y, result.probabilities, labels=result.classes)}
    if len(result.classes) == 2:
        scores["roc_auc"] = cnb.roc_auc(y, result.log_odds, positive=result.classes[1])
    if figure is not None:
        matrix.plot(ax=figure.subplots())
        picture = io.BytesIO()
        figure.savefig(picture, format=options.plot.suffix[1:], dpi=150)
        options.plot.write_bytes(picture.getvalue())
    _report_examples(examples, kinds)
    if options.json:
        about = {"rows_read": examples.rows, "target": examples.target.name, "kinds": kinds}
        found = {**about, "folds": options.folds, **matrix.to_dict(), **scores}
        print(json.dumps(_without_nan(found), allow_nan=False))
    else:
        names = {"log_loss": "log loss", "roc_auc": "ROC AUC"}
        lines = [[names[name], f"{score:.3f}"] for name, score in scores.items()]
        title = f"Probabilities, over the same {options.folds} folds"
        _print(matrix.to_text(width=max(shutil.get_terminal_size((100, 0)).columns, 60)))
        _print("\n" + tables_as_text([TextTable(title, lines, headed=False)]))


def train(options: Namespace) -> None:
    _check_output(options.output, options.file, "-o")
    examples, passes = Examples(options), iter(["Sampling", "Counting"])
    model = fit_chunks(examples.model(), lambda: examples.chunks(next(passes)))
    model.save(options.output)
    _report_examples(examples, model.kinds_)
    say(f"Saved a model of {len(model.classes_):,} classes to {options.output}.")


def predict(options: Namespace) -> None:
    _check_redirection(options.file, options.model)
    model = _load(options.model)
    queries = Queries(options, model)
    write_predictions(model, queries, options.explain)
    sys.stdout.flush()
    kind = {"TextNB": "text", "CategoricalNB": "categorical"}.get(type(model).__name__, "number")
    _report(queries, getattr(model, "kinds_", dict.fromkeys(queries.features, kind)))


def show(options: Namespace) -> None:
    _check_redirection(options.model)
    model = _load(options.model)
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
        names = [[name] for name in label_texts(model.feature_names_in_.tolist())]
        tables.append(TextTable("Columns", names, headed=False))
    _print(f"{label_text(repr(model), 1000)}\n\n{tables_as_text(tables)}")
    if isinstance(model, cnb.NaiveBayes):
        _print(f"\n{model.summary()}")


def _load(path: Path) -> Any:
    model = cnb.load(path)
    if not model.class_count_.any():
        raise ValueError(f"The model in {path} was saved before it was trained.")
    return model


def _check_output(path: Path, source: Path, option: str) -> None:
    """Before the work, which may be long."""
    if path.exists() and path.samefile(source):
        raise ValueError(f"{option} {path} would overwrite the input file. Give another name.")
    if path.is_dir():
        raise ValueError(f"{option} {path} is a folder. Give a file's name.")
    if not path.parent.is_dir():
        raise ValueError(f"{option} {path}: there is no folder {path.parent}.")


def _check_redirection(*inputs: Path) -> None:
    for path in inputs:
        with suppress(OSError):  # an absent input is reported when it is opened
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno())):
                raise ValueError(f"The output is redirected into the input {path}.")


def _figure_for(path: Path, source: Path) -> Any:
    _check_output(path, source, "--plot")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"--plot {path} must end in a picture's type: .png, .svg or .pdf.")
    from matplotlib.figure import Figure

    return Figure(layout="constrained")


def _report_examples(examples: Examples, kinds: Mapping[Hashable, str]) -> None:
    _report(examples, kinds)
    target = examples.target
    say(f"  target: {quoted(target.name)}")
    if unlabelled := examples.rows - target.present:
        say(f"Left out {counted(unlabelled, 'row')} with no label.")
    for column in [target, *examples.columns]:
        if column.respelt and kinds.get(column.name, "categorical") == "categorical":
            odd, usual = next(iter(column.respelt.items()))
            warnings.warn(
                f"In column {quoted(column.name)}, spellings such as {quoted(odd)} are read as "
                f"{quoted(usual)}. To keep them apart, name the column with --categorical.",
                stacklevel=1,
            )


def _report(data: Dataset, kinds: Mapping[Hashable, str]) -> None:
    titles = data.source.titles
    above = f", after {counted(titles, 'row')} above the header" if titles else ""
    say(f"Read {counted(data.rows, 'row')} from {data.source.path}{above}.")
    if data.source.empty_rows:
        say(f"Left out {counted(data.source.empty_rows, 'empty row')}.")
    by_kind = defaultdict(list)
    for name, kind in kinds.items():
        column = data.features[name]
        if kind == "density" and column is not None:
            notes = {",": "numbers, decimal comma", **{own: f"dates, {own}" for own in DATES}}
            kind += f" ({notes.get(column.reading or '', 'numbers')})"
        by_kind[kind].append(name)
    for kind, names in by_kind.items():
        for start in range(0, len(names), KINDS_LISTED):
            say(f"  {kind}: {listed(names[start : start + KINDS_LISTED], KINDS_LISTED)}")


def _print(text: str) -> None:
    """A letter that the output's encoding lacks is spelt out."""
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _without_nan(value: Any) -> Any:
    """JSON has no NaN, so an undefined ratio is null."""
    if isinstance(value, dict):
        return {key: _without_nan(own) for key, own in value.items()}
    if isinstance(value, list):
        return [_without_nan(own) for own in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
