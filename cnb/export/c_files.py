"""Writes a model as a C header and source file: both whole, or neither."""

import re
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from cnb.arrays import FilePath
from cnb.export.c_source import BANNER, Program
from cnb.model.scoring_model import ScoringModel

# A model's header of the same name would hide one of these from the user's program.
SYSTEM_HEADERS = (
    "assert|complex|ctype|errno|fenv|float|inttypes|iso646|limits|locale|math|setjmp|signal|"
    "std(align|arg|atomic|bit|bool|ckdint|def|int|io|lib|noreturn)|strings?|tgmath|threads|time|"
    "[uw]char|wctype|alloca|endian|features|unistd"
)


def export(
    model: ScoringModel, directory: FilePath, name: str, dtype: DTypeLike = "float64"
) -> None:
    _check_name(name)
    if np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"dtype must be 'float64' or 'float32', not {dtype!r}.")
    program, folder = Program(model, name, np.dtype(dtype) == np.float32), Path(directory)
    files = {folder / f"{name}.h": program.header(), folder / f"{name}.c": program.source()}
    for path in files:
        _check_replaceable(path)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=folder) as drafts:
        for path, pieces in files.items():
            with Path(drafts, path.name).open("w", encoding="ascii", newline="\n") as draft:
                draft.writelines(pieces)
        for path in files:
            Path(drafts, path.name).replace(path)


def _check_name(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name)):
        raise ValueError(
            "name begins the names of C functions, so it must be an ASCII letter and then up to "
            f"63 letters, digits or underscores, not {name!r}."
        )
    if re.fullmatch(SYSTEM_HEADERS, name.lower()):
        raise ValueError(f"name={name!r} would hide the system's <{name.lower()}.h>. Pick another.")


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(BANNER)) == BANNER.encode():
                return
    raise FileExistsError(
        f"{path} exists and was not written by export_c, so it is left alone. "
        "Remove it, or choose another name or directory."
    )
