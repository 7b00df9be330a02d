"""What `tol` costs and proves, on matrices that have no exact low rank, as real ones have none."""

import numpy as np
import pytest
from solvers.planted import error, plant

from unmingle import pcp, stable_pcp
from unmingle.prox import singular_value_threshold, soft
from unmingle.solvers.gram import GramSVD


def decaying():
    rng = np.random.default_rng(0)
    return rng.standard_t(3, (200, 30)) * 0.8 ** np.arange(30) @ rng.random((30, 30))


def objective(X, L):
    return np.linalg.norm(L, "nuc") + np.abs(X - L).sum() / max(X.shape) ** 0.5


def textbook_alm(X):
    """L by the inexact ALM with its usual settings, which pyrpca has too."""
    sparsity, mu = max(X.shape) ** -0.5, 1.25 / np.linalg.norm(X, 2)
    L = S = Y = np.zeros_like(X)
    while np.linalg.norm(X - L - S) > 1e-7 * np.linalg.norm(X):
        L = singular_value_threshold(X - S + Y / mu, 1 / mu)
        S = soft(X - L + Y / mu, sparsity / mu)
        Y, mu = Y + mu * (X - L - S), 1.5 * mu
    return L


@pytest.mark.parametrize("X", [decaying(), plant(noise=0.001)[0], plant(noise=0.1)[0]])
def test_the_default_soon_passes_the_inexact_alm(X):
    parts = pcp(X)
    assert parts.converged
    assert parts.iterations < 30
    assert objective(X, parts.low_rank) < objective(X, textbook_alm(X))


def test_a_smaller_tolerance_buys_a_lower_objective_with_more_iterations():
    X, tolerances = decaying(), [1e-2, 1e-4, 1e-6, 1e-7]
    found = [pcp(X, tol=tol) for tol in tolerances]
    assert (np.diff([parts.iterations for parts in found]) > 0).all()
    assert (np.diff([objective(X, parts.low_rank) for parts in found]) < 0).all()
    for parts, tol in zip(found, tolerances, strict=True):
        assert np.linalg.norm(parts.residual) <= tol * np.linalg.norm(parts.low_rank)


@pytest.mark.parametrize("tol", [None, 1e-7])
@pytest.mark.parametrize("options", [{"outliers": 0.25}, {"outliers": 0.2, "gaps": 0.1}])
def test_parts_near_the_limit_of_pursuit_are_recovered(tol, options):
    X, low_rank, _ = plant((150, 150), rank=10, **options)
    assert error(pcp(X, tol=tol).low_rank, low_rank) < 1e-5


def test_the_noise_of_a_long_matrix_is_measured_on_a_sample_as_on_the_whole():
    X, _, _ = plant((6000, 40), noise=0.1, gaps=0.1)
    assert error(stable_pcp(X).low_rank, stable_pcp(X, noise=0.1).low_rank) < 0.005


@pytest.mark.parametrize("phase", [False, True])
def test_the_gram_matrix_gives_the_thresholded_svd(phase):
    X, _, _ = plant((60, 20), noise=0.3, phase=phase)
    svd = GramSVD(X)
    factors, _, _ = svd.threshold_svd(svd.accumulate(slice(None), X), 12)
    assert 0 < factors.rank < 20
    np.testing.assert_allclose(factors.rows(), singular_value_threshold(X, 12), atol=1e-10)
