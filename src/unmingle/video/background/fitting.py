"""Robust PCA of a shot's thumbnails, which alternates between occlusion and a subspace fit."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.background.drift import follows_drift
from unmingle.video.background.occlusion import compare_texture, find_occlusion, plain_objects
from unmingle.video.background.plate import common_gains, estimate_plate
from unmingle.video.background.regression import Design, regress
from unmingle.video.background.small_objects import find_small_objects
from unmingle.video.filters import blur, brightness, magnitude, quantile_where
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.levels import Levels, boost, measure_change

# The rank grows from round to round, so that an object is found before it can be memorised.
RANKS = (2, 4, 6)
SAMPLES_PER_RANK = 12  # With fewer, the background would memorise what moves in the samples.
TAILS = 2.0  # Most that a noise scale may be, in median residuals; for normal noise it is 1.5.
NOISE_FLOOR = 2.5  # Levels of change that a thumbnail may show with nothing there.
# Samples from the rest of the recording decide only the pixels that the shot never shows,
REMOTE_WEIGHT = 1e-2
# and occluded samples only those that nothing shows.
OCCLUDED_WEIGHT = 1e-5
# A weight outside a sample's frame only keeps the regression defined where no frame reaches.
UNSEEN_WEIGHT = 1e-10


def fit_design(
    samples: Sequence[NDArray[Any]],
    seen: Mask,
    local: int,
    levels: Levels,
    sensitivity: float,
    pool: Executor,
) -> Design:
    """Find what the samples share. The first `local` are the shot's own; the rest are remote.

    `seen` is (N, h, w): the pixels of each one's thumbnail that lie in its frame.
    """
    grid = Grid(*seen.shape[1:])
    thumbnails = np.array(list(pool.map(lambda sample: grid.resample(levels.of(sample)), samples)))
    noise, _ = measure_change(list(brightness(thumbnails[: local : max(1, local // 16)])))
    thumbnails /= max(1.0, noise / NOISE_FLOOR)  # Thresholds in levels then clear any noise.

    plate = estimate_plate(thumbnails, seen, local, pool)
    shows, ratios = zip(*pool.map(partial(compare_texture, plate), thumbnails, seen), strict=True)
    gains = _gains(thumbnails, seen, plate, ratios)
    ordinary = np.median(gains[:local])
    gains, plate = gains / ordinary, plate * ordinary
    drifted = np.zeros(thumbnails.shape[:3], bool)
    drifted[:local] = follows_drift(thumbnails[:local], gains[:local]) & seen[:local]
    trust = np.where(np.arange(len(samples)) < local, 1, REMOTE_WEIGHT).astype(np.float32)
    backgrounds = gains[:, None, None, None] * plate  # One buffer, reused by every round.
    if in_part := not seen.all():
        np.copyto(thumbnails, backgrounds, where=~seen[..., None])
    plain = list(pool.map(plain_objects, thumbnails, backgrounds))

    def residual_size(quantile: float) -> Floats:
        sizes = np.array(list(map(magnitude, map(np.subtract, thumbnails[:local], backgrounds))))
        if in_part:
            return blur(quantile_where(sizes, seen[:local], quantile), 3)
        sizes.partition(int(quantile * local), axis=0)
        return blur(sizes[int(quantile * local)], 3)

    # Objects may cause all but the smallest residuals, and in places even those.
    scale, views = 2 * residual_size(1 / 8), seen.sum(axis=0)
    often = 4 * views >= views.max()
    scale = scale.clip(max=3 * np.quantile(scale[often], 0.25))
    for rank in RANKS:
        scale = np.hypot(scale, NOISE_FLOOR)
        noises = (scale / factor for factor in boost(gains) * max(sensitivity, 1))
        occluded = np.array(
            list(pool.map(find_occlusion, noises, thumbnails, backgrounds, shows, plain))
        )
        occluded &= ~drifted
        for thumbnail, shown, background in zip(
            thumbnails, seen & ~occluded, backgrounds, strict=True
        ):
            cv2.copyTo(thumbnail, shown.view(np.uint8), background)
        weights = np.where(occluded, np.float32(OCCLUDED_WEIGHT), trust[:, None, None])
        weights[~seen] = UNSEEN_WEIGHT
        design = Design(gains, _temporal_basis(backgrounds, gains, scale, local, rank), weights)
        if rank != RANKS[-1]:
            fit = regress(list(thumbnails), Levels(0, 1), design, pool)
            flat = fit.images.reshape(len(fit.images), -1)
            basis = design.temporal_basis * gains[:, None]
            np.matmul(basis, flat, out=backgrounds.reshape(len(gains), -1))
            # An object that was missed inflates the variance, but hardly the median.
            scale = np.minimum(np.sqrt(fit.variance.sum(axis=0)), TAILS * residual_size(1 / 2))
    small = find_small_objects(samples, seen, levels, gains, design.weights, pool)
    design.weights[small & seen & ~drifted] = OCCLUDED_WEIGHT
    return design


def _gains(thumbnails: Floats, seen: Mask, plate: Floats, ratios: Sequence[Floats]) -> Floats:
    """Each sample's brightness against the plate, read where the plate's texture shows."""
    gains = common_gains(thumbnails, plate, seen)
    for index, ratio in enumerate(ratios):
        if ratio.size > 0.02 * np.count_nonzero(seen[index]):
            gains[index] = np.median(ratio)
    return gains


def _temporal_basis(filled: Floats, gains: Floats, scale: Floats, local: int, rank: int) -> Floats:
    """A constant, then the shot's leading principal components in time, of unit variance.

    `filled` is overwritten.
    """
    rank = min(rank, local // SAMPLES_PER_RANK)
    rows = filled[:local]
    rows /= gains[:local, None, None, None]
    rows -= rows.mean(axis=0)
    rows *= gains[:local, None, None, None]  # A dark sample's noise must not be amplified.
    rows /= scale[..., None].repeat(rows.shape[-1], axis=-1)  # Broadcasting is slow over so few.
    rows = rows.reshape(local, -1)
    _, vectors = np.linalg.eigh((rows @ rows.T).astype(np.float64))
    basis = np.zeros((len(filled), 1 + rank), np.float32)
    basis[:, 0] = 1
    basis[:local, 1:] = vectors[:, ::-1][:, :rank] * np.sqrt(local) / gains[:local, None]
    return basis
