"""Numbers and names as C source that is also C++, in ASCII."""

import math
from collections.abc import Generator, Iterator, Sequence
from functools import partial

import numpy as np

from cnb.arrays import Array
from cnb.export.structs import Field, Struct, Structs, Texts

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


def real(value: float, single: bool) -> str:
    if not math.isfinite(value):
        return "CNB_NAN" if math.isnan(value) else "CNB_INF" if value > 0 else "-CNB_INF"
    return f"{np.float32(value)!s}f" if single else repr(float(value))


def array(name: str, values: Array, single: bool) -> Iterator[str]:
    """A definition, piece by piece."""
    flat, is_real = values.ravel(), values.dtype.kind == "f"
    c_type = "cnb_real" if is_real else "uint8_t" if values.dtype == np.uint8 else "int32_t"
    spell = partial(real, single=single) if is_real else str
    per_line = PER_LINE if is_real else 3 * PER_LINE
    yield f"static const {c_type} {name}[] = {{\n"
    for start in range(0, len(flat), PER_BLOCK):
        words = list(map(spell, flat[start : start + PER_BLOCK].tolist()))
        lines = (", ".join(words[at : at + per_line]) for at in range(0, len(words), per_line))
        yield "".join(f"    {line},\n" for line in lines)
    yield "};\n"


def definition(c_type: str, name: str, field: Field, single: bool) -> Iterator[str]:
    """A constant, after all that it points at. Its real numbers are float32 if `single`."""
    value = yield from _initialiser(f"{name}_data", field, single)
    yield f"static {c_type} const {name} = {value};\n"


def _initialiser(name: str, field: Field, single: bool) -> Generator[str, None, str]:
    """Yields the definitions that the field needs, and returns its value."""
    values = []
    if isinstance(field, dict):
        for member, own in field.items():
            values.append((yield from _initialiser(f"{name}_{member}", own, single)))
        return "{" + ", ".join(values) + "}"
    if isinstance(field, Structs | Texts) and field.items:
        items: Sequence[Struct | bytes] = field.items
        for number, item in enumerate(items):
            if isinstance(item, bytes):
                values.append((yield from _text(f"{name}{number}", item)))
            else:
                values.append((yield from _initialiser(f"{name}{number}", item, single)))
        c_type = field.c_type if isinstance(field, Structs) else "cnb_text"
        lines = "".join(f"    {value},\n" for value in values)
        yield f"static const {c_type} {name}[] = {{\n{lines}}};\n"
        return name
    if isinstance(field, np.ndarray) and field.size:
        yield from array(name, field, single)
        return name
    if isinstance(field, float):
        return real(field, single)
    return str(field) if isinstance(field, int) else "NULL"


def _text(name: str, text: bytes) -> Generator[str, None, str]:
    if len(text) <= LONGEST_STRING:
        return f"{{{quoted(text)}, {len(text)}}}"
    yield from array(name, np.frombuffer(text + b"\0", np.uint8), False)
    return f"{{(const char *){name}, {len(text)}}}"
