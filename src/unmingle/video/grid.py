"""The pixel grids that the models work on."""

import math
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Box = tuple[slice, slice]

# Frames up to 960 × 540 are modelled whole. Larger ones are reduced by a whole factor, which
# bounds time and memory, and averages away noise that is finer than the objects in them.
WORKING_PIXELS = 960 * 540
# With a moving camera it is up to 640 × 480. A canvas costs several times as much as a frame, and
# its alignment is seldom as fine as the pixels of a larger one.
MOVING_FINENESS = 0.77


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

    @classmethod
    def of(cls, box: Box) -> Self:
        return cls(*(side.stop - side.start for side in box))

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def points(self) -> Floats:
        """(height, width, 2): each pixel's x and y."""
        return np.moveaxis(np.indices((self.height, self.width), np.float32)[::-1], 0, -1)

    @property
    def size(self) -> float:
        """How many of its pixels make the side of one in a 320 × 240 frame."""
        return math.sqrt(self.pixels / (320 * 240))

    def thumbnail(self, frame: "Grid") -> Self:
        """A coarser grid, for deciding which regions of such a `frame` show the background."""
        return self.scaled(math.sqrt(max(20_000 / frame.pixels, 1 / 12)))

    def at_most(self, pixels: int) -> Self:
        return self.scaled(math.sqrt(pixels / self.pixels))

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
        if (2 * len(mask), 2 * mask.shape[1]) == (self.height, self.width):
            # Interpolating gives the same, since the nearest pixel has 9/16 of the weight.
            doubled = mask.astype(np.uint16) * np.uint16(0x0101)
            return doubled.view(np.bool_).repeat(2, axis=0)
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


def scaled_box(box: Box, factor: int) -> Box:
    """The same box on a grid that is `factor` times as fine."""
    rows, columns = (slice(factor * side.start, factor * side.stop) for side in box)
    return rows, columns
