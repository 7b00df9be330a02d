"""Where tasks run: in this process, in others beside it, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from unmingle.errors import require_extra
from unmingle.jobs.executors.processes import Processes
from unmingle.jobs.executors.workers import Workers


@contextmanager
def open_workers(count: int, scheduler: str | None, preload: str = "unmingle") -> Iterator[Workers]:
    """The workers of the Dask scheduler at this address, or else `count` on this machine."""
    if scheduler is not None:
        require_extra("cluster", "distributed")
        from unmingle.jobs.executors.cluster import Cluster

        with Cluster(scheduler) as cluster:
            yield Workers(cluster, cluster.count, threads=1, remote=True)
    elif count > 1:
        with Processes(count, preload) as processes:
            from unmingle.cpu import default_threads

            yield Workers(processes, lambda: count, default_threads(count))
    else:
        yield Workers()
