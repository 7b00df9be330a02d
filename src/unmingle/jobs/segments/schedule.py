"""Handing a recording's segments to workers, and the fits of its chunks a little ahead of them."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from unmingle.jobs.executors.workers import Shared, Task, Workers
from unmingle.jobs.record import RunLog
from unmingle.jobs.segments.checkpoints import CheckpointStore, Segment
from unmingle.jobs.segments.shots import ShotStore
from unmingle.jobs.segments.tasks import Outline, VideoTasks
from unmingle.progress import Progress
from unmingle.video.plan import CHUNK

LEAD = 2  # Chunks fitted ahead for each worker, so that they are ready when they are needed.


class Schedule:
    """Has the segments separated that have no checkpoint. Those that have one are `resumed`."""

    def __init__(
        self, tasks: VideoTasks, outline: Outline, staging: Path, checkpoints: CheckpointStore
    ) -> None:
        self._tasks, self._outline, self._staging = tasks, outline, staging
        self._separate = partial(tasks.separate, staging, checkpoints)
        self._finished = {x: found for x in outline.segments if (found := checkpoints.find(x))}
        self.resumed = list(self._finished.values())
        self._missing = [frames for frames in outline.segments if frames not in self._finished]
        self._failed: dict[range, BaseException] = {}
        self._stop = outline.frames.stop
        self._fitted = deque[range]()

    def run(
        self, workers: Workers, shared: Shared, log: RunLog, progress: Progress
    ) -> dict[range, Segment]:
        """Every segment in order. Raises the error of the first that failed."""
        for frames, future in workers.each(self._due(workers), shared, progress):
            if error := future.exception():
                if frames:  # If fitting ahead fails, a segment meets the cause itself.
                    self._failed[frames], self._stop = error, min(self._stop, frames.stop)
            elif frames:
                self._finish(frames, future.result(), progress)
            else:
                log.add(future.result())
        for frames in self._outline.segments:
            if frames in self._failed:
                raise self._failed[frames]
            log.add(self._finished[frames].log)
        return {frames: self._finished[frames] for frames in self._outline.segments}

    def _due(self, workers: Workers) -> Iterator[tuple[range | None, Task[Any]]]:
        """Each task with the frames of its segment, or with None if it only fits a chunk."""
        sharing = workers.elsewhere and len(self._missing) > 1
        chunks = deque(self._outline.chunks if sharing else ())
        for frames in list(self._missing):
            while chunks and chunks[0].start < frames.stop + LEAD * CHUNK * workers.count():
                if frames.start < (chunk := chunks.popleft()).stop and chunk.start < self._stop:
                    self._fitted.append(chunk)
                    yield None, partial(self._tasks.fit, self._staging, chunk)
            if frames.start < self._stop:
                yield frames, partial(self._separate, frames)

    def _finish(self, frames: range, segment: Segment, progress: Progress) -> None:
        self._finished[frames] = segment
        self._missing.remove(frames)
        # A segment reads a few frames before its own, so a background stays for one chunk more.
        reached = self._missing[0].start if self._missing else self._stop
        while len(self._fitted) > 1 and self._fitted[1].stop < reached:
            ShotStore(self._staging).drop(self._fitted.popleft())
        whole = len(self._outline.frames)
        progress("Separating", whole - sum(map(len, self._missing)), whole)
