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
from unmingle.image.filters import neighbour_range
from unmingle.image.noise_model import NoiseModel
from unmingle.image.palette import Palette
from unmingle.image.peaks import Peaks, find_peaks
from unmingle.image.random_valued import RandomValued
from unmingle.image.salt_pepper import FixedValued
from unmingle.image.samples import Floats, Mask, Samples
from unmingle.image.tiles import Tile, Workers, tiles_of


def survey(samples: Samples, workers: Workers) -> NoiseModel:
    """Count the impulses. If they are few or the image is a page, they may be its own detail."""
    shape, palette = samples.values.shape, Palette.of(samples)
    nothing = NoiseModel(palette, np.zeros(shape, bool), np.zeros(shape, bool))
    noise = _count(samples, nothing, workers)
    if palette.two_levels:
        return noise
    if noise.density >= SPARSE:
        if not palette.is_page:
            return noise
        return _count(
            samples, replace(nothing, detail=_repeats(samples, palette, workers)), workers
        )

    if palette.is_small and not palette.is_page:  # The dots of a dither are peaks too.
        return noise if are_alike(noise.salt.density, noise.pepper.density) else nothing

    find = partial(find_peaks, samples, palette)
    peaks = Peaks.joined(list(workers.over_tiles("Measuring peaks", find, tiles_of(shape))))
    stars, detail = find_stars(peaks), np.zeros(shape, bool)
    if palette.is_page and (noise.density or np.any(peaks.strict_score > PROOF_SCORE)):
        detail = _repeats(samples, palette, workers)
    median = samples.black + samples.step * palette.paper
    hot, dead = (find_defects(peaks[peaks.sign == sign], detail, median) for sign in (1, -1))
    detail.flat[stars.index] = True
    if noise.density and palette.is_page:
        noise = _count(samples, replace(nothing, detail=detail), workers)
    noise = replace(noise, detail=detail, hot=len(hot), dead=len(dead))
    noise = _confirmed(noise, has_stars=bool(stars))
    if noise.uniform.is_two_sided and noise.hot < ALIKE * noise.uniform.brighter * detail.size:
        return noise

    # Salt and pepper are known by their value, and are no proof of impulses with other values.
    defects = np.zeros(shape, bool)
    ends = (1, hot, noise.salt, samples.highest), (-1, dead, noise.pepper, samples.lowest)
    for sign, found, fixed, extreme in ends:
        if fixed.density:
            others = samples.values.flat[peaks.index] != extreme
            found = find_defects(peaks[(peaks.sign == sign) & others], detail, median)
        defects.flat[found.index] = True
    return replace(noise, defects=defects)


def _confirmed(noise: NoiseModel, *, has_stars: bool) -> NoiseModel:
    """Drop the sparse, one-sided counts, which glints or stars could have given."""
    if noise.palette.grain == 0 or (noise.palette.is_page and not has_stars):
        return noise
    salt, pepper, uniform = noise.salt, noise.pepper, noise.uniform
    if not are_alike(salt.density, pepper.density):
        salt, pepper = salt if noise.hot else FixedValued(), pepper if noise.dead else FixedValued()
    if has_stars:  # Only its skirt tells a star's core from an impulse, so the peaks decide.
        salt, uniform = FixedValued(), RandomValued()
    if not (uniform.is_two_sided or noise.hot or noise.dead):
        uniform = RandomValued()
    return replace(noise, salt=salt, pepper=pepper, uniform=uniform)


def _repeats(samples: Samples, palette: Palette, workers: Workers) -> Mask:
    recurs = np.zeros(samples.values.shape, bool)

    def mark(tile: Tile) -> None:
        levels = samples.levels(tile.window)
        recurs[tile.core] = repeats.judge(levels, levels, palette)[0][tile.inner()]

    workers.finish("Finding repeats", mark, tiles_of(recurs.shape, repeats.TILE_SIDE))
    return recurs


def _count(samples: Samples, noise: NoiseModel, workers: Workers) -> NoiseModel:
    """Add the densities of salt, pepper and random values, apart from the known detail."""

    def total(stage: str, count: Callable[[Samples, NoiseModel, Tile], NDArray[Any]]) -> Any:
        tiles = tiles_of(samples.values.shape)
        return sum(workers.over_tiles(stage, partial(count, samples, noise), tiles))

    palette, channels = noise.palette, samples.values.shape[2]
    ends = total("Counting extremes", _count_extremes)
    pepper, salt = (
        FixedValued.from_counts(*end, channels=channels, palette=palette) for end in ends
    )
    noise = replace(noise, pepper=pepper, salt=salt)
    if palette.is_small:  # Random values would have brought more colours.
        return noise
    counts = total("Counting other impulses", _count_random_valued)
    return replace(noise, uniform=RandomValued.from_counts(counts, is_page=palette.is_page))


def _count_extremes(samples: Samples, noise: NoiseModel, tile: Tile) -> NDArray[np.int64]:
    levels = samples.levels(tile.window)
    core, is_open = _core(tile, levels), _is_open(levels)
    counts = []
    for end in salt_pepper.find_contexts(samples, noise.palette, tile.window):
        counted = core & ~(noise.detail[tile.window] & end.hits & (end.shape == 0))
        counts.append([end.count(counted), end.count(counted & is_open)])
    return np.array(counts)


def _count_random_valued(samples: Samples, noise: NoiseModel, tile: Tile) -> NDArray[np.float64]:
    observed = noise.observe(samples, tile.window)
    _, beside_missing = neighbour_range(observed.missing.astype(np.float32))
    usable = _core(tile, observed.levels) & ~observed.missing & (beside_missing == 0)
    usable[[0, -1]] = usable[:, [0, -1]] = False  # There, the end of a line looks isolated.
    extreme = np.logical_or(*samples.extremes(tile.window)) | noise.detail[tile.window]
    return random_valued.count(observed.levels, usable, extreme, _is_open(observed.levels))


def _core(tile: Tile, levels: Floats) -> Mask:
    core = np.zeros(levels.shape, bool)
    core[tile.inner()] = True
    return core


def _is_open(levels: Floats) -> Mask:
    least, greatest = neighbour_range(levels, side=OPEN_SIDE)
    return greatest - least <= OPEN_SPREAD
