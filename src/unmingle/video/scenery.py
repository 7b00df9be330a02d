"""Backgrounds at the size and depth of the footage.

Light changes smoothly, so a model needs no more than the working grid. The detail that is finer
than that grid is the same in every frame, and is gathered only if a background is asked for, by
reading the samples again.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cv2
import numpy as np

from unmingle.media import Image, Picture
from unmingle.video.grid import Floats, Grid, Mask, blend
from unmingle.video.motion import Affine, rescale, warp


def gather_detail(
    samples: Callable[[], Iterable[Picture]],
    motions: Sequence[Affine | None],
    gains: Floats,
    best: Mask,
    grid: Grid,
    shape: tuple[int, ...],
) -> Floats:
    """What frames of this shape have and the grid lacks, from the samples that show it `best`."""
    full = Grid(*shape[:2])
    total = np.zeros(shape, np.float32).reshape(full.height, full.width, -1)
    for picture, motion, chosen in zip(samples(), motions, best, strict=True):
        steadied = warp(full.resample(picture.image), rescale(motion, grid, full), back=True)
        cv2.accumulate(steadied, total, full.pick(chosen).view(np.uint8))
    total /= full.pick(np.tensordot(gains, best, 1))[..., None]
    total -= full.resample(grid.resample(total))
    return total


def compose(
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    layers: Sequence[Callable[[], Floats]],
    weights: Sequence[float],
) -> Image:
    """Blend full-size backgrounds into an image."""
    values = blend([layer() for layer in layers], weights).reshape(shape)
    if dtype.kind == "f":
        return values.astype(dtype)
    if dtype == np.uint8:  # The same as below, several times as fast.
        _, positive = cv2.threshold(values, 0, 0, cv2.THRESH_TOZERO, dst=values)
        return cv2.convertScaleAbs(positive).reshape(shape)
    limits = np.iinfo(dtype)
    rounded: Image = np.rint(values, dtype=np.float64).clip(limits.min, limits.max)
    return rounded.astype(dtype)
