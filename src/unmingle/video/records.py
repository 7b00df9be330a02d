"""What passes from stage to stage: arrays for the consecutive frames of one window of one shot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image
from unmingle.video.background import Background
from unmingle.video.background.model import THRESHOLD, Model
from unmingle.video.camera.canvas import Grids
from unmingle.video.camera.homography import Homography, footprint, warp
from unmingle.video.camera.stabilisation import Stabiliser
from unmingle.video.grid import Box, Bytes, Floats, Grid, Mask


@dataclass(frozen=True)
class Window:
    """Registered frames, which a method takes."""

    originals: Sequence[Image]
    """At their full size, with their defects filled."""
    images: NDArray[Any]
    """(T, h, w, channels): aligned with the shot's plate, on the working grid or in a `box`."""
    transforms: Sequence[Homography | None]
    """From the images to each frame on the working grid. None for a frame that has not moved."""
    own: range
    """The places of the frames to split. The others are context, which a method may skip."""
    grid: Grid
    """The working grid."""
    box: Box | None = None
    """The part of a moving camera's canvas that the images are of."""
    numbers: Sequence[int] | None = None
    """Of the frames, if the model was fitted to their own recording."""

    @classmethod
    def register(
        cls, frames: Sequence[Image], grid: Grid, stabiliser: Stabiliser, own: slice = np.s_[:]
    ) -> Self:
        """For a camera that is still or shakes."""
        reduced = list(map(grid.resample, frames))
        transforms = list(map(stabiliser.register, reduced))
        aligned = np.array(list(map(partial(warp, back=True), reduced, transforms)))
        return cls(frames, aligned, transforms, range(len(frames))[own], grid)

    @property
    def grids(self) -> Grids:
        return Grids(Grid(*self.originals[0].shape[:2]), self.grid, self.box and Grid.of(self.box))

    def seen(self, t: int) -> Mask:
        """The valid pixels of an image: those that lie in its frame."""
        return footprint(self.transforms[t], self.grid, Grid(*self.images.shape[1:3]))

    def fill(self, model: Model, known: Mask | None = None) -> Self:
        """Where a frame or the model shows nothing, put the model's prediction, so that S is 0."""
        if moved := [t for t, transform in enumerate(self.transforms) if transform is not None]:
            valid = np.array(
                [self.seen(t) if known is None else self.seen(t) & known for t in moved]
            )
            found = model.coefficients(self.images[moved], valid)
            for t, coefficients, where in zip(moved, found, ~valid, strict=True):
                model.paint(self.images[t], coefficients, where)
        return self


@dataclass(frozen=True)
class Scores:
    """S as evidence at each pixel, which still has to be smoothed and cleaned."""

    z: Bytes
    """(T, h, w): z-scores, in units that put the threshold at `model.THRESHOLD`."""
    contrast: Bytes
    """(T, h, w): the size of S, in levels."""
    votes: Floats | None = None
    """(T, h, w): a `FootageNet`'s log odds of foreground."""

    def stands_out(self, t: int) -> Mask:
        return np.asarray(self.z[t] > THRESHOLD)


@dataclass(frozen=True)
class Logits:
    """S as log odds, whose sign is the mask."""

    objects: Floats
    """(T, h, w)"""
    shadows: Floats
    """At half of the size, and with the network's padding."""

    def stands_out(self, t: int) -> Mask:
        return np.asarray(self.objects[t] > 0)

    def shadow(self, t: int) -> Floats:
        """The logits of shadow in the shape of `objects[t]`."""
        _, height, width = self.objects.shape
        return np.asarray(
            cv2.resize(self.shadows[t], None, fx=2, fy=2)[:height, :width], np.float32
        )


@dataclass(frozen=True)
class Estimate:
    """A method's L and S for a window, from which the masks are made."""

    background: Background
    coefficients: Floats
    """(T, terms): each frame's L, in the background's model."""
    sparse: Scores | Logits
    local: Floats | None = None
    """(T, rows, columns, channels): L's further, local changes, as `Model.background` takes it."""
