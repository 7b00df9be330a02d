"""Visits: large, solid things that are there at once, as in a time lapse or a camera trap's photos.

No track can show that such a thing travels, so its look has to show that it is a thing.
Blobs are compared with the shifts of their frames undone.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unmingle.cpu import compiled
from unmingle.video.tracking.bodies import bodies_of, ellipse_area, elongation
from unmingle.video.tracking.observations import Observation, Record, Records
from unmingle.video.tracking.sightings import Moment

SHARP = 0.4  # The sharpness of a visitor. A glow, a cloud's shadow or a moth at the lens has less.
SOLID = 0.6  # The share of its ellipse that it fills, even if it has legs,
SLENDER = 4.0  # and the most times that it is as long as wide, unlike a streak.
TRACE = 0.1  # With foreground of less than this share of its area, its box is empty.
LONGEST = 5.0  # Seconds of a visit that count. Hindsight reaches no further.

# Patches of leaves are ragged and linger. So in a restless place a visitor has to
SMOOTH, BRIEF = 0.94, 3  # fill this share of its ellipse, and be gone after these frames.
# A place is restless if
RECENT, RESTLESS = 25, 2  # of these last frames, so many have had
SPECK = 0.5  # a blob with less than this share of the area,
REACH = 2.0  # within this many sizes.

# A lamp, a sign or a display has the same box again, within
SAME = 0.08  # this share of its size and a pixel,
STILL = 1.0  # after these seconds, or in any other frame if it is bright.
MEMORY = 24.0  # Seconds for which the place of an arrival is remembered once it is final.


@dataclass
class Visit:
    first: Moment
    last: Moment
    blob: Record
    x: float
    y: float
    restless: bool
    counts: bool


class VisitFinder:
    def __init__(self) -> None:
        self._arrivals: deque[Visit] = deque()
        self._recent: deque[Observation] = deque(maxlen=RECENT)
        self._shift = 0j

    def update(self, observation: Observation, now: Moment) -> None:
        if observation.cut:
            self._arrivals.clear()
            self._recent.clear()
        step, self._shift = now.shift - self._shift, now.shift
        seen = observation.blobs
        observation = _shifted(observation, -now.shift) if now.shift else observation
        blobs = observation.blobs
        judged = blobs.compress(blobs["sharpness"] != 0)
        for visit in self._arrivals:
            if visit.counts and now.clock - visit.first.clock < LONGEST:
                _follow(visit, observation, judged, now)
        sharp = np.flatnonzero(blobs["sharpness"] > SHARP).tolist() if self._recent else []
        sharp = [n for n in sharp if not (step and _is_revealed(seen[n], step, observation.shape))]
        if new := [n for n in sharp if _is_empty(self._recent[-1].cells, blobs[n])]:
            bodies = bodies_of(observation, observation.blob_of_cell, len(blobs))
            for n in new:
                self._arrive(blobs[n].copy(), bodies[n], now)
        self._recent.append(observation)

    def release(self, moments: Sequence[Moment]) -> Iterator[Visit]:
        """The visits, cut to these moments, which follow those of the last call."""
        while self._arrivals and moments[0].clock - self._arrivals[0].first.clock > MEMORY:
            self._arrivals.popleft()
        for visit in self._arrivals:
            first, last = max(visit.first, moments[0]), min(visit.last, moments[-1])
            if visit.counts and first <= last:
                yield replace(visit, first=first, last=last)

    def _arrive(self, blob: Record, body: Record, now: Moment) -> None:
        restless = sum(_has_specks(body, past.blobs) for past in self._recent) >= RESTLESS
        earlier = np.array([visit.blob for visit in self._arrivals], blob.dtype)
        # An overexposed animal glares too, but it has limbs.
        is_light = (blob["glaring"] and is_solid(body, SMOOTH)) or _has_twin(blob, earlier)
        counts = not is_light and is_solid(body, SMOOTH if restless else SOLID)
        x, y = body["x"] + now.shift.real, body["y"] + now.shift.imag
        self._arrivals.append(Visit(now, now, blob, x, y, restless, counts))


def _shifted(observation: Observation, shift: complex) -> Observation:
    blobs, cells = observation.blobs.copy(), observation.cells.copy()
    for axis, low, high, way in (
        ("x", "left", "right", shift.real),
        ("y", "top", "bottom", shift.imag),
    ):
        cells[axis] += way
        blobs[low] += round(way)
        blobs[high] += round(way)
    return replace(observation, blobs=blobs, cells=cells)


def _is_revealed(blob: Record, step: complex, shape: tuple[int, ...]) -> bool:
    """Whether its middle was out of view before the scene took this step."""
    was = complex(blob["left"] + blob["right"], blob["top"] + blob["bottom"]) / 2 - step
    return not (0 <= was.real <= shape[1] and 0 <= was.imag <= shape[0])


def _follow(visit: Visit, observation: Observation, blobs: Records, now: Moment) -> None:
    if visit.last.step == now.step - 1 and not _is_empty(observation.cells, visit.blob):
        visit.last = now
        visit.counts = not visit.restless or now.step - visit.first.step < BRIEF
    may_pause = not visit.blob["bright"] and now.clock - visit.first.clock < STILL
    if not (may_pause and visit.last is now) and _has_twin(visit.blob, blobs):
        visit.counts = False


def _is_empty(cells: Records, blob: Record) -> bool:
    x, y = cells["x"], cells["y"]
    inside = (blob["left"] <= x) & (x < blob["right"]) & (blob["top"] <= y) & (y < blob["bottom"])
    return bool(cells["area"] @ inside < TRACE * blob["area"])


def _has_specks(body: Record, blobs: Records) -> bool:
    x, y = (blobs["left"] + blobs["right"]) / 2, (blobs["top"] + blobs["bottom"]) / 2
    near = (x - body["x"]) ** 2 + (y - body["y"]) ** 2 < REACH**2 * body["area"]
    return bool((near & (blobs["area"] < SPECK * body["area"])).any())


@compiled
def is_solid(body: Record, share: float) -> bool:
    ellipse = ellipse_area(body["xx"], body["xy"], body["yy"])
    return bool(body["area"] > share * ellipse and elongation(body) < SLENDER)


def _has_twin(blob: Record, others: Records) -> bool:
    shifts = [abs(others[side] - blob[side]) for side in ("left", "top", "right", "bottom")]
    return bool((np.max(shifts, axis=0) <= SAME * math.sqrt(blob["area"]) + 1).any())
