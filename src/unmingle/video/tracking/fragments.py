"""Keeps the pieces of one object together, where a post or its camouflage divides its mask."""

from unmingle.cpu import compiled
from unmingle.video.tracking.assignment import Indices
from unmingle.video.tracking.association import SLACK
from unmingle.video.tracking.bodies import ellipse_area, gap_between, mahalanobis
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import size_of
from unmingle.video.tracking.targets import PARTING, PROVEN, WHOLE, is_individual

FURTHEST = 5.0  # Sizes from a target beyond which a blob is not even tried as its piece.
INSIDE = 6.0  # The squared Mahalanobis distance of a piece from its target. The outline is at 4.
SPREAD = 1.5  # The most by which a piece may multiply the target's variance,
HOLLOW = 2.5  # and the most area of their joint ellipse for each pixel of the target.
CRUMB = 0.15  # A piece below this share of the area only has to be
CRUMB_INSIDE = 10.0  # within this squared distance,
CRUMB_GAP = 0.15  # and, if nothing of the target is missing, within this many sizes of it.

NEAR = 0.5  # Sizes within which another body crowds a target.
PART = 0.3  # A target below this share of a neighbour's area,
PART_GAP = 0.3  # and within this many of its sizes,
DISSOLVING = 0.67  # is taken for a piece of it after these seconds, unless it is an individual.
MOON = 0.4  # Below this share and within one size, it is a satellite, such as a tail or a shadow,
COMPANION = 3.0  # unless it stays for these seconds.


@compiled
def gather_fragments(targets: Records, bodies: Records, holders: Indices) -> None:
    """Give each blob that nobody holds to a target of which it seems to be a piece."""
    for b in range(len(bodies)):
        piece, least = bodies[b], 1.0
        for t in range(len(targets) if holders[b] < 0 else 0):
            target = targets[t]
            if target.blob >= 0 and abs(piece.x - target.x) < FURTHEST * size_of(target.area):
                misfit = _misfit(target, bodies[target.blob], piece)
                if misfit < least:
                    holders[b], least = t, misfit
        if least < 1 and piece.area >= CRUMB * targets[holders[b]].area:
            targets[holders[b]].broken = True


@compiled
def note_neighbours(scenes: Records, targets: Records, bodies: Records, dt: float) -> None:
    """Doubt the young targets that may be parts of their neighbours, and trust the others again."""
    for t in range(len(targets)):
        target, body, part = targets[t], bodies[t], False
        if not body.area or target.shared:
            continue
        unproven = target.proof <= PROVEN
        for o in range(len(bodies) if unproven or target.alone < COMPANION else 0):
            if o == t or bodies[o].area < CRUMB * body.area:
                continue
            gap, theirs = gap_between(body, bodies[o]), max(bodies[o].area, targets[o].area)
            if gap**2 < theirs and body.area < MOON * theirs:
                target.satellite = True
            if unproven and gap**2 < NEAR**2 * max(body.area, theirs, scenes[0].typical_area):
                target.crowded = True
                small = max(body.area, target.area) < PART * theirs
                small &= not is_individual(scenes[0], target)
                part |= small and gap**2 < PART_GAP**2 * theirs
        target.doubt = target.doubt + dt / DISSOLVING if part else 0.0


@compiled
def _misfit(target: Record, main: Record, piece: Record) -> float:
    """Below 1 if the piece may belong with the target's main body."""
    size = size_of(target.area)
    xx, xy, yy = target.xx + (SLACK * size) ** 2, target.xy, target.yy + (SLACK * size) ** 2
    squared = mahalanobis(piece.x - target.x, piece.y - target.y, xx, xy, yy)
    if piece.area < CRUMB * target.area:
        stray = main.area > WHOLE * target.area and gap_between(main, piece) > CRUMB_GAP * size
        return 1.0 if stray else squared / CRUMB_INSIDE
    if target.shared or target.parted > PARTING:
        return 1.0
    share = piece.area / (piece.area + main.area)
    x, y, between = piece.x - main.x, piece.y - main.y, share * (1 - share)
    joint_xx = main.xx + share * (piece.xx - main.xx) + between * x * x
    joint_xy = main.xy + share * (piece.xy - main.xy) + between * x * y
    joint_yy = main.yy + share * (piece.yy - main.yy) + between * y * y
    spread = (joint_xx * yy - 2 * joint_xy * xy + joint_yy * xx) / (xx * yy - xy * xy) / 2
    hollow = ellipse_area(joint_xx, joint_xy, joint_yy) / max(target.area, main.area + piece.area)
    return float(max(squared / INSIDE, spread / SPREAD, hollow / HOLLOW))
