"""Weighted non-negative matrix factorisation (NMF) of the music, fitted where the voice is not."""

import numpy as np

from unmingle.audio.spectrogram import TINY, Real

RANK = 24  # Basis spectra: enough for the notes, chords and drums of one block.
STEPS = 24  # With many more, the model learns the voice despite its small weight.
RESTARTS = 2  # Random starts. Their errors under the voice partly cancel in the mean.
COMPRESSION = 0.7  # Power of the magnitudes, so that quiet instruments get spectra too.
MIN_WEIGHT = 1e-3  # Keeps the model determined in a bin that the voice always occupies.


def accompaniment(magnitude: Real, weights: Real) -> Real:
    """The music's magnitude in every bin, including those whose weight is 0."""
    generator = np.random.default_rng(0)
    target, weights = magnitude**COMPRESSION, weights + MIN_WEIGHT
    fits = [_factorise(target, weights, generator) for _ in range(RESTARTS)]
    return np.asarray(np.mean(fits, axis=0) ** (1 / COMPRESSION))


def _factorise(target: Real, weights: Real, generator: np.random.Generator) -> Real:
    """Lee and Seung's multiplicative updates, for a weighted Kullback-Leibler divergence."""
    frames, bins = target.shape
    gains = 0.1 + generator.random((frames, RANK), np.float32)
    spectra = (0.1 + generator.random((RANK, bins), np.float32)) * target.mean(axis=0) / RANK
    weighted, buffer = weights * target, np.empty_like(target)

    def ratio() -> Real:
        # A floor on the factors is far cheaper than one on their product.
        model = np.matmul(gains + TINY, spectra + TINY, out=buffer)
        return np.asarray(np.divide(weighted, model, out=buffer))

    for _ in range(STEPS):
        gains *= ratio() @ spectra.T / (weights @ spectra.T + TINY)
        spectra *= gains.T @ ratio() / (gains.T @ weights + TINY)
    return np.asarray(gains @ spectra)
