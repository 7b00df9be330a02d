"""A few consecutive frames, as a network sees them once their background has been fitted."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.media import Clip, Picture
from unmingle.video.footage import Footage
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.masks.thresholding import MaskConfig
from unmingle.video.methods import Method
from unmingle.video.methods.network import NetworkMethod, network_inputs
from unmingle.video.pipeline import Separation, Split

FRAMES = 2
LARGEST = Grid(192, 256)  # Of a larger frame, only so much is kept.
NEAR = 64  # Frames between excerpts that are cheaper to decode than to seek across.

Labels = NDArray[np.uint8]
Labeller = Callable[[int, Split, int, Mask], Labels]
"""Labels a frame on the working grid, from its index, its split and place there, and its mask."""


@dataclass(frozen=True)
class Excerpt:
    """The arguments of `FootageNet` for one clip, and its labels as in `unmingle.metrics`."""

    residual: Floats
    background: Floats
    noise: Floats
    labels: Labels
    grey: bool

    def crop(self, rng: Generator, height: int, width: int, dtype: type) -> Self:
        """A random part, mirrored at times. A frame that is too small is mirrored at its edges."""
        rows, columns = (
            _span(rng, length, wanted)
            for length, wanted in zip(self.labels.shape[1:], (height, width), strict=True)
        )
        side = rng.choice([-1, 1])
        return replace(
            self,
            residual=self.residual[:, rows][:, :, columns][:, :, ::side].astype(dtype),
            background=self.background[:, rows][:, :, columns][:, :, ::side].astype(dtype),
            noise=self.noise[rows][:, columns][:, ::side].astype(dtype),
            labels=self.labels[:, rows][:, :, columns][:, :, ::side].copy(),
        )


def _span(rng: Generator, length: int, wanted: int) -> slice | NDArray[np.intp]:
    if length < wanted:
        return np.pad(np.arange(length), (0, wanted - length), "symmetric")
    start = rng.integers(length - wanted + 1)
    return slice(start, start + wanted)


def take_excerpts(
    clip: Clip, middles: list[int], method: Method, label: Labeller, pool: Executor, rng: Generator
) -> Iterator[Excerpt]:
    """The frames around each of these, in order, with what `method` finds in them labelled."""
    grid = Grid.working(clip.shape, NetworkMethod.fineness)
    footage = Footage(clip, range(len(clip.times)), grid)
    separation = Separation(footage, method, MaskConfig())
    for pictures in _pictures_around(footage, middles):
        share = max(separation.shares(pictures, pool), key=lambda share: share.weights.min())
        if not share.weights.all():  # There is a cut among them.
            continue
        split = separation.split(pictures, share)
        window, estimate = split.window, split.estimate
        labels = [
            label(picture.index, split, t, separation.segmenter.aligned_mask(window, estimate, t))
            for t, picture in enumerate(pictures)
        ]
        inputs = network_inputs(estimate.background.model, window.images, estimate.coefficients)
        whole = Excerpt(*inputs, np.array(labels), grey=not np.ptp(inputs[0], axis=-1).any())
        size = min(grid.height, LARGEST.height), min(grid.width, LARGEST.width)
        yield whole.crop(rng, *size, np.float16)


def _pictures_around(footage: Footage, middles: list[int]) -> Iterator[list[Picture]]:
    """The `FRAMES` frames around each of these, unless one of them is lost."""
    reader, held = footage.read(footage.frames), deque[Picture](maxlen=FRAMES)
    for middle in middles:
        start = min(max(middle - FRAMES // 2, 0), len(footage.frames) - FRAMES)
        if start > (held[-1].index if held else 0) + NEAR:
            reader = footage.read(footage.frames[start:])
        while not held or held[-1].index < start + FRAMES - 1:
            if (picture := next(reader, None)) is None:
                return
            held.append(picture)
        if [picture.index for picture in held] == list(range(start, start + FRAMES)):
            yield list(held)
