"""A first picture of the empty scene, from thumbnails in which it may seldom be seen.

A median is wrong wherever something covers a pixel for half of the time. Two other facts about a
background hold even there: it repeats exactly, and it joins its surroundings without an edge.
All arrays are in levels.
"""

from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from unmingle.video.grid import (
    Floats,
    Mask,
    blur,
    brightness,
    close,
    dilate,
    edges,
    erode,
    magnitude,
    regions,
)

BLOCK = 8  # Side, in thumbnail pixels, of the blocks that choose their samples together.
REPEATS = 9  # Samples in which a view must recur. Fewer would be met by any slow object.
DIFFERENT = 12  # Levels by which a region must differ from the plate to be a candidate ghost.
GHOST_EDGES = 1.5  # How much more outline a ghost has in the plate than in the sample.
WITNESSES = 3  # Samples that must agree before a ghost is replaced.


def estimate_plate(thumbnails: Floats, local: int, pool: Executor) -> Floats:
    """The empty scene behind (N, h, w, channels) thumbnails.

    The first `local` are of the stretch in question. The others, from the rest of the recording,
    only show what lies behind things that stay throughout it.
    """
    own = thumbnails[:local]
    plate = _steadiest(_equalise(own, _median(own[:: max(1, local // 16)])))
    thumbnails = _equalise(thumbnails, plate)
    outlines = list(pool.map(edges, thumbnails))
    for _ in range(3):  # Removing one ghost can cut another free from its neighbour.
        reveals = np.array(
            list(pool.map(partial(_ghosts, plate, edges(plate)), thumbnails, outlines))
        )
        haunted = reveals.sum(axis=0) >= WITNESSES
        if not haunted.any():
            break
        plate[haunted] = _median(thumbnails[:, haunted], reveals[:, haunted])
    return plate


def common_gain(images: Floats, reference: Floats) -> Floats:
    """For each row of `images`, the ratio to `reference` that most of its pixels agree on.

    That is the middle of the tightest third of the ratios, which an object of many shades does
    not move even when it fills most of the picture.
    """
    dark = 4  # Levels added to both sides, so that black pixels vote for no change.
    lit = np.abs(reference) > dark
    if lit.mean() > 0.1:  # Black bars beside the picture may be most of the frame.
        images, reference = images[:, lit], reference[lit]
    ratios = np.sort(np.log((np.abs(images) + dark) / (np.abs(reference) + dark)), axis=1)
    third = ratios.shape[1] // 3
    starts = np.argmin(ratios[:, third:] - ratios[:, : ratios.shape[1] - third], axis=1)
    gains: Floats = np.exp(ratios[np.arange(len(ratios)), starts + third // 2])
    return gains


def _equalise(thumbnails: Floats, plate: Floats) -> Floats:
    """Bring every thumbnail to the brightness of the plate."""
    probes = brightness(thumbnails[:, ::3, ::3]).reshape(len(thumbnails), -1)
    gains = common_gain(probes, brightness(plate[::3, ::3]).ravel())
    return thumbnails / gains[:, None, None, None]


def _steadiest(thumbnails: Floats) -> Floats:
    """In each block, the median of the samples that resemble one another most closely."""
    count, height, width, channels = thumbnails.shape
    padding = ((0, 0), (0, -height % BLOCK), (0, -width % BLOCK), (0, 0))
    centred = np.pad(thumbnails - thumbnails.mean(axis=0), padding, mode="edge")
    rows, columns = centred.shape[1] // BLOCK, centred.shape[2] // BLOCK
    blocks = centred.reshape(count, rows, BLOCK, columns, BLOCK * channels)
    blocks = blocks.transpose(1, 3, 0, 2, 4).reshape(rows, columns, count, -1)

    gram = blocks @ blocks.swapaxes(2, 3) / np.float32(blocks.shape[-1])
    energy = np.einsum("yxii->yxi", gram)
    distance = _with_neighbours(energy[..., :, None] + energy[..., None, :] - 2 * gram)

    repeats = min(REPEATS, count // 2)
    spread = np.partition(distance, repeats, axis=-1)[..., repeats]
    centre = spread.argmin(axis=-1)
    from_centre = np.take_along_axis(distance, centre[..., None, None], axis=2)[:, :, 0]
    # Distances are squared: admit twice the cluster's radius, and two levels besides.
    chosen = from_centre <= 4 * np.abs(spread.min(axis=-1, keepdims=True)) + 4
    chosen = chosen.transpose(2, 0, 1).repeat(BLOCK, axis=1).repeat(BLOCK, axis=2)
    return _median(thumbnails, chosen[:, :height, :width])


def _with_neighbours(blocks: Floats) -> Floats:
    """Let the eight blocks around each have about half of the say."""
    padded = np.pad(blocks, ((1, 1), (1, 1), (0, 0), (0, 0)), mode="edge")
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    around: Floats = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
    return (blocks + around) / 2


def _ghosts(plate: Floats, plate_edges: Floats, sample: Floats, sample_edges: Floats) -> Mask:
    """Where the two differ, and the outline of the difference is in the plate, not the sample."""
    differs = close(blur(magnitude(sample - plate), 3) > DIFFERENT, 5)
    count, labels = regions(differs)
    rim = differs & ~erode(differs, 5)
    owner, excess = labels[rim], (plate_edges - sample_edges)[rim]
    length = np.bincount(owner, minlength=count)
    in_plate = np.bincount(owner, np.maximum(excess, 0), count)
    in_sample = np.bincount(owner, np.maximum(-excess, 0), count)
    # A level for each pixel of the rim keeps noise from deciding; specks have too little rim.
    is_ghost = (in_plate > GHOST_EDGES * in_sample + length) & (length > 12)
    return dilate(is_ghost[labels], 3)


def _median(samples: Floats, chosen: NDArray[np.bool_] | None = None) -> Floats:
    """The median over the first axis, of the chosen samples where a choice is given."""
    if chosen is None:
        chosen = np.ones(samples.shape[:-1], bool)
    ordered = np.moveaxis(np.where(chosen[..., None], samples, np.inf), 0, -1).copy()
    ordered.sort()
    middle = (chosen.sum(axis=0) - 1) // 2
    return np.take_along_axis(ordered, middle[..., None, None], axis=-1)[..., 0]
