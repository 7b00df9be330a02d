"""Frames that share a background, and a method that is ready to explain them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.background import Background
from unmingle.video.grid import Floats
from unmingle.video.method import Estimate, Explain
from unmingle.video.motion import Affine, warp
from unmingle.video.shake import Sentry, Steadier


@dataclass(frozen=True)
class Account:
    """One frame, as a stretch explains it."""

    steadied: NDArray[Any]
    """The frame on the working grid, moved to where the background is."""
    motion: Affine | None
    estimate: Estimate
    scene: Background

    def background(self) -> Floats:
        """At the frame's full size, and where the camera points in it."""
        return self.scene.enlarge(self.estimate.background, self.estimate.gain, self.motion)


@dataclass(frozen=True, eq=False)
class Stretch:
    background: Background
    steadier: Steadier | Sentry
    explain: Explain

    def __call__(self, frames: Sequence[NDArray[Any]]) -> list[Account]:
        """Account for consecutive frames on the working grid."""
        motions = list(map(self.steadier.locate, frames))
        steadied = np.array(list(map(partial(warp, back=True), frames, motions)))
        return [
            Account(*parts, self.background)
            for parts in zip(steadied, motions, self.explain(steadied), strict=True)
        ]
