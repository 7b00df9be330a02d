"""The baseline under activity: what each pixel shows while its source is at rest.

A subspace would learn a busy source, which is one image with a varying weight. So here nothing may
vary quickly but what the quiet ground does too, as neuropil and a flickering lamp do. The rest is
slow, and is fitted to the lower envelope of each pixel, since activity only adds light.

Values are in levels. A pixel's series is a column.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.background.activity import MOST_GAIN, Activity
from unmingle.video.background.drift import slow_curves
from unmingle.video.background.regression import Fit
from unmingle.video.background.sources import Sources
from unmingle.video.background.spots import LEAST_NOISE, gaussian, grain, tremor
from unmingle.video.filters import blur, brightness, median, quantile_where
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.levels import Levels

SMOOTHING = 1.0  # Pixels of the reduced samples, over which the noise is averaged.
SHARING = 8 * SMOOTHING**2  # So many of them then have about the same noise.
TILE = 16  # The side of a square of ground, in pixels of the octave in which a source is a spot.
QUIET = 0.25  # Share of a tile's pixels that stand for its ground.
GROUND_RANK = 3  # Most ways in which the ground varies quickly.
SIGNIFICANT = 2.0  # Times the largest singular value of noise, which each of them needs.
GLOW = 0.2  # If the ground changes by under this share of what the sources do, that is their glow.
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
# Log likelihoods by which a source must be better explained if it bleaches more or less than its
# brightness predicts, and if it bleaches along a curve of its own.
OWN_AMOUNT, OWN_CURVE = 2.0, 6.0
TURN = 3.0  # Deviations of the noise by which a baseline may turn back, for one more of them.


def fit_baseline(
    samples: Sequence[NDArray[Any]], times: Sequence[int], levels: Levels, activity: Activity
) -> tuple[Fit, Sources, Mask]:
    """The model, its sources, and where each sample is at rest."""
    frames, curves = levels.of(np.array(samples)), slow_curves(np.asarray(times))
    count, fine = len(frames), Grid(*frames.shape[1:3])
    coarse, extent = (fine.scaled(0.5**n) for n in (activity.smoothing, activity.extent))
    tiles = Grid(max(extent.height // TILE, 1), max(extent.width // TILE, 1))
    slow = np.tensordot(curves.T, frames, 1)
    frames -= np.tensordot(curves, slow, 1)

    def reduced(images: Floats) -> Floats:
        small = [gaussian(brightness(coarse.resample(x)), SMOOTHING) for x in images]
        return np.array(small, np.float32).reshape(-1, coarse.height, coarse.width)

    def enlarged(images: Floats) -> Floats:
        return np.array([fine.resample(x.reshape(coarse.height, -1)) for x in images])

    # The median of sizes is of the variance at rest, if the source is mostly so.
    white = gaussian(median(np.abs(list(map(grain, brightness(frames))))), 1) / np.float32(0.6745)
    white = white.clip(LEAST_NOISE)
    width = SMOOTHING * 2**activity.smoothing
    averaged = 2 * math.sqrt(math.pi) * width
    noise, changes = coarse.resample(white)[..., 0] / np.float32(averaged), reduced(frames)

    quiet = _quiet(changes.var(axis=0) - noise**2, tiles)
    plate = slow[0] * curves[0, 0]
    courses, ground = _ground(changes, noise, quiet, tiles, plate, curves)
    frames -= np.tensordot(courses, ground, 1)
    changes -= np.tensordot(courses, reduced(ground), 1)
    noise *= max(np.median((changes.std(axis=0) / noise)[quiet]), 1)
    # Motion that is too slight to be stabilised is noise at the edges.
    trust = 1 / np.hypot(changes.std(axis=0), noise)
    noise = np.hypot(noise, tremor(changes, reduced(plate[None])[0], trust).std(axis=0))

    means = reduced(slow).reshape(len(slow), -1)
    series = curves @ means + changes.reshape(count, -1)
    envelope = _envelope(series, noise.ravel(), curves)
    for _ in range(DECONVOLUTIONS):
        envelope = _envelope(*_without_decay(series, curves @ envelope, noise.ravel()), curves)
    # Smoothing has spread each source. A pixel has as much of its mean as of its changes.
    spread = enlarged(changes)
    floor = count * (white[..., None] / np.float32(averaged)) ** 2
    shares = np.einsum("nyxc,nyxc->yxc", frames, np.broadcast_to(spread, frames.shape))
    shares /= np.einsum("nyxc,nyxc->yxc", spread, spread) + floor
    slow -= shares * enlarged(means - envelope)

    frames -= shares * spread
    variance = np.array([white**2, np.zeros_like(white)])
    luma = brightness(frames)
    variance[1] = blur((brightness(frames * frames) - luma * luma).mean(axis=0), 3).clip(0)
    # The plate comes first, and the other coefficients have unit variance, as in any model.
    scale = np.float32(math.sqrt(count))
    images = np.concatenate([slow[:1] * curves[0, 0], slow[1:] / scale, ground])
    numbers, doubt = np.asarray(times, np.float32), fine.resample(noise)[..., 0]
    sources = Sources(numbers, curves[:, 1:] * scale, fine.pick(quiet), width, doubt)
    resting = series - curves @ envelope < AT_REST * noise.ravel()
    return Fit(images, variance), sources, resting.reshape(changes.shape)


def _owners(grid: Grid, tiles: Grid) -> NDArray[np.intp]:
    """The number of the tile that each pixel lies in."""
    return grid.pick(np.arange(tiles.pixels).reshape(tiles.height, -1))


def _quiet(variance: Floats, tiles: Grid) -> Mask:
    """The pixels of each tile that change least."""
    owner = _owners(Grid(*variance.shape), tiles)
    limits = np.array([np.quantile(variance[owner == n], QUIET) for n in range(tiles.pixels)])
    return np.asarray(variance <= limits[owner])


def _ground(
    changes: Floats, noise: Floats, quiet: Mask, tiles: Grid, plate: Floats, curves: Floats
) -> tuple[Floats, Floats]:
    """The (N, rank) courses of the quiet pixels, and their images, also under the sources."""
    count, coarse, fine = len(changes), Grid(*quiet.shape), Grid(*plate.shape[:2])
    owner = _owners(coarse, tiles)
    members = [quiet & (owner == tile) for tile in range(tiles.pixels)]
    series = np.transpose([changes[:, at].mean(axis=1) for at in members])
    errors = [noise[at].mean() / math.sqrt(max(at.sum() / SHARING, 1)) for at in members]
    vectors, values, _ = np.linalg.svd(series / errors, full_matrices=False)
    limit = SIGNIFICANT * (math.sqrt(count) + math.sqrt(tiles.pixels))
    courses = vectors[:, : min(GROUND_RANK, np.sum(values > limit))].astype(np.float32)
    courses *= math.sqrt(count)

    # A lamp's changes are in proportion to the plate, and neuropil's are not. A source tells which
    # while it rests. It may also fire with the ground, so the ground's own texture sets a limit.
    grey = gaussian(brightness(coarse.resample(plate)), SMOOTHING)
    usual = np.array([grey[at].mean() for at in members]).reshape(tiles.height, -1)
    texture = grey - coarse.resample(usual)[..., 0]
    basis = np.hstack([curves, courses / np.float32(math.sqrt(count))])
    at_rest = _lower_fit(changes.reshape(count, -1), noise.ravel(), basis)[curves.shape[1] :]
    images = {}
    for n, own in enumerate(at_rest.reshape(-1, *grey.shape) / math.sqrt(count)):
        weights = (courses[:, n] @ series / count).reshape(usual.shape)
        everywhere = np.median(np.abs(weights) / (np.abs(usual) + 1))
        if everywhere < GLOW * np.quantile(np.abs(own) / (np.abs(grey) + 1), 0.98):
            continue
        sign = np.sign(weights.mean())
        within = sign * (own - coarse.resample(weights)[..., 0])
        slope, doubt = _slope(texture[quiet], within[quiet])
        most = min(slope + doubt, MOST_GAIN * abs(weights.mean()) / (np.abs(usual).mean() + 1))
        prior = texture[quiet].var() + 1e-9  # Where there is no more texture, the ground's holds.
        gains = (blur(texture * within, 3) + prior * slope) / (blur(texture**2, 3) + prior)
        gains = sign * np.minimum(gains, most).clip(0)
        images[n] = fine.resample(weights) + fine.resample(gains) * (plate - fine.resample(usual))
    return courses[:, list(images)], np.array([*images.values()], np.float32).reshape(
        -1, *plate.shape
    )


def _slope(x: Floats, y: Floats) -> tuple[float, float]:
    """Of a line through zero, and twice its standard error."""
    spread = float(x @ x) + 1e-12
    slope = float(x @ y) / spread
    return slope, 2 * math.sqrt(SHARING * np.mean((y - slope * x) ** 2) / spread)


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
    return baseline + above, noise * np.hypot(1, left) / (1 - left)


def _envelope(series: Floats, noise: Floats, curves: Floats) -> Floats:
    """Each column's baseline, as weights of the `curves`.

    Whatever freedom a baseline has, it spends on following the activity. So a column bleaches as
    all the others do, or as its brightness predicts from them, unless it plainly does not.
    """
    changes = series - curves @ (curves.T @ series)
    noise = np.hypot(noise, PRECISION * changes.std(axis=0))
    free = _lower_fit(series, noise, curves)
    variance = (changes * changes).mean(axis=0) + noise**2
    trust = 1 / np.sqrt(variance.clip(np.median(variance)))  # Or a blank border would decide.
    design = np.transpose([np.ones_like(trust), free[0] - np.average(free[0], weights=trust**2)])
    line = np.linalg.lstsq(design * trust[:, None], (free[1:] * trust).T)[0]
    alike, predicted = (np.pad((design[:, :n] @ line[:n]).T, [(1, 0), (0, 0)]) for n in (1, 2))
    common = np.linalg.eigh((free[1:] * trust) @ (free[1:] * trust).T)[1][:, -1]

    def fitted(start: Floats, *terms: Sequence[float]) -> Floats:
        basis = np.array([(1, 0, 0, 0), *terms], np.float32).T
        weights = _lower_fit(series - curves @ start, noise, curves @ basis)
        return np.asarray(start + basis @ weights)

    # Samples that follow one another closely are not independent evidence.
    memory = ((changes[1:] * changes[:-1]).mean(axis=0) / variance).clip(0, 1)
    independent = len(series) * (1 - memory) / (1 + memory)

    turning = MOST_GAIN * _turning(curves @ alike[:, :1])  # As neuropil may make it.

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
        prior = (prior * sources / (prior * sources).sum(axis=0)).sum(
            axis=1, keepdims=True
        ) + SHARING
    odds *= prior
    return np.asarray(np.einsum("mp,mkp->kp", odds / odds.sum(axis=0), fits))


def _turning(series: Floats) -> Floats:
    """How far each column goes against its own trend. Bleaching never does."""
    travelled = np.abs(np.diff(series, axis=0)).sum(axis=0)
    return np.asarray((travelled - np.abs(series[-1] - series[0])) / 2)


def _lower_fit(series: Floats, noise: Floats, basis: Floats) -> Floats:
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
