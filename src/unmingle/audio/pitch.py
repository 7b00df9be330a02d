"""Follow the pitch of a voice, tell when it sings, and mark its harmonics."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from unmingle.audio.method import BASS
from unmingle.audio.spectrogram import TINY, Real
from unmingle.cpu import compiled

PITCHES = (80 * 2 ** (np.arange(225) / 60)).astype(np.float32)
"""Hz: from a bass's low E to a soprano's high C, in fifths of a semitone."""

PITCHED = 4000.0  # Hz. Harmonics above this add nothing to the evidence for a pitch.
COMPRESSION = 0.6  # Power of the magnitudes, so that many harmonics outvote one loud partial.
DECAY = 0.86  # The weight of each harmonic against the last, which settles the octave.
BETWEEN = 0.3  # How much the energy between harmonics counts against a pitch.
VOTE_WIDTH = 12.0  # Hz: half of what the window makes of a steady partial.
MARK_WIDTH = 16.0  # Hz: wide enough to cover that partial's skirts.
SPREAD = 0.005  # Share of its frequency by which a harmonic moves within one frame.
BREATH = 0.25  # The mark between harmonics, from `PITCHED` up, where a voice is partly noise.

GLIDE = 0.1  # The cost of moving by one of `PITCHES`, in units of a typical frame's salience.
LEAP = 6.0  # The cost of any move at most: a new note has to last about 0.1 s to repay it.
REGISTER = 35  # Of `PITCHES`, or a fifth: the span in which a singer spends most of a few bars.
STRAY = 0.2  # The weight of a pitch far from there. It leaves room for a second singer.

SYLLABLE, PHRASE = 9, 40  # Frames, or 0.15 and 0.65 s. Singing shows at both of these scales.
SINGING = 0.2  # The cue's salience against the mix's, at which a voice is as likely as not.
CERTAINTY = 4  # The steepness of that decision.


def harmonics(cue: Real, magnitude: Real, frequencies: Real) -> Real:
    """How surely, from 0 to 1, each bin of `magnitude` lies on a harmonic of the voice.

    `cue` is the part of `magnitude` that looks like a voice. Only bins below `PITCHED` are needed.
    """
    used = slice(*np.searchsorted(frequencies, [BASS, PITCHED]))
    votes, frames = _votes(frequencies[used]), np.arange(len(cue))
    salience = cue[:, used] ** COMPRESSION @ votes.T
    unit = salience.max(axis=1).mean().clip(0) + TINY

    path = best_path(salience / unit, GLIDE, LEAP)
    salience *= _register(path, salience[frames, path] / unit)
    path = best_path(salience / unit, GLIDE, LEAP)

    possible = np.sum(magnitude[:, used] ** COMPRESSION * votes[path].clip(0), axis=1)
    breath = BREATH * (frequencies / PITCHED).clip(max=1) * (frequencies > PITCHES[:, None])
    marks = np.maximum(_combs(frequencies, MARK_WIDTH), breath) * (frequencies > BASS)
    return np.asarray(marks[path] * _activity(salience[frames, path], possible)[:, None])


def _register(path: NDArray[np.int64], salience: Real) -> Real:
    """A weight for each pitch, by its distance from where the clearest notes of `path` lie."""
    centre = np.average(path, weights=salience.clip(0) ** 3 + TINY)
    beyond = (np.abs(np.arange(len(PITCHES)) - centre) / REGISTER - 0.5).clip(0)
    return np.asarray(STRAY + (1 - STRAY) * np.exp(-(beyond**2) / 2), np.float32)


def _combs(frequencies: Real, width: float) -> Real:
    """(pitches, bins): a Gaussian tooth at each harmonic."""
    nearest = np.round(frequencies / PITCHES[:, None]).clip(1) * PITCHES[:, None]
    variance = width**2 + (SPREAD * frequencies) ** 2
    return np.asarray(np.exp(-((frequencies - nearest) ** 2 / (2 * variance)).clip(max=30)))


def _votes(frequencies: Real) -> Real:
    """(pitches, bins): what each bin says for each pitch, as in subharmonic summation."""
    number = frequencies / PITCHES[:, None]
    teeth = _combs(frequencies, VOTE_WIDTH) * DECAY ** np.round(number).clip(1)
    floor = (DECAY ** number.clip(1)) * (number > 0.5)
    floor *= teeth.sum(axis=1, keepdims=True) / floor.sum(axis=1, keepdims=True)
    return np.asarray(teeth - BETWEEN * floor)


def _activity(found: Real, possible: Real) -> Real:
    """How surely each frame is sung.

    The measure is against the mix, so that a block with no singing need not have any. It is half
    against the frame and half against the block, so that a faint note in a rest does not count.
    """
    strength = found.clip(0) / (np.sqrt(possible * possible.mean()) + TINY)
    lasting = uniform_filter1d(strength, SYLLABLE) * uniform_filter1d(strength, PHRASE)
    odds = (np.sqrt(lasting.clip(0)) / SINGING) ** CERTAINTY
    return np.asarray(odds / (1 + odds))


@compiled
def best_path(salience: Real, glide: float, leap: float) -> NDArray[np.int64]:
    """Viterbi's path: the most salience, less ``min(glide * distance, leap)`` for each move."""
    frames, count = salience.shape
    origin = np.empty((frames, count), np.int64)
    score = np.zeros(count)
    for frame in range(frames):
        best = score.argmax()
        floor = score[best] - leap
        for pitch in range(count):
            origin[frame, pitch] = pitch if score[pitch] >= floor else best
            score[pitch] = max(score[pitch], floor)
        # The cost is linear in distance, so one sweep up and one down find every best origin.
        for first, stop, step in ((1, count, 1), (count - 2, -1, -1)):
            for pitch in range(first, stop, step):
                if score[pitch - step] - glide > score[pitch]:
                    score[pitch] = score[pitch - step] - glide
                    origin[frame, pitch] = origin[frame, pitch - step]
        for pitch in range(count):
            score[pitch] += salience[frame, pitch]
    path = np.empty(frames, np.int64)
    path[-1] = score.argmax()
    for frame in range(frames - 1, 0, -1):
        path[frame - 1] = origin[frame, path[frame]]
    return path
