"""Threads and compilation."""

from numba.core.caching import CacheImpl
from threadpoolctl import threadpool_info, threadpool_limits

from unmingle.cpu import compiled, serial_blas


def test_fits_that_overlap_keep_blas_serial_and_then_restore_it():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = threads()
        serial_blas.__enter__()
        with serial_blas:
            serial_blas.__exit__()
            assert threads() <= {1}
        assert threads() == before


def test_kernels_compile_with_nowhere_to_cache_them(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert compiled(lambda x: x + 1)(2) == 3
