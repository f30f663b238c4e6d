"""The file: an uncompressed ZIP archive of one JSON document and some NPY arrays."""

import json
import math
import os
import re
import stat
import struct
import sys
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np

from cnb import limits
from cnb.arrays import Array

READERS_SECONDS = 5  # enough to load a large model
DOCUMENT = "model.json"
DTYPE = r"\|(?:b1|i1|u1|S[1-9]\d{0,8})|<(?:[iuf][248]|U[1-9]\d{0,7}|[Mm]8(?:\[\d{0,9}[a-zA-Z]+\])?)"
# NumPy's own reader evaluates the header, and allocates whatever shape it names.
NPY_HEADER = (
    rf"\{{'descr': '({DTYPE})', 'fortran_order': False, "
    r"'shape': \((|\d{1,12},|\d{1,12}(?:, \d{1,12}){1,3})\), \} *\n"
)
NPY_MAGIC = b"\x93NUMPY\x01\x00"
BLOCK_BYTES = 2**18  # checked and copied while still in the cache


def write(path: str, document: Any, arrays: Mapping[str, Array]) -> None:
    """The same model always gives the same bytes."""
    text = json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
    limits.check_file(len(text), len(text) + sum(array.nbytes for array in arrays.values()))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_entry(DOCUMENT, len(text)), text)
        for name, array in arrays.items():
            with archive.open(_entry(f"{name}.npy", array.nbytes), "w") as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def _entry(name: str, size: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.file_size, entry.create_system, entry.external_attr = size, 3, 0o100644 << 16
    return entry


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` once it is whole and on the disk."""
    target = os.path.realpath(path)
    old = os.stat(path) if os.path.exists(path) or os.path.islink(target) else None
    if old is not None:
        if not stat.S_ISREG(old.st_mode) and not stat.S_ISDIR(old.st_mode):
            raise ValueError(f"Cannot save to {path!r}: it is not a regular file.")
        os.close(os.open(path, os.O_WRONLY))  # a rename would not ask whether it may be written
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".cnb-{os.urandom(8).hex()}.tmp")
    mode = 0o666 if old is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            if old is not None:
                _copy_access(old, draft)
            os.fsync(file.fileno())
        _replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, path) from None
        raise


def _replace(draft: str, target: str) -> None:
    """Windows refuses while anyone has the target open, as a reader briefly does."""
    deadline = time.monotonic() + READERS_SECONDS
    while sys.platform == "win32" and not os.path.isdir(target) and time.monotonic() < deadline:
        with suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(0.01)
    return os.replace(draft, target)


def _copy_access(old: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only some users may give a file away
                os.chown(path, *owner)
    if os.stat(path).st_mode != old.st_mode:  # some file systems refuse any chmod
        os.chmod(path, stat.S_IMODE(old.st_mode))


class Archive(Mapping[str, Array]):
    """An open file's `document`, and its arrays, each read when it is asked for."""

    def __init__(self, file: IO[bytes]) -> None:
        _check_start(file.read(30 + len(DOCUMENT)))
        size = file.seek(0, os.SEEK_END)
        limits.check_file(0, size)
        with _unzipping():
            self._zip = zipfile.ZipFile(file)
            entries = self._zip.infolist()
            text_size = self._zip.getinfo(DOCUMENT).file_size
        if any(e.compress_type != zipfile.ZIP_STORED or e.flag_bits & 1 for e in entries):
            raise ValueError("It has been compressed or encrypted, which a model file never is.")
        if sum(max(e.file_size, e.compress_size) for e in entries) > size:
            raise ValueError("It is damaged: its contents claim to be larger than the file.")
        limits.check_file(text_size, size)
        self._entries = {e.filename[:-4]: e for e in entries if e.filename.endswith(".npy")}
        with _unzipping():
            self.document = json.loads(self._zip.read(DOCUMENT).decode())

    def __getitem__(self, name: str) -> Array:
        entry = self._entries[name]
        with _unzipping(), self._zip.open(entry) as member:
            magic, length = struct.unpack("<8sH", member.read(10))
            header = re.fullmatch(NPY_HEADER, member.read(length).decode("ascii"))
            if magic != NPY_MAGIC or header is None:
                raise ValueError(f"{entry.filename} is not an array of an allowed type")
            dtype, shape = np.dtype(header[1]), [*map(int, re.findall(r"\d+", header[2]))]
            size = dtype.itemsize * math.prod(shape)
            if 10 + length + size != entry.file_size:
                raise ValueError(f"the size of {entry.filename} does not match its shape")
            data = np.empty(size, np.uint8)
            for start in range(0, size, BLOCK_BYTES):
                data.data[start : start + BLOCK_BYTES] = member.read(BLOCK_BYTES)
            return data.view(dtype).reshape(shape)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def _check_start(start: bytes) -> None:
    if not start:
        raise ValueError("It is empty.")
    if start[:1] == b"\x80":
        raise ValueError("It looks like a pickle, not like a file from a model's `save`.")
    if not (b"PK\x03\x04".startswith(start[:4]) and DOCUMENT.encode().startswith(start[30:])):
        raise ValueError("It is not a cnb model file.")


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        struct.error,
        ArithmeticError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"It is truncated or damaged ({str(error) or 'it ends early'}).") from None
