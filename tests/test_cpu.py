"""Threads and compilation."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from numba.core.caching import CacheImpl
from threadpoolctl import threadpool_info, threadpool_limits

from unmingle.cpu import awaits_compiling, compiled, ordered_map, read_ahead, serial_blas
from unmingle.errors import InputError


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


def test_an_ordered_map_reads_a_bounded_way_ahead_and_raises_a_read_error_last():
    read = []

    def items():
        for item in range(6):
            read.append(item)
            yield item
        raise InputError("damaged")

    with ThreadPoolExecutor(2) as pool:
        results = ordered_map(partial(pool.submit, str), items(), depth=2)
        assert (next(results), read) == ("0", [0, 1, 2])
        assert [next(results) for _ in range(5)] == list("12345")
        with pytest.raises(InputError, match="damaged"):
            next(results)


def test_reading_ahead_keeps_every_item_in_order():
    assert list(read_ahead(iter(range(4)))) == [0, 1, 2, 3]


def test_a_kernel_awaits_compiling_until_it_is_in_the_cache(monkeypatch, tmp_path):
    def double(x):
        return 2 * x

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    kernel, in_another_process = compiled(double), compiled(double)
    assert awaits_compiling(kernel)
    kernel(1)
    assert not awaits_compiling(in_another_process)
