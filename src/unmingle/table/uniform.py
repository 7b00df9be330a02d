"""Try one level of normal noise for the whole matrix, and give up once the residual denies it.

Where it holds, as in simulated data, it is exact, fast, and stands the most outliers.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from unmingle.solvers.als import ROUNDING, ReweightedALS
from unmingle.solvers.automatic import TwoStageSolver
from unmingle.solvers.blocks import take, with_gaps
from unmingle.solvers.linalg import ThinSVD, energy
from unmingle.solvers.loop import Solution, Step, iterate
from unmingle.solvers.problem import Problem
from unmingle.solvers.robust import Floats, Mask, deviation, quantile, sample, varying

PILOT_ROWS = 512  # Or twice the columns, if that is more.
PILOT_SHARE = 1 / 8  # A larger pilot would cost more time than it can save.
MOST_STEPS = 200  # A fit that has not converged by then is ill-posed, and needs a prior.
MOST_OWN_COMPONENTS = 8  # Columns that decide more than half of their own fit.
PATIENCE = 4  # Steps for which the noise must have stopped falling before the fit is judged.
TESTED_ENTRIES, TESTED_ROWS, TESTED_COLUMNS = 2**16, 256, 128

EXACT = 1e-6  # Of the spread of most columns: with less noise than this, there is none.
NEARLY_EXACT = 1e-2  # Of its own spread: the most noise that any column may then have.
FEWEST_INLIERS = 0.35  # The share of a column that such a fit must meet.
FEW_VALUES, FEW_OUTLIERS = 32, 0.05  # Codes fit exactly too, if all but one are called outliers.
MAX_LEVERAGE = 0.95  # Above it, a line has a component to itself, and its gaps cannot be filled.
# Coordinates need no prior with three columns to spare for each, taken within these bounds.
SPARE_COLUMNS = (10, 20)
UNEVEN = 0.2  # The logarithm of the ratio of a line's noise to the whole's, beyond chance.
CHANCE = 5.0  # The most that chance gives that logarithm, times the root of the line's length.
ODD_ROWS = 0.05  # The share of the rows that may be uneven.
ODD_COLUMNS = 0.005  # Of a wide matrix, whose short columns may hold too many outliers to fit.
HEAVY_TAILS = 0.01  # The share of cells from 3 to 5 deviations off, less that from 5 to 7.
SMALL_STEP = 0.05  # Of the range of the values. Larger changes are objects, and not rounding.
WHITE = 1.1  # The residual's largest singular value, over that of independent noise.


@dataclass
class Verdict:
    uniform: bool = True


def passes_pilot(problem: Problem, tol: float) -> bool:
    """False if a large problem's noise is not uniform in a sample of its rows or columns."""
    short, long = sorted(problem.matrix.shape)
    lines = sample(long, max(PILOT_ROWS, 2 * short))
    if len(lines) > PILOT_SHARE * long:
        return True
    pilot = problem.part(lines if len(problem.matrix) == long else (slice(None), lines))
    verdict = Verdict()
    if pilot.count and pilot.constant() is None:
        iterate(UniformTrial(pilot.tall(), tol, verdict), MOST_STEPS)
    return verdict.uniform


class UniformTrial:
    """A `TwoStageSolver` that stops early, and tells `verdict`, if the noise is not uniform."""

    def __init__(self, problem: Problem, tol: float, verdict: Verdict, hasty: bool = True) -> None:
        """`problem` is tall. If `hasty`, the fit is of no use unless the noise is uniform."""
        if not hasty:
            problem = replace(problem, least_noise=_hidden_noise(problem))
        self._problem, self._solver = problem, TwoStageSolver(problem, None, tol)
        self._verdict, self._hasty = verdict, hasty
        self._steps = self._stalled = 0

    def step(self) -> Step:
        step, stage = self._solver.step(), self._solver.stage
        self._steps += 1
        if isinstance(stage, ReweightedALS) and self._hasty and self._is_hopeless(stage.low_rank):
            self._verdict.uniform = False
        elif isinstance(stage, ReweightedALS):
            self._stalled = self._stalled + 1 if stage.stalled else 0
            if step.converged or self._stalled == PATIENCE:
                self._verdict.uniform = is_uniform(self._problem, stage.low_rank, stage.noise)
        return Step(step.error, step.converged or not self._verdict.uniform)

    def _is_hopeless(self, fit: ThinSVD) -> bool:
        """Columns in larger units take a component each, and refining so many would take long."""
        (axes,) = take(slice(None), fit.left.T if self._problem.transposed else fit.right)
        leverage = np.square(np.abs(axes)).sum(axis=0)
        own = int((leverage > max(0.5, 2 * leverage.mean())).sum())
        return own > MOST_OWN_COMPONENTS or self._steps >= MOST_STEPS

    def solution(self) -> Solution:
        return self._solver.solution()


def _hidden_noise(tall: Problem) -> float:
    """That of rounding to the smallest changes, if most entries repeat from frame to frame.

    Compressed video does so. Its noise would measure zero, and the rank would grow without end.
    """
    height, width = tall.matrix.shape
    pixels = sample(height, max(TESTED_ROWS, TESTED_ENTRIES // width))
    values = with_gaps(*take(pixels, tall.matrix, tall.observed))
    changes = np.abs(np.diff(values, axis=1))
    if np.iscomplexobj(values) or not 0 < (changes > 0).sum() < (changes == 0).sum():
        return 0.0
    step = float(np.quantile(changes[changes > 0], 0.25))
    return (
        step / math.sqrt(12)
        if step < SMALL_STEP * np.ptp(np.nanquantile(values, (0.05, 0.95)))
        else 0.0
    )


def is_uniform(problem: Problem, fit: ThinSVD, noise: float) -> bool:
    """Whether a tall problem less its fit is white normal noise of one level, and outliers."""
    height, width = problem.matrix.shape
    rows = sample(height, max(TESTED_ROWS, TESTED_ENTRIES // width))
    values = with_gaps(*take(rows, problem.matrix, problem.observed))
    left, right, singular = take(slice(None), fit.left, fit.right, fit.values[:, None])
    residual = values - left[rows] @ (singular * right)
    leverages = [np.einsum("ij,ij->i", x, x.conj()).real for x in (left, right.T)]

    lines = varying(values.T), varying(values)  # Constant lines say nothing of the rest's noise.
    if not all(map(np.any, lines)):
        return True
    if max(map(np.max, leverages)) > MAX_LEVERAGE:
        return False
    unexplained = np.outer(1 - leverages[0][rows], 1 - leverages[1])
    values, residual, unexplained = (
        x[np.ix_(*lines)].T if problem.transposed else x[np.ix_(*lines)]
        for x in (values, residual, unexplained)
    )
    odd = ODD_COLUMNS if problem.transposed else 0.0
    size = math.sqrt(energy(singular) / (height * width))
    if _inexact(values, residual, noise, size, problem.epsilon).mean() <= odd:
        coded = len(np.unique(values)) <= FEW_VALUES
        return not coded or bool((np.abs(residual) > 10 * noise).mean() <= FEW_OUTLIERS)
    if width - fit.rank < np.clip(3 * fit.rank, *SPARE_COLUMNS):
        return False
    scores = residual / (noise * np.sqrt(unexplained))
    even = _is_even(scores, odd) and _is_even(scores.T, ODD_ROWS)
    return even and _is_normal(scores) and _is_white(residual / noise)


def _inexact(values: Floats, residual: Floats, noise: float, size: float, epsilon: float) -> Mask:
    """Which columns have more noise than rounding. `size` is the root mean square of L."""
    centre = quantile(values, 0.5)
    spreads = deviation(values - centre)
    noisy = noise > max(EXACT * float(np.median(spreads)), 10 * max(ROUNDING, epsilon) * size)
    # Each column is held to its own rounding too, since that of a larger one may exceed its noise.
    rounding = 10 * (epsilon * np.abs(centre) + ROUNDING * size)
    limits = np.maximum(NEARLY_EXACT * spreads, rounding)
    inexact: Mask = noisy | (deviation(residual, FEWEST_INLIERS) > limits)
    return inexact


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
