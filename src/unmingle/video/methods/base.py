"""What a method of separating video has to provide."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from unmingle.media.files import FilePath
from unmingle.video.footage import Samples
from unmingle.video.records import Estimate, Window


@dataclass(frozen=True)
class MethodOptions:
    sensitivity: float = 1.0
    weights: FilePath | None = None
    device: str = "cpu"


class Method(ABC):
    """Fits a model to each shot, if it needs one, and splits each window with it."""

    fineness = 1.0
    """The sides of its working grid, against those of the usual one."""
    context = 0
    """Frames on either side of a window that it needs to see as well."""
    spans_gaps = False
    """Whether a window may have lost frames in it. Otherwise it is divided there."""
    fits_background = False
    """Whether its model is a `Background`, which can be saved and given back to it."""
    takes_motion = False
    """Whether its S is logits, to which those of the motion network are added under parallax."""

    def __init__(self, options: MethodOptions) -> None:
        self.options = options

    @abstractmethod
    def window(self, pixels: int, count: int) -> int:
        """How many frames of this many pixels it takes at a time, of `count` in all."""

    def fit(self, samples: Samples, pool: Executor) -> Any:
        """The model of a shot, from its aligned samples."""
        return None

    def prepare(self, model: Any) -> None:
        """Do now whatever the first call with this model would do besides."""
        return

    @abstractmethod
    def __call__(self, window: Window, model: Any) -> Estimate:
        """Split a window of the shot that has this model. Several threads call this at once."""
