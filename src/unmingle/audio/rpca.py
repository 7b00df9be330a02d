"""The papers' methods: split the spectrogram into low-rank and sparse, and call S the voice."""

from dataclasses import replace

import numpy as np

from unmingle.audio.inexact_alm import inexact_alm
from unmingle.audio.pitch import harmonic_mask
from unmingle.audio.spectrogram import LOW_CUT, TINY, Complex, Real, Spectrogram, ratio_mask, rms

RANK = 4  # With a wider code, L learns the voice too.
SPARSITY = 0.3  # λ, as a share of a bin's typical value.
STEPS = 100  # Of Adam. Three times as many separate no better.
VOICE_GAIN = 3.0  # On the harmonics of S, since L takes up much of them despite its small code.
COMPRESSION = 0.5  # Power of the magnitudes, so that the loudest notes do not take the whole code.


def pcp(mix: Spectrogram) -> Complex:
    sparse = inexact_alm(mix.magnitude)
    share = ratio_mask(np.abs(sparse), np.abs(mix.magnitude - sparse))
    return mix.masked(share * (mix.frequencies > LOW_CUT))


class Autoencoder:
    """L is a robust autoencoder's. Of S, only the harmonics of one pitch go to the voice."""

    def __init__(self, device: str = "cpu") -> None:
        from unmingle.nn import RobustAutoencoder  # PyTorch is optional, and slow to import.

        self._untrained = RobustAutoencoder.paper(
            RANK, sparse="closed", sparsity=SPARSITY, nonnegative=True, steps=STEPS, device=device
        )

    def __call__(self, mix: Spectrogram) -> Complex:
        music = self.low_rank(mix.magnitude)
        sparse = np.maximum(mix.magnitude - music, 0)
        voice = VOICE_GAIN * sparse * harmonic_mask(sparse, mix.magnitude, mix.frequencies)
        return mix.masked(ratio_mask(voice, music))

    def low_rank(self, magnitude: Real) -> Real:
        """L, fitted with every bin at one level, so that a single λ suits them all."""
        compressed = (magnitude / rms(magnitude)) ** COMPRESSION
        levels = compressed.mean(axis=0) + TINY
        X = compressed / levels
        fitted = replace(self._untrained).fit(X).decompose(X).low_rank
        return np.asarray((fitted.clip(0) * levels) ** (1 / COMPRESSION) * rms(magnitude))
