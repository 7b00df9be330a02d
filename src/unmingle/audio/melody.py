"""The default method: find the sung melody, and let a low-rank model fill in the music under it."""

import numpy as np
from scipy.ndimage import gaussian_filter, median_filter

from unmingle.audio.inexact_alm import inexact_alm
from unmingle.audio.nmf import accompaniment
from unmingle.audio.pitch import MAX_HARMONIC, harmonic_mask
from unmingle.audio.spectrogram import TINY, Complex, Real, Spectrogram, ratio_mask, rms
from unmingle.audio.wiener import wiener

HARMONIC_EXCLUSION = 6  # A power that keeps the NMF off even the skirts of a harmonic.
CUE_EXCLUSION = 0.8  # The weight that a bin away from the melody loses for looking like voice.
CUE_STEPS = 10  # Steps of robust PCA. A cue to the pitch need not be exact.
TIME_SMOOTHING = 0.7  # Frames over which the voice is smoothed, against musical noise.
FORMANT = (2.0, 12.0)  # Frames and bins, or 30 ms and 190 Hz, over which a vowel is smooth.
ENVELOPE_WEIGHT = 0.4  # How far a harmonic's level is drawn towards that of its neighbours.
VOICE_GAIN = 1.15  # Gain on the voice, since the music's model takes up a little of it.

LONG_WINDOW = 0.256  # Seconds.
TIME_MEDIAN = 7  # Long frames, or 0.45 s, over which an instrument stays in one bin.
FREQUENCY_MEDIAN = 9  # Long bins, or 35 Hz, over which a sung harmonic spreads.


def melody(mix: Spectrogram) -> Complex:
    level = rms(mix.magnitude)
    magnitude = mix.magnitude / level
    low = np.s_[:, : np.searchsorted(mix.frequencies, MAX_HARMONIC)]

    # A voice does not repeat, so it is in S, and it does not hold its pitch.
    sparse = inexact_alm(magnitude[low], nonnegative=True, steps=CUE_STEPS)
    cue = np.sqrt(sparse * _without_sustained_notes(mix, MAX_HARMONIC)[low] / level)
    sung = harmonic_mask(cue, magnitude, mix.frequencies)

    weights = (1 - sung) ** HARMONIC_EXCLUSION
    weights[low] *= 1 - CUE_EXCLUSION * np.minimum(cue / (magnitude[low] + TINY), 1)
    music = accompaniment(magnitude, weights)
    voice = VOICE_GAIN * _voice(np.maximum(magnitude - music, 0), np.sqrt(sung))

    result = mix.masked(ratio_mask(voice**2, music**2))
    if len(result) > 1:
        result[..., : len(mix.frequencies)] = wiener(mix.band, voice**2, music**2)
    return result


def _voice(excess: Real, comb: Real) -> Real:
    """The voice's magnitude: what the music leaves on the harmonics, under a smooth envelope."""
    measured = gaussian_filter(excess * comb, (TIME_SMOOTHING, 0))
    envelope = gaussian_filter(measured, FORMANT) / (gaussian_filter(comb, FORMANT) + 1e-3)
    return np.asarray(measured ** (1 - ENVELOPE_WEIGHT) * (envelope * comb) ** ENVELOPE_WEIGHT)


def _without_sustained_notes(mix: Spectrogram, top: float) -> Real:
    """``mix.magnitude`` below `top` Hz, less the notes that hold their pitch.

    This is harmonic-percussive separation by median filtering, with a long window. An instrument's
    note is a sharp line in it, while a voice fluctuates and spreads over neighbouring bins.
    """
    long = Spectrogram(mix.samples, mix.rate, LONG_WINDOW)
    count = np.searchsorted(long.frequencies, top)
    magnitude = long.magnitude[:, :count]
    share = np.zeros_like(long.magnitude)
    spread = median_filter(magnitude, (1, FREQUENCY_MEDIAN))
    sustained = median_filter(magnitude, (TIME_MEDIAN, 1))
    share[:, :count] = ratio_mask(spread**2, sustained**2)
    return Spectrogram(long.invert(long.masked(share)), mix.rate).magnitude
