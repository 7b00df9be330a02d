"""The report on a picture: before and after, whole and enlarged."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np

from unmingle.image import Denoised, colour_channels
from unmingle.jobs.record import RunRecord
from unmingle.jobs.report.page import Levels, jpeg_url, png_url, thumbnail, write_page
from unmingle.media import Image

OVERVIEW = 1200  # Pixels along the longer side, at most.
CROP = 64  # Pixels along a crop, few enough that each can be seen.
CROPS = 3
CANDIDATES = 64  # The most corrupted places, among which the most detailed are shown.


@dataclass(frozen=True)
class Crop:
    left: int
    top: int
    corrupted: int
    panels: dict[str, str]


def write_image_report(path: Path, record: RunRecord, result: Denoised) -> None:
    before, after = colour_channels(result.image), colour_channels(result.clean)
    unchanged = not result.share and np.array_equal(before, after)
    shown = {"Unchanged": after} if unchanged else {"Before": before, "After": after}
    small = {name: thumbnail(image, OVERVIEW, Fraction(1)) for name, image in shown.items()}
    levels = Levels.spanning(list(small.values())[-1:])
    corrupted = result.mask
    crops = []
    for top, left in _places(after, corrupted):
        window = np.s_[top : top + CROP, left : left + CROP]
        panels = {
            "Before": levels.show(before[window]),
            "After": levels.show(after[window]),
            "Taken for noise": corrupted[window],
        }
        urls = {name: png_url(panel) for name, panel in panels.items()}
        crops.append(Crop(left, top, int(corrupted[window].sum()), urls))
    whole = {name: jpeg_url(levels.show(image)) for name, image in small.items()}
    stretched = None if levels == Levels() else levels
    write_page(path, record, whole=whole, crops=crops, side=CROP, levels=stretched)


def _places(clean: Image, corrupted: Image) -> Iterator[tuple[int, int]]:
    """The corners of the crops that test the result hardest: much noise, on much detail."""
    starts = (
        [min(start, max(side - CROP, 0)) for start in range(0, max(side - CROP // 2, 1), CROP)]
        for side in corrupted.shape
    )
    corners = [(top, left) for top, left in product(*starts)]

    def crop(image: Image, corner: tuple[int, int]) -> Image:
        return image[corner[0] :, corner[1] :][:CROP, :CROP]

    noise = {corner: np.count_nonzero(crop(corrupted, corner)) for corner in corners}
    noisiest = sorted(corners, key=lambda corner: -noise[corner])[:CANDIDATES]
    noisiest.sort(key=lambda corner: -noise[corner] * crop(clean, corner).std(dtype=np.float64))
    return (corner for corner in noisiest[:CROPS] if noise[corner])
