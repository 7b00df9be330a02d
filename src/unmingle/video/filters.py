"""The image operations that all stages share."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.grid import Box, Floats, Mask

# From RGB to brightness and two colour differences, whose squares sum to the channels' mean.
OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[9], [6], [18]])).astype("f")


def brightness(images: NDArray[Any]) -> Floats:
    """The mean over the last axis, the channels."""
    if images.shape[-1] == 1:
        return images[..., 0].astype(np.float32)
    # Several times as fast as NumPy's reduction over a short axis.
    pixels = np.ascontiguousarray(images, np.float32).reshape(-1, *images.shape[-2:])
    grey = cv2.transform(pixels, np.full((1, 3), 1 / 3))
    return np.asarray(grey, np.float32).reshape(images.shape[:-1])


def magnitude(differences: Floats) -> Floats:
    """The root mean square over the last axis, the channels."""
    return np.sqrt(brightness(differences * differences))


def median(images: Floats) -> Floats:
    """Over the first axis. Sorting is vector code, and several times as fast as `np.median`."""
    ordered = np.sort(images, axis=0)
    return np.asarray((ordered[(len(images) - 1) // 2] + ordered[len(images) // 2]) / 2)


def quantile_where(images: Floats, chosen: Mask, share: float) -> Floats:
    """Over the first axis, among the chosen values; among all where none is. It rounds up."""
    chosen = chosen | ~chosen.any(axis=0)
    ordered = np.sort(np.where(chosen, images, np.float32(np.inf)), axis=0)
    return np.asarray(
        np.take_along_axis(ordered, (share * chosen.sum(axis=0)).astype(int)[None], 0)[0]
    )


def edges(image: Floats) -> Floats:
    """The slope of an image at each pixel, in its own units per pixel."""
    across, down = (cv2.Sobel(image, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    return np.sqrt(brightness((across * across + down * down).reshape(image.shape)))


def blur(image: NDArray[Any], size: int) -> NDArray[Any]:
    """The mean over a square."""
    return cv2.blur(image, (size, size)).reshape(image.shape)


def halve(image: NDArray[Any]) -> NDArray[Any]:
    """The mean of each 2 × 2 square. An odd last row or column is repeated."""
    height, width = image.shape[:2]
    even = image
    if height % 2 or width % 2:
        even = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    small = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return small.reshape(small.shape[:2] + image.shape[2:])


def dilate(image: NDArray[Any], size: int) -> NDArray[Any]:
    """The maximum over a square."""
    return _morph(image, cv2.MORPH_DILATE, cv2.MORPH_RECT, size)


def erode(image: NDArray[Any], size: int) -> NDArray[Any]:
    """The minimum over a square."""
    return _morph(image, cv2.MORPH_ERODE, cv2.MORPH_RECT, size)


def close(mask: Mask, size: int) -> Mask:
    """Fill the gaps and holes that a disc of this diameter does not fit into."""
    return _morph(mask, cv2.MORPH_CLOSE, cv2.MORPH_ELLIPSE, size)


def close_octagon(mask: Mask, size: int) -> Mask:
    """As `close`, in a time that grows with the size and not with its square.

    An octagon is a square swept along the outline of a diamond.
    """
    if size < 7:
        return close(mask, size)
    radius = round(size / 4)
    diamond, side = _diamond(radius), size - 2 * radius
    grown = cv2.dilate(dilate(mask, side).view(np.uint8), diamond)
    return np.asarray(erode(cv2.erode(grown, diamond), side).view(np.bool_))


def box_around(mask: Mask, margin: int) -> Box | None:
    """The rows and columns that hold all of a mask and a margin; None if it is empty."""
    if not len(rows := np.flatnonzero(mask.any(axis=1))):
        return None
    columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=0))
    return _span(rows, margin), _span(columns, margin)


def occupied(mask: Mask) -> tuple[NDArray[np.intp], slice] | None:
    """The rows and the span of columns that hold a mask, with a margin of one; None if it is empty.

    Small things far apart in a large frame cost little when the rows between them are left out.
    """
    rows = np.flatnonzero(dilate(np.asarray(mask.any(axis=1, keepdims=True)), 3))
    return (rows, _span(np.flatnonzero(mask[rows].any(axis=0)), 1)) if len(rows) else None


def _span(places: NDArray[np.intp], margin: int) -> slice:
    return slice(max(int(places[0]) - margin, 0), int(places[-1]) + 1 + margin)


def regions(mask: Mask, connectivity: int = 8) -> tuple[int, NDArray[Any]]:
    """Number the connected regions of a mask from 1. The count includes 0, the rest."""
    # With 16-bit labels OpenCV stays on this thread; its own would only compete with ours.
    most = (mask.shape[0] + 1) // 2 * ((mask.shape[1] + 1) // 2) * (1 if connectivity == 8 else 2)
    kind = cv2.CV_16U if most < 2**16 - 1 else cv2.CV_32S
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity, ltype=kind)


@compiled
def look_up(table: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """``table[labels]``, without NumPy's copy of the labels in 64 bits."""
    flat, values = labels.ravel(), np.empty(labels.size, table.dtype)
    for i in range(len(flat)):
        values[i] = table[flat[i]]
    return values.reshape(labels.shape)


@cache
def _element(shape: int, size: int) -> NDArray[Any]:
    return cv2.getStructuringElement(shape, (size, size))


@cache
def _diamond(radius: int) -> NDArray[np.uint8]:
    offsets = np.abs(np.arange(-radius, radius + 1))
    return np.asarray(offsets[:, None] + offsets == radius, np.uint8)


def _morph(image: NDArray[Any], operation: int, shape: int, size: int) -> NDArray[Any]:
    values = image.view(np.uint8) if image.dtype == np.bool_ else image
    result = cv2.morphologyEx(values, operation, _element(shape, size))
    return result.view(image.dtype).reshape(image.shape)
