"""Tracking as a pass over a run's observations. What the outputs need of it waits in files."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from unmingle.video.camera.homography import Homography
from unmingle.video.regions import Regions
from unmingle.video.tracking.events import Event
from unmingle.video.tracking.observations import Observation
from unmingle.video.tracking.tracker import Finished, Tracker
from unmingle.video.tracking.tracks import Position, Positions, Stay, Track, each_position

MOST_TRACKS = 200  # Summaries that are kept for the report.
MARKED = 2500  # Frames between two marks in the spool.
EVERY_FRAME = range(2**62)
MOVE = np.dtype([("frame", "i8"), ("transform", "f8", (3, 3))])


@dataclass
class Linked:
    """The tracks and events of a whole run."""

    spool: Path
    motion: Path
    """A `MOVE` for each frame in which the camera has moved."""
    regions: Regions
    shape: tuple[int, int]
    """The height and width of the frames."""
    events: list[Event] = field(default_factory=list)
    track_count: int = 0
    longest: list[Track] = field(default_factory=list)
    """The tracks that last longest."""
    stays: dict[str, Stay] = field(default_factory=dict)
    """Of all tracks together, for each named region."""
    marks: list[tuple[int, int]] = field(default_factory=lambda: [(0, 0)])
    """Frames at which reading can begin, with their offsets in the spool."""

    @property
    def has_moved(self) -> bool:
        return self.motion.stat().st_size > 0

    def blocks(self, frames: range = EVERY_FRAME) -> Iterator[Positions]:
        """The positions in these frames, in order, some whole frames at a time."""
        with self.spool.open("rb") as file:
            file.seek(max(offset for frame, offset in self.marks if frame <= max(frames.start, 0)))
            while file.peek(1) and (block := np.load(file))["frame"][0] < frames.stop:
                start, stop = block["frame"].searchsorted([frames.start, frames.stop])
                if start < stop:
                    yield block[start:stop]

    def positions(self, frames: range = EVERY_FRAME) -> Iterator[Position]:
        for block in self.blocks(frames):
            yield from each_position(block)

    def transforms(self, frames: range) -> Iterator[Homography | None]:
        """From each of these frames to the one before, or None if the camera has not moved."""
        moves = np.memmap(self.motion, MOVE, "r") if self.has_moved else np.zeros(0, MOVE)
        numbers, transforms = np.asarray(moves["frame"]), np.asarray(moves["transform"])
        place = bisect_left(numbers, frames.start)
        for frame in frames:
            moved = bool(place < len(numbers) and numbers[place] == frame)
            yield transforms[place].copy() if moved else None
            place += moved


class Linking:
    """Feeds a tracker, and keeps what it finishes as the `result`."""

    def __init__(self, tracker: Tracker, folder: Path, shape: tuple[int, ...]) -> None:
        spool, motion = folder / "positions.spool", folder / "motion.spool"
        stays = dict.fromkeys(tracker.regions.names, Stay())
        self.result = Linked(spool, motion, tracker.regions, (shape[0], shape[1]), stays=stays)
        spool.write_bytes(b"")
        motion.write_bytes(b"")
        self._tracker = tracker

    def add(self, observation: Observation) -> Finished:
        if observation.transform is not None:
            with self.result.motion.open("ab") as file:
                file.write(np.array((observation.index, observation.transform), MOVE).tobytes())
        return self._keep(self._tracker.update(observation))

    def finish(self) -> Finished:
        return self._keep(self._tracker.finish())

    def _keep(self, done: Finished) -> Finished:
        result = self.result
        if len(done.positions):
            with result.spool.open("ab") as file:
                if (frame := int(done.positions["frame"][0])) >= result.marks[-1][0] + MARKED:
                    result.marks.append((frame, file.tell()))
                np.save(file, done.positions, allow_pickle=False)
        result.events += done.events
        if done.tracks:
            result.track_count += len(done.tracks)
            tracks = [*result.longest, *done.tracks]
            result.longest = heapq.nlargest(MOST_TRACKS, tracks, key=lambda one: one.duration)
            for name, stay in (item for track in done.tracks for item in track.regions.items()):
                result.stays[name] += stay
        return done
