"""The synthesiser: harmonics and noise under moving envelopes, and what a studio does to them.

An envelope has one row for every `STEP` samples, which is called a tick and lasts 4 ms.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from unmingle.audio.spectrogram import Real, rms
from unmingle.cpu import compiled

RATE, STEP = 16_000, 64  # Hz, and samples in a tick.
TICKS = RATE // STEP  # In a second.
NOISE_FREQUENCIES = np.linspace(0, RATE / 2, STEP + 1, dtype=np.float32)

Curve = NDArray[np.float64]
"""A value at each tick."""


def chance(random: Generator, probability: float) -> bool:
    return random.random() < probability


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def hertz(midi: Curve) -> Real:
    return np.asarray(440 * 2 ** ((midi - 69) / 12), np.float32)


def gain(decibels: Curve | Real | float) -> Real:
    return np.asarray(np.exp(np.asarray(decibels, np.float32) * np.float32(np.log(10) / 20)))


def normalised(samples: Real) -> Real:
    """With a root mean square of 1."""
    return samples / rms(samples)


def wander(random: Generator, count: int, width: float) -> Curve:
    """Noise of unit variance that is smooth over `width` of its `count` values."""
    knots = random.normal(size=int(count / (2 * width)) + 3)
    coarse = np.interp(np.arange(count) / (2 * width), np.arange(len(knots)), knots)
    # The factor restores the variance that interpolation and smoothing take away.
    return np.asarray(1.3 * gaussian_filter1d(coarse, min(width / 2, 8)))


def vibrato(random: Generator, count: int, irregularity: float) -> Curve:
    """A sine of about unit depth and 4.3 to 7 Hz, whose speed and depth wander."""
    speed = random.uniform(4.3, 7) * (1 + irregularity * wander(random, count, 40))
    depth = 1 + 3 * irregularity * wander(random, count, 50)
    return np.asarray(depth * np.sin(2 * np.pi * np.cumsum(speed) / TICKS + random.uniform(0, 7)))


def numbers(count: int) -> Real:
    """Those of the first harmonics: 1, 2, 3 and so on."""
    return np.arange(1, count + 1, dtype=np.float32)


def partials(pitch: Real, most: int) -> Real:
    """(ticks, harmonics): their frequencies, as far as any of them can be heard."""
    count = np.clip(int(RATE / 2 / np.quantile(pitch, 0.1)), 1, most)
    return pitch[:, None] * numbers(count)


@compiled
def harmonics(pitch: Real, amplitudes: Real) -> Real:
    """Additive synthesis, from the pitch in Hz and `amplitudes`, (ticks, harmonics).

    Each harmonic comes from the two below it: ``sin (k + 1)φ = 2 cos φ sin kφ − sin (k − 1)φ``.
    """
    ticks, count = amplitudes.shape
    samples = np.zeros((ticks, STEP), np.float32)
    ramp = (np.arange(STEP) / STEP).astype(np.float32)
    below, wave, twice_cos = np.empty((3, STEP), np.float32)
    phase = 0.0
    for tick in range(ticks - 1):
        for i in range(STEP):
            phase += 2 * np.pi * (pitch[tick] + ramp[i] * (pitch[tick + 1] - pitch[tick])) / RATE
            below[i], wave[i], twice_cos[i] = 0, np.sin(phase), 2 * np.cos(phase)
        phase %= 2 * np.pi
        row = samples[tick]
        for k in range(min(count, int(RATE / 2 / pitch[tick]))):
            start, change = amplitudes[tick, k], amplitudes[tick + 1, k] - amplitudes[tick, k]
            for i in range(STEP):
                row[i] += (start + ramp[i] * change) * wave[i]
                below[i], wave[i] = wave[i], twice_cos[i] * wave[i] - below[i]
    return samples.ravel()


def noise(random: Generator, envelope: Real) -> Real:
    """Noise whose spectrum follows `envelope`, (ticks, `NOISE_FREQUENCIES`)."""
    white = random.standard_normal((*envelope.shape, 2), np.float32).view(np.complex64)[..., 0]
    frames = fft.irfft(white * envelope.astype(np.float32))
    frames *= np.sin(np.pi * (np.arange(2 * STEP) + 0.5) / (2 * STEP))
    # Sine windows that overlap by half keep the power of independent frames constant.
    return np.asarray(frames[:, STEP:] + np.roll(frames[:, :STEP], -1, axis=0)).ravel()


def band_pass(centre: float, octaves: float) -> Real:
    """Gains at `NOISE_FREQUENCIES`, which fall to a half `octaves` away from `centre` Hz."""
    return np.asarray(1 / (1 + (np.log2((NOISE_FREQUENCIES + 30) / centre) / octaves) ** 4))


def add_room(random: Generator, samples: Real, wet: float, rt60: float) -> Real:
    """With a random equaliser, and reverberation of gain `wet` that dies in `rt60` seconds."""
    size = fft.next_fast_len(len(samples) + RATE, real=True)
    response = np.zeros(RATE, np.float32)
    if wet:
        time = np.arange(RATE) / RATE
        tail = random.standard_normal(RATE) * gain(-60 * time / rt60)
        tail[: int(RATE * rt60 * random.uniform(0.005, 0.03))] = 0  # The pre-delay.
        response += wet * tail / np.linalg.norm(tail)
    response[0] = 1  # The direct sound.
    octaves = np.log2(fft.rfftfreq(size, 1 / RATE) / 50 + 1)
    equaliser = gain(np.interp(octaves, np.linspace(0, 7.4, 10), random.normal(0, 3.5, 10)))
    spectrum = fft.rfft(samples, size) * fft.rfft(response, size) * equaliser
    return normalised(fft.irfft(spectrum, size)[: len(samples)])
