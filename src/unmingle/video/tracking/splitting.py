"""Divides a blob among the targets that share it, by EM for a mixture of their ellipses."""

import math

import numpy as np

from unmingle.cpu import compiled
from unmingle.video.tracking.assignment import Indices
from unmingle.video.tracking.bodies import axis_of, band, elongation, mahalanobis
from unmingle.video.tracking.fragments import MOON
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import size_of
from unmingle.video.tracking.targets import APART, is_individual

FIT = np.dtype([("density", "f8"), ("weight", "f8"), ("shift", "c16"), ("square", "c16")])
"""A target's density at one cell, and its sums of 1, z and z² over the cells' complex offsets z."""

ROUNDS = 4  # From the predicted places. More would forget the prediction.
BLUR = 0.25  # Sizes by which an ellipse is widened, so that it can pass through another.
COLOUR = 0.05  # The variance of a band's mean colour, as a share of one cell's.
COLOUR_COST = 4.0  # What an odd colour adds to a cell's squared Mahalanobis distance.
OBLONG = 1.7  # From this many times as long as wide, a target shows which way it lies.
DOMINANT = 0.85  # With this share of the members' area, a target is as good as alone.
SUPPORT = 0.3  # The share of the smallest target's area that has to show,
PATIENCE = 2.0  # or the least proven target ends after these seconds,
HASTE = 0.5  # and after these if it may be a mere piece.
YOUNG = 1.0  # A member ends at once if it has been alone for fewer seconds,
UNTRIED = 0.5  # has less proof, and was never apart. It was then born as a piece.


@compiled
def share_out(
    scenes: Records,
    targets: Records,
    blobs: Records,
    cells: Records,
    dt: float,
    holders: Indices,
    owners: Indices,
) -> None:
    """Name a holder for each blob that has targets, and an owner for each cell of a shared one."""
    members, fits = np.empty(len(targets), np.intp), np.empty(len(targets), FIT)
    individuals = 0
    for target in targets:
        individuals += is_individual(scenes[0], target)
    for t in range(len(targets)):
        b, count = targets[t].blob, 0
        if b < 0 or holders[b] >= 0:
            continue
        for other in range(t, len(targets)):
            if targets[other].blob == b:
                members[count], count = other, count + 1
        if count > 1 and len(targets) > scenes[0].count:
            count = _mend(targets, members[:count])
        holders[b] = members[0]
        if count > 1:
            _split(scenes[0], targets, members[:count], blobs[b], cells, owners, fits)
            _weigh(scenes[0], targets, members[:count], blobs[b], individuals, dt)


@compiled
def _mend(targets: Records, members: Indices) -> int:
    """End the members that were born as pieces of another. The rest are moved up, and counted."""
    main, count, total = members[0], 0, 0.0
    for t in members:
        total += targets[t].area
        if targets[t].area * targets[t].alone > targets[main].area * targets[main].alone:
            main = t
    for t in members:
        target = targets[t]
        if t != main and target.alone < YOUNG and target.proof < UNTRIED and target.apart < APART:
            target.doubt, target.blob = 1.0, -1
        else:
            members[count], count = t, count + 1
    if count == 1 and targets[main].area < DOMINANT * total and targets[main].alone < YOUNG:
        targets[main].parted = 1e9  # So that it takes the whole blob for its shape.
    return count


@compiled
def _split(
    scene: Record,
    targets: Records,
    members: Indices,
    blob: Record,
    cells: Records,
    owners: Indices,
    fits: Records,
) -> None:
    """The ellipses are moved and turned, but keep their shapes."""
    for t in members:
        target = targets[t]
        target.fit_x, target.fit_y = target.x, target.y
    for _ in range(ROUNDS):
        for t in members:
            fits[t].weight, fits[t].shift, fits[t].square = 0.0, 0j, 0j
        for c in range(blob.start, blob.stop):
            cell, total, best = cells[c], 0.0, 0.0
            for t in members:
                fits[t].density = density = _density(scene, targets[t], cell)
                total += density
                if density > best:
                    owners[c], best = t, density
            for t in members:
                fit, offset = fits[t], complex(cell.x - targets[t].fit_x, cell.y - targets[t].fit_y)
                weight = cell.area * fit.density / total
                fit.weight += weight
                fit.shift += weight * offset
                fit.square += weight * offset * offset
        for t in members:
            target, fit = targets[t], fits[t]
            shift = fit.shift / fit.weight
            target.fit_x, target.fit_y = target.fit_x + shift.real, target.fit_y + shift.imag
            if elongation(target) > OBLONG:
                _turn(target, fit.square / fit.weight - shift * shift)


@compiled
def _turn(target: Record, towards: complex) -> None:
    """Turn an ellipse about half of the way to another axis, in the form of `axis_of`."""
    old, total = axis_of(target.xx, target.xy, target.yy), target.xx + target.yy
    new = (old + towards) * abs(old) / (abs(old + towards) + 1e-9)
    target.xx, target.xy, target.yy = (total + new.real) / 2, new.imag / 2, (total - new.real) / 2


@compiled
def _density(scene: Record, target: Record, cell: Record) -> float:
    blur = (BLUR * size_of(target.area)) ** 2
    xx, xy, yy = target.xx + blur, target.xy, target.yy + blur
    squared = mahalanobis(cell.x - target.fit_x, cell.y - target.fit_y, xx, xy, yy)
    first = 3 * band(target, cell.y - target.fit_y)
    for k in range(3 if scene.look_weight else 0):
        off = (cell.colour[k] - target.look[first + k]) ** 2
        squared += COLOUR_COST * math.log1p(COLOUR * off / (scene.look_variance[first + k] + 1e-30))
    return float(target.area / math.sqrt(xx * yy - xy**2) * math.exp(-min(squared, 200.0) / 2))


@compiled
def _weigh(
    scene: Record, targets: Records, members: Indices, blob: Record, individuals: int, dt: float
) -> None:
    """Note how far the members overlap, and whether one of them is too many."""
    total, smallest, weakest = 0.0, 1e30, targets[members[0]]
    for t in members:
        total, smallest = total + targets[t].area, min(smallest, targets[t].area)
        if targets[t].proof < weakest.proof:
            weakest = targets[t]
    for t in members:
        target = targets[t]
        target.overlap = max(1 - blob.area / total, 0.0)
        target.shared = target.area < DOMINANT * total
        target.satellite = target.area < MOON * (total - target.area) / (len(members) - 1)
    if len(targets) > scene.count and not is_individual(scene, weakest):
        weakest.doubt += dt / HASTE
    elif blob.area < total - (1 - SUPPORT) * smallest and individuals > scene.count:
        weakest.doubt += dt / PATIENCE
    else:
        weakest.doubt = max(weakest.doubt - dt / PATIENCE, 0.0)
