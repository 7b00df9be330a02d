"""The detail of a background that is finer than the working grid.

Light changes smoothly, so a model needs no more than the working grid. What is finer is the same
in every frame.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from unmingle.media import Image
from unmingle.video.camera.registration import Affine, rescale, warp
from unmingle.video.grid import Floats, Grid, Mask


@dataclass(frozen=True)
class DetailSource:
    """Frames at their full size, and where in each the background is seen best.

    Reading them again takes time, and so waits until a background is asked for.
    """

    frames: Iterable[Image]
    transforms: Sequence[Affine | None]
    gains: Floats
    best: Mask

    def gather(self, grid: Grid, shape: tuple[int, ...]) -> Floats:
        """Their mean where they are best, less what the grid holds of it."""
        full = Grid(*shape[:2])
        total = np.zeros(shape, np.float32).reshape(full.height, full.width, -1)
        for frame, transform, best in zip(self.frames, self.transforms, self.best, strict=True):
            aligned = warp(full.resample(frame), rescale(transform, grid, full), back=True)
            cv2.accumulate(aligned, total, full.pick(best).view(np.uint8))
        total /= full.pick(np.tensordot(self.gains, self.best, 1))[..., None]
        total -= full.resample(grid.resample(total))
        return total
