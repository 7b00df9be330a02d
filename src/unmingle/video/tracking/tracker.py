"""The stages of tracking, joined so that they take one frame at a time::

observe ──► link ──► a few seconds later: stitch ──► admit ──► smooth ──► ledger, events
Observation Sighting                                           Position   Track, Event
    └───────► visits, which are too brief to link ─────────────────────────────────────┘

Places are in their own frame's pixels. `sliding` tells the camera's motion from the objects'.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from unmingle.errors import InputError
from unmingle.video.camera.homography import Homography
from unmingle.video.regions import Regions
from unmingle.video.tracking.config import TrackingConfig
from unmingle.video.tracking.events import Event, EventFinder
from unmingle.video.tracking.ledger import Ledger
from unmingle.video.tracking.linking import Linker
from unmingle.video.tracking.observations import STILL, Observation
from unmingle.video.tracking.roster import Roster
from unmingle.video.tracking.sightings import MOMENT, SIGHTING, Moment, by_track, in_order, joined
from unmingle.video.tracking.sliding import carried, measure_slides
from unmingle.video.tracking.smoothing import fill_gaps, smooth
from unmingle.video.tracking.stitching import Stitcher
from unmingle.video.tracking.swaying import measure_sway
from unmingle.video.tracking.tracks import Position, Positions, Track, as_positions, each_position
from unmingle.video.tracking.visits import VisitFinder

__all__ = ["Finished", "Tracker", "TrackingConfig"]

# Motion is judged on a clock that keeps real time between these seconds a frame. Whoever films
# slower or faster has chosen the rate to suit the subject, so there the frames set the pace.
SHORTEST_FRAME, LONGEST_FRAME = 1 / 60, 1 / 4
LAG = 6.0  # Seconds on that clock for which rows may still be revised.
BLOCK = 1.0  # Seconds of rows that become final together.
HISTORY = 1.0  # Seconds of final rows that are kept, for smoothing and for velocities.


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
        self._pixel_aspect = float(pixel_aspect)
        self._linker, self._stitch = Linker(config.count), Stitcher(self.regions)
        self._roster, self._ledger = Roster(config.count), Ledger(self.regions)
        self._visits, self._events = VisitFinder(), EventFinder(config, self.regions)
        self._latest = np.zeros(0, SIGHTING)
        self._nothing = Finished(as_positions(self._latest, self.regions))
        self._rows, self._moments = [self._latest], list[Moment]()
        self._transforms: list[Homography] = []  # Of those moments.
        self._now: Moment | None = None
        self._side = self._shot_began = 0.0
        self._has_moved = False

    @property
    def current(self) -> list[Position]:
        """The latest frame's positions as they were seen, with provisional identities."""
        rows = self._latest.compress(self._latest["label"])
        rows["track"] = rows["label"]
        rows["centre_x"], rows["centre_y"] = rows["seen_x"], rows["seen_y"]
        return list(each_position(as_positions(in_order(rows), self.regions)))

    @property
    def first_open_frame(self) -> float:
        """The number of the first frame whose positions are not final, or infinity."""
        return self._moments[0].frame if self._moments else math.inf

    def update(self, observation: Observation) -> Finished:
        dt, done = self._advance(observation), self._nothing
        assert self._now
        if observation.cut:
            done = self._release(final=True)
        elif self._moments and self._now.clock - self._moments[0].clock > LAG + BLOCK:
            done = self._release(final=False)
        if not self._moments:
            self._shot_began = self._now.clock
        self._side = math.sqrt(math.prod(observation.shape))
        self._visits.update(observation, self._now)
        self._latest = rows = self._linker.update(observation, dt)
        rows["step"], rows["frame"], rows["time"], rows["clock"], rows["shift"], _ = self._now
        self._moments.append(self._now)
        self._transforms.append(STILL if observation.transform is None else observation.transform)
        self._rows.append(rows)
        return done

    def finish(self) -> Finished:
        done = self._release(final=True)
        return replace(done, events=done.events + self._events.finish())

    def _advance(self, observation: Observation) -> float:
        """Move on to this frame, and return the seconds that pass on the clock."""
        index, time = int(observation.index), float(observation.time)
        last = self._now or Moment(-1, index - 1, time, 0.0, 0j, 0.0)
        if (frames := index - last.frame) < 1:
            raise InputError(f"frames must come in order, but {index} follows {last.frame}")
        dt = float(min(max(time - last.time, frames * SHORTEST_FRAME), frames * LONGEST_FRAME))
        shift = last.shift
        if observation.transform is not None:
            y, x = ((side - 1) / 2 for side in observation.shape)
            shift += complex(x, y) - carried(observation.transform, x, y)
            self._has_moved = True
        self._now = Moment(last.step + 1, index, time, last.clock + dt, shift, observation.activity)
        return dt

    def _release(self, final: bool) -> Finished:
        """Make the oldest block final, or else the rest of the shot."""
        if not self._moments:
            return self._nothing
        moments, scenes = np.array(self._moments, MOMENT), self._linker.scenes
        clocks = moments["clock"]
        count = len(clocks) if final else max(int(clocks.searchsorted(clocks[-1] - LAG)), 1)
        steps = range(self._moments[0].step, self._moments[0].step + count)
        # In a shot that is over at once, nothing has the time to prove itself as it otherwise must.
        whole = final and clocks[0] == self._shot_began
        shot = clocks[-1] - clocks[0] if whole else math.inf
        if final:
            self._linker.reset()
        rows = self._stitch(in_order(joined(self._rows)), steps.start, scenes, self._linker.targets)
        rows = self._roster.admit(rows, steps, scenes, self._linker.targets, shot)
        rows = fill_gaps(rows, moments, steps)
        if self._has_moved:
            measure_slides(rows, steps.start, np.array(self._transforms), scenes)
        smooth(rows, steps.start, steps.stop, self._pixel_aspect)
        measure_sway(rows, *by_track(rows))

        later = rows["step"] >= steps.stop
        ready = self._roster.numbered(rows.compress((rows["step"] >= steps.start) & ~later))
        absent, ended = self._roster.retire(rows.compress(later), final)
        recent = rows["clock"] > clocks[count - 1] - HISTORY
        recent[by_track(rows)[1] - 1] = True  # A track goes on from its last row, however old.
        self._rows = [rows.compress(later | (recent & self._roster.knows(rows)))]
        passed, self._moments = self._moments[:count], self._moments[count:]
        del self._transforms[:count]
        self._ledger.add(ready)
        positions, visits = as_positions(ready, self.regions), self._visits.release(passed)
        return Finished(
            in_order(positions, "frame", "track"),
            self._ledger.close(ended),
            self._events.add(ready, visits, passed, absent, self._side, shot),
        )
