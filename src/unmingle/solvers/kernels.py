"""The entry-wise half of a pursuit iteration: a plain version, and a fused copy for real NumPy."""

import numpy as np
from array_api_compat import array_namespace

from unmingle.cpu import compiled
from unmingle.prox import Array, soft
from unmingle.solvers.algebra import energy, inner

Constants = tuple[float, float, float, float, float, float, float]


def update(
    matrix: Array, observed: Array | None, state: Array, work: Array, constants: Constants
) -> Array:
    """Update a block of the state Z = M − L + Y/μ, given the new L in `work`.

    Z holds both of the other iterates: Y/μ is ``damping * Z`` clipped to `bound`, and the error
    E is the rest. `work` receives ``M − E + Y/μ`` for the next μ, whose singular values are to
    be thresholded next. Returns these sums over the block:

    ‖M − L − E‖², ‖ΔE‖², ‖E‖², ‖Y/μ‖², ⟨Y/μ, M⟩, the entries clipped, and of the misfit |M − L|
    its part above `knee` and the square of its part below.
    """
    old_damping, old_bound, carried, damping, bound, passed_on, knee = constants
    xp, seen = array_namespace(state), 1 if observed is None else observed
    old_dual = old_damping * state
    old_dual = (old_dual - soft(old_dual, old_bound)) * seen
    old_error = state - old_dual
    misfit = matrix - work
    state[...] = misfit + carried * old_dual
    clipped = soft(damping * state, bound) * seen
    dual = damping * state * seen - clipped
    error = state - dual
    work[...] = matrix - error + passed_on * dual
    size = xp.abs(misfit) * seen
    above = soft(size, knee)
    squares = map(energy, (misfit - error, error - old_error, error * seen, dual))
    others = inner(dual, matrix), int((clipped != 0).sum()), float(above.sum())
    return np.array([*squares, *others, energy(size - above)])


@compiled
def fused_update(
    matrix: Array, observed: Array | None, state: Array, work: Array, constants: Constants
) -> Array:
    """`update` in one pass, for flat arrays."""
    old_damping, old_bound, carried, damping, bound, passed_on, knee = constants
    residual = change = errors = duals = product = clipped = above = below = 0.0
    for i in range(len(state)):
        seen = 1.0 if observed is None else 1.0 * observed[i]
        old_dual = min(max(old_damping * state[i], -old_bound), old_bound) * seen
        old_error = state[i] - old_dual
        misfit = matrix[i] - work[i]
        z = misfit + carried * old_dual
        dual = min(max(damping * z, -bound), bound) * seen
        error = z - dual
        value = matrix[i]
        state[i] = z
        work[i] = value - error + passed_on * dual
        size = abs(misfit) * seen
        small = min(size, knee)
        residual += (misfit - error) ** 2
        change += (error - old_error) ** 2
        errors += error * error * seen
        duals += dual * dual
        product += dual * value
        clipped += seen if abs(damping * z) > bound else 0.0
        above += size - small
        below += small * small
    return np.array([residual, change, errors, duals, product, clipped, above, below])
