"""Tells what sways in its place, as a bough or a ripple does, from what is on its way.

It goes to and fro, and its area flickers as it turns and blends with what is around it. Neither is
enough alone: an animal paces in its cage, and a bird flaps as it passes.
"""

import math

from unmingle.cpu import compiled
from unmingle.video.tracking.assignment import Indices
from unmingle.video.tracking.observations import Records

# For something solid that is on its way, neither of these is greater:
FLICKER = 0.06  # the mean change of the log of its area from frame to frame,
DETOUR = 0.5  # and the share by which its path is longer than its range.


@compiled
def measure_sway(rows: Records, starts: Indices, stops: Indices) -> None:
    """Give each track's rows its `sway`: the lesser of its flicker and its detour."""
    for n in range(len(starts)):
        own = rows[starts[n] : stops[n]]
        last = own[0]
        left, right, top, bottom = last.seen_x, last.seen_x, last.seen_y, last.seen_y
        way = flicker = pairs = 0.0
        for row in own[1:]:
            if not row.area:
                continue
            way += math.sqrt((row.seen_x - last.seen_x) ** 2 + (row.seen_y - last.seen_y) ** 2)
            left, right = min(left, row.seen_x), max(right, row.seen_x)
            top, bottom = min(top, row.seen_y), max(bottom, row.seen_y)
            if last.area and not (row.at_edge or row.shared):
                flicker, pairs = flicker + abs(math.log(row.area / last.area)), pairs + 1
            last = row
        extent = max(math.hypot(right - left, bottom - top), 1.0)
        own["sway"][:] = min(flicker / max(pairs, 1) / FLICKER, (way / extent - 1) / DETOUR)
