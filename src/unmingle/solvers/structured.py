"""`group_rpca` and `ref_rpca`: equations (3) and (6) of Van Luong et al., solved by FISTA."""

import math
from dataclasses import dataclass
from typing import Any

from array_api_compat import array_namespace

from unmingle.decomposition import Decomposition
from unmingle.errors import InputError
from unmingle.prox import Array, group_soft, l1_l1, soft
from unmingle.solvers.admm import default_sparsity
from unmingle.solvers.automatic import estimate_noise, noise_edge
from unmingle.solvers.fista import FISTA
from unmingle.solvers.linalg import is_complex, median
from unmingle.solvers.loop import Callback, ConstantSolver, Solver, solve
from unmingle.solvers.operators import Operator, as_like, lipschitz_constant
from unmingle.solvers.problem import Problem, check_weights

# The least noise that default weights assume, as a share of the data's root mean square. The
# weights set the length of a step, so a noise of zero would stop all progress.
MIN_NOISE = 1e-3
# An offset or huge outliers inflate the root mean square, so it is capped at this many times the
# median difference between rows.
MAX_RMS_RATIO = 10
# The default λ₂ and λ₃, as shares of the λ₂ of `stable_pcp`.
SHARES = (0.8, 0.4)


def group_rpca(
    X: Any,
    *,
    rank_weight: float | None = None,
    sparsity: float | None = None,
    noise: float | None = None,
    low_rank_operator: Any = None,
    sparse_operator: Any = None,
    observed: Any = None,
    accelerate: bool = True,
    tol: float = 1e-3,
    max_iter: int = 5000,
    progress: Callback | None = None,
) -> Decomposition:
    """Minimise ``½‖X − H₁L − H₂S‖² + λ₁‖L‖_* + λ₂‖S‖₁,₂``, the model that CORONA unfolds.

    This is equation (3) of Van Luong et al. A group is a column, so S takes a few whole columns,
    such as faulty pixels or sensors.

    Parameters
    ----------
    sparsity : float, optional
        λ₂. By default ``λ₁ min(0.7, 2√(n/m))``, or the norm of a column of noise if that is more.
    low_rank_operator, sparse_operator : matrix, sparse matrix or LinearOperator, (m, k), optional
        H₁ and H₂, which map each row of L and of S to a row of X. By default the identity.
    accelerate : bool
        Use momentum, continuation and a partial SVD. If false, the iterates are the paper's.
    tol : float
        The bound on the proximal gradient, relative to λ₁. To count as converged, the duality gap
        must also prove the objective within 1e-4 of its minimum.
    X, rank_weight, noise, observed, max_iter, progress
        As for `stable_pcp`.

    Returns
    -------
    Decomposition
    """
    check_weights(rank_weight=rank_weight, sparsity=sparsity, noise=noise, tol=tol)
    problem = Problem.check(X, observed)
    model = _Model(problem, low_rank_operator, sparse_operator, rank_weight, noise)

    def start() -> Solver:
        if trivial := model.trivial(sparsity):
            return trivial
        height, width = problem.matrix.shape
        weight, sparse_scale = model.weights()
        column = (math.sqrt(height) + 2) / (math.sqrt(height) + math.sqrt(width))
        default = sparse_scale * max(min(0.7, 2 * math.sqrt(height / width)), min(column, 0.95))
        penalty = GroupPenalty(float(sparsity or default))
        return FISTA(problem, model.operators, weight, penalty, accelerate, tol)

    return solve(problem, start, max_iter, progress)


def ref_rpca(
    X: Any,
    *,
    rank_weight: float | None = None,
    sparsity: float | None = None,
    reference_weight: float | None = None,
    noise: float | None = None,
    transition: Any = None,
    weights: Any = None,
    low_rank_operator: Any = None,
    sparse_operator: Any = None,
    observed: Any = None,
    accelerate: bool = True,
    tol: float = 1e-3,
    max_iter: int = 5000,
    progress: Callback | None = None,
) -> Decomposition:
    """Reference-based RPCA, for outliers that persist from one row to the next (real X only).

    It descends ``½‖X − H₁L − H₂S‖² + λ₁‖L‖_* + λ₂‖q∘S‖₁ + λ₃ Σₜ ‖q∘(sₜ − P sₜ₋₁)‖₁``, equation (6)
    of Van Luong et al., by their Algorithm 1. That holds the reference fixed within each step, so
    it ends near the minimum and not at it. `converged` means that the iterates have stopped moving.

    Parameters
    ----------
    sparsity, reference_weight : float, optional
        λ₂ and λ₃. By default 0.8 and 0.4 times ``λ₁/√max(n, m)``. λ₃ may be 0.
    transition : matrix, sparse matrix or LinearOperator, optional
        P, which predicts a row of S from the one before. By default the identity.
    weights : array with the shape of a row of S, optional
        q, which scales the penalties on each column of S. By default 1.
    low_rank_operator, sparse_operator, accelerate, tol
        As for `group_rpca`.
    X, rank_weight, noise, observed, max_iter, progress
        As for `stable_pcp`.

    Returns
    -------
    Decomposition
    """
    check_weights(rank_weight=rank_weight, sparsity=sparsity, noise=noise, tol=tol)
    check_weights(reference_weight=reference_weight or None)
    problem = Problem.check(X, observed)
    if is_complex(problem.matrix):
        raise InputError("ref_rpca orders its values, so X cannot be complex; try group_rpca")
    model = _Model(problem, low_rank_operator, sparse_operator, rank_weight, noise)
    width = model.operators[1].inputs
    predict = Operator("transition", transition, width, problem.matrix)
    q = abs(as_like("weights", 1.0 if weights is None else weights, problem.matrix)).reshape(-1)
    if predict.inputs != width or len(q) not in (1, width):
        raise InputError(f"transition must be {width} × {width}, and weights {width} numbers")

    def start() -> Solver:
        if trivial := model.trivial(sparsity):
            return trivial
        weight, sparse_scale = model.weights()
        whole = sparse_scale * default_sparsity(problem)
        second = SHARES[1] * whole if reference_weight is None else reference_weight
        penalty = ReferencePenalty((sparsity or SHARES[0] * whole) * q, second * q, predict)
        return FISTA(problem, model.operators, weight, penalty, accelerate, tol)

    return solve(problem, start, max_iter, progress)


@dataclass(frozen=True)
class GroupPenalty:
    """The penalty ``λ₂‖S‖₁,₂`` of equation (3), whose proximal map is Φ in equation (4b)."""

    weight: float

    def shrink(self, x: Array, previous: Array, step: float) -> Array:
        return group_soft(x, step * self.weight)

    def duality(self, sparse: Array, correlation: Array) -> tuple[float, float]:
        lengths = array_namespace(sparse).linalg.vector_norm
        penalty = self.weight * float(lengths(sparse, axis=0).sum())
        return penalty, float(lengths(correlation, axis=0).max()) / self.weight


@dataclass(frozen=True)
class ReferencePenalty:
    """The penalty ``λ₂‖q∘S‖₁ + λ₃‖q∘(S − S_P)‖₁`` of equation (6)."""

    weight: Array
    reference_weight: Array
    predict: Operator

    def shrink(self, x: Array, previous: Array, step: float) -> Array:
        """Lines 7 and 8 of Algorithm 1: the reference S_P comes from the previous iterate."""
        a, b = step * self.weight, step * self.reference_weight
        # The paper ties the first row to its own previous iterate, which stalls it.
        rows = [soft(x[:1], a), l1_l1(x[1:], self.predict(previous[:-1]), a, b)]
        return array_namespace(x).concat(rows, axis=0)

    def duality(self, sparse: Array, correlation: Array) -> None:
        return None


class _Model:
    """What the two solvers share: the operators, and the scale of their default weights."""

    def __init__(
        self, problem: Problem, h1: Any, h2: Any, rank_weight: float | None, noise: float | None
    ) -> None:
        self.problem, self.rank_weight, self.noise = problem, rank_weight, noise
        width = problem.matrix.shape[1]
        self.operators = (
            Operator("low_rank_operator", h1, width, problem.matrix),
            Operator("sparse_operator", h2, width, problem.matrix),
        )

    def trivial(self, sparsity: float | None) -> ConstantSolver | None:
        value, chosen = self.problem.constant(), self.rank_weight or self.noise or sparsity
        plain = all(operator.is_identity for operator in self.operators)
        if value is None or chosen or not plain:
            return None
        return ConstantSolver(self.problem, value)

    def weights(self) -> tuple[float, float]:
        """λ₁, and λ₁ converted to the units of S."""
        problem = self.problem
        first, second = (
            math.sqrt(lipschitz_constant([operator], problem.matrix.shape[1], problem.matrix))
            for operator in self.operators
        )
        weight = float(self.rank_weight or 0)
        weight = weight or first * noise_edge(problem) * float(self.noise or self._noise())
        return weight, weight * second / first

    def _noise(self) -> float:
        level = self.problem.norm() / math.sqrt(self.problem.count)
        level = min(level, MAX_RMS_RATIO * self._variation() or level)
        return max(estimate_noise(self.problem.tall()), MIN_NOISE * level) if level else 1.0

    def _variation(self) -> float:
        """The median difference between rows that lie far apart, from a sample of them."""
        block, observed = self.problem.block(slice(None, None, 1 + self.problem.count // 300_000))
        half = len(block) // 2
        first, second = slice(half), slice(half, 2 * half)
        sizes = abs(block[first] - block[second])
        return median(sizes if observed is None else sizes[observed[first] & observed[second]])
