"""The densities of salt, pepper and random values, counted tile by tile."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from unmingle.image import random_valued, salt_pepper
from unmingle.image.density import OPEN_SIDE, OPEN_SPREAD
from unmingle.image.filters import count_in_box, neighbour_range
from unmingle.image.noise_model import NoiseModel
from unmingle.image.palette import Palette
from unmingle.image.random_valued import RandomValued
from unmingle.image.salt_pepper import FixedValued
from unmingle.image.samples import Floats, Mask, Samples, as_planes
from unmingle.image.speckle import discount_speckle
from unmingle.image.tiles import Tile, Workers, tiles_of

COUNTED_TILES = 16  # A larger image is first counted in so many of its tiles.
MIN_SAMPLED = 1e-4  # Such a sample cannot measure a lower density, so the peaks decide on it.


def count_impulses(
    samples: Samples, palette: Palette, workers: Workers, detail: Mask | None = None
) -> NoiseModel:
    """Estimate the densities of the impulses, leaving out any samples known to be `detail`."""
    shape = samples.values.shape
    noise = NoiseModel(palette, np.zeros(shape, bool) if detail is None else detail)
    tiles = tiles_of(shape)
    # A graphic or a dither may keep all its dots to a few tiles, which a sample would miss.
    is_sampled = len(tiles) > COUNTED_TILES and not (palette.is_rendered or palette.may_be_dithered)
    counted, least = (_sample_of(tiles), MIN_SAMPLED) if is_sampled else (tiles, 0)

    pepper, salt = _pepper_and_salt(samples, noise, workers, counted)
    if pepper.density + salt.density > least:
        if is_sampled:  # Only the whole image shows every context of its own black and white.
            pepper, salt = _pepper_and_salt(samples, noise, workers, tiles)
        noise = replace(noise, pepper=pepper, salt=salt)
    if palette.is_small:  # Random values, or speckle, would have brought more colours.
        return noise
    uniform = _random_values(samples, noise, workers, counted)
    if uniform.density > least:
        noise = replace(noise, uniform=uniform)
    return discount_speckle(samples, noise) if noise.density else noise


def _sample_of(tiles: list[Tile]) -> list[Tile]:
    drawn = np.random.default_rng(0).choice(len(tiles), COUNTED_TILES, replace=False)
    return [tiles[k] for k in drawn]


def _pepper_and_salt(
    samples: Samples, noise: NoiseModel, workers: Workers, tiles: list[Tile]
) -> tuple[FixedValued, FixedValued]:
    count = partial(_count_extremes, samples, noise)
    counts = reduce(np.add, workers.over_tiles("Counting extremes", count, tiles))
    return FixedValued.pair(counts, channels=samples.values.shape[2], palette=noise.palette)


def _random_values(
    samples: Samples, noise: NoiseModel, workers: Workers, tiles: list[Tile]
) -> RandomValued:
    count = partial(_count_random_valued, samples, noise)
    counts = reduce(np.add, workers.over_tiles("Counting other impulses", count, tiles))
    return RandomValued.from_counts(counts, is_page=noise.palette.is_page)


def _count_extremes(samples: Samples, noise: NoiseModel, tile: Tile) -> NDArray[np.int64]:
    levels = samples.planes(tile.window)
    core, is_open = _core(tile, levels), _is_open(levels)
    detail = np.ascontiguousarray(as_planes(noise.detail[tile.window]))
    counts = []
    for end in salt_pepper.find_contexts(samples, noise.palette, tile.window):
        counted = core & ~(detail & end.hits & (end.neighbours == 0))
        counts.append([end.count(counted), end.count(counted & is_open)])
    return np.array(counts)


def _count_random_valued(samples: Samples, noise: NoiseModel, tile: Tile) -> NDArray[np.float64]:
    observed = noise.observe(samples, tile.window)
    usable = _core(tile, observed.levels) & (count_in_box(observed.missing, 3, 3) == 0)
    usable[:, [0, -1]] = usable[..., [0, -1]] = False  # There, the end of a line looks isolated.
    known = np.logical_or(*samples.extremes(tile.window)) | as_planes(noise.detail[tile.window])
    return random_valued.count(observed.levels, usable, known, _is_open(observed.levels))


def _core(tile: Tile, levels: Floats) -> Mask:
    core = np.zeros(levels.shape, bool)
    core[:, *tile.inner()] = True
    return core


def _is_open(levels: Floats) -> Mask:
    least, greatest = neighbour_range(levels, side=OPEN_SIDE)
    return np.asarray(greatest - least <= OPEN_SPREAD)
