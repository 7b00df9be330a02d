"""The scikit-learn estimator."""

import pytest

pytest.importorskip("sklearn")

import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks
from solvers.planted import error, plant
from table.tables import CENTRES, UNITS, rms, survey

from unmingle.sklearn import RobustPCA


@parametrize_with_checks([RobustPCA(), RobustPCA(n_components=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("offset", [0, 40])
def test_new_rows_are_projected_past_their_outliers_and_gaps(noise, offset):
    X, low_rank, _ = plant((300, 60), outliers=0.1, noise=noise, gaps=0.1)
    mean = offset * np.linspace(1, 2, 60)
    model = RobustPCA().fit(X[:200] + mean)
    assert model.n_components_ == 3
    cleaned = model.inverse_transform(model.transform(X[200:] + mean))
    assert error(cleaned - mean, low_rank[200:]) < noise / 2 + 1e-6


def test_the_components_are_those_of_the_clean_data():
    X, low_rank, _ = plant((200, 40), noise=0.01)
    _, values, expected = np.linalg.svd(low_rank - low_rank.mean(axis=0))
    model = RobustPCA(n_components=2).fit(X)
    np.testing.assert_allclose(abs(model.components_ @ expected[:2].T), np.eye(2), atol=0.02)
    np.testing.assert_allclose(model.singular_values_, values[:2], rtol=0.01)


def test_only_abnormal_rows_score_high():
    X, _, _ = plant((200, 40), outliers=0, noise=0.05)
    X[7] = np.random.default_rng(5).normal(size=40)
    X[90, 3] += 4
    model = RobustPCA().fit(X)
    scores = model.outlier_score(X)
    assert np.flatnonzero(scores > 2).tolist() == [7, 90]
    assert np.median(scores) == pytest.approx(1, abs=0.1)
    np.testing.assert_array_equal(model.score_samples(X), -scores)


def test_masked_entries_are_gaps():
    X, _, _ = plant((60, 30), noise=0.05, gaps=0.1)
    masked = np.ma.array(np.nan_to_num(X), mask=np.isnan(X))
    np.testing.assert_allclose(RobustPCA().fit_transform(masked), RobustPCA().fit_transform(X))


def test_an_unobserved_row_is_not_a_sample():
    X, low_rank, _ = plant((60, 30), noise=0.01)
    with pytest.warns(UserWarning, match="nothing is observed"):
        model = RobustPCA().fit(np.r_[X + 50, X[:1] * np.nan])
    assert model.n_components_ == 3
    np.testing.assert_allclose(model.mean_, low_rank.mean(axis=0) + 50, atol=0.02)


def test_new_rows_in_mixed_units_are_scored_filled_and_projected():
    X, truth = survey(500)
    model, new = RobustPCA().fit(X[:400]), X[400:].copy()
    new[0, 0] += 3 * UNITS[0]  # Nothing beside the other columns' spread.
    new[1, 5] = np.nan
    new[2] = CENTRES + 30 * (truth[402] - CENTRES)
    assert model.n_components_ == 2
    assert np.flatnonzero(model.outlier_score(new) > 2).tolist() == [0, 2]
    assert model.predict(new)[:3].tolist() == [-1, 1, -1]
    assert model.cell_scores(new)[0, 0] > 10
    assert model.fill(new)[1, 5] == pytest.approx(truth[401, 5], abs=0.3 * UNITS[5])
    cleaned = model.inverse_transform(model.transform(new[3:]))
    assert rms((cleaned - truth[403:]) / UNITS) < 0.15


def test_contamination_is_the_share_of_outliers():
    X, _ = survey(200)
    assert (RobustPCA(contamination=0.1).fit_predict(X) == -1).sum() == 20
    with pytest.raises(ValueError, match="contamination"):
        RobustPCA(contamination=0.7).fit(X)


@pytest.mark.filterwarnings("error")
def test_a_huge_value_among_too_few_rows_does_not_overflow():
    X = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
    X[0, 0] = 1e30
    model = RobustPCA().fit(X)
    assert np.isfinite(model.noise_)
    assert np.isfinite(model.explained_variance_).all()


def test_a_column_that_was_never_observed_is_not_filled():
    X, _ = survey(100)
    X[:, 2] = np.nan
    with pytest.warns(UserWarning, match="nothing is observed"):
        model = RobustPCA().fit(X)
    assert np.isnan(model.fill(X)[:, 2]).all()
