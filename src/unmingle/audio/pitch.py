"""Melody extraction: pitch salience, Viterbi tracking, voicing detection and a harmonic mask."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from unmingle.audio.spectrogram import LOW_CUT, TINY, Real
from unmingle.cpu import compiled

PITCHES = (80 * 2 ** (np.arange(225) / 60)).astype(np.float32)
"""Hz: from a bass's low E to a soprano's high C, in fifths of a semitone."""

MAX_HARMONIC = 4000.0  # Hz. Harmonics above this add nothing to the evidence for a pitch.
COMPRESSION = 0.6  # Power of the magnitudes, so that many harmonics outweigh one loud partial.
DECAY = 0.86  # The weight of each harmonic relative to the one below, against octave errors.
INTERHARMONIC = 0.3  # How much the energy between harmonics counts against a pitch.
SALIENCE_WIDTH = 12.0  # Hz: half the width that the window gives a steady partial.
MASK_WIDTH = 16.0  # Hz: wide enough to cover that partial's skirts.
SPREAD = 0.005  # Share of its frequency by which a harmonic moves within one frame.
APERIODICITY = 0.25  # The mask between high harmonics, where a voice is partly breath noise.

STEP_COST = 0.1  # For moving to the next of `PITCHES`, in units of a typical frame's salience.
JUMP_COST = 6.0  # The most that a move costs. A new note must last about 0.1 s to repay it.
REGISTER = 35  # Steps of `PITCHES`, or a fifth: the span in which a singer stays for a few bars.
OFF_REGISTER = 0.2  # The weight of a pitch far outside it, which allows for a second singer.

SYLLABLE, PHRASE = 9, 40  # Frames, or 0.15 and 0.65 s. Singing shows at both of these scales.
VOICING_THRESHOLD = 0.2  # The relative salience at which a voice is as likely as not.
VOICING_SLOPE = 4  # The steepness of that decision.


def harmonic_mask(cue: Real, magnitude: Real, frequencies: Real) -> Real:
    """The confidence, from 0 to 1, that each bin of `magnitude` is on a harmonic of the voice.

    `cue` is the part of `magnitude` that looks like a voice, at least up to `MAX_HARMONIC`.
    """
    used = slice(*np.searchsorted(frequencies, [LOW_CUT, MAX_HARMONIC]))
    weights, frames = salience_weights(frequencies[used], PITCHES), np.arange(len(cue))
    salience = cue[:, used] ** COMPRESSION @ weights.T
    unit = salience.max(axis=1).mean().clip(0) + TINY

    path = viterbi(salience / unit, STEP_COST, JUMP_COST)
    salience *= _register(path, salience[frames, path] / unit)
    path = viterbi(salience / unit, STEP_COST, JUMP_COST)

    possible = np.sum(magnitude[:, used] ** COMPRESSION * weights[path].clip(0), axis=1)
    rising = APERIODICITY * (frequencies / MAX_HARMONIC).clip(max=1)
    aperiodic = rising * (frequencies > PITCHES[:, None])
    masks = np.maximum(combs(frequencies, PITCHES, MASK_WIDTH), aperiodic) * (frequencies > LOW_CUT)
    return np.asarray(masks[path] * _voicing(salience[frames, path], possible)[:, None])


def _register(path: NDArray[np.int64], salience: Real) -> Real:
    """A weight for each pitch, by its distance from where the clearest notes of `path` lie."""
    centre = np.average(path, weights=salience.clip(0) ** 3 + TINY)
    beyond = (np.abs(np.arange(len(PITCHES)) - centre) / REGISTER - 0.5).clip(0)
    return np.asarray(OFF_REGISTER + (1 - OFF_REGISTER) * np.exp(-(beyond**2) / 2), np.float32)


def combs(frequencies: Real, pitches: Real, width: float) -> Real:
    """(pitches, bins): a Gaussian tooth at each harmonic."""
    nearest = np.round(frequencies / pitches[:, None]).clip(1) * pitches[:, None]
    variance = width**2 + (SPREAD * frequencies) ** 2
    return np.asarray(np.exp(-((frequencies - nearest) ** 2 / (2 * variance)).clip(max=30)))


def salience_weights(frequencies: Real, pitches: Real) -> Real:
    """(pitches, bins): each bin's weight in each pitch's salience, as in subharmonic summation."""
    number = frequencies / pitches[:, None]
    teeth = combs(frequencies, pitches, SALIENCE_WIDTH) * DECAY ** np.round(number).clip(1)
    floor = (DECAY ** number.clip(1)) * (number > 0.5)
    floor *= teeth.sum(axis=1, keepdims=True) / floor.sum(axis=1, keepdims=True)
    return np.asarray(teeth - INTERHARMONIC * floor)


def _voicing(found: Real, possible: Real) -> Real:
    """The probability that each frame is sung, from the cue's salience relative to the mix's.

    A block with no singing thus has no voiced frames. The mix's salience is the geometric mean of
    the frame's and the block's, so that a faint note in a rest does not count.
    """
    strength = found.clip(0) / (np.sqrt(possible * possible.mean()) + TINY)
    lasting = uniform_filter1d(strength, SYLLABLE) * uniform_filter1d(strength, PHRASE)
    odds = (np.sqrt(lasting.clip(0)) / VOICING_THRESHOLD) ** VOICING_SLOPE
    return np.asarray(odds / (1 + odds))


@compiled
def viterbi(salience: Real, step_cost: float, jump_cost: float) -> NDArray[np.int64]:
    """The path with the most salience, less ``min(step_cost * distance, jump_cost)`` a move."""
    frames, count = salience.shape
    origin = np.empty((frames, count), np.int64)
    score = np.zeros(count)
    for frame in range(frames):
        best = score.argmax()
        floor = score[best] - jump_cost
        for pitch in range(count):
            origin[frame, pitch] = pitch if score[pitch] >= floor else best
            score[pitch] = max(score[pitch], floor)
        # The cost is linear in distance, so one sweep up and one down find every best origin.
        for first, stop, step in ((1, count, 1), (count - 2, -1, -1)):
            for pitch in range(first, stop, step):
                if score[pitch - step] - step_cost > score[pitch]:
                    score[pitch] = score[pitch - step] - step_cost
                    origin[frame, pitch] = origin[frame, pitch - step]
        for pitch in range(count):
            score[pitch] += salience[frame, pitch]
    path = np.empty(frames, np.int64)
    path[-1] = score.argmax()
    for frame in range(frames - 1, 0, -1):
        path[frame - 1] = origin[frame, path[frame]]
    return path
