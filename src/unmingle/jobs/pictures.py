"""Images of any size, depth and pixel shape, made fit for a screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image

OUTLIERS = 0.01
"""The percentage of pixels at either end, such as dead and hot ones, that may be clipped."""


def fit(image: Image, longest: int, pixel_aspect: Fraction) -> Image:
    """Give `image` square pixels and no side over `longest`. Unless 8-bit, it becomes float32."""
    height, width = image.shape[0], image.shape[1] * float(pixel_aspect)
    scale = min(1, longest / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    if image.dtype != np.uint8:
        image = image.astype(np.float32)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Levels:
    """The values that are shown as black and as white."""

    black: float = 0
    white: float = 255

    @classmethod
    def spanning(cls, images: Sequence[Image]) -> "Levels":
        """8 bits are shown as they are. Other types are rarely filled, so the data decides."""
        if images[0].dtype == np.uint8:
            return cls()
        values = np.concatenate([image[np.isfinite(image)] for image in images])
        if not values.size:
            return cls()
        black, white = np.percentile(values, [OUTLIERS, 100 - OUTLIERS]).tolist()
        return cls(black, white if white > black else black + max(1, abs(black)))

    def show(self, image: Image) -> NDArray[np.uint8]:
        share = (image.astype(np.float32) - self.black) / (self.white - self.black)
        return np.asarray(np.rint(255 * np.nan_to_num(share).clip(0, 1)), np.uint8)
