"""Decoding chosen frames of a video, each exactly as it comes out of a full pass."""

import weakref
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from threading import Lock

import numpy as np

from unmingle.media.video.cursor import Cursor
from unmingle.media.video.index import Index
from unmingle.media.video.run import FalseKeyError, IrregularError, Numbered, Run
from unmingle.media.video.survey import Survey, replay, survey

FAR = 400
"""Frames after a key, beyond which a decoder is worth keeping. Few videos have keys so rare."""

_MOST_RESTING = 6  # Decoders: one for each of the passes that a span of the plan is read in.


class Decoder:
    """Gives any frames of one video, to several threads at once."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._surveys: dict[int, Survey] = {}
        self._resting: list[Run] = []
        self._lock = Lock()
        weakref.finalize(self, _close, self._resting)

    def frames(self, wanted: Sequence[int]) -> Numbered:
        """Yield those of the wanted frames that are sound. They are in rising order."""
        lead = 0
        while wanted:
            done = 0
            try:
                for item in self._hasten(wanted, lead):
                    done += 1
                    yield item
            except FalseKeyError:
                lead = 2 * lead or 1
            except IrregularError:
                key = self._index.group_of(wanted[done])
                stop = bisect_left(wanted, self._index.frames_of(key).stop)
                yield from self._salvage(key, wanted[done:stop], lead)
                done = stop
            wanted = wanted[done:]

    def _hasten(self, wanted: Sequence[int], lead: int) -> Numbered:
        """Yield every wanted frame, or raise. Decoding starts `lead` keys before it should."""
        index, cursor = self._index, None
        try:
            for part in _parts(index, wanted):
                key, last_key = np.maximum(index.key_for([part[0], part[-1]]) - lead, 0).tolist()
                if run := self._wake(int(index.key_frames[key]), part[0]):
                    cursor = _close_for(cursor, run.cursor)
                else:
                    cursor = cursor or Cursor(index.packets, threaded=True)
                    run = Run(cursor, index, key)
                far = part[-1] - index.key_frames[last_key] > FAR
                try:
                    yield from run.frames(part, finish=not far)
                except GeneratorExit:
                    cursor = self._rest(run) if far else cursor
                    raise
                cursor = self._rest(run) if far else cursor
        finally:
            _close_for(cursor, None)

    def _salvage(self, key: int, wanted: Sequence[int], lead: int) -> Numbered:
        """Yield what is sound of some frames of one group, as a survey finds it."""
        packets = self._index.packets
        if key not in self._surveys:
            (self._surveys[key],) = survey(packets, range(key, key + 1), lead + 1)
        places = self._index.place(key, self._surveys[key])
        with closing(replay(packets, key, self._surveys[key])) as given:
            ranked = enumerate(given)
            for index in (index for index in wanted if index in places):
                frames = (frame for rank, frame in ranked if rank == places[index])
                if frame := next(frames, None):
                    yield index, frame

    def _wake(self, key_frame: int, frame: int) -> Run | None:
        """The resting run nearest before a frame, if it is nearer than the frame's key."""
        with self._lock:
            useful = [run for run in self._resting if key_frame < run.position <= frame]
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


def _parts(index: Index, wanted: Sequence[int]) -> Iterator[Sequence[int]]:
    """Split the wanted frames wherever a jump to a key saves decoding."""
    if isinstance(wanted, range):
        return iter([wanted])
    frames = np.asarray(wanted)
    jumps = index.key_frames[index.key_for(frames[1:])] > frames[:-1] + 1
    edges = [0, *(np.flatnonzero(jumps) + 1), len(wanted)]
    return (wanted[start:stop] for start, stop in pairwise(edges))


def _close_for(cursor: Cursor | None, successor: Cursor | None) -> Cursor | None:
    if cursor:
        cursor.close()
    return successor


def _close(runs: list[Run]) -> None:
    for run in runs:
        run.cursor.close()
