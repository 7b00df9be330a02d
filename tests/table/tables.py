"""Tables with the faults of real ones, and known errors."""

import numpy as np

UNITS = np.array([0.01, 1, 30, 1000, 0.5, 5e4, 2, 0.1])
CENTRES = UNITS * np.array([8, 0, -5, 20, 9, 12, 0, 30])
NOISE = UNITS * np.array([0.1, 0.05, 0.2, 0.1, 0.05, 0.1, 0.2, 0.1])


def survey(rows=400, seed=0):
    """Eight columns of rank 2 about their centres, each with its own unit and noise: X and L."""
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, np.pi, 8, endpoint=False)
    truth = CENTRES + UNITS * (rng.normal(size=(rows, 2)) @ [np.cos(angles), np.sin(angles)])
    return truth + NOISE * rng.normal(size=truth.shape), truth


def scattered(shape, share, seed=1):
    return np.random.default_rng(seed).random(shape) < share


def f_score(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def rms(x):
    return np.sqrt(np.mean(np.square(x)))
