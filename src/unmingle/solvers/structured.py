"""`group_rpca` and `ref_rpca`: models in which the outliers have a structure across the rows."""

import math
from dataclasses import dataclass
from typing import Any

from array_api_compat import array_namespace

from unmingle.decomposition import Decomposition
from unmingle.errors import InputError
from unmingle.prox import Array, group_soft, l1_l1, soft
from unmingle.solvers.algebra import is_complex, median
from unmingle.solvers.automatic import estimate_noise, noise_edge
from unmingle.solvers.loop import Constant, Progress, Solver, solve
from unmingle.solvers.operators import Operator, as_like, squared_norm
from unmingle.solvers.problem import Problem, check_weights
from unmingle.solvers.proximal import Proximal
from unmingle.solvers.pursuit import default_sparsity

# The least noise that default weights assume, as a share of the data's root mean square. The
# weights set the length of a step, so none at all would mean no progress.
LEAST_NOISE = 1e-3
# An offset or huge outliers would raise that above L's detail, so the root mean square counts for
# no more than this many times the median difference between rows.
MOST_LEVEL = 10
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
    progress: Progress | None = None,
) -> Decomposition:
    """Minimise ``½‖X − H₁L − H₂S‖² + λ₁‖L‖_* + λ₂‖S‖₁,₂``, the model that CORONA unfolds.

    A group is a column, so S takes a few whole columns: pixels or sensors that misbehave.

    Parameters
    ----------
    sparsity : float
        λ₂. By default ``λ₁ min(0.7, 2√(n/m))``, or the length of a column of noise if more.
    low_rank_operator, sparse_operator : matrix, sparse matrix or LinearOperator, (m, k)
        H₁ and H₂, which map each row of L and of S to a row of X. By default the identity.
    accelerate : bool
        Use momentum, falling thresholds and a partial SVD. If false, the iterates are the paper's.
    tol : float
        Bound on the gradient that is left, relative to λ₁. To count as converged, the objective
        must also be proved within 1e-4 of its minimum.
    rank_weight, noise
        As for `stable_pcp`.
    X, observed, max_iter, progress
        As for `decompose`.
    """
    check_weights(rank_weight=rank_weight, sparsity=sparsity, noise=noise, tol=tol)
    problem = Problem.check(X, observed)
    model = _Model.check(problem, low_rank_operator, sparse_operator, rank_weight, noise)

    def start() -> Solver:
        if trivial := model.trivial(sparsity):
            return trivial
        height, width = problem.matrix.shape
        weight, pull = model.weights()
        column = (math.sqrt(height) + 2) / (math.sqrt(height) + math.sqrt(width))
        default = pull * max(min(0.7, 2 * math.sqrt(height / width)), min(column, 0.95))
        return Proximal(
            problem, model.operators, weight, Groups(float(sparsity or default)), accelerate, tol
        )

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
    progress: Progress | None = None,
) -> Decomposition:
    """Reference-based RPCA, for outliers that persist from one row to the next (real X only).

    It descends ``½‖X − H₁L − H₂S‖² + λ₁‖L‖_* + λ₂‖q∘S‖₁ + λ₃ Σₜ ‖q∘(sₜ − P sₜ₋₁)‖₁`` by
    Algorithm 1 of Van Luong et al. That holds the reference still within each step, so it ends
    near the minimum and not at it; `converged` says that the iterates have stopped.

    Parameters
    ----------
    sparsity, reference_weight : float
        λ₂ and λ₃. By default each is a fixed share of ``λ₁/√max(n, m)``. λ₃ may be 0.
    transition : matrix, sparse matrix or LinearOperator
        P, which predicts a row of S from the one before. By default the identity.
    weights : array with the shape of a row of S
        q. By default 1.
    Others
        As for `group_rpca`.
    """
    check_weights(rank_weight=rank_weight, sparsity=sparsity, noise=noise, tol=tol)
    check_weights(reference_weight=reference_weight or None)
    problem = Problem.check(X, observed)
    if is_complex(problem.matrix):
        raise InputError("ref_rpca orders its values, so X cannot be complex; try group_rpca")
    model = _Model.check(problem, low_rank_operator, sparse_operator, rank_weight, noise)
    width = model.operators[1].inputs
    predict = Operator("transition", transition, width, problem.matrix)
    q = abs(as_like("weights", 1.0 if weights is None else weights, problem.matrix)).reshape(-1)
    if predict.inputs != width or len(q) not in (1, width):
        raise InputError(f"transition must be {width} × {width}, and weights {width} numbers")

    def start() -> Solver:
        if trivial := model.trivial(sparsity):
            return trivial
        weight, pull = model.weights()
        whole = pull * default_sparsity(problem)
        second = SHARES[1] * whole if reference_weight is None else reference_weight
        penalty = Reference((sparsity or SHARES[0] * whole) * q, second * q, predict)
        return Proximal(problem, model.operators, weight, penalty, accelerate, tol)

    return solve(problem, start, max_iter, progress)


@dataclass(frozen=True)
class Groups:
    """``λ₂‖S‖₁,₂``."""

    weight: float

    def shrink(self, x: Array, previous: Array, step: float) -> Array:
        return group_soft(x, step * self.weight)

    def duality(self, sparse: Array, correlation: Array) -> tuple[float, float]:
        lengths = array_namespace(sparse).linalg.vector_norm
        penalty = self.weight * float(lengths(sparse, axis=0).sum())
        return penalty, float(lengths(correlation, axis=0).max()) / self.weight


@dataclass(frozen=True)
class Reference:
    """``λ₂‖q∘S‖₁ + λ₃‖q∘(S − S_P)‖₁``, with the reference S_P taken from the previous iterate."""

    weight: Array
    reference_weight: Array
    predict: Operator

    def shrink(self, x: Array, previous: Array, step: float) -> Array:
        a, b = step * self.weight, step * self.reference_weight
        # The paper ties the first row to its own previous iterate, which stalls it.
        rows = [soft(x[:1], a), l1_l1(x[1:], self.predict(previous[:-1]), a, b)]
        return array_namespace(x).concat(rows, axis=0)

    def duality(self, sparse: Array, correlation: Array) -> None:
        return None


@dataclass(frozen=True)
class _Model:
    """What the two solvers share: the operators, and the scale of their default weights."""

    problem: Problem
    operators: tuple[Operator, Operator]
    rank_weight: float | None
    noise: float | None

    @staticmethod
    def check(
        problem: Problem, h1: Any, h2: Any, rank_weight: float | None, noise: float | None
    ) -> "_Model":
        width = problem.matrix.shape[1]
        operators = (
            Operator("low_rank_operator", h1, width, problem.matrix),
            Operator("sparse_operator", h2, width, problem.matrix),
        )
        return _Model(problem, operators, rank_weight, noise)

    def trivial(self, sparsity: float | None) -> Constant | None:
        value, chosen = self.problem.constant(), self.rank_weight or self.noise or sparsity
        plain = all(operator.is_identity for operator in self.operators)
        return Constant(self.problem, value) if value is not None and plain and not chosen else None

    def weights(self) -> tuple[float, float]:
        """λ₁, and the same in the units of S."""
        problem = self.problem
        first, second = (
            math.sqrt(squared_norm([operator], problem.matrix.shape[1], problem.matrix))
            for operator in self.operators
        )
        weight = float(self.rank_weight or 0)
        weight = weight or first * noise_edge(problem) * float(self.noise or self._noise())
        return weight, weight * second / first

    def _noise(self) -> float:
        level = self.problem.norm() / math.sqrt(self.problem.count)
        level = min(level, MOST_LEVEL * self._variation() or level)
        return max(estimate_noise(self.problem.tall()), LEAST_NOISE * level) if level else 1.0

    def _variation(self) -> float:
        """The median difference between rows that lie far apart, from a sample of them."""
        block, seen = self.problem.block(slice(None, None, 1 + self.problem.count // 300_000))
        half = len(block) // 2
        first, second = slice(half), slice(half, 2 * half)
        sizes = abs(block[first] - block[second])
        return median(sizes if seen is None else sizes[seen[first] & seen[second]])
