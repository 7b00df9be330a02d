"""Work beside the frames, on threads that end with it, and that can be called off."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Thread, current_thread, main_thread
from typing import Any, Generic, TypeVar

from unmingle.cpu import serial_blas

Result = TypeVar("Result")
Item = TypeVar("Item")


class Task(Executor, Generic[Result]):
    """Runs `work` once the task `after` has ended, and is the pool that the work maps over.

    At its next item, the work is ended by `cancel` or by the program's own end.
    """

    def __init__(
        self, work: Callable[[Executor], Result], threads: int, after: "Task[Any] | None"
    ) -> None:
        self._future, self._is_cancelled, self._owner = Future[Result](), False, current_thread()
        # With one thread, a pool would only add thousands of futures for the garbage collector,
        # whose full passes stop every thread for longer than a frame.
        self._pool = ThreadPoolExecutor(threads, "unmingle-fit") if threads > 1 else None
        self._thread = Thread(target=self._run, args=(work, after), name="unmingle-fit")
        self._thread.daemon = False  # One that is killed inside a C++ library aborts the process.
        self._thread.start()

    def map(self, fn: Callable[..., Item], *iterables: Iterable[Any], **_: Any) -> Iterator[Item]:
        steps = (partial(self._unless_cancelled, fn, *x) for x in zip(*iterables, strict=False))
        return iter([result() for result in list(map(self._hand_over, steps))])

    def cancel(self) -> None:
        self._is_cancelled = True

    def wait(self, seconds: float | None) -> bool:
        """Whether it has ended within this time."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def result(self) -> Result:
        return self._future.result()

    def _hand_over(self, step: Callable[[], Item]) -> Callable[[], Item]:
        """No pool takes work once the main thread has ended, but a camera's thread may go on."""
        with suppress(RuntimeError):
            return self._pool.submit(step).result if self._pool else step
        return step

    def _unless_cancelled(self, fn: Callable[..., Item], *arguments: Any) -> Item:
        is_wanted = main_thread().is_alive() or (self._owner.is_alive() and not self._owner.daemon)
        if self._is_cancelled or not is_wanted:
            raise CancelledError
        return fn(*arguments)

    def _run(self, work: Callable[[Executor], Result], after: "Task[Any] | None") -> None:
        try:
            if after:
                after.wait(None)
            with serial_blas:
                self._future.set_result(work(self))
        except Exception as error:
            self._future.set_exception(error)
        finally:
            if self._pool:
                self._pool.shutdown()
