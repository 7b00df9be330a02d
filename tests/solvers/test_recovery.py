"""The solvers find planted parts."""

import numpy as np
import pytest
from solvers.planted import error, oracle, plant

from unmingle import decompose, fixed_rank, group_rpca, pcp, ref_rpca, stable_pcp
from unmingle.solvers import admm, linalg

EXACT = {
    "pcp": pcp,
    "stable_pcp": stable_pcp,
    "decompose": decompose,
    "fixed_rank": lambda X: fixed_rank(X, rank=3),
}


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("options", [{}, {"gaps": 0.15}, {"phase": True}, {"outliers": 0}])
def test_noiseless_parts_are_recovered_exactly(name, options):
    X, low_rank, sparse = plant(**options)
    parts = EXACT[name](X)
    assert parts.converged
    assert parts.rank == 3
    assert error(parts.low_rank, low_rank) < 1e-6
    np.testing.assert_array_equal(parts.sparse != 0, (sparse != 0) & ~np.isnan(X))
    np.testing.assert_allclose(parts.left * parts.singular_values @ parts.right, parts.low_rank)
    np.testing.assert_allclose(parts.left.conj().T @ parts.left, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(parts.right @ parts.right.conj().T, np.eye(3), atol=1e-9)


@pytest.mark.parametrize("solver", [pcp, decompose])
def test_a_rank_beyond_the_first_guess_is_found(solver):
    X, low_rank, _ = plant((400, 400), rank=30)
    parts = solver(X)
    assert parts.rank == 30
    assert error(parts.low_rank, low_rank) < 1e-6


@pytest.mark.parametrize("solver", [pcp, decompose])
def test_a_large_offset_does_not_hide_the_rest(solver):
    X, low_rank, _ = plant()
    parts = solver(X + 1e6)
    assert parts.rank == 4
    assert error(parts.low_rank - 1e6, low_rank) < 1e-4


@pytest.mark.parametrize("solver", [pcp, decompose])
def test_a_condition_number_of_a_million_keeps_its_small_values(solver):
    _, low_rank, sparse = plant(rank=4)
    u, _, vh = np.linalg.svd(low_rank, full_matrices=False)
    values = 100 * np.logspace(0, -6, 4)
    parts = solver(u[:, :4] * values @ vh[:4] + sparse)
    np.testing.assert_allclose(parts.singular_values, values, rtol=0.02)


@pytest.mark.parametrize("shape", [(150, 100), (600, 30), (30, 600)])
@pytest.mark.parametrize("noise", [0.001, 0.1, 0.4])
def test_decompose_nearly_matches_a_fit_that_knows_the_outliers(shape, noise):
    X, low_rank, sparse = plant(shape, rank=4, noise=noise, gaps=0.15)
    parts = decompose(X)
    assert parts.converged
    assert parts.rank == 4
    assert parts.noise == pytest.approx(noise, rel=0.1)
    best = oracle(X, (sparse == 0) & ~np.isnan(X), 4)
    assert error(parts.low_rank, low_rank) < 1.5 * error(best, low_rank)
    assert (parts.sparse != 0)[(abs(sparse) > 10 * noise) & ~np.isnan(X)].mean() > 0.99
    assert (parts.sparse != 0)[sparse == 0].mean() < 0.002


@pytest.mark.parametrize(
    "options",
    [
        {"shape": (2000, 30), "rank": 4, "noise": 0.001, "gaps": 0.15, "seed": 4},
        {"shape": (150, 150), "rank": 5, "outliers": 0.35},
    ],
)
def test_no_component_is_spent_on_outliers(options):
    X, low_rank, _ = plant(**options)
    parts = decompose(X)
    assert parts.rank == options["rank"]
    assert error(parts.low_rank, low_rank) < 1e-3


def test_noise_alone_has_rank_zero():
    parts = decompose(np.random.default_rng(0).normal(size=(100, 60)))
    assert parts.rank == 0
    assert parts.noise == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_too_high_a_rank_does_not_take_in_outliers(noise):
    X, low_rank, _ = plant(noise=noise)
    assert error(fixed_rank(X, rank=6).low_rank, low_rank) < noise + 1e-6


def test_too_low_a_rank_gives_the_leading_components():
    X, low_rank, _ = plant()
    parts = fixed_rank(X + 5, rank=1)
    assert parts.rank == 1
    assert error(parts.low_rank, oracle(low_rank + 5, True, 1)) < 0.02


def test_group_rpca_finds_the_corrupted_columns():
    X, _, _ = plant((60, 150), outliers=0, noise=0.02)
    X[:, [3, 70, 99]] += 3 * np.random.default_rng(1).normal(size=(60, 3))
    parts = group_rpca(X)
    assert np.flatnonzero(parts.sparse.any(axis=0)).tolist() == [3, 70, 99]


def test_the_reference_helps_where_outliers_follow_the_transition():
    X, _, _ = plant((60, 200), outliers=0, noise=0.1)
    first = np.random.default_rng(1).choice([0, 1, -1], 200, p=[0.92, 0.04, 0.04])
    sparse = np.array([np.roll(first, t) for t in range(60)])
    shift = np.roll(np.eye(200), 1, axis=0)
    helped = ref_rpca(X + sparse, transition=shift)
    assert error(helped.sparse, sparse) < 0.8 * error(stable_pcp(X + sparse).sparse, sparse)


def test_the_result_does_not_depend_on_the_threads(monkeypatch):
    X, _, _ = plant((3000, 60), noise=0.01)
    found = []
    for threads in (1, 3):
        monkeypatch.setattr(linalg, "default_threads", lambda threads=threads: threads)
        found.append(decompose(X).low_rank)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("gaps", [False, True])
def test_the_fused_update_is_the_plain_one(gaps):
    rng = np.random.default_rng(0)
    observed = rng.random(101) < 0.8 if gaps else None
    matrix, plain = rng.normal(size=101), rng.normal(size=(2, 101))
    fused, constants = plain.copy(), (0.9, 0.7, 0.5, 0.8, 0.4, 0.6, 0.3, 0.65)
    np.testing.assert_allclose(
        admm.fused_update(matrix, observed, *fused, constants),
        admm.update(matrix, observed, *plain, constants),
    )
    np.testing.assert_allclose(fused, plain, atol=1e-12)
