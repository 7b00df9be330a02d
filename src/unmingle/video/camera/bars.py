"""The black bars of a letterbox, which stay in place while the scene moves behind them."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.grid import Box, Grid

BLACK = 0.04  # Share of the samples' range, from its bottom, within which a bar stays.
DIMMED = 0.7  # Share of the brightness just inside it, below which an edge is a thin bar.
NARROWEST = 0.25  # Share of a side that must be left, or else the scene itself is dark.
RINGING = 2  # Pixels of the working grid beside a bar, which a codec mixes with it.


def picture_within_bars(samples: Sequence[NDArray[Any]], full: Grid) -> Box | None:
    """The rows and columns of a full-size frame that show the scene. None if all do."""
    brightest = reduce(np.maximum, samples).max(axis=2).astype(np.float64)
    darkest = float(min(sample.min() for sample in samples))
    lit = brightest > darkest + BLACK * (brightest.max() - darkest)
    some = samples[:: max(len(samples) // 4, 1)]
    rows, columns = (
        _side(lit.max(axis=axis) & ~_blanked(_profile(some, axis) - darkest), length)
        for axis, length in ((1, full.height), (0, full.width))
    )
    return None if (rows, columns) == np.s_[0 : full.height, 0 : full.width] else (rows, columns)


def _profile(samples: Sequence[NDArray[Any]], axis: int) -> NDArray[np.floating[Any]]:
    """The mean of each row, or for axis 0 of each column."""
    means = [cv2.reduce(x, axis, cv2.REDUCE_AVG, dtype=cv2.CV_32F) for x in samples]
    return np.asarray(np.mean(means, axis=0).reshape(samples[0].shape[1 - axis], -1).mean(axis=1))


def _blanked(lines: NDArray[np.floating[Any]]) -> NDArray[np.bool_]:
    """The outermost lines, if an analogue picture's blanking has partly darkened them."""
    found = np.zeros(len(lines), bool)
    if len(lines) > 4 * RINGING:
        found[[0, -1]] = lines[[0, -1]] < DIMMED * lines[[RINGING, -1 - RINGING]]
    return found


def _side(lit: NDArray[np.bool_], length: int) -> slice:
    bars = int(lit.argmax()), int(lit[::-1].argmax())
    before, after = (math.ceil((bar + RINGING) * length / len(lit)) if bar else 0 for bar in bars)
    is_wide = length - before - after > NARROWEST * length
    return slice(before, length - after) if is_wide else slice(0, length)


def with_bars(picture: NDArray[Any], box: Box | None, frame: NDArray[Any]) -> NDArray[Any]:
    """A picture in its `box` of a copy of a `frame`."""
    if box is None:
        return picture
    whole = frame.astype(picture.dtype)
    whole[box] = picture
    return whole
