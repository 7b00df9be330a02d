"""The default method: find where the voice is, and let a low-rank model fill in the music under it.

The magnitudes are split into L + S twice. A short window follows the voice, and then a long one
resolves the notes of the music that lie close to its harmonics.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from unmingle.audio.cues import BINS, LOW_BINS, find_cues, lengthened, shortened
from unmingle.audio.nmf import accompaniment
from unmingle.audio.spectrogram import Complex, Real, Spectrogram, logistic, rms
from unmingle.audio.support import find_support
from unmingle.audio.wiener import wiener

# Powers of the probability that a bin is music, on its weight in the NMF and on its magnitude.
EXCLUSION = 3  # It keeps the NMF off even the skirts of a harmonic.
DISCOUNT = 0.4  # It takes out what the voice is expected to add.
MARGIN = 0.1  # The share of L by which it may be wrong, so that S = 0 does not rule a voice out.
FLOOR = 1e-4  # Of the mix's level, and of a probability. It keeps logarithms finite.
EDGE = 16  # Bins at the top of the low band, which its cut has blurred.
SECOND_LOOK = 4  # Times the power of the rest, or 6 dB, from which a voice dominates its block.


@dataclass(frozen=True)
class Pass:
    """The settings of one split."""

    rank: int
    """Basis spectra: enough for the notes, chords and drums of one block."""
    steps: int
    smoothing: tuple[float, float]
    """Frames and bins over which S is smoothed, against musical noise."""
    prior: float
    evidence: float
    """The weights of the log odds so far, and of log(S / L), in the new log odds."""
    bias: float


SHORT = Pass(rank=32, steps=32, smoothing=(1.5, 0.4), prior=0.45, evidence=0.7, bias=0)
LONG = Pass(rank=16, steps=30, smoothing=(0.6, 1.0), prior=0.35, evidence=0.8, bias=-0.3)


def melody(mix: Spectrogram) -> Complex:
    voice = _one_voice(mix)
    rest = mix.values - voice
    # Only one pitch is followed. If little is left, most of that may be a second singer, and to
    # leave them there would make the voice worse than the mix.
    if np.vdot(voice, voice).real > SECOND_LOOK * np.vdot(rest, rest).real:
        voice += _one_voice(Spectrogram(mix.invert(rest), mix.rate))
    return voice


def _one_voice(mix: Spectrogram) -> Complex:
    long = lengthened(mix, mix.values)
    support, activity = find_support(find_cues(mix, long))
    if not activity.any():
        return np.zeros_like(mix.values)
    bins = np.arange(len(mix.frequencies)).clip(max=BINS - 1)
    voice = _split(mix, support[:, bins] + np.log(activity + FLOOR)[:, None], SHORT)
    refined = shortened(long, _split(long, _odds(lengthened(mix, voice), long), LONG))
    low = min(LOW_BINS - EDGE, voice.shape[2])
    voice[..., :low] = refined.values[..., :low]
    voice *= activity[:, None]
    return voice


def _split(mix: Spectrogram, odds: Real, settings: Pass) -> Complex:
    """The voice's part of `mix`, given the log odds that it dominates each bin."""
    magnitude, free = mix.magnitude / rms(mix.magnitude), logistic(-odds)
    low_rank = accompaniment(
        magnitude * free**DISCOUNT, free**EXCLUSION, settings.rank, settings.steps
    )
    excess = np.maximum(magnitude - low_rank, 0)
    sparse = gaussian_filter(excess * np.sqrt(1 - free), settings.smoothing)
    contrast = np.log(sparse / (low_rank + FLOOR) + MARGIN)
    share = logistic(settings.prior * odds + settings.evidence * contrast + settings.bias)
    voice = mix.masked(share)
    if len(voice) > 1:
        voice[..., : len(mix.frequencies)] = wiener(mix.band, share, 1 - share)
    return voice


def _odds(voice: Spectrogram, mix: Spectrogram) -> Real:
    """The logarithm of the ratio of the voice's power to that of the rest."""
    rest = np.sum(np.abs(mix.band - voice.band) ** 2, axis=0)
    floor = (FLOOR * rms(mix.magnitude)) ** 2
    return np.asarray(np.log((voice.magnitude**2 + floor) / (rest + floor)))
