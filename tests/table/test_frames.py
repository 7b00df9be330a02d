"""Data frames and xarray keep their labels, and what is not a measurement is carried through."""

import datetime
import decimal

import numpy as np
import pytest
from table.tables import UNITS, survey

import unmingle

X, TRUTH = survey(100)
X[30, 3] *= 10
X[8, 5] = np.nan
NAMES = [f"sensor {letter}" for letter in "abcdefgh"]
OTHERS = {
    "customer_id": [7 * k**2 for k in range(100)],
    "number": list(range(101, 201)),
    "name": ["x", None] * 50,
    "day": [datetime.date(2020, 1, 1) + datetime.timedelta(k) for k in range(100)],
    "checked": [True] + [False] * 99,
}
COLUMNS = OTHERS | dict(zip(NAMES, X.T, strict=True)) | {"grid": np.arange(100) % 7}


@pytest.mark.parametrize("solver", ["decompose", "pcp"])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_only_measurements_are_modelled(library, solver):
    solve, frame = getattr(unmingle, solver), pytest.importorskip(library).DataFrame(COLUMNS)
    parts, plain = solve(frame), solve(np.c_[X, COLUMNS["grid"]])
    assert parts.carried == tuple(OTHERS)
    for name in "low_rank", "sparse", "residual", "scores", "filled":
        part = getattr(parts, name)
        assert list(part.columns) == list(COLUMNS)
        assert part[["name", "day", "checked"]].equals(frame[["name", "day", "checked"]])
        np.testing.assert_allclose(part[NAMES].to_numpy(), getattr(plain, name)[:, :8])
    assert parts.low_rank["number"].equals(frame["number"])
    assert not parts.scores["number"].to_numpy().any()
    assert parts.filled["grid"].equals(frame["grid"])
    assert isinstance(parts.outliers, type(frame))
    assert list(parts.outliers.columns) == ["row", "column", "value", "expected", "score"]
    worst = plain.outliers[0]
    assert (parts.outliers["row"][0], parts.outliers["column"][0]) == (
        worst.row,
        NAMES[worst.column],
    )
    assert isinstance(parts.row_scores, type(frame["grid"]))


@pytest.mark.needs("pandas")
def test_pandas_labels_may_be_anything():
    import pandas as pd

    index = pd.MultiIndex.from_product([["a", "a"], range(50)])
    frame = pd.DataFrame(X, index, [0, 0, "x", ("y", 1), 4, 5, 6, 7]).astype({5: "Float64"})
    parts = unmingle.decompose(frame)
    assert parts.outliers.iloc[0].tolist()[:3] == [("a", 30), ("y", 1), X[30, 3]]
    assert parts.outliers["expected"][0] == pytest.approx(TRUTH[30, 3], abs=0.3 * UNITS[3])
    assert parts.row_scores.index.equals(index)
    assert parts.filled.columns.equals(frame.columns)
    assert parts.filled.iloc[8, 5] == pytest.approx(TRUTH[8, 5], abs=0.3 * UNITS[5])
    assert frame.iloc[8, 5] is pd.NA


@pytest.mark.needs("pandas")
def test_a_mask_may_cover_the_whole_frame():
    import pandas as pd

    frame = pd.DataFrame(COLUMNS)
    mask = frame.notna()
    mask.loc[30, "sensor d"] = False
    filled = unmingle.decompose(frame, observed=mask).filled
    assert filled.loc[30, "sensor d"] == pytest.approx(TRUTH[30, 3], abs=0.3 * UNITS[3])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_without_numbers_says_so(library):
    with pytest.raises(ValueError, match=r"no column of numbers.*'name'"):
        unmingle.decompose(pytest.importorskip(library).DataFrame(OTHERS))


@pytest.mark.needs("xarray")
def test_xarray_keeps_its_coordinates():
    import xarray as xr

    array = xr.DataArray(X, {"time": np.arange(100) * 10, "sensor": NAMES}, attrs={"site": "A"})
    parts = unmingle.decompose(array, observed=array.notnull().T)
    xr.testing.assert_identical(parts.filled.where(array.notnull()), array)
    assert parts.row_scores.idxmax("time") == 300
    assert (parts.outliers[0].row, parts.outliers[0].column) == (300, "sensor d")


def test_numbers_are_modelled_however_pandas_holds_them():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(X, columns=NAMES)
    held = frame.astype({NAMES[0]: pd.SparseDtype(float), NAMES[5]: object})
    held.loc[8, NAMES[5]] = None
    held[NAMES[3]] = frame[NAMES[3]].map(decimal.Decimal)
    parts = unmingle.decompose(held)
    assert parts.carried == ()
    np.testing.assert_allclose(parts.scores, unmingle.decompose(X).scores, atol=1e-6)


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(ValueError, match=r"X\.collect\(\)"):
        unmingle.decompose(pytest.importorskip("polars").LazyFrame(COLUMNS))
