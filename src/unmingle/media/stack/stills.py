"""A clip whose frames can each be loaded alone: an array, a folder or a stack."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media.channels import all_channels
from unmingle.media.clip import Clip, Colour, Image, Picture, spread, within
from unmingle.media.damage import with_losses
from unmingle.media.stack.calibration import Calibration


@dataclass(frozen=True, eq=False)
class Stills:
    """A `Clip` around a function that loads frames."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    times: NDArray[np.float64]
    load: Callable[[Sequence[int]], Iterator[Image | None]]
    """Yields the frames at some rising indices, with None for each that is damaged."""
    pixel_aspect: Fraction = Fraction(1)
    files: Sequence[str] = ()
    """Each frame's own file, if it has one."""
    colour: Colour = field(default_factory=Colour)
    calibration: Calibration = field(default_factory=Calibration)
    is_tiff: bool = False

    def read(self, frames: range) -> Iterator[Picture]:
        frames = within(frames, len(self.times))
        return with_losses(self.name, self.times, frames, self._pictures(frames), self.files)

    def sample(self, frames: range, count: int) -> Iterator[Picture]:
        return self._pictures(spread(within(frames, len(self.times)), count))

    def _pictures(self, indices: Sequence[int]) -> Iterator[Picture]:
        for index, image in zip(indices, self.load(indices), strict=False):
            if image is None:
                continue
            if image.dtype.kind == "f" and not np.isfinite(image).all():
                raise InputError(f"{self.name}: frame {index} holds NaN or infinity")
            yield Picture(index, float(self.times[index]), image)


def is_from_tiff(clip: Clip) -> bool:
    """Whether it is a TIFF stack or a folder of TIFF frames."""
    whole = all_channels(clip)
    return isinstance(whole, Stills) and whole.is_tiff


def calibration_of(clip: Clip) -> Calibration:
    """A video states its times and the shape of its pixels, though not their size."""
    whole = all_channels(clip)
    found = whole.calibration if isinstance(whole, Stills) else Calibration().at(clip.times)
    if found.pixel_aspect == clip.pixel_aspect:
        return found
    return replace(found, resolution=(1, float(clip.pixel_aspect)))
