"""The objectives against CVXPY's, beyond exact recovery, and the paper's iterates."""

import pytest

pytest.importorskip("cvxpy")

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import aslinearoperator
from solvers.planted import plant

from unmingle import ConvergenceWarning, group_rpca, pcp, prox, ref_rpca, stable_pcp

SHAPE = (14, 10)


def hard(seed):
    X, _, _ = plant(SHAPE, outliers=0.25, noise=0.1, gaps=0.1 * (seed % 2), seed=seed)
    return X, np.nan_to_num(X), ~np.isnan(X)


def excess(objective, parts, shapes=(SHAPE, SHAPE)):
    """By what share the objective at `parts` is above CVXPY's minimum."""
    minimum = cp.Problem(cp.Minimize(objective(*map(cp.Variable, shapes)))).solve("CLARABEL")
    return objective(parts.low_rank, parts.sparse).value / minimum - 1


def misfit(residual, seen):
    return cp.sum_squares(cp.multiply(seen, residual)) / 2


@pytest.mark.parametrize("seed", range(4))
def test_pcp(seed):
    X, M, seen = hard(seed)
    parts = pcp(X, sparsity=0.3, tol=1e-7)

    def objective(L, S):
        return cp.normNuc(L) + 0.3 * cp.sum(cp.abs(cp.multiply(seen, M - L)))

    assert abs(excess(objective, parts)) < 1e-4
    assert np.linalg.norm(parts.residual) < 1e-7 * np.linalg.norm(M)


@pytest.mark.parametrize("seed", range(4))
def test_stable_pcp(seed):
    X, M, seen = hard(seed)

    def objective(L, S):
        return misfit(M - L - S, seen) + 0.8 * cp.normNuc(L) + 0.25 * cp.sum(cp.abs(S))

    for tol, bound in (1e-7, 1e-4), (None, 2e-3):
        parts = stable_pcp(X, rank_weight=0.8, sparsity=0.25, tol=tol)
        assert abs(excess(objective, parts)) < bound


@pytest.mark.parametrize(
    ("seed", "kind"), list(enumerate([np.asarray, csr_array, aslinearoperator]))
)
def test_group_rpca_with_operators(seed, kind):
    X, M, seen = hard(seed)
    rng = np.random.default_rng(seed)
    h1, h2 = rng.normal(size=(10, 8)) / 3, rng.normal(size=(10, 13)) / 3
    operators = {"low_rank_operator": kind(h1), "sparse_operator": kind(h2)}
    parts = group_rpca(X, rank_weight=1.5, sparsity=1.2, **operators)

    def objective(L, S):
        groups = cp.sum(cp.norm(S, axis=0))
        return misfit(M - L @ h1.T - S @ h2.T, seen) + 1.5 * cp.normNuc(L) + 1.2 * groups

    assert abs(excess(objective, parts, [(14, 8), (14, 13)])) < 1e-4
    expected = (M - parts.low_rank @ h1.T - parts.sparse @ h2.T) * seen
    np.testing.assert_allclose(parts.residual, expected, atol=1e-12)


@pytest.mark.parametrize(("reference_weight", "gap"), [(0, 1e-4), (0.05, 0.05)])
def test_ref_rpca_ends_near_the_minimum(reference_weight, gap):
    X, M, seen = hard(0)
    parts = ref_rpca(X, rank_weight=0.8, sparsity=0.2, reference_weight=reference_weight)

    def objective(L, S):
        penalty = 0.2 * cp.sum(cp.abs(S)) + reference_weight * cp.sum(cp.abs(S[1:] - S[:-1]))
        return misfit(M - L - S, seen) + 0.8 * cp.normNuc(L) + penalty

    assert abs(excess(objective, parts)) < gap


def test_without_acceleration_ref_rpca_is_algorithm_1():
    M, _, _ = hard(0)
    rng = np.random.default_rng(0)
    P, q = rng.normal(size=(10, 10)) / 3, rng.normal(size=10)
    L = S = np.zeros(SHAPE)
    for _ in range(5):
        R, b = M - L - S, np.r_[[0 * q], [0.2 * abs(q)] * 13]
        L = prox.singular_value_threshold(L + R / 2, 2 / 2)
        S = prox.l1_l1(S + R / 2, np.r_[S[:1], S[:-1] @ P.T], 0.3 * abs(q) / 2, b / 2)
    options = {"rank_weight": 2, "sparsity": 0.3, "reference_weight": 0.2}
    with pytest.warns(ConvergenceWarning):
        parts = ref_rpca(M, transition=P, weights=q, accelerate=False, max_iter=5, **options)
    np.testing.assert_allclose([parts.low_rank, parts.sparse], [L, S], atol=1e-12)
