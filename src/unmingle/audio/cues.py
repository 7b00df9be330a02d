"""What marks a voice out from its accompaniment: it does not repeat, and it does not hold a pitch.

The cues have the same bins at every sample rate. Their spacing is within a few percent of
`SPACING`, and whatever reads the cues counts in these nominal hertz.
"""

from dataclasses import dataclass, replace

import numpy as np

from unmingle.audio.inexact_alm import inexact_alm
from unmingle.audio.spectrogram import (
    LOW_CUT,
    WINDOW,
    Complex,
    Real,
    Spectrogram,
    fit,
    ratio_mask,
    rms,
)

SPACING = 1 / WINDOW  # Hz.
BINS, LOW_BINS = 513, 257  # Up to 8 kHz, and up to 4 kHz, where harmonics stop being distinct.
FREQUENCIES = np.arange(BINS, dtype=np.float32) * SPACING

PURSUIT_STEPS = 7  # Of robust PCA. A cue need not be exact.
LONG_WINDOW = 4  # Windows, or 256 ms.
TIME_MEDIAN = 7  # Long frames, or 0.45 s, over which an instrument stays in one bin.
FREQUENCY_MEDIAN = 9  # Long bins, or 35 Hz, over which a sung harmonic spreads.
OPPOSED = 4  # Times the power of the channels' sum, from which their difference dominates a bin.
MIN_OPPOSED = 0.05  # The share of the power in such bins. Wide reverberation gives less.


@dataclass(frozen=True)
class Cues:
    """Magnitudes, in units of the mix's root mean square."""

    mix: Real
    """(frames, `BINS`)."""
    low: Real
    """(3, frames, `LOW_BINS`): the mix, its sparse part, and its part that fluctuates."""

    def masked(self, mask: Real) -> "Cues":
        """Roughly the cues of the sound that a mask leaves, at no cost."""
        gain = mask / rms(mask * self.mix)
        return Cues(gain * self.mix, gain[:, :LOW_BINS] * self.low)


def find_cues(mix: Spectrogram, long: Spectrogram) -> Cues:
    """`long` is the mix as `lengthened` gives it."""
    level = rms(fit(mix.centred, BINS))
    magnitude = fit(mix.centred, BINS) / level
    low = magnitude[:, :LOW_BINS]
    sparse = inexact_alm(low, nonnegative=True, steps=PURSUIT_STEPS)
    fluctuating = fit(shortened(long, _without_sustained_notes(long)).centred, LOW_BINS) / level
    return Cues(magnitude, np.stack([low, sparse, fluctuating]))


def has_opposed_source(mix: Spectrogram) -> bool:
    """Whether a source is in opposite phase in two channels, where the cues would turn it down."""
    if len(mix.band) != 2:
        return False
    left, right = mix.band[:, ::4, round(LOW_CUT / SPACING) : LOW_BINS]
    mid, side = np.abs(left + right) ** 2, np.abs(left - right) ** 2
    return bool(np.sum(mid + side, where=side > OPPOSED * mid) > MIN_OPPOSED * np.sum(mid + side))


def in_band(array: Real, mix: Spectrogram) -> Real:
    """From `BINS` to the bins of the mix's band, which may be fewer or a few more."""
    return fit(array, len(mix.frequencies), "edge")


def lengthened(mix: Spectrogram, values: Complex) -> Spectrogram:
    """The `LOW_BINS` of `values`, which are in the frames of `mix`, under the long window."""
    low = mix.narrowed(fit(values, LOW_BINS))
    return replace(low, window=LONG_WINDOW * low.window)


def shortened(long: Spectrogram, values: Complex) -> Spectrogram:
    """The inverse of `lengthened`."""
    return Spectrogram(long.invert(values), long.rate, long.window / LONG_WINDOW)


def _without_sustained_notes(long: Spectrogram) -> Complex:
    """Harmonic-percussive separation by median filtering.

    Under a long window an instrument's note is a sharp line, while a voice fluctuates and spreads
    over neighbouring bins.
    """
    spread = running_median(long.centred, FREQUENCY_MEDIAN, axis=1)
    sustained = running_median(long.centred, TIME_MEDIAN, axis=0)
    return long.masked(ratio_mask(spread**2, sustained**2))


def running_median(array: Real, size: int, axis: int) -> Real:
    """SciPy's `median_filter` along one axis, by a sorting network, which is ten times as fast."""
    widths = [(size // 2, size // 2) if each == axis else (0, 0) for each in range(array.ndim)]
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(array, widths, "symmetric"), size, axis
    )
    rows = list(np.moveaxis(windows, -1, 0))
    for _ in range(size // 2 + 1):  # Each pass of a bubble sort takes out the largest that is left.
        largest, *rest = rows
        rows = []
        for row in rest:
            rows.append(np.minimum(largest, row))
            largest = np.maximum(largest, row)
    return np.asarray(largest)
