"""Robust regression of many rows on one basis, by iteratively reweighted least squares (IRLS)."""

import math

from array_api_compat import array_namespace, device

from unmingle.prox import Array
from unmingle.solvers.linalg import adjoint, double, is_complex

INLIER_SIGMAS = 3.0  # Standard deviations within which an entry counts in full.
RIDGE_SHARE = 0.1  # Of the Bayesian ridge: enough for rows with few entries, too little to bias.
MAX_PRODUCTS = 2**22  # Products of two entries of the basis that are held at a time.
# The first rounds use Huber's weights, which converge from any start. The redescending ones then
# remove their bias. Each row stops by itself, so that its result does not depend on the others.
CONVEX_ROUNDS, REDESCENDING_ROUNDS = 12, 16
SAFE_LEVERAGE = 0.75  # Up to this, leaving an entry out at most doubles the noise of its residual.
UNUSUAL_LEVERAGE = 3  # Times the mean. Among few columns, a high one is ordinary.
LEAST_PRECISION = 0.01  # So that an entry 30 standard deviations off is always an outlier.
SETTLED = 0.1  # Of the noise: a row whose coordinates move less is done.


def robust_regression(
    values: Array,
    observed: Array | None,
    basis: Array,
    ridge: Array,
    noise: float,
    trust: Array | float = 1.0,
) -> Array:
    """The coordinates in `basis` of rows that have outliers. Gaps in `values` must be zero.

    Squared residuals are judged after they are multiplied by `trust`, as `precision` gives it.
    """
    xp = array_namespace(values)
    observed = xp.ones_like(values, dtype=xp.bool) if observed is None else observed
    weights = double(observed)
    found = solve_rows(*normal_equations(weights, weights * values, basis), ridge)
    for convex, rounds in (True, CONVEX_ROUNDS), (False, REDESCENDING_ROUNDS):
        active = xp.arange(len(values), device=device(values))
        for _ in range(rounds):
            rows, known, old = values[active], observed[active], found[active]
            squares = xp.abs(rows - old @ basis) ** 2 * trust
            weights = robust_weights(squares, _row_noise(squares, known, noise), known)
            weights = xp.sqrt(weights) if convex else weights
            found[active] = new = solve_rows(
                *normal_equations(weights, weights * rows, basis), ridge
            )
            active = active[xp.sum(xp.abs(new - old) ** 2, axis=1) > (SETTLED * noise) ** 2]
            if not len(active):
                break
    return found


def precision(basis: Array) -> Array:
    """How well the rest of a row predicts each entry, given a `basis` with orthonormal rows.

    An entry of leverage h that is left out of the fit is off by the noise over √(1 − h). Held to
    the noise alone, a frame that is unlike all others would be replaced by wild extrapolations.
    """
    xp = array_namespace(basis)
    leverage = xp.sum(xp.abs(basis) ** 2, axis=0)
    high = max(SAFE_LEVERAGE, UNUSUAL_LEVERAGE * basis.shape[0] / basis.shape[1])
    return xp.where(leverage > high, 1 - leverage, 1.0).clip(min=LEAST_PRECISION)


def _row_noise(squares: Array, observed: Array, noise: float) -> Array:
    """A row that fits badly so far must not have most of its entries taken for outliers."""
    xp = array_namespace(squares)
    middle = (xp.sum(observed, axis=1, keepdims=True) - 1).clip(min=0) // 2
    inliers = xp.sum(observed & (squares <= (INLIER_SIGMAS * noise) ** 2), axis=1)
    scale, bad = xp.full_like(squares[:, :1], noise), inliers <= middle[:, 0]
    ordered = xp.sort(xp.where(observed[bad], squares[bad], math.inf), axis=1, stable=False)
    scale[bad] = xp.sqrt(xp.take_along_axis(ordered, middle[bad], axis=1)) / INLIER_SIGMAS
    return scale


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
