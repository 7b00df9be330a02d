"""A first picture of the empty scene, from thumbnails in which it may seldom be seen.

A median is wrong wherever something covers a pixel for half of the time. Two other facts about a
background hold even there: it repeats exactly, and it joins its surroundings without an edge.
All arrays are in levels.
"""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from unmingle.video.filters import (
    blur,
    brightness,
    close,
    dilate,
    edges,
    erode,
    magnitude,
    median,
    regions,
)
from unmingle.video.grid import Floats, Mask

BLOCK = 8  # Side, in thumbnail pixels, of the blocks that choose their samples together.
REPEATS = 4  # Samples in which a view must recur,
APART = 3  # not counting this many on either side, in which any slow object does.
MID_GREY = 128  # Levels. Differences are scaled to what they would be at this brightness.
SHADE = 0.3  # How much a change in a block's overall light counts against one in its pattern.
GHOST_OUTLINE = 0.08  # Slope of the edge around a ghost, per level of its contrast.
DIFFERENT = 12  # Levels by which a region must differ from the plate to be a candidate ghost.
GHOST_EDGES = 1.5  # How much more outline a ghost has in the plate than in the sample.
AGREEING = 3  # Samples that must agree before a ghost is replaced.


def estimate_plate(thumbnails: Floats, seen: Mask, local: int, pool: Executor) -> Floats:
    """The empty scene behind (N, h, w, channels) thumbnails, of which only what is `seen` counts.

    The first `local` are of the shot in question. The others, from the rest of the recording,
    only show what lies behind things that stay throughout it.
    """
    own = thumbnails[:local]
    rough = median(own[:: max(1, local // 16)])
    gains = common_gains(own, rough, seen[:local])
    plate = _most_repeated(own, seen[:local], gains[:, None, None, None])
    gains = common_gains(thumbnails, plate, seen)
    for _ in range(3):  # Removing one ghost can cut another free from its neighbour.
        reveals = np.array(list(pool.map(partial(_ghosts, plate, edges(plate)), thumbnails, gains)))
        reveals &= seen
        ghosts = reveals.sum(axis=0) >= AGREEING
        if not ghosts.any():
            break
        plate[ghosts] = _median(thumbnails[:, ghosts] / gains[:, None, None], reveals[:, ghosts])
    return plate


def common_gain(images: Floats, reference: Floats, used: Mask) -> Floats:
    """For each row of `images`, the ratio to `reference` that most of its `used` pixels agree on.

    That is the middle of the tightest third of the ratios, which an object of many shades does
    not move even when it fills most of the picture.
    """
    if not used.all():
        rows = zip(images, used | ~used.any(axis=1, keepdims=True), strict=True)
        return np.concatenate(
            [common_gain(x[None, at], reference[at], at[None, at]) for x, at in rows]
        )
    dark = 4  # Levels added to both sides, so that black pixels vote for no change.
    lit = np.abs(reference) > dark
    if lit.mean() > 0.1:  # Black bars beside the picture may be most of the frame.
        images, reference = images[:, lit], reference[lit]
    ratios = np.sort(np.log((np.abs(images) + dark) / (np.abs(reference) + dark)), axis=1)
    third = ratios.shape[1] // 3
    starts = np.argmin(ratios[:, third:] - ratios[:, : ratios.shape[1] - third], axis=1)
    gains: Floats = np.exp(ratios[np.arange(len(ratios)), starts + third // 2])
    return gains


def common_gains(thumbnails: Floats, plate: Floats, seen: Mask) -> Floats:
    """`common_gain` for (N, h, w, channels) images, from a ninth of their pixels."""
    probes = brightness(thumbnails[:, ::3, ::3]).reshape(len(thumbnails), -1)
    return common_gain(
        probes, brightness(plate[::3, ::3]).ravel(), seen[:, ::3, ::3].reshape(probes.shape)
    )


def _most_repeated(thumbnails: Floats, seen: Mask, gains: Floats) -> Floats:
    """In each block, the median of the samples that resemble one another most closely."""
    count, height, width, _ = thumbnails.shape
    repeats, tops = min(REPEATS, count // 4), range(0, height, BLOCK)
    order = np.arange(count)
    adjacent = np.abs(order - order[:, None]) <= min(APART, (count - 1) // 4)

    def band(top: int) -> Floats:
        return thumbnails[:, top : top + BLOCK] / gains

    distances = [_block_distances(band(top)) for top in tops]
    bands = []
    for row, top in enumerate(tops):
        distance = _with_neighbours(distances, row)
        shown = seen[:, top : top + BLOCK]
        counts = np.add.reduceat(shown.sum(axis=1), np.arange(0, width, BLOCK), axis=1).T
        absent = 2 * counts < counts.max(axis=1, keepdims=True)
        unfit = adjacent | absent[:, None] | absent[..., None]
        spread = np.partition(np.where(unfit, np.inf, distance), repeats)[..., repeats]
        from_centre = distance[np.arange(len(distance)), spread.argmin(axis=-1)]
        # Distances are squared: admit twice the cluster's radius, and two levels besides.
        chosen = from_centre <= 4 * np.abs(spread.min(axis=-1, keepdims=True)) + 4
        chosen = chosen.T.repeat(BLOCK, axis=1)[:, None, :width] & shown
        chosen |= ~chosen.any(axis=0) & (shown | ~shown.any(axis=0))
        bands.append(_median(band(top), chosen))
    return np.concatenate(bands)


def _block_distances(band: Floats) -> Floats:
    """(blocks, N, N): the mean squared difference of each two samples, in a row of blocks."""
    count, height, width, _ = band.shape
    # On a linear scale, whatever is dark would seem to repeat.
    logs = np.float32(MID_GREY) * np.log(np.abs(band) + MID_GREY / 4)
    centred = np.pad(
        logs - logs.mean(axis=0), ((0, 0), (0, 0), (0, -width % BLOCK), (0, 0)), "edge"
    )
    tiles = centred.reshape(count, height, centred.shape[2] // BLOCK, -1).transpose(2, 0, 1, 3)
    blocks = tiles.reshape(len(tiles), count, -1)
    blocks = blocks - np.float32(1 - SHADE) * blocks.mean(axis=2, keepdims=True)
    gram = blocks @ blocks.swapaxes(1, 2) / np.float32(blocks.shape[-1])
    energy = np.einsum("bii->bi", gram)
    distances: Floats = energy[:, :, None] + energy[:, None, :] - 2 * gram
    return distances


def _with_neighbours(rows: list[Floats], row: int) -> Floats:
    """One row of blocks, with the eight blocks around each given about half of the say."""
    column = rows[max(row - 1, 0)] + rows[row] + rows[min(row + 1, len(rows) - 1)]
    padded = np.concatenate([column[:1], column, column[-1:]])
    around: Floats = (padded[:-2] + padded[1:-1] + padded[2:]) / 9
    return (rows[row] + around) / 2


def _ghosts(plate: Floats, plate_edges: Floats, sample: Floats, gain: float) -> Mask:
    """Where the two differ, and the outline of the difference is in the plate, not the sample."""
    sample = sample / gain
    contrast = blur(magnitude(sample - plate), 3)
    differs = close(contrast > DIFFERENT, 5)
    count, labels = regions(differs)
    rim = differs & ~erode(differs, 5)
    owner, excess = labels[rim], (plate_edges - edges(sample))[rim]
    length = np.bincount(owner, minlength=count)
    in_plate = np.bincount(owner, np.maximum(excess, 0), count)
    in_sample = np.bincount(owner, np.maximum(-excess, 0), count)
    areas = np.maximum(np.bincount(labels[differs], minlength=count), 1)
    slope = GHOST_OUTLINE * np.bincount(labels[differs], contrast[differs], count) / areas
    # A blurred object has no outline in either picture, and a tiny one has too little rim.
    is_ghost = (in_plate > GHOST_EDGES * in_sample + slope * length) & (length > 12)
    return dilate(is_ghost[labels], 3)


def _median(samples: Floats, chosen: Mask) -> Floats:
    """The median, over the first axis, of the chosen samples."""
    ordered = np.moveaxis(np.where(chosen[..., None], samples, np.inf), 0, -1).copy()
    ordered.sort()
    middle = (chosen.sum(axis=0) - 1) // 2
    return np.take_along_axis(ordered, middle[..., None, None], axis=-1)[..., 0]
