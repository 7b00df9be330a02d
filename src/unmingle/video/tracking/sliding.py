"""How the scene slides through the picture when the camera moves.

Everything stays in its own frame's pixels, and goes from one frame to the next only. No one plane
could hold a long pan or a drive.
"""

import numpy as np

from unmingle.cpu import compiled
from unmingle.video.camera.homography import Homography
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import BORDER


@compiled
def carried(transform: Homography, x: float, y: float) -> complex:
    """Where a transform takes one point."""
    across = transform[0, 0] * x + transform[0, 1] * y + transform[0, 2]
    down = transform[1, 0] * x + transform[1, 1] * y + transform[1, 2]
    return complex(across, down) / float(
        transform[2, 0] * x + transform[2, 1] * y + transform[2, 2]
    )


@compiled
def carry(targets: Records, onward: Homography) -> None:
    """Take the targets from the last frame to their places in this one, had they rested."""
    for target in targets:
        place = carried(onward, target.x, target.y)
        turn = carried(onward, target.x + 1, target.y) - place
        velocity = turn * complex(target.vx, target.vy)
        last = carried(onward, target.last_x, target.last_y)
        target.x, target.y, target.vx, target.vy = (
            place.real,
            place.imag,
            velocity.real,
            velocity.imag,
        )
        target.last_x, target.last_y = last.real, last.imag
        # What the camera follows keeps its size, and a target grows at once but shrinks slowly.
        shrinking = min(abs(turn) ** 2, 1.0)
        target.area, target.xx = shrinking * target.area, shrinking * target.xx
        target.xy, target.yy = shrinking * target.xy, shrinking * target.yy


@compiled
def measure_slides(rows: Records, first: int, transforms: Homography, scenes: Records) -> None:
    """Set the slides from step `first` on, which have these `transforms`. Rows are by track."""
    width, height = scenes[0].width, scenes[0].height
    for n in range(len(rows)):
        row, last = rows[n], rows[n - 1]
        if row.step < first:
            continue
        if n == 0 or last.track != row.track:
            row.slide = 0j
            continue
        step = row.shift - last.shift
        if row.step == last.step + 1:
            seen = complex(row.seen_x, row.seen_y)
            step = seen - carried(transforms[row.step - first], row.seen_x, row.seen_y)
            if step and _is_plain(last) and _is_plain(row):
                moved = seen - complex(last.seen_x, last.seen_y)
                step += _cropping(moved.real, last.x, last.width, row.x, row.width, width)
                step += _cropping(moved.imag, last.y, last.height, row.y, row.height, height) * 1j
        row.slide = last.slide + step


@compiled
def _is_plain(row: Record) -> bool:
    return bool(row.area and not row.shared)


@compiled
def _cropping(
    moved: float, old: float, old_length: float, new: float, new_length: float, side: float
) -> float:
    """The part of a centroid's step that the border makes as it cuts a box. The far end is true."""
    old_end, new_end = old + old_length, new + new_length
    low, high = min(old, new) < BORDER, side - max(old_end, new_end) < BORDER
    return 0.0 if low == high else moved - (new_end - old_end if low else new - old)


def over_scene(rows: Records) -> Records:
    """A copy in which the shifts are undone, so that tracks of different times can be compared."""
    rows = np.copy(rows)
    rows["seen_x"] -= rows["shift"].real
    rows["seen_y"] -= rows["shift"].imag
    return rows
