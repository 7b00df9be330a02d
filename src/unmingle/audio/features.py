"""What the first two networks are shown. Training and separation both call this."""

import numpy as np

from unmingle.audio.contour import Contour
from unmingle.audio.cues import FREQUENCIES, LOW_BINS, SPACING, Cues
from unmingle.audio.spectrogram import Real

FLOOR = 2e-3  # Of the mix's level, or −54 dB. Nothing fainter is told apart.
PER_OCTAVE = 48
AXIS = (31.25 * 2 ** (np.arange(7 * PER_OCTAVE) / PER_OCTAVE)).astype(np.float32)
"""Hz: a logarithmic axis, on which a harmonic is as far from its pitch at every pitch."""


_WIDTHS = np.maximum(AXIS * np.log(2) / PER_OCTAVE, SPACING)  # A step of the coarser axis.
_TO_AXIS = (1 - np.abs(FREQUENCIES[:LOW_BINS, None] - AXIS) / _WIDTHS).clip(0).astype(np.float32)
_TO_AXIS /= _TO_AXIS.sum(axis=0)

_CENTRES = 350 * np.geomspace(1 + 50 / 350, 1 + 7000 / 350, 20) - 350  # Hz, spaced as in hearing.
BANDS = np.array([np.interp(FREQUENCIES, _CENTRES, row) for row in np.eye(20)], np.float32)
"""(bands, `BINS`): overlapping triangles that sum to 1."""

QUIET = 0.15  # The share of a block's frames that are taken to show the music alone.


def pitch_features(low: Real) -> Real:
    """(3, frames, `AXIS`), from `Cues.low`."""
    return _decibels(low @ _TO_AXIS)


def support_features(cues: Cues, contour: Contour) -> Real:
    """(planes, frames, bands): the cues on the harmonics and between them, and the pitch itself.

    The factors only bring each plane to the order of 1.
    """
    sides = np.stack([contour.comb, (1 - contour.comb) ** 4])
    totals = sides @ BANDS.T
    mix = _decibels((sides * cues.mix) @ BANDS.T / (totals + 1e-3))
    low, bands = sides[..., :LOW_BINS], BANDS.T[:LOW_BINS]
    parts = [_decibels((low * part) @ bands / (totals + 1e-3)) for part in cues.low[1:]]
    above_quiet = mix[1] - np.quantile(mix[1], QUIET, axis=0)
    slope = np.gradient(12 * np.log2(contour.pitch))  # Semitones in a frame.
    columns = [np.log2(contour.pitch / 250), np.tanh(4 * slope), np.tanh(slope / 2)]
    columns += [0.4 * np.log(contour.probability + 0.003) + 1]
    planes = [mix[0], 3 * (mix[0] - mix[1]), *(2 * (part[0] - mix[0]) for part in parts)]
    planes += [*(2 * (part[1] - mix[1]) for part in parts), 2 * above_quiet]
    planes += [totals[0] / BANDS.sum(axis=1), 8 * np.gradient(mix[0], axis=0).clip(-0.25, 0.25)]
    return np.array(np.broadcast_arrays(*planes, *(each[:, None] for each in columns)), np.float32)


def _decibels(magnitude: Real) -> Real:
    """In units of 22 dB, and centred, so that they are of the order of 1."""
    return np.asarray(0.4 * np.log(magnitude + FLOOR) + 1, np.float32)
