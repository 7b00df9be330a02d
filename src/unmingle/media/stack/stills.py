"""A clip whose frames can each be loaded alone: an array, a folder or a stack."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError, TruncatedInputError
from unmingle.media.clip import Image, Picture, broken_off, spread, within

DEFAULT_RATE = 25.0
"""Frames a second, when neither the source nor the user says."""


@dataclass(frozen=True, eq=False)
class Stills:
    """A `Clip` around `load`, which yields the frames at some indices and stops at damage."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    times: NDArray[np.float64]
    load: Callable[[Iterable[int]], Iterator[Image]]
    pixel_aspect: Fraction = Fraction(1)

    def read(self, frames: range) -> Iterator[Picture]:
        return self._pictures(list(within(frames, len(self.times))))

    def sample(self, frames: range, count: int) -> Iterator[Picture]:
        with suppress(TruncatedInputError):
            yield from self._pictures(spread(within(frames, len(self.times)), count))

    def _pictures(self, indices: list[int]) -> Iterator[Picture]:
        images = self.load(indices)
        for index in indices:
            image = next(images, None)
            if image is None:
                raise broken_off(self.name, index)
            if image.dtype.kind == "f" and not np.isfinite(image).all():
                raise InputError(f"{self.name}: frame {index} holds NaN or infinity")
            yield Picture(index, float(self.times[index]), image)


def even_times(count: int, rate: float | None) -> NDArray[np.float64]:
    """The times of `count` frames at a steady rate."""
    return np.arange(count, dtype=np.float64) / (rate or DEFAULT_RATE)
