"""Standard output and standard error."""

import errno
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from cnb.metrics.wording import label_text

NAMES_LISTED = 12


def say(line: str) -> None:
    """One line on standard error, in which nothing from a file can act on the terminal."""
    print(label_text(line, 2000), file=sys.stderr)


def quoted(text: Any) -> str:
    return f"'{label_text(text, 60)}'"


def listed(names: Iterable[Any], most: int = NAMES_LISTED) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(number: int, thing: str, things: str = "") -> str:
    return f"{number:,} {thing if number == 1 else things or thing + 's'}"


def progress_bar(doing: str) -> Any:
    """From 0 to 1. It shows on a terminal, once the work has lasted a moment."""
    from tqdm import tqdm

    # Its default lock is a semaphore, which outlives a run that a closed pipe has ended.
    tqdm.set_lock(threading.RLock())
    look = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"
    return tqdm(desc=doing, total=1.0, bar_format=look, disable=None, delay=0.3, leave=False)


def write(data: bytes) -> None:
    with _closed_pipes():
        sys.stdout.buffer.write(data)


def flush() -> None:
    with _closed_pipes():
        sys.stdout.flush()


def show_text(text: str) -> None:
    """On standard output. A letter that its encoding lacks is spelt out."""
    encoding = sys.stdout.encoding
    with _closed_pipes():
        print(text.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def _closed_pipes() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:  # how Windows says it
            raise BrokenPipeError from None
        raise
