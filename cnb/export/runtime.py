"""The C runtime's source, which setup.py joins from src/runtime/."""

import os
import re
from collections.abc import Collection
from pathlib import Path


def get_runtime() -> str:
    """The folder of cnb_runtime.c and cnb_runtime.h, which score the file of `export_binary`.

    Examples
    --------
    >>> import os
    >>> import cnb
    >>> sorted(os.listdir(cnb.get_runtime()))
    ['cnb_runtime.c', 'cnb_runtime.h']
    """
    return os.path.join(os.path.dirname(os.path.dirname(__file__)), "runtime")


def runtime_source() -> str:
    """Without the choice of parts at its top."""
    text = Path(get_runtime(), "cnb_runtime.c").read_text("ascii")
    return re.sub(r"(?m)^(/\* The optional parts|#define CNB_WITH_).*\n", "", text)


def with_parts(text: str, parts: Collection[str]) -> str:
    """C source with only these of the optional parts (see src/runtime/parts.h)."""
    kept: list[str] = []
    branches: list[bool | None] = []  # whether each open #if is taken; None if it names no part
    for line in text.splitlines(keepends=True):
        if line.startswith("#if CNB_WITH_"):
            branches.append(any(part in parts for part in re.findall(r"CNB_WITH_(\w+)", line)))
            continue
        if line.startswith("#if"):
            branches.append(None)
        elif line.startswith("#else") and branches[-1] is not None:
            branches[-1] = not branches[-1]
            continue
        elif line.startswith("#endif") and branches.pop() is not None:
            continue
        if False not in branches:
            kept.append(line)
    return re.sub(r"\n{3,}", "\n\n", "".join(kept))
