"""Runs blocks of GIL-free work on threads that end with the call, so forking stays safe."""

import _thread
import os
import threading
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import TypeVar

Block = TypeVar("Block")
Result = TypeVar("Result")


class Abandoned(BaseException):
    """Ends a helper thread's work once the call that started it has been interrupted."""


class _Helper(threading.local):
    # One for the call that started this thread, and for each call around that one. It is
    # empty until that call is interrupted.
    interrupts: tuple[list[bool], ...] = ()


_helper = _Helper()


def checkpoint() -> None:
    """Long blocks call this now and then, since a signal reaches only the main thread."""
    if any(_helper.interrupts):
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

    def assist(running: _thread.LockType) -> None:
        try:
            _helper.interrupts = interrupts
            drain()
        except Abandoned:
            pass
        finally:
            running.release()

    interrupt: list[bool] = []
    interrupts, started = (*_helper.interrupts, interrupt), []
    try:
        for _ in range(threads - 1):
            (running := threading.Lock()).acquire()
            # Thread.start would wait until the thread runs, which costs a short call a tenth.
            _thread.start_new_thread(assist, (running,))
            started.append(running)
        drain()
        _join(started)
    except BaseException:
        interrupt.append(True)
        _join(started)
        raise
    checkpoint()
    if failures:
        raise failures[min(failures)]
    return [results[index] for index in range(len(blocks))]


def _join(helpers: Sequence[_thread.LockType]) -> None:
    for running in helpers:
        with running:
            pass
