"""Things that light up in place, as firing cells do. Each is known by its site alone.

Motion would explain one that fades beside one that lights up as a single thing that has moved.
"""

import math

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.tracking.assignment import Indices
from unmingle.video.tracking.bodies import elongation
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import size_of
from unmingle.video.tracking.targets import SETTLED, report

REACH = 0.65  # Sizes within which a site has its cells. A disc ends at 0.56.
PART = 0.4  # The share of a site's area that shows it to be lit, or that makes another beside it.
OBLONG = 1.6  # Times as long as wide, from which a blob may be of two. Discs that touch have 2.2.
CLUMP = 2.5  # Times a site's area, from which a round blob is of several too.
MEMORY = 200.0  # Sightings over which a site's place and area are averaged.


@compiled
def claim(sites: Records, blobs: Records, cells: Records, bodies: Records, owners: Indices) -> int:
    """Name the owner of each cell, and return the number of the sites with those that are new."""
    count = len(sites)
    for b in range(len(blobs)):
        blob, body = blobs[b], bodies[b]
        own, theirs = cells[blob.start : blob.stop], owners[blob.start : blob.stop]
        lit = _lit_in(sites, blob, own)
        if len(lit) and elongation(body) < OBLONG:
            main = lit[np.argmax(sites["proof"][lit])]
            if body.area < CLUMP * size_of(sites[main].area) ** 2:
                theirs[:] = main
                for n in lit[lit != main]:  # Those within it were pieces of it.
                    sites[n].doubt += _distance(sites[main], sites[n].x, sites[n].y) < REACH
                continue
        area = x = y = 0.0  # Of what none of them reaches.
        for c in range(len(own)):
            cell = own[c]
            theirs[c], distance = _nearest(sites, lit, cell.x, cell.y)
            if distance > REACH:
                area, x, y = area + cell.area, x + cell.area * cell.x, y + cell.area * cell.y
        if not area:
            continue
        # The rim of one that has grown lies around it, and so has its middle there.
        nearest, distance = _nearest(sites, lit, x / area, y / area)
        if nearest < 0 or (distance > REACH and area > PART * sites[nearest].area):
            for c in range(len(own)):
                if _nearest(sites, lit, own[c].x, own[c].y)[1] > REACH:
                    theirs[c] = count
            count += 1
    return count


@compiled
def settle(sites: Records, bodies: Records, rows: Records) -> None:
    """Update each site by its body, and fill in its row. That of a dark one stays zeros."""
    for n in range(len(sites)):
        site, body, row = sites[n], bodies[n], rows[n]
        if not body.area:
            site.doubt += site.sightings <= SETTLED  # Then it was noise.
            continue
        # Only a part of a faint one shows above the noise, so the bright sightings count.
        weight = body.look[3] ** 2 + 1e-30
        site.sightings, site.proof = site.sightings + 1, site.proof * (1 - 1 / MEMORY) + weight
        share = weight / site.proof
        site.x, site.y = site.x + share * (body.x - site.x), site.y + share * (body.y - site.y)
        site.area += share * (body.area - site.area)
        row.seen_x, row.seen_y, row.lit = site.x, site.y, True
        report(site, body, row)


@compiled
def _lit_in(sites: Records, blob: Record, cells: Records) -> NDArray[np.intp]:
    lit = []
    for n in range(len(sites)):
        site, covered = sites[n], 0.0
        reach = REACH * size_of(site.area)
        if (
            blob.top - reach < site.y < blob.bottom + reach
            and blob.left - reach < site.x < blob.right + reach
        ):
            for cell in cells:
                covered += cell.area * (_distance(site, cell.x, cell.y) < REACH)
        if covered > PART * min(site.area, blob.area):
            lit.append(n)
    return np.array(lit, np.intp)


@compiled
def _nearest(sites: Records, among: Indices, x: float, y: float) -> tuple[int, float]:
    """A site, or -1, and its distance."""
    nearest, least = -1, math.inf
    for n in among:
        distance = _distance(sites[n], x, y)
        if distance < least:
            nearest, least = n, distance
    return nearest, least


@compiled
def _distance(site: Record, x: float, y: float) -> float:
    """In the site's own sizes."""
    return math.hypot(x - site.x, y - site.y) / size_of(site.area)
