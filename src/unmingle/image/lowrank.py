"""The two methods of the literature: the clean image is the low-rank part of a matrix of patches.

The matrix of Pu et al. is the image itself, with columns as samples. A photograph's columns are few
and far from low rank, whereas its overlapping patches are many and nearly so.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unmingle.image.method import Task
from unmingle.image.samples import Floats
from unmingle.image.tiles import Tile, tiles_of
from unmingle.solvers import pcp

LowRankPart = Callable[[Floats], Floats]
"""Takes a matrix with a patch in each row."""

SIDE = 8  # Pixels along a patch.
OUTLIER_LEVELS = 32  # Levels from L beyond which a sample is reported as corrupted.


class PatchPCP:
    """Principal component pursuit on the patches of each tile."""

    max_pixels = 4e6

    STRIDE = 4  # Pixels between patches. Half of it takes four times as long.
    TOLERANCE = 1e-3  # Well under a level.

    def __call__(self, task: Task) -> None:
        _restore(task, lambda patches: pcp(patches, tol=self.TOLERANCE).low_rank, self.STRIDE)


class PatchAutoencoder:
    """One robust autoencoder, fitted to patches from all over the image."""

    max_pixels = 64e6

    STRIDE = 2  # Pixels between patches: each sample is the average of 16 estimates.
    CODE, COLOUR_CODE = 16, 24  # Numbers that describe a patch. With more, impulses get through.
    SPARSITY = 5.0  # Levels. The loss is then nearly ℓ₁, so impulses count no more than edges.
    FITTED_PATCHES = 2**13
    STEPS = 500

    def __call__(self, task: Task) -> None:
        from unmingle.nn import RobustAutoencoder

        code = self.CODE if task.clean.shape[2] == 1 else self.COLOUR_CODE
        model = RobustAutoencoder(
            code, sparsity=self.SPARSITY, steps=self.STEPS, device=task.device
        )
        model.fit(
            _draw_patches(task, self.FITTED_PATCHES),
            progress=lambda step, _: task.workers.progress("Fitting", step, self.STEPS),
        )
        _restore(task, lambda patches: model.decompose(patches).low_rank, self.STRIDE)


def _restore(task: Task, low_rank_part: LowRankPart, stride: int) -> None:
    def restore(tile: Tile) -> None:
        levels, inner = task.samples.levels(tile.window), tile.inner()
        low_rank = _by_patches(levels, low_rank_part, stride)[inner]
        task.clean[tile.core] = task.samples.from_levels(low_rank)
        task.corrupted[tile.core] = np.abs(levels[inner] - low_rank) > OUTLIER_LEVELS

    task.workers.finish("Restoring", restore, tiles_of(task.clean.shape))


def _by_patches(levels: Floats, low_rank_part: LowRankPart, stride: int) -> Floats:
    """Replace each of the overlapping patches by its low-rank part, and average them."""
    height, width, _ = levels.shape
    padded = np.pad(levels, ((SIDE, SIDE), (SIDE, SIDE), (0, 0)), "symmetric")
    patches = sliding_window_view(padded, (SIDE, SIDE), axis=(0, 1))[::stride, ::stride]
    rows, columns = patches.shape[:2]
    brightness = _brightness(patches)
    details = low_rank_part((patches - brightness).reshape(rows * columns, -1))
    parts = details.reshape(patches.shape) + brightness
    total = np.zeros_like(padded)
    for y, x in product(range(SIDE), repeat=2):
        total[y::stride, x::stride][:rows, :columns] += parts[..., y, x]
    return total[SIDE:, SIDE:][:height, :width] / np.float32(SIDE // stride) ** 2


def _draw_patches(task: Task, count: int) -> Floats:
    random = np.random.default_rng(0)
    rows, columns = (
        (random.integers(max(length - SIDE, 0) + 1, size=(count, 1)) + np.arange(SIDE)) % length
        for length in task.clean.shape[:2]
    )
    patches = np.moveaxis(task.samples.levels((rows[:, :, None], columns[:, None, :])), 3, 1)
    return (patches - _brightness(patches)).reshape(count, -1)


def _brightness(patches: Floats) -> Floats:
    """Each channel's median, which is set aside so that the model is spent on detail."""
    return np.asarray(np.median(patches, axis=(-2, -1), keepdims=True))
