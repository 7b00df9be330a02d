"""Handing each frame to the outputs, which write it while the next one is separated."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

from unmingle.cpu import default_threads
from unmingle.jobs.outputs.base import Consumer
from unmingle.jobs.record import RunLog
from unmingle.video import Frame

BACKLOG = 8
"""Frames that may wait for a consumer: enough to ride out a key frame, few enough for 8K."""
WORTH_THREADS = 500_000
"""A frame's pixels times the threads. Below that, passing the GIL costs more than it gains."""


@contextmanager
def feeding(
    consumers: Mapping[str, Consumer],
    frames: Iterator[Frame],
    shape: tuple[int, ...],
    log: RunLog,
    threads: int | None,
) -> Iterator[Iterator[Frame]]:
    """Give the same frames, each once it has been handed to every consumer, and log the times.

    `shape` is a frame's. The consumers finish their frames at the end of the block, unless an
    error leaves it.
    """

    def fed() -> Iterator[Frame]:
        for frame in iter(log.timing("separating")(partial(next, frames, None)), None):
            with log.timing("waiting_for_outputs"):
                for write in writers:
                    write(frame)
            yield frame

    with ExitStack() as stack:
        writers = [log.timing(name)(consume) for name, consume in consumers.items()]
        threads = threads or default_threads()
        if threads > 1 and shape[0] * shape[1] * threads >= WORTH_THREADS:
            writers = [stack.enter_context(writer_thread(write)) for write in writers]
        yield fed()


@contextmanager
def writer_thread(consume: Consumer) -> Iterator[Consumer]:
    """Give a function that hands frames to `consume`, in order, and waits when it falls behind.

    The consumer's error is raised on the caller's thread. It has stopped when the block ends.
    """
    pending: deque[Future[None]] = deque()
    thread = ThreadPoolExecutor(1, thread_name_prefix="unmingle-output")

    def hand_over(frame: Frame) -> None:
        if len(pending) == BACKLOG:
            pending.popleft().result()
        pending.append(thread.submit(consume, frame))

    try:
        yield hand_over
        for future in pending:
            future.result()
    finally:
        thread.shutdown(cancel_futures=True)
