"""OpenCV's filters, on arrays that keep their shape even with one channel."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.image.samples import Floats, Mask

_FAR = 1e4  # Levels, beyond any sample.


def correlate(image: Floats, kernel: Floats, border: int = cv2.BORDER_REFLECT_101) -> Floats:
    return _like(image, cv2.filter2D(image, -1, kernel, borderType=border))


def separable(image: Floats, kernel: Floats) -> Floats:
    return _like(image, cv2.sepFilter2D(image, -1, kernel, kernel))


def blur(image: Floats, sigma: float) -> Floats:
    return _like(image, cv2.GaussianBlur(image, (0, 0), sigma))


def median(image: Floats, side: int) -> Floats:
    return _like(image, cv2.medianBlur(image, side))


def neighbour_range(
    image: Floats, *, side: int = 3, absent: Mask | None = None
) -> tuple[Floats, Floats]:
    """The least and greatest of the samples around each. With none, least exceeds greatest."""
    ring = np.ones((side, side), np.uint8)
    ring[side // 2, side // 2] = 0
    push = 0 if absent is None else absent * np.float32(_FAR)
    least = cv2.erode(image + push, ring, borderValue=(_FAR,) * 4)
    greatest = cv2.dilate(image - push, ring, borderValue=(-_FAR,) * 4)
    return _like(image, least), _like(image, greatest)


def _like(image: Floats, filtered: NDArray[Any]) -> Floats:
    return filtered.reshape(image.shape)
