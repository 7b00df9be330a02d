"""What passes from stage to stage: arrays for the consecutive frames of one window of one shot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image
from unmingle.video.background import Background
from unmingle.video.camera.registration import Affine, warp
from unmingle.video.camera.stabilisation import AnyStabiliser
from unmingle.video.grid import Bytes, Floats, Grid


@dataclass(frozen=True)
class Window:
    """Registered frames, which a method takes."""

    originals: Sequence[Image]
    images: NDArray[Any]
    """(T, h, w, channels): on the working grid, and aligned with the shot's reference picture."""
    transforms: Sequence[Affine | None]
    """From the reference picture to each frame. None for a frame that has not moved."""

    @classmethod
    def register(cls, frames: Sequence[Image], grid: Grid, stabiliser: AnyStabiliser) -> Self:
        reduced = list(map(grid.resample, frames))
        transforms = list(map(stabiliser.register, reduced))
        return cls(
            frames, np.array(list(map(partial(warp, back=True), reduced, transforms))), transforms
        )


@dataclass(frozen=True)
class Estimate:
    """A method's L and S for a window, from which the masks are made."""

    background: Background
    coefficients: Floats
    """(T, terms): each frame's L, in the background's model."""
    scores: Bytes
    """(T, h, w): S as z-scores, in units that put the threshold at `model.THRESHOLD`."""
    contrast: Bytes
    """(T, h, w): the size of S, in levels."""
    logits: Floats | None = None
    """(T, h, w): a network's log odds of foreground."""
