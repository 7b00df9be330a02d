"""Linear algebra for NumPy arrays and PyTorch tensors alike, and threaded sums over blocks."""

import math
import operator
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace, device, is_numpy_array

from unmingle.cpu import MAX_THREADS, Inline, default_threads
from unmingle.prox import Array

Sums = tuple[Any, ...]

CACHED_ENTRIES = 2**16  # A block this size fits the cache, and hides the interpreter's overhead.
DEVICE_ENTRIES = 2**22  # PyTorch has threads of its own, so its blocks only bound the memory.
MIN_ROWS = 128  # With fewer, products with the factors run at the speed of memory.


@dataclass(frozen=True)
class ThinSVD:
    """The thin singular value decomposition ``left * values @ right``."""

    left: Array
    values: Array
    right: Array

    @classmethod
    def of_product(cls, a: Array, b: Array) -> Self:
        """The SVD of ``a @ b``, without forming it."""
        xp = array_namespace(a)
        if not a.shape[1]:
            return cls(a, xp.abs(b[:, 0]), b)
        q, r = xp.linalg.qr(a)
        u, values, right = xp.linalg.svd(r @ b, full_matrices=False)
        return cls(q @ u, values, right)

    @property
    def rank(self) -> int:
        return len(self.values)

    def rows(self, rows: slice = slice(None)) -> Array:
        """These rows of the matrix."""
        return (self.left[rows] * self.values) @ self.right

    def truncated(self, rank: int) -> Self:
        return type(self)(self.left[:, :rank], self.values[:rank], self.right[:rank])

    def above(self, threshold: float) -> Self:
        return self.truncated(int((self.values > threshold).sum()))

    def transposed(self) -> Self:
        return type(self)(self.right.T, self.values, self.left.T)


def is_complex(x: Array) -> bool:
    # This runs for every block, where the array API's `isdtype` would take a tenth of the time.
    return bool(x.dtype.kind == "c" if isinstance(x, np.ndarray) else x.is_complex())


def double(x: Array) -> Array:
    """`x` in double precision, copied only if need be."""
    if isinstance(x, np.ndarray):
        return x.astype(complex if is_complex(x) else float, copy=False)
    return x.cdouble() if is_complex(x) else x.double()


def zeros(shape: tuple[int, ...], like: Array) -> Array:
    """Zeros in double precision, real or complex and on the same device as `like`."""
    return array_namespace(like).zeros(shape, dtype=double(like[:0]).dtype, device=device(like))


def gaussian(shape: tuple[int, ...], like: Array) -> Array:
    """The same normal deviates at every call and on every device."""
    values = np.random.default_rng(shape).standard_normal(shape)
    return zeros(shape, like) + array_namespace(like).asarray(values, device=device(like))


def contiguous(x: Array) -> Array:
    return np.ascontiguousarray(x) if is_numpy_array(x) else x.contiguous()


def adjoint(x: Array) -> Array:
    return x.conj().T if is_complex(x) else x.T


def inner(a: Array, b: Array) -> float:
    """The real inner product of two arrays of one shape."""
    product = a.reshape(-1) @ (b.conj() if is_complex(b) else b).reshape(-1)
    return float(product.real)


def energy(x: Array) -> float:
    """The squared Frobenius norm."""
    return inner(x, x)


def median(x: Array) -> float:
    """The upper median of all the entries, or 0 if there are none."""
    ordered = array_namespace(x).sort(x.reshape(-1), stable=False)
    return float(ordered[len(ordered) // 2]) if len(ordered) else 0.0


def spectral_norm(x: Array) -> float:
    gram = adjoint(x) @ x if x.shape[0] > x.shape[1] else x @ adjoint(x)
    return math.sqrt(array_namespace(x).linalg.eigvalsh(gram).max())


def sweep(matrix: Array, visit: Callable[[slice], Sums]) -> Sums:
    """Call `visit` with each cache-sized block of rows, on several threads, and sum its results.

    The order of the additions is fixed, so the sums do not depend on the number of threads.
    """
    height, width = matrix.shape
    threaded = is_numpy_array(matrix)
    rows = max(MIN_ROWS, (CACHED_ENTRIES if threaded else DEVICE_ENTRIES) // width)
    blocks = [slice(top, top + rows) for top in range(0, height, rows)]
    if len(blocks) < 4 or not threaded:
        return _total(map(visit, blocks))
    shares = [blocks[first::MAX_THREADS] for first in range(min(MAX_THREADS, len(blocks)))]
    threads = default_threads()
    with ThreadPoolExecutor(threads) if threads > 1 else Inline() as pool:
        return _total(pool.map(lambda share: _total(map(visit, share)), shares))


def _total(parts: Iterable[Sums]) -> Sums:
    return reduce(lambda a, b: tuple(map(operator.add, a, b)), parts)
