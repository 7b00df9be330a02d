"""What a method of separating video has to provide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from unmingle.video.grid import Floats
from unmingle.video.mask import Evidence
from unmingle.video.model import Model


@dataclass(frozen=True)
class Estimate:
    """A method's account of one frame, on the working grid."""

    evidence: Evidence
    background: Callable[[], Floats]
    """Computes the background, in pixel values."""
    gain: float
    """The frame's brightness against the plate."""


class Method(Protocol):
    def window(self, pixels: int) -> int:
        """How many consecutive frames, of this many pixels, the method takes at a time."""

    def __call__(self, frames: NDArray[Any], model: Model) -> Sequence[Estimate]:
        """Explain (T, H, W, channels) frames, given their stretch's planned background."""
