"""Overlap reading, computing and consuming, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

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
