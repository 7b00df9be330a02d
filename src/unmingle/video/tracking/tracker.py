"""The stages of tracking, joined so that they take one frame at a time::

observe ─► link ─► (a few seconds later) stitch ─► smooth ─► positions, tracks and events
"""

import math
from dataclasses import dataclass

import numpy as np

from unmingle.errors import InputError
from unmingle.video.regions import Regions
from unmingle.video.tracking.config import TrackingConfig
from unmingle.video.tracking.events import Event, EventFinder
from unmingle.video.tracking.ledger import Ledger
from unmingle.video.tracking.linking import Linker
from unmingle.video.tracking.observations import Observation, Records
from unmingle.video.tracking.sightings import MOMENT, SIGHTING, by_track, in_order, joined
from unmingle.video.tracking.smoothing import REACH, fill_gaps, smooth
from unmingle.video.tracking.stitching import Stitcher
from unmingle.video.tracking.tracks import Position, Positions, Track, as_positions, each_position

__all__ = ["Finished", "Tracker", "TrackingConfig"]

# Motion is judged on a clock that keeps real time between these seconds a frame. Whoever films
# slower or faster has chosen the rate to suit the subject, so there the frames set the pace.
SHORTEST_FRAME, LONGEST_FRAME = 1 / 60, 1 / 4
LAG = 6.0  # Seconds on that clock for which rows may still be revised.
BLOCK = 1.0  # Seconds of rows that become final together.


@dataclass(frozen=True)
class Finished:
    """What has become final: more positions, in frame order, and what has ended."""

    positions: Positions
    tracks: tuple[Track, ...] = ()
    events: tuple[Event, ...] = ()


class Tracker:
    """Follows objects through frames that come one at a time, in bounded memory."""

    def __init__(
        self,
        config: TrackingConfig | None = None,
        regions: Regions | None = None,
        pixel_aspect: float = 1.0,
    ) -> None:
        config, self.regions = config or TrackingConfig(), regions or Regions()
        self.pixel_aspect = float(pixel_aspect)
        self._linker, self._stitcher = Linker(config.count), Stitcher(config.count)
        self._ledger, self._events = Ledger(self.regions), EventFinder(config, self.regions)
        self._latest = np.zeros(0, SIGHTING)
        self._nothing = Finished(as_positions(self._latest, self.regions))
        self._rows = [self._latest]
        self._moments: list[tuple[int, int, float, float, float]] = []
        """Those that are not final yet."""
        self._last: tuple[int, int, float, float, float] | None = None
        self._side = 0.0

    @property
    def current(self) -> list[Position]:
        """The latest frame's positions as they were seen, with provisional identities."""
        rows = in_order(self._linker.confirmed(self._latest))
        return list(each_position(as_positions(rows, self.regions)))

    def update(self, observation: Observation) -> Finished:
        moment, done = self._moment(observation), self._nothing
        if observation.cut:
            done = self._release(final=True)
            self._linker.reset()
        elif self._moments and moment[3] - self._moments[0][3] > LAG + BLOCK:
            done = self._release(final=False)
        self._last, self._side = moment, math.sqrt(observation.pixels)
        self._latest = self._linker.update(observation, np.array([moment], MOMENT)[0])
        self._moments.append(moment)
        self._rows.append(self._latest)
        return done

    def finish(self) -> Finished:
        done = self._release(final=True)
        self._linker.reset()
        return Finished(done.positions, done.tracks, done.events + self._events.finish())

    def _moment(self, observation: Observation) -> tuple[int, int, float, float, float]:
        index, time = observation.index, observation.time
        if self._last is None:
            return 0, index, time, 0.0, observation.activity
        step, last_index, last_time, clock, _ = self._last
        if index <= last_index:
            raise InputError(f"frames must come in order, but {index} follows {last_index}")
        frames = index - last_index
        clock += min(max(time - last_time, frames * SHORTEST_FRAME), frames * LONGEST_FRAME)
        return step + 1, index, time, clock, observation.activity

    def _release(self, final: bool) -> Finished:
        """Make the oldest block final, or else everything."""
        if not self._moments:
            return self._nothing
        moments = np.array(self._moments, MOMENT)
        clocks = moments["clock"]
        count = len(moments) if final else max(int(clocks.searchsorted(clocks[-1] - LAG)), 1)
        first = int(moments["step"][0])
        stop = first + count
        rows = self._stitcher.revise(in_order(joined(self._rows)), first, stop, final)
        rows = fill_gaps(rows, moments, first)
        smooth(rows, first, stop, self.pixel_aspect)
        ready = self._numbered(rows[(first <= rows["step"]) & (rows["step"] < stop)])
        ended = self._stitcher.retire(set(rows["track"][rows["step"] >= stop].tolist()), final)
        needed = rows["clock"] > clocks[count - 1] - REACH
        needed[by_track(rows)[1] - 1] = True  # A track goes on from its last row.
        needed &= (rows["step"] >= stop) | np.isin(rows["track"], list(self._stitcher.numbers))
        self._rows, self._moments = [rows[needed]], self._moments[count:]
        self._ledger.add(ready)
        return Finished(
            as_positions(in_order(ready, "step", "track"), self.regions),
            self._ledger.close(ended),
            self._events.add(ready, moments[:count], ended, self._side),
        )

    def _numbered(self, rows: Records) -> Records:
        starts, stops = by_track(rows)
        numbers = [self._stitcher.numbers[track] for track in rows["track"][starts].tolist()]
        rows["track"] = np.repeat(np.array(numbers, int), stops - starts)
        return rows
