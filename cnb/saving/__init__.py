"""Model files and pickles, which hold the same versioned state. See docs/file-format.md."""

import os
from typing import Any


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote. No code in the file is run, and nothing in it is trusted.

    A file that is damaged, is no model, or comes from a later format raises ValueError.
    """
    from cnb.saving import state

    return state.load(path)


def new_model(kind: str | type) -> Any:
    """Every pickle of a model names this function, so it must keep its name and its module."""
    from cnb.saving import state

    return state.layout_named(kind).model() if isinstance(kind, str) else object.__new__(kind)
