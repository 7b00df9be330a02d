"""Proximal gradient descent (ISTA), and its accelerated form (FISTA) with adaptive restart.

It minimises ``½‖M − H₁L − H₂S‖² + λ₁‖L‖_* + g(S)``. With R = M − H₁L − H₂S and a Lipschitz
constant c ≥ ‖[H₁ H₂]‖², an iteration is

    L ← threshold the singular values of L + H₁ᴴR/c by λ₁/c
    S ← the proximal map of g/c at S + H₂ᴴR/c
"""

import math
import operator
from typing import Protocol

from unmingle.prox import Array, thresholded_svd
from unmingle.solvers.linalg import ThinSVD, energy, inner, spectral_norm, zeros
from unmingle.solvers.loop import Solution, Step
from unmingle.solvers.operators import Operator, lipschitz_constant
from unmingle.solvers.problem import Problem
from unmingle.solvers.subspace_iteration import SubspaceIteration

# The factor by which the thresholds fall towards their final values, per iteration.
CONTINUATION = 0.8
GAP_TOL = 1e-4  # The objective is proved to be within this share of its minimum.


class Penalty(Protocol):
    def shrink(self, x: Array, previous: Array, step: float) -> Array:
        """The proximal map of ``step * g`` at `x`, given the previous iterate of S."""

    def duality(self, sparse: Array, correlation: Array) -> tuple[float, float] | None:
        """If g is a norm: g(S), and the dual norm of `correlation`."""


class FISTA:
    def __init__(
        self,
        problem: Problem,
        operators: tuple[Operator, Operator],
        rank_weight: float,
        penalty: Penalty,
        accelerate: bool,
        tol: float,
    ) -> None:
        self._problem, (self._h1, self._h2) = problem, operators
        self._rank_weight, self._penalty = rank_weight, penalty
        self._accelerate, self._tol = accelerate, tol
        self._matrix, self._observed = problem.block()
        height, width = self._matrix.shape
        self._step = 1 / lipschitz_constant(list(operators), width, self._matrix)
        self._parts = [zeros((height, h.inputs), self._matrix) for h in operators]
        self._extrapolated = self._parts
        self._momentum, self._directions = 1.0, None
        # Continuation: the thresholds start high, because small ones make slow progress at first.
        first = spectral_norm(self._h1.adjoint(self._matrix)) / rank_weight if accelerate else 1
        self._continuation = max(1.0, first)

    def step(self) -> Step:
        """Equation (4) of Van Luong et al., and lines 4 to 8 of their Algorithm 1.

        As printed, those lack the factor 1/c on the terms in M and in the other part, and diverge.
        """
        self._continuation = max(1.0, CONTINUATION * self._continuation)
        step, (low_rank, sparse) = self._step, self._extrapolated
        descent = step * self._residual(low_rank, sparse)
        scale = step * self._continuation
        complete = self._threshold(low_rank + self._h1.adjoint(descent), scale)
        shrunk = self._penalty.shrink(sparse + self._h2.adjoint(descent), self._parts[1], scale)
        old, self._parts = self._parts, [self._factors.rows(), shrunk]

        changes = list(map(operator.sub, self._parts, old))
        gradient_steps = list(map(operator.sub, self._parts, self._extrapolated))
        self._extrapolated = self._parts
        if not self._accelerate or sum(map(inner, changes, gradient_steps)) < 0:
            self._momentum = 1.0  # Restart, since the momentum has overshot the minimum.
        else:
            previous = self._momentum
            self._momentum = (1 + math.sqrt(1 + 4 * previous**2)) / 2
            share = (previous - 1) / self._momentum
            self._extrapolated = [x + share * d for x, d in zip(self._parts, changes, strict=True)]

        # The norm of the proximal gradient, relative to λ₁.
        error = math.sqrt(sum(map(energy, gradient_steps))) / (step * self._rank_weight)
        stationary = complete and self._continuation == 1 and error <= self._tol
        return Step(error, stationary and self._optimal())

    def solution(self) -> Solution:
        low_rank, sparse = self._parts
        return Solution(self._factors, sparse, measured=(self._h1(low_rank), self._h2(sparse)))

    def _residual(self, low_rank: Array, sparse: Array) -> Array:
        residual = self._matrix - self._h1(low_rank)
        residual -= self._h2(sparse)
        return residual if self._observed is None else residual * self._observed

    def _threshold(self, x: Array, step: float) -> bool:
        """Set the factors of L from `x`. Returns whether no singular value can have been missed."""
        wide = x.shape[0] < x.shape[1]
        tall, threshold = x.T if wide else x, step * self._rank_weight
        if self._accelerate:
            subspace = SubspaceIteration(tall, self._directions)
            products = subspace.accumulate(slice(None), tall)
            factors, self._directions, complete = subspace.threshold_svd(products, threshold)
        else:
            factors, complete = ThinSVD(*thresholded_svd(tall, threshold)).above(0), True
        self._factors = factors.transposed() if wide else factors
        return complete

    def _optimal(self) -> bool:
        """Whether the residual, scaled to be feasible for the dual problem, closes the gap."""
        residual = self._residual(*self._parts)
        duality = self._penalty.duality(self._parts[1], self._h2.adjoint(residual))
        if duality is None:
            return True
        penalty, excess = duality
        spectral_excess = spectral_norm(self._h1.adjoint(residual)) / self._rank_weight
        dual = residual / max(1, excess, spectral_excess)
        nuclear = self._rank_weight * float(self._factors.values.sum())
        objective = energy(residual) / 2 + nuclear + penalty
        return inner(dual, self._matrix) - energy(dual) / 2 >= (1 - GAP_TOL / 2) * objective
