"""Every result says which cells and rows are odd, and what the gaps should be."""

import pickle

import numpy as np
import pytest
from solvers.planted import plant
from table.tables import UNITS, survey

import unmingle


@pytest.mark.parametrize("name", ["decompose", "pcp", "stable_pcp"])
@pytest.mark.parametrize("phase", [False, True])
def test_the_answers_of_a_planted_matrix(name, phase):
    X, low_rank, _ = plant((60, 40), outliers=0, noise=0.02, gaps=0.05, phase=phase)
    X[7, 3], X[20, 11] = low_rank[7, 3] - 9, low_rank[20, 11] + 5
    parts, gaps = pickle.loads(pickle.dumps(getattr(unmingle, name)(X))), np.isnan(X)
    worst = parts.outliers[:2]
    assert (worst.row.tolist(), worst.column.tolist()) == ([7, 20], [3, 11])
    np.testing.assert_allclose(worst.value - worst.expected, [-9, 5], atol=0.1)
    np.testing.assert_array_equal(worst.score, parts.scores[[7, 20], [3, 11]])
    assert worst.score[0].real < -100
    assert len(parts.outliers) == np.count_nonzero(parts.sparse)
    np.testing.assert_array_equal(parts.filled[~gaps], X[~gaps])
    np.testing.assert_allclose(parts.filled[gaps], low_rank[gaps], atol=0.3)
    assert set(np.argsort(-parts.row_scores)[:2]) == {7, 20}


def test_scores_are_in_standard_deviations():
    X, low_rank, _ = plant((200, 100), outliers=0, noise=0.1)
    X[5, 5] = low_rank[5, 5] - 2
    assert unmingle.decompose(X).scores[5, 5] == pytest.approx(-20, rel=0.05)


def test_with_an_operator_the_answers_are_of_the_measurements():
    X, _, _ = plant((40, 30), rank=2, outliers=0, noise=0.02)
    X[3, 4] += 9
    parts = unmingle.ref_rpca(X, sparse_operator=np.eye(30)[:, :10])
    assert parts.sparse.shape == (40, 10)
    assert (parts.outliers[0].row, parts.outliers[0].column) == (3, 4)


@pytest.mark.parametrize("units", [1, np.logspace(-2, 2, 30)])
def test_a_row_far_along_a_component_is_odd(units):
    X, low_rank, _ = plant((300, 30), outliers=0, noise=0.05)
    _, values, right = np.linalg.svd(low_rank, full_matrices=False)
    X[11] += 50 * values[0] / np.sqrt(300) * right[0]
    scores = unmingle.decompose(X * units).row_scores
    assert scores[11] > 5
    assert np.median(scores) == pytest.approx(1, abs=0.15)


def test_a_cluster_of_odd_rows_does_not_hide_itself():
    X, _ = survey()
    X[:40] = X[:40] / 10 + X.mean(axis=0) * 0.9 + UNITS * [3, -3, 3, 3, -3, 3, -3, 3]
    assert sorted(np.argsort(-unmingle.decompose(X).row_scores)[:40]) == list(range(40))


def test_an_outage_in_skewed_counts_is_odd():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(4, size=(500, 1)) * rng.uniform(20, 200, 30))
    counts[3] = 0
    scores = unmingle.decompose(counts).row_scores
    assert scores[3] > np.quantile(scores, 0.9)


def test_an_unobserved_row_is_filled_with_a_typical_one():
    X = plant((60, 30), noise=0.05)[0] + 100
    X[0] = np.nan
    with pytest.warns(unmingle.UnmingleWarning):
        np.testing.assert_allclose(unmingle.decompose(X).filled[0], 100, atol=1)


@pytest.mark.needs("torch")
def test_a_tensor_in_mixed_units_gives_tensors():
    import torch

    X, _ = survey(100)
    X[4, 2] += 20 * UNITS[2]
    parts = unmingle.decompose(torch.tensor(X, dtype=torch.float32))
    for part in parts.low_rank, parts.left, parts.scores, parts.filled:
        assert part.dtype == torch.float32
    assert (parts.row_scores.argmax(), parts.outliers[0].column) == (4, 2)


@pytest.mark.parametrize("solver", [unmingle.decompose, unmingle.pcp])
def test_warnings_point_at_the_callers_line(solver):
    X = plant()[0]
    X[3] = np.nan
    with pytest.warns(unmingle.UnmingleWarning) as caught:
        solver(X, max_iter=2)
    assert [each.filename for each in caught] == [__file__] * 2
