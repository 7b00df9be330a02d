"""Things that light up in place, as firing cells do. Each is known by its site alone.

Motion would explain one that fades beside one that lights up as a single thing that has moved.
What is newly lit may also be passing, though. So it is a target until it has faded in place.
"""

import math

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.grid import Mask
from unmingle.video.tracking.assignment import Indices
from unmingle.video.tracking.bodies import elongation
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import at_edge, size_of
from unmingle.video.tracking.targets import SETTLED, report

DISC = 0.57  # The radius of one, in its sizes.
REACH = 0.65  # Sizes within which a site has its cells.
PART = 0.4  # The share of a site's area that shows it to be lit, or that makes another beside it.
OBLONG = 1.6  # Times as long as wide, from which a blob may be of two. Discs that touch have 2.2.
CLUMP = 2.5  # Times a site's area, from which a round blob is of several too.
FADED = 0.8  # The share of its peak under which a target has faded.
GROWN = 1.2  # The factor by which its area changes if another lights up beside it, or fades.
STALLED = 0.25  # Sizes a second.
MEMORY = 200.0  # Sightings over which a site's place and area are averaged.


@compiled
def sort_out(
    sites: Records, ahead: Records, blobs: Records, cells: Records, bodies: Records, scenes: Records
) -> tuple[Mask, Mask]:
    """The cells that are left to sites, and the targets that turn out to be sites.

    `ahead` holds the targets where they are expected.
    """
    in_place, staying = np.zeros(len(cells), np.bool_), np.zeros(len(ahead), np.bool_)
    for n in range(len(ahead)):  # One that is not there has gone dark, or has no velocity yet.
        staying[n] = ahead[n].lit and ahead[n].sightings > 1
    for b in range(len(blobs)):
        blob, body = blobs[b], bodies[b]
        if not blob.lit:
            continue
        own, theirs = cells[blob.start : blob.stop], in_place[blob.start : blob.stop]
        held, sited = _lit_in(ahead, blob, own), len(_lit_in(sites, blob, own)) > 0
        passing = np.array([n for n in held if _passes(ahead[n], sited)], np.intp)
        settled = sited or len(held) > 1
        for n in held:
            grown = body.area > GROWN * ahead[n].area and not at_edge(scenes[0], body)
            shrunk = GROWN * body.area < ahead[n].area
            settled |= grown or shrunk or body.look[3] < FADED * ahead[n].peak
        for n in held:
            staying[n] = ahead[n].lit and settled
        theirs[:] = settled
        if len(passing):  # Each keeps its own disc, or else a cell would lead it astray.
            joined = settled and body.area > GROWN * ahead["area"][passing].sum()
            for c in range(len(own)):
                theirs[c] = joined and _nearest(ahead, passing, own[c].x, own[c].y)[1] > DISC
    return in_place, staying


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
        row.seen_x, row.seen_y, site.lit = site.x, site.y, True
        report(site, body, row)


@compiled
def _passes(target: Record, sited: bool) -> bool:
    """Whether it adds light and travels. If it has stopped on a site, it is that cell by now."""
    stalled = sited and math.hypot(target.vx, target.vy) < STALLED * size_of(target.area)
    return bool(target.peak and not (target.lit or stalled))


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
