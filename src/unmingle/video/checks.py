"""Checks of what the caller asks for."""

import math

import numpy as np

from unmingle.errors import InputError
from unmingle.media import Clip
from unmingle.media.files import FilePath
from unmingle.video.background import Background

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
