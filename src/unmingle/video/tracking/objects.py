"""The separate things in a mask."""

from dataclasses import dataclass

import cv2
import numpy as np

from unmingle.video.filters import occupied
from unmingle.video.grid import Mask


@dataclass(frozen=True)
class Object:
    """A connected region of a mask. Positions are in pixels from the frame's top left pixel.

    Attributes
    ----------
    x, y, width, height : int
        The bounding box.
    centre_x, centre_y : float
        The centroid.
    area : int
        The number of pixels.
    """

    x: int
    y: int
    width: int
    height: int
    centre_x: float
    centre_y: float
    area: int


def find_objects(mask: Mask) -> list[Object]:
    """The largest first."""
    if not (part := occupied(mask)):
        return []
    *_, extents, centres = cv2.connectedComponentsWithStats(mask[part].view(np.uint8))
    left, drops = part[1].start, (part[0] - np.arange(len(part[0]))).tolist()
    found = [
        Object(left + x, drops[y] + y, width, height, left + across, drops[y] + down, area)
        for (x, y, width, height, area), (across, down) in zip(
            extents[1:].tolist(), centres[1:].tolist(), strict=True
        )
    ]
    return sorted(found, key=lambda one: (-one.area, one.y, one.x))
