"""Generated songs whose stems are known. They share no code with the scenes used in training."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfilt

MELODY = (262, 330, 294, 392, 349, 311, 440, 370)  # Hz, half a second each.
VOWELS = ((800, 1200), (450, 2300), (500, 900), (650, 1900), (420, 1000))  # Formants, in Hz.


def stems(seconds=4.0, rate=8000):
    """A singer who rests for the first second, and a loop of plucked chords."""
    t = np.arange(round(seconds * rate)) / rate
    scoop = 0.07 * np.exp(-(t % 0.5) / 0.08)
    pitch = notes(t) * (1 - scoop + 0.02 * np.sin(35 * t) + 0.006 * np.sin(13 * t))
    voice = 0.1 * syllables(t, pitch, 0.5) * np.clip(20 * (t - 1), 0, 1)
    tones = sum(np.sin(2 * np.pi * hertz * t) for hertz in (82, 165, 208, 494, 740))
    return voice, 0.09 * tones * np.exp(-2 * (t % 0.5)) * np.clip(200 * (t % 0.5), 0, 1)


def notes(t):
    return np.take(MELODY, (2 * t).astype(int), mode="wrap").astype(float)


def syllables(t, pitch, length):
    """A diphthong in every `length` seconds, with unit variance."""
    rate, count = 1 / t[1], t / length
    formants = np.take(VOWELS, (count + 0.4).astype(int), axis=0, mode="wrap").astype(float)
    first, second = uniform_filter1d(formants, round(0.25 * length * rate), axis=0).T
    phase, total = 2 * np.pi * np.cumsum(pitch) / rate, 0
    for k in range(1, int(3500 / pitch.mean())):
        gain = (k * pitch < 0.48 * rate) / k
        for formant in (first, second, 2900):
            gain = gain / np.hypot(1 - (k * pitch / formant) ** 2, 250 * k * pitch / formant**2)
        total = total + gain * np.sin(k * phase)
    total *= np.clip(12 * (count % 1 - 0.12), 0, 1) * np.clip(6 * (1 - count % 1), 0, 1)
    return total / total.std()


def speech(seconds, rate):
    """The vowels of a man who pauses every two seconds, and the hiss of an s between them."""
    t = np.arange(round(seconds * rate)) / rate
    pitch = 115 * (1 + 0.15 * np.sin(7 * t) + 0.08 * np.sin(17 * t) - 0.1 * (t % 2))
    band = butter(2, (3500, 7000), "bandpass", fs=rate, output="sos")
    hiss = 0.4 * sosfilt(band, np.random.default_rng(0).normal(size=len(t)))
    talking, consonant = t % 2 < 1.5, (t + 0.04) % 0.5 < 0.08
    return syllables(t, pitch, 0.25) * talking, hiss * consonant * talking


def violin(seconds, rate):
    """The singer's tune with vibrato, but with no words."""
    t = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(notes(t) * (1 + 0.015 * np.sin(35 * t))) / rate
    return 0.1 * sum(np.sin(k * phase) / k for k in range(1, 9))


def snr(truth, estimate):
    return 10 * np.log10(np.sum(truth**2) / np.sum((truth - estimate) ** 2))
