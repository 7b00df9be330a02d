"""The pixel grids that the models work on, and the few image operations that they share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Box = tuple[slice, slice]

# Frames up to 960 × 540 are modelled whole. Larger ones are reduced by a whole factor, which
# bounds time and memory, and averages away noise that is finer than the objects in them.
WORKING_PIXELS = 960 * 540


@dataclass(frozen=True)
class Grid:
    """A raster onto which images are resampled. Arrays on it are (height, width, channels)."""

    height: int
    width: int

    @classmethod
    def working(cls, shape: tuple[int, ...], fineness: float = 1) -> Self:
        """The grid on which frames of this shape are compared with their background."""
        height, width = shape[:2]
        factor = math.ceil(math.sqrt(height * width / WORKING_PIXELS) / fineness)
        return cls(math.ceil(height / factor), math.ceil(width / factor))

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def size(self) -> float:
        """How many of its pixels make the side of one in a 320 × 240 frame."""
        return math.sqrt(self.pixels / (320 * 240))

    def thumbnail(self) -> Self:
        """A coarser grid, for deciding which regions of a frame show the background."""
        return self.scaled(math.sqrt(max(20_000 / self.pixels, 1 / 12)))

    def scaled(self, scale: float) -> Self:
        """A grid with `scale` times the sides, but never a larger one."""
        scale = min(scale, 1.0)
        return type(self)(math.ceil(self.height * scale), math.ceil(self.width * scale))

    def resample(self, image: Image) -> NDArray[Any]:
        """Average or interpolate `image` onto this grid, as uint8, uint16 or float32."""
        native = image.dtype in (np.uint8, np.uint16)
        image = np.ascontiguousarray(image, image.dtype if native else np.float32)
        if image.shape[:2] != (self.height, self.width):
            shrinks = image.shape[0] * image.shape[1] > self.pixels
            method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
            image = cv2.resize(image, (self.width, self.height), interpolation=method)
        return image.reshape(self.height, self.width, -1)

    def resample_mask(self, mask: Mask) -> Mask:
        if mask.shape == (self.height, self.width):
            return mask
        return self.resample(mask.view(np.uint8) * np.uint8(255))[..., 0] > 127

    def cells(self, other: "Grid") -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each row and each column of this grid, the one of `other` that its middle is in."""
        rows = (2 * np.arange(self.height) + 1) * other.height // (2 * self.height)
        columns = (2 * np.arange(self.width) + 1) * other.width // (2 * self.width)
        return rows, columns

    def pick(self, image: NDArray[Any]) -> NDArray[Any]:
        """Bring an image onto this grid by taking the nearest value."""
        rows, columns = self.cells(Grid(*image.shape[:2]))
        return image.take(columns, axis=1)[rows]


def blend(images: Sequence[NDArray[Any]], weights: Sequence[float]) -> NDArray[Any]:
    """One image as it is, or the weighted sum of two in their own dtype."""
    if len(images) == 1:
        return images[0]
    return cv2.addWeighted(images[0], weights[0], images[1], weights[1], 0).reshape(images[0].shape)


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


def edges(image: Floats) -> Floats:
    """The slope of an image at each pixel, in its own units per pixel."""
    across, down = (cv2.Sobel(image, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    return np.sqrt(brightness((across * across + down * down).reshape(image.shape)))


def blur(image: NDArray[Any], size: int) -> NDArray[Any]:
    """The mean over a square."""
    return cv2.blur(image, (size, size)).reshape(image.shape)


def dilate(image: NDArray[Any], size: int) -> NDArray[Any]:
    """The maximum over a square."""
    return _morph(image, cv2.MORPH_DILATE, cv2.MORPH_RECT, size)


def erode(image: NDArray[Any], size: int) -> NDArray[Any]:
    """The minimum over a square."""
    return _morph(image, cv2.MORPH_ERODE, cv2.MORPH_RECT, size)


def close(mask: Mask, size: int) -> Mask:
    """Fill the gaps and holes that a disc of this diameter does not fit into."""
    return _morph(mask, cv2.MORPH_CLOSE, cv2.MORPH_ELLIPSE, size)


def box_around(mask: Mask, margin: int) -> Box | None:
    """The rows and columns that hold all of a mask and a margin; None if it is empty."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows = slice(max(y - margin, 0), y + height + margin)
    return (rows, slice(max(x - margin, 0), x + width + margin)) if width else None


def regions(mask: Mask) -> tuple[int, NDArray[Any]]:
    """Number the connected regions of a mask from 1. The count includes 0, the rest."""
    # With 16-bit labels OpenCV stays on this thread; its own would only compete with ours.
    fits = (mask.shape[0] + 1) // 2 * ((mask.shape[1] + 1) // 2) < 2**16 - 1
    return cv2.connectedComponents(mask.view(np.uint8), ltype=cv2.CV_16U if fits else cv2.CV_32S)


def _morph(image: NDArray[Any], operation: int, shape: int, size: int) -> NDArray[Any]:
    values = image.view(np.uint8) if image.dtype == np.bool_ else image
    result = cv2.morphologyEx(values, operation, cv2.getStructuringElement(shape, (size, size)))
    return result.view(image.dtype).reshape(image.shape)
