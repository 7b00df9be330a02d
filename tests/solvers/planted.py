"""Matrices with known parts."""

import numpy as np


def plant(shape=(120, 80), rank=3, outliers=0.05, noise=0.0, gaps=0.0, phase=False, seed=0):
    """Returns X, L and S. L's entries have unit variance, and S's are up to 10."""
    rng = np.random.default_rng(seed)

    def normal(*size):
        return rng.normal(size=size) + (1j * rng.normal(size=size) if phase else 0)

    low_rank = normal(shape[0], rank) @ normal(rank, shape[1]) / np.sqrt(rank)
    sparse = rng.uniform(-10, 10, shape) * (rng.random(shape) < outliers)
    if phase:
        sparse = sparse * np.exp(1j * rng.uniform(0, 7, shape))
    X = low_rank + sparse + noise * normal(*shape)
    X[rng.random(shape) < gaps] = np.nan
    return X, low_rank, sparse


def error(found, truth):
    return np.linalg.norm(np.asarray(found) - truth) / np.linalg.norm(truth)


def oracle(X, trusted, rank):
    """The least-squares fit of this rank to the trusted entries, by repeated imputation."""
    fit = np.zeros_like(X)
    for _ in range(200):
        u, s, vh = np.linalg.svd(np.where(trusted, X, fit), full_matrices=False)
        fit = u[:, :rank] * s[:rank] @ vh[:rank]
    return fit
