"""Weighted non-negative matrix factorisation (NMF) of the music, fitted where the voice is not."""

import numpy as np

from unmingle.audio.spectrogram import TINY, Real

COMPRESSION = 0.8  # Power of the magnitudes, so that quiet instruments get spectra too.
MIN_WEIGHT = 1e-3  # Keeps the model determined in a bin that the voice always occupies.


def accompaniment(magnitude: Real, weights: Real, rank: int, steps: int) -> Real:
    """The music's magnitude in every bin, including those whose weight is 0.

    These are Lee and Seung's multiplicative updates, for a weighted Kullback-Leibler divergence.
    """
    generator = np.random.default_rng(0)
    target, weights = magnitude**COMPRESSION, weights + MIN_WEIGHT
    frames, bins = target.shape
    gains = 0.1 + generator.random((frames, rank), np.float32)
    spectra = (0.1 + generator.random((rank, bins), np.float32)) * target.mean(axis=0) / rank
    weighted, buffer = weights * target, np.empty_like(target)

    def ratio() -> Real:
        # A floor on the factors is far cheaper than one on their product.
        np.maximum(gains, TINY, out=gains)
        np.maximum(spectra, TINY, out=spectra)
        return np.asarray(np.divide(weighted, np.matmul(gains, spectra, out=buffer), out=buffer))

    for _ in range(steps):
        gains *= ratio() @ spectra.T / (weights @ spectra.T + TINY)
        spectra *= gains.T @ ratio() / (gains.T @ weights + TINY)
    return np.asarray((gains @ spectra) ** (1 / COMPRESSION))
