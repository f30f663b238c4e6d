"""One line that shows how far a long search has come."""

import sys
import time
from typing import Self

QUIET_SECONDS = 1.0
SECONDS_BETWEEN = 0.2


class Progress:
    """It writes to a terminal once the work has lasted a second; if `verbose`, always."""

    def __init__(self, total: int, verbose: bool) -> None:
        self.total, self.verbose, self.done, self.width = total, verbose, 0, 0
        self.terminal = sys.stderr is not None and sys.stderr.isatty()
        self.began = time.monotonic()
        self.due = self.began + QUIET_SECONDS

    def __enter__(self) -> Self:
        return self

    def advance(self, steps: int) -> None:
        self.done += steps
        if (self.terminal or self.verbose) and self.done and time.monotonic() >= self.due:
            left = (time.monotonic() - self.began) * (self.total / self.done - 1)
            self._show(f"{self.done:,} of {self.total:,} models scored, about {left:.0f} s left")
            self.due = time.monotonic() + (SECONDS_BETWEEN if self.terminal else 10)

    def __exit__(self, *failure: object) -> None:
        if self.terminal and self.width:
            self._show("")
        if self.verbose:
            took = time.monotonic() - self.began
            print(f"{self.done:,} models scored in {took:.2f} s", file=sys.stderr)

    def _show(self, line: str) -> None:
        print(
            line.ljust(self.width), end="\r" if self.terminal else "\n", file=sys.stderr, flush=True
        )
        self.width = len(line)
