"""A few consecutive frames, as a network sees them once their background has been planned."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.media import Clip
from unmingle.progress import silent
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.learned import network_inputs
from unmingle.video.mask import Criteria, Masker
from unmingle.video.method import Method
from unmingle.video.plan import Plan
from unmingle.video.footage import Footage
from unmingle.video.stretch import Account

FRAMES = 2
LARGEST = Grid(192, 256)  # Of a larger frame, only so much is kept.
NEAR = 64  # Frames between excerpts that are cheaper to decode than to seek across.

Labels = NDArray[np.uint8]
Labeller = Callable[[int, Account, Mask], Labels]
"""Labels a frame on the working grid, given its index, its account and its mask."""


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
    frames, grid = range(len(clip.times)), Grid.working(clip.shape)
    footage = Footage(clip, frames, grid)
    plan, masker = Plan(footage, method, 1.0, silent), Masker(grid, grid, Criteria())
    reader, position = footage.read(frames), 0
    held: dict[int, NDArray[np.generic]] = {}
    for middle in middles:
        wanted = np.clip(np.arange(FRAMES) + middle - FRAMES // 2, 0, frames.stop - 1).tolist()
        if wanted[0] > position + NEAR:
            reader, position = footage.read(frames[wanted[0] :]), wanted[0]
        held = {index: image for index, image in held.items() if index >= wanted[0]}
        while position <= wanted[-1]:
            if (picture := next(reader, None)) is None:
                return
            position = picture.index + 1
            if picture.index >= wanted[0]:
                held[picture.index] = picture.image
        if not held.keys() >= set(wanted):  # Some are lost.
            continue
        share = max(
            plan.shares(range(wanted[0], wanted[-1] + 1), pool), key=lambda s: s.weights.min()
        )
        if not share.weights.all():  # There is a cut among them.
            continue
        accounts = share.stretch([held[index] for index in wanted])
        steadied = np.array([account.steadied for account in accounts])
        model = share.stretch.background.model
        labels = [
            label(index, account, masker(account.estimate.evidence))
            for index, account in zip(wanted, accounts, strict=True)
        ]
        inputs = network_inputs(model, steadied, model.coefficients(steadied))
        whole = Excerpt(*inputs, np.array(labels), grey=not np.ptp(inputs[0], axis=-1).any())
        size = min(grid.height, LARGEST.height), min(grid.width, LARGEST.width)
        yield whole.crop(rng, *size, np.float16)
