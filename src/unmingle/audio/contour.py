"""The pitch of the voice in every frame, and the comb of its harmonics."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from unmingle.audio.cues import FREQUENCIES, LOW_BINS, Cues
from unmingle.audio.pitch import COMPRESSION, salience_weights, viterbi
from unmingle.audio.spectrogram import TINY, Real

FINE = 4  # Pitches here for each of the network's quarter tones.
QUARTER_TONES = np.arange(98)
_PLACES = np.arange(QUARTER_TONES[-1] * FINE + 1) / FINE
PITCHES = (62.5 * 2 ** (_PLACES / 24)).astype(np.float32)
"""Hz: from the lowest speech to a soprano's high B."""

DOUBT = 0.01  # A floor on the network's probabilities, so that clear harmonics can overrule it.
SALIENCE_WEIGHT = 3.0  # Of a typical frame's salience, against the logarithm of a probability.
STEP_COST, JUMP_COST = 0.2, 12.0  # In the units of that logarithm; see `viterbi`.
WIDTH = 15.0  # Hz: the width that the window gives a steady harmonic.
JITTER = 0.004  # The share of its frequency by which a harmonic may be off.
SWEEP = 0.5  # Frames over which a harmonic that moves is smeared.
LEAP = 0.02  # The sudden change in the logarithm of the pitch that is no longer a glide.

_SALIENCE = salience_weights(FREQUENCIES[:LOW_BINS], PITCHES).T
_REFINE = (1 - np.abs(_PLACES - QUARTER_TONES[:, None])).clip(0).astype(np.float32)


@dataclass(frozen=True)
class Contour:
    pitch: Real
    """In the nominal hertz of the cues. A frame with no voice has one too."""
    probability: Real
    """What the network gives that pitch."""
    comb: Real
    """(frames, bins): 1 on a harmonic, and 0 between two."""


def follow(cues: Cues, probabilities: Real) -> Contour:
    """The best path through the network's `probabilities`, made exact by harmonic summation."""
    frames = np.arange(len(cues.mix))
    doubled = gaussian_filter1d(probabilities.repeat(2, axis=0), 0.7, axis=0)
    likely = doubled[frames.clip(max=len(doubled) - 1)] @ _REFINE
    salience = (cues.low[1] * cues.low[2]) ** (COMPRESSION / 2) @ _SALIENCE
    salience *= SALIENCE_WEIGHT / (salience.max(axis=1).mean().clip(0) + TINY)
    path = viterbi(np.log(likely + DOUBT) + salience, STEP_COST, JUMP_COST)
    return Contour(PITCHES[path], likely[frames, path], _comb(PITCHES[path]))


def _comb(pitch: Real) -> Real:
    """Gaussian teeth, which are wider where the pitch moves."""
    steps = np.abs(np.diff(np.log(pitch), prepend=np.log(pitch[0]), append=np.log(pitch[-1])))
    # A leap to another note is no glide, so it counts for little more than the step beside it.
    speed = np.minimum((steps[:-1] + steps[1:]) / 2, np.minimum(steps[:-1], steps[1:]) + LEAP)
    nearest = np.round(FREQUENCIES / pitch[:, None]).clip(1) * pitch[:, None]
    variance = WIDTH**2 + (JITTER**2 + (SWEEP * speed[:, None]) ** 2) * FREQUENCIES**2
    return np.asarray(np.exp(-((FREQUENCIES - nearest) ** 2 / (2 * variance)).clip(max=30)))
