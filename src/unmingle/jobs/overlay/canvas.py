"""Lines and labels on an I420 image, which is what a video codec takes and gives."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image

Rgb = tuple[int, int, int]

_FRACTION = 3  # Bits of a coordinate that lie after the point.
_FONT, _PADDING = cv2.FONT_HERSHEY_SIMPLEX, 2


def to_i420(image: Image) -> Image:
    """From 8-bit grey or RGB of an even size."""
    rgb = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)


def draw_lines(
    image: Image, lines: Sequence[NDArray[Any]], colour: Rgb, thickness: int, *, closed: bool
) -> None:
    """Each line is an array of points (x, y), which may lie between pixels."""
    points = [(line * 2**_FRACTION).astype(np.int32) for line in lines]
    (luma, *chroma), (light, *hue) = _planes(image), _yuv(colour)
    cv2.polylines(luma, points, closed, (light,), thickness, cv2.LINE_AA, _FRACTION)
    for plane, value in zip(chroma, hue, strict=True):
        cv2.polylines(plane, points, closed, (value,), 1, cv2.LINE_8, _FRACTION + 1)


def draw_label(
    image: Image, text: str, x: float, y: float, colour: Rgb, height: int, *, recurs: bool = True
) -> None:
    """Text on a patch of `colour`, whose lower left corner is (x, y) unless it then sticks out.

    Only text that `recurs` is cached: a patch kept from every frame stops glibc from reusing the
    frames' memory.
    """
    planes, patch = _planes(image), (_cached_patch if recurs else _patch)(text, colour, height)
    room = np.maximum(np.subtract(planes[0].shape, patch[0].shape), 0).tolist()
    top = min(max(round(y) - len(patch[0]), 0), room[0]) // 2
    left = min(max(round(x), 0), room[1]) // 2
    for plane, part, step in zip(planes, patch, (2, 1, 1), strict=True):
        target = plane[top * step :, left * step :][: part.shape[0], : part.shape[1]]
        target[:] = part[: target.shape[0], : target.shape[1]]


def _planes(image: Image) -> tuple[Image, Image, Image]:
    height, width = len(image) * 2 // 3, image.shape[1]
    blue, red = image[height:].reshape(2, height // 2, width // 2)
    return image[:height], blue, red


@lru_cache(maxsize=4096)
def _yuv(colour: Rgb) -> tuple[int, ...]:
    return tuple(int(plane[0, 0]) for plane in _planes(to_i420(np.full((2, 2, 3), colour, "u1"))))


def _patch(text: str, colour: Rgb, height: int) -> tuple[Image, Image, Image]:
    """The letters are `height` pixels high, and black or white, whichever stands out more."""
    # OpenCV 4 and 5 have different fonts, so the scale is measured.
    scale = height / cv2.getTextSize("0", _FONT, 1, 1)[0][1]
    (width, _), _ = cv2.getTextSize(text, _FONT, scale, 1)
    rows, columns = ((side + 2 * _PADDING + 1) // 2 * 2 for side in (height + _PADDING, width))
    patch = np.full((rows, columns, 3), colour, np.uint8)
    ink = (0, 0, 0) if _yuv(colour)[0] > 120 else (255, 255, 255)
    cv2.putText(patch, text, (_PADDING, _PADDING + height), _FONT, scale, ink, 1, cv2.LINE_AA)
    return _planes(to_i420(patch))


_cached_patch = lru_cache(maxsize=4096)(_patch)
