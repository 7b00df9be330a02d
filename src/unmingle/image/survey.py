"""Decide whether an image has impulse noise at all, of which kinds, and how much."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.image import random_valued, repeats, salt_pepper
from unmingle.image.defects import PROOF_SCORE, find_defects, find_stars
from unmingle.image.density import ALIKE, OPEN_SIDE, OPEN_SPREAD, SPARSE, are_alike
from unmingle.image.filters import count_in_box, neighbour_range
from unmingle.image.noise_model import NoiseModel
from unmingle.image.palette import Palette, has_blue_noise
from unmingle.image.peaks import Peaks, find_peaks
from unmingle.image.random_valued import RandomValued
from unmingle.image.salt_pepper import FixedValued
from unmingle.image.samples import Floats, Mask, Samples, as_planes
from unmingle.image.tiles import Tile, Workers, tiles_of

COUNTED_TILES = 16  # A larger image is first counted in so many of its tiles.
MIN_RANDOM = 20  # Fewer defects say too little of the values that others may take.
MIN_UNDITHERED = 1e-3  # A density that no dither's stray dots reach.
MIN_SAMPLED = 1e-4  # Such a sample cannot measure a lower density, so the peaks decide on it.


def survey(samples: Samples, workers: Workers) -> NoiseModel:
    """Count the impulses. If they are few or the image is a page, they may be its own detail."""
    palette = Palette.of(samples)
    nothing = NoiseModel(palette, np.zeros(samples.values.shape, bool))
    has_grain = not palette.is_small or palette.quantum <= samples.step
    if has_grain and has_blue_noise(samples):
        return nothing  # A dither under grain, whose dots no palette tells from impulses.
    noise = _count(samples, nothing, workers)
    if palette.may_be_dithered and not palette.two_levels and noise.density > MIN_UNDITHERED:
        # The noise is real. Unless dots then swell the count, there is no dither to guard.
        unguarded = replace(palette, may_be_dithered=False)
        recounted = _count(samples, replace(nothing, palette=unguarded), workers)
        if recounted.density < ALIKE * noise.density:
            noise, palette = recounted, unguarded
    # A sensor may have many hot pixels, and the faint ones among them are found only as peaks.
    may_be_hot = samples.is_deep and not noise.uniform.is_two_sided
    is_dense = noise.density - may_be_hot * noise.uniform.density >= SPARSE
    if palette.two_levels or (is_dense and not palette.is_page):
        return noise
    if is_dense:
        return _count(samples, NoiseModel(palette, _repeats(samples, palette, workers)), workers)
    if palette.may_be_dithered and not palette.is_page:  # The dots of a dither are peaks too.
        return noise if are_alike(noise.salt.density, noise.pepper.density) else nothing
    return _examine_peaks(samples, noise, workers)


def _examine_peaks(samples: Samples, noise: NoiseModel, workers: Workers) -> NoiseModel:
    """Find the hot and dead samples, and see whether the peaks bear the counts out."""
    palette, shape = noise.palette, samples.values.shape
    find = partial(find_peaks, samples, palette)
    peaks = Peaks.joined(list(workers.over_tiles("Measuring peaks", find, tiles_of(shape))))
    stars, detail = find_stars(peaks), np.zeros(shape, bool)
    is_sky = bool(stars) and palette.grain != 0
    if (
        palette.is_page
        and not is_sky
        and (noise.density or np.any(peaks.strict_score > PROOF_SCORE))
    ):
        detail = _repeats(samples, palette, workers)
    median = samples.black + samples.step * palette.paper
    hot, dead = (find_defects(peaks[peaks.sign == sign], detail, median) for sign in (1, -1))
    detail.flat[stars.index] = True
    if noise.density and palette.is_page:
        noise = _count(samples, NoiseModel(palette, detail), workers)
    noise = replace(noise, detail=detail, hot=len(hot), dead=len(dead))
    noise = _confirmed(noise, has_stars=bool(stars), is_deep=samples.is_deep)
    if noise.uniform.is_two_sided and noise.hot < ALIKE * noise.uniform.brighter * detail.size:
        return noise  # The peaks are random values, which Bayes' rule finds better.

    # Salt and pepper are known by their value, and are no proof of impulses with other values.
    values = samples.values.flat[peaks.index]
    if noise.salt.density:
        hot = find_defects(peaks[(peaks.sign > 0) & (values != samples.highest)], detail, median)
    if noise.pepper.density:
        dead = find_defects(peaks[(peaks.sign < 0) & (values != samples.lowest)], detail, median)
    return replace(noise, defects=Peaks.joined([hot, dead]))


def _confirmed(noise: NoiseModel, *, has_stars: bool, is_deep: bool) -> NoiseModel:
    """Drop the sparse, one-sided counts, which glints or stars could have given."""
    if noise.palette.grain == 0 or (noise.palette.is_page and not has_stars):
        return noise
    salt, pepper, uniform = noise.salt, noise.pepper, noise.uniform
    if not are_alike(salt.density, pepper.density):
        salt, pepper = salt if noise.hot else FixedValued(), pepper if noise.dead else FixedValued()
    if has_stars:  # Only its skirt tells a star's core from an impulse, so the peaks decide.
        salt, uniform = FixedValued(), RandomValued()
    # Defects pass for random values only if they are many, and spread over an 8-bit range.
    are_random = not is_deep and noise.hot + noise.dead >= MIN_RANDOM
    if not (uniform.is_two_sided or uniform.density >= SPARSE or are_random):
        uniform = RandomValued()
    return replace(noise, salt=salt, pepper=pepper, uniform=uniform)


def _repeats(samples: Samples, palette: Palette, workers: Workers) -> Mask:
    recurs = np.zeros(samples.values.shape, bool)

    def mark(tile: Tile) -> None:
        levels = samples.planes(tile.window)
        proven = repeats.judge(levels, levels, palette).proven
        as_planes(recurs[tile.core])[:] = proven[:, *tile.inner()]

    workers.finish("Finding repeats", mark, tiles_of(recurs.shape, repeats.TILE_SIDE))
    return recurs


def _count(samples: Samples, noise: NoiseModel, workers: Workers) -> NoiseModel:
    """Add the densities of salt, pepper and random values, apart from the known detail."""

    def total(stage: str, count: Callable[..., NDArray[Any]], tiles: list[Tile]) -> Any:
        return sum(workers.over_tiles(stage, partial(count, samples, noise), tiles))

    def fixed_valued(tiles: list[Tile]) -> tuple[FixedValued, FixedValued]:
        counts = total("Counting extremes", _count_extremes, tiles)
        return FixedValued.pair(counts, channels=channels, palette=palette)

    palette, channels = noise.palette, samples.values.shape[2]
    every = some = tiles_of(samples.values.shape)
    least = 0.0
    if len(every) > COUNTED_TILES and not (palette.grain == 0 or palette.may_be_dithered):
        drawn = np.random.default_rng(0).choice(len(every), COUNTED_TILES, replace=False)
        some, least = [every[k] for k in drawn], MIN_SAMPLED
    pepper, salt = fixed_valued(some)
    if pepper.density + salt.density > least:
        # Only the whole image shows every context in which it has black or white of its own.
        pepper, salt = (pepper, salt) if some is every else fixed_valued(every)
        noise = replace(noise, pepper=pepper, salt=salt)
    if palette.is_small:  # Random values would have brought more colours.
        return noise
    counts = total("Counting other impulses", _count_random_valued, some)
    uniform = RandomValued.from_counts(counts, is_page=palette.is_page)
    return replace(noise, uniform=uniform) if uniform.density > least else noise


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
    return greatest - least <= OPEN_SPREAD
