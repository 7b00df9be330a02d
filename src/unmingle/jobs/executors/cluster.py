"""An executor on a Dask cluster, whose failures are one line each. It needs the cluster extra."""

import logging
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future
from functools import partial
from typing import ParamSpec, TypeVar

from distributed import Client, KilledWorker
from distributed.versions import VersionMismatchWarning

from unmingle.jobs.executors.workers import ClusterError, LostWorkerError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

CONNECT_TIMEOUT = 10.0  # Seconds for the scheduler to answer.
WORKER_TIMEOUT = 120.0  # Seconds for a worker to join, as when all are started by one script.
RECOUNT = 2.0  # Seconds for which a count of the workers is trusted.


class Cluster(Executor):
    """Dask itself gives the task of a worker that dies to another."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._count, self._counted = 0, -RECOUNT
        # It would print tracebacks for the failures that are raised here.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
                self._client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
        except ValueError as error:
            raise ClusterError(f"{address}: is not an address such as tcp://HOST:8786") from error
        except (OSError, RuntimeError, TypeError) as error:
            raise ClusterError(f"{address}: no Dask scheduler answers there") from error
        self._executor = self._client.get_executor(pure=False)
        try:
            self._client.wait_for_workers(1, WORKER_TIMEOUT)
        except OSError as error:
            self.shutdown()
            raise ClusterError(f"{address}: the scheduler has no workers") from error

    def count(self) -> int:
        """Of the workers. Each takes one task at a time."""
        if time.monotonic() - self._counted >= RECOUNT:
            self._counted = time.monotonic()
            try:
                self._count = len(self._client.nthreads())
            except Exception as error:  # Which one depends on how far the client has closed.
                raise self._lost() from error
        return self._count

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        outcome = Future[Result]()
        try:
            # As arguments, Dask would look inside them for tasks of its own.
            future = self._executor.submit(partial(fn, *args, **kwargs))
        except Exception as error:
            raise self._lost() from error
        future.add_done_callback(partial(self._settle, outcome))
        return outcome

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Leave the cluster, which goes on running. It forgets the tasks that have not begun."""
        self._client.close()

    def _settle(self, outcome: Future[Result], future: Future[Result]) -> None:
        try:
            outcome.set_result(future.result())
        except KilledWorker:
            outcome.set_exception(LostWorkerError())
        except CancelledError:
            outcome.set_exception(self._lost())
        except ModuleNotFoundError as error:
            message = f"{self._address}: {error.name} is not installed on every machine there"
            outcome.set_exception(ClusterError(message))
        except Exception as error:
            outcome.set_exception(error)

    def _lost(self) -> ClusterError:
        return ClusterError(f"{self._address}: the scheduler has gone; the same command carries on")
