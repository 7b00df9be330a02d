"""Memory maps and Dask arrays are fitted on a sample, and split a block at a time."""

import tempfile
import tracemalloc

import numpy as np
import pytest
from solvers.planted import error, plant
from table.tables import NOISE, UNITS, f_score, rms, scattered, survey

from unmingle import UnmingleWarning, decompose
from unmingle.errors import OutputError
from unmingle.solvers import blocks
from unmingle.table import fitting


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """Saves an array and maps it. With these limits, a small one counts as large."""
    monkeypatch.setattr(blocks, "LOADED_ENTRIES", 1000)
    monkeypatch.setattr(blocks, "CACHED_ENTRIES", 2**12)
    monkeypatch.setattr(blocks, "default_threads", lambda: 2)
    monkeypatch.setattr(fitting, "SAMPLED_ENTRIES", 2**13)

    def save(array):
        np.save(tmp_path / "x.npy", array)
        return np.load(tmp_path / "x.npy", mmap_mode="r")

    return save


def test_a_memory_map_is_split_in_less_memory_than_it_takes(mapped):
    X, truth = survey(60_000)
    wrong = scattered(X.shape, 0.01)
    X = mapped(X + 3 * UNITS * wrong)
    decompose(X[:200])  # Compiles.
    tracemalloc.start()
    parts = decompose(np.asarray(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert isinstance(parts.low_rank, np.memmap)
    assert f_score(parts.sparse != 0, wrong) > 0.95
    assert rms((parts.low_rank - truth) / NOISE) < 0.8
    np.testing.assert_allclose(parts.left.T @ parts.left, np.eye(3), atol=1e-6)
    np.testing.assert_allclose(
        parts.left * parts.singular_values @ parts.right, parts.low_rank, atol=1e-6
    )


@pytest.mark.parametrize("phase", [False, True])
@pytest.mark.parametrize("shape", [(600, 30), (30, 20, 30)])
def test_a_planted_memory_map_is_recovered(mapped, shape, phase):
    X, low_rank, sparse = plant((shape[0], np.prod(shape[1:])), outliers=0.03, phase=phase)
    gaps = scattered(shape, 0.05)
    parts = decompose(mapped(np.where(gaps, 99, X.reshape(shape))), observed=~gaps)
    assert error(parts.low_rank, low_rank.reshape(shape)) < 1e-6
    assert error(parts.left * parts.singular_values @ parts.right, low_rank) < 1e-6
    assert error(parts.filled[gaps], low_rank.reshape(shape)[gaps]) < 1e-5
    assert len(parts.outliers) == np.count_nonzero(sparse.reshape(shape)[~gaps])


def test_the_columns_of_a_wide_memory_map_may_be_in_any_units(mapped):
    X, low_rank, _ = plant((40, 600), outliers=0.02, noise=0.05)
    units = np.logspace(-2, 3, 600)
    assert error(decompose(mapped(X * units)).low_rank / units, low_rank) < 0.05


def test_an_unobserved_column_of_a_memory_map_is_warned_of(mapped):
    with pytest.warns(UnmingleWarning, match="columns 8"):
        decompose(mapped(np.c_[survey()[0], np.full(400, np.nan)]))


def test_a_full_disk_is_named(mapped, monkeypatch):
    X = mapped(survey()[0])
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: open(X.filename, "rb", 0))  # noqa: PTH123, SIM115
    with pytest.raises(OutputError, match="TMPDIR"):
        decompose(X)


@pytest.mark.needs("distributed")
def test_a_dask_array_gives_lazy_results_on_a_cluster():
    import dask.array as da
    from distributed import Client, LocalCluster

    X, _ = survey()
    X[3, 4], X[250, 1] = np.nan, 40
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        parts, expected = decompose(da.from_array(X, chunks=(150, 5))), decompose(X)
        names = (
            "low_rank",
            "sparse",
            "residual",
            "scores",
            "filled",
            "row_scores",
            "singular_values",
        )
        lazy = [getattr(parts, name) for name in names]
        assert all(isinstance(part, da.Array) for part in lazy)
        for name, found in zip(names, client.compute(lazy, sync=True), strict=True):
            np.testing.assert_allclose(found, getattr(expected, name), atol=1e-6, err_msg=name)
        assert (parts.outliers[0].row, parts.outliers[0].column) == (250, 1)


@pytest.mark.needs("dask", "xarray")
def test_a_lazy_stack_in_xarray_stays_lazy_and_labelled(mapped):
    import xarray as xr

    X, low_rank, _ = plant((30, 600), outliers=0.03)
    stack = xr.DataArray(X.reshape(30, 20, 30), dims=("t", "y", "x")).chunk({"t": 10})
    parts = decompose(stack)
    assert parts.low_rank.chunks
    assert parts.low_rank.dims == stack.dims
    assert error(parts.low_rank.values.reshape(X.shape), low_rank) < 1e-6
    assert error((parts.left * parts.singular_values @ parts.right).compute(), low_rank) < 1e-6


def test_the_mask_of_a_dask_array_marks_its_gaps():
    da = pytest.importorskip("dask.array")
    X, _ = survey(100)
    gaps = scattered(X.shape, 0.05)
    masked = da.ma.masked_equal(da.from_array(np.where(gaps, -999, X), (50, 8)), -999)
    np.testing.assert_allclose(
        decompose(masked).filled, decompose(np.where(gaps, np.nan, X)).filled
    )


@pytest.mark.needs("dask")
@pytest.mark.parametrize("entries", [2**22, 2**10])
def test_lines_that_are_missing_altogether_are_not_filled_with_zeros(entries, monkeypatch):
    """Whether the frames are sampled, or the pixels."""
    monkeypatch.setattr(fitting, "SAMPLED_ENTRIES", entries)
    rng = np.random.default_rng(0)
    scene = rng.uniform(100, 200, (12, 14))
    frames = scene + rng.normal(size=(30, 12, 14))
    frames[7], frames[:, 2, 3] = np.nan, np.nan
    with pytest.warns(UnmingleWarning, match="nothing is observed"):
        parts = decompose(pytest.importorskip("dask.array").from_array(frames))
    filled = np.asarray(parts.filled)
    np.testing.assert_array_equal(np.isnan(filled).all(axis=0), np.isnan(frames).all(axis=0))
    assert np.nanmax(np.abs(filled[7] - scene)) < 2
    assert np.isfinite(parts.row_scores).all()
