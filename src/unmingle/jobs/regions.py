"""The region to ignore, from boxes and from painted pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.jobs.options import Box
from unmingle.media import read_image


def ignored_region(regions: Sequence[Box | Path]) -> NDArray[np.bool_] | list[Box] | None:
    """Their union, in a form that `unmingle.separate_video` takes."""
    boxes = [region for region in regions if not isinstance(region, Path)]
    pictures = [region for region in regions if isinstance(region, Path)]
    if not pictures:
        return boxes or None
    union = white_part(pictures[0])
    for picture in pictures[1:]:
        white = white_part(picture)
        if white.shape != union.shape:
            raise InputError(f"{picture}: is not the same size as {pictures[0]}")
        union |= white
    for x, y, width, height in boxes:
        union[y : y + height, x : x + width] = True
    return union


def white_part(picture: Path) -> NDArray[np.bool_]:
    """Where a picture has over half of its greatest brightness, which forgives JPEG's ripples."""
    brightness = np.atleast_3d(read_image(picture))[..., :3].max(axis=2)
    return np.asarray(brightness > brightness.max() / 2)
