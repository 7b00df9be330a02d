"""Proximal gradient descent on ``½‖M − H₁L − H₂S‖² + λ₁‖L‖_* + g(S)``.

With R = M − H₁L − H₂S and c ≥ ‖[H₁ H₂]‖², an iteration is

    L ← threshold the singular values of L + H₁ᴴR/c by λ₁/c
    S ← the proximal map of g/c at S + H₂ᴴR/c

This is equation (4) and Algorithm 1 of Van Luong et al., which as printed lack the 1/c on the
terms in M and in the other part, and diverge.
"""

import math
from typing import Protocol

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers.algebra import Factors, energy, inner, spectral_norm, zeros
from unmingle.solvers.loop import Solution, Step
from unmingle.solvers.operators import Operator, squared_norm
from unmingle.solvers.problem import Problem
from unmingle.solvers.pursuit import GAP
from unmingle.solvers.subspace import Sketch

COOLING = 0.8  # The factor by which accelerated thresholds fall to their values, per iteration.


class Penalty(Protocol):
    def shrink(self, x: Array, previous: Array, step: float) -> Array:
        """The proximal map of ``step * g`` at `x`, given the previous iterate of S."""

    def duality(self, sparse: Array, correlation: Array) -> tuple[float, float] | None:
        """If g is a norm: g(S), and the dual norm of `correlation`."""


class Proximal:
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
        self._matrix, self._seen = problem.block()
        height, width = self._matrix.shape
        self._step = 1 / squared_norm(list(operators), width, self._matrix)
        self._parts = self._ahead = [zeros((height, h.inputs), self._matrix) for h in operators]
        self._momentum, self._directions = 1.0, None
        # Far from the solution, small thresholds make small steps. So they start high.
        first = spectral_norm(self._h1.adjoint(self._matrix)) / rank_weight if accelerate else 1
        self._heat = max(1.0, first)

    def step(self) -> Step:
        self._heat = max(1.0, COOLING * self._heat)
        step, (low_rank, sparse) = self._step, self._ahead
        descent = step * self._residual(low_rank, sparse)
        complete = self._threshold(low_rank + self._h1.adjoint(descent), step * self._heat)
        shrunk = self._penalty.shrink(
            sparse + self._h2.adjoint(descent), self._parts[1], step * self._heat
        )
        old, self._parts = self._parts, [self._factors.rows(), shrunk]

        moves = [new - part for new, part in zip(self._parts, old, strict=True)]
        pulls = [new - part for new, part in zip(self._parts, self._ahead, strict=True)]
        self._ahead = self._parts
        if not self._accelerate or sum(map(inner, moves, pulls)) < 0:
            self._momentum = 1.0  # Momentum that has carried past the minimum is dropped.
        else:
            previous = self._momentum
            self._momentum = (1 + math.sqrt(1 + 4 * previous**2)) / 2
            share = (previous - 1) / self._momentum
            self._ahead = [
                part + share * move for part, move in zip(self._parts, moves, strict=True)
            ]

        # The force that is left, against the force λ₁ that one singular value exerts.
        error = math.sqrt(sum(map(energy, pulls))) / (step * self._rank_weight)
        return Step(error, complete and self._heat == 1 and error <= self._tol and self._optimal())

    def solution(self) -> Solution:
        return Solution(self._factors, self._parts[1], residual=self._residual(*self._parts))

    def _residual(self, low_rank: Array, sparse: Array) -> Array:
        residual = self._matrix - self._h1(low_rank)
        residual -= self._h2(sparse)
        return residual if self._seen is None else residual * self._seen

    def _threshold(self, x: Array, step: float) -> bool:
        """Set the factors of L from `x`. Returns whether no singular value can have been missed."""
        wide = x.shape[0] < x.shape[1]
        tall, threshold = x.T if wide else x, step * self._rank_weight
        if self._accelerate:
            first = self._directions is None
            sketch = Sketch.first(tall) if first else Sketch(len(tall), self._directions)
            seen = sketch.see(slice(None), tall)
            factors, self._directions, complete = sketch.shrink(seen, threshold)
        else:
            u, values, vh = array_namespace(x).linalg.svd(tall, full_matrices=False)
            factors, complete = Factors(u, values - threshold, vh).above(0), True
        self._factors = factors.transposed() if wide else factors
        return complete

    def _optimal(self) -> bool:
        """Whether the residual, scaled to be feasible for the dual problem, closes the gap."""
        residual = self._residual(*self._parts)
        duality = self._penalty.duality(self._parts[1], self._h2.adjoint(residual))
        if duality is None:
            return True
        penalty, excess = duality
        dual = residual / max(
            1, excess, spectral_norm(self._h1.adjoint(residual)) / self._rank_weight
        )
        nuclear = self._rank_weight * float(self._factors.values.sum())
        objective = energy(residual) / 2 + nuclear + penalty
        return inner(dual, self._matrix) - energy(dual) / 2 >= (1 - GAP / 2) * objective
