"""The one interface behind video files, frame folders, TIFF stacks and arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
"""Upright pixels, (H, W) or (H, W, 3) in RGB order."""


@dataclass(frozen=True)
class Picture:
    """One frame of a clip."""

    index: int
    time: float
    """Seconds from the clip's first frame."""
    image: Image


class Clip(Protocol):
    """A recording that can be read many times, from any point and by several threads at once."""

    @property
    def name(self) -> str:
        """What to call the clip in a message."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of every image."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of every image."""

    @property
    def pixel_aspect(self) -> Fraction:
        """A pixel's width over its height."""

    @property
    def times(self) -> NDArray[np.float64]:
        """Each frame's time, known without decoding. A damaged file may deliver fewer frames."""

    def read(self, frames: range) -> Iterator[Picture]:
        """Yield these consecutive frames; at damage, raise `TruncatedInputError`."""

    def sample(self, frames: range, count: int) -> Iterator[Picture]:
        """Yield up to `count` frames spread over `frames`, in order, preferring cheap ones.

        The choice depends only on the clip and the arguments. Damage ends the sample quietly.
        """
