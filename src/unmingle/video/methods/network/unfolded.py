"""The default method: a trained `MaskedRPCANet` goes on from the planned background."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass
from threading import Lock, Semaphore
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import release_memory
from unmingle.video.background import Background
from unmingle.video.background.model import BLOCK
from unmingle.video.footage import Samples
from unmingle.video.grid import Box, Bytes, Floats
from unmingle.video.methods.base import MethodOptions
from unmingle.video.methods.lowrank import LowRank
from unmingle.video.methods.network.features import CELLS, PLANES, Features, Inputs, neighbours
from unmingle.video.methods.network.runtime import Graph, Runner
from unmingle.video.methods.network.screening import Screen, boxes_to_run, vacant_blocks
from unmingle.video.plan import equal_parts
from unmingle.video.records import Estimate, Logits, Window

WINDOW_PIXELS = 1_250_000  # At the frames' full size.
SHORTEST_WINDOW, LONGEST_WINDOW = 6, 24  # Frames.
CALL_PIXELS = 1_600_000  # In one call of the network, which bounds its memory; or two frames.
LARGE_CALLS = 2  # Of those with over `WINDOW_PIXELS`, so many run at once, however many threads.
SMALLEST = 64  # Pixels along a side. A smaller frame is padded with zeros, as it is in training.
SCREENED = -20.0  # The logit of what the network is not run on.


@dataclass(frozen=True)
class Screening:
    """What is known of a window before the network runs."""

    coefficients: Floats
    noise: Floats
    scores: Bytes
    """Of the blocks of its own frames."""


class UnfoldedMethod(LowRank):
    context, takes_motion = 1, True

    def __init__(self, runner: Runner, options: MethodOptions) -> None:
        super().__init__(options)
        self._runner, self._preparing, self._turns = runner, Lock(), Semaphore(LARGE_CALLS)
        self._prepared = WeakKeyDictionary[Background, tuple[Features, Screen]]()

    def window(self, pixels: int, count: int) -> int:
        return min(LONGEST_WINDOW, max(SHORTEST_WINDOW, WINDOW_PIXELS // pixels))

    def fit(self, samples: Samples, pool: Executor) -> Background:
        if self._prepared and isinstance(self._runner, Graph):  # Its arena makes room for the fit.
            planes = np.zeros((1, PLANES, SMALLEST // 2, SMALLEST // 2), np.int8)
            cells = np.zeros((1, CELLS, SMALLEST // 4, SMALLEST // 4), np.float32)
            self._runner(planes, cells, neighbours(1), shrink=True)
            release_memory()
        return super().fit(samples, pool)

    def prepare(self, model: Background) -> None:
        if model not in self._prepared:  # Then a prepared model never waits for another.
            with self._preparing:
                if model not in self._prepared:
                    self._prepared[model] = Features(model), Screen(model.model)

    def __call__(self, window: Window, model: Background) -> Estimate:
        if model.model.finder:  # The network joins particles, and takes activity for lighting.
            return super().__call__(window, model)
        return self.split(window, model, self.screen(window, model))

    def screen(self, window: Window, model: Background) -> Screening:
        self.prepare(model)
        (features, screen), own = self._prepared[model], slice(window.own.start, window.own.stop)
        frames, sensitivity = window.images, self.options.sensitivity
        coefficients = model.model.coefficients(frames)
        noise = features.noise(frames, coefficients)
        scores = screen(frames[own], coefficients[own], noise[own], sensitivity)
        return Screening(coefficients, noise, scores)

    def split(self, window: Window, model: Background, screening: Screening) -> Estimate:
        """Run the network where the screening has found something."""
        (features, _), own = self._prepared[model], slice(window.own.start, window.own.stop)
        frames, (height, width) = window.images, (side.stop for side in features.whole)
        coefficients, noise, scores = screening.coefficients, screening.noise, screening.scores
        count = len(frames)

        objects = np.full((count, height, width), SCREENED, np.float32)
        shadows = np.full((count, height // 2, width // 2), SCREENED, np.float32)
        gains = np.zeros((count, 3, height // BLOCK, width // BLOCK), np.float32)
        results = objects[:, None], shadows[:, None], gains
        for box in boxes_to_run(scores):
            for batch in _batches(window.own, box):
                found = self._run(features(frames, coefficients, noise, box, batch))
                for whole, part in zip(results, found, strict=True):
                    place = whole[batch, :, *_reduced(box, height // whole.shape[2])]
                    place[:] = part[..., : place.shape[2], : place.shape[3]]
            blocks = np.array(list(map(vacant_blocks, scores[:, *_reduced(box, BLOCK)])))
            objects[own, *box][blocks.repeat(BLOCK, 2).repeat(BLOCK, 1)] = SCREENED
        grid = model.grid
        logits = Logits(objects[:, : grid.height, : grid.width], shadows)
        return Estimate(model, coefficients, logits, np.moveaxis(gains, 1, -1))

    def _run(self, inputs: Inputs) -> Sequence[Floats]:
        planes = _at_least(inputs.planes, SMALLEST // 2)
        cells = _at_least(inputs.cells, SMALLEST // 4)
        with self._turns if 4 * planes[:, 0].size > WINDOW_PIXELS else nullcontext():
            return self._runner(planes, cells, neighbours(len(planes)))


def _batches(places: range, box: Box) -> list[slice]:
    """Equal runs of these frames, each of which is one call of the network."""
    pixels = math.prod(side.stop - side.start for side in box)
    return [slice(x.start, x.stop) for x in equal_parts(places, max(CALL_PIXELS // pixels, 2))]


def _reduced(box: Box, stride: int) -> Box:
    rows, columns = (slice(side.start // stride, side.stop // stride) for side in box)
    return rows, columns


def _at_least(planes: NDArray[Any], side: int) -> NDArray[Any]:
    margins = [(0, max(side - length, 0)) for length in planes.shape[2:]]
    return np.pad(planes, [(0, 0), (0, 0), *margins]) if np.any(margins) else planes
