"""Model files and pickles, which hold the same versioned state. See docs/file-format.md."""

from typing import Any

from cnb.arrays import FilePath


def load(path: FilePath) -> Any:
    """Open a model that `save` wrote. No code in the file is run, and nothing in it is trusted.

    Parameters
    ----------
    path : str or path
        A file that is damaged, is no model, or comes from a later format raises ValueError.

    Returns
    -------
    model
        It predicts as the saved one did, and can go on learning.

    Examples
    --------
    >>> import cnb
    >>> cnb.GaussianNB().fit([[1.0], [3.0]], ["small", "large"]).save("sizes.cnb")
    >>> cnb.load("sizes.cnb").predict([[2.9]]).tolist()
    ['large']
    """
    from cnb.saving import state

    return state.load(path)


def new_model(kind: str | type) -> Any:
    """Every pickle of a model names this function, so it must keep its name and its module."""
    from cnb.saving import state

    return state.model_named(kind)() if isinstance(kind, str) else object.__new__(kind)
