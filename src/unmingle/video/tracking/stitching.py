"""With hindsight, joins tracklets across gaps, and corrects the identities that a crossing swapped.

Every link that is not final is open to one assignment of tails to heads.
"""

from itertools import count

import numpy as np
from numpy.typing import NDArray

from unmingle.video.regions import Regions
from unmingle.video.tracking.assignment import Indices, assign, no_candidates
from unmingle.video.tracking.observations import Records
from unmingle.video.tracking.sightings import by_track, in_order, joined
from unmingle.video.tracking.sliding import over_scene
from unmingle.video.tracking.tracklets import Tracklets, are_opposed, find_bridges

# An end leads out of the view if its course does so within
AHEAD = 0.2  # these seconds, half of the time of its unsure rows,
AHEAD_SIZES = 0.7  # and the time for this many sizes.

APPROACH = 3  # Rows that show the course on which a track comes to the border, or leaves it.

DROPPED = 0  # In place of a row's track.


class Stitcher:
    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._fresh = count(2**40)  # Names for tracks, which the linker never reaches.

    def __call__(self, rows: Records, first: int, scenes: Records, targets: Records) -> Records:
        """Rename the rows from step `first` on, and with them the `targets` that go on."""
        if rows["lit"].any():  # Their sites have told who they are, unless they have set off.
            starts, stops = by_track(rows)
            rows["lit"] = lit = np.repeat(rows["lit"][stops - 1], stops - starts)
            return in_order(joined([self(rows[~lit], first, scenes, targets), rows[lit]]))
        if not len(rows):
            return rows
        enclosed, sure = bool(scenes["count"][0]), ~rows["unsure"]
        steadied = over_scene(rows) if rows["shift"].any() else rows
        sure = sure if enclosed else sure & ~_turns_at_edge(steadied)
        tracklets = Tracklets.of(steadied, sure, first)
        heads, tails, own = tracklets.heads, tracklets.tails, rows["track"][tracklets.starts]
        alive = (tails["link"] < 0) & np.isin(own, targets["track"])
        tails["open"] &= ~alive
        if not enclosed:  # Otherwise whoever comes in is one that has left.
            in_view = tracklets if steadied is rows else Tracklets.of(rows, sure, first)
            heads["outside"] = self._lead_out(in_view.heads, -1, scenes)
            tails["outside"] = self._lead_out(in_view.tails, 1, scenes)
        columns, gains = no_candidates(len(own))
        find_bridges(scenes, tails, heads, columns, gains)
        earlier, later = assign(columns, gains)
        links = np.where(heads["open"], -1, heads["link"])
        links[later] = earlier
        if np.array_equal(links, heads["link"]):
            return rows
        names = own.copy()
        for n in np.argsort(heads["clock"], kind="stable").tolist():
            if links[n] >= 0:
                names[n] = names[links[n]]
            elif heads["link"][n] >= 0:
                names[n] = next(self._fresh)
        renamed = dict(zip(own[alive].tolist(), names[alive].tolist(), strict=True))
        targets["track"] = [renamed.get(track, track) for track in targets["track"].tolist()]
        _relink(rows, first, tracklets, links, names)
        return in_order(rows.compress(rows["track"] != DROPPED))

    def _lead_out(self, ends: Records, way: int, scenes: Records) -> NDArray[np.bool_]:
        speed = np.maximum(np.hypot(ends["vx"], ends["vy"]), ends["size"])
        seconds = AHEAD + np.minimum(ends["beyond"], 1) / 2 + AHEAD_SIZES * ends["size"] / speed
        x, y = ends["x"] + way * seconds * ends["vx"], ends["y"] + way * seconds * ends["vy"]
        frame = int(scenes["height"][0]), int(scenes["width"][0])
        return ~self._regions.watch(x, y, frame)


def _turns_at_edge(rows: Records) -> NDArray[np.bool_]:
    """The rows in which a track goes to the border and turns back. Another may have come in."""
    changes = np.flatnonzero(np.diff(rows["at_edge"], prepend=False, append=False))
    tracks, turns = rows["track"], np.zeros(len(rows), bool)
    for start, stop in changes.reshape(-1, 2).tolist():
        before, after = start - APPROACH, stop + APPROACH - 1
        if before >= 0 and after < len(rows) and tracks[before] == tracks[after]:
            ends = rows[[before, start - 1, stop, after]]
            there, _, back = np.diff(ends["seen_x"] + 1j * ends["seen_y"])
            way = abs(there) * (stop - start) / (APPROACH - 1)
            if way > ends["size"][1]:  # It has had the time to leave.
                turns[start:stop] = are_opposed(there, back)
    return turns


def _relink(rows: Records, first: int, parts: Tracklets, links: Indices, names: Indices) -> None:
    """Give the tracklets their `names`, and the unsure rows between them to their new `links`."""
    tracks, steps, old = rows["track"], rows["step"], parts.heads["link"]
    for n in np.flatnonzero(names != tracks[parts.starts]):
        tracks[(parts.befores if old[n] < 0 else parts.starts)[n] : parts.afters[n]] = names[n]
    changed = np.flatnonzero(links != old)
    for n in changed:
        between = slice(parts.befores[n], parts.starts[n])
        tracks[between][steps[between] >= first] = DROPPED
    for n in changed[old[changed] >= 0]:
        if links[n] < 0 and old[n] not in links:
            _part_at_edge(rows, first, slice(parts.befores[n], parts.starts[n]), names[[old[n], n]])
    for n in changed[links[changed] >= 0]:
        out = np.arange(parts.stops[links[n]], parts.afters[links[n]])
        back = np.arange(parts.befores[n], parts.stops[n])
        last, resumed = steps[parts.stops[links[n]] - 1], steps[parts.starts[n]]
        cut = _handover(rows, out[steps[out] < resumed], back[steps[back] > last], last)
        cut = max(cut, first - 1)
        for places, taken in ((out, steps[out] <= cut), (back, steps[back] > cut)):
            tracks[places[tracks[places] == names[n]]] = DROPPED
            tracks[places[taken]] = names[n]


def _part_at_edge(rows: Records, first: int, between: slice, names: Indices) -> None:
    """Share out the rows in which one left and another came in: the first has them to the turn."""
    own = rows[between]
    if own["at_edge"].any():
        places = own["seen_x"] + 1j * own["seen_y"]
        turn = (abs(places - places[0]) + abs(places - places[-1]) + 1e9 * own["at_edge"]).argmax()
        open_ = own["step"] >= first
        own["track"][open_] = names[(np.arange(len(own)) > turn).astype(int)][open_]


def _handover(rows: Records, out: Indices, back: Indices, last: int) -> int:
    """The last step that the old track gives: where it comes closest to the new one."""
    steps, here, there = np.intersect1d(rows["step"][out], rows["step"][back], return_indices=True)
    if not len(steps):
        return int(rows["step"][out[-1]]) if len(out) else last
    old, new = rows[out[here]], rows[back[there]]
    apart = np.hypot(old["seen_x"] - new["seen_x"], old["seen_y"] - new["seen_y"])
    return int(steps[apart.argmin()])
