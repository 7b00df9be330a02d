"""What a method of removing impulse noise has to provide."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from unmingle.image.noise_model import NoiseModel
from unmingle.image.samples import Mask, Samples
from unmingle.image.tiles import Workers


@dataclass(frozen=True)
class Task:
    """An image to restore, and the arrays that take the answer. Both have its samples' shape."""

    samples: Samples
    noise: NoiseModel
    workers: Workers
    device: str
    clean: NDArray[Any]
    """Starts as a copy of the samples."""
    corrupted: Mask
    """Starts false."""


class Method(Protocol):
    @property
    def max_pixels(self) -> float:
        """The largest image that the method finishes in reasonable time and memory."""

    def __call__(self, task: Task) -> None:
        """Fill in `task.clean` and `task.corrupted`."""
