"""Robust regression of many rows on one basis."""

import math

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers.algebra import adjoint, double, is_complex

INLYING = 3.0  # Standard deviations within which an entry counts in full.
PRIOR = 0.1  # Share of the Bayesian ridge: enough for rows with few entries, too little to bias.
PAIRS = 2**22  # Products of two entries of the basis that are held at a time.
# Fixed, so that a row's result does not depend on the others. The convex rounds approach the
# least absolute residual from any start; the rest remove the pull that outliers have on it.
CONVEX_ROUNDS, ROUNDS = 12, 20


def fit_rows(values: Array, seen: Array | None, basis: Array, ridge: Array, noise: float) -> Array:
    """The coordinates in `basis` of rows that have outliers, and zeros at their gaps."""
    xp = array_namespace(values)
    seen = xp.ones_like(values, dtype=xp.bool) if seen is None else seen
    weights = double(seen)
    middle = (xp.sum(seen, axis=1, keepdims=True) - 1).clip(min=0) // 2
    for round_ in range(ROUNDS):
        found = solve_rows(*normal_equations(weights, weights * values, basis), ridge)
        squares = xp.abs(values - found @ basis) ** 2
        ordered = xp.sort(xp.where(seen, squares, math.inf), axis=1, stable=False)
        # A row that fits badly so far must not have all its entries taken for outliers.
        scale = xp.sqrt(xp.take_along_axis(ordered, middle, axis=1)) / INLYING
        weights = robust_weights(squares, scale.clip(min=noise), seen)
        if round_ < CONVEX_ROUNDS:
            weights = xp.sqrt(weights)
    return found


def robust_weights(squares: Array, noise: Array | float, seen: Array | None) -> Array:
    """From squared residuals: 1 for inliers, falling as the square beyond, and 0 at gaps."""
    weights = 1 / (squares / (INLYING * noise) ** 2).clip(min=1)
    return weights if seen is None else weights * seen


def normal_equations(weights: Array, weighted: Array, basis: Array) -> tuple[Array, Array]:
    """Of the weighted regression of each row of the data on the rows of `basis`."""
    rank, width = basis.shape
    weights = weights + 0j if is_complex(basis) else weights
    gram: Array = 0
    step = max(1, PAIRS // max(1, rank * rank))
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
