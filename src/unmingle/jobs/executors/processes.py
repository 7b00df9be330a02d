"""An executor of spawned processes that replaces those that die, and leaves none behind."""

import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from queue import LifoQueue
from threading import Thread
from typing import Any, ParamSpec, TypeVar, cast

from unmingle.jobs.executors.workers import LostWorkerError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

ATTEMPTS = 2  # A worker may be killed from outside; a second death is blamed on the task.


class Processes(Executor):
    """Each process has a pool to itself, since one death fails every task of a pool.

    They start at once and import the module `preload`, while the caller is still getting ready.
    """

    def __init__(self, count: int, preload: str = "unmingle") -> None:
        self._preload = preload
        self._context = multiprocessing.get_context("spawn")
        self._their_end, self._lifeline = self._context.Pipe(duplex=False)
        self._threads = ThreadPoolExecutor(count, "unmingle-worker")
        # The last to come free is used first: it has its libraries loaded and a recording open.
        self._idle = LifoQueue[ProcessPoolExecutor]()
        for _ in range(count):
            self._idle.put(self._new_pool())

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        return self._threads.submit(self._delegate, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, even tasks that have begun are ended."""
        if cancel_futures:
            self._lifeline.close()
        self._threads.shutdown(cancel_futures=cancel_futures)
        self._lifeline.close()
        while not self._idle.empty():
            self._idle.get().shutdown(wait)
        self._their_end.close()

    def _new_pool(self) -> ProcessPoolExecutor:
        pool = ProcessPoolExecutor(1, self._context, _begin, (self._their_end, self._preload))
        pool.submit(int)  # It would otherwise wait for a task to spawn its process.
        return pool

    def _delegate(self, task: Callable[[], Result]) -> Result:
        pool = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                try:
                    return cast(Result, pool.submit(_unpack_and_run, pickle.dumps(task)).result())
                except BrokenProcessPool:
                    if self._lifeline.closed:
                        break
                    pool.shutdown()
                    pool = self._new_pool()
            raise LostWorkerError
        finally:
            self._idle.put(pool)


def _begin(lifeline: Connection, preload: str) -> None:
    """End this worker when its parent lets go of the line, as it does even when it is killed."""

    def watch() -> None:
        try:
            lifeline.poll(None)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    Thread(target=watch, daemon=True).start()
    with suppress(Exception):  # A task will meet the same failure, and can report it.
        import_module(preload)


def _unpack_and_run(task: bytes) -> Any:
    """Unpacking imports libraries. Were it left to the pool, a failure would end the worker."""
    return pickle.loads(task)()
