"""`pcp` and `stable_pcp`: equations (1) and (2) of Van Luong et al., solved by ADMM."""

from typing import Any

from unmingle.decomposition import Decomposition
from unmingle.solvers.admm import default_sparsity
from unmingle.solvers.automatic import estimate_noise, noise_edge
from unmingle.solvers.continuation import Continuation
from unmingle.solvers.loop import Callback, ConstantSolver, Solver, solve
from unmingle.solvers.problem import Problem, check_weights
from unmingle.solvers.robust import sample

NOISE_ENTRIES, NOISE_ROWS_PER_COLUMN = 2**17, 8  # The least from which the noise is measured.


def pcp(
    X: Any,
    sparsity: float | None = None,
    tol: float | None = None,
    *,
    observed: Any = None,
    max_iter: int = 2000,
    progress: Callback | None = None,
) -> Decomposition:
    """Principal component pursuit: minimise ``‖L‖_* + λ‖S‖₁`` subject to ``L + S = X``.

    This is equation (1) of Van Luong et al., and (2) of Pu et al. It is exact for data without
    dense noise. On noisy data, S comes out dense and the rank high, so use `decompose` there.

    Parameters
    ----------
    sparsity : float, optional
        λ. Larger values put less in S. By default ``1/√max(n, m)`` (Candès et al., 2011).
    tol : float, optional
        `converged` proves that the residual is at most `tol` times the smaller of L and S, and
        that the objective is within ``1000 * tol`` of its minimum, as a share (or 1e-4, if that is
        more). Smaller values take longer. By default it is 1e-4, but the residual is taken down
        to 1e-7 if X is exactly low-rank plus sparse, so that its parts are recovered.
    X, observed, max_iter, progress
        As for `decompose`.

    Returns
    -------
    Decomposition
    """
    check_weights(sparsity=sparsity, tol=1 if tol is None else tol)
    problem = Problem.check(X, observed)

    def start() -> Solver:
        value = problem.constant()
        if value is not None and (sparsity is None or value == 0):
            return ConstantSolver(problem, value)
        return Continuation(problem.tall(), sparsity or default_sparsity(problem), 0.0, tol)

    return solve(problem, start, max_iter, progress)


def stable_pcp(
    X: Any,
    *,
    rank_weight: float | None = None,
    sparsity: float | None = None,
    noise: float | None = None,
    observed: Any = None,
    tol: float | None = None,
    max_iter: int = 2000,
    progress: Callback | None = None,
) -> Decomposition:
    """Stable principal component pursuit: minimise ``½‖X − L − S‖² + λ₁‖L‖_* + λ₂‖S‖₁``.

    This is equation (2) of Van Luong et al. It allows for dense noise.

    Parameters
    ----------
    rank_weight : float, optional
        λ₁. By default ``noise * (√n + √m)``, the largest singular value of the noise.
    sparsity : float, optional
        λ₂. By default ``λ₁/√max(n, m)``.
    noise : float, optional
        The standard deviation of the noise, for the default λ₁. By default it is measured.
    X, observed, tol, max_iter, progress
        As for `pcp`.

    Returns
    -------
    Decomposition
    """
    check_weights(
        rank_weight=rank_weight, sparsity=sparsity, noise=noise, tol=1 if tol is None else tol
    )
    problem = Problem.check(X, observed)

    def start() -> Solver:
        value = problem.constant()
        if value is not None and (not (rank_weight or sparsity or noise) or value == 0):
            return ConstantSolver(problem, value)
        tall = problem.tall()
        weight = float(rank_weight or noise_edge(problem) * float(noise or _sampled_noise(tall)))
        ratio = float(sparsity) / weight if sparsity else default_sparsity(problem)
        return Continuation(tall, ratio, weight, tol)

    return solve(problem, start, max_iter, progress)


def _sampled_noise(tall: Problem) -> float:
    """On all the rows of real data, this would take many times as long as the pursuit."""
    height, width = tall.matrix.shape
    rows = sample(height, max(NOISE_ENTRIES // width, NOISE_ROWS_PER_COLUMN * width)).tolist()
    some = tall.part(rows)
    return estimate_noise(some if some.count and some.constant() is None else tall)
