"""One seasonal series, and arrays of three dimensions with missing slices."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from table.tables import rms, scattered

from unmingle import UnmingleWarning, decompose

HOURS = np.arange(24 * 30 + 7)
USUAL = (100 + HOURS / 10) * (1.2 + np.sin(2 * np.pi * HOURS / 24))
SERIES = USUAL + np.random.default_rng(0).normal(size=len(HOURS))


@pytest.mark.parametrize("day", [0, 12, 29])
def test_a_quiet_day_goes_to_s_though_it_has_the_usual_shape(day):
    quiet = day == HOURS // 24
    parts = decompose(np.where(quiet, SERIES / 3, SERIES), period=24)
    assert rms(parts.low_rank - USUAL) < 0.6
    assert (parts.sparse[quiet] < 0).all()
    assert np.count_nonzero(parts.sparse[~quiet]) <= 2
    assert quiet[parts.row_scores.argmax()]


@pytest.mark.parametrize("offset", [1e9, -1e11])
def test_a_large_offset_changes_no_score(offset):
    series = SERIES + 30 * (HOURS == 400)
    plain, raised = (decompose(series + level, period=24) for level in (-100, offset))
    assert raised.sparse[400] == pytest.approx(30, abs=3)
    np.testing.assert_allclose(raised.scores, plain.scores, atol=0.1)


GROWING = 1000 + np.sin(np.arange(600) * np.pi / 12) * (1 + np.arange(600) / 600)


@pytest.mark.parametrize(
    "series",
    [GROWING.astype(np.float32), np.where(scattered(GROWING.shape, 0.3), np.nan, GROWING)],
)
def test_float32_and_gaps_make_no_outliers_in_a_series_without_noise(series):
    assert not len(decompose(series, period=24).outliers)


def test_a_slope_is_not_taken_from_the_few_pairs_that_gaps_leave():
    usual = 10 * np.sin(2 * np.pi * HOURS / 24)
    series = np.where(scattered(HOURS.shape, 0.5), np.nan, usual + SERIES - USUAL)
    assert rms(decompose(series, period=24).low_rank - usual) < 0.5


def test_a_trend_that_curves_is_followed_through_gaps():
    usual = 10 * np.sin(2 * np.pi * HOURS / 24) + 0.3 * (HOURS / 24) ** 2
    series = np.where(scattered(HOURS.shape, 0.2), np.nan, usual + SERIES - USUAL)
    assert rms(decompose(series, period=24).low_rank - usual) < 2.5


def wandering():
    """A smooth series whose level wanders by far more than its noise, with a quiet day."""
    rng = np.random.default_rng(0)
    level = 20 * gaussian_filter1d(rng.normal(size=len(HOURS)), 6) / 0.22
    return USUAL + level + rng.normal(size=len(HOURS)) - 120 * (HOURS // 24 == 12)


def test_a_spike_is_found_though_the_level_wanders_by_more():
    series = wandering()
    series[[100, 500]] += 45, -45
    parts = decompose(series, period=24)
    np.testing.assert_allclose(parts.sparse[[100, 500]], [45, -45], atol=10)
    assert not parts.sparse[[99, 101, 499, 501]].any()


def test_a_gap_follows_the_event_around_it_but_not_a_fill_value():
    truth, gaps = wandering(), [24 * 12 + 9, 600]
    series = truth.copy()
    series[gaps], series[601:603] = np.nan, 1e9
    np.testing.assert_allclose(decompose(series, period=24).filled[gaps], truth[gaps], atol=12)


def test_gaps_in_a_series_are_filled_from_the_season_and_their_neighbours():
    series = USUAL + 3 * np.sin(HOURS / 7)
    gaps = scattered(len(HOURS), 0.1) | (HOURS // 24 == 9)
    parts = decompose(np.where(gaps, np.nan, series), period=24)
    short = gaps & (HOURS // 24 != 9)
    assert rms((parts.filled - series)[short]) < rms((parts.low_rank - series)[short]) / 2
    assert rms((parts.filled - series)[gaps]) < 2
    np.testing.assert_array_equal(parts.filled[~gaps], series[~gaps])


@pytest.mark.needs("pandas")
@pytest.mark.parametrize("skipped", ["rows", "weekends"])
def test_dates_keep_the_phase_where_rows_are_skipped(skipped):
    import pandas as pd

    times = pd.date_range("2024", periods=len(HOURS), freq="h" if skipped == "rows" else "B")
    series = pd.Series(SERIES + 50 * (HOURS == 500), times, name="load")
    kept = ~scattered(len(HOURS), 0.05 if skipped == "rows" else 0)
    parts = decompose(series[kept], period=24)
    pd.testing.assert_series_equal(parts.low_rank + parts.sparse + parts.residual, series[kept])
    assert rms(parts.low_rank - USUAL[kept]) < 0.6
    assert parts.outliers.iloc[0].tolist()[:2] == [times[500], "load"]


@pytest.mark.needs("pandas")
@pytest.mark.parametrize("order", [1, -1])
def test_dates_keep_the_phase_with_the_newest_first_and_an_hour_repeated(order):
    import pandas as pd

    hours = HOURS - (HOURS > 300)  # The clock is put back, and what is measured keeps to the sun.
    times = pd.Timestamp("2024") + pd.to_timedelta(hours, "h")
    kept = ~scattered(len(HOURS), 0.05) | (np.abs(HOURS - 300) < 3)
    parts = decompose(pd.Series(SERIES, times)[kept][::order], period=24)
    assert rms(parts.low_rank - USUAL[kept][::order]) < 0.6


@pytest.mark.needs("polars")
def test_a_series_may_be_the_one_numeric_column_of_a_frame():
    import polars as pl

    frame = pl.DataFrame({"at": HOURS.astype("M8[h]").astype("M8[ms]"), "load": SERIES})
    parts = decompose(frame[:100].vstack(frame[105:]), period=24)
    assert rms(parts.low_rank["load"].to_numpy() - np.delete(USUAL, range(100, 105))) < 0.6
    assert isinstance(decompose(frame["load"], period=24).scores, pl.Series)


@pytest.mark.parametrize("value", [0, 4])
def test_a_constant_series_has_no_outliers(value):
    parts = decompose(np.full(30, value), period=5)
    np.testing.assert_allclose(parts.low_rank, value)
    assert not len(parts.outliers)


@pytest.mark.parametrize(
    ("series", "period", "cause"),
    [
        (SERIES, None, "period"),
        (SERIES, 2.5, "whole number"),
        (SERIES, 300, "3 whole cycles"),
        (np.c_[SERIES, SERIES], 24, "single series"),
        (SERIES * 1j, 24, "complex"),
    ],
)
def test_a_bad_series_names_its_cause(series, period, cause):
    with pytest.raises(ValueError, match=cause):
        decompose(series, period=period)


def stations():
    """Counts by station, day and hour, and their means."""
    rng = np.random.default_rng(0)
    factors = (rng.uniform(1, 8, (size, 2)) for size in (12, 20, 10))
    means = np.einsum("ir,jr,kr->ijk", *factors)
    return rng.poisson(means).astype(float), means


@pytest.mark.parametrize("missing", [np.s_[:, 3, 4], np.s_[5, 3], np.s_[2, :, 7]])
def test_a_missing_fibre_is_filled_from_the_other_axes(missing):
    counts, means = stations()
    counts[missing] = np.nan
    parts = decompose(counts)
    for fill in parts.filled, parts.low_rank:
        assert rms((fill / means - 1)[missing]) < 0.1
    assert not parts.residual[missing].any()


@pytest.mark.parametrize("axis", range(3))
def test_a_missing_slice_is_the_median_of_the_others(axis):
    counts, _ = stations()
    np.moveaxis(counts, axis, 0)[4] = np.nan
    with pytest.warns(UnmingleWarning, match=f"axis {axis} of X, first slice 4"):
        filled = decompose(counts).filled
    np.testing.assert_allclose(filled.take(4, axis), np.nanmedian(counts, axis), rtol=0.25)


def test_a_common_code_for_no_data_does_not_bend_the_cycle():
    rng = np.random.default_rng(0)
    cycle = 100 + 40 * np.sin(2 * np.pi * np.arange(24 * 14) / 24)
    coded = rng.random(len(cycle)) < 0.4
    parts = decompose(np.where(coded, -999, cycle + rng.normal(size=len(cycle))), period=24)
    np.testing.assert_array_equal(parts.sparse < -500, coded)
    assert np.abs(parts.low_rank - cycle).mean() < 2


@pytest.mark.parametrize("daily", [True, False])
def test_a_load_of_99_is_real_if_it_comes_daily_and_a_code_if_it_fills_whole_days(daily):
    hours = np.arange(24 * 14)
    full = hours % 24 < 8 if daily else hours < 24 * 4
    load = np.where(full, 99, np.random.default_rng(0).uniform(2, 12, len(hours)))
    np.testing.assert_array_equal(decompose(load, period=24).sparse > 50, full & (not daily))
