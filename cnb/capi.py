"""Where compiled code finds the C API: `get_include()` to build, and `table` to run."""

import os

from cnb._core.capi import table

__all__ = ["get_include", "table"]


def get_include() -> str:
    """The folder of cnb.h and cnb_api.pxd, for a compiler's and Cython's include paths.

    Returns
    -------
    str

    Examples
    --------
    >>> import cnb
    >>> from pathlib import Path
    >>> Path(cnb.get_include(), "cnb.h").is_file()
    True
    """
    return os.path.join(os.path.dirname(__file__), "include")
