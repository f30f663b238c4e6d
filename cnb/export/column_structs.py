"""How columns are named and read, as the structs of src/runtime/predictor.h and categories.h."""

import math

import numpy as np

from cnb._core.parsing import TYPE_CODES
from cnb.data.parser import ColumnParser
from cnb.export import columns
from cnb.export.columns import ColumnRole, Spellings, utf8
from cnb.export.structs import Struct, Structs, text_map
from cnb.model.scoring_model import ScoringModel


def categories_structs(model: ScoringModel) -> dict[int, Struct]:
    """By column."""
    evident = columns.columns_with_evident_gaps(model)
    found: dict[int, Struct] = {}
    for column in sorted(model.categories):
        own = Spellings(model, column)
        found[column] = {
            "names": text_map(own.names),
            "markers": text_map(own.markers.items()),
            "folded": text_map(own.folded.items()),
            "numbers": _number_map(own.numbers),
            "times": _number_map(own.times),
            "unseen": columns.UNSEEN if column in evident else math.nan,
        }
    return found


def columns_struct(model: ScoringModel) -> Struct:
    roles, categories = columns.roles_of(model), categories_structs(model)
    # The first types serve the columns that are read as they come, of which there may be millions.
    types = [_column_type(role, columns.AS_GIVEN, None) for role in ColumnRole]
    type_numbers = roles.astype(np.int32)
    shared: dict[tuple[int, ColumnParser | int], int] = {}
    for column in range(model.n_features) if model.parser else categories:
        role, parser = ColumnRole(roles[column]), columns.parser_of(model, column)
        identity = role, column if column in categories else parser
        type_numbers[column] = shared.setdefault(identity, len(types))
        if type_numbers[column] == len(types):
            types.append(_column_type(role, parser, categories.get(column)))
    return {
        "columns_by_name": text_map((name, j) for j, name in enumerate(model.names or ())),
        "types": Structs("cnb_column_type", types),
        "type_numbers": type_numbers,
        "inexact": _inexact_values(model),
    }


def _column_type(role: ColumnRole, parser: ColumnParser, categories: Struct | None) -> Struct:
    markers = b"".join(utf8(marker) + b"\0" for marker in parser.missing_markers)
    no_texts, no_numbers = text_map([]), _number_map({})
    no_categories: Struct = {
        **dict.fromkeys(["names", "markers", "folded"], no_texts),
        **dict.fromkeys(["numbers", "times"], no_numbers),
        "unseen": math.nan,
    }
    return {
        "kind": int(role),
        "type": TYPE_CODES[parser.value_type],
        "decimal": ord(parser.decimal),
        "grouping": ord(parser.grouping or "\0"),
        "date_order": ord(parser.date_order[:1] or "\0"),
        "unit": np.frombuffer(utf8(parser.unit) + b"\0", np.uint8),
        "markers": np.frombuffer(markers, np.uint8),
        "categories": categories or no_categories,
    }


def _number_map(keys: dict[float, float]) -> Struct:
    numbers = sorted(keys)
    own = np.array([keys[number] for number in numbers], float)
    return {"size": len(numbers), "numbers": np.array(numbers, float), "keys": own}


def _inexact_values(model: ScoringModel) -> Struct:
    """The missing values and categories that float32 would round, unless to another category."""
    numbers = columns.missing_numbers(model)
    for column, own in model.categories.items():
        if own.numeric and not own.passes_numbers:
            numbers[column] = [*numbers.get(column, []), *own.keys.tolist()]
    pairs = [
        (column, value)
        for column, values in sorted(numbers.items())
        for value in columns.rounded_in_float32(values).values()
    ]
    return {
        "size": len(pairs),
        "columns": np.array([column for column, _ in pairs], np.int32),
        "values": np.array([value for _, value in pairs], float),
    }
