"""Sweep over a tall matrix in blocks of rows that fit the cache, on several threads."""

import operator
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any

from array_api_compat import is_numpy_array

from unmingle.cpu import MOST_THREADS, default_threads
from unmingle.prox import Array

Sums = tuple[Any, ...]

CACHED_ENTRIES = 2**16  # Few enough to stay in the cache, and enough to hide the interpreter.
DEVICE_ENTRIES = 2**22  # PyTorch spreads each operation itself, and blocks only bound the memory.
LEAST_ROWS = 128  # With fewer, products with the factors run at the speed of memory.


def sweep(matrix: Array, visit: Callable[[slice], Sums]) -> Sums:
    """Call `visit` with each block's rows, and add up what it returns.

    The order of the additions is fixed, so the sums do not depend on the number of threads.
    """
    height, width = matrix.shape
    threaded = is_numpy_array(matrix)
    rows = max(LEAST_ROWS, (CACHED_ENTRIES if threaded else DEVICE_ENTRIES) // width)
    blocks = [slice(top, top + rows) for top in range(0, height, rows)]
    if len(blocks) < 4 or not threaded:
        return _total(map(visit, blocks))
    shares = [blocks[first::MOST_THREADS] for first in range(min(MOST_THREADS, len(blocks)))]
    with ThreadPoolExecutor(default_threads()) as pool:
        return _total(pool.map(lambda share: _total(map(visit, share)), shares))


def _total(parts: Iterable[Sums]) -> Sums:
    return reduce(lambda a, b: tuple(map(operator.add, a, b)), parts)
