"""Try one level of normal noise for the whole matrix, and give up once the residual denies it.

Where it holds, as in simulated data, it is exact, fast, and stands the most outliers.
"""

import math
from dataclasses import replace

import numpy as np

from unmingle.solvers.als import ReweightedALS
from unmingle.solvers.automatic import TwoStageSolver
from unmingle.solvers.blocks import take, with_gaps
from unmingle.solvers.loop import Solution, Step, iterate
from unmingle.solvers.problem import Problem
from unmingle.solvers.robust import Floats, deviation, quantile, sample

PILOT_ROWS = 512  # Or twice the columns, if that is more.
PILOT_SHARE = 1 / 8  # A larger pilot would cost more time than it can save.
PILOT_STEPS = 100
PATIENCE = 4  # Steps for which the noise must have stopped falling before the fit is judged.
TESTED_ENTRIES, TESTED_ROWS, TESTED_COLUMNS = 2**16, 256, 128

EXACT = 1e-6  # Of the spread of most columns: with less noise than this, there is none.
FEW_VALUES, FEW_OUTLIERS = 32, 0.05  # Codes fit exactly too, if all but one are called outliers.
MOST_OUTLIERS = 0.6  # In any column of an exact fit.
COLUMNS_PER_RANK = 4  # With fewer, a row's coordinates need a prior.
UNEVEN = 0.2  # The logarithm of the ratio of a line's noise to the whole's, beyond chance.
CHANCE = 5.0  # The most that chance gives that logarithm, times the root of the line's length.
ODD_ROWS = 0.05  # The share of the rows that may be uneven.
HEAVY_TAILS = 0.01  # The share of cells from 3 to 5 deviations off, less that from 5 to 7.
WHITE = 1.1  # The residual's largest singular value, over that of independent noise.


class NotUniformError(Exception):
    def __init__(self, iterations: int) -> None:
        self.iterations = iterations


class UniformTrial:
    """A `TwoStageSolver` that raises `NotUniformError`. A large problem has a pilot run."""

    def __init__(self, problem: Problem, tol: float) -> None:
        """`problem` is tall."""
        height, width = problem.matrix.shape
        rows = sample(height, max(PILOT_ROWS, 2 * width))
        if len(rows) <= PILOT_SHARE * height:
            observed = None if problem.observed is None else problem.observed[rows]
            pilot = replace(problem, matrix=problem.matrix[rows], observed=observed)
            if pilot.count and pilot.constant() is None:
                try:
                    iterate(UniformTrial(pilot, tol), PILOT_STEPS)
                except NotUniformError:
                    raise NotUniformError(0) from None
        self._problem, self._solver = problem, TwoStageSolver(problem, None, tol)
        self._steps = self._stalled = 0

    def step(self) -> Step:
        step, stage = self._solver.step(), self._solver.stage
        self._steps += 1
        if isinstance(stage, ReweightedALS):
            self._stalled = self._stalled + 1 if stage.stalled else 0
            judged = step.converged or self._stalled == PATIENCE
            if judged and not is_uniform(self._problem, stage):
                raise NotUniformError(self._steps)
        return step

    def solution(self) -> Solution:
        return self._solver.solution()


def is_uniform(problem: Problem, stage: ReweightedALS) -> bool:
    """Whether a tall problem less its fit is white normal noise of one level, and outliers."""
    (height, width), fit, noise = problem.matrix.shape, stage.low_rank, stage.noise
    rows = sample(height, max(TESTED_ROWS, TESTED_ENTRIES // width))
    values = with_gaps(*take(rows, problem.matrix, problem.observed))
    (left,), (right, singular) = (
        take(rows, fit.left),
        take(slice(None), fit.right, fit.values[:, None]),
    )
    residual = values - left @ (singular * right)
    leverages = [np.square(left).sum(axis=1), np.square(right).sum(axis=0)]

    # Constant lines have no noise, and say nothing of the rest's.
    rows, columns = (np.fmax.reduce(values, axis) > np.fmin.reduce(values, axis) for axis in (1, 0))
    if not (rows.any() and columns.any()):
        return True
    varying = np.ix_(rows, columns)
    values, residual = values[varying], residual[varying]
    if problem.transposed:
        values, residual = values.T, residual.T
    spread = float(np.median(deviation(values - quantile(values, 0.5))))
    if noise <= max(EXACT * spread, 10 * stage.floor):
        outlying = np.abs(residual) > 10 * noise
        coded = len(np.unique(values)) <= FEW_VALUES and outlying.mean() > FEW_OUTLIERS
        return not coded and bool(outlying.mean(axis=0).max() < MOST_OUTLIERS)
    if COLUMNS_PER_RANK * fit.rank > width:
        return False
    unexplained = np.outer(*((1 - leverage).clip(min=1e-6) for leverage in leverages))[varying]
    scores = residual / (noise * np.sqrt(unexplained.T if problem.transposed else unexplained))
    even = _is_even(scores, 0) and _is_even(scores.T, ODD_ROWS)
    return even and _is_normal(scores) and _is_white(residual / noise)


def _is_even(scores: Floats, excused: float) -> bool:
    """Whether all the columns but a share `excused` have the same noise."""
    scores = np.where(np.abs(scores) < 10 * deviation(scores), scores, np.nan)
    levels, cells = deviation(scores), np.count_nonzero(~np.isnan(scores), axis=0)
    ratios = np.log((levels + 1e-9) / (np.median(levels) + 1e-9))
    limits = UNEVEN + CHANCE / np.sqrt(cells.clip(min=1))
    uneven = (cells > 0) & ((ratios > limits) | (ratios < -1.5 * limits))
    return bool(uneven.mean() <= excused)


def _is_normal(scores: Floats) -> bool:
    """Outliers spread over a wide range, while a heavy tail thins out."""
    sizes = np.abs(scores[~np.isnan(scores)])
    near, far = np.histogram(sizes, (3, 5, 7))[0]
    return bool(near - far <= HEAVY_TAILS * len(sizes) + 3 * math.sqrt(near + far))


def _is_white(scores: Floats) -> bool:
    scores = scores if len(scores) > scores.shape[1] else scores.T
    scores = scores[:, sample(scores.shape[1], TESTED_COLUMNS)]
    inliers = np.abs(scores) < 3
    edge = np.sqrt(scores.shape).sum() * math.sqrt(inliers.mean())
    return bool(np.linalg.norm(np.where(inliers, scores, 0), 2) <= WHITE * edge)
