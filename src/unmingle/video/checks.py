"""Checks of what the caller asks for."""

import math
from typing import cast, get_args

import numpy as np

from unmingle.errors import InputError
from unmingle.media import Clip
from unmingle.video.survey import Camera

# Scores are kept in a byte, which resolves thresholds within these factors of the default.
SENSITIVITIES = (0.25, 4.0)
FINENESS = {"normal": 1, "best": 2}  # Times the sides of a method's working grid.
TIME_TOLERANCE = 1e-6  # Seconds. A frame at 0.3 s may be stored as 0.29999999.


def check_numbers(
    sensitivity: float, min_area: float, threads: int | None, absorb_after: float | None = None
) -> None:
    if absorb_after is not None and not 0 < absorb_after < math.inf:
        raise InputError(f"the time to join the background must be above 0, not {absorb_after}")
    lowest, highest = SENSITIVITIES
    if not lowest <= sensitivity <= highest:
        raise InputError(f"sensitivity must be from {lowest:g} to {highest:g}, not {sensitivity}")
    if not 0 <= min_area < math.inf:
        raise InputError(f"the smallest area must be 0 or more pixels, not {min_area}")
    if threads is not None and threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")


def fineness_of(quality: str) -> int:
    if quality not in FINENESS:
        raise InputError(f"quality must be {' or '.join(FINENESS)}, not {quality!r}")
    return FINENESS[quality]


def checked_camera(camera: str) -> Camera:
    if camera not in (kinds := get_args(Camera)):
        raise InputError(f"camera must be one of {', '.join(kinds)}, not {camera!r}")
    return cast(Camera, camera)


def check_times(start: float | None, end: float | None) -> None:
    for name, seconds in (("start", start), ("end", end)):
        if seconds is not None and not seconds >= 0:
            raise InputError(f"{name} must be 0 or more seconds, not {seconds}")


def frames_between(clip: Clip, start: float | None, end: float | None) -> range:
    """The frames with ``start <= time < end``."""
    check_times(start, end)
    times = clip.times + TIME_TOLERANCE
    first = 0 if start is None else int(np.searchsorted(times, start))
    stop = len(times) if end is None else int(np.searchsorted(times, end))
    if stop - first < 2:
        raise InputError(
            f"{clip.name}: the time range holds fewer than two frames;"
            f" the last frame is at {clip.times[-1]:.2f} s"
        )
    return range(first, stop)
