"""Which blob each target may have to itself, or share. Costs are negative log likelihoods."""

import math

import numpy as np

from unmingle.cpu import compiled
from unmingle.video.tracking.assignment import Gains, Indices, offer
from unmingle.video.tracking.bodies import mahalanobis
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import at_edge, size_of, unlikeness
from unmingle.video.tracking.targets import SETTLED

GATE = 2.0  # A target is tried with the blobs within this many sizes,
GATE_DEVIATIONS = 4.0  # and deviations of its predicted place.
MISS = 8.0  # The cost of not being seen,
YOUTH = 1.5  # and how much less that is for a new target, which is likely to be a flicker.
ESTABLISHED = 0.3  # Seconds alone after which a target is not new.
AREA_COST = 1.5  # For a factor of e in the area. It is half where the area is known to change.
SHARE_COST = 3.6
ROOM = 1.3  # A blob that holds another has at least this many times the target's area,
ROOM_COST = 3.0  # or else it costs this for a factor of e.
SLACK = 0.15  # Sizes by which a centroid strays as the outline changes.
TAILS = 4.0  # The degrees of freedom of Student's t, which allows for a dart.


@compiled
def find_candidates(
    scenes: Records,
    targets: Records,
    blobs: Records,
    cells: Records,
    bodies: Records,
    columns: Indices,
    gains: Gains,
) -> None:
    """List what each target gains by having a blob to itself.

    Otherwise it is missed, or it shares the blob that is left in its `blob`.
    """
    for t in range(len(targets)):
        target = targets[t]
        reach = GATE * size_of(target.area) + GATE_DEVIATIONS * math.sqrt(target.pp)
        otherwise = MISS - YOUTH * max(1 - target.alone / ESTABLISHED, 0.0)
        for b in range(len(blobs)):
            blob = blobs[b]
            # Blobs come from the top down, so the processor can predict the first test.
            if not blob.top - reach < target.y < blob.bottom + reach:
                continue
            if not blob.left - reach < target.x < blob.right + reach:
                continue
            offer(columns, gains, t, b, MISS - _cost_alone(scenes[0], target, bodies[b]))
            if target.sightings >= SETTLED:
                cost = _cost_shared(target, blob, cells)
                if cost < otherwise:
                    otherwise, target.blob = cost, b
        for place in range(gains.shape[1]):
            gains[t, place] -= MISS - otherwise


@compiled
def student(squared: float, spread: float) -> float:
    """The cost of a squared Mahalanobis distance, under `spread` times the least variance."""
    return (TAILS / 2 + 1) * math.log1p(squared / TAILS) + math.log(spread)


@compiled
def _cost_alone(scene: Record, target: Record, body: Record) -> float:
    # If one is only a part of the other, its centroid may be anywhere in the larger.
    ratio = body.area / target.area
    loose = (1 - min(ratio, 1 / ratio)) ** 2
    xx, xy, yy = (body.xx, body.xy, body.yy) if ratio > 1 else (target.xx, target.xy, target.yy)
    cost = _surprise(target, body.x, body.y, loose * xx, loose * xy, loose * yy)
    changing = at_edge(scene, body) or target.sightings < SETTLED
    cost += AREA_COST * abs(math.log(ratio)) / (2 if changing else 1)
    return cost + unlikeness(scene, target.look, body.look)


@compiled
def _cost_shared(target: Record, blob: Record, cells: Records) -> float:
    x, y, least = 0.0, 0.0, 1e30
    for c in range(blob.start, blob.stop):
        squared = (cells[c].x - target.x) ** 2 + (cells[c].y - target.y) ** 2
        if squared < least:
            x, y, least = np.float64(cells[c].x), np.float64(cells[c].y), squared
    cramped = max(math.log(ROOM * target.area / blob.area), 0.0)
    return SHARE_COST + ROOM_COST * cramped + _surprise(target, x, y, 0.0, 0.0, 0.0)


@compiled
def _surprise(target: Record, x: float, y: float, xx: float, xy: float, yy: float) -> float:
    """Of the target being at (x, y), give or take a covariance."""
    slack = (SLACK * size_of(target.area)) ** 2
    xx, yy = xx + target.pp + slack, yy + target.pp + slack
    squared = mahalanobis(x - target.x, y - target.y, xx, xy, yy)
    return student(squared, math.sqrt(xx * yy - xy**2) / slack)
