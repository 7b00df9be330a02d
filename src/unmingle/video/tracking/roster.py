"""Decides which tracks are real and which are flickers, and gives the real ones their numbers."""

import math

import numpy as np
from numpy.typing import NDArray

from unmingle.video.tracking.assignment import Indices
from unmingle.video.tracking.fragments import COMPANION
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import longest_stride
from unmingle.video.tracking.sightings import by_track, in_order

FEWEST = 4  # Sightings of a track.
# The further a track glides, the less else it needs. For these sizes of its extent,
EXTENTS = (0, 1, 3)
LIVES = (2.0, 0.3, 0.3)  # it has to last these seconds,
FILLS = (0.6, 0.6, 0.3)  # be seen in this share of its frames,
AREAS = (0.15, 0.15, 0.02)  # and have this share of an individual's typical area.
GLIDING = 0.25  # If it glides in less than this share of its sightings, that is chance.
FREE_SHARE = 0.4  # It has to be clear of larger things for this share of its time,
FREE_TIME = 0.7  # or for these seconds.
STRONGER = 2.0  # Times the area with which a newcomer ousts one of the individuals of a count.


class Roster:
    def __init__(self, count: int | None) -> None:
        self.numbers: dict[int, int] = {}
        """Of the tracks that have begun and not ended, by the linker's names for them."""
        self._count, self._given = count, 0

    def admit(self, rows: Records, steps: range, scenes: Records, targets: Records) -> Records:
        """Number the real tracks that begin in these steps, and drop the others' rows in them."""
        starts, stops = by_track(rows)
        tracks, begins = rows["track"][starts], rows["step"][starts]
        waiting = (begins < steps.stop) & ~np.isin(tracks, list(self.numbers))
        if not waiting.any():
            return rows
        real = np.flatnonzero(waiting & _seem_real(rows, starts, stops, scenes[0]))
        order = -np.add.reduceat(rows["area"], starts) if self._count else begins
        for track in tracks[real[np.argsort(order[real], kind="stable")]].tolist():
            if len(self.numbers) < (self._count or math.inf):
                self.numbers[track] = self._given = self._given + 1
            else:
                rows = self._take_over(rows, track, steps, targets)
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
        ended = [self.numbers.pop(track) for track in absent] if final or not self._count else []
        return list(absent.values()), ended

    def _take_over(self, rows: Records, track: int, steps: range, targets: Records) -> Records:
        """Let a track go on from the nearest missing individual, or oust a far weaker one."""
        own, offers = rows.compress(rows["track"] == track), []
        for start, stop in zip(*by_track(rows), strict=True):
            theirs, last = rows[start:stop], rows[stop - 1]
            if last["track"] not in self.numbers:
                continue
            rival = theirs["area"][theirs["step"] >= own["step"][0]].sum()
            if last["step"] < min(steps.stop, own["step"][-1]):
                apart = math.dist(*((x["seen_x"], x["seen_y"]) for x in (last, own[0])))
                offers.append((False, apart, last["track"], last["step"] + 1))
            elif STRONGER * rival < own["area"].sum() and _far_larger(own, theirs):
                offers.append((True, rival, last["track"], own["step"][0]))
        if not offers:
            return rows
        *_, holder, since = min(offers)
        for names, due in ((rows["track"], rows["step"] >= since), (targets["track"], True)):
            taken, displaced = due & (names == track), due & (names == holder)
            names[taken], names[displaced] = holder, track
        return in_order(rows)


def _far_larger(one: Records, other: Records) -> bool:
    return bool(np.median(one["size"]) ** 2 > STRONGER * np.median(other["size"]) ** 2)


def _seem_real(rows: Records, starts: Indices, stops: Indices, scene: Record) -> NDArray[np.bool_]:
    def extent(values: Records) -> Records:
        return np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)

    def total(values: Records) -> Records:
        return np.add.reduceat(values, starts, dtype=float)

    moved = np.hypot(extent(rows["glide_x"].cumsum()), extent(rows["glide_y"].cumsum()))
    moved /= np.minimum(total(rows["size"]) / (stops - starts), longest_stride(scene))
    gliding = total(rows["glides"]) > GLIDING * (stops - starts)
    kind = np.searchsorted(EXTENTS, moved * gliding, "right") - 1
    count, life = stops - starts, extent(rows["clock"])
    free = total(~rows["satellite"]) / count
    return np.asarray(
        (count >= FEWEST)
        & (life >= np.take(LIVES, kind))
        & (count >= np.take(FILLS, kind) * (extent(rows["step"]) + 1))
        & (total(rows["area"]) > np.take(AREAS, kind) * scene["typical_area"] * count)
        & ((free > FREE_SHARE) | (free * life > FREE_TIME) | (life > COMPANION))
    )
