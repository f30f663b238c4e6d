"""Numbers and names as C source that is also C++, in ASCII."""

from collections.abc import Generator, Iterator

import numpy as np

from cnb.arrays import Array
from cnb.export.structs import Field, Struct, Structs

LONGEST_STRING = 4095  # that C99 promises to accept
PER_LINE, PER_BLOCK = 4, 2**14

# Three octal digits cannot run on into the next character. "?" could begin a trigraph, and "*"
# could end a comment.
SPELLINGS = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?*' else f"\\{byte:03o}"
    for byte in range(256)
]


def quoted(name: bytes) -> str:
    """A string literal, which is also safe inside a comment."""
    return '"' + name.decode("latin-1").translate(SPELLINGS) + '"'


def double(value: float) -> str:
    return repr(float(value)).replace("inf", "CNB_INF").replace("nan", "CNB_NAN")


def array(name: str, values: Array) -> Iterator[str]:
    """A definition, piece by piece. C has no empty arrays, so one of those gets a 0."""
    flat = values.ravel() if values.size else np.zeros(1, values.dtype)
    spell, kind = (double, "cnb_real") if flat.dtype.kind == "f" else (str, "int32_t")
    per_line = PER_LINE if kind == "cnb_real" else 3 * PER_LINE
    yield f"static const {kind} {name}[] = {{\n"
    for start in range(0, len(flat), PER_BLOCK):
        words = list(map(spell, flat[start : start + PER_BLOCK].tolist()))
        lines = (", ".join(words[at : at + per_line]) for at in range(0, len(words), per_line))
        yield "".join(f"    {line},\n" for line in lines)
    yield "};\n"


def definition(c_type: str, name: str, struct: Struct) -> Iterator[str]:
    """A constant struct, after all that it points at."""
    value = yield from _initialiser(name, struct)
    yield f"static const {c_type} {name} = {value};\n"


def _initialiser(name: str, field: Field) -> Generator[str, None, str]:
    """Yields the definitions that the field needs, and returns its value."""
    values = []
    if isinstance(field, dict):
        for member, own in field.items():
            values.append((yield from _initialiser(f"{name}_{member}", own)))
        return "{" + ", ".join(values) + "}"
    if isinstance(field, Structs) and field.items:
        for number, item in enumerate(field.items):
            values.append((yield from _initialiser(f"{name}{number}", item)))
        lines = "".join(f"    {value},\n" for value in values)
        yield f"static const {field.c_type} {name}[] = {{\n{lines}}};\n"
        return name
    if isinstance(field, np.ndarray):
        yield from array(name, field)
        return name
    if isinstance(field, float):
        return double(field)
    return str(field) if isinstance(field, int) else "NULL"


class Texts:
    """Initialisers of {data, size}. Names too long for a string literal need `definitions`."""

    def __init__(self) -> None:
        self.definitions: list[str] = []

    def of(self, name: bytes) -> str:
        if len(name) <= LONGEST_STRING:
            return f"{{{quoted(name)}, {len(name)}}}"
        variable = f"long{len(self.definitions)}"
        letters = "".join(
            ("\n    " if at % 12 == 0 else " ") + f"'\\{byte:03o}',"
            for at, byte in enumerate(name + b"\0")
        )
        self.definitions.append(f"static const char {variable}[] = {{{letters}\n}};\n")
        return f"{{{variable}, {len(name)}}}"
