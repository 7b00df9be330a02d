"""The backgrounds of consecutive frames, for a lossy video, at a fraction of their cost.

A background changes little from one frame to the next. So the last picture is kept, and a block of
it is drawn again only when it may be out by more than a level.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unmingle.media import Image
from unmingle.video.background import Background
from unmingle.video.background.background import to_image
from unmingle.video.background.model import BLOCK
from unmingle.video.filters import box_around, dilate
from unmingle.video.frame import Frame, Layer
from unmingle.video.grid import Box, Floats, Mask, scaled_box

TOLERANCE = 1.0  # Levels of 8 bits. H.264 would not code a change so small.
WHITE = 255  # The most that a gain multiplies.
FEWEST_PIXELS = 640 * 480  # A smaller frame is drawn whole more quickly than it is checked.
BAND = 8  # Rows of blocks that are drawn at a time, so that they stay in the cache.


class Redrawn:
    """Gives each 8-bit frame's background, to within `TOLERANCE`, in an array that it reuses."""

    def __init__(self) -> None:
        self._picture: _Picture | None = None

    def __call__(self, frame: Frame) -> Image:
        if frame.mask.size < FEWEST_PIXELS or not _is_plain(frame):
            return frame.background
        (layer,) = frame.layers
        if not (self._picture and self._picture.background is layer.background):
            self._picture = _Picture(layer.background)
        return frame.defects.restore(self._picture.update(layer))


def _is_plain(frame: Frame) -> bool:
    """Whether one model gives all of its background, with the blocks on whole pixels."""
    if (
        len(frame.layers) != 1
        or frame.absorbed is not None
        or frame.layers[0].transform is not None
    ):
        return False
    background = frame.layers[0].background
    grid, factor = background.grid, background.grids.factor
    is_multiple = frame.mask.shape == (factor * grid.height, factor * grid.width)
    return is_multiple and not (background.panorama or background.model.sources)


class _Picture:
    """One background, and the terms with which each of its blocks was last drawn."""

    def __init__(self, background: Background) -> None:
        self.background, self._image = background, np.empty(background.shape, background.dtype)
        step = background.model.levels.step
        plate, *variations = map(_block_maxima, background.model.images)
        self._reach = np.dstack(
            [np.full_like(plate, WHITE / step), *variations, np.ones_like(plate)]
        )
        self._reach *= step
        """The most that a unit of each coefficient adds to a pixel of each block."""
        self._coefficients = np.full_like(self._reach, np.nan)
        self._gains = np.zeros((27, *plate.shape), np.float32)

    def update(self, layer: Layer) -> Image:
        gains, changes = self._gains_around(layer.local), layer.coefficients - self._coefficients
        error = np.einsum("yxk,yxk->yx", np.abs(changes), self._reach)
        error += WHITE * np.abs(gains - self._gains).max(axis=0)
        for blocks in _bands(~(error <= TOLERANCE)):
            self._draw(layer, blocks)
            self._coefficients[blocks], self._gains[:, *blocks] = (
                layer.coefficients,
                gains[:, *blocks],
            )
        return self._image

    def _gains_around(self, local: Floats | None) -> Floats:
        """For each block, its local gains and its neighbours', which are interpolated into it."""
        _, rows, columns = self._gains.shape
        if local is None:
            return np.zeros_like(self._gains)
        padded = np.pad(local[:rows, :columns], [(1, 1), (1, 1), (0, 0)])
        return sliding_window_view(padded, (rows, columns), (0, 1)).reshape(self._gains.shape)

    def _draw(self, layer: Layer, blocks: Box) -> None:
        side = BLOCK * self.background.grids.factor
        rows, columns = (slice(max(x.start - 1, 0), x.stop + 1) for x in blocks)
        values = self.background.render_blocks(layer.coefficients, layer.local, (rows, columns))
        top, left = side * (blocks[0].start - rows.start), side * (blocks[1].start - columns.start)
        target = self._image[scaled_box(blocks, side)]
        inner = values[top:, left:][: target.shape[0], : target.shape[1]]
        target[:] = to_image([inner], [1], target.shape, target.dtype)


def _block_maxima(image: Floats) -> Floats:
    """Of its size, in each block and in the ring of pixels from which that is enlarged."""
    sizes = dilate(np.abs(image), 3)
    for axis in 0, 1:
        sizes = np.maximum.reduceat(sizes, range(0, sizes.shape[axis], BLOCK), axis)
    return np.asarray(sizes.max(axis=2))


def _bands(stale: Mask) -> Iterator[Box]:
    for top in range(0, len(stale), BAND):
        if box := box_around(stale[top : top + BAND], 0):
            yield slice(top + box[0].start, top + box[0].stop), box[1]
