"""Methods that solve a robust PCA of each window of frames."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import serial_blas
from unmingle.solvers.admm import ADMM
from unmingle.solvers.fista import FISTA
from unmingle.solvers.loop import Solver, iterate
from unmingle.solvers.operators import Operator
from unmingle.solvers.problem import Problem
from unmingle.solvers.structured import SHARES, ReferencePenalty
from unmingle.video.grid import Floats
from unmingle.video.leftover import OUTLYING, Leftover
from unmingle.video.method import Estimate, Explain, Sample
from unmingle.video.model import Model

# A change that lasts throughout a window is cheaper in L than in S if it covers this share of it.
LARGEST_OBJECT = 1.0
ITERATIONS = 20  # A mask needs no more.


def pcp(problem: Problem) -> Solver:
    return ADMM(problem.tall(), _sparsity(problem), 0.0, tol=1e-2)


def ref_rpca(problem: Problem) -> Solver:
    identity = Operator("identity", None, problem.matrix.shape[1], problem.matrix)
    penalty = ReferencePenalty(SHARES[0] * OUTLYING, SHARES[1] * OUTLYING, identity)
    rank_weight = OUTLYING / _sparsity(problem)
    return FISTA(problem, (identity, identity), rank_weight, penalty, accelerate=True, tol=1e-2)


def _sparsity(problem: Problem) -> float:
    return 1 / math.sqrt(LARGEST_OBJECT * problem.count)


@dataclass(frozen=True)
class Windowed:
    start: Callable[[Problem], Solver]
    context: int = 0

    def window(self, pixels: int) -> int:
        return min(32, max(4, 32_000_000 // pixels))

    def prepare(self, model: Model, sample: Sample) -> Explain:
        def explain(frames: NDArray[Any]) -> list[Estimate]:
            leftover = Leftover(model, frames)
            return leftover.estimates(*self._split(leftover.residuals))

        return explain

    def _split(self, residuals: Floats) -> tuple[Floats, Floats]:
        if min(len(residuals), residuals[0].size) < 2 or not residuals.any():
            return np.zeros_like(residuals), residuals
        with serial_blas:
            solver = self.start(Problem.check(residuals))
            iterate(solver, ITERATIONS)
            found = solver.solution().untransposed()
            parts = found.low_rank.rows(), found.sparse
        low_rank, sparse = (part.astype(np.float32).reshape(residuals.shape) for part in parts)
        return low_rank, sparse
