"""`pcp` and `stable_pcp`: the convex programs."""

from typing import Any

from unmingle.decomposition import Decomposition
from unmingle.solvers.automatic import estimate_noise, noise_edge
from unmingle.solvers.loop import Constant, Progress, Solver, solve
from unmingle.solvers.problem import Problem, check_weights
from unmingle.solvers.pursuit import Pursuit, default_sparsity


def pcp(
    X: Any,
    sparsity: float | None = None,
    tol: float = 1e-7,
    *,
    observed: Any = None,
    max_iter: int = 2000,
    progress: Progress | None = None,
) -> Decomposition:
    """Principal component pursuit: minimise ``‖L‖_* + λ‖S‖₁`` subject to ``L + S = X``.

    It is exact for data without dense noise. On noisy data S comes out dense and the rank high:
    use `decompose`.

    Parameters
    ----------
    sparsity : float
        λ; larger values put less in S. By default ``1/√max(n, m)`` (Candès et al., 2011).
    tol : float
        Bound on the residual, relative to the smaller of L and S. To count as converged, the
        objective must also be proved within 1e-4 of its minimum.
    X, observed, max_iter, progress
        As for `decompose`.
    """
    check_weights(sparsity=sparsity, tol=tol)
    problem = Problem.check(X, observed)

    def start() -> Solver:
        value = problem.constant()
        if value is not None and (sparsity is None or value == 0):
            return Constant(problem, value)
        return Pursuit(problem.tall(), sparsity or default_sparsity(problem), 0.0, tol)

    return solve(problem, start, max_iter, progress)


def stable_pcp(
    X: Any,
    *,
    rank_weight: float | None = None,
    sparsity: float | None = None,
    noise: float | None = None,
    observed: Any = None,
    tol: float = 1e-7,
    max_iter: int = 2000,
    progress: Progress | None = None,
) -> Decomposition:
    """Pursuit under noise: minimise ``½‖X − L − S‖² + λ₁‖L‖_* + λ₂‖S‖₁``.

    Parameters
    ----------
    rank_weight : float
        λ₁. By default ``noise * (√n + √m)``, the largest singular value of the noise.
    sparsity : float
        λ₂. By default ``λ₁/√max(n, m)``.
    noise : float
        The standard deviation of the noise, for the default λ₁. By default `decompose` finds it.
    tol
        As for `pcp`.
    X, observed, max_iter, progress
        As for `decompose`.
    """
    check_weights(rank_weight=rank_weight, sparsity=sparsity, noise=noise, tol=tol)
    problem = Problem.check(X, observed)

    def start() -> Solver:
        value = problem.constant()
        if value is not None and (not (rank_weight or sparsity or noise) or value == 0):
            return Constant(problem, value)
        tall = problem.tall()
        weight = float(rank_weight or noise_edge(problem) * float(noise or estimate_noise(tall)))
        ratio = float(sparsity) / weight if sparsity else default_sparsity(problem)
        return Pursuit(tall, ratio, weight, tol)

    return solve(problem, start, max_iter, progress)
