"""Tells what each input is from its first bytes, and opens it."""

import codecs
import gzip
import re
import shutil
import stat
import sys
import tempfile
import zipfile
from argparse import Namespace
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from cnb.cli.dialect import SEPARATORS
from cnb.cli.sources import Messages, ParquetFiles, Source
from cnb.cli.terminal import listed, say
from cnb.cli.text_files import TextFile, TextOptions
from cnb.data.categories import fold
from cnb.mail.folders import file_text, is_maildir, message_files, named_texts
from cnb.mail.message import MAX_BYTES, is_mail

MAX_COLUMNS = 20_000
HEAD_BYTES = 2**16
READ = "CSV and TSV (which may be gzipped), Parquet, .xlsx, mail and folders of text files"
OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    rb"PK\x03\x04": "a ZIP archive",
    rb"(?is)(\s*%[^\n]*\n)*\s*@relation\s": "an ARFF file",
    rb"(?s)BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar": "an archive",
    rb"SQLite format 3": "an SQLite database",
    rb"ARROW1\0|FEA1\0": "a Feather file",
    rb"%PDF-": "a PDF file",
    rb"\x93NUMPY|\x89HDF|\x80[\x02-\x05]|\$FL2|<stata_dta>": "another program's own file",
    rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': "JSON",
    rb"(?i)\s*<(\?xml|!doctype html|html|table)": "XML or HTML",
}


class Wanted(NamedTuple):
    """What the command knows of its input before it opens it."""

    names: Collection[str] = ()  # that a header should have
    is_one_column: bool = False
    prefers_messages: bool = False
    needs_labels: bool = False


def open_sources(options: Namespace, wanted: Wanted) -> list[Source]:
    try:
        "".encode(options.encoding)
    except LookupError:
        raise ValueError(f"--encoding {options.encoding} is no known encoding.") from None
    save_pipes(options)
    sources = [
        _open(name, path, is_piped, options, wanted) for name, path, is_piped in options.inputs
    ]
    for source in sources:
        if not source.names:
            raise ValueError(f"{source.name} is empty.")
        if len(source.names) > MAX_COLUMNS:
            raise ValueError(f"{source.name} has over {MAX_COLUMNS:,} columns, which is the limit.")
    return sources


def save_pipes(options: Namespace) -> None:
    """Input is read more than once. Sets `inputs`: each one's name, file and whether piped."""
    if hasattr(options, "inputs"):
        return
    options.inputs = []
    for path in options.files or [Path("-")]:
        name = "standard input" if str(path) == "-" else str(path)
        is_piped = str(path) == "-" or not (path.is_dir() or stat.S_ISREG(path.stat().st_mode))
        saved = _saved_pipe(path, _scratch(options) / "input") if is_piped else path
        options.inputs.append((name, saved, is_piped))


def _scratch(options: Namespace) -> Path:
    return Path(options.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cnb-")))


def _open(name: str, path: Path, is_piped: bool, options: Namespace, wanted: Wanted) -> Source:
    scratch = _scratch(options)
    if path.is_dir():
        return _open_folder(path, options, wanted, scratch)
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    is_table = head.startswith((b"PAR1", b"PK\x03\x04", b"\x1f\x8b")) or _has_header(head, wanted)
    is_message = is_piped or is_mail(head) or path.suffix.lower() in (".eml", ".mbox", ".txt")
    if wanted.prefers_messages and is_message and not is_table:
        if getattr(options, "is_label", None) is not None and is_piped and head:
            with path.open("rb") as stream:  # one mail, whatever its body makes it look like
                text = file_text(stream.read(MAX_BYTES), options.encoding, name)
            return Messages(name, [(name, text, None)], scratch / "messages")
        found = named_texts(path, options.encoding)
        rows = ((own.replace(str(path), name, 1), text, None) for own, text in found)
        return Messages(name, rows, scratch / "messages")
    return _open_table(name, path, head, options, wanted, scratch)


def _has_header(head: bytes, wanted: Wanted) -> bool:
    """Whether its first line names the columns that are wanted, so that it is no message."""
    line = head.split(b"\n", 1)[0].decode(errors="replace")
    cells = {fold(cell.strip('\ufeff"\r ')) for cell in re.split(f"[{SEPARATORS}]", line)}
    return bool(wanted.names) and cells.issuperset(map(fold, wanted.names)) and not is_mail(head)


def _saved_pipe(path: Path, copy: Path) -> Path:
    if str(path) == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise ValueError("Name a FILE, or send the input through a pipe.")
    with copy.open("wb") as file:
        if str(path) == "-":
            shutil.copyfileobj(sys.stdin.buffer, file)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, file)
    return copy


def _open_table(
    name: str, path: Path, head: bytes, options: Namespace, wanted: Wanted, scratch: Path
) -> Source:
    if head.startswith(b"PAR1") or path.suffix.lower() in (".parquet", ".pq"):
        return ParquetFiles(name, [path])
    text = TextOptions(headed=not options.no_header, expected=wanted.names)
    if head.startswith(b"PK") and _is_workbook(path):
        from cnb.cli.workbooks import sheet_as_csv

        sheet = sheet_as_csv(name, path, options.sheet, wanted.names, scratch / "sheet.csv")
        return TextFile(f"{name}, sheet {sheet!r}", scratch / "sheet.csv", text)
    if options.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {name} is none.")
    if is_gzipped := head.startswith(b"\x1f\x8b"):
        head = _unzipped_head(path)
    for start, what in OTHER_FORMATS.items():
        if re.match(start, head.removeprefix(codecs.BOM_UTF8)):
            raise ValueError(f"{name} is {what}, which cnb does not read. It reads {READ}.")
    separators = options.separator or SEPARATORS + ("" if wanted.is_one_column else " ")
    text = text._replace(
        encoding=options.encoding,
        separators=separators,
        quotes=not options.no_quotes,
        is_gzipped=is_gzipped,
    )
    file = TextFile(name, path, text)
    return file.split_at_spaces(scratch / "split.csv") if file.separator == " " else file


def _is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _unzipped_head(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            return file.read(HEAD_BYTES)
    except Exception:  # whatever is wrong with it is reported when it is read
        return b""


def _open_folder(path: Path, options: Namespace, wanted: Wanted, scratch: Path) -> Source:
    files = [own for own in message_files(path) if not own.name.startswith("_")]
    if parts := [own for own in files if own.suffix.lower() in (".parquet", ".pq", ".parq")]:
        return ParquetFiles(str(path), parts, path)
    if getattr(options, "target", None) is not None:
        raise ValueError(
            f"{path} is a folder with no Parquet files. For tables, name the files; for messages, "
            "leave --target out."
        )
    if wanted.needs_labels and not is_maildir(path):
        rows = _by_subfolder(path, options.encoding)
    else:
        rows = ((file, text, None) for file, text in named_texts(path, options.encoding))
    return Messages(str(path), rows, scratch / "messages")


def _by_subfolder(path: Path, encoding: str) -> Iterator[tuple[str, str, str | None]]:
    entries = sorted(own for own in path.iterdir() if not own.name.startswith("."))
    if not (folders := [own for own in entries if own.is_dir()]):
        raise ValueError(f"{path} has no subfolder for each class. Give its class with --label.")
    if loose := [own.name for own in entries if not own.is_dir()]:
        say(f"Left out {listed(loose, 3)}, in no class's subfolder of {path}.")
    for folder in folders:
        yield from ((file, text, folder.name) for file, text in named_texts(folder, encoding))
