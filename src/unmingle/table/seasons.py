"""One seasonal series, folded into a matrix with a row for each cycle.

An event may fill a whole cycle and still lie in the subspace, as a quiet day does. So L follows
only what lasts: each phase is smoothed over the nearby cycles by a robust line, as in STL, and L
keeps the components of the result that rise above the noise.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from unmingle.containers import Container
from unmingle.decomposition import Decomposition
from unmingle.errors import InputError
from unmingle.solvers.als import outlier_limit
from unmingle.solvers.blocks import take, with_gaps
from unmingle.solvers.linalg import ThinSVD
from unmingle.solvers.problem import Problem, check_count
from unmingle.solvers.robust import BULK, Floats, Mask, deviation, median, quantile
from unmingle.table.codes import find_codes, without_codes
from unmingle.table.columns import ROUNDING, Columns
from unmingle.table.neighbours import autocorrelation, from_neighbours, is_spike
from unmingle.table.noise import Noise
from unmingle.table.splitting import assemble, split_cells
from unmingle.table.subspace import Subspace

FEWEST_CYCLES = 3
WINDOW = 9  # Cycles. A change that lasts for more than half of them begins to go into L.
FEWEST_PAIRS = 3  # Of cycles, for a slope.
EVENT_SIGMAS = 2.5  # Cells further from the first smoothing are left out of the second.
MOST_STRETCH = 4  # Times that would lengthen the series more than this are not even steps.
FINEST = 1e-7  # Of the range: the least noise. Its square is the least component.
GROSS_SIGMAS = 50.0  # A value that is further off is no part of an event.
SPIKE = 1.3  # Times the limit for an outlier. Changes from step to step have heavier tails.
WANDERING = 0.3  # The autocorrelation from which neighbours can expose a spike.
PRIOR_CYCLES = 5  # The weight of the whole series' noise in that of a phase.


def decompose_series(container: Container, observed: object, period: int) -> Decomposition:
    shape = tuple(container.values.shape)
    check_count("period", period)
    if shape[1:] not in ((), (1,)):
        raise InputError(f"period is for a single series, but X's numbers have the shape {shape}")
    if period < 2 or shape[0] < FEWEST_CYCLES * period:
        raise InputError(
            f"period must be at least 2, and X needs {FEWEST_CYCLES} whole cycles;"
            f" it has {shape[0]} values, and the period is {period}"
        )
    problem = Problem.check(container, observed, lines=False, series=True)
    matrix, known = take(slice(None), problem.matrix, problem.observed)
    if np.iscomplexobj(matrix):
        raise InputError("period takes only real values, but X is complex")
    stated = with_gaps(matrix, known)

    foldings = [_Folding(places, period) for places in _placings(container.times(), len(stated))]
    readings = [(each, without_codes(stated, find_codes(stated, each.phases))) for each in foldings]
    folding, values = min(readings, key=lambda reading: reading[0].misfit(reading[1]))
    rounding, limit = max(ROUNDING, problem.epsilon), outlier_limit(len(values))
    svd = _usual_cycles(folding.fold(values), rounding)
    usual = svd.rows()
    low_rank = folding.unfold(usual)
    deviations = _deviations(values, low_rank, folding, usual, rounding)
    expected, scores = _judged(values, low_rank, deviations, folding, limit, rounding)
    scores = np.where(np.isnan(values), (stated - expected) / deviations, scores)
    low_rank, sparse, residual, *judgement = split_cells(
        stated, low_rank, expected, scores, limit, matrix.dtype
    )
    return assemble(
        container,
        (matrix, known),
        (low_rank, sparse, residual),
        svd,
        partial(list, judgement),
        noise=float(np.median(deviations)),
    )


class _Folding:
    def __init__(self, places: Floats, period: int) -> None:
        """`places` gives each value's number of steps from the first."""
        self._places, self._period = places.astype(int), period

    @property
    def phases(self) -> Floats:
        """Each value's place in its cycle, as a point on a circle."""
        angles = 2 * np.pi * (self._places % self._period) / self._period
        return np.column_stack([np.cos(angles), np.sin(angles)])

    def fold(self, values: Floats) -> Floats:
        folded = np.full((self._places[-1] // self._period + 1, self._period), np.nan)
        folded.flat[self._places] = values[:, 0]
        return folded

    def unfold(self, folded: Floats) -> Floats:
        series: Floats = folded.reshape(-1, 1)[self._places]
        return series

    def misfit(self, values: Floats) -> float:
        """The typical change from one cycle to the next."""
        return float(deviation(np.diff(self.fold(values), axis=0).reshape(-1, 1), BULK)[0])


def _placings(times: Floats | None, count: int) -> list[Floats]:
    """Where times are skipped, rows may be missing, or the period may not count them (weekends)."""
    even = np.arange(count, dtype=float)
    if times is None or not abs(usual := np.median(steps := np.diff(times))) > 0:
        return [even]
    timed = np.r_[0, np.rint(steps / usual).clip(min=1).cumsum()]
    return [even, timed] if count <= timed[-1] < MOST_STRETCH * count else [even]


def _usual_cycles(folded: Floats, rounding: float) -> ThinSVD:
    smooth = _smoothed(folded)
    # Events that come close together would bend even a median.
    ordinary = np.abs(folded - smooth) <= EVENT_SIGMAS * _phase_noise(folded, smooth, rounding)
    smooth, ones = _smoothed(np.where(ordinary, folded, np.nan)), np.ones(len(folded))
    subspace = Subspace.fit(smooth, _phase_noise(folded, smooth, rounding), ones, folded.shape[1])
    coordinates = np.c_[subspace.whiten(smooth) @ subspace.axes.T, ones]
    svd = ThinSVD.of_product(
        coordinates, np.vstack([subspace.axes * subspace.noise, subspace.centre])
    )
    return svd.above(FINEST**2 * svd.values[0])


def _smoothed(folded: Floats) -> Floats:
    """Each cell from a line through its phase in the nearby cycles, fitted by medians."""
    count = len(folded)
    nearby = _nearby(count, WINDOW)
    smooth = median(folded[nearby] - _slopes(folded) * (nearby - np.arange(count))[..., None])
    # Through long gaps, and then through phases that were never observed.
    return _interpolated(_interpolated(smooth.T).T)


def _slopes(folded: Floats) -> Floats:
    """Each cell's rise from cycle to cycle, as the median over pairs of the nearby cycles.

    A few pairs cannot tell a phase's own slope from an outlier. Where there are so few, it takes
    the pairs at every lag, then those of more cycles, then the slopes of the phases beside it, and
    at last the slope of the whole series.
    """
    count, slopes = len(folded), np.full(folded.shape, np.nan)
    lag = min(WINDOW, count) // 2
    tries = (
        (WINDOW, [lag], FEWEST_PAIRS),
        (WINDOW, range(2, WINDOW), 2 * FEWEST_PAIRS),  # These share their cycles.
        (3 * WINDOW, [lag], FEWEST_PAIRS),
    )
    for width, lags, fewest in tries if count >= WINDOW else ():
        cycles, phases = np.isnan(slopes).nonzero()
        windows = folded[_nearby(count, width)[:, cycles], phases]
        rises = np.vstack([(windows[n:] - windows[:-n]) / n for n in lags])
        is_enough = np.count_nonzero(~np.isnan(rises), axis=0) >= fewest
        slopes[cycles, phases] = np.where(is_enough, median(rises), np.nan)
    overall = quantile((folded[lag:] - folded[:-lag]).reshape(-1, 1) / lag, 0.5)
    slopes = _interpolated(slopes)
    return np.where(np.isnan(slopes), overall, slopes)


def _nearby(count: int, width: int) -> NDArray[np.intp]:
    """(width, count): the cycles around each one, or all of them if there are fewer."""
    width = min(width, count)
    first = (np.arange(count) - width // 2).clip(0, count - width)
    return np.asarray(first + np.arange(width)[:, None])


def _interpolated(lines: Floats) -> Floats:
    """Fills the gaps of each row in place, unless it has nothing else."""
    gaps = np.isnan(lines)
    for row in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
        known = np.flatnonzero(~gaps[row])
        lines[row] = np.interp(np.arange(lines.shape[1]), known, lines[row, known])
    return lines


def _phase_noise(folded: Floats, fit: Floats, rounding: float) -> Floats:
    """`rounding` is the share of their size to which the values are known."""
    residuals, cycles = folded - fit, (~np.isnan(folded)).sum(axis=0)
    least = max(FINEST * np.ptp(fit[~np.isnan(folded)]), rounding * np.abs(fit).max())
    overall = max(deviation(residuals.reshape(-1, 1), BULK)[0], least) or 1.0
    # Among few cycles, one outlier would reach the upper quartile.
    own = np.minimum(deviation(residuals, BULK), 2 * deviation(residuals))
    variances = cycles * own**2 + PRIOR_CYCLES * overall**2
    noise: Floats = np.sqrt(variances / (cycles + PRIOR_CYCLES))
    return noise


def _deviations(
    values: Floats, fit: Floats, folding: _Folding, folded_fit: Floats, rounding: float
) -> Floats:
    """For each phase, with heavy tails, noise that grows with the level, and rounding."""
    noise = _phase_noise(folding.fold(values), folded_fit, rounding)
    deviations = folding.unfold(np.broadcast_to(noise, folded_fit.shape))
    columns = Columns.fit(values, codes={})
    if not columns.varying.any():
        return deviations
    expected, variance = columns.standardise(fit), (deviations / columns.scale) ** 2
    calibration = Noise.fit(columns.standardise(values), expected, variance, columns)
    return columns.in_units(calibration.deviations(expected, variance))


def _judged(
    values: Floats,
    usual: Floats,
    deviations: Floats,
    folding: _Folding,
    limit: float,
    rounding: float,
) -> tuple[Floats, Floats]:
    """The expected values and the scores: by the usual cycle, or else by the neighbours.

    Those are better at gaps, and at spikes that are small beside the wandering of the level.
    """
    residuals = (values - usual)[:, 0]
    scores = residuals[:, None] / deviations
    sizes = np.abs(scores[:, 0])
    correlation = autocorrelation(np.where(sizes > limit, np.nan, residuals))
    # An event says much of the values beside it, but a lone outlier or a fill value says nothing.
    wrong = (sizes > GROSS_SIGMAS) | ((sizes > limit) & is_spike(residuals, residuals))

    def locally(left_out: Mask) -> Floats:
        spaced = folding.fold(np.where(left_out, np.nan, residuals)[:, None])
        return usual + folding.unfold(from_neighbours(spaced.ravel(), correlation, spaced.shape[1]))

    local = locally(wrong)
    spreads = _deviations(values, local, folding, np.nan_to_num(folding.fold(local)), rounding)
    heights = (values - local)[:, 0]
    spikes = (sizes <= limit) & (np.abs(heights) > SPIKE * limit * spreads[:, 0])
    spikes &= (correlation > WANDERING) & (heights * residuals > 0)
    spikes &= is_spike(np.where(wrong, np.nan, residuals), heights)
    local = locally(wrong | spikes) if spikes.any() else local
    expected = np.where(np.isnan(values) | spikes[:, None], local, usual)
    return expected, np.where(spikes[:, None], (values - local) / spreads, scores)
