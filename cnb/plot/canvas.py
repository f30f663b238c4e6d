"""What the pictures share: new Axes, and text that is drawn as it is written."""

from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib import font_manager, pyplot
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from cnb.arrays import Floats
from cnb.metrics.wording import text_width

# matplotlib's own font has no Korean, Chinese, Japanese, Thai or Devanagari letters.
FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Thai", "Noto Sans Devanagari", "NanumGothic"),
    *("Apple SD Gothic Neo", "Hiragino Sans GB", "Arial Unicode MS"),
    *("Malgun Gothic", "Microsoft YaHei", "Yu Gothic", "Leelawadee UI", "Nirmala UI"),
)
MAX_TICKS, MAX_CATEGORIES = 40, 14
SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
GUIDE: dict[str, Any] = {"color": "0.6", "linestyle": "--", "linewidth": 1, "zorder": 1}


def axes_or_new(ax: Axes | None, width: float = 5.2, height: float = 4.4) -> Axes:
    return ax or pyplot.subplots(figsize=(width, height), layout="compressed")[1]


def literal() -> dict[str, Any]:
    """Text properties for users' text: no $mathematics$, no TeX, and fonts for other scripts."""
    installed = set(font_manager.fontManager.get_font_names())
    fallbacks = [name for name in FALLBACK_FONTS if name in installed]
    families = [*matplotlib.rcParams["font.family"], *fallbacks]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def name_ticks(axis: Axis, names: Sequence[str], fitting: int = 45, **style: Any) -> None:
    """Names positions 0, 1, 2...; slanted along the bottom if wider than `fitting` letters."""
    step = max(1, -(-len(names) // MAX_TICKS))
    shown, style = names[::step], literal() | style
    if len(shown) > 15:
        style["fontsize"] = "small"
    widest = max(map(text_width, shown), default=0)
    if axis is axis.axes.xaxis and widest > 2 and (widest + 1) * len(shown) > fitting:
        style |= SLANTED | {"rotation": 45}
    axis.set_ticks(range(0, len(names), step), shown, **style)


def spaced(places: Floats, room: float, last: float) -> list[int]:
    """Some of the rising places, from the highest up to `last` down, at least `room` apart."""
    chosen: list[int] = []
    for at in reversed(range(len(places))):
        if places[at] <= (places[chosen[-1]] - room if chosen else last):
            chosen.append(at)
    return chosen


def add_legend(ax: Axes, artists: Sequence[Artist], **options: Any) -> None:
    # The texts are set afterwards, since a legend drops labels that start with an underscore.
    legend = ax.legend(artists, ["-"] * len(artists), **options)
    style = literal()
    for text, artist in zip(legend.get_texts(), artists, strict=True):
        text.set(text=artist.get_label(), **style)


def name_lines(ax: Axes, **options: Any) -> None:
    """A legend of every line that was given a label, also by earlier calls."""
    named = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    add_legend(ax, named, **options)
