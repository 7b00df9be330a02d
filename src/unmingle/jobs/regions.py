"""The region to ignore, from boxes and from painted pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.jobs.options import Box
from unmingle.media import Clip, read_image
from unmingle.video.checks import ignored_pixels


def ignored_region(clip: Clip, regions: Sequence[Box | Path]) -> NDArray[np.bool_] | None:
    """The union of the regions, each checked against the clip's frames."""
    height, width = clip.shape[:2]
    union = ignored_pixels(clip, [region for region in regions if not isinstance(region, Path)])
    for picture in (region for region in regions if isinstance(region, Path)):
        white = white_part(picture)
        if white.shape != (height, width):
            raise InputError(
                f"{picture}: is {white.shape[1]} × {white.shape[0]} pixels,"
                f" but the frames of {clip.name} are {width} × {height}"
            )
        union = white if union is None else union | white
    return union


def white_part(picture: Path) -> NDArray[np.bool_]:
    """Where a picture has over half of its greatest brightness, which forgives JPEG's ripples."""
    brightness = np.atleast_3d(read_image(picture))[..., :3].max(axis=2)
    return np.asarray(brightness > brightness.max() / 2)
