"""Part the objects that smoothing and closing have joined, though the floor shows between them.

A plain threshold parts them too, but it also breaks up whatever is partly camouflaged. The
difference is that fragments are ragged, and lie among traces of the rest of their object. So a gap
is opened only between pieces that are each whole.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.background.model import THRESHOLD
from unmingle.video.filters import dilate, erode, look_up, regions
from unmingle.video.grid import Bytes, Floats, Mask

# Lengths are in pixels of the working grid, since they allow for the blur of an edge.
FLOOR = 3 * THRESHOLD // 4  # The score up to which a pixel may be floor.
VALLEY = 7  # In a gap narrower than this, blur keeps the floor from showing,
DEPTH = 0.55  # but the contrast falls below this share of that on either side.
DILUTED = 0.85  # The same, where the gap is narrower than the pixels of a reduced frame.
DISTINCT, SMALLEST = 3 * THRESHOLD // 2, 12  # The mean score and the area that a piece needs.
BEYOND = 3  # How far outside a piece its surroundings are looked at.
CLEAR = 0.07  # A piece is whole if they have less than this share of its contrast,
RAGGED = 0.06  # or if less than this share of its outline faces itself.

Finer = Callable[[NDArray[np.intp], NDArray[np.intp]], Floats]
"""For some pixels, the share of their contrast that their faintest full-size pixel has."""


def part(mask: Mask, scores: Bytes, contrast: Bytes, reach: int, finer: Finer | None) -> Mask:
    """The mask without what joins two whole pieces that are less than `reach` apart."""
    scores, contrast = np.ascontiguousarray(scores), np.ascontiguousarray(contrast)
    flanks = erode(dilate(contrast, VALLEY), VALLEY)
    solid = mask & (scores > FLOOR) & (contrast >= cv2.convertScaleAbs(flanks, alpha=DEPTH))
    if finer and (dips := solid & (contrast < cv2.convertScaleAbs(flanks, alpha=DILUTED))).any():
        at = np.divmod(np.flatnonzero(dips), dips.shape[1])
        solid[at] = contrast[at] * finer(*at) >= DEPTH * flanks[at]
    count, labels = regions(solid)
    if count < 3:
        return mask
    rim = np.flatnonzero(solid & ~erode(solid, 3))
    whole = whole_pieces(labels, count, rim, scores, contrast, reach)
    if np.count_nonzero(whole) < 2:
        return mask
    # A pixel is between two pieces if the numbers near it differ. They start again after 254.
    numbers = look_up((whole * (np.cumsum(whole) % 254 + 1)).astype(np.uint8), labels)
    lowest = erode(numbers - np.uint8(1), reach)
    between = cv2.subtract(dilate(numbers, reach), lowest) > 1
    return np.asarray(mask & ~(between & (numbers == 0)))


@compiled
def whole_pieces(
    labels: NDArray[Any],
    count: int,
    rim: NDArray[np.intp],
    scores: Bytes,
    contrast: Bytes,
    reach: int,
) -> Mask:
    """Which pieces are whole and face another, by what lies straight out from their `rim`."""
    height, width = labels.shape
    area, score, inside = (
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
    )
    for y in range(height):
        for x in range(width):
            piece = labels[y, x]
            if piece:
                area[piece] += 1
                score[piece] += scores[y, x]
                inside[piece] += contrast[y, x]
    distinct = (area >= SMALLEST) & (score > DISTINCT * area)
    if distinct.sum() < 2:  # There is nothing to part.
        return np.zeros(count, np.bool_)

    outline, ragged, outside = np.zeros(count), np.zeros(count), np.zeros(count)
    faces = np.zeros(count, np.bool_)
    for at in rim:
        y, x = at // width, at % width
        piece = labels[y, x]
        if not distinct[piece]:
            continue
        for down, across in (-1, 0), (1, 0), (0, -1), (0, 1):
            step = met = seen = 0
            while step < max(reach, BEYOND) and not distinct[met]:
                step += 1
                row, column = y + step * down, x + step * across
                if 0 <= row < height and 0 <= column < width:
                    met = int(labels[row, column])
                    seen = int(contrast[row, column]) if step == BEYOND else seen
            if met == piece:
                ragged[piece] += step > 2  # A lone pixel that is missing is noise.
            elif distinct[met]:
                faces[piece] = True
            else:
                outline[piece] += 1
                outside[piece] += seen
    clear = outside * area < CLEAR * inside * outline
    return np.asarray(faces & (clear | (ragged < RAGGED * outline)))
