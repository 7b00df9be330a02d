"""The default method: find the sung melody, and let a low-rank model fill in the music under it."""

import numpy as np
from scipy.ndimage import gaussian_filter

from unmingle.audio.accompaniment import accompaniment
from unmingle.audio.pitch import PITCHED, harmonics
from unmingle.audio.pursuit import pursue
from unmingle.audio.space import wiener
from unmingle.audio.spectrogram import TINY, Complex, Real, Spectrogram, rms, share_of
from unmingle.audio.wavering import wavering

AVOIDANCE = 6  # Power that keeps the music's model off even the skirts of a harmonic.
SUSPICION = 0.8  # Weight that a bin loses for looking like voice away from the melody.
CUE_STEPS = 10  # Of the pursuit. A cue to the pitch need not be exact.
FLICKER = 0.7  # Frames over which the voice is smoothed, against musical noise.
FORMANT = (2.0, 12.0)  # Frames and bins, or 30 ms and 190 Hz, over which a vowel is smooth.
ENVELOPE = 0.4  # How far a harmonic's level is drawn towards that of its neighbours.
MARGIN = 1.15  # Gain on the voice, since the music's model takes up a little of it.


def melody(mix: Spectrogram) -> Complex:
    level = rms(mix.magnitude)
    magnitude = mix.magnitude / level
    low = np.s_[:, : np.searchsorted(mix.frequencies, PITCHED)]

    # A voice neither repeats nor holds still.
    unrepeated = pursue(magnitude[low], nonnegative=True, steps=CUE_STEPS)
    cue = np.sqrt(unrepeated * wavering(mix, PITCHED)[low] / level)
    sung = harmonics(cue, magnitude, mix.frequencies)

    weights = (1 - sung) ** AVOIDANCE
    weights[low] *= 1 - SUSPICION * np.minimum(cue / (magnitude[low] + TINY), 1)
    music = accompaniment(magnitude, weights)
    voice = MARGIN * _voice(np.maximum(magnitude - music, 0), np.sqrt(sung))

    result = mix.masked(share_of(voice**2, music**2))
    if len(result) > 1:
        result[..., : len(mix.frequencies)] = wiener(mix.band, voice**2, music**2)
    return result


def _voice(excess: Real, comb: Real) -> Real:
    """The voice's magnitude: what the music leaves on the harmonics, under a smooth envelope."""
    measured = gaussian_filter(excess * comb, (FLICKER, 0))
    envelope = gaussian_filter(measured, FORMANT) / (gaussian_filter(comb, FORMANT) + 1e-3)
    return np.asarray(measured ** (1 - ENVELOPE) * (envelope * comb) ** ENVELOPE)
