"""Divide a recording into stretches, and give each a background.

The recording is divided evenly into spans that overlap, and each span again at its cuts. A
stretch's background depends only on the recording, never on the frames separated before it.
Backgrounds are fitted when first needed and forgotten when passed, so memory does not grow with
the recording's length.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import release_memory
from unmingle.errors import UnmingleWarning
from unmingle.progress import Progress
from unmingle.video.background import Background
from unmingle.video.grid import Floats
from unmingle.video.method import Method
from unmingle.video.motion import warp
from unmingle.video.samples import SAMPLES, Footage, Samples
from unmingle.video.shake import PROBES
from unmingle.video.stretch import Stretch
from unmingle.video.views import camera_moves, find_cuts

STRETCH = 2500  # Most frames that one background serves: 100 s at 25 frames a second.
FADE = 100  # Frames on either side of a boundary in which two backgrounds are blended.

Recall = Callable[[range], Mapping[range, Callable[[], Background]]]
"""Gives a span's views, each with a way to its background, if they were fitted elsewhere."""


@dataclass(frozen=True)
class Share:
    """A stretch's part in some frames. The weights of a frame's shares sum to 1."""

    stretch: Stretch
    weights: Floats
    cut: int | None
    """The stretch's first frame, if a cut begins it."""


class Plan:
    def __init__(
        self,
        footage: Footage,
        method: Method,
        sensitivity: float,
        progress: Progress,
        given: Background | None = None,
    ) -> None:
        self.footage, self.method = footage, method
        self._sensitivity, self._progress, self._given = sensitivity, progress, given
        frames = footage.frames
        self.spans = [frames] if given else spans(frames)
        self.recall: Recall = lambda span: {}
        self._recalled: dict[range, Callable[[], Background]] = {}
        self._views: dict[range, list[range]] = {frames: [frames]} if given else {}
        self._fitted: dict[range, Stretch] = {}
        self._opening: Background | None = None
        self._announcing, self._lock = True, RLock()

    def opening(self, pool: Executor) -> Background:
        """The background of the first frame."""
        if self._opening is None:
            self.shares(self.footage.frames[:1], pool)
        assert self._opening
        return self._opening

    def shares(self, indices: range, pool: Executor) -> list[Share]:
        """The stretches that explain these frames: one, or two at a boundary or a cut."""
        at = np.clip(indices, self.footage.frames.start, self.footage.frames.stop - 1)
        with self._lock:  # Several iterations may be going on, on different threads.
            self._fitted = {
                v: s for v, s in self._fitted.items() if v.start <= at[-1] and at[0] < v.stop
            }
            parts = []
            for span in self.spans:
                if span.start <= at[-1] and at[0] < span.stop:
                    inside = np.minimum(at - span.start, span.stop - 1 - at) + 0.5
                    for view in self._divide(span, pool):
                        weight = inside * ((view.start <= at) & (at < view.stop))
                        if weight.any():
                            cut = view.start if view.start != span.start else None
                            parts.append((self._stretch(view, pool), weight, cut))
            self._announcing = False  # Later fits happen in the course of separating.
        total = sum(weight for _, weight, _ in parts)
        return [Share(s, (weight / total).astype(np.float32), cut) for s, weight, cut in parts]

    def backgrounds(self, span: range, pool: Executor) -> Iterator[tuple[range, Background]]:
        """Fit the views of one of the `spans`, for another plan of this footage to `recall`."""
        views, samples = self._find_views(span)
        for view in views:
            yield view, self._fit(view, pool, samples)

    def _divide(self, span: range, pool: Executor) -> list[range]:
        if span not in self._views:
            if recalled := self.recall(span):
                self._views[span] = list(recalled)
                self._recalled |= recalled
            else:
                self._views[span], samples = self._find_views(span)
                if samples:
                    self._stretch(span, pool, samples)
        return self._views[span]

    def _find_views(self, span: range) -> tuple[list[range], Samples | None]:
        """The span divided at its cuts. If it has none, the samples serve for its fit too."""
        release_memory()
        samples = self.footage.take_samples(span, self._report)
        own = samples.images[: len(samples.indices)]
        found = find_cuts(samples.indices, own, self.footage.read)
        cuts = [cut for cut in found if cut in span[1:]]
        views = [range(*ends) for ends in pairwise([span.start, *cuts, span.stop])]
        return views, None if cuts else samples

    def _fit(self, view: range, pool: Executor, samples: Samples | None) -> Background:
        samples = samples or self.footage.take_samples(view, self._report)
        return fit_view(self.footage, view, samples, self._sensitivity, pool)

    def _stretch(self, view: range, pool: Executor, samples: Samples | None = None) -> Stretch:
        if view not in self._fitted:
            if background := self._given:
                probes = list(self.footage.sample(view, PROBES))
                steadier = background.follow(self.footage.clip.name, probes)
            else:
                load = self._recalled.pop(view, None)
                background = load() if load else self._fit(view, pool, samples)
                steadier = background.steadier

            def sample(count: int) -> Iterator[NDArray[Any]]:
                images = self.footage.sample(view, count)
                return (warp(image, steadier.locate(image), back=True) for image in images)

            explain = self.method.prepare(background.model, sample)
            self._fitted[view] = Stretch(background, steadier, explain)
            self._report(2 * SAMPLES)
            if view.start == self.footage.frames.start:
                self._opening = self._opening or background
        return self._fitted[view]

    def _report(self, done: int) -> None:
        if self._announcing:
            self._progress("Planning", done, 2 * SAMPLES)


def spans(frames: range) -> list[range]:
    """Even parts of the frames, each reaching into its neighbours for the fade."""
    count = math.ceil(len(frames) / STRETCH)
    bounds = [frames.start + len(frames) * part // count for part in range(count + 1)]
    return [
        range(max(start - FADE, frames.start), min(stop + FADE, frames.stop))
        for start, stop in pairwise(bounds)
    ]


def fit_view(
    footage: Footage, view: range, samples: Samples, sensitivity: float, pool: Executor
) -> Background:
    """The background of frames without a cut, with a warning if the camera does not keep to it."""
    clip = footage.clip
    background = Background.of_samples(samples, clip.shape, clip.dtype, sensitivity, pool)
    own = samples.images[: len(samples.indices)]
    if camera_moves(samples.indices, own, background.model.plate, footage.read):
        _warn(
            f"{clip.name}: the camera pans or zooms between {clip.times[view.start]:.1f} s and"
            f" {clip.times[view.stop - 1]:.1f} s, so the masks there cannot be trusted"
        )
    return background


def _warn(message: str) -> None:
    warnings.warn(message, UnmingleWarning, stacklevel=2)
