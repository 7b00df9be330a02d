"""The papers' methods: split the spectrogram into low-rank and sparse, and call S the voice."""

from dataclasses import replace

import numpy as np

from unmingle.audio.method import BASS
from unmingle.audio.pursuit import pursue
from unmingle.audio.spectrogram import TINY, Complex, Real, Spectrogram, rms, share_of

RANK = 4  # With a wider code, L learns the voice too.
SPARSITY = 0.3  # λ, as a share of a bin's typical value.
STEPS = 100  # Of Adam. Three times as many separate no better.
COMPRESSION = 0.5  # Power of the magnitudes, so that the loudest notes do not take the whole code.


def pcp(mix: Spectrogram) -> Complex:
    sparse = pursue(mix.magnitude)
    return _soft_mask(mix, mix.magnitude - sparse, sparse)


class Autoencoder:
    def __init__(self, device: str = "cpu") -> None:
        from unmingle.nn import RobustAutoencoder  # PyTorch is optional, and slow to import.

        self._untrained = RobustAutoencoder.paper(
            RANK, sparse="closed", sparsity=SPARSITY, nonnegative=True, steps=STEPS, device=device
        )

    def __call__(self, mix: Spectrogram) -> Complex:
        music = self.low_rank(mix.magnitude)
        return _soft_mask(mix, music, np.maximum(mix.magnitude - music, 0))

    def low_rank(self, magnitude: Real) -> Real:
        """L, fitted with every bin at one level, so that a single λ suits them all."""
        compressed = (magnitude / rms(magnitude)) ** COMPRESSION
        levels = compressed.mean(axis=0) + TINY
        X = compressed / levels
        fitted = replace(self._untrained).fit(X).decompose(X).low_rank
        return np.asarray((fitted.clip(0) * levels) ** (1 / COMPRESSION) * rms(magnitude))


def _soft_mask(mix: Spectrogram, low_rank: Real, sparse: Real) -> Complex:
    return mix.masked(share_of(np.abs(sparse), np.abs(low_rank)) * (mix.frequencies > BASS))
