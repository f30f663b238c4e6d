"""Runs blocks of GIL-free work on threads that end with the call, so forking stays safe."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import TypeVar

Block = TypeVar("Block")
Result = TypeVar("Result")


class Abandoned(BaseException):
    """Ends a helper thread's work once the call that started it has been interrupted."""


class _Helper(threading.local):
    # One for the call that started this thread, and for each call around that one.
    interrupts: tuple[threading.Event, ...] = ()


_helper = _Helper()


def checkpoint() -> None:
    """Long blocks call this now and then, since a signal reaches only the main thread."""
    for interrupt in _helper.interrupts:
        if interrupt.is_set():
            raise Abandoned


def available_cores() -> int:
    """The cores this process may use, capped by OMP_NUM_THREADS."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every available core, -2 all but one, and so on."""
    if n_jobs is None:
        return available_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, available_cores() + 1 + int(n_jobs))


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """(start, stop) pairs that cover range(total), `size` at a time."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def run_blocks(
    work: Callable[[Block], Result], blocks: Sequence[Block], n_jobs: int | None
) -> list[Result]:
    """`work(block)` for each block, in order. If several fail, the earliest one's error is raised.

    The calling thread works too, so Ctrl-C is noticed between blocks.
    """

    def checked(block: Block) -> Result:
        checkpoint()
        return work(block)

    threads = min(thread_count(n_jobs), len(blocks)) if len(blocks) > 1 else 1
    if threads == 1:
        return [checked(block) for block in blocks]

    results: dict[int, Result] = {}
    failures: dict[int, Exception] = {}
    waiting = list(reversed(range(len(blocks))))

    def drain() -> None:
        while True:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                results[index] = checked(blocks[index])
            except Exception as failure:
                failures[index] = failure
                waiting.clear()

    def assist() -> None:
        _helper.interrupts = interrupts
        with suppress(Abandoned):
            drain()

    interrupt = threading.Event()
    interrupts, started = (*_helper.interrupts, interrupt), []
    try:
        for _ in range(threads - 1):
            helper = threading.Thread(target=assist, name="cnb")
            helper.start()
            started.append(helper)
        drain()
        for helper in started:
            helper.join()
    except BaseException:
        interrupt.set()
        for helper in started:
            helper.join()
        raise
    checkpoint()
    if failures:
        raise failures[min(failures)]
    return [results[index] for index in range(len(blocks))]
