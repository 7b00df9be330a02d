"""Turning stored pixels upright."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from unmingle.media.clip import Image


@dataclass(frozen=True)
class Orientation:
    """One of the eight ways to lay a picture down: a transpose, then flips."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    @classmethod
    def from_exif(cls, code: object) -> Self:
        """Read an EXIF or TIFF orientation; anything but 2 to 8 means upright."""
        return cls(code in (5, 6, 7, 8), code in (3, 4, 7, 8), code in (2, 3, 6, 7))

    @classmethod
    def from_display_matrix(cls, matrix: bytes) -> Self:
        """Read FFmpeg's matrix, which shows (x, y) at (ax + cy, bx + dy), to the nearest 90°."""
        (a, b, _), (c, d, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
        return cls(True, b < 0, c < 0) if abs(b) > abs(a) else cls(False, d < 0, a < 0)

    def upright(self, image: Image) -> Image:
        """The image as it should be seen, contiguous, and copied only if it has to be."""
        image = np.ascontiguousarray(image)
        if self == Orientation():
            return image
        # OpenCV moves pixels four times as fast as NumPy, and as bytes it takes any dtype.
        pixels: Image = image.view(np.uint8).reshape(*image.shape[:2], -1)
        if self.transpose:
            pixels = cv2.transpose(pixels)
        if self.flip_rows:
            pixels = cv2.flip(pixels, 0)
        if self.flip_columns:
            pixels = cv2.flip(pixels, 1)
        return pixels.view(image.dtype).reshape(pixels.shape[:2] + image.shape[2:])
