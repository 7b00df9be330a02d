"""A body is a set of cells, summed up as an ellipse with a colour at its top, middle and bottom."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.grid import Mask
from unmingle.video.tracking.assignment import Indices
from unmingle.video.tracking.observations import Observation, Record, Records
from unmingle.video.tracking.sightings import LOOK, floats

ELLIPSE = [*floats("x", "y", "xx", "xy", "yy", "area"), ("look", "f8", LOOK)]
"""The centroid, the covariance, the area and the colours."""
BODY = np.dtype([*ELLIPSE, *floats("left", "top", "right", "bottom")])

BAND = 0.6  # Deviations above and below the centroid at which the middle ends. It makes thirds.


def bodies_of(observation: Observation, owners: Indices, count: int) -> Records:
    """The body of each owner of cells. It is all zeros for one that has none."""
    bodies = np.zeros(count, BODY)
    _add_moments(observation.blobs, observation.cells, owners, bodies)
    _add_colours(observation.cells, owners, bodies, np.zeros((count, 3)))
    return bodies


def part_of(observation: Observation, chosen: Mask) -> Observation:
    """With only these of its cells."""
    blobs, owners = observation.blobs.copy(), observation.blob_of_cell
    bodies = bodies_of(observation, np.where(chosen, owners, len(blobs)), len(blobs) + 1)[:-1]
    for name in ("left", "top", "right", "bottom", "area"):
        blobs[name] = bodies[name].round()
    counts = np.bincount(owners[chosen], minlength=len(blobs))
    blobs["start"], blobs["stop"] = counts.cumsum() - counts, counts.cumsum()
    return replace(observation, blobs=blobs[counts > 0], cells=observation.cells[chosen])


@compiled
def band(body: Record, offset: float) -> int:
    """Which third of a body lies this far below its centroid."""
    below = offset / math.sqrt(body.yy)
    return int(below > -BAND) + int(below > BAND)


@compiled
def gap_between(one: Record, other: Record) -> float:
    across = max(one.left - other.right, other.left - one.right, 0.0)
    down = max(one.top - other.bottom, other.top - one.bottom, 0.0)
    return math.sqrt(across**2 + down**2)


@compiled
def axis_of(xx: float, xy: float, yy: float) -> complex:
    """Of a covariance: its principal variances' difference, at twice the major axis's angle."""
    return complex(xx - yy, 2 * xy)


@compiled
def elongation(body: Record) -> float:
    """How many times as long as wide its ellipse is."""
    total, difference = body.xx + body.yy, abs(axis_of(body.xx, body.xy, body.yy))
    return math.sqrt((total + difference) / (total - difference))


@compiled
def ellipse_area(xx: float, xy: float, yy: float) -> float:
    """Of the filled ellipse that has this covariance."""
    return 4 * math.pi * math.sqrt(xx * yy - xy**2)


@compiled
def mahalanobis(x: float, y: float, xx: float, xy: float, yy: float) -> float:
    """The squared distance of an offset under a covariance."""
    return (x * x * yy - 2 * x * y * xy + y * y * xx) / (xx * yy - xy * xy)


@compiled
def _add_moments(blobs: Records, cells: Records, owners: Indices, bodies: Records) -> None:
    for blob in blobs:
        side = 1e9  # An owner of the whole blob has its box, and of a part the box of those cells.
        for c in range(blob.start, blob.stop):
            side = side if owners[c] == owners[blob.start] else blob.side
        for c in range(blob.start, blob.stop):
            body, cell = bodies[owners[c]], cells[c]
            x, y, area = np.float64(cell.x), np.float64(cell.y), cell.area
            if not body.area:
                body.left, body.top = blob.right, blob.bottom
            body.area, body.x, body.y = body.area + area, body.x + area * x, body.y + area * y
            body.xx += area * (x * x + area / 12)  # A square's own variance is its area over 12.
            body.xy += area * x * y
            body.yy += area * (y * y + area / 12)
            body.left = min(body.left, max(x - (side - 1) / 2, blob.left))
            body.top = min(body.top, max(y - (side - 1) / 2, blob.top))
            body.right = max(body.right, min(x + (side + 1) / 2, blob.right))
            body.bottom = max(body.bottom, min(y + (side + 1) / 2, blob.bottom))
    for body in bodies:
        area = max(body.area, 1e-9)
        body.x, body.y = body.x / area, body.y / area
        body.xx, body.yy = body.xx / area - body.x**2, body.yy / area - body.y**2
        body.xy = body.xy / area - body.x * body.y


@compiled
def _add_colours(
    cells: Records, owners: Indices, bodies: Records, weights: NDArray[np.float64]
) -> None:
    for c in range(len(cells)):
        body, cell = bodies[owners[c]], cells[c]
        own = band(body, cell.y - body.y)
        for b in range(3):
            weight = cell.area * (1.0 if b == own else 1e-3)  # So that no band is empty.
            weights[owners[c], b] += weight
            for k in range(3):
                change = cell.colour[k] - body.look[3 * b + k]
                body.look[3 * b + k] += change * weight / weights[owners[c], b]
