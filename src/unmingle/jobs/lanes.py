"""Consumers that work through a stream on threads of their own."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

BACKLOG = 8
"""Items that may wait for a consumer: enough to ride out a key frame, few enough for 8K."""


@contextmanager
def lane(consume: Callable[[Item], None]) -> Iterator[Callable[[Item], None]]:
    """Give a function that hands items to `consume`, in order, and waits when it falls behind.

    The consumer's error is raised on the caller's thread. It has stopped when the block ends.
    """
    pending: deque[Future[None]] = deque()
    thread = ThreadPoolExecutor(1, thread_name_prefix="unmingle-output")

    def hand_over(item: Item) -> None:
        if len(pending) == BACKLOG:
            pending.popleft().result()
        pending.append(thread.submit(consume, item))

    try:
        yield hand_over
        for future in pending:
            future.result()
    finally:
        thread.shutdown(cancel_futures=True)
