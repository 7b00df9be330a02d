"""The default method: find where the voice is, and let a low-rank model fill in the music under it.

The magnitudes are split into L + S twice. A short window follows the voice, and then a long one
resolves the notes of the music that lie close to its harmonics. Last, the split is reviewed.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_opening, gaussian_filter, maximum_filter1d

from unmingle.audio.cues import (
    LOW_BINS,
    find_cues,
    has_opposed_source,
    in_band,
    lengthened,
    shortened,
)
from unmingle.audio.nmf import accompaniment
from unmingle.audio.review import Draft, review
from unmingle.audio.spectrogram import TINY, Complex, Real, Spectrogram, logistic, power, rms
from unmingle.audio.support import find_support, phrases
from unmingle.audio.wiener import wiener

# Powers of the probability that a bin is music, on its weight in the NMF and on its magnitude.
EXCLUSION = 3  # It keeps the NMF off even the skirts of a harmonic.
DISCOUNT = 0.4  # It takes out what the voice is expected to add.
MARGIN = 0.1  # The share of L by which it may be wrong, so that S = 0 does not rule a voice out.
FLOOR = 1e-4  # Of the mix's level, and of a probability. It keeps logarithms finite.
EDGE = 16  # Bins at the top of the low band, which its cut has blurred.
SILENT, LOUD = 1e-4, 0.95  # A silence is 40 dB below this quantile of the frames' power.
VERGE = 8  # Frames that are kept at each end of a silence, so that the cut touches no sound.
PAUSE = 31  # Frames, or 0.5 s: the shortest cut. Pauses between words show that a voice is alone.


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
    # Every stage judges the music by its usual level and spectrum, which a silence would falsify.
    kept = _sounding(mix)
    sound = mix
    if not kept.all():
        sound = replace(mix, samples=mix.samples[np.repeat(kept, mix.hop)[: len(mix.samples)]])
    voice = review(make_draft(sound))
    # The bins above the band follow its top octave, and a silence follows the frame before it.
    mask = np.minimum(np.sqrt(power(voice)) / (sound.magnitude + TINY), 1)
    whole = mix.masked(mask[np.cumsum(kept) - 1])
    whole[:, kept, : voice.shape[2]] = voice
    return whole


def _sounding(mix: Spectrogram) -> NDArray[np.bool_]:
    """The frames that are not deep in a long silence."""
    level = np.sum(mix.magnitude[:, 2:] ** 2, axis=1)  # A constant offset fills two bins.
    near = maximum_filter1d(level >= SILENT * np.quantile(level, LOUD), 2 * VERGE + 1)
    kept = ~binary_opening(~near, np.ones(PAUSE))
    kept[0] = kept[-2:] = True  # The last two reach beyond the samples, so they cannot be cut.
    return np.asarray(kept)


def make_draft(mix: Spectrogram) -> Draft:
    """The split before its review."""
    long = lengthened(mix, mix.band)
    views = [find_cues(mix, long)]
    if has_opposed_source(mix):
        inverted = replace(mix, samples=mix.samples * np.array([1, -1], np.float32))
        views.append(find_cues(inverted, lengthened(inverted, inverted.band)))
    supports = (find_support(cues, closely=True) for cues in views)
    support = max(supports, key=lambda each: each.activity.clip(0).sum())
    if not (active := phrases(support.activity)[:, None]).any():
        return Draft(mix, support, np.zeros_like(mix.band))
    voice = _split(mix, in_band(support.odds, mix) + np.log(active + FLOOR), SHORT)
    refined = shortened(long, _split(long, _odds(lengthened(mix, voice), long), LONG))
    low = min(LOW_BINS - EDGE, voice.shape[2])
    voice[..., :low] = refined.values[..., :low]
    voice *= active
    return Draft(mix, support, voice)


def _split(mix: Spectrogram, odds: Real, settings: Pass) -> Complex:
    """The voice's part of the mix's band, given the log odds that it dominates each bin."""
    magnitude, free = mix.magnitude / rms(mix.magnitude), logistic(-odds)
    low_rank = accompaniment(
        magnitude * free**DISCOUNT, free**EXCLUSION, settings.rank, settings.steps
    )
    excess = np.maximum(magnitude - low_rank, 0)
    sparse = gaussian_filter(excess * np.sqrt(1 - free), settings.smoothing)
    contrast = np.log(sparse / (low_rank + FLOOR) + MARGIN)
    share = logistic(settings.prior * odds + settings.evidence * contrast + settings.bias)
    return wiener(mix.band, share, 1 - share) if len(mix.band) > 1 else mix.band * share


def _odds(voice: Spectrogram, mix: Spectrogram) -> Real:
    """The logarithm of the ratio of the voice's power to that of the rest."""
    rest = power(mix.band - voice.band)
    floor = (FLOOR * rms(mix.magnitude)) ** 2
    return np.asarray(np.log((voice.magnitude**2 + floor) / (rest + floor)))
