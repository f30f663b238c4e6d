"""The `cnb` command. See docs/command-line.md."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from cnb.cli.options import parse
from cnb.cli.terminal import say

EXTRAS = {"pyarrow": "cli", "tqdm": "cli", "matplotlib": "plot"}
FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def run() -> NoReturn:
    status = main()
    # Arrow's thread may outlast even a whole read, and aborts if it meets Python shutting down.
    sys.stderr.flush()
    os._exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    options = parse(arguments)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            from cnb.cli import commands

            getattr(commands, options.command)(options)
            sys.stdout.flush()
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            say(f"cnb: warning: {message}")
    except KeyboardInterrupt:
        say("cnb: interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except (ImportError, MemoryError, OSError, TypeError, ValueError) as error:
        say(f"cnb: error: {_cause(error)}")
        return FAILED
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, ImportError) and (package := str(error.name).split(".")[0]) in EXTRAS:
        return f"This needs {package}. Install cnb-bayes with its extra [{EXTRAS[package]}]."
    if isinstance(error, MemoryError):
        return "Out of memory. evaluate holds the whole file; train and predict do not."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
