"""Events: the periods in which some track travels, or something pays a visit.

A track's **spell** of motion lasts until it ends, hides or rests. A spell counts, from its
beginning, once the track has glided away from where it was. Counted spells and visits that are
close in time make one event.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise
from operator import attrgetter

import numpy as np

from unmingle.cpu import compiled
from unmingle.video.regions import Regions
from unmingle.video.tracking.config import TrackingConfig
from unmingle.video.tracking.observations import Records
from unmingle.video.tracking.sightings import Moment, by_track
from unmingle.video.tracking.visits import Visit

REST = 30.0  # Seconds without a stir that end a spell. A visitor who pauses makes one event.
SETTLING = 2.0  # Seconds of rest that are part of a spell at the very start or end of a track.
TRAVEL = 1.0  # Sizes by which a track has to get away,
NEAR, FAR = 0.04, 0.15  # but within these shares of the frame's side.
SWING = 0.35  # One that sways has to get `sway` times as far, but no bough swings by this share.
TRAVEL_TIME = 2.0  # In a shot of fewer seconds, it is enough to keep that pace.
WAIT = 10.0  # Seconds for which an event stays open for a spell that does not count yet.
HINDSIGHT = 120.0  # Seconds of a slow spell that count once it has got away.
RECENT = 25  # Frames from which the usual interval between two is taken.
NEXT_FRAME = 1.5  # Such intervals within which a frame is the next one, and no pause lies between.
TOLERANCE = 1e-6  # Seconds. A frame at 0.3 s may be stored as 0.29999999.


@dataclass(frozen=True)
class Event:
    """A period in which something travels, or comes and goes.

    Attributes
    ----------
    first_frame, last_frame : int
        The numbers of its frames in the source. Both are included.
    start, end : float
        The times of those frames, in seconds.
    peak : float
        The largest share of a frame that is foreground. It is NaN if only objects were given.
    tracks : int
        How many tracks travel in it. What is in view for only a few frames has no track.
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
class _Outing:
    """A track's way from where it began, or rested after it last travelled."""

    origin: complex | None = None
    glided: complex = 0j
    swing: float = 0.0
    """How far it may get by swaying."""
    counts: bool = False

    def follow(self, rows: Records, side: float, travel: float) -> None:
        if self.origin is None:
            self.origin = complex(rows["centre_x"][0], rows["centre_y"][0]) - rows["slide"][0]
        way = self.origin, self.glided, self.swing
        self.glided, self.swing, self.counts = _get_away(rows, *way, side, float(travel))


@compiled
def _get_away(
    rows: Records, origin: complex, glided: complex, swing: float, side: float, travel: float
) -> tuple[complex, float, bool]:
    """`glided` and `swing` after these rows, and whether the track stirs and gets away in them."""
    far, furthest = (FAR * side, SWING * side) if side else (1e9, 1e9)
    stirs = away = False
    for row in rows:
        swing = max(swing, row.sway * min(travel * row.size, far))
    for row in rows:
        glided += complex(row.glide_x, row.glide_y)
        needed = min(max(min(travel * row.size, far), swing, NEAR * side), furthest)
        # A ripple glides one way and jumps back, so gliding alone would add up without end.
        place = complex(row.centre_x, row.centre_y) - row.slide
        away |= min(abs(glided), abs(place - origin)) > needed
        stirs |= row.stirs
    return glided, swing, stirs and away


@dataclass
class _Spell:
    first: Moment
    stirred: Moment
    seen: Moment
    outing: _Outing
    regions: set[str] = field(default_factory=set)

    def is_pending(self, now: Moment) -> bool:
        """Whether it may yet lengthen an event."""
        still = now.clock - self.stirred.clock
        if self.outing.counts:
            return still <= REST
        return still <= SETTLING and now.clock - self.first.clock <= WAIT


@dataclass
class _Period:
    """An event that may still grow."""

    opening: Moment
    """Where its padding begins."""
    first: Moment
    last: Moment
    tracks: set[int]
    regions: set[str]
    peak: float = 0.0

    def absorb(self, other: "_Period") -> None:
        self.opening, self.first = min(self.opening, other.opening), min(self.first, other.first)
        self.last, self.peak = max(self.last, other.last), max(self.peak, other.peak)
        self.tracks |= other.tracks
        self.regions |= other.regions


class EventFinder:
    def __init__(self, config: TrackingConfig, regions: Regions) -> None:
        self._config, self._regions = config, regions
        self._moments: list[Moment] = []
        self._spells: dict[int, _Spell] = {}
        self._periods: list[_Period] = []
        self._pause = 0.0

    def add(
        self,
        rows: Records,
        visits: Iterable[Visit],
        moments: Sequence[Moment],
        gone: Iterable[int],
        side: float,
        shot: float,
    ) -> tuple[Event, ...]:
        """Take the next moments, with their visits and their final rows, by track.

        `side` is the frame's, or 0. `shot` is the seconds that the whole shot lasts, or infinity.
        """
        self._moments += moments
        self._pause, now = self._longest_pause(), moments[-1]
        rows = rows.compress(rows["area"])
        inside = self._regions.contain(rows["centre_x"], rows["centre_y"])
        hidden = (np.diff(rows["time"]) > self._pause).nonzero()[0] + 1
        for start, stop in pairwise(np.union1d(np.r_[by_track(rows)], hidden)):
            visited = compress(self._regions.names, np.any(inside[:, start:stop], axis=1))
            self._follow(rows[start:stop], visited, side, TRAVEL * min(shot / TRAVEL_TIME, 1))
        for visit in visits:
            inside = self._regions.contain(np.array([visit.x]), np.array([visit.y]))
            self._join(visit.first, visit.last, set(), compress(self._regions.names, inside[:, 0]))
        for track in gone:
            if spell := self._spells.pop(track, None):
                self._close(track, spell)
        pending = (spell.first for spell in self._spells.values() if spell.is_pending(now))
        horizon, events = min(pending, default=now), []
        while self._periods and self._apart(self._periods[0].last, horizon):
            events += self._publish(self._periods.pop(0))
        self._forget(now)
        return tuple(events)

    def finish(self) -> tuple[Event, ...]:
        periods, self._periods = self._periods, []
        return tuple(event for period in periods for event in self._publish(period))

    def _follow(self, rows: Records, regions: Iterable[str], side: float, travel: float) -> None:
        steps, track = rows["step"], int(rows["track"][0])
        spell = self._spells.get(track) or self._spell_from(steps[0], _Outing())
        if rows["time"][0] - spell.seen.time > self._pause:  # It was hidden, and goes on as it was.
            self._close(track, spell)
            spell = self._spell_from(steps[0], spell.outing)
        stirs = rows["stirs"].nonzero()[0]
        patience = SETTLING if spell.stirred == spell.first else REST
        if len(stirs) and rows["clock"][stirs[0]] - spell.stirred.clock > patience:
            outing = _Outing() if spell.outing.counts else spell.outing
            spell = self._spell_from(steps[stirs[0]] - 1, outing)
        if not spell.outing.counts:
            spell.outing.follow(rows, side, travel)
        if len(stirs):
            spell.stirred = self._at(steps[stirs[-1]])
            spell.regions.update(regions)
            self._enter(track, spell, spell.stirred)
        spell.seen, self._spells[track] = self._at(steps[-1]), spell

    def _spell_from(self, step: int, outing: _Outing) -> _Spell:
        moment = self._at(step)
        return _Spell(moment, moment, moment, outing)

    def _close(self, track: int, spell: _Spell) -> None:
        if spell.stirred > spell.first and spell.seen.clock - spell.stirred.clock < SETTLING:
            self._enter(track, spell, spell.seen)

    def _enter(self, track: int, spell: _Spell, last: Moment) -> None:
        if spell.outing.counts and last >= self._moments[0]:
            self._join(max(spell.first, self._moments[0]), last, {track}, spell.regions)

    def _join(self, first: Moment, last: Moment, tracks: set[int], regions: Iterable[str]) -> None:
        """Add a period, and join those that it connects."""
        opening = self._moments[self._place(first.time - self._config.event_padding - TOLERANCE)]
        new, others = _Period(opening, first, last, tracks, set(regions)), []
        for old in self._periods:
            if self._apart(old.last, new.first) or self._apart(new.last, old.first):
                others.append(old)
            else:
                old.absorb(new)
                new = old
        self._periods = sorted([*others, new], key=attrgetter("first"))

    def _publish(self, period: _Period) -> list[Event]:
        if period.last.time - period.first.time + TOLERANCE < self._config.min_event:
            return []
        self._measure(period)
        stop = self._place(period.last.time + self._config.event_padding + TOLERANCE)
        first, last = period.opening, self._moments[max(stop - 1, 0)]
        del self._moments[:stop]  # So that no spell that comes to count later reaches back into it.
        times = round(first.time, 6), round(last.time, 6)
        regions = tuple(name for name in self._regions.names if name in period.regions)
        peak = round(period.peak, 8)
        return [Event(first.frame, last.frame, *times, peak, len(period.tracks), regions)]

    def _longest_pause(self) -> float:
        """Seconds within an event. In a time lapse the frames are further apart than any gap."""
        intervals = np.diff([moment.time for moment in self._moments[-RECENT:]])
        frame = float(np.median(intervals)) if len(intervals) else 0.0
        pause = self._config.event_gap + 2 * self._config.event_padding
        return max(pause + TOLERANCE, NEXT_FRAME * frame)

    def _apart(self, earlier: Moment, later: Moment) -> bool:
        return later.time - earlier.time > self._pause

    def _at(self, step: int) -> Moment:
        """The moment of a step, or the earliest that is still kept."""
        return self._moments[max(step - self._moments[0].step, 0)]

    def _place(self, time: float) -> int:
        return bisect_left(self._moments, time, key=attrgetter("time"))

    def _measure(self, period: _Period) -> None:
        during = self._moments[self._place(period.first.time) : self._place(period.last.time) + 1]
        period.peak = float(np.max([moment.activity for moment in during], initial=period.peak))

    def _forget(self, now: Moment) -> None:
        stale = bisect_left(self._moments, now.clock - HINDSIGHT, key=attrgetter("clock"))
        if 2 * stale > len(self._moments):  # Only now and then, since measuring takes time.
            for period in self._periods:
                self._measure(period)
            oldest = min([self._moments[stale], *(period.last for period in self._periods)])
            del self._moments[: self._place(oldest.time - self._config.event_padding - TOLERANCE)]
