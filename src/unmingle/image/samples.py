"""An image as the methods see it: colour samples on one scale, whatever the dtype."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Window = tuple[slice, slice]

WHOLE: Window = slice(None), slice(None)
TOP = 255
"""Methods work in levels from 0 to this. For an 8-bit image, a level is one count."""


@dataclass(frozen=True)
class Samples:
    """The grey or colour channels of an image, and the range that they take up."""

    values: NDArray[Any]
    """(H, W, 1) or (H, W, 3), in the image's own dtype."""
    lowest: float
    highest: float
    black: float
    """The value of level 0."""
    step: float
    """The difference in value of one level."""

    @classmethod
    def of(cls, image: NDArray[Any]) -> Self:
        """Check an image and drop its alpha. Unless it is 8-bit, its own range sets the scale."""
        if image.ndim not in (2, 3) or (image.ndim == 3 and image.shape[2] > 4):
            raise InputError(
                f"an image has shape (H, W) or (H, W, 1 to 4 channels), not {image.shape}"
            )
        if not image.size:
            raise InputError(f"the image is empty: its shape is {image.shape}")
        if image.dtype.kind not in "uif":
            raise InputError(f"an image holds integers or floats, not {image.dtype}")
        values = colour_channels(image)
        lowest, highest = float(values.min()), float(values.max())
        if not np.isfinite(highest - lowest):
            raise InputError("the image holds NaN or infinity; replace those values first")
        if image.dtype == np.uint8:
            return cls(values, lowest, highest, 0, 1)
        step = (highest - lowest) / TOP
        step = (step or 1) if _is_float(image) else max(step, 1)
        return cls(values, lowest, highest, lowest, step)

    @property
    def count(self) -> float:
        """The smallest difference that the dtype records, in levels. Floats count as 16 bits."""
        return 1 / 257 if _is_float(self.values) else 1 / self.step

    @property
    def is_deep(self) -> bool:
        """Whether the dtype records more than the levels do."""
        return self.count < 1

    @property
    def extreme_levels(self) -> tuple[float, float]:
        return (self.lowest - self.black) / self.step, (self.highest - self.black) / self.step

    def levels(self, window: Window | tuple[NDArray[Any], ...]) -> Floats:
        """With the channels last."""
        return self._to_levels(self.values[window])

    def planes(self, window: Window) -> Floats:
        """The levels as (channels, H, W), on which filters and vector instructions are fastest."""
        return self._to_levels(as_planes(self.values[window]))

    def extremes(self, window: Window) -> tuple[Mask, Mask]:
        """Where the planes have the image's lowest value, and its highest."""
        values = np.ascontiguousarray(as_planes(self.values[window]))
        return values == self.lowest, values == self.highest

    def _to_levels(self, values: NDArray[Any]) -> Floats:
        if (self.black, self.step) != (0, 1):
            values = (values - np.float64(self.black)) / self.step
        return np.array(values, np.float32, order="C")

    def from_levels(self, levels: Floats) -> NDArray[Any]:
        values = levels.astype(np.float64) * self.step + self.black
        values = values.clip(self.lowest, self.highest)
        return (values if _is_float(self.values) else np.rint(values)).astype(self.values.dtype)


def colour_channels(image: NDArray[Any]) -> NDArray[Any]:
    """A view of shape (H, W, 1) or (H, W, 3). The last of two or four channels is alpha."""
    if image.ndim == 2:
        return image[..., None]
    return image[..., : 3 if image.shape[2] >= 3 else 1]


def as_planes(array: NDArray[Any]) -> NDArray[Any]:
    """A view of an (H, W, channels) array as (channels, H, W)."""
    return array.transpose(2, 0, 1)


def pick(planes: NDArray[Any], pixels: Indices) -> NDArray[Any]:
    """From an array of shape (..., H, W), the pixels at some flat indices."""
    return planes.reshape(*planes.shape[:-2], -1).take(pixels, axis=-1)


def _is_float(array: NDArray[Any]) -> bool:
    return array.dtype.kind == "f"
