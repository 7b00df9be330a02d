"""Subtraction that does not wrap around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def signed_difference(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """``first − second`` for arrays of one dtype, in a signed dtype that holds it."""
    size = min(first.dtype.itemsize, 4)  # No integer is wider than 64 bits.
    signed = np.promote_types(first.dtype, f"u{size}" if first.dtype.kind == "i" else np.int16)
    return np.asarray(np.subtract(first, second, dtype=signed))
