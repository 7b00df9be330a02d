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
from unmingle.video.background.model import THRESHOLD
from unmingle.video.camera.registration import Affine, warp
from unmingle.video.camera.stabilisation import AnyStabiliser
from unmingle.video.grid import Bytes, Floats, Grid, Mask


@dataclass(frozen=True)
class Window:
    """Registered frames, which a method takes."""

    originals: Sequence[Image]
    """At their full size, with their defects filled."""
    images: NDArray[Any]
    """(T, h, w, channels): on the working grid, and aligned with the shot's reference picture."""
    transforms: Sequence[Affine | None]
    """From the reference picture to each frame. None for a frame that has not moved."""
    own: range
    """The places of the frames to split. The others are context, which a method may skip."""

    @classmethod
    def register(
        cls, frames: Sequence[Image], grid: Grid, stabiliser: AnyStabiliser, own: slice = np.s_[:]
    ) -> Self:
        reduced = list(map(grid.resample, frames))
        transforms = list(map(stabiliser.register, reduced))
        aligned = np.array(list(map(partial(warp, back=True), reduced, transforms)))
        return cls(frames, aligned, transforms, range(len(frames))[own])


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
    gains: Floats | None = None
    """(T, rows, columns, 3): L's further gain in each block, as `Model.background` takes it."""
