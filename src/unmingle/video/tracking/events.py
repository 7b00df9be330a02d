"""Events: the periods in which some track travels.

A track's **spell** of motion lasts until it ends or rests. A spell counts, from its beginning, once
the track has got away from where it was. Counted spells that are close in time make one event.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from unmingle.video.regions import Regions
from unmingle.video.tracking.config import TrackingConfig
from unmingle.video.tracking.observations import Records
from unmingle.video.tracking.sightings import MOMENT, by_track, joined

REST = 10.0  # Seconds without a stir that end a spell. A shorter pause is part of it.
TRAVEL = 1.0  # Sizes by which a track has to get away,
NEAR, FAR = 0.04, 0.15  # but within these shares of the frame's side.
HINDSIGHT = 120.0  # Seconds of a slow spell that count once it has got away.


@dataclass(frozen=True)
class Event:
    """A period in which something travels.

    Attributes
    ----------
    first_frame, last_frame : int
        The numbers of its frames in the source. Both are included.
    start, end : float
        The times of those frames, in seconds.
    peak : float
        The largest share of a frame that is foreground. It is NaN if only objects were given.
    tracks : int
        How many tracks travel in it.
    regions : tuple of str
        The named regions that they were in.
    """

    first_frame: int
    last_frame: int
    start: float
    end: float
    peak: float
    tracks: int = 0
    regions: tuple[str, ...] = ()


@dataclass
class _Spell:
    home: tuple[float, float]
    """Where the track began, or last rested after travelling."""
    first: int
    """This and the next two are steps."""
    stirred: int = 0
    seen: int = 0
    rests_at: float = math.inf
    counts: bool = False
    regions: set[str] = field(default_factory=set)
    period: "_Period | None" = None


@dataclass
class _Period:
    """An event that may still grow."""

    first: np.void
    """The moment at which the motion begins."""
    last: np.void
    opening: np.void
    """The moment at which the padding begins."""
    peak: float = 0.0
    tracks: int = 0
    regions: set[str] = field(default_factory=set)


class EventFinder:
    def __init__(self, config: TrackingConfig, regions: Regions) -> None:
        self._config, self._regions = config, regions
        self._moments = np.zeros(0, MOMENT)
        self._spells: dict[int, _Spell] = {}
        self._periods: list[_Period] = []

    def add(
        self, rows: Records, moments: Records, ended: Iterable[int], side: float
    ) -> tuple[Event, ...]:
        """Take the next moments, with their final rows by track. `side` is the frame's, or 0."""
        self._moments = joined([self._moments, moments])
        inside = self._regions.contain(rows["centre_x"], rows["centre_y"])
        names = np.array(self._regions.names)
        for start, stop in zip(*by_track(rows), strict=True):
            visited = names[inside[:, start:stop].any(1)].tolist() if len(names) else []
            self._follow(rows[start:stop], visited, side)
        now = self._moments[-1]
        for track in ended:
            if spell := self._spells.pop(track, None):
                rested = self._at(spell.seen)["clock"] > spell.rests_at
                self._mark(spell, spell.stirred if rested else spell.seen)
        undecided = [
            x.first for x in self._spells.values() if x.counts and x.rests_at > now["clock"]
        ]
        horizon, events = self._at(min(undecided, default=now["step"])), []
        while self._periods and self._apart(self._periods[0].last, horizon):
            events += self._publish(self._periods.pop(0))
        self._forget(now)
        return tuple(events)

    def finish(self) -> tuple[Event, ...]:
        periods, self._periods = self._periods, []
        return tuple(event for period in periods for event in self._publish(period))

    def _follow(self, rows: Records, regions: list[str], side: float) -> None:
        track, stirs = int(rows["track"][0]), np.flatnonzero(rows["stirs"])
        x, y, steps = rows["centre_x"], rows["centre_y"], rows["step"]
        spell = self._spells.get(track) or _Spell((x[0], y[0]), steps[0])
        if len(stirs):
            if rows["clock"][stirs[0]] > spell.rests_at:
                home = (x[stirs[0]], y[stirs[0]]) if spell.counts else spell.home
                spell = _Spell(home, steps[stirs[0]] - 1)
            spell.stirred, spell.rests_at = steps[stirs[-1]], rows["clock"][stirs[-1]] + REST
            if not spell.counts:
                needed = np.clip(TRAVEL * rows["size"], NEAR * side, FAR * side or math.inf)
                spell.counts = bool((np.hypot(x - spell.home[0], y - spell.home[1]) > needed).any())
            spell.regions.update(regions)
            self._mark(spell, spell.stirred)
        spell.seen, self._spells[track] = steps[-1], spell

    def _mark(self, spell: _Spell, last: int) -> None:
        """Enter a spell up to the step `last`, and join the periods that it connects."""
        if not spell.counts or last < self._moments["step"][0]:
            return
        first = self._at(spell.first)
        new = _Period(first, self._at(last), self._padded(first, -1), regions=set(spell.regions))
        new.tracks, spell.period = int(spell.period is None), new
        apart = []
        for old in self._periods:
            if self._apart(old.last, new.first) or self._apart(new.last, old.first):
                apart.append(old)
                continue
            if old.first["step"] <= new.first["step"]:
                new.first, new.opening = old.first, old.opening
            new.last = max(new.last, old.last, key=lambda moment: moment["step"])
            new.peak, new.tracks = max(new.peak, old.peak), new.tracks + old.tracks
            new.regions |= old.regions
        self._periods = sorted([*apart, new], key=lambda period: period.first["step"])

    def _apart(self, earlier: np.void, later: np.void) -> bool:
        """In a time lapse the frames themselves may be further apart than the gap."""
        pause = self._config.event_gap + 2 * self._config.event_padding
        return bool(later["step"] - earlier["step"] > 1 and later["time"] - earlier["time"] > pause)

    def _at(self, step: int) -> np.void:
        """The moment of a step, or the earliest that is still kept."""
        moment: np.void = self._moments[max(step - self._moments["step"][0], 0)]
        return moment.copy()

    def _padded(self, moment: np.void, direction: int) -> np.void:
        times, padding = self._moments["time"], self._config.event_padding + 1e-6
        if direction < 0:
            return self._at(self._moments["step"][times.searchsorted(moment["time"] - padding)])
        return self._at(self._moments["step"][times.searchsorted(moment["time"] + padding) - 1])

    def _measure(self, period: _Period) -> None:
        steps = self._moments["step"]
        during = (period.first["step"] <= steps) & (steps <= period.last["step"])
        period.peak = float(self._moments["activity"][during].max(initial=period.peak))

    def _publish(self, period: _Period) -> list[Event]:
        self._measure(period)
        first, last = period.opening, self._padded(period.last, 1)
        if period.last["time"] - period.first["time"] + 1e-6 < self._config.min_event:
            return []
        # A spell that comes to count later cannot reach back into this event.
        after = self._moments["step"] > last["step"]
        self._moments = self._moments[after] if after.any() else self._moments[-1:]
        frames = int(first["frame"]), int(last["frame"])
        times = round(float(first["time"]), 6), round(float(last["time"]), 6)
        regions = tuple(name for name in self._regions.names if name in period.regions)
        return [Event(*frames, *times, round(period.peak, 8), period.tracks, regions)]

    def _forget(self, now: np.void) -> None:
        for period in self._periods:
            self._measure(period)
        times = [now["time"], *(period.last["time"] for period in self._periods)]
        recent = self._moments["clock"] > now["clock"] - HINDSIGHT
        padding = self._moments["time"] >= min(times) - self._config.event_padding - 1e-6
        self._moments = self._moments[recent | padding]
