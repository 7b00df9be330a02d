"""A sign of a voice that needs no pitch: instruments hold a note still, and a singer cannot."""

import numpy as np
from scipy.ndimage import median_filter

from unmingle.audio.spectrogram import Real, Spectrogram, share_of

LONG_WINDOW = 0.256  # Seconds: a held note is a sharp line in it, and a sung one a smear.
HELD = 7  # Long frames, or 0.45 s, over which an instrument stays in one bin.
SMEAR = 9  # Long bins, or 35 Hz, over which a sung harmonic spreads.


def wavering(mix: Spectrogram, top: float) -> Real:
    """``mix.magnitude`` without the notes that hold their pitch, and without all above `top` Hz."""
    long = Spectrogram(mix.samples, mix.rate, LONG_WINDOW)
    count = np.searchsorted(long.frequencies, top)
    magnitude = long.magnitude[:, :count]
    share = np.zeros_like(long.magnitude)
    share[:, :count] = share_of(
        median_filter(magnitude, (1, SMEAR)) ** 2, median_filter(magnitude, (HELD, 1)) ** 2
    )
    return Spectrogram(long.invert(long.masked(share)), mix.rate).magnitude
