"""Apply a function to the rows of matrices in memory, on disk or in Dask, a block at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from mmap import mmap
from operator import call
from typing import Any

import numpy as np
from array_api_compat import is_dask_array, is_torch_array

from unmingle.containers.arrays import as_numpy
from unmingle.cpu import default_threads, ordered_map, serial_blas
from unmingle.errors import InputError, OutputError
from unmingle.prox import Array
from unmingle.solvers.linalg import CACHED_ENTRIES, MIN_ROWS, double
from unmingle.solvers.robust import sample

LOADED_ENTRIES = 2**23  # A smaller memory map is treated as any other array.
CHUNK_ENTRIES = 2**21  # In a task of Dask's, which holds several results of that size.
MOST_ENTRIES = 2**20  # In a block of long rows.
SAMPLED_ENTRIES, SAMPLED_COLUMNS = 2**20, 4096

Function = Callable[..., tuple[Array, ...]]


def is_stored(x: Array) -> bool:
    """Whether `x` may be too large for memory."""
    owner = x
    while isinstance(owner, np.ndarray):  # A view of a memory map need not be an `np.memmap`.
        owner = owner.base
    return is_dask_array(x) or (isinstance(owner, mmap) and x.size > LOADED_ENTRIES)


def with_gaps(block: Array, observed: Array | None) -> Array:
    """In double precision, with NaN at the gaps."""
    block = double(np.asarray(block))
    block = block if observed is None else np.where(observed, block, np.nan)
    if np.isinf(block).any():
        raise InputError("X contains infinity; use NaN for a value that is missing")
    return block


def take(rows: Any, *matrices: Any, columns: Any = slice(None)) -> list[Any]:
    """Read these cells of each matrix into a NumPy array. None stays None."""

    def cells(matrix: Array) -> Array:
        if isinstance(matrix, np.ndarray) and not isinstance(columns, slice):
            return matrix[np.ix_(rows, columns)]  # Whole rows could be too long for memory.
        part = matrix[rows][:, columns]
        return as_numpy(part) if is_torch_array(part) else part

    parts = [None if matrix is None else cells(matrix) for matrix in matrices]
    if is_dask_array(parts[0]):
        parts = list(import_module("dask").compute(*parts))
    return [None if part is None else np.asarray(part) for part in parts]


def take_sample(*matrices: Any) -> list[Any]:
    """The same few rows of each matrix, in the columns ``sample(width, SAMPLED_COLUMNS)``."""
    height, width = matrices[0].shape
    columns = sample(width, SAMPLED_COLUMNS)
    return take(sample(height, SAMPLED_ENTRIES // len(columns)), *matrices, columns=columns)


def map_rows(function: Function, *matrices: Array | None, stored: bool = False) -> list[Array]:
    """Call `function` with the same rows of each matrix, and join each of its results.

    A Dask array gives lazy Dask arrays. If `stored`, others give memory maps of temporary files.
    """
    if is_dask_array(matrices[0]):
        return _map_lazily(function, *matrices)
    threads = default_threads()
    with serial_blas, ThreadPoolExecutor(threads) as pool:
        blocks = _blocks(*matrices)
        results = ordered_map(lambda block: pool.submit(function, *block), blocks, 2 * threads)
        return _write(results) if stored else _join(results)


def collect(function: Function, *matrices: Array) -> list[Array]:
    """As `map_rows`, but into memory, so the results need not have a row for each row."""
    if is_dask_array(matrices[0]):
        return _join(import_module("dask").compute(*_tasks(function, *matrices)[0]))
    return map_rows(function, *matrices)


def _blocks(*matrices: Any) -> Iterator[list[Any]]:
    height, width = matrices[0].shape
    step = max(1, CACHED_ENTRIES // max(width, 1), min(MIN_ROWS, MOST_ENTRIES // max(width, 1)))
    return (take(slice(top, top + step), *matrices) for top in range(0, height, step))


def _join(results: Iterable[tuple[Array, ...]]) -> list[Array]:
    return [np.concatenate(blocks) for blocks in zip(*results, strict=True)]


def _write(results: Iterator[tuple[Array, ...]]) -> list[Array]:
    """The files have no names, so the system deletes each when its array is released."""
    blocks, height = next(results), 0
    forms = [(block.dtype, block.shape[1:]) for block in blocks]
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in blocks]
        while blocks:
            try:
                for file, block in zip(files, blocks, strict=True):
                    block.tofile(file)
            except OSError as error:
                raise OutputError(
                    f"{tempfile.gettempdir()}: the results cannot be written ({error});"
                    " set TMPDIR to a folder with more room"
                ) from error
            blocks, height = next(results, ()), height + len(blocks[0])
        return [
            np.memmap(file, dtype, "r+", shape=(height, *row))
            if all(row)
            else np.empty((height, *row), dtype)
            for file, (dtype, row) in zip(files, forms, strict=True)
        ]


def _map_lazily(function: Function, *matrices: Any) -> list[Array]:
    da = import_module("dask.array")
    tasks, heights = _tasks(function, *matrices)
    examples = function(*(x if x is None else np.ones((1, x.shape[1]), x.dtype) for x in matrices))
    return [
        da.concatenate(
            [
                da.from_delayed(task[at], (height, *example.shape[1:]), example.dtype)
                for task, height in zip(tasks, heights, strict=True)
            ]
        )
        for at, example in enumerate(examples)
    ]


def _tasks(function: Function, *matrices: Any) -> tuple[list[Any], tuple[int, ...]]:
    """A Dask task for each chunk of whole rows, and the heights of those chunks."""
    dask, da, first = import_module("dask"), import_module("dask.array"), matrices[0]
    most = max(1, CHUNK_ENTRIES // max(first.shape[1], 1))
    heights = tuple(
        min(most, size - top) for size in first.chunks[0] for top in range(0, size, most)
    )
    chunks = [
        [None] * len(heights)
        if matrix is None
        else da.asarray(matrix).rechunk((heights, -1)).to_delayed(optimize_graph=False).ravel()
        for matrix in matrices
    ]
    shared = dask.delayed(partial(_map_chunk, function))  # One copy of its model serves all chunks.
    return [dask.delayed(call)(shared, *blocks) for blocks in zip(*chunks, strict=True)], heights


def _map_chunk(function: Function, *matrices: Array | None) -> list[Array]:
    """Dask has the threads."""
    with serial_blas:
        return _join(function(*blocks) for blocks in _blocks(*matrices))
