"""Generated songs whose stems are known."""

import numpy as np

MELODY = (262, 330, 294, 392, 349, 311, 440, 370)  # Hz, half a second each.


def stems(seconds=4.0, rate=8000):
    """A voice with vibrato that rests for its first second, and a loop of plucked chords."""
    t = np.arange(round(seconds * rate)) / rate
    pitch = np.take(MELODY, (2 * t).astype(int), mode="wrap") * (1 + 0.025 * np.sin(35 * t))
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    voice = 0.12 * sum(np.sin(k * phase) / k for k in range(1, 5)) * np.clip(20 * (t - 1), 0, 1)
    tones = sum(np.sin(2 * np.pi * hertz * t) for hertz in (82, 165, 208, 494, 740))
    return voice, 0.09 * tones * np.exp(-2 * (t % 0.5)) * np.clip(200 * (t % 0.5), 0, 1)


def snr(truth, estimate):
    return 10 * np.log10(np.sum(truth**2) / np.sum((truth - estimate) ** 2))
