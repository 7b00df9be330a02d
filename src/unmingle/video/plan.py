"""Divide a recording into stretches, and fit each a background from sampled frames.

A stretch's background depends only on the recording, never on the frames separated before it.
Backgrounds are fitted when first needed and forgotten when passed, so memory does not grow with
the recording's length.
"""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import serial_blas
from unmingle.media import Clip
from unmingle.progress import Progress
from unmingle.video.fitting import fit_design
from unmingle.video.grid import Floats, Grid
from unmingle.video.levels import Levels
from unmingle.video.method import Explain, Method
from unmingle.video.model import Model
from unmingle.video.regression import regress
from unmingle.video.samples import SAMPLES, take_samples
from unmingle.video.scenery import Scenery

STRETCH = 2500  # Most frames that one background serves: 100 s at 25 frames a second.
FADE = 100  # Frames on either side of a boundary in which two backgrounds are blended.


@dataclass(frozen=True)
class Stretch:
    explain: Explain
    scenery: Scenery


@dataclass(frozen=True)
class Share:
    """A stretch's part in some frames. The weights of a frame's shares sum to 1."""

    stretch: Stretch
    weights: Floats


class Plan:
    def __init__(
        self, clip: Clip, frames: range, method: Method, sensitivity: float, progress: Progress
    ) -> None:
        self.method = method
        self.clip, self.frames = clip, frames
        self._sensitivity, self._progress = sensitivity, progress
        count = math.ceil(len(frames) / STRETCH)
        bounds = [frames.start + len(frames) * part // count for part in range(count + 1)]
        self._spans = [
            range(max(start - FADE, frames.start), min(stop + FADE, frames.stop))
            for start, stop in pairwise(bounds)
        ]
        self._fitted: dict[int, Stretch] = {}
        self._opening: Scenery | None = None

    def opening(self, pool: Executor) -> Scenery:
        """The scenery of the first stretch."""
        if self._opening is None:
            stretch = self._fit(0, pool)
            self._fitted, self._opening = {0: stretch}, stretch.scenery
        return self._opening

    def shares(self, indices: range, pool: Executor) -> list[Share]:
        """The stretches that explain these frames: one, or two around a boundary."""
        self.opening(pool)
        weights = {}
        at = np.clip(indices, self.frames.start, self.frames.stop - 1)
        for number, span in enumerate(self._spans):
            if span.start <= at[-1] and at[0] < span.stop:
                inside = np.minimum(at - span.start, span.stop - 1 - at) + 0.5
                weights[number] = np.maximum(inside, 0)
        # Another iteration, on another thread, may replace `_fitted` while this one is fitting.
        self._fitted = fitted = {n: s for n, s in self._fitted.copy().items() if n in weights}
        for number in weights.keys() - fitted.keys():
            fitted[number] = self._fit(number, pool)
        total = sum(weights.values())
        return [
            Share(fitted[number], (weight / total).astype(np.float32))
            for number, weight in weights.items()
        ]

    def _fit(self, number: int, pool: Executor) -> Stretch:
        def report(done: int) -> None:
            if self._opening is None:  # Later fits happen in the course of separating.
                self._progress("Planning", done, 2 * SAMPLES)

        taken = take_samples(self.clip, self._spans[number], self.frames, report)
        samples, local = taken.images, taken.local

        # The pool supplies the parallelism, and sums then come out the same on any machine.
        with serial_blas:
            levels = Levels.measure(samples[:local])
            design = fit_design(samples, local, levels, self._sensitivity, pool)
            report(SAMPLES * 3 // 2)
            fit = regress(samples, levels, design, pool)
        report(2 * SAMPLES)
        plate = levels.values(fit.images[0])
        scenery = Scenery(self.clip, plate, taken.reread, design.gains, design.weights)
        grid = Grid.working(self.clip.shape)

        def sample(count: int) -> Iterator[NDArray[Any]]:
            return (grid.resample(p.image) for p in self.clip.sample(self._spans[number], count))

        return Stretch(self.method.prepare(Model(fit, levels), sample), scenery)
