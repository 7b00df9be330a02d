"""OpenCV's filters, applied to each plane of a (channels, H, W) array."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.image.samples import Floats, Mask

_FAR = 1e4  # Levels, beyond any sample.


def correlate(image: Floats, kernel: Floats, border: int = cv2.BORDER_REFLECT_101) -> Floats:
    return _each(image, lambda plane, out: cv2.filter2D(plane, -1, kernel, out, borderType=border))


def separable(image: Floats, kernel: Floats) -> Floats:
    return _each(image, lambda plane, out: cv2.sepFilter2D(plane, -1, kernel, kernel, out))


def blur(image: Floats, sigma: float) -> Floats:
    return _each(image, lambda plane, out: cv2.GaussianBlur(plane, (0, 0), sigma, out))


def median(image: Floats, side: int) -> Floats:
    return _each(image, lambda plane, out: cv2.medianBlur(plane, side, out))


def minimum(image: Floats, side: int) -> Floats:
    return _each(image, lambda plane, out: cv2.erode(plane, np.ones((side, side), np.uint8), out))


def count_in_box(mask: Mask, height: int, width: int) -> NDArray[np.uint8]:
    """How many samples are true in a box around each, its own included."""
    return _each(
        mask.view(np.uint8),
        lambda plane, out: cv2.boxFilter(plane, -1, (width, height), out, normalize=False),
    )


def neighbour_range(
    image: NDArray[Any], *, side: int = 3, hole: int = 1, absent: Mask | None = None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and greatest of the samples around each. With none, least exceeds greatest."""
    ring = np.pad(np.zeros((hole, hole), np.uint8), (side - hole) // 2, constant_values=1)
    push = None if absent is None else absent * np.float32(_FAR)
    raised, lowered = (image, image) if push is None else (image + push, image - push)
    return (
        _each(raised, lambda plane, out: cv2.erode(plane, ring, out, borderValue=(_FAR,))),
        _each(lowered, lambda plane, out: cv2.dilate(plane, ring, out, borderValue=(-_FAR,))),
    )


def _each(
    image: NDArray[Any], apply: Callable[[NDArray[Any], NDArray[Any]], object]
) -> NDArray[Any]:
    filtered = np.empty(image.shape, image.dtype)
    for plane, out in zip(image, filtered, strict=True):
        apply(plane, out)
    return filtered
