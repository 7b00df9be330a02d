"""Methods that solve a robust PCA of each window of frames.

A window is too short to see behind a slow object, so L starts from the planned background and the
solver splits what that leaves. Its L corrects the background, and its S says where to expect
objects. It works on thumbnails, whose size bounds the time and the memory.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import serial_blas
from unmingle.solvers.loop import Solver, iterate
from unmingle.solvers.operators import Operator
from unmingle.solvers.problem import Problem
from unmingle.solvers.proximal import Proximal
from unmingle.solvers.pursuit import Pursuit
from unmingle.solvers.structured import SHARES, Reference
from unmingle.video.grid import Floats, Grid, magnitude
from unmingle.video.mask import Evidence
from unmingle.video.method import Estimate
from unmingle.video.model import Model

PIXELS = 6_000  # Of a thumbnail.
# A change that lasts throughout a window is cheaper in L than in S if it covers this share of it.
LARGEST_OBJECT = 1.0
OUTLYING = 1.5  # Noise scales at which an entry counts as part of S.
TRUST = 1.25  # Lowers the threshold by this factor where S has something, and raises it elsewhere.
ITERATIONS = 20  # A mask needs no more.


def pcp(problem: Problem) -> Solver:
    return Pursuit(problem.tall(), _sparsity(problem), 0.0, tol=1e-2)


def ref_rpca(problem: Problem) -> Solver:
    identity = Operator("identity", None, problem.matrix.shape[1], problem.matrix)
    penalty = Reference(SHARES[0] * OUTLYING, SHARES[1] * OUTLYING, identity)
    rank_weight = OUTLYING / _sparsity(problem)
    return Proximal(problem, (identity, identity), rank_weight, penalty, accelerate=True, tol=1e-2)


def _sparsity(problem: Problem) -> float:
    return 1 / math.sqrt(LARGEST_OBJECT * problem.count)


@dataclass(frozen=True)
class Windowed:
    start: Callable[[Problem], Solver]

    def window(self, pixels: int) -> int:
        return min(32, max(4, 32_000_000 // pixels))

    def __call__(self, frames: NDArray[Any], model: Model) -> list[Estimate]:
        grid = Grid(*frames.shape[1:3])
        small = grid.scaled(math.sqrt(PIXELS / grid.pixels))
        coefficients = model.coefficients(frames)
        # Scaling each pixel by its noise leaves the rank as it is, and makes one threshold serve.
        noise = small.resample(model.noise * np.float32(model.levels.step))
        residuals = [
            small.resample(frame - model.background(row)) / noise
            for frame, row in zip(frames, coefficients, strict=True)
        ]
        low_rank, sparse = self._split(np.array(residuals))
        trust = np.where(magnitude(sparse) > OUTLYING / 2, np.float32(TRUST), 1 / np.float32(TRUST))

        def background(t: int) -> Floats:
            correction: Floats = grid.resample(low_rank[t] * noise)
            return model.background(coefficients[t]) + correction

        estimates = []
        for t, frame in enumerate(frames):
            corrected = frame - grid.resample(low_rank[t] * noise)
            (found,) = model.evidence(corrected[None], coefficients[t, None])
            surprise = np.minimum(found.surprise * grid.resample(trust[t])[..., 0], 255)
            evidence = Evidence(surprise.astype(np.uint8), found.contrast)
            estimates.append(Estimate(evidence, partial(background, t), float(coefficients[t, 0])))
        return estimates

    def _split(self, residuals: Floats) -> tuple[Floats, Floats]:
        if min(len(residuals), residuals[0].size) < 2 or not residuals.any():
            return np.zeros_like(residuals), residuals
        with serial_blas:
            solver = self.start(Problem.check(residuals))
            iterate(solver, ITERATIONS)
            found = solver.solution().upright()
            parts = found.low_rank.rows(), found.sparse
        low_rank, sparse = (part.astype(np.float32).reshape(residuals.shape) for part in parts)
        return low_rank, sparse
