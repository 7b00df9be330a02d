"""Proximal maps: each returns ``argmin_u penalty(u) + ½‖u − x‖²``, an array of the shape of `x`.

They are written against the array API, so NumPy arrays and PyTorch tensors pass through the same
code, and tensors keep their device and their gradients. Thresholds are never negative.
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
    """Soft thresholding, the proximal map of ``threshold * |x|``.

    Parameters
    ----------
    x : array or tensor
        Real or complex values. They keep their sign or phase.
    threshold : float, or array that broadcasts against `x`
        The amount by which each magnitude shrinks.
    """
    xp = array_namespace(x)
    if xp.isdtype(x.dtype, "complex floating"):
        return x * _shrinkage_factor(xp.abs(x), threshold)
    x, threshold = _floating(x), _checked(threshold)
    return _relu(x - threshold) - _relu(-threshold - x)


def group_soft(x: Array, threshold: Array | float, axis: int | tuple[int, ...] = 0) -> Array:
    """Group soft thresholding, the proximal map of ``threshold * ‖x‖₁,₂``.

    This is Φ in equation (4b) of Van Luong et al.

    Parameters
    ----------
    x, threshold
        As for `soft`, but the threshold shrinks the Euclidean norm of each group.
    axis : int or tuple of int
        The axes that a group spans. By default a group is a column: one pixel across time.
    """
    xp = array_namespace(x)
    return x * _shrinkage_factor(
        xp.linalg.vector_norm(_floating(x), axis=axis, keepdims=True), threshold
    )


def garrote(x: Array, threshold: Array | float) -> Array:
    """The non-negative garrote, ``x * max(1 − t² / |x|², 0)``.

    It zeroes what `soft` zeroes, and hardly shrinks large values. Its penalty is not convex:
    ``t² (asinh(|u| / 2t) + |u| / (|u| + √(|u|² + 4t²)))``.

    Parameters
    ----------
    x, threshold
        As for `soft`.
    """
    kept = _shrinkage_factor(array_namespace(x).abs(_floating(x)), threshold)
    return x * kept * (2 - kept)


def l1_l1(
    x: Array, reference: Array, threshold: Array | float, reference_threshold: Array | float
) -> Array:
    """Equations (9) and (10) of Van Luong et al.: the reweighted ℓ₁-ℓ₁ proximal map.

    It solves their equation (8), whose penalty is ``threshold * |x| + reference_threshold *
    |x − reference|``. Values are drawn to two plateaus, at 0 and at the reference.

    Parameters
    ----------
    x, reference : array or tensor
        Real values, and the prediction s_P of each.
    threshold, reference_threshold : float, or array that broadcasts against `x`
        λ₂|q|/c and λ₃|q|/c.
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
    between = _relu(rising) - _relu(rising - height)
    return side * (between + _relu(x - height - both) - _relu(-both - x))


def singular_value_threshold(x: Array, threshold: Array | float) -> Array:
    """Singular value thresholding, the proximal map of ``threshold * ‖x‖_*``.

    This is Γ in equation (4a) of Van Luong et al.

    Parameters
    ----------
    x : array or tensor of shape (..., n, m)
        One matrix or a batch of them, real or complex.
    threshold : float, or array with one for each matrix
        The amount by which each singular value shrinks.
    """
    u, s, vh = thresholded_svd(x, threshold)
    return (u * s[..., None, :]) @ vh


def thresholded_svd(x: Array, threshold: Array | float) -> tuple[Array, Array, Array]:
    """The factors U, s and Vᴴ of `singular_value_threshold`."""
    u, s, vh = array_namespace(x).linalg.svd(_floating(x), full_matrices=False)
    return u, _relu(s - _like(_checked(threshold), s)[..., None]), vh


def gram_shrinkage(gram: Array, threshold: Array | float, power: int = 1) -> tuple[Array, ...]:
    """Singular value thresholding of X from its Gram matrix, at less than half the cost of an SVD.

    Returns the matrix F for which the result is ``F X`` if `gram` is ``X Xᴴ``, or ``X F`` if it is
    ``Xᴴ X``. Also returns the singular values, the factors by which they shrink, and the singular
    vectors. A `power` of 2 gives the garrote. Small singular values keep only half of their digits.
    """
    xp = array_namespace(gram)
    squares, vectors = xp.linalg.eigh(gram)
    values = xp.sqrt(_relu(squares))
    kept = values > threshold
    factors = xp.where(kept, 1 - (threshold / xp.where(kept, values, 1)) ** power, 0)
    return (vectors * factors[..., None, :]) @ vectors.conj().mT, values, factors, vectors


def _shrinkage_factor(magnitude: Array, threshold: Array | float) -> Array:
    """The share of each magnitude that soft thresholding leaves."""
    xp = array_namespace(magnitude)
    return _relu(magnitude - _checked(threshold)) / xp.where(magnitude > 0, magnitude, 1)


def _relu(x: Array) -> Array:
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
