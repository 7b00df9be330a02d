"""The one interface behind video files, frame folders, TIFF stacks and arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError

MAX_FRAME_PIXELS = 8192 * 8192
"""Twice an 8K frame."""

DEFAULT_RATE = 25.0
"""Frames a second, when neither the source nor the user says."""

LONGEST_GAP = 7 * 86400.0
"""Seconds between two frames of a pipe. After more, its clock has been set."""

Image = NDArray[Any]
"""Upright pixels, (H, W) or (H, W, 3) in RGB order."""


@dataclass(frozen=True)
class Picture:
    """One frame of a clip."""

    index: int
    time: float
    """Seconds from the clip's first frame."""
    image: Image


@dataclass(frozen=True)
class Colour:
    """What RGB values mean, by the codes of ITU-T H.273. The defaults are those of BT.709."""

    primaries: int = 1
    transfer: int = 1
    matrix: int = 1
    """The one that the source was stored with. It matters only for writing YUV in the same way."""

    @property
    def is_wide(self) -> bool:
        """Whether it would look wrong if shown as sRGB, unlike BT.709 and BT.601."""
        return self.primaries not in (1, 5, 6, 7) or self.transfer not in (1, 6, 7, 13, 14, 15)


@runtime_checkable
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
    def colour(self) -> Colour:
        """The primaries and the transfer function, which reading leaves as they are."""

    @property
    def times(self) -> NDArray[np.float64]:
        """Each frame's time, rising. A frame that is lost keeps its number and its time."""

    def read(self, frames: range) -> Iterator[Picture]:
        """Yield those of these frames that are intact. At the end, any loss raises an error.

        It is a `TruncatedInputError`, and lists the lost frames.
        """

    def sample(self, frames: range, count: int) -> Iterator[Picture]:
        """Yield up to `count` frames spread over `frames`, in order, preferring cheap ones.

        The choice depends only on the clip and the arguments. Lost frames are left out quietly.
        """


@runtime_checkable
class Compressed(Protocol):
    """A clip in which most frames can be had only by decoding many others."""

    def fresh_frames(self, frames: range) -> list[int]:
        """Those of these frames that are coded afresh, as the first of a new view has to be."""


def check_size(name: str, height: int, width: int, limit: int = MAX_FRAME_PIXELS) -> None:
    """Refuse a picture by its stated size, before any memory is spent on it."""
    if height * width > limit:
        raise InputError(
            f"{name}: {width} × {height} pixels is over the limit of {limit // 10**6} megapixels"
        )


def check_length(name: str, count: int) -> None:
    """Refuse a clip in which nothing can move."""
    if count < 2:
        found = "only one frame" if count else "no frames"
        raise InputError(f"{name}: holds {found}, and a clip needs at least two")


def check_rate(rate: float | None) -> None:
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(f"rate: must be a positive number of frames a second, not {rate}")


def within(frames: range, count: int) -> range:
    """The part of `frames` that a clip of `count` frames has."""
    if frames.step != 1:
        raise ValueError(f"frames must be consecutive, not {frames}")
    return range(max(frames.start, 0), min(frames.stop, count))


def spread(frames: range, count: int) -> list[int]:
    """The middle frame of each of `count` equal parts of `frames`; all, if there are fewer."""
    count = min(count, len(frames))
    return [frames[(2 * part + 1) * len(frames) // (2 * count)] for part in range(count)]


def even_times(count: int, rate: float | None) -> NDArray[np.float64]:
    """The times of `count` frames at a steady rate."""
    return np.arange(count, dtype=np.float64) / (rate or DEFAULT_RATE)
