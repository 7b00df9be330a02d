"""One separated frame, as users see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image
from unmingle.video.grid import Floats, Mask
from unmingle.video.matte import coverage, cut_out
from unmingle.video.objects import Object, find_objects


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame and its parts. All but the mask are computed when first asked for."""

    index: int
    """The frame's number in the source, from 0."""
    time: float
    """Seconds from the source's first frame."""
    image: Image = field(repr=False)
    """(H, W) or (H, W, 3) in RGB order."""
    mask: Mask = field(repr=False)
    """(H, W), true on the foreground."""
    cut: bool
    """Whether a new view, with a background of its own, begins with this frame."""
    _background: Callable[[], Image] = field(repr=False)

    @property
    def background(self) -> Image:
        """The empty scene in this frame's light, in the image's dtype."""
        return self._background()

    @property
    def foreground(self) -> Image:
        """The image cut out on black."""
        foreground = np.zeros(self.image.shape, self.image.dtype)
        pixels = np.flatnonzero(self.mask)
        rows, columns = np.divmod(pixels, self.mask.shape[1])
        foreground[rows, columns] = self.image[rows, columns]
        return foreground

    @cached_property
    def alpha(self) -> Floats:
        """(H, W) from 0 to 1: the mask with soft edges."""
        return coverage(self.image, self.background, self.mask)

    @property
    def cutout(self) -> Image:
        """(H, W, 4): the foreground with transparency, as straight RGBA in the image's dtype."""
        return cut_out(self.image, self.background, self.alpha)

    @property
    def objects(self) -> list[Object]:
        """The mask's connected regions, the largest first."""
        return find_objects(self.mask)

    @property
    def residual(self) -> NDArray[Any]:
        """``image - background``, in a signed dtype that holds it."""
        signed = np.promote_types(self.image.dtype, np.int8)
        return np.subtract(self.image, self.background, dtype=signed)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle holds the background itself, not the model and the open clip behind it.
        background = partial(np.asarray, self.background)
        return type(self), (self.index, self.time, self.image, self.mask, self.cut, background)
