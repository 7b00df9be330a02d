"""The black bars of a letterbox, which stay in place while the scene moves behind them."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.grid import Box, Grid

BLACK = 0.04  # Share of the samples' range, from its bottom, within which a bar stays.
NARROWEST = 0.25  # Share of a side that must be left, or else the scene itself is dark.
RINGING = 2  # Pixels of the working grid beside a bar, which a codec mixes with it.


def picture_within_bars(samples: Sequence[NDArray[Any]], full: Grid) -> Box | None:
    """The rows and columns of a full-size frame that show the scene. None if all do."""
    brightest = reduce(np.maximum, samples).max(axis=2).astype(np.float64)
    darkest = float(min(sample.min() for sample in samples))
    lit = brightest > darkest + BLACK * (brightest.max() - darkest)
    rows, columns = _side(lit.max(axis=1), full.height), _side(lit.max(axis=0), full.width)
    return None if (rows, columns) == np.s_[0 : full.height, 0 : full.width] else (rows, columns)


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
