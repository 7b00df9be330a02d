"""Samples that stand out from their neighbours, measured against the noise around them.

All is in the image's own units, so a lamp or a bright star elsewhere makes no difference.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.image.palette import Palette
from unmingle.image.samples import Floats, Mask, Samples, as_planes
from unmingle.image.tiles import Tile, Workers, tiles_of

RADIUS = 4  # Pixels around a peak in which the noise is measured.
MIN_SIGMA = 1.5  # Quanta. Below this the noise is rounding, or single photons, and is not normal.
MOSAIC = 4  # The least range of a mosaic's offsets, in median deviations from them.
MIN_SCORE = 4.5  # Standard deviations. Lower peaks are the noise's own.

_LIMIT = 1e36  # Differences of such values still fit in single precision.
MEDIAN_STEP, _DECILE_STEP = 0.954, 2.33  # The median and top decile of |a − b|, for normal a, b.
_DY, _DX = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
_DISTANCE = np.maximum(abs(_DY), abs(_DX))


@dataclass(frozen=True)
class Peaks:
    """Arrays with an entry for each peak. A pit is a peak of the negated image."""

    index: NDArray[np.intp]
    """Into the flattened samples."""
    sign: NDArray[Any]
    """1 for a peak, and −1 for a pit."""
    is_extreme: Mask
    """Whether it has the image's highest value, or for a pit its lowest."""
    background: NDArray[np.float64]
    """The median of the samples two pixels away."""
    score: Floats
    """The lead over all neighbours but one, in standard deviations of the local noise."""
    strict_score: Floats
    """The lead over all neighbours, in a scale that any detail nearby enlarges."""
    skirt: Floats
    """How far the adjacent samples rise with the peak, as a share of its height."""
    skirt_error: Floats
    """The standard error of that, which grows with the unevenness of the background."""

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: NDArray[Any] | slice) -> "Peaks":
        return Peaks(*(array[which] for array in vars(self).values()))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


def find_peaks(samples: Samples, palette: Palette, workers: Workers) -> Peaks:
    """All the peaks and pits of an image."""
    find, tiles = partial(_peaks_in, samples, palette), tiles_of(samples.values.shape)
    return Peaks.joined(list(workers.over_tiles("Measuring peaks", find, tiles)))


def _peaks_in(samples: Samples, palette: Palette, tile: Tile) -> Peaks:
    height, width, channels = samples.values.shape
    window = as_planes(samples.values[tile.window])
    origin, unit = 0.0, 1.0
    if window.dtype.itemsize > 2:  # Single precision may not hold such values as they are.
        origin, unit = float(np.median(window[:, ::16, ::16])), palette.quantum
        window = ((window.astype(np.float64) - origin) / unit).clip(-_LIMIT, _LIMIT)
    least = MIN_SIGMA * palette.quantum / unit
    mosaic = _mosaic(window)
    if mosaic.any():
        window = window - np.tile(mosaic, window.shape[1:])[: window.shape[1], : window.shape[2]]
    planes = np.pad(np.ascontiguousarray(window), [(0, 0), *[(RADIUS, RADIUS)] * 2], "reflect")
    rows, columns = (slice(side.start, side.stop + 2 * RADIUS) for side in tile.inner())
    planes = np.ascontiguousarray(planes[:, rows, columns], np.float32)

    lead, spread = np.zeros((2, *planes.shape), np.float32)
    _compare_with_neighbours(planes, lead, spread)
    core = np.s_[:, RADIUS:-RADIUS, RADIUS:-RADIUS]
    sample = spread[core][:, ::5, ::5].ravel()
    # The spread of normal noise is under 1.25 σ in a quarter of the places.
    quiet = max(least, np.partition(sample, len(sample) // 4)[len(sample) // 4] / 1.25)
    found = np.flatnonzero(np.abs(lead) > np.float32(0.7 * MIN_SCORE * quiet))
    channel, y, x = np.unravel_index(found, planes.shape)
    sign = np.sign(lead.ravel()[found])
    around = planes.ravel()[found[:, None, None] + _DY * planes.shape[2] + _DX]
    y, x = y - RADIUS + tile.core[0].start, x - RADIUS + tile.core[1].start
    on_border = np.isin(y, (0, height - 1)), np.isin(x, (0, width - 1))
    background, *measures = _measure(
        around * sign[:, None, None], least, *on_border, is_page=palette.is_page
    )
    background = (
        sign * background + mosaic[(y - tile.window[0].start) % 2, (x - tile.window[1].start) % 2]
    )
    index = (y * width + x) * channels + channel
    is_extreme = samples.values[y, x, channel] == np.where(
        sign > 0, samples.highest, samples.lowest
    )
    peaks = Peaks(index, sign, is_extreme, origin + np.float64(unit) * background, *measures)
    return peaks[peaks.score > MIN_SCORE]


def _mosaic(window: NDArray[Any]) -> Floats:
    """The 2 × 2 offsets that a colour filter array gives a raw frame, or zeros if it has none."""
    channels, height, width = window.shape
    if channels > 1 or min(height, width) < 2:
        return np.zeros((2, 2), np.float32)
    cells = sliding_window_view(window[0], (2, 2))[::8, ::8].reshape(-1, 2, 2).astype(np.float32)
    cells -= cells.mean(axis=(1, 2), keepdims=True)
    offsets = np.median(cells, axis=0)
    return np.asarray(offsets * (np.ptp(offsets) > MOSAIC * np.median(np.abs(cells - offsets))))


def _measure(
    around: Floats,
    least: float,
    in_end_row: Mask,
    in_end_column: Mask,
    *,
    is_page: bool,
) -> tuple[Floats, ...]:
    """The fields of `Peaks` from `background` on, for (peaks, side, side) neighbourhoods."""
    ring = np.sort(around[:, _DISTANCE == 2])
    background = (ring[:, 7] + ring[:, 8]) / 2
    around = around - background[:, None, None]
    unevenness = np.sort(np.abs(around[:, _DISTANCE == 2]))
    outside = (_DISTANCE[:, 1:] > 1) & (_DISTANCE[:, :-1] > 1)
    steps = np.hstack([np.diff(a)[:, outside] for a in (around, around.swapaxes(1, 2))])
    steps = np.sort(np.abs(steps))
    sigma = np.maximum(steps[:, steps.shape[1] // 2] / MEDIAN_STEP, least)
    # Of 16 normal values, the second largest in size is about 1.7 σ.
    detail = np.maximum(steps[:, -steps.shape[1] // 10] / _DECILE_STEP, unevenness[:, -2] / 1.7)
    if is_page:  # A dot with any ink near it may be punctuation.
        detail = np.maximum(detail, steps[:, -1] / 4)

    peak, neighbours = around[:, RADIUS, RADIUS], np.sort(around[:, _DISTANCE == 1])
    height = np.maximum(peak, sigma)
    across = (around[:, RADIUS, RADIUS - 1] + around[:, RADIUS, RADIUS + 1]) / 2
    down = (around[:, RADIUS - 1, RADIUS] + around[:, RADIUS + 1, RADIUS]) / 2
    # A point source raises both pairs. On the border, its centre may lie outside the image.
    lower = np.minimum(np.where(in_end_column, peak, across), np.where(in_end_row, peak, down))
    # The lower of two such means of normal noise is −0.4 σ on average, give or take 0.65 σ.
    skirt = (lower + 0.4 * sigma * (sigma > least)) / height
    error = 0.65 * np.maximum(sigma, unevenness[:, 11]) / height
    strict_score = (peak - neighbours[:, -1]) / np.maximum(sigma, detail)
    return background, (peak - neighbours[:, -2]) / sigma, strict_score, skirt, error


@compiled
def _compare_with_neighbours(planes: Floats, lead: Floats, spread: Floats) -> None:
    """Fill in the range of the middle six of each sample's neighbours, and its lead beyond them.

    The lead stays zero unless it exceeds that range. Leaving out one neighbour at each end lets
    two adjacent impulses be found.
    """
    channels, height, width = planes.shape
    for c in range(channels):
        for y in range(RADIUS, height - RADIUS):
            above, row, below = planes[c, y - 1], planes[c, y], planes[c, y + 1]
            leads, spreads = lead[c, y, RADIUS:], spread[c, y, RADIUS:]
            for k in range(width - 2 * RADIUS):
                x = k + RADIUS
                top = low = max(row[x - 1], row[x + 1])
                bottom = high = min(row[x - 1], row[x + 1])
                for dx in range(-1, 2):
                    greater = max(above[x + dx], below[x + dx])
                    lesser = min(above[x + dx], below[x + dx])
                    top, high = max(top, greater), max(min(top, greater), max(high, lesser))
                    bottom, low = min(bottom, lesser), min(max(bottom, lesser), min(low, greater))
                beyond = row[x] - min(max(row[x], low), high)
                spreads[k] = high - low
                leads[k] = beyond if abs(beyond) > high - low else 0
