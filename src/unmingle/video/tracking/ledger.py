"""Adds up each track's distance and its time in each region."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from unmingle.video.regions import Regions
from unmingle.video.tracking.observations import Records
from unmingle.video.tracking.sightings import by_track
from unmingle.video.tracking.tracks import Stay, Track


class Ledger:
    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._spans: dict[int, tuple[int, float, int, float, float]] = {}
        self._stays: dict[int, dict[str, Stay]] = {}
        self._inside: dict[int, NDArray[np.bool_]] = {}

    def add(self, rows: Records) -> None:
        """Take the next final rows, ordered by track."""
        starts, stops = by_track(rows)
        firsts = rows[["track", "frame", "time"]][starts].tolist()
        lasts = rows[["frame", "time", "distance"]][stops - 1].tolist()
        inside = self._regions.contain(rows["centre_x"], rows["centre_y"])
        for (track, *first), last, start, stop in zip(firsts, lasts, starts, stops, strict=True):
            earlier = self._spans.get(track)
            self._spans[track] = (*(earlier or first)[:2], *last)
            if len(inside):
                times = np.r_[earlier[3] if earlier else first[1], rows["time"][start:stop]]
                self._add_stays(track, np.diff(times), inside[:, start:stop])

    def close(self, tracks: Iterable[int]) -> tuple[Track, ...]:
        return tuple(self._close(track) for track in sorted(tracks) if track in self._spans)

    def _add_stays(
        self, track: int, intervals: NDArray[np.float64], inside: NDArray[np.bool_]
    ) -> None:
        """A position holds until the next one, so the stays add up to the track's duration."""
        before = np.c_[self._inside.get(track, np.zeros(len(inside), bool)), inside[:, :-1]]
        self._inside[track], stays = inside[:, -1].copy(), self._stays.setdefault(track, {})
        seconds, entries = (before @ intervals).tolist(), (inside & ~before).sum(1).tolist()
        for name, *stay in zip(self._regions.names, seconds, entries, strict=True):
            if any(stay):
                stays[name] = stays.get(name, Stay()) + Stay(*stay)

    def _close(self, track: int) -> Track:
        first_frame, start, last_frame, end, distance = self._spans.pop(track)
        self._inside.pop(track, None)
        stays = self._stays.pop(track, {})
        return Track(track, first_frame, last_frame, start, end, distance, stays)
