"""A tracklet is a run of frames in which a target was plainly seen, so that its identity is sure.

How well the head of one continues the tail of another is judged by motion, size and look.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.tracking.assignment import Gains, Indices, offer
from unmingle.video.tracking.association import student
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import LEAST_SIZE, stride, unlikeness
from unmingle.video.tracking.sightings import LOOK, floats

END = np.dtype(
    [
        *floats("clock", "x", "y", "vx", "vy", "size", "rows"),
        ("look", "f8", LOOK),
        ("beyond", "f8"),  # Seconds of the unsure rows that adjoin it,
        ("shared", "?"),  # and whether many of those are shared.
        ("outside", "?"),  # Whether its course leads out of the view.
        ("cropped", "?"),  # Whether those rows touch the border with far from its area.
        ("open", "?"),  # Whether its link may still change.
        ("link", "i8"),  # The tracklet on the other side, or -1.
    ],
    align=True,
)

LEAST_ROWS = 3
SKIP = 0.1  # Seconds that a tracklet may miss.
SPAN = 0.45  # Seconds over which the velocity at an end is fitted,
EVIDENCE = 1.5  # and over which its size and look are.
MANY = 1 / 3  # With this share of its unsure rows in shared blobs, an end has met another.

# The bounds of a bridge between a tail and a head:
LONGEST_GAP = 3.5  # Seconds.
LONGEST_OVERLAP = 0.3  # Seconds for which a new target may have been there beside the old one.
LEAP = 3.5  # Strides at once, besides the way at
HURRY = 1.5  # this many times its speed.

# Its cost. The head misses the place that both velocities give by
BRIDGE_SLACK = 0.4  # so many strides,
DRIFT = 0.5  # so many a second,
VEER = 0.4  # and this share of the way.
STEER = 0.7  # Strides a second by which the velocity changes,
STEER_COST = 0.9  # and the weight of that.
SIZE_COST = 4.0  # For a factor of e.
LOOK_COST = 3.6
BREVITY_COST = 2.0  # Over the rows of each end, since a few may be a flicker.
EXIT_COST = 4.0  # For each end whose course leads out of the view, since another may have come in,
EXIT_TIME = 0.28  # if the gap has these seconds.
EXIT_LOOK = 4.0  # Size and look then weigh more by this.

# No bridge leads from one that drives out of the view to one that drives in, which is so if
OPPOSED = -0.8  # the cosine of their courses is below this,
CROPPED = 1.3  # the area at the border is off by this factor,
LANE = 0.35  # and their courses lie this many sizes apart,
UNLIKE = 0.5  # or their looks differ by this much.

# What it gains:
BRIDGE_GAIN = 6.0
SOLID_GAIN = 2.0  # More if both tracklets are long,
BOUND_GAIN = 2.5  # for each end with unsure rows, which show that something was there,
LOYALTY = 1.8  # and if the linker chose it.
LEAST_GAIN = 3.0  # Of the linker's choice through unsure rows, however long they last.


@dataclass(frozen=True)
class Tracklets:
    """Places in rows that are ordered by track."""

    befores: Indices
    """Where the unsure rows before each tracklet start,"""
    starts: Indices
    stops: Indices
    afters: Indices
    """and where those after it stop. Two of one track have the same rows between them."""
    heads: Records
    tails: Records

    @classmethod
    def of(cls, rows: Records, sure: NDArray[np.bool_], first: int) -> Self:
        """Rows before step `first` are final. The oldest of them stands for its track's past."""
        tracks, steps = rows["track"], rows["step"]
        oldest = np.diff(tracks, prepend=-1) != 0
        close = (np.diff(steps) == 1) | (np.diff(rows["clock"]) < SKIP)
        goes_on = np.r_[False, sure[1:] & sure[:-1] & close] & ~oldest
        edges = np.flatnonzero(np.r_[~goes_on, True])
        kept = (np.diff(edges) >= LEAST_ROWS) | (oldest & (steps < first))[edges[:-1]]
        starts, stops = edges[:-1][kept], edges[1:][kept]
        own, places = tracks[starts], np.arange(len(starts))
        follows, leads = np.diff(own, prepend=-1) == 0, np.diff(own, append=-1) == 0
        befores = np.where(follows, np.roll(stops, 1), tracks.searchsorted(own))
        afters = np.where(leads, np.roll(starts, -1), tracks.searchsorted(own, "right"))
        heads, tails = np.zeros(len(own), END), np.zeros(len(own), END)
        _describe(rows, befores, starts, stops, 1, heads)
        _describe(rows, afters - 1, stops - 1, starts - 1, -1, tails)
        heads["link"], tails["link"] = np.where([follows, leads], [places - 1, places + 1], -1)
        heads["open"] = steps[np.where(follows, starts, befores)] >= first
        tails["open"] = np.where(leads, np.roll(heads["open"], -1), steps[afters - 1] >= first - 1)
        return cls(befores, starts, stops, afters, heads, tails)


@compiled
def find_bridges(
    scenes: Records, tails: Records, heads: Records, columns: Indices, gains: Gains
) -> None:
    """List the heads that may follow each tail."""
    # In a crowd nearly every pair is too far apart, which plain arrays tell in vector code.
    xs, ys, clocks = heads["x"].copy(), heads["y"].copy(), heads["clock"].copy()
    lengths = np.array([stride(scenes[0], head.size) for head in heads])
    speeds, near = np.hypot(heads["vx"], heads["vy"]), np.empty(len(heads), np.bool_)
    for t in map(int, tails["open"].nonzero()[0]):
        tail = tails[t]
        x, y, clock = tail.x, tail.y, tail.clock
        length, speed = stride(scenes[0], tail.size), math.hypot(tail.vx, tail.vy)
        for h in range(len(heads)):
            gap = abs(clocks[h] - clock)
            reach = (LEAP + gap) * max(length, lengths[h]) + HURRY * gap * max(speed, speeds[h])
            near[h] = (xs[h] - x) ** 2 + (ys[h] - y) ** 2 <= reach**2
        if tail.link >= 0:
            near[tail.link] = True
        for h in map(int, near.nonzero()[0]):
            head = heads[h]
            gap = head.clock - tail.clock
            if not (head.open and -LONGEST_OVERLAP < gap < tail.beyond + LONGEST_GAP):
                continue
            if heads[t].clock < head.clock and tail.clock < tails[h].clock:
                shorter = min(tail.clock - heads[t].clock, tails[h].clock - head.clock, EVIDENCE)
                offer(columns, gains, t, h, _gain(scenes[0], tail, head, tail.link == h, shorter))


@compiled
def _gain(scene: Record, tail: Record, head: Record, linked: bool, shorter: float) -> float:
    gap, length = abs(head.clock - tail.clock), stride(scene, max(tail.size, head.size))
    x, y = head.x - tail.x, head.y - tail.y
    before, after = math.sqrt(tail.vx**2 + tail.vy**2), math.sqrt(head.vx**2 + head.vy**2)
    if _is_oncoming(scene, tail, head):
        return 0.0
    x, y = x - gap * (tail.vx + head.vx) / 2, y - gap * (tail.vy + head.vy) / 2
    slack, veer = (BRIDGE_SLACK * length) ** 2, (VEER * (before + after) / 2) ** 2
    variance = slack + gap**2 * ((DRIFT * length) ** 2 + veer)
    change = (tail.vx - head.vx) ** 2 + (tail.vy - head.vy) ** 2
    size, look = abs(math.log(tail.size / head.size)), unlikeness(scene, tail.look, head.look)
    cost = student((x * x + y * y) / variance, variance / slack)
    cost += STEER_COST * math.log1p(change / ((STEER * length) ** 2 + veer))
    cost += SIZE_COST * size + LOOK_COST * look + BREVITY_COST * (1 / tail.rows + 1 / head.rows)
    gain = BRIDGE_GAIN + SOLID_GAIN * shorter / EVIDENCE - cost
    gain += BOUND_GAIN * (int(tail.beyond > 0) + int(head.beyond > 0))
    if linked:
        gain = max(gain + LOYALTY, LEAST_GAIN) if tail.beyond else gain + LOYALTY
    for end in (tail, head):
        if end.outside and (not linked or tail.outside == head.outside):
            # Animals that meet at a wall are on such a course too.
            exit_cost = EXIT_LOOK * max(size + look, 0.0) + (0.0 if end.shared else EXIT_COST)
            gain -= exit_cost * min(gap / EXIT_TIME, 1.0)
    return float(gain)


@compiled
def are_opposed(one: complex, other: complex) -> bool:
    return (one * other.conjugate()).real < OPPOSED * abs(one) * abs(other)


@compiled
def _is_oncoming(scene: Record, tail: Record, head: Record) -> bool:
    """An animal that turns at a wall along the border is not, since all of it stays in view."""
    out, back = complex(tail.vx, tail.vy), complex(head.vx, head.vy)
    if not ((tail.outside and tail.cropped) or (head.outside and head.cropped)):
        return False
    aside = abs((complex(head.x - tail.x, head.y - tail.y) * (out - back).conjugate()).imag)
    other = aside > LANE * min(tail.size, head.size) * abs(out - back)
    return are_opposed(out, back) and (other or unlikeness(scene, tail.look, head.look) > UNLIKE)


@compiled
def _describe(
    rows: Records, limits: Indices, starts: Indices, stops: Indices, way: int, ends: Records
) -> None:
    """Fill in zeroed `ends` from their rows, going one `way`. Unsure rows lie from `limits` on."""
    for n in range(len(ends)):
        end, first = ends[n], rows[starts[n]]
        total = lever = spread = x = y = xt = yt = seen = shared = 0.0
        for place in range(starts[n], stops[n], way):
            row = rows[place]
            t, area = row.clock - first.clock, row.area + 1e-9
            if abs(t) > EVIDENCE:
                break
            weight = math.exp(-abs(t) / SPAN)
            across = weight * (row.seen_x - first.seen_x)
            down = weight * (row.seen_y - first.seen_y)
            total, lever, spread = total + weight, lever + weight * t, spread + weight * t * t
            x, y, xt, yt = x + across, y + down, xt + across * t, yt + down * t
            end.rows, seen = end.rows + 1, seen + area
            end.size += area / seen * (math.sqrt(area) - end.size)
            for k in range(LOOK):
                end.look[k] += area / seen * (row.glimpse[k] - end.look[k])
        determinant = total * spread - lever**2 + 1e-4
        end.vx = (total * xt - lever * x) / determinant
        end.vy = (total * yt - lever * y) / determinant
        end.clock, end.x, end.y = first.clock, first.seen_x, first.seen_y
        end.size = max(end.size, LEAST_SIZE) if way > 0 else first.size
        for k in range(LOOK if way < 0 else 0):  # At a tail, the linker remembers further back.
            end.look[k] = first.look[k]
        for place in range(limits[n], starts[n], way):
            row = rows[place]
            shared += row.shared
            end.cropped |= row.at_edge and not 1 / CROPPED < row.area / end.size**2 < CROPPED
        end.beyond = abs(first.clock - rows[limits[n]].clock)
        end.shared = shared > MANY * abs(starts[n] - limits[n])
