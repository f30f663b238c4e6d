"""A report's content, before it is written as a page or a workbook."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# How a column of numbers is shown: Python's format, and a spreadsheet's.
FORMATS = {
    "count": (",.0f", "#,##0"),
    "weight": (",.1f", "#,##0.0"),
    "ratio": (",.3f", "#,##0.000"),
    "share": (".1%", "0.0%"),
    "signed": ("+z.2f", "+0.00;-0.00;0.00"),
}


class Table(NamedTuple):
    """`formats` has one of FORMATS for each column, or "text". NaN and None are empty cells."""

    caption: str
    heading: Sequence[str]
    formats: Sequence[str]
    rows: Sequence[Sequence[Any]]
    diagonal: bool = False


class Picture(NamedTuple):
    caption: str
    figure: Any

    @classmethod
    def of(cls, caption: str, ax: Axes) -> Self:
        return cls(caption, ax.figure)


class Section(NamedTuple):
    title: str
    blocks: Sequence[str | Table | Picture]


def new_axes(width: float, height: float) -> Axes:
    """On a figure that pyplot does not know of, so no window opens and nothing is left open."""
    return Figure((width, height), layout="compressed").add_subplot()


def is_empty(cell: Any) -> bool:
    return cell is None or bool(cell != cell)


def cell_text(cell: Any, style: str) -> str:
    if is_empty(cell):
        return ""
    return str(cell) if style == "text" else format(cell, FORMATS[style][0]).replace("inf", "∞")
