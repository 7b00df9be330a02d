"""Whether a matrix is exactly low-rank plus sparse, judged from a rough L.

Near the limit of exact recovery, continuation leaves small false components in L and small false
entries in S. Dense noise leaves the same. But if the false components are cut off and the rest is
refitted, the misfit of an exact matrix soon vanishes, while noise stays.
"""

import math

from unmingle.solvers.als import ReweightedALS
from unmingle.solvers.linalg import ThinSVD, median
from unmingle.solvers.problem import Problem
from unmingle.solvers.robust import sample

EXACT_FREEDOM = 0.5  # Degrees of freedom per entry, under which the parts may be exact.
SPECTRAL_GAP = 10.0  # The false components are at least this many times smaller than the true.
ROUGH = 0.03  # Of their column's spread: the most misfit of most entries, for a refit to be tried.
EXACT = 1e-6  # Of L's median magnitude: the misfit at which it has vanished.
PATIENCE = 4  # Steps of the refit in which the misfit must halve.
TESTED_ENTRIES, ROWS_PER_COLUMN = 2**16, 2  # The least that is refitted.


def is_exact(problem: Problem, rough: ThinSVD) -> bool:
    """`problem` is tall. The answer is also false if `rough` has no false components."""
    height, width = problem.matrix.shape
    values = rough.values.tolist()
    ranks = [
        rank
        for rank in range(1, rough.rank)
        if values[rank - 1] > SPECTRAL_GAP * values[rank]
        and rank * (height + width - rank) < EXACT_FREEDOM * problem.count
    ]
    if not ranks:
        return False
    fit = rough.truncated(ranks[-1])
    rows = sample(height, max(TESTED_ENTRIES // width, ROWS_PER_COLUMN * width)).tolist()
    some = problem.part(rows)
    fit = ThinSVD.of_product(fit.left[rows] * fit.values, fit.right).above(0)
    (block, observed), fitted = some.block(), fit.rows()
    misfit, spreads = abs(block - fitted), abs(block - block.mean(0)).mean(0)
    close = misfit < ROUGH * spreads
    if (close if observed is None else close & observed).sum() <= some.count / 2:
        return False
    size = median(abs(fitted))
    noise = median(misfit if observed is None else misfit[observed]) / 0.6745
    refit, history = ReweightedALS(some, fit, noise, EXACT), [math.inf] * PATIENCE
    while refit.low_rank.rank and refit.noise < history[-PATIENCE] / 2:
        history.append(refit.noise)
        refit.step()
        if refit.noise < EXACT * size:
            return True
    return False
