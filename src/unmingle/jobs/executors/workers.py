"""Handing tasks to an executor: this process, others beside it, or a cluster."""

import platform
import stat
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock
from typing import Any, Self, TypeVar, cast

import unmingle
from unmingle.errors import InputError, UnmingleError
from unmingle.jobs.memory import plain_memory_errors
from unmingle.jobs.workspace import HIDDEN
from unmingle.progress import Progress, silent

Key = TypeVar("Key")
Result = TypeVar("Result")

POLL = 0.5  # Seconds between looks for a worker that has come free, or for a request to stop.


class ClusterError(UnmingleError):
    """The workers cannot be used, whatever the input."""


class LostWorkerError(UnmingleError):
    """One task has ended every worker that took it."""

    def __str__(self) -> str:
        return "the workers that took it died; if memory ran out, try fewer workers or --threads"


@dataclass(frozen=True)
class Shared:
    """Files and folders that a worker has to see just as the run's own process did."""

    stamps: dict[Path, tuple[int, ...] | None]

    @classmethod
    def of(cls, *paths: Path) -> Self:
        return cls({path: _stamp(path) for path in paths})

    def also(self, path: Path) -> Self:
        return type(self)(self.stamps | {path: _stamp(path)})

    def check(self) -> None:
        for path, stamp in self.stamps.items():
            if stamp is None or (seen := _stamp(path)) == stamp:
                continue
            if seen is None:
                raise ClusterError(
                    f"{path.parent if path.name.startswith(HIDDEN) else path}: a worker on"
                    f" {platform.node()} cannot see it; the inputs and OUT must lie on storage"
                    " that all machines share, at the same path"
                )
            raise InputError(f"{path}: has changed since the run began, as a worker sees it")


class Worker:
    """Where tasks run one after another. It keeps one thing open between them, such as a video."""

    def __init__(self) -> None:
        self.progress: Progress = silent
        self._kept: dict[Hashable, object] = {}

    def keep_open(self, key: Hashable, opener: Callable[[], Result]) -> Result:
        """What is open under this key. If there is none, `opener` replaces whatever is open."""
        if key not in self._kept:
            self.release()
            self._kept[key] = opener()
        return cast(Result, self._kept[key])

    def release(self) -> None:
        self._kept.clear()


Task = Callable[[Worker], Result]


class Workers:
    """Runs tasks on an executor, or with none on the calling thread.

    Each caller has one task under way, and more only while workers are idle. So the worker that
    finishes a segment gets the next of the same recording, which it has open, and the last
    recordings of a batch spread over all the workers.

    Parameters
    ----------
    count
        Gives the number of workers, which on a cluster may change.
    threads
        For each task, unless the user says otherwise.
    remote
        Whether they may be on other machines.
    """

    def __init__(
        self,
        executor: Executor | None = None,
        count: Callable[[], int] = lambda: 1,
        threads: int | None = None,
        remote: bool = False,
    ) -> None:
        self._executor, self.count, self.threads, self.remote = executor, count, threads, remote
        self._busy: set[Future[Any]] = set()
        self._stopped, self._local = Event(), Worker()

    @property
    def elsewhere(self) -> bool:
        """Whether tasks leave this process. Then they report no progress."""
        return self._executor is not None

    def call(self, task: Task[Result], shared: Shared, progress: Progress = silent) -> Result:
        ((_, future),) = self.each([(None, task)], shared, progress)
        return future.result()

    def each(
        self, tasks: Iterable[tuple[Key, Task[Result]]], shared: Shared, progress: Progress = silent
    ) -> Iterator[tuple[Key, Future[Result]]]:
        """Give each task's key and outcome as it finishes. One is drawn only when it can start."""
        running: dict[Future[Result], Key] = {}
        waiting = iter(tasks)
        try:
            while not self._stopped.is_set():
                may_start = not running or len(self._busy) < self.count()
                if may_start and (drawn := next(waiting, None)):
                    key, task = drawn
                    running[future := self._submit(task, shared, progress)] = key
                    self._busy.add(future)
                elif not running:
                    return
                else:
                    for future in wait(running, POLL, FIRST_COMPLETED).done:
                        self._busy.remove(future)
                        yield running.pop(future), future
        except (KeyboardInterrupt, SystemExit):
            self.stop()  # Before the caller clears away the folder that workers are writing in.
            raise
        finally:
            self._busy.difference_update(running)
        raise CancelledError

    def stop(self) -> None:
        """Abandon all tasks. Those who wait for one get a `CancelledError`."""
        self._stopped.set()
        if self._executor:
            self._executor.shutdown(cancel_futures=True)

    def _submit(self, task: Task[Result], shared: Shared, progress: Progress) -> Future[Result]:
        if self._executor:
            return self._executor.submit(_perform, unmingle.__version__, shared, task)
        future, self._local.progress = Future[Result](), progress
        try:
            future.set_result(task(self._local))
        except Exception as error:
            future.set_exception(error)
        return future


# An executor gives its processes nothing but tasks, so each has one worker for its whole life.
# Warnings and thread limits belong to a whole process too, so its tasks take turns.
_this_process, _turn = Worker(), Lock()


def _perform(version: str, shared: Shared, task: Task[Result]) -> Result:
    """What a worker in another process is given to do."""
    if unmingle.__version__ != version:
        raise ClusterError(
            f"a worker on {platform.node()} has unmingle {unmingle.__version__}, not {version}"
        )
    shared.check()
    with _turn, plain_memory_errors():
        return task(_this_process)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else ()
