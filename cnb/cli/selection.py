"""Chooses the columns of the inputs: for a new model, or as a saved one knows them."""

import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from cnb import TextNB
from cnb._core.parsing import unit_of
from cnb.cli.datasets import Dataset, Selection
from cnb.cli.formats import Wanted, open_sources
from cnb.cli.labels import Classes, notice_lone_labels, read_labels
from cnb.cli.names import ColumnFinder, column_names
from cnb.cli.overrides import preparation
from cnb.cli.sources import Messages, Source
from cnb.cli.terminal import counted, listed, quoted

KINDS = {"text": "text", "categorical": "categorical", "numeric": "density", "ignore": "ignore"}


def training_data(options: Namespace) -> tuple[Dataset, dict[str, str]]:
    """Also the kinds that the options give to columns."""
    target = [] if options.target is None else [options.target]
    has_columns = bool(target or options.text or options.no_header)
    sources = open_sources(options, Wanted(target, False, not has_columns, not options.label))
    selections = [_labelled(own, label, options) for own, label in _with_labels(sources, options)]
    first, kinds = selections[0], {}
    if isinstance(first.source, Messages):
        names, kinds = ["text"], {"text": "text"}
    else:
        names, kinds = _features(first, options)
    for selection in selections:
        selection.features = _named_places(
            selection.source, names, [kinds.get(n) != "ignore" for n in names]
        )
        if options.group is not None:
            selection.carried = [_finder(selection.source).one(options.group)]
    data = Dataset(options, selections, names)
    as_written = kinds.pop(data.target_name or "", None) is not None
    _read_classes(data, as_written)
    assert data.classes is not None
    if len(set(data.classes.values())) < 2 and (target or options.command == "evaluate"):
        raise ValueError(f"Every label in {_target(data)} is {quoted(next(iter(data.counts)))}.")
    return data, kinds


def _features(first: Selection, options: Namespace) -> tuple[list[str], dict[str, str]]:
    names, finder, chosen = first.source.names, _finder(first.source), dict[str, str]()
    for option in KINDS:
        for place in finder.all(getattr(options, option)):
            if place == first.target and option != "categorical":
                raise ValueError(f"--{option} names the target, {quoted(names[place])}.")
            if chosen.setdefault(names[place], option) != option:
                both = f"--{chosen[names[place]]} and --{option}"
                raise ValueError(f"{both} both name {quoted(names[place])}.")
    repeated, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise ValueError(
            f"The file has {times} columns named {quoted(repeated)}. Rename them or, if that row "
            "is data, pass --no-header."
        )
    if options.group is not None:
        if (group := finder.one(options.group)) == first.target:
            raise ValueError(f"--group names the target, {quoted(names[group])}.")
        chosen.setdefault(names[group], "ignore")
    features = [name for place, name in enumerate(names) if place != first.target]
    if all(chosen.get(name) == "ignore" for name in features):
        raise ValueError(
            "There is no column to learn from beside the target. If the file has more, name its "
            "--separator."
        )
    return features, {name: KINDS[option] for name, option in chosen.items()}


def model_data(options: Namespace, model: Any) -> Dataset:
    """The columns that the model reads and, unless it is to predict, their labels."""
    schema, parser = model._state().schema, model._state().spec.parser
    names: Sequence[Hashable] = schema.names or range(schema.n_features)
    used = [parser is None or j not in parser.unread for j in range(len(names))]
    is_labelled, is_text = options.command != "predict", isinstance(model, TextNB)
    others = [options.target] * (options.target is not None) if is_labelled else options.keep
    wanted = Wanted(
        [*map(str, options.text or schema.names or ()), *others],
        is_one_column=len(names) == 1 and not is_labelled,
        prefers_messages=is_text
        and not (options.text or options.no_header or (others and is_labelled)),
        needs_labels=is_labelled and not options.label,
    )
    sources = open_sources(options, wanted)
    if is_labelled:
        selections = [
            _labelled(s, label, options, model) for s, label in _with_labels(sources, options)
        ]
    else:
        selections = [Selection(own, (), carried=_kept(own, options)) for own in sources]
    for selection in selections:
        selection.features = _model_places(selection, options, model, used)
    data = Dataset(options, selections, names)
    if is_labelled:
        _read_classes(data, False, Classes(model.classes_))
    else:
        data.scan()
    data.prepare = preparation(data, model)
    return data


def _finder(source: Source) -> ColumnFinder:
    return ColumnFinder(source.names, source.headed)


def _kept(source: Source, options: Namespace) -> list[int]:
    if isinstance(source, Messages) and not options.keep:
        return [Messages.FILE] if any(str(path) != "-" for path in options.files) else []
    return _finder(source).all(options.keep)


def _with_labels(sources: list[Source], options: Namespace) -> list[tuple[Source, str | None]]:
    labels = options.label or [None]
    if options.label and options.target is not None:
        raise ValueError("Give the classes with --target or with --label, not both.")
    if len(labels) not in (1, len(sources)):
        raise ValueError(f"Give one --label for all, or one for each of the {len(sources)} inputs.")
    if any(label is not None and not label.strip() for label in labels):
        raise ValueError("--label is empty.")
    return list(zip(sources, labels * len(sources), strict=False))


def _labelled(
    source: Source, label: str | None, options: Namespace, model: Any = None
) -> Selection:
    if label is not None:
        return Selection(source, (), label=label)
    if isinstance(source, Messages):
        if not source.is_labelled and any(source.chunks("Reading")):
            raise ValueError(
                f"Give the class of the messages in {source.name} with --label or, if it is a "
                "table, name its --target."
            )
        return Selection(source, (), Messages.LABEL)
    if options.target is not None:
        return Selection(source, (), _finder(source).one(options.target))
    if model is None or (target := _likely_target(source, options, model)) is None:
        raise ValueError(f"Name the column of labels with --target: {listed(source.names)}.")
    return Selection(source, (), target)


def _likely_target(source: Source, options: Namespace, model: Any) -> int | None:
    """The one column that the model does not know or, of several, that holds its classes."""
    finder, names = _finder(source), options.text or model._state().schema.names
    if names is None:
        return None
    known = {place for name in names for place in finder.matches(str(name))}
    known.update(finder.all([*options.ignore, *options.text]))
    others = [place for place in range(len(source.names)) if place not in known]
    classes, chunk = Classes(model.classes_), next(source.chunks("Reading"), None)
    if chunk is not None and len(others) > 1:
        others = [place for place in others if classes.fill(chunk.columns[place])]
    return others[0] if len(others) == 1 else None


def _named_places(source: Source, names: Sequence[Any], used: Sequence[bool]) -> list[int | None]:
    if isinstance(source, Messages):
        if sum(used) > 1:
            raise ValueError(f"{source.name} holds messages, and a table of columns is needed.")
        return [Messages.TEXT if is_used else None for is_used in used]
    finder = _finder(source)
    return [finder.one(str(n)) if is_used else None for n, is_used in zip(names, used, strict=True)]


def _model_places(
    selection: Selection, options: Namespace, model: Any, used: list[bool]
) -> Sequence[int | None]:
    source, names = selection.source, model._state().schema.names
    is_text = isinstance(model, TextNB)
    is_named = names is not None and all(isinstance(name, str) for name in names)
    if isinstance(source, Messages):
        if not is_text:
            raise ValueError(f"{source.name} holds messages, and the model reads a table.")
        return [Messages.TEXT]
    if is_text and options.text:
        if len(places := _finder(source).all(options.text)) > 1:
            raise ValueError("The model reads one column of text. Name it with --text.")
        return places
    if is_named and source.headed:
        return _named_places(source, names, used)
    hidden = {selection.target, *_finder(source).all(options.ignore)}
    free = [place for place in range(len(source.names)) if place not in hidden]
    if len(free) == len(used):
        _refuse_data_as_header(source, free, is_text and selection.target is None)
        return free
    # The labels may stand where they did in a training file that had no header either.
    numbered = dict(zip(column_names([""] * len(free)), free, strict=True))
    if is_named and (is_text or len(free) == len(used) + 1) and {*names} < {*numbered}:
        return [numbered[name] for name in names]
    if is_text:
        raise ValueError("The model reads one column of text. Name it with --text.")
    raise ValueError(
        f"The file has {counted(len(free), 'column')} and the model takes {len(used):,}, by "
        "position. Hide any others with --ignore."
    )


def _refuse_data_as_header(source: Source, places: list[int], is_text: bool) -> None:
    """No trained name shows that the first row is a header, so it might be a row to answer."""
    if not source.headed or not source.separator:
        return
    if is_text:
        raise ValueError("Name the column of text with --text, or pass --no-header.")
    header = [source.names[place] for place in places]
    is_numbered = header == [str(place) for place in range(len(places))]
    if not is_numbered and any(unit and (unit[1] or not unit[0]) for unit in map(unit_of, header)):
        raise ValueError("The first row holds numbers. If it is data, pass --no-header.")


def _target(data: Dataset) -> str:
    return "the input" if data.target_name is None else f"column {quoted(data.target_name)}"


def _read_classes(data: Dataset, as_written: bool, known: Classes | None = None) -> None:
    data.scan()
    source, what = data.selections[0].source, _target(data)
    if not data.counts:
        lacks = "no message" if isinstance(source, Messages) else f"no row with a label in {what}"
        raise ValueError(f"{source.name} has {lacks}.")
    if source.headed and source.separator and data.target_name in data.counts:
        warnings.warn(  # not an error: a column named spam may well hold spam and ham
            f"{quoted(data.target_name)} is also one of the labels. If the file has no header, "
            "pass --no-header, and give --target the column's number.",
            stacklevel=1,
        )
    if as_written:
        classes = {cell: str(cell) for cell in data.counts}
    else:
        classes = read_labels(data.counts, data.label_parsing, what)
    if known is not None:
        classes = {cell: known.label_of(cell, label) for cell, label in classes.items()}
    data.classes, sizes = classes, Counter[Any]()
    for cell, label in classes.items():
        sizes[label] += data.counts[cell]
    if known is None:
        notice_lone_labels(sizes, what)
