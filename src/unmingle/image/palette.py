"""Which values a picture uses: a continuous range, steps of a quantum, or a few colours."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.image.samples import WHOLE, Floats, Indices, Mask, Samples

MAX_COLOURS, MAX_GREYS = 256, 32  # The most that a palette holds. More greys are continuous tone.
DARK_FRAME = 32  # Levels. Few values within so narrow a range are grain, and no palette.
FLAT_GRAPHIC = 0.9  # The least share of its samples that equal the next. A dither has fewer.
EXAMINED = 2**16  # Pixels, which are enough to count the common values.
GOLDEN_RATIO = (1 + 5**0.5) / 2  # Its multiples, modulo 1, spread most evenly.
MIN_STEPS = 0.005  # The share of the samples that must show a quantum. Impulses are fewer.
PAPER_SHARE = 0.6  # Of a page's samples, those that are paper and not ink or noise.
MIN_STROKES = 5e-4  # The least share of the samples that are in thin strokes, on a page.
STROKE_SHARE = 0.15  # The same, as a share of those that are near an edge.
STROKE = 3  # Pixels. Most of the ink on a page has paper so near on both sides.
PAPER_GRAIN = 12  # Levels by which scanned paper varies.
INK_CONTRAST = 64  # Levels from the paper at which a sample is ink.
FAR_LAGS = 3, 4, 5  # Pixels. At one of them, stripes or a mosaic differ as much as at one pixel.
MIN_BLUE = 100  # Levels². Dots on 4% of a page give such an excess, and sharpened grain gives less.


@dataclass(frozen=True)
class Palette:
    is_small: bool
    """Whether there are too few colours for any to be random values."""
    may_be_dithered: bool
    """Whether they are also far enough apart for a dither's dots to look like impulses."""
    quantum: float
    """The usual step from one value to the next, such as the counts for one photon."""
    paper: float
    """The median level."""
    contrast: float
    """The usual distance in levels from that to the samples that are far from it."""
    is_plain: bool
    """Whether most samples are near the median, as paper and the night sky are."""
    grain: int | None
    """In levels, if the picture is ink on paper: 0 for a screenshot, and more for a scan."""
    two_levels: bool
    """Whether every sample has the lowest value or the highest."""

    @property
    def is_page(self) -> bool:
        return self.grain is not None

    @property
    def is_rendered(self) -> bool:
        """Whether it is a page without grain, such as a screenshot."""
        return self.grain == 0

    @classmethod
    def of(cls, samples: Samples) -> Self:
        height, width, channels = samples.values.shape
        window = spread_pixels(height, width)
        pixels, levels = samples.values[window].astype(np.float64), samples.levels(window)
        is_small = _is_small(pixels, samples.values[window[0], window[1] - 1])
        green = channels // 2
        values, counts = np.unique(pixels[:, green], return_counts=True)
        quantum = _quantum(values, counts) or samples.count * samples.step
        paper = float(np.median(levels[:, green]))
        two_levels = len(values) <= 2 and bool(np.logical_or(*samples.extremes(WHOLE)).all())
        is_wide = np.ptp(np.percentile(levels, [5, 95])) > DARK_FRAME
        dithered = two_levels or bool(is_small and is_wide)
        distances = np.abs(levels[:, green] - paper)
        contrast = float(np.median(np.append(distances[distances > INK_CONTRAST], INK_CONTRAST)))
        is_plain = bool(np.mean(distances <= PAPER_GRAIN) > PAPER_SHARE)
        grain = _grain(samples, *window, is_plain=is_plain)
        return cls(is_small, dithered, quantum, paper, contrast, is_plain, grain, two_levels)


def has_blue_noise(samples: Samples) -> bool:
    """Whether adjacent samples differ more than distant ones, as only a dither's do.

    A picture differs more with distance, and impulses differ equally at all distances. Unlike a
    count of colours, this holds after a dither has been scanned or saved as a JPEG.
    """
    height, width, channels = samples.values.shape
    if min(height, width) <= max(FAR_LAGS):
        return False
    y, x = spread_pixels(height - max(FAR_LAGS), width - max(FAR_LAGS))
    own = samples.levels((y, x))

    def variogram(lag: int) -> Floats:
        down, across = (samples.levels(to) - own for to in ((y + lag, x), (y, x + lag)))
        return np.asarray((np.square(down) + np.square(across))[:, channels // 2] / 2)

    near = variogram(1)
    return all(
        excess.mean() > max(MIN_BLUE, 4 * excess.std() / np.sqrt(len(excess)))
        for excess in (near - variogram(lag) for lag in FAR_LAGS)
    )


def spread_pixels(height: int, width: int, most: int = EXAMINED) -> tuple[Indices, Indices]:
    """The rows and columns of the pixels to examine."""
    places = np.arange(min(height * width, most))
    if height * width > most:  # A regular grid could keep in step with a dither.
        places = (places * GOLDEN_RATIO % 1 * (height * width)).astype(np.intp)
    return np.divmod(places, width)


def _is_small(pixels: NDArray[np.float64], beside: NDArray[Any]) -> bool:
    """Whether (pixels, channels) values come from a palette, given the pixel beside each."""
    keys = sum(pixels[:, c] * np.sqrt(c + 1) for c in range(pixels.shape[1]))
    _, uses = np.unique(keys, return_counts=True)
    if len(uses) > (MAX_GREYS if (pixels == pixels[:, :1]).all() else MAX_COLOURS):
        return False
    # A flat graphic has so few colours that its random values fit in too, but those occur once.
    return bool(np.median(uses) > 1 or np.mean(pixels == beside) < FLAT_GRAPHIC)


def _quantum(values: NDArray[Any], counts: NDArray[np.intp]) -> float:
    """The median gap between successive values, weighted by the rarer of the two."""
    weights = np.minimum(counts[1:], counts[:-1])
    if weights.sum() <= max(MIN_STEPS * counts.sum(), 4):
        return 0
    return float(np.median(np.repeat(np.diff(values), weights)))


def _grain(samples: Samples, y: Indices, x: Indices, *, is_plain: bool) -> int | None:
    """None unless the picture is a page: even ground, on which most edges are of thin strokes."""
    height, width, channels = samples.values.shape

    def at(dy: int, dx: int) -> Floats:
        window = (y + dy).clip(0, height - 1), (x + dx).clip(0, width - 1)
        return samples.levels(window)[:, channels // 2]

    is_exact = np.mean(at(0, 0) == at(0, 1)) > PAPER_SHARE
    if not (is_exact or is_plain):
        return None
    strokes = edges = 0.0
    for dy, dx in (0, 1), (1, 0):
        # For each sample and the next along a stroke, whether either side of it is in contrast.
        first, second = (
            [
                np.abs(at(k * dx + side * dy, k * dy + side * dx) - at(k * dx, k * dy))
                > INK_CONTRAST
                for side in (STROKE, -STROKE)
            ]
            for k in (0, 1)
        )
        # An impulse is thin too, but it is followed by another only by chance.
        strokes += _beyond_chance(first[0] & first[1], second[0] & second[1])
        edges += _beyond_chance(first[0], second[0])
    if strokes < max(MIN_STROKES, STROKE_SHARE * edges):
        return None
    return 0 if is_exact else PAPER_GRAIN


def _beyond_chance(first: Mask, second: Mask) -> float:
    """The share of places at which both hold, less four standard errors over independence."""
    chance = first.mean() * second.mean()
    return float(np.mean(first & second) - chance - 4 * np.sqrt(chance / len(first)))
