"""What the other cells of its row say of each cell, under one heavy-tailed normal distribution.

With precision P and centred row x, let g = Px. Given all the others, cell j is off by gⱼ/Pⱼⱼ, with
variance 1/Pⱼⱼ. Leaving a cell out is a rank-one update of P and g. So each row leaves out its gaps,
and then its worst cell for as long as one is an outlier, as in Raymaekers and Rousseeuw's cellMCD.
A column that was computed from another repeats its errors, and the two cells then vouch for each
other. So pairs of such tied columns are tested together as well.
Each row also has a scale of its own, which makes the distribution a multivariate Student's t.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.solvers.robust import Floats, Mask

OUTLIER_SIGMAS = 4.0  # A cell that is further off says nothing of the others in its row.
TIED = 0.5  # The squared partial correlation from which two cells can hide one error.
PAIR_SIGMAS = 6.0  # By which such a pair must be further off than the worst cell is.
FREEDOM = 8.0  # Of Student's t: a row's scale starts as if this many ordinary cells had been seen.

Pairs = NDArray[np.intp]


@dataclass(frozen=True)
class Conditional:
    expected: Floats
    """Each cell's mean, given the other cells of its row that were kept."""
    variance: Floats
    kept: Mask
    """False at gaps and outliers."""
    log_density: Floats
    """Of each row, up to a constant. An outlier counts as if it lay just at the limit."""
    row_variance: Floats
    """The square of each row's scale, which is about 1 for an ordinary row."""
    hidden_scatter: Floats
    """The summed covariance of the cells left out, which their means lack."""


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    precision: Floats
    log_determinant: float

    @classmethod
    def of(cls, mean: Floats, covariance: Floats) -> Self:
        return cls(mean, np.linalg.inv(covariance), float(np.linalg.slogdet(covariance)[1]))

    def condition(self, values: Floats, weights: Floats | None = None) -> Conditional:
        """NaN marks a gap. `weights` are those of the rows in `hidden_scatter`, by default 0."""
        kept = np.ascontiguousarray(~np.isnan(values))
        centred = np.ascontiguousarray(np.where(kept, values - self.mean, 0))
        weights = np.zeros(len(values)) if weights is None else weights
        diagonal = np.diag(self.precision)
        tied = np.argwhere(np.triu(self.precision**2 > TIED * np.outer(diagonal, diagonal), 1))
        residual, variance, log_density, row_variance, scatter = _condition(
            centred, centred @ self.precision, kept, self.precision, tied.copy(), weights
        )
        log_density -= self.log_determinant / 2
        expected = self.mean + centred - residual
        return Conditional(expected, variance, kept, log_density, row_variance, scatter)


@compiled
def _condition(
    centred: Floats, gradients: Floats, kept: Mask, precision: Floats, tied: Pairs, weights: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Changes `gradients`, which is ``centred @ precision``, and takes outliers out of `kept`."""
    height, width = centred.shape
    residual, variance = np.zeros((height, width)), np.zeros((height, width))
    log_density, row_variance = np.zeros(height), np.zeros(height)
    scatter = np.zeros((width, width))
    # Row a of `factor` is the update for cell left[a]. On those cells it is a Cholesky factor of P.
    factor, inverse = np.zeros((width, width)), np.zeros((width, width))
    left, steps, diagonal = np.zeros(width, np.int64), np.zeros(width), np.zeros(width)
    for i in range(height):
        gradient, keep = gradients[i], kept[i]
        distance, gaps, count = 0.0, 0, 0
        for j in range(width):
            diagonal[j] = precision[j, j]
            distance += gradient[j] * centred[i, j]
            if not keep[j]:
                left[gaps] = j
                gaps += 1

        # Several outliers inflate the row's scale, and so mask one another. The search therefore
        # goes on without that scale, and ends up at the last cell that stood out even with it.
        confirmed = gaps
        most = max(gaps, (width + gaps) // 2)
        while count < most:
            if count >= gaps:
                worst, largest = 0, 0.0
                for j in range(width):
                    if keep[j] and gradient[j] ** 2 > largest * diagonal[j]:
                        worst, largest = j, gradient[j] ** 2 / diagonal[j]
                first, joint = 0, 0.0
                if distance > largest + PAIR_SIGMAS**2 and count + 1 < most:
                    first, joint = _worst_pair(
                        gradient, diagonal, keep, precision, factor[:count], tied
                    )
                if joint - largest > PAIR_SIGMAS**2 * _scale(distance - joint, width - count - 2):
                    worst = first  # Without it, the other is the next to stand out.
                elif largest > OUTLIER_SIGMAS**2 * _scale(distance - largest, width - count - 1):
                    confirmed = count + 1
                elif largest <= OUTLIER_SIGMAS**2:
                    break
                left[count], keep[worst] = worst, False
            cell, update = left[count], factor[count]
            for j in range(width):
                update[j] = precision[cell, j]
            for a in range(count):
                overlap = factor[a, cell]
                for j in range(width):
                    update[j] -= overlap * factor[a, j]
            root = np.sqrt(diagonal[cell])
            step = steps[count] = gradient[cell] / root
            for j in range(width):
                update[j] /= root
                gradient[j] -= step * update[j]
                diagonal[j] -= update[j] ** 2
            distance, count = distance - step**2, count + 1
        while count > confirmed:
            count -= 1
            keep[left[count]], step, update = True, steps[count], factor[count]
            for j in range(width):
                gradient[j] += step * update[j]
                diagonal[j] += update[j] ** 2
            distance += step**2

        size, cost = width - count, (count - gaps) * OUTLIER_SIGMAS**2
        for a in range(count):
            cost += 2 * np.log(factor[a, left[a]])
        row_variance[i] = _scale(distance, size)
        log_density[i] = -((FREEDOM + size) * np.log1p(max(distance, 0.0) / FREEDOM) + cost) / 2
        for j in range(width):
            if keep[j]:
                residual[i, j] = gradient[j] / diagonal[j]
                others = distance - gradient[j] * residual[i, j]
                variance[i, j] = _scale(others, size - 1) / diagonal[j]

        for a in range(count):  # The cells left out have the covariance inverse @ inverse.T.
            for b in range(a, count):
                total = 1.0 if a == b else 0.0
                for c in range(a, b):
                    total -= inverse[a, c] * factor[c, left[b]]
                inverse[a, b] = total / factor[b, left[b]]
                residual[i, left[a]] += inverse[a, b] * steps[b]
                variance[i, left[a]] += inverse[a, b] ** 2 * row_variance[i]
        for a in range(count if weights[i] else 0):
            for b in range(count):
                total = 0.0
                for c in range(max(a, b), count):
                    total += inverse[a, c] * inverse[b, c]
                scatter[left[a], left[b]] += weights[i] * total
    return residual, variance, log_density, row_variance, scatter


@compiled
def _worst_pair(
    gradient: Floats, diagonal: Floats, keep: Mask, precision: Floats, updates: Floats, tied: Pairs
) -> tuple[int, float]:
    """A cell of the pair whose absence lowers the row's squared distance most, and by how much."""
    first, largest = 0, 0.0
    for pair in range(len(tied)):
        j, k = tied[pair, 0], tied[pair, 1]
        if keep[j] and keep[k]:
            cross = precision[j, k]
            for a in range(len(updates)):
                cross -= updates[a, j] * updates[a, k]
            slope = cross / diagonal[j]
            rest = (gradient[k] - slope * gradient[j]) ** 2 / (diagonal[k] - slope * cross)
            joint = gradient[j] ** 2 / diagonal[j] + rest
            if joint > largest:
                first, largest = j, joint
    return first, largest


@compiled
def _scale(distance: float, cells: int) -> float:
    """A row's squared scale, given the squared Mahalanobis distance of this many cells."""
    return (FREEDOM + max(distance, 0.0)) / (FREEDOM + cells)
