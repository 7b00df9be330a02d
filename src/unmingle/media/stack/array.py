"""An array as a clip."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from unmingle.errors import InputError
from unmingle.media.clip import Clip, Image, check_size, even_times
from unmingle.media.stack.stills import Stills

_NAME = "array"


def open_array(source: ArrayLike, rate: float | None) -> Clip:
    """Wrap an array (T, H, W) or (T, H, W, 3) without copying it."""
    if isinstance(source, np.ma.MaskedArray) and np.any(source.mask):
        raise InputError(f"{_NAME}: has masked values; fill them first")
    try:
        frames = np.asarray(source)
    except ValueError as error:
        raise InputError(f"{_NAME}: the frames differ in shape") from error
    if frames.dtype.kind not in "iuf":
        raise InputError(f"{_NAME}: must hold integers or floats, not {frames.dtype}")
    if frames.ndim < 3 or frames.shape[3:] not in {(), (3,)} or 0 in frames.shape[1:]:
        raise InputError(f"{_NAME}: must have shape (T, H, W) or (T, H, W, 3), not {frames.shape}")
    check_size(_NAME, *frames.shape[1:3])
    dtype = frames.dtype.newbyteorder("=")
    times = even_times(len(frames), rate)
    return Stills(_NAME, frames.shape[1:], dtype, times, partial(_load, frames))


def _load(frames: Image, indices: Iterable[int]) -> Iterator[Image]:
    # Copies give kernels one memory layout, and keep the caller's array out of their reach.
    for index in indices:
        yield frames[index].astype(frames.dtype.newbyteorder("="), order="C")
