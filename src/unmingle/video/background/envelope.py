"""The lower envelope of each pixel's series: the slow curve that it follows while it is at rest.

Values are in levels. A pixel's series is a column.
"""

from collections.abc import Sequence

import numpy as np

from unmingle.video.background.activity import MOST_GAIN
from unmingle.video.filters import quantile_where
from unmingle.video.grid import Floats

AT_REST = 1.2  # Deviations of the noise by which a sample may lie above the envelope.
PRECISION = 0.02  # Share of a pixel's activity that counts as noise, since a decay never ends.
STIRRED = 1.2  # The same deviations, from which a pixel's own shows more than noise.
LIFT = 0.01  # The pull of the samples that are higher, which keeps the envelope from sagging.
DESCENTS = 12  # Each takes the envelope about half of the way down from the mean.
DECONVOLUTIONS = 2  # Each finds the decay from the baseline so far, and the baseline from that.
CLEARLY_LIT = 6.0  # Deviations of the noise, from which a sample shows how fast it decays.
BUSY = 0.25  # Share of the samples in which a source is so lit, if it may never rest.
FASTEST = 0.2  # The quantile of those rates that counts. In the slower ones there was a spike.
LINGERING = 0.65  # Most that may be left after the lag. More would amplify the noise too far.
PITS = 0.05  # Share of the samples in which it may fall faster than it decays.
# Log likelihoods by which a source must be better explained if it bleaches more or less than its
# brightness predicts, and if it bleaches along a curve of its own.
OWN_AMOUNT, OWN_CURVE = 2.0, 6.0
TURN = 3.0  # Deviations of the noise by which a baseline may turn back, for one more of them.
PRIOR = 8  # Pixels that count for each kind of bleaching, before any source is seen.


def lower_envelope(series: Floats, noise: Floats, curves: Floats, *, bare: bool) -> Floats:
    """Each column's baseline, as weights of the `curves`.

    The series are `bare` if the ground has been taken off, so that only the sources bleach.
    """
    envelope = _envelope(series, noise, curves, bare)
    for _ in range(DECONVOLUTIONS):
        envelope = _envelope(*_without_decay(series, curves @ envelope, noise), curves, bare)
    return envelope


def _without_decay(series: Floats, baseline: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The series less what lingers from earlier samples, and its noise then.

    A busy source never comes to rest. But between spikes it decays towards its baseline, and so
    shows where that is. This is the usual autoregressive model of a calcium indicator.
    """
    above, left = series - baseline, np.zeros_like(noise)
    lit = above > CLEARLY_LIT * noise
    busy = lit.mean(axis=0) > BUSY
    if not busy.any():
        return series, noise
    heights, lit = above[:, busy], lit[:, busy]
    centred = heights - heights.mean(axis=0)
    for lag in range(1, len(series) // 8):
        ratios = heights[lag:] / np.maximum(heights[:-lag], noise[busy])
        fastest = quantile_where(ratios[..., None], lit[:-lag, :, None], FASTEST)[..., 0]
        # Bursts of spikes make either of the two too high.
        memory = (centred[lag:] * centred[:-lag]).mean(axis=0) / (centred.var(axis=0) + 1e-12)
        if (usual := min(np.median(fastest), np.median(memory))) < LINGERING:
            break
    left[busy] = np.minimum(fastest, min(usual, LINGERING)).clip(0)
    above[lag:] = (above[lag:] - left * above[:-lag]) / (1 - left)
    noise = noise * np.hypot(1, left) / (1 - left)
    # What passes over a source leaves nothing to linger, and would make a pit.
    pits = above < np.quantile(above, PITS, axis=0) - CLEARLY_LIT * noise
    return np.where(pits, series, baseline + above), noise


def _envelope(series: Floats, noise: Floats, curves: Floats, bare: bool) -> Floats:
    """Whatever freedom a baseline has, it spends on following the activity.

    So a column bleaches as all the others do, or as its brightness predicts from them, unless it
    plainly does not.
    """
    changes = series - curves @ (curves.T @ series)
    noise = np.hypot(noise, PRECISION * changes.std(axis=0))
    free = lower_fit(series, noise, curves)
    variance = (changes * changes).mean(axis=0) + noise**2
    # Without a floor a blank border would decide, and without the ground the sources' faint rims.
    trust = 1 / np.sqrt(variance.clip(np.median(variance) * (CLEARLY_LIT**2 if bare else 1)))
    design = np.transpose([np.ones_like(trust), free[0] - np.average(free[0], weights=trust**2)])
    line = np.linalg.lstsq(design * trust[:, None], (free[1:] * trust).T)[0]
    alike, predicted = (np.pad((design[:, :n] @ line[:n]).T, [(1, 0), (0, 0)]) for n in (1, 2))
    common = np.linalg.eigh((free[1:] * trust) @ (free[1:] * trust).T)[1][:, -1]

    def fitted(start: Floats, *terms: Sequence[float]) -> Floats:
        basis = np.array([(1, 0, 0, 0), *terms], np.float32).T
        weights = lower_fit(series - curves @ start, noise, curves @ basis)
        return np.asarray(start + basis @ weights)

    # Samples that follow one another closely are not independent evidence.
    memory = ((changes[1:] * changes[:-1]).mean(axis=0) / variance).clip(0, 1)
    independent = len(series) * (1 - memory) / (1 + memory)

    turning = MOST_GAIN * _turning(curves @ alike[:, :1])  # As a lamp may make it.

    def cost(weights: Floats) -> Floats:
        """Under an exponential distribution of the activity."""
        sizes = np.abs(series - curves @ weights).mean(axis=0)
        turns = (_turning(curves @ weights) - turning).clip(0) / (TURN * noise)
        return np.asarray(independent * np.log(sizes + noise) + turns**2)

    fits = [fitted(alike), fitted(predicted), fitted(predicted, (0, *common)), free]
    costs = np.array(list(map(cost, fits))) + np.array([[0], [0], [OWN_AMOUNT], [OWN_CURVE]])
    odds = np.exp(costs.min(axis=0) - costs)
    # How common each kind of bleaching is, is itself learned from the sources.
    sources = odds[:, variance > (2 * noise) ** 2]
    prior = np.ones((len(odds), 1))
    for _ in range(DESCENTS):
        beliefs = prior * sources
        prior = (beliefs / beliefs.sum(axis=0)).sum(axis=1, keepdims=True) + PRIOR
    odds *= prior
    return np.asarray(np.einsum("mp,mkp->kp", odds / odds.sum(axis=0), fits))


def _turning(series: Floats) -> Floats:
    """How far each column goes against its own trend. Bleaching never does."""
    travelled = np.abs(np.diff(series, axis=0)).sum(axis=0)
    return np.asarray((travelled - np.abs(series[-1] - series[0])) / 2)


def lower_fit(series: Floats, noise: Floats, basis: Floats) -> Floats:
    """Least squares that lets go, step by step, of the samples that lie above it."""
    found, limit, terms = basis.T @ series, AT_REST * noise, basis.shape[1]
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    residuals = series - basis @ found
    # Only a column that has something above its noise needs to descend.
    active = np.flatnonzero(residuals.std(axis=0) > STIRRED * noise)
    residuals, limit = residuals[:, active], limit[active]
    for _ in range(DESCENTS):
        weights = np.where(residuals < limit, 1, LIFT * limit / np.maximum(residuals, limit))
        normal = (weights.T @ products).reshape(-1, terms, terms)
        step = np.linalg.solve(normal, ((weights * residuals).T @ basis)[..., None])[..., 0].T
        found[:, active] += step
        residuals -= basis @ step
    return np.asarray(found)
