"""Turning stored pixels upright."""

from dataclasses import dataclass
from typing import Self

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
        if self.transpose:
            image = image.swapaxes(0, 1)
        rows, columns = -1 if self.flip_rows else 1, -1 if self.flip_columns else 1
        return np.ascontiguousarray(image[::rows, ::columns])
