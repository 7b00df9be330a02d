"""A bound on a network's work for one frame, so that a busy scene keeps up with its camera.

The network runs only where something stands out, and does best if it splits the frame before as
well. If that is too much work, it splits the latest frame alone. If even that is, as when trees
sway all over a large frame, it does so at half of the size.
"""

from concurrent.futures import Executor
from dataclasses import replace
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from unmingle.video.background import Background
from unmingle.video.background.model import BLOCK, Model
from unmingle.video.background.regression import Fit
from unmingle.video.filters import halve
from unmingle.video.footage import Samples
from unmingle.video.grid import Bytes, Floats
from unmingle.video.methods import Method
from unmingle.video.methods.network.screening import boxes_to_run
from unmingle.video.methods.network.unfolded import UnfoldedMethod
from unmingle.video.records import Estimate, Logits, Window

BUDGET = 700  # Blocks that the network describes and splits in about half of a frame's 33 ms.
CALL = 64  # Blocks that take as long as each call does besides.


class Budgeted(Method):
    """A `network`, for windows whose last frame alone is wanted."""

    fits_background = True

    def __init__(self, network: UnfoldedMethod) -> None:
        super().__init__(network.options)
        self._network, self.context = network, network.context
        self._halves = WeakKeyDictionary[Background, Background]()

    def window(self, pixels: int, count: int) -> int:
        return 1

    def fit(self, samples: Samples, pool: Executor) -> object:
        return self._network.fit(samples, pool)

    def prepare(self, model: Background) -> None:
        self._network.prepare(model)
        if _blocks(model) > BUDGET and model not in self._halves:
            half = _halved(model)
            self._network.prepare(half)
            self._halves[model] = half

    def __call__(self, window: Window, model: Background) -> Estimate:
        self.prepare(model)
        screening = self._network.screen(window, model)
        latest = screening.scores[-1:]
        work = min(_work(latest), _blocks(model))
        if 2 * work <= BUDGET:
            return self._network.split(window, model, screening)
        window = replace(window, own=window.own[-1:])
        if work <= BUDGET:
            return self._network.split(window, model, replace(screening, scores=latest))
        return self._at_half_size(window, model)

    def _at_half_size(self, window: Window, model: Background) -> Estimate:
        images = np.array(list(map(halve, window.images)))
        small = self._network(replace(window, originals=(), images=images), self._halves[model])
        assert isinstance(small.sparse, Logits)
        assert small.local is not None
        _, height, width, _ = window.images.shape
        rows, columns = -(-height // BLOCK), -(-width // BLOCK)
        logits = Logits(
            _doubled(small.sparse.objects, height, width),
            _doubled(small.sparse.shadows, rows * BLOCK // 2, columns * BLOCK // 2),
        )
        return Estimate(model, small.coefficients, logits, _doubled(small.local, rows, columns))


def _work(scores: Bytes) -> int:
    """In blocks."""
    sizes = ((y.stop - y.start) * (x.stop - x.start) for y, x in boxes_to_run(scores))
    return sum(size // BLOCK**2 + CALL for size in sizes)


def _blocks(background: Background) -> float:
    return background.grid.pixels / BLOCK**2


def _halved(background: Background) -> Background:
    """A background at half of the size, in which the same coefficients mean the same."""
    fit, residuals = background.model.fit, background.residuals
    images, variance = (np.array(list(map(halve, x))) for x in (fit.images, fit.variance))
    model = Model(Fit(images, variance), background.model.levels)
    residuals = None if residuals is None else np.array(list(map(halve, residuals)))
    return Background(images.shape[1:], images.dtype, model, None, residuals=residuals)


def _doubled(planes: Floats, height: int, width: int) -> Floats:
    """The last of (T, h, w, ...) planes at twice its size, in the place of all."""
    last = cv2.resize(np.ascontiguousarray(planes[-1]), None, fx=2, fy=2)[:height, :width]
    return np.broadcast_to(last, (len(planes), *last.shape))
