"""From a frame of any size, depth and colour to a small one for an ordinary screen."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import cv2
import numpy as np

from unmingle.jobs.report.page import Levels
from unmingle.media import Clip, Image
from unmingle.media.clip import Colour, Compressed
from unmingle.media.video.preview import LONGEST, Size
from unmingle.video.defects import find_defects
from unmingle.video.filters import halve
from unmingle.video.footage import DEFECT_SAMPLES

_BT2020, _PQ, _HLG = 9, 16, 18  # Codes of ITU-T H.273.

_TO_BT709 = np.array([[1.66, -0.588, -0.073], [-0.125, 1.133, -0.008], [-0.018, -0.101, 1.119]])
"""From the primaries of BT.2020, as ITU-R BT.2087 gives it."""

_WHITE, _PEAK = 203, 1000  # In cd/m²: paper under ITU-R BT.2408, and the brightest highlight.


@dataclass(frozen=True)
class Display:
    """How a recording's values are shown."""

    levels: Levels | None = None
    """None if the values fill their type, which is then uint8 or uint16."""
    colour: Colour = field(default_factory=Colour)

    @classmethod
    def fixed(cls, clip: Clip, *, piped: bool = False) -> Self | None:
        """For values that fill their type, as those of colour video do. Otherwise None."""
        is_filmed = (piped or isinstance(clip, Compressed)) and len(clip.shape) == 3
        fills = clip.dtype == np.uint8 or (clip.dtype == np.uint16 and is_filmed)
        return cls(None, clip.colour) if fills else None

    @classmethod
    def of(cls, clip: Clip, *, piped: bool = False) -> Self:
        """Unless it is `fixed`, the values are stretched as a few samples ask."""
        if fixed := cls.fixed(clip, piped=piped):
            return fixed

        def samples() -> Iterator[Image]:
            return (x.image for x in clip.sample(range(len(clip.times)), DEFECT_SAMPLES))

        defects, step = find_defects(samples()), -(-max(clip.shape[:2]) // LONGEST)
        images = [defects.fill(image)[::step, ::step].astype(np.float32) for image in samples()]
        return cls(Levels.spanning(images))

    def show(self, image: Image, size: Size | None = None) -> Image:
        """8-bit grey or RGB, from a frame or its thumbnail. By default it keeps its size."""
        size = size or (image.shape[1], image.shape[0])
        if self.levels is not None:
            return self.levels.show(_resize(image.astype(np.float32), size))
        image = _resize(image, size)
        if image.dtype != np.uint8:
            image = cv2.convertScaleAbs(image, alpha=1 / 257)
        if self.colour.transfer in (_PQ, _HLG):
            image = cv2.LUT(image, _tone_curve(self.colour.transfer))
        if self.colour.primaries == _BT2020 and image.ndim == 3:
            image = cv2.transform(image, _TO_BT709)  # Not in linear light, which is near enough.
        return image


def _resize(image: Image, size: Size) -> Image:
    """Averaging is fast only by a half, and interpolation is good enough for what is left."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = halve(image)
    if image.shape[1::-1] == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


@cache
def _tone_curve(transfer: int) -> Image:
    """From HDR codes to light (ITU-R BT.2100), and by Reinhard's curve to those of a screen."""
    code = np.linspace(0, 1, 256)
    if transfer == _PQ:
        root = code ** (1 / 78.84375)
        share = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        light = 10_000 * share ** (1 / 0.1593017578125)
    else:
        upper = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = _PEAK * np.where(code <= 0.5, code**2 / 3, upper) ** 1.2
    light, peak = light / _WHITE, _PEAK / _WHITE
    shown = light * (1 + light / peak**2) / (1 + light)
    return np.asarray(np.rint(255 * shown.clip(0, 1) ** (1 / 2.4)), np.uint8)
