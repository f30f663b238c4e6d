"""The `cnb` command. See docs/command-line.md."""

import os
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import NoReturn

from cnb.cli.options import parse
from cnb.cli.terminal import flush, say

EXTRAS = {
    **dict.fromkeys(["pyarrow", "tqdm", "openpyxl", "xlsxwriter"], "cli"),
    **{"matplotlib": "plot", "onnx": "onnx"},
}
# With --is, 0 and 1 are verdicts.
FAILED, FAILED_WITHOUT_VERDICT, INTERRUPTED, PIPE_CLOSED, TERMINATED = 1, 3, 130, 141, 143
MODULES = {
    **dict.fromkeys(["train", "learn", "forget"], "learning"),
    **dict.fromkeys(["evaluate", "test"], "evaluation"),
    **{"predict": "predictions", "show": "models", "export": "exporting"},
}
# The library's advice names its parameters.
OPTIONS = {
    "missing_values": "--missing",
    "set the column's kind to 'categorical'": "name the column with --categorical",
    r"give its kind, as in columns=.*\}": "name it with --text, --categorical or --numeric",
    r"columns=\{(.*): 'density'\}\. If not, 'ignore'": r"--numeric \1. If not, --ignore",
    "No column of X": "No column",
}


class _Terminated(BaseException):
    """Unwinds as Ctrl-C does, so that drafts and the copies of piped input are deleted."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def run() -> NoReturn:
    signal.signal(signal.SIGTERM, _terminate)
    try:
        status = main()
    except _Terminated:
        status = TERMINATED
    # Arrow's thread may outlast even a whole read, and aborts if it meets Python shutting down.
    sys.stderr.flush()
    os._exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    options = parse(arguments)
    failed = FAILED if getattr(options, "is_label", None) is None else FAILED_WITHOUT_VERDICT
    try:
        with warnings.catch_warnings(record=True) as caught, ExitStack() as options.cleanup:
            warnings.simplefilter("always", UserWarning)
            module = import_module(f"cnb.cli.{MODULES[options.command]}")
            status: int | None = getattr(module, options.command)(options)
            flush()
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            say(f"cnb: warning: {_with_options(message)}")
    except KeyboardInterrupt:
        say("cnb: interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except (ImportError, MemoryError, OSError, TypeError, ValueError) as error:
        say(f"cnb: error: {_with_options(_cause(error))}")
        return failed
    except Exception:
        traceback.print_exc()
        return failed
    return status or 0


def _cause(error: Exception) -> str:
    if isinstance(error, ImportError) and (package := str(error.name).split(".")[0]) in EXTRAS:
        return f"This needs {package}. Install cnb-bayes with its extra [{EXTRAS[package]}]."
    if isinstance(error, MemoryError):
        return "Out of memory. evaluate and test hold the whole input; train and predict do not."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def _with_options(message: str) -> str:
    for theirs, ours in OPTIONS.items():
        message = re.sub(theirs, ours, message)
    return message
