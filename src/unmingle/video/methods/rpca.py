"""The methods that give the frames themselves to a public solver, one frame to a row."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from unmingle.decomposition import Decomposition
from unmingle.solvers import decompose_uniform, pcp, ref_rpca
from unmingle.solvers.loop import iteration_budget
from unmingle.solvers.structured import MIN_NOISE
from unmingle.video.background import Background
from unmingle.video.background.background import Panorama
from unmingle.video.background.detail import DetailSource
from unmingle.video.background.model import THRESHOLD, Model
from unmingle.video.background.regression import Fit
from unmingle.video.filters import blur, brightness
from unmingle.video.footage import showing_scene
from unmingle.video.grid import Floats
from unmingle.video.levels import Levels
from unmingle.video.methods.base import Method
from unmingle.video.records import Estimate, Scores, Window

LONGEST_WINDOW = 128  # Frames. What rests for half of a window becomes background.
SHORTEST_WINDOW = 16  # Frames, however large they are. The noise is a median over them.
WINDOW_PIXELS = 64_000_000  # At the frames' full size, which shortens the windows of large ones.
# Real footage takes hundreds of iterations to converge, but after the fewest L is within a level
# or so. A small window gets more.
FEWEST_ITERATIONS, MOST_ITERATIONS = 50, 1000
WORK = 300_000_000  # Entries times iterations.
PROBES = 4096  # Values of a frame from which the rank and the noise are measured.
MEDIAN_SQUARE = 0.455  # Of a standard normal variable.


class MatrixMethod(Method):
    """Its L is the background, and its S gives the scores."""

    fineness = 0.28  # At most 40,000 pixels, which bounds a solver's time and memory.
    spans_gaps = True
    context = 8  # So that a cut never leaves the solver only a frame or two.

    def window(self, pixels: int, count: int) -> int:
        longest = min(LONGEST_WINDOW, max(SHORTEST_WINDOW, WINDOW_PIXELS // pixels))
        return math.ceil(count / math.ceil(count / longest))

    @abstractmethod
    def decompose(self, X: Floats, model: Any) -> Decomposition | None:
        """Split the rows of X, or give None if there is too little to split."""

    def __call__(self, window: Window, model: Any) -> Estimate:
        X = as_rows(window.images)
        if (parts := self.decompose(X, model)) is None:
            return _estimate(window, np.eye(len(X), dtype=np.float32), X, np.zeros_like(X))
        return _estimate(window, parts.left * parts.singular_values, parts.right, parts.sparse)


class PCP(MatrixMethod):
    def decompose(self, X: Floats, model: None) -> Decomposition | None:
        return _solve(pcp, X)


class RefRPCA(MatrixMethod):
    def decompose(self, X: Floats, model: None) -> Decomposition | None:
        # Left to itself, it would measure the noise on every pixel, for longer than it solves.
        wide = len(X) > 1 and X.shape[1] > PROBES
        noise = max(decompose_some_pixels(X).noise, MIN_NOISE * float(X.std())) if wide else 0
        return _solve(partial(ref_rpca, noise=noise or None), X)


def as_rows(images: Any) -> Floats:
    return np.asarray(images, np.float32).reshape(len(images), -1)


def decompose_some_pixels(X: Floats) -> Decomposition:
    """The rank and the noise of frames, from at most `PROBES` of their values."""
    columns = np.random.default_rng(0).permutation(X.shape[1])[:PROBES]
    with iteration_budget():
        return decompose_uniform(X[:, np.sort(columns)], max_iter=2 * FEWEST_ITERATIONS)


def _solve(solver: Callable[..., Decomposition], X: Floats) -> Decomposition | None:
    iterations = min(max(FEWEST_ITERATIONS, WORK // X.size), MOST_ITERATIONS)
    with iteration_budget():
        return solver(X, max_iter=iterations) if min(X.shape) > 1 else None


def _estimate(window: Window, left: Floats, right: Floats, sparse: Floats) -> Estimate:
    """Express ``L = left @ right`` as a background's model, and score S against the noise."""
    images, count = window.images, len(left)
    levels = Levels.measure(list(images) if count > 1 else [images[0]] * 2)
    low_rank = (left @ right).reshape(images.shape)
    mean = left[showing_scene(list(images), count)].mean(axis=0)
    basis = np.vstack([levels.of(mean @ right), right]).reshape(-1, *images.shape[1:])
    coefficients = np.c_[np.ones(count), (left - mean) / levels.step, np.zeros(count)]
    coefficients = coefficients.astype(np.float32)
    model = Model(Fit(basis, _variance((images - low_rank) / np.float32(levels.step))), levels)
    scores, contrast = model.score(low_rank + sparse.reshape(images.shape), coefficients)

    seen = np.array(list(map(window.seen, range(count))))
    doubt = np.where(seen, scores, 255)
    clear = doubt <= np.maximum(doubt.min(axis=0), THRESHOLD // 2)
    detail = DetailSource(window.originals, window.transforms, coefficients[:, 0], clear)
    frame = window.originals[0]
    panorama = Panorama(window.grid, seen.max(axis=0)) if window.box else None
    background = Background(frame.shape, frame.dtype, model, detail, panorama=panorama)
    return Estimate(background, coefficients, Scores(scores, contrast))


def _variance(residuals: Floats) -> Floats:
    """Of each pixel's brightness and colour, from medians over time, which objects hardly move."""
    luma = brightness(residuals) ** 2
    squares = luma, np.abs(brightness(residuals * residuals) - luma)
    return np.array(
        [np.abs(blur(np.median(x, axis=0), 3)) / MEDIAN_SQUARE for x in squares], np.float32
    )
