"""Overlap reading, computing and consuming, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from unmingle.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def with_context(
    items: Iterable[Item], lead: int, size: int, context: int
) -> Iterator[tuple[list[Item], slice]]:
    """Group the items after the first `lead`, each group with its neighbours on either side.

    Gives each group with the slice that is its own. Those that came before damaged input are
    delivered before its error.
    """
    held: list[Item] = []
    damage = None
    try:
        for item in items:
            held.append(item)
            if len(held) == lead + size + context:
                yield held, slice(lead, lead + size)
                passed = max(lead + size - context, 0)
                held, lead = held[passed:], lead + size - passed
    except InputError as error:
        damage = error
    for start in range(lead, len(held), size):
        first = max(start - context, 0)
        yield held[first : start + size + context], slice(start - first, start - first + size)
    if damage:
        raise damage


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
