"""Robust regression of many rows on one basis, by iteratively reweighted least squares (IRLS)."""

import math

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers.linalg import adjoint, double, is_complex

INLIER_SIGMAS = 3.0  # Standard deviations within which an entry counts in full.
RIDGE_SHARE = 0.1  # Of the Bayesian ridge: enough for rows with few entries, too little to bias.
MAX_PRODUCTS = 2**22  # Products of two entries of the basis that are held at a time.
# The counts are fixed, so that a row's result does not depend on the others. The first rounds use
# Huber's weights, which converge from any start. The redescending ones then remove their bias.
CONVEX_ROUNDS, ROUNDS = 12, 20


def robust_regression(
    values: Array, observed: Array | None, basis: Array, ridge: Array, noise: float
) -> Array:
    """The coordinates in `basis` of rows that have outliers. Gaps in `values` must be zero."""
    xp = array_namespace(values)
    observed = xp.ones_like(values, dtype=xp.bool) if observed is None else observed
    weights = double(observed)
    middle = (xp.sum(observed, axis=1, keepdims=True) - 1).clip(min=0) // 2
    for round_ in range(ROUNDS):
        found = solve_rows(*normal_equations(weights, weights * values, basis), ridge)
        squares = xp.abs(values - found @ basis) ** 2
        ordered = xp.sort(xp.where(observed, squares, math.inf), axis=1, stable=False)
        # A row that fits badly so far must not have all its entries taken for outliers.
        scale = xp.sqrt(xp.take_along_axis(ordered, middle, axis=1)) / INLIER_SIGMAS
        weights = robust_weights(squares, scale.clip(min=noise), observed)
        if round_ < CONVEX_ROUNDS:
            weights = xp.sqrt(weights)
    return found


def robust_weights(squares: Array, noise: Array | float, observed: Array | None) -> Array:
    """Weights that are 1 for inliers, fall as the squared residual beyond, and are 0 at gaps."""
    weights = 1 / (squares / (INLIER_SIGMAS * noise) ** 2).clip(min=1)
    return weights if observed is None else weights * observed


def normal_equations(weights: Array, weighted: Array, basis: Array) -> tuple[Array, Array]:
    """Each row's Gram matrix and right-hand side, for its weighted regression on `basis`."""
    rank, width = basis.shape
    weights = weights + 0j if is_complex(basis) else weights
    gram: Array = 0
    step = max(1, MAX_PRODUCTS // max(1, rank * rank))
    for first in range(0, width, step):
        part = basis[:, first : first + step]
        pairs = (part.conj()[:, None] * part).reshape(rank * rank, part.shape[1])
        gram = gram + weights[:, first : first + step] @ pairs.T
    return gram.reshape(len(weights), rank, rank), weighted @ adjoint(basis)


def solve_rows(gram: Array, moments: Array, ridge: Array) -> Array:
    """Solve each row's normal equations, with `ridge` added to their diagonal."""
    xp, diagonal = array_namespace(gram), list(range(len(ridge)))
    # The relative term keeps rows solvable that have fewer entries than the rank, and no noise.
    gram[:, diagonal, diagonal] = gram[:, diagonal, diagonal] * (1 + 1e-14) + ridge
    return xp.linalg.solve(gram, moments[..., None])[..., 0]
