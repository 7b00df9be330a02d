"""Hot pixels on the wings of stars, where they borrow a skirt from the light around them.

Through a lens with a Gaussian point spread, the geometric mean of any sample's two opposite
neighbours is at least a fixed share of the sample, however crowded the sources are. The picture's
own maxima measure that share, and a sample that falls far short of it did not pass the lens.
"""

from functools import partial
from math import ceil

import numpy as np

from unmingle.image.filters import minimum
from unmingle.image.palette import Palette
from unmingle.image.peaks import MEDIAN_STEP, MIN_SIGMA
from unmingle.image.samples import Floats, Indices, Mask, Samples
from unmingle.image.tiles import Tile, Workers, tiles_of

MIN_HEIGHT = 12  # Standard deviations above the lowest sample nearby, for a skirt to be measured.
MISSED = 0.25  # For each hot pixel that was found, so many may remain among the maxima.
MIN_SOURCES = 30  # Maxima besides those. Fewer say too little of the sharpest that the lens allows.
CORNER = 0.75  # A sample is the corner of a lamp if two neighbours reach this share of its height.
MARGIN = 0.6  # No source is taken to be sharper than the measured ones by more than this factor.


def find_too_sharp(samples: Samples, palette: Palette, hot: Indices, workers: Workers) -> Indices:
    """The flat indices of the samples that are sharper than the lens allows, given some `hot`."""
    measure = partial(_measure, samples, palette)
    parts = workers.over_tiles(
        "Measuring the point spread", measure, tiles_of(samples.values.shape)
    )
    index, skirts, is_maximum, stands_out = map(np.concatenate, zip(*parts, strict=True))
    sources = np.sort(skirts[is_maximum & ~np.isin(index, hot)])[ceil(MISSED * len(hot)) :]
    if len(sources) < MIN_SOURCES:
        return np.empty(0, np.intp)
    return np.asarray(index[stands_out & (skirts < MARGIN * sources[0])])


def _measure(samples: Samples, palette: Palette, tile: Tile) -> tuple[Indices, Floats, Mask, Mask]:
    """The high samples of a tile: indices, skirts, which are maxima, and which are no corners."""
    levels = samples.planes(tile.window)
    step = float(np.median(np.abs(np.diff(levels[:, ::16]))))
    sigma = max(step / MEDIAN_STEP, MIN_SIGMA * palette.quantum / samples.step)
    floor = minimum(levels, 5)
    is_high = np.zeros(levels.shape, bool)
    # Beside a dead pixel the floor is too low, and plain ground would seem high.
    least = np.maximum(floor, palette.paper - MIN_HEIGHT / 2 * sigma) + MIN_HEIGHT * sigma
    is_high[:, *tile.inner()] = (levels > least)[:, *tile.inner()]
    if not step:  # A picture without grain was drawn, and passed no lens.
        is_high[:] = False
    is_high[:, [0, -1]] = is_high[..., [0, -1]] = False
    high = np.flatnonzero(is_high)

    # One σ is added to all, so that noise on a faint neighbour cannot make a star look sharp.
    width = levels.shape[2]
    centre, left, right, above, below = (
        levels.take(high + offset) - floor.take(high) + sigma
        for offset in (0, -1, 1, -width, width)
    )
    skirts = np.sqrt(np.maximum(left * right, above * below)) / centre
    second, first = np.sort([left, right, above, below], axis=0)[2:]
    channel, y, x = np.unravel_index(high, levels.shape)
    place = y + tile.window[0].start, x + tile.window[1].start, channel
    index = np.ravel_multi_index(place, samples.values.shape)
    return index, skirts, centre >= first, second < CORNER * centre
