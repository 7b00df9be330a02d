"""What a method of separating video has to provide."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from unmingle.video.grid import Floats
from unmingle.video.mask import Evidence, Verdict
from unmingle.video.model import Model


@dataclass(frozen=True)
class Estimate:
    """A method's account of one frame, on the working grid."""

    evidence: Evidence | Verdict
    background: Callable[[], Floats]
    """Computes the background, in pixel values."""
    gain: float
    """The frame's brightness against the plate."""


Explain = Callable[[NDArray[Any]], Sequence[Estimate]]
"""Accounts for a window of (T, H, W, channels) frames."""

Sample = Callable[[int], Iterator[NDArray[Any]]]
"""Gives up to this many steadied frames, spread over a stretch."""


class Method(Protocol):
    @property
    def context(self) -> int:
        """Frames on either side of a window that the method needs to see as well."""

    def window(self, pixels: int) -> int:
        """How many consecutive frames, of this many pixels, the method takes at a time."""

    def prepare(self, model: Model, sample: Sample) -> Explain:
        """Get ready for one stretch of video, given its planned background."""
