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
        was = complex(last.seen_x, last.seen_y) - last.slide
        left, right, top, bottom = was.real, was.real, was.imag, was.imag
        way = flicker = pairs = 0.0
        for row in own[1:]:
            if not row.area:
                continue
            place = complex(row.seen_x, row.seen_y) - row.slide
            way += math.sqrt((place.real - was.real) ** 2 + (place.imag - was.imag) ** 2)
            left, right = min(left, place.real), max(right, place.real)
            top, bottom = min(top, place.imag), max(bottom, place.imag)
            if last.area and not (row.at_edge or row.shared):
                flicker, pairs = flicker + abs(math.log(row.area / last.area)), pairs + 1
            last, was = row, place
        extent = max(math.hypot(right - left, bottom - top), 1.0)
        own["sway"][:] = min(flicker / max(pairs, 1) / FLICKER, (way / extent - 1) / DETOUR)
