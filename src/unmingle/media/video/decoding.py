"""Decoding chosen frames of a video, each exactly as it comes out of a full pass."""

import weakref
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from threading import RLock

import numpy as np
from numpy.typing import ArrayLike

from unmingle.media.video.cursor import Cursor, FalseKeyError
from unmingle.media.video.index import Index, Numbers
from unmingle.media.video.run import IrregularError, Numbered, Run
from unmingle.media.video.survey import Survey, replay, survey

FAR = 400
"""Frames after a key, beyond which a decoder is worth keeping. Few videos have keys so rare."""

_MOST_FALSE_ALARMS = 3  # Some cameras have a harmless flaw in every group.
_MOST_RESTING = 6  # Decoders: one for each of the passes that a chunk is read in.


class Decoder:
    """Gives any frames of one video, to several threads at once.

    It remembers what reading has shown about the video. That changes its speed, not its frames.
    """

    def __init__(self, index: Index) -> None:
        self._index = index
        self._starts = np.arange(len(index.packets.keys))
        """The keys that have not proved false."""
        self._restarts = {0}
        """The keys, false or not, at which a full pass starts: the first, and after damage."""
        self._surveys: dict[int, Survey] = {}
        # A strict decoder also fails at a key before which frames are shown.
        open_groups = (index.key_frames > index.group_frames).any()
        self._false_alarms = _MOST_FALSE_ALARMS if open_groups else 0
        self._resting: list[Run] = []
        self._lock = RLock()  # The collector may close a reader while this is held.
        weakref.finalize(self, _close, self._resting)

    def frames(self, wanted: Sequence[int]) -> Numbered:
        """Yield those of the wanted frames that are intact. They are in rising order."""
        while wanted:
            done = 0
            try:
                for item in self._hasten(wanted):
                    done += 1
                    yield item
            except FalseKeyError as error:
                self._distrust(error.key)
            except IrregularError:
                key = self._index.group_of(wanted[done])
                stop = bisect_left(wanted, self._index.frames_of(key).stop)
                yield from self._salvage(key, wanted[done:stop])
                done = stop
            wanted = wanted[done:]

    def origin(self, frames: ArrayLike) -> Numbers:
        """For each frame, the one from which decoding has to start."""
        return self._index.key_frames[self._start_at(self._index.key_for(frames))]

    def _start_at(self, keys: ArrayLike) -> Numbers:
        starts = self._starts
        return np.asarray(starts[np.maximum(starts.searchsorted(keys, "right") - 1, 0)])

    def _distrust(self, key: int) -> None:
        """After two false keys in a row, take all for false, as in a gradual refresh."""
        with self._lock:
            alone = key + 1 == len(self._index.packets.keys) or key + 1 in self._starts
            others = self._starts[self._starts != key] if alone else self._starts[:1]
            self._starts = np.union1d(others, list(self._restarts))

    def _hasten(self, wanted: Sequence[int]) -> Numbered:
        """Yield every wanted frame, or raise."""
        cursor = None
        try:
            for part in self._parts(wanted):
                if run := self._wake(part[0]):
                    if cursor:
                        cursor.close()
                    cursor = run.cursor
                else:
                    key = int(self._start_at(self._index.key_for(part[0])))
                    strict = self._false_alarms < _MOST_FALSE_ALARMS
                    cursor = cursor or Cursor(self._index.packets, threaded=True, strict=strict)
                    run = Run(cursor, self._index, key, afresh=key in self._restarts)
                far = part[-1] - self.origin(part[-1]) > FAR
                try:
                    yield from run.frames(part, finish=not far)
                finally:
                    if far and run.can_rest:
                        cursor = None
                        self._rest(run)
        finally:
            if cursor:
                cursor.close()

    def _parts(self, wanted: Sequence[int]) -> Iterator[Sequence[int]]:
        """Split the wanted frames wherever a jump to a key saves decoding."""
        if isinstance(wanted, range):
            return iter([wanted])
        frames = np.asarray(wanted)
        jumps = np.flatnonzero(self.origin(frames[1:]) > frames[:-1] + 1) + 1
        return (wanted[start:stop] for start, stop in pairwise([0, *jumps, len(wanted)]))

    def _salvage(self, key: int, wanted: Sequence[int]) -> Numbered:
        """Yield what is intact of some frames of one group, as a survey finds it."""
        packets, found = self._index.packets, self._survey(key)
        places = self._index.place(key, found)
        with closing(replay(packets, key, found)) as given:
            ranked = enumerate(given)
            for index in (index for index in wanted if index in places):
                frames = (frame for rank, frame in ranked if rank == places[index])
                if frame := next(frames, None):
                    yield index, frame

    def _survey(self, key: int) -> Survey:
        while key not in self._surveys:
            start, packets = int(self._start_at(key - 1)), self._index.packets
            try:
                afresh = start in self._restarts
                (found,) = survey(packets, range(key, key + 1), start, afresh=afresh)
            except FalseKeyError:
                self._distrust(start)
                continue
            with self._lock:
                self._surveys[key] = found
                intact = found.start == start and found.spoiled is None and not found.corrupt
                if self._false_alarms < _MOST_FALSE_ALARMS:
                    self._false_alarms = self._false_alarms + 1 if intact else 0
                if found.start > start:
                    self._restarts.add(found.start)
                    self._starts = np.union1d(self._starts, [found.start])
        return self._surveys[key]

    def _wake(self, frame: int) -> Run | None:
        """The resting run nearest before a frame, if it is nearer than the frame's key."""
        origin = self.origin(frame)
        with self._lock:
            useful = [run for run in self._resting if origin < run.position <= frame]
            if nearest := max(useful, key=lambda run: run.position, default=None):
                self._resting.remove(nearest)
            return nearest

    def _rest(self, run: Run) -> None:
        with self._lock:
            self._resting.append(run)
            if len(self._resting) > _MOST_RESTING:
                # Reading moves on through a video, so one that is ahead is the last to be needed.
                self._resting.sort(key=lambda run: run.position)
                self._resting.pop().cursor.close()


def _close(runs: list[Run]) -> None:
    for run in runs:
        run.cursor.close()
