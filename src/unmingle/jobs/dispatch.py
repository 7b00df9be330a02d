"""Handing a recording's segments to workers, and their backgrounds a little ahead of them."""

from collections import deque
from collections.abc import Iterator
from functools import partial

from unmingle.jobs.folder import Draft
from unmingle.jobs.plans import ShotStore
from unmingle.jobs.record import Journal, Notes
from unmingle.jobs.segments import Order, Outline
from unmingle.jobs.shelf import Segment, Shelf
from unmingle.jobs.workers import Shared, Task, Workers
from unmingle.progress import Progress
from unmingle.video.plan import CHUNK

LEAD = 2  # Backgrounds fitted ahead for each worker, so that they are ready when they are needed.


class Dispatch:
    """Gets done the segments that are not on the shelf. Those that were are `kept`."""

    def __init__(self, order: Order, outline: Outline, draft: Draft, shelf: Shelf) -> None:
        self._order, self._outline, self._draft, self._shelf = order, outline, draft, shelf
        self._finished = {part: found for part in outline.segments if (found := shelf.find(part))}
        self.kept = set(self._finished)
        self._failed: dict[range, BaseException] = {}
        self._stop = outline.frames.stop
        self._missing = [part for part in outline.segments if part not in self.kept]
        self._planned = deque[range]()

    def run(
        self, workers: Workers, shared: Shared, journal: Journal, progress: Progress
    ) -> dict[range, Segment]:
        """Every segment in order. Raises the error of the first that failed."""
        tasks, shared = self._tasks(workers), shared.also(self._draft.staging)
        for frames, future in workers.each(tasks, shared, progress):
            if error := future.exception():
                if frames:  # If planning ahead fails, a segment meets the cause itself.
                    self._failed[frames], self._stop = error, min(self._stop, frames.stop)
            elif isinstance(result := future.result(), Notes):
                journal.add(result)
            elif frames:
                self._finish(frames, result, progress)
        for frames in self._outline.segments:
            if frames in self._failed:
                raise self._failed[frames]
            journal.add(self._finished[frames].notes)
        return {frames: self._finished[frames] for frames in self._outline.segments}

    def _tasks(self, workers: Workers) -> Iterator[tuple[range | None, Task[Segment | Notes]]]:
        """Each with the frames of its segment, or with None if it only plans."""
        sharing = workers.elsewhere and len(self._missing) > 1
        spans = deque(self._outline.spans if sharing else ())
        for frames in list(self._missing):
            while spans and spans[0].start < frames.stop + LEAD * CHUNK * workers.count():
                if frames.start < (span := spans.popleft()).stop and span.start < self._stop:
                    self._planned.append(span)
                    yield None, partial(self._order.plan, self._draft, span)
            if frames.start < self._stop:
                yield frames, partial(self._order.separate, self._draft, self._shelf, frames)

    def _finish(self, frames: range, segment: Segment, progress: Progress) -> None:
        self._finished[frames] = segment
        self._missing.remove(frames)
        # A segment reads a few frames before its own, so a background stays for one span more.
        reached = self._missing[0].start if self._missing else self._stop
        while len(self._planned) > 1 and self._planned[1].stop < reached:
            ShotStore(self._draft.staging).drop(self._planned.popleft())
        whole = len(self._outline.frames)
        progress("Separating", whole - sum(map(len, self._missing)), whole)
