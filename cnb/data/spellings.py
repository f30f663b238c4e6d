"""Chooses the spelling under which each category of a sampled column is counted."""

from collections.abc import Sequence
from typing import Any

from cnb.data.categories import category_key, fold, in_order
from cnb.data.survey import Survey

MAX_UNIQUE_SPELLINGS = 256  # with more, and few repeats, a column holds names or prose


def usual_spellings(survey: Survey, missing: Sequence[Any], unite: bool) -> tuple[Any, ...]:
    """Each category in its commonest spelling. Unless `unite`, every spelling is a category."""
    if len(survey.values) > max(MAX_UNIQUE_SPELLINGS, survey.counts.sum() // 2):
        return ()
    rows = dict(zip(survey.values, survey.counts.tolist(), strict=True))
    hidden = set(map(category_key, missing))
    values = [own for own in in_order(rows) if not hidden or category_key(own) not in hidden]
    if not unite:
        return tuple(values)
    usual: dict[Any, Any] = {}
    for value in sorted(values, key=rows.__getitem__, reverse=True):
        value = value.strip() if isinstance(value, str) else value
        usual.setdefault((value,) if _is_code(value) else category_key(value), value)
    return in_order(usual.values())


def _is_code(value: Any) -> bool:
    """Whether case or a leading zero may be all that tells it from another, as with Aa and AA."""
    if not isinstance(value, str):
        return False
    if value.isdecimal():
        return len(value) > 1 and value[0] == "0"
    return len(value) < 3 and fold(value) not in ("no", "ok")
