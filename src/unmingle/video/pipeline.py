"""Overlap reading, computing and consuming, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from threading import Lock
from typing import TypeVar

from threadpoolctl import threadpool_limits

from unmingle.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def windows(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Group items. Those that came before damaged input are delivered before its error."""
    window: list[Item] = []
    try:
        for item in items:
            window.append(item)
            if len(window) == size:
                yield window
                window = []
    except InputError:
        if window:
            yield window
        raise
    if window:
        yield window


def read_ahead(items: Iterator[Item]) -> Generator[Item]:
    """Produce the next item on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1, "unmingle-read") as reader:
        upcoming = reader.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = reader.submit(next, items, None)
            yield item


def in_order(
    start: Callable[[Item], Future[Result]], items: Iterable[Item], depth: int
) -> Iterator[Result]:
    """Start a task for each item, at most `depth` ahead of the result being consumed."""
    running: deque[Future[Result]] = deque()
    damage = None
    try:
        for item in items:
            running.append(start(item))
            if len(running) > depth:
                yield running.popleft().result()
    except InputError as error:
        damage = error
    while running:
        yield running.popleft().result()
    if damage:
        raise damage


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
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


serial_blas = _SerialBlas()
