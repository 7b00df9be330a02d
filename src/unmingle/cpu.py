"""How work is put on the processor: serial compiled kernels, on threads of our own."""

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

from unmingle.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # Beyond this, memory or the decoder is the limit, and more only takes room.


def usable_cores() -> int:
    return (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    ) or 1


def default_threads(processes: int = 1) -> int:
    """One for each core that this process may use, if it shares them among `processes`."""
    return min(max(usable_cores() // processes, 1), MAX_THREADS)


def ordered_map(
    start: Callable[[Item], Future[Result]], items: Iterable[Item], depth: int
) -> Iterator[Result]:
    """Start a task for each item, and yield the results in the order of the items.

    Unlike `Executor.map`, this reads at most `depth` items ahead of the result being consumed, so
    memory stays bounded. If reading raises an `InputError`, the earlier results come first.
    """
    running: deque[Future[Result]] = deque()
    read_error = None
    try:
        for item in items:
            running.append(start(item))
            if len(running) > depth:
                yield running.popleft().result()
    except InputError as error:
        read_error = error
    while running:
        yield running.popleft().result()
    if read_error:
        raise read_error


def read_ahead(items: Iterator[Item]) -> Generator[Item]:
    """Produce the next item on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1, "unmingle-read") as reader:
        upcoming = reader.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = reader.submit(next, items, None)
            yield item


def release_memory() -> None:
    """Hand freed memory back. Otherwise glibc keeps each thread's largest need for good."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def compiled(function: Function) -> Function:
    """Compile to vector code that releases the GIL. It may assume that numbers are finite."""
    options = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package nor the home folder can be written to.
        return cast(Function, numba.njit(**options)(function))


def awaits_compiling(kernel: Any) -> bool:
    """Whether a `compiled` function has a cache on disk, and is not yet in it or in memory."""
    folder, name = kernel.stats.cache_path, kernel.__name__
    return bool(folder) and not kernel.signatures and not any(Path(folder).glob(f"*.{name}-*.nbi"))


# Looking for them takes milliseconds. NumPy's BLAS, the one that matters, is loaded with Numba.
_libraries = cache(ThreadpoolController)


class _SerialBlas:
    """Holds BLAS to one thread while any thread is inside.

    The limit belongs to the whole process. If each user restored what it had found, two that
    overlap would lift it too early and then leave it on for good.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


serial_blas = _SerialBlas()


class Inline(Executor):
    """Runs each task at once on the calling thread, for a worker that has one core to itself."""

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        done = Future[Result]()
        done.set_result(fn(*args, **kwargs))
        return done
