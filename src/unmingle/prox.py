"""Proximal maps: each returns ``argmin_u penalty(u) + ½‖u − x‖²``.

They are written against the array API, so NumPy arrays and PyTorch tensors pass through the same
code, and tensors keep their device and their gradients. A threshold is a number or an array that
broadcasts against `x`, and is never negative.
"""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device

from unmingle.errors import InputError

Array: TypeAlias = Any
"""A NumPy array or a PyTorch tensor."""

__all__ = ["garrote", "group_soft", "l1_l1", "singular_value_threshold", "soft"]


def soft(x: Array, threshold: Array | float) -> Array:
    """Proximal map of ``threshold * |x|``: shrink each magnitude, keep its sign or phase."""
    xp = array_namespace(x)
    if xp.isdtype(x.dtype, "complex floating"):
        return x * _kept(xp.abs(x), threshold)
    x, threshold = _floating(x), _checked(threshold)
    return _ramp(x - threshold) - _ramp(-threshold - x)


def group_soft(x: Array, threshold: Array | float, axis: int | tuple[int, ...] = 0) -> Array:
    """Proximal map of ``threshold * ‖x‖₁,₂``: shrink the length of each group along `axis`.

    By default a group is a column: one pixel across time.
    """
    xp = array_namespace(x)
    return x * _kept(xp.linalg.vector_norm(_floating(x), axis=axis, keepdims=True), threshold)


def garrote(x: Array, threshold: Array | float) -> Array:
    """The non-negative garrote, ``x * max(1 − t² / |x|², 0)``.

    It zeroes what `soft` zeroes, and leaves large values almost whole. Its penalty is not convex:
    ``t² (asinh(|u| / 2t) + |u| / (|u| + √(|u|² + 4t²)))``.
    """
    kept = _kept(array_namespace(x).abs(_floating(x)), threshold)
    return x * kept * (2 - kept)


def l1_l1(
    x: Array, reference: Array, threshold: Array | float, reference_threshold: Array | float
) -> Array:
    """Proximal map of ``threshold * |x| + reference_threshold * |x − reference|``, for real `x`.

    These are equations (9) and (10) of Van Luong et al., "A deep-unfolded reference-based RPCA
    network for video foreground-background separation", with ``threshold = λ₂|q|/c`` and
    ``reference_threshold = λ₃|q|/c``. Values are drawn to two plateaus, at 0 and at the reference.
    """
    xp, x = array_namespace(x), _floating(x)
    reference = _floating(_like(reference, x))
    threshold, reference_threshold = _checked(threshold), _checked(reference_threshold)
    if xp.isdtype(xp.result_type(x, reference), "complex floating"):
        raise InputError("the ℓ1-ℓ1 operator orders its values, so they cannot be complex")
    # Mirrored so that the reference is positive, the map is three ramps: one up to the plateau at
    # 0, one between the plateaus, where the penalties pull against each other, and one beyond.
    side = 1 - 2 * xp.astype(reference < 0, reference.dtype)
    x, height = side * x, side * reference
    both, rising = threshold + reference_threshold, x - (threshold - reference_threshold)
    between = _ramp(rising) - _ramp(rising - height)
    return side * (between + _ramp(x - height - both) - _ramp(-both - x))


def singular_value_threshold(x: Array, threshold: Array | float) -> Array:
    """Proximal map of ``threshold * ‖x‖_*`` for each matrix on the last two axes.

    An array of thresholds has one for each matrix.
    """
    u, s, vh = array_namespace(x).linalg.svd(_floating(x), full_matrices=False)
    return (u * _ramp(s - _like(_checked(threshold), s)[..., None])[..., None, :]) @ vh


def _kept(magnitude: Array, threshold: Array | float) -> Array:
    """The share of each magnitude that soft thresholding leaves."""
    xp = array_namespace(magnitude)
    return _ramp(magnitude - _checked(threshold)) / xp.where(magnitude > 0, magnitude, 1)


def _ramp(x: Array) -> Array:
    """``max(x, 0)``. The array API's spellings take many times as long, in either library."""
    return x.relu() if hasattr(x, "relu") else x.clip(min=0)


def _checked(threshold: Array | float) -> Array | float:
    """A threshold that can be negated, and that as a number leaves the precision to the values."""
    if isinstance(threshold, Real):
        if threshold < 0:
            raise InputError(f"a threshold must not be negative, but it is {threshold}")
        return float(threshold)
    unsigned = isinstance(threshold, np.ndarray) and threshold.dtype.kind in "bu"
    return _floating(threshold) if unsigned else threshold


def _like(value: Array | float, x: Array) -> Array:
    """A plain number as an array that suits `x`; an array as it is."""
    if isinstance(value, Real):
        return array_namespace(x).asarray(float(value), dtype=x.dtype, device=device(x))
    return value


def _floating(x: Array) -> Array:
    xp = array_namespace(x)
    return xp.astype(x, xp.float64) if xp.isdtype(x.dtype, ("integral", "bool")) else x
