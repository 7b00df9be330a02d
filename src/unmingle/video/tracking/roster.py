"""Decides which tracks are real and which are flickers, and gives the real ones their numbers."""

import math

import numpy as np
from numpy.typing import NDArray

from unmingle.video.tracking.assignment import Indices
from unmingle.video.tracking.fragments import COMPANION
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import LARGE, longest_stride
from unmingle.video.tracking.sightings import by_track, in_order

FEWEST = 4  # Sightings of a track, or one less of a large one.
# The further a track glides, the less else it needs. For these strides of its extent,
EXTENTS = (0, 1, 3)
LIVES = (2.0, 0.3, 0.3)  # it has to last these seconds,
FILLS = (0.6, 0.6, 0.3)  # be seen in this share of its frames,
AREAS = (0.15, 0.15, 0.02)  # and have this share of an individual's typical area.
MOST_OF_SHOT = 0.8  # To last this share of a short shot is enough, though.
GLIDING = 0.25  # If it glides in less than this share of its sightings, that is chance.
FREE_SHARE = 0.4  # It has to be clear of larger things for this share of its time,
FREE_TIME = 0.7  # or for these seconds.
STRONGER = 2.0  # Times the area with which a newcomer ousts one of the individuals of a count.
TRAVELLER = 20.0  # In such a contest, having travelled is worth this many times the area.


class Roster:
    def __init__(self, count: int | None) -> None:
        self.numbers: dict[int, int] = {}
        """Of the tracks that have begun and not ended, by the linker's names for them."""
        self._count, self._given = count, 0
        self._travelled, self._lit = set[int](), set[int]()

    def admit(
        self, rows: Records, steps: range, scenes: Records, targets: Records, shot: float
    ) -> Records:
        """Number the real tracks that begin in these steps, and drop the others' rows in them.

        `shot` is the seconds that the whole shot lasts, or infinity.
        """
        if not len(starts := by_track(rows)[0]):
            return rows
        tracks, begins = rows["track"][starts], rows["step"][starts]
        travel, known = _travel(rows, starts, scenes[0]), np.isin(tracks, list(self.numbers))
        travelled = (travel > EXTENTS[1]) | np.isin(tracks, list(self._travelled))
        self._travelled = set(tracks[travelled].tolist())
        due = (begins < steps.stop) & ~known
        real = np.flatnonzero(due & _seem_real(rows, starts, travel, scenes[0], shot))
        strength = np.add.reduceat(rows["area"], starts) * TRAVELLER**travelled
        order = -strength if self._count else begins
        for track in tracks[real[np.argsort(order[real], kind="stable")]].tolist():
            if len(self.numbers) < (self._count or math.inf):
                self.numbers[track] = self._given = self._given + 1
            else:
                rows = self._take_over(rows, track, steps, targets)
        self._lit.update(rows["track"][rows["lit"] & self.knows(rows)].tolist())
        return rows.compress((rows["step"] >= steps.stop) | self.knows(rows))

    def knows(self, rows: Records) -> NDArray[np.bool_]:
        return np.isin(rows["track"], list(self.numbers))

    def numbered(self, rows: Records) -> Records:
        """Rows of known tracks, with the numbers in place of the names."""
        starts, stops = by_track(rows)
        numbers = [self.numbers[track] for track in rows["track"][starts].tolist()]
        rows["track"] = np.repeat(np.array(numbers, int), stops - starts)
        return rows

    def retire(self, later: Records, final: bool) -> tuple[list[int], list[int]]:
        """The numbers of the tracks that have no `later` row, and of those that thereby end."""
        present = set(later["track"].tolist())
        absent = {track: number for track, number in self.numbers.items() if track not in present}
        over = (x for x in absent if final or not (self._count or x in self._lit))
        ended = [self.numbers.pop(track) for track in over]
        return list(absent.values()), ended

    def _take_over(self, rows: Records, track: int, steps: range, targets: Records) -> Records:
        """Let a track go on from the nearest missing individual, or oust a far weaker one."""
        own, offers = rows.compress(rows["track"] == track), []
        for start, stop in zip(*by_track(rows), strict=True):
            theirs, last = rows[start:stop], rows[stop - 1]
            if (holder := int(last["track"])) not in self.numbers:
                continue
            edge = (track in self._travelled) - (holder in self._travelled)
            ratio = (np.median(own["size"]) / np.median(theirs["size"])) ** 2
            if last["step"] < min(steps.stop, own["step"][-1]):
                if edge >= 0 or 1 / STRONGER < ratio < STRONGER:
                    old, new = (x["seen_x"] + 1j * x["seen_y"] - x["shift"] for x in (last, own[0]))
                    offers.append((False, abs(new - old), holder, last["step"] + 1))
            elif own["step"][-1] >= last["step"] and ratio * TRAVELLER**edge > STRONGER:
                offers.append((True, -ratio, holder, own["step"][0]))
        if not offers:
            return rows
        *_, holder, since = min(offers)
        for names, due in ((rows["track"], rows["step"] >= since), (targets["track"], True)):
            taken, displaced = due & (names == track), due & (names == holder)
            names[taken], names[displaced] = holder, track
        return in_order(rows)


def _extent(values: Records, starts: Indices) -> Records:
    return np.asarray(np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts))


def _mean(values: Records, starts: Indices) -> Records:
    return np.add.reduceat(values, starts, dtype=float) / np.diff(starts, append=len(values))


def _travel(rows: Records, starts: Indices, scene: Record) -> Records:
    """The extent of each track's gliding, in strides."""
    way = np.hypot(*(_extent(rows[name].cumsum(), starts) for name in ("glide_x", "glide_y")))
    strides = np.minimum(_mean(rows["size"], starts), longest_stride(scene))
    return np.asarray(way / strides * (_mean(rows["glides"], starts) > GLIDING))


def _seem_real(
    rows: Records, starts: Indices, travel: Records, scene: Record, shot: float
) -> NDArray[np.bool_]:
    kind, count = np.searchsorted(EXTENTS, travel, "right") - 1, np.diff(starts, append=len(rows))
    life, free = _extent(rows["clock"], starts), _mean(~rows["satellite"], starts)
    return np.where(
        rows["lit"][starts],
        count >= FEWEST,
        (count >= FEWEST - (_mean(rows["size"], starts) > LARGE * longest_stride(scene)))
        & (life >= np.minimum(np.take(LIVES, kind), MOST_OF_SHOT * shot))
        & (count >= np.take(FILLS, kind) * (_extent(rows["step"], starts) + 1))
        & (_mean(rows["area"], starts) > np.take(AREAS, kind) * scene["typical_area"])
        & ((free > FREE_SHARE) | (free * life > FREE_TIME) | (life > COMPANION)),
    )
