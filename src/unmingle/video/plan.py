"""Divide a recording into stretches, and fit each a background from sampled frames.

A stretch's background depends only on the recording, never on the frames separated before it.
Backgrounds are fitted when first needed and forgotten when passed, so memory does not grow with
the recording's length.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from unmingle.errors import InputError
from unmingle.media import Clip, Picture
from unmingle.video.fitting import fit_design
from unmingle.video.grid import Floats, Grid
from unmingle.video.levels import Levels
from unmingle.video.model import Model
from unmingle.video.regression import regress
from unmingle.video.scenery import Scenery

STRETCH = 2500  # Most frames that one background serves: 100 s at 25 frames a second.
FADE = 100  # Frames on either side of a boundary in which two backgrounds are blended.
SAMPLES = 80  # Frames that a background is fitted to.
REMOTE_SAMPLES = 16  # Of those, how many come from the whole of a longer recording.

Progress = Callable[[str, int, int], None]
"""Called with the stage, the steps done in it and their total."""


@dataclass(frozen=True)
class Stretch:
    model: Model
    scenery: Scenery


@dataclass(frozen=True)
class Share:
    """A stretch's part in some frames. The weights of a frame's shares sum to 1."""

    stretch: Stretch
    weights: Floats


class Plan:
    def __init__(self, clip: Clip, frames: range, sensitivity: float, progress: Progress) -> None:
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
            self._fitted[0] = self._fit(0, pool)
            self._opening = self._fitted[0].scenery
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
        self._fitted = {number: s for number, s in self._fitted.items() if number in weights}
        for number in weights.keys() - self._fitted.keys():
            self._fitted[number] = self._fit(number, pool)
        total = sum(weights.values())
        return [
            Share(self._fitted[number], (weight / total).astype(np.float32))
            for number, weight in weights.items()
        ]

    def _fit(self, number: int, pool: Executor) -> Stretch:
        clip, span = self.clip, self._spans[number]
        remote = REMOTE_SAMPLES if len(self._spans) > 1 else 0

        def own() -> Iterator[Picture]:
            return clip.sample(span, SAMPLES - remote)

        def others() -> Iterator[Picture]:
            return clip.sample(self.frames, remote) if remote else iter(())

        def report(done: int) -> None:
            if self._opening is None:  # Later fits happen in the course of separating.
                self._progress("Planning", done, 2 * SAMPLES)

        grid, samples = Grid.working(clip.shape), []
        for picture in own():
            samples.append(grid.resample(picture.image))
            report(len(samples))
        local = len(samples)
        if local < 2:
            raise InputError(f"{clip.name}: too few readable frames to find a background")
        samples += [grid.resample(picture.image) for picture in others()]

        # The pool supplies the parallelism, and sums then come out the same on any machine.
        with threadpool_limits(1, "blas"):
            levels = Levels.measure(samples[:local])
            design = fit_design(samples, local, levels, self._sensitivity, pool)
            report(SAMPLES * 3 // 2)
            fit = regress(samples, levels, design, pool)
        report(2 * SAMPLES)
        plate = levels.values(fit.images[0])
        scenery = Scenery(clip, plate, lambda: chain(own(), others()), design.gains, design.weights)
        return Stretch(Model(fit, levels), scenery)
