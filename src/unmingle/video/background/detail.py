"""The detail of a background that is finer than the working grid.

Light changes smoothly, so a model needs no more than the working grid. What is finer is the same
in every frame.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from unmingle.media import Image
from unmingle.video.camera.canvas import Grids
from unmingle.video.camera.homography import Homography, warp
from unmingle.video.grid import Floats, Mask


@dataclass(frozen=True)
class DetailSource:
    """Frames at their full size, and where in each the background is seen best.

    Reading them again takes time, and so waits until a background is asked for.
    """

    frames: Iterable[Image]
    transforms: Sequence[Homography | None]
    gains: Floats
    best: Mask

    def gather(self, grids: Grids, channels: int) -> Floats:
        """Their mean where they are best, less what the model's grid holds of it."""
        plate = grids.plate
        total = np.zeros((plate.height, plate.width, channels), np.float32)
        for frame, transform, best in zip(self.frames, self.transforms, self.best, strict=True):
            moved = grids.at_full_size(transform)
            aligned = warp(grids.full.resample(frame), moved, plate, back=True)
            cv2.accumulate(aligned, total, plate.pick(best).view(np.uint8))
        total /= plate.pick(np.tensordot(self.gains, self.best, 1))[..., None]
        total -= plate.resample(grids.model.resample(total))
        return total
