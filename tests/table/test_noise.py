"""`decompose` finds the errors and fills the gaps of tables whose noise is not uniform."""

import numpy as np
import pytest
from solvers.planted import error, plant
from table.tables import CENTRES, NOISE, UNITS, f_score, rms, scattered, survey

from unmingle import UnmingleWarning, decompose, fixed_rank
from unmingle.table.codes import find_codes
from unmingle.table.gaussian import FREEDOM, Gaussian

X, TRUTH = survey()
X.flags.writeable = False


def test_errors_within_a_columns_range_are_found_in_any_units():
    wrong = scattered(X.shape, 0.02)
    parts = decompose(X + wrong * 2 * UNITS)
    assert parts.rank == 3  # The centres add one.
    assert f_score(parts.sparse != 0, wrong) > 0.93
    assert rms((parts.low_rank - TRUTH) / NOISE) < 0.8
    assert parts.scores[~wrong].std() == pytest.approx(1, abs=0.15)
    np.testing.assert_allclose(
        parts.low_rank + parts.sparse + parts.residual, X + wrong * 2 * UNITS
    )
    np.testing.assert_allclose(
        parts.left * parts.singular_values @ parts.right, parts.low_rank, atol=1e-7
    )


@pytest.mark.parametrize("weights", [(0.45, 0), (1, 0), (1, UNITS[3] / UNITS[5])])
def test_an_error_is_found_though_a_column_computed_from_it_repeats_it(weights):
    wrong = X.copy()
    wrong[30, 3] += 10 * UNITS[3]
    parts = decompose(np.c_[wrong, wrong[:, [3, 5]] @ weights])
    assert np.flatnonzero(parts.sparse[30]).tolist() == [3, 8]
    assert abs(parts.sparse[30, 3] / UNITS[3] - 10) < 1


def test_the_answer_does_not_depend_on_units_or_order():
    order, units = np.random.default_rng(0).permutation(len(X)), np.logspace(-12, 12, 8)
    usual, other = decompose(X), decompose(X[order] * units)
    np.testing.assert_allclose(other.scores, usual.scores[order], atol=1e-6)


@pytest.mark.parametrize("shape", [(300, 24), (40, 200)])
def test_many_outliers_in_mixed_units_do_not_mask_one_another(shape):
    planted, low_rank, sparse = plant(shape, outliers=0.1, noise=0.05)
    units = np.logspace(-2, 3, shape[1])
    parts = decompose(planted * units)
    assert parts.rank == 3
    assert error(parts.low_rank / units, low_rank) < 0.05
    assert (parts.sparse != 0)[abs(sparse) > 1].mean() > 0.95


def test_gaps_are_filled_nearly_as_well_as_the_noise_allows():
    gaps = scattered(X.shape, 0.15)
    parts = decompose(np.where(gaps, np.nan, X))
    assert parts.rank == 3
    assert rms(((parts.filled - TRUTH) / NOISE)[gaps]) < 1
    np.testing.assert_array_equal(parts.filled[~gaps], X[~gaps])
    assert not parts.scores[gaps].any()


def test_a_column_of_years_beside_noise_is_not_filled_wildly():
    rng = np.random.default_rng(0)
    table = np.c_[rng.integers(1990, 2010, 500), rng.normal(size=(500, 15))]
    table[:20, 0] = np.nan
    np.testing.assert_allclose(decompose(table).filled[:20, 0], 2000, atol=10)


def test_fills_follow_a_curve_and_stay_positive():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 600)
    table = np.c_[x, 3 * x, x**2] + [0.02, 0.1, 0] * rng.normal(size=(600, 3))
    table[:60, 2] = np.nan
    fills = decompose(table).filled[:60, 2]
    assert rms(fills - x[:60] ** 2) < 0.15  # The best line is off by 0.3.
    assert fills.min() >= 0


def test_the_shot_noise_of_counts_is_neither_an_outlier_nor_a_component():
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.arange(150) - [[40], [100]]) / 8) ** 2)) + 0.002
    truth = 5000 * rng.uniform(0.1, 1, (120, 2)) @ peaks
    spikes = scattered(truth.shape, 0.004)
    parts = decompose(rng.poisson(truth) + 2000 * spikes)
    assert parts.rank <= 3
    assert f_score(parts.sparse != 0, spikes) > 0.95
    dim, bright = truth[:, 40] < 1500, truth[:, 40] > 4000
    scores = np.where(spikes, 0, parts.scores)[:, 32:49]
    assert rms(scores[bright]) / rms(scores[dim]) < 1.4  # Their noise differs by a factor of 2.


def test_volatile_rows_are_not_full_of_outliers():
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(500, 30)) / np.sqrt(rng.chisquare(4, (500, 1)) / 4)
    heavy = plant((500, 30), outliers=0)[1] + 0.1 * noise
    flagged = [(decompose(heavy, noise_model=x).sparse != 0).mean() for x in ("auto", "uniform")]
    assert flagged[0] < flagged[1] / 4


def test_flags_amounts_and_constants_are_ordinary_columns():
    rng = np.random.default_rng(0)
    flag, amount = rng.random(400) < 0.03, rng.exponential(50, 400) * (rng.random(400) < 0.1)
    table = np.c_[X, flag, amount, np.full(400, 7.0), np.zeros(400)]
    table[5, 10], table[6, 10] = 70, np.nan
    parts = decompose(table)
    assert np.count_nonzero(parts.sparse[:, 8:10]) <= 2
    assert parts.sparse[:, 10:].nonzero()[0].tolist() == [5]
    assert parts.filled[6, 10] == pytest.approx(7, abs=0.5)


def test_a_fifth_of_a_column_may_be_a_fill_value():
    table = X.copy()
    table[::5, 1] = -9999
    parts = decompose(table)
    assert (parts.sparse[::5, 1] < -9000).all()
    assert rms((parts.low_rank - TRUTH)[:, 1] / NOISE[1]) < 1.5


@pytest.mark.parametrize("units", [1, np.logspace(-1, 2, 20)])
@pytest.mark.parametrize(("dtype", "value"), [("f4", 1e9), ("f4", 9.97e36), ("f8", -1e20)])
def test_one_huge_value_is_one_more_outlier(dtype, value, units):
    planted, low_rank, _ = plant((200, 20), outliers=0.03, noise=0.1)
    table = (planted * units).astype(dtype)
    table[3, 4] = value
    parts = decompose(table)
    assert parts.rank == 3
    assert error(parts.low_rank / units, low_rank) < 0.06
    worst = parts.outliers[0]
    assert (worst.row, worst.column, worst.value) == (3, 4, table[3, 4])
    assert np.isfinite([*parts.scores[3], *parts.row_scores]).all()


def test_a_known_rank_survives_a_huge_value_too():
    planted, low_rank, _ = plant()
    planted[3, 4] = 1e30
    assert error(fixed_rank(planted, 3).low_rank, low_rank) < 1e-6


@pytest.mark.parametrize("shape", [(400, 8), (40, 200)])
def test_a_wild_row_earns_no_component(shape):
    rng = np.random.default_rng(0)
    table = plant(shape, rank=2, outliers=0, noise=0.1)[0]
    table[9] = 4 * rng.normal(size=shape[1])
    parts = decompose(table * np.logspace(0, 3, shape[1]))
    assert (parts.rank, parts.row_scores.argmax()) == (2, 9)


def test_an_unobserved_row_gets_the_centres_and_an_unobserved_column_nothing():
    table = np.c_[X, np.full(400, np.nan)]
    table[0] = np.nan
    with pytest.warns(UnmingleWarning, match="nothing is observed"):
        filled = decompose(table).filled
    np.testing.assert_allclose((filled[0, :8] - CENTRES) / UNITS, 0, atol=0.25)
    assert np.isnan(filled[:, 8]).all()


@pytest.mark.parametrize("shape", [(5000, 30), (30, 5000), (100, 60)])
def test_uniform_noise_is_recognised(shape):
    planted = plant(shape, noise=0.1, gaps=0.1)[0]
    np.testing.assert_array_equal(
        decompose(planted).low_rank, decompose(planted, noise_model="uniform").low_rank
    )


def test_a_bad_noise_model_is_named():
    with pytest.raises(ValueError, match="noise_model must be"):
        decompose(X, noise_model="poisson")


@pytest.mark.parametrize(("code", "share"), [(-999.9, 0.3), (99_999, 0.7), (1e36, 0.45)])
def test_a_code_for_no_data_is_flagged_however_common_it_is(code, share):
    table, truth = survey()
    coded = scattered(table.shape, share) & (np.arange(8) == 4)
    parts = decompose(np.where(coded, code, table))
    assert f_score(parts.sparse != 0, coded) > 0.98
    assert rms((parts.low_rank - truth)[coded]) < 0.2 * truth[:, 4].std()


@pytest.mark.parametrize("code", [-1, -200])
def test_any_negative_code_among_positive_values_is_flagged(code):
    table = survey()[0]
    table[:, 4] = 10 + 80 * (table[:, 4] - table[:, 4].min()) / np.ptp(table[:, 4])
    coded = scattered(table.shape, 0.4) & (np.arange(8) == 4)
    assert f_score(decompose(np.where(coded, code, table)).sparse != 0, coded) > 0.98


def test_a_rating_a_sensors_floor_and_a_common_debt_are_no_codes():
    rng, rows = np.random.default_rng(0), len(X)
    ratings, readings = rng.integers(-1, 2, rows), rng.normal(25, 30, (rows, 40)).clip(-1)
    balances = np.where(rng.random(rows) < 0.2, -100, rng.exponential(500, rows))
    assert find_codes(np.c_[X, ratings, readings, balances]) == {}


@pytest.mark.parametrize(("top", "codes"), [(5, [99]), (2, [-99]), (60, [-999, -9999])])
def test_the_codes_of_a_questionnaire_are_flagged(top, codes):
    rng = np.random.default_rng(0)
    coded = rng.random(len(X)) < 0.3 * len(codes)
    answers = np.where(coded, rng.choice(codes, len(X)), rng.integers(1, top + 1, len(X)))
    np.testing.assert_array_equal(decompose(np.c_[X, answers]).sparse[:, -1] != 0, coded)


@pytest.mark.parametrize(("value", "flagged"), [(999, 0), (-20, 0), (-999, 1), (999_999, 1)])
def test_nines_that_a_group_of_rows_shares_are_kept_if_they_could_be_its_price(value, flagged):
    rng = np.random.default_rng(0)
    group = rng.random(len(X)) < 0.3
    prices = np.where(group, value, rng.uniform(5, 80, len(X)))
    parts = decompose(np.c_[X + 8 * np.outer(group, UNITS), prices])
    assert np.mean(parts.sparse[group, -1] != 0) == pytest.approx(flagged, abs=0.02)


@pytest.mark.parametrize("prices", [[19, 49, 99, 999], np.linspace(0, 1400, 50).clip(max=999)])
def test_a_price_or_a_ceiling_of_999_is_no_code(prices):
    column = np.random.default_rng(0).choice(prices, 400)
    assert np.mean(decompose(np.c_[survey()[0], column]).sparse[:, -1] != 0) < 0.01


@pytest.mark.parametrize("shape", [(300, 8), (60, 100)])
def test_complex_columns_may_be_in_any_units(shape):
    rng = np.random.default_rng(0)
    left, right, noise = (
        rng.normal(size=(*x, 2)) @ [1, 1j] for x in ((shape[0], 2), (2, shape[1]), shape)
    )
    wrong, units = scattered(shape, 0.03), np.logspace(-3, 3, shape[1])
    table = (left @ right + 0.1 * noise + 5j * wrong) * units
    table[0, 0], table[:, 1] = np.nan, 3j
    parts = decompose(table)
    assert f_score((parts.sparse != 0)[:, 2:], wrong[:, 2:]) > 0.95
    assert np.median(abs(parts.low_rank / units - left @ right)) < 0.1
    np.testing.assert_allclose((parts.low_rank + parts.sparse + parts.residual)[1:], table[1:])
    assert np.isfinite(parts.filled).all()
    assert np.isfinite(parts.row_scores).all()
    assert len(parts.outliers) == np.count_nonzero(parts.sparse)


def test_an_empty_complex_column_gives_only_its_own_warning():
    with pytest.warns(UnmingleWarning, match="nothing is observed") as caught:
        decompose(np.c_[X[:60] * 1j, np.full(60, np.nan)])
    assert len(caught) == 1


def test_the_kernel_gives_the_textbook_conditionals():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(9, 9))
    covariance = root @ root.T + np.eye(9)
    row = 0.5 * np.linalg.cholesky(covariance) @ rng.normal(size=9)
    row[[2, 6]], row[4] = np.nan, 200
    given = Gaussian.of(np.zeros(9), covariance).condition(row[None], np.ones(1))
    assert np.flatnonzero(~given.kept[0]).tolist() == [2, 4, 6]
    for cell in range(9):
        rest = [other for other in (0, 1, 3, 5, 7, 8) if other != cell]
        inverse, across = np.linalg.inv(covariance[np.ix_(rest, rest)]), covariance[cell, rest]
        scale = (FREEDOM + row[rest] @ inverse @ row[rest]) / (FREEDOM + len(rest))
        variance = covariance[cell, cell] - across @ inverse @ across
        assert given.expected[0, cell] == pytest.approx(across @ inverse @ row[rest])
        assert given.variance[0, cell] == pytest.approx(scale * variance)
    left = np.ix_([2, 4, 6], [2, 4, 6])
    np.testing.assert_allclose(
        given.hidden_scatter[left], np.linalg.inv(np.linalg.inv(covariance)[left])
    )
