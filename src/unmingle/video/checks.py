"""Checks of what the caller asks for."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media import Clip
from unmingle.media.files import FilePath
from unmingle.video.background import Background
from unmingle.video.grid import Mask

Region = NDArray[Any] | Sequence[Sequence[int]]

# Scores are kept in a byte, which resolves thresholds within these factors of the default.
SENSITIVITIES = (0.25, 4.0)


def check_numbers(sensitivity: float, min_area: float, threads: int | None) -> None:
    lowest, highest = SENSITIVITIES
    if not lowest <= sensitivity <= highest:
        raise InputError(f"sensitivity must be from {lowest:g} to {highest:g}, not {sensitivity}")
    if not 0 <= min_area < math.inf:
        raise InputError(f"the smallest area must be 0 or more pixels, not {min_area}")
    if threads is not None and threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")


def open_background(background: Background | FilePath | None) -> Background | None:
    if background is None or isinstance(background, Background):
        return background
    return Background.load(background)


def frames_between(clip: Clip, start: float | None, end: float | None) -> range:
    """The frames with ``start <= time < end``."""
    for name, seconds in (("start", start), ("end", end)):
        if seconds is not None and not seconds >= 0:
            raise InputError(f"{name} must be 0 or more seconds, not {seconds}")
    times = clip.times + 1e-6  # A frame at 0.3 s may be stored as 0.29999999.
    first = 0 if start is None else int(np.searchsorted(times, start))
    stop = len(times) if end is None else int(np.searchsorted(times, end))
    if stop - first < 2:
        raise InputError(
            f"{clip.name}: the time range holds fewer than two frames;"
            f" the last frame is at {clip.times[-1]:.2f} s"
        )
    return range(first, stop)


def ignored_pixels(clip: Clip, ignore: Region | None) -> Mask | None:
    """A mask from a mask, or from boxes given as (x, y, width, height)."""
    if ignore is None:
        return None
    height, width = clip.shape[:2]
    try:
        region = np.atleast_1d(ignore)
    except ValueError as error:
        raise InputError("each box to ignore must be four numbers: x, y, width, height") from error
    if len(region) == 0:
        return None
    if region.shape == (height, width):
        return region.astype(bool)
    if region.shape[-1] != 4 or region.ndim > 2 or region.dtype.kind not in "iu":
        raise InputError(
            f"{clip.name}: the region to ignore must be a mask of shape {(height, width)}"
            f" or whole-number boxes (x, y, width, height), not an array of shape {region.shape}"
        )
    mask = np.zeros((height, width), bool)
    for x, y, w, h in region.reshape(-1, 4).tolist():
        box = mask[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)]
        if box.size == 0:
            raise InputError(
                f"{clip.name}: the box {x},{y},{w},{h} covers nothing of a {width} × {height} frame"
            )
        box[...] = True
    return mask
