"""The default method: detect the impulses, and inpaint only those from the picture around them."""

import math
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from unmingle.image import biharmonic, kriging, nonlocal_bayes, repeats
from unmingle.image.defects import star_cores
from unmingle.image.density import SPARSE
from unmingle.image.filters import median
from unmingle.image.method import Task
from unmingle.image.noise_model import Observation
from unmingle.image.posterior import DEGREES, Posterior, Prediction, infer
from unmingle.image.random_valued import RandomValued
from unmingle.image.samples import TOP, WHOLE, Floats, Indices, Mask, Samples, as_planes, pick
from unmingle.image.survey import survey
from unmingle.image.tiles import Tile, tiles_around, tiles_of

DENSITY_PER_MEDIAN = 0.12  # Each such step of density adds a round with a 5 × 5 median.
LOCAL_ROUNDS = 3  # Of prediction from the nearest neighbours. More gain little.
LOCAL_DAMPING = 0.15  # The share of its last estimate that a hole keeps, lest holes oscillate.
LOCAL_SHARE = 0.25  # Kriging's share in the final estimate. Similar patches err differently.
SURE = 0.9  # The probability of an impulse that both must give for their estimates to be mixed.
ROUNDS = 2  # Of non-local prediction. The second sees better patches; a third does harm.
RANDOM_VALUED_ROUNDS = 4  # Here each round also clears fine detail that was taken for noise.
TWO_LEVEL_ROUNDS = 3  # Each undoes mistakes that the noise in its contexts caused in the last.
NONLOCAL_BUDGET = 1e6  # Non-local predictions in an image. It bounds the time for a large one.
BUDGET_PER_PIXEL = 0.06, 0.5  # The fewest and the most predictions for each pixel.
LARGE = 6e6  # Pixels beyond which an image gets one round fewer of each kind.
RETEST_SHARE = 0.25  # The further share of the budget that may go to re-tests.
RETEST_ERROR = 16  # Levels from the biharmonic prediction at which an extreme is re-tested.
GOOD_VARIANCE = 0.5  # Levels². An estimate that is expected to be this close is left as it is.
RIM = 3  # Pixels around a tile's core that are predicted too, because its patches hold them.
RANGE_RATIO = 4  # Impulses that widened the range this many times may have hidden fainter ones.
MAX_PASSES = 4  # Enough for that ratio to take a 16-bit range down to 8 bits.
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG's weights of red, green and blue.
FINEST_STEP = 2**-16  # Of the range. Squares of finer levels would overflow single precision.


class DetectAndInpaint:
    max_pixels = math.inf

    def __call__(self, task: Task, passes: int = MAX_PASSES) -> None:
        noise, samples = task.noise, task.samples
        if samples.lowest == samples.highest:
            return
        if not noise.density:
            _repair_defects(task)
        elif noise.uniform.are_grey and task.clean.shape[2] > 1:
            self._restore_luma(task)
        else:
            _restore_image(task)
            if passes > 1 and RANGE_RATIO * Samples.of(task.clean).step <= samples.step:
                self._restore_again(task, passes - 1)

    def _restore_again(self, task: Task, passes: int) -> None:
        finer = Samples.of(task.clean.copy())  # Tiles read one another's edges.
        more, noise = np.zeros(task.corrupted.shape, bool), survey(finer, task.workers)
        self(replace(task, samples=finer, noise=noise, corrupted=more), passes)
        task.corrupted[more] = True

    def _restore_luma(self, task: Task) -> None:
        """Find the impulses in the brightness alone, and give them the colour around them."""
        samples, tiles = task.samples, tiles_of(task.clean.shape)
        luma = Samples.of(samples.from_levels(samples.levels(WHOLE) @ LUMA))
        clean, corrupted = luma.values.copy(), np.zeros(luma.values.shape, bool)
        self(Task(luma, survey(luma, task.workers), task.workers, task.device, clean, corrupted))
        before, after = (replace(samples, values=values) for values in (luma.values, clean))

        def colour(tile: Tile) -> None:
            chroma = median(samples.planes(tile.window) - before.planes(tile.window), 3)
            struck = np.broadcast_to(as_planes(corrupted[tile.window]), chroma.shape)
            _write(task, tile, after.planes(tile.window) + chroma, struck)

        task.workers.finish("Restoring", colour, tiles)


def _repair_defects(task: Task) -> None:
    """Inpaint a few known samples, in levels as fine as the image's, whatever its range."""
    defects, shape = task.noise.defects, task.clean.shape
    if not len(defects):
        return
    places = np.unravel_index(defects, shape)
    task.clean[places], task.corrupted[places] = _median_around(task.samples, *places), True
    samples = Samples.of(task.clean.copy())
    step = max(task.noise.palette.quantum, FINEST_STEP * (samples.highest - samples.lowest))
    samples = replace(samples, step=step)

    def repair(tile: Tile) -> None:
        missing, levels = task.noise.defects_in(tile.window), samples.planes(tile.window)
        chosen = _largest(missing, 0, tile, missing[0].size)
        observed = Observation(levels, missing, ~missing, np.zeros_like(levels))
        posterior = Posterior(levels, missing.astype(np.float32), np.zeros_like(levels))
        prediction = nonlocal_bayes.predict(posterior, chosen)
        posterior.update(chosen, infer(observed[chosen], prediction, RandomValued()))
        _write(replace(task, samples=samples), tile, posterior.estimate, missing)

    task.workers.finish("Restoring", repair, tiles_around(*places[:2]))


def _median_around(samples: Samples, y: Indices, x: Indices, channel: Indices) -> NDArray[Any]:
    """Of the eight samples two pixels away, which in a raw mosaic are of the same colour."""
    rows, columns = (np.pad(np.arange(side), 2, "reflect") for side in samples.values.shape[:2])
    ring = [(dy, dx) for dy, dx in product((0, 2, 4), repeat=2) if (dy, dx) != (2, 2)]
    around = [samples.values[rows[y + dy], columns[x + dx], channel] for dy, dx in ring]
    return np.asarray(np.median(around, axis=0))


def _restore_image(task: Task) -> None:
    palette, shape = task.noise.palette, task.clean.shape
    # Dense noise forms clumps, which would give one another the look of a new shape.
    if not palette.two_levels or task.noise.density >= SPARSE:
        task.workers.finish("Restoring", partial(_restore, task), tiles_of(shape))
    # Shapes are recognised better once most of the noise has gone.
    for _ in range(TWO_LEVEL_ROUNDS if palette.two_levels else palette.is_page or palette.is_plain):
        contexts = replace(task.samples, values=task.clean.copy())
        revise = partial(_revise, task, contexts)
        task.workers.finish("Restoring", revise, tiles_of(shape, repeats.TILE_SIDE))


def _revise(task: Task, contexts: Samples, tile: Tile) -> None:
    """Put back what recurs or is a star. Given two levels, flip what is out of place instead."""
    samples, palette = task.samples, task.noise.palette
    levels, restored = samples.planes(tile.window), contexts.planes(tile.window)
    values, clean, corrupted = (
        as_planes(array[tile.core]) for array in (samples.values, task.clean, task.corrupted)
    )
    if palette.two_levels:
        low, high = samples.extreme_levels
        restored = np.where(restored > (low + high) / 2, np.float32(high), np.float32(low))
        corrupted[:] = repeats.judge(levels, restored, palette).misplaced[:, *tile.inner()]
        other = np.where(values == samples.lowest, samples.highest, samples.lowest)
        clean[:] = np.where(corrupted, other, values)
        return
    detail = star_cores(levels, restored)
    if palette.is_page:
        detail |= repeats.lost_detail(levels, restored, palette)
    detail &= ~task.noise.defects_in(tile.window)
    np.copyto(clean, values, where=detail[:, *tile.inner()])
    corrupted &= ~detail[:, *tile.inner()]


def _restore(task: Task, tile: Tile) -> None:
    samples, uniform = task.samples, task.noise.uniform
    observed = task.noise.observe(samples, tile.window)
    pixels = samples.values[..., 0].size
    rate, is_large = np.clip(NONLOCAL_BUDGET / pixels, *BUDGET_PER_PIXEL), pixels > LARGE
    budget = int(rate * observed.levels[0][tile.inner()].size)

    posterior = _first_posterior(observed, uniform)
    observed = _retest_extremes(observed, posterior, uniform, tile, int(RETEST_SHARE * budget))
    posterior = _local_posterior(observed, posterior, uniform, LOCAL_ROUNDS - is_large)
    local, was_sure = posterior.estimate.copy(), posterior.probability > SURE
    for rounds_left in range(
        (RANDOM_VALUED_ROUNDS if uniform.density else ROUNDS) - is_large, 0, -1
    ):
        chosen = _largest(posterior.variance, GOOD_VARIANCE, tile, budget // rounds_left)
        if not chosen.size:
            break
        budget -= chosen.size
        prediction = nonlocal_bayes.predict(posterior, chosen)
        revised = infer(observed[chosen], prediction, uniform)
        if uniform.density and rounds_left == 1 and not is_large:
            # Adjacent suspects take turns to clear each other, so no single round has the answer.
            revised = revised.averaged_with(posterior[chosen])
        posterior.update(chosen, revised)
    if _can_krige(observed, uniform):
        share = np.float32(LOCAL_SHARE) * (was_sure & (posterior.probability > SURE))
        posterior.estimate[:] += share * (local - posterior.estimate)
    _write(task, tile, posterior.estimate, posterior.probability > 0.5)


def _first_posterior(observed: Observation, uniform: RandomValued) -> Posterior:
    """Fill the missing samples, and find most other impulses."""
    filled = biharmonic.fill(observed.levels, observed.missing)
    posterior = Posterior(filled, observed.missing.astype(np.float32), np.zeros_like(filled))
    if not uniform.density:
        return posterior
    # An undetected impulse disturbs an interpolation, so these rounds use medians.
    for side in [5] * round(uniform.density / DENSITY_PER_MEDIAN) + [3]:
        prediction = Prediction.around(median(posterior.estimate, side), posterior)
        posterior = infer(observed, prediction, uniform)
    if len(filled) == 1:
        return posterior
    # A median ignores the other channels, which know most of the detail.
    found = (posterior.probability > 0.5).astype(np.float32)
    return replace(posterior, estimate=biharmonic.relax(posterior.estimate, found))


def _local_posterior(
    observed: Observation, posterior: Posterior, uniform: RandomValued, rounds: int
) -> Posterior:
    """Improve every pixel from its nearest neighbours."""
    for _ in range(rounds):
        last = posterior.estimate
        if _can_krige(observed, uniform):
            mean = kriging.predict(last, 1 - posterior.probability.mean(axis=0))
        else:
            mean = biharmonic.predict(last)
        posterior = infer(observed, Prediction.around(mean, posterior), uniform)
        posterior.estimate[:] += (last - posterior.estimate) * observed.missing * LOCAL_DAMPING
    return posterior


def _can_krige(observed: Observation, uniform: RandomValued) -> bool:
    """Kriging fits itself to the pixel in question, so one channel would vouch for another."""
    return not uniform.density or len(observed.levels) == 1


def _write(task: Task, tile: Tile, estimate: Floats, corrupted: Mask) -> None:
    corrupted = corrupted[:, *tile.inner()]
    where = np.unravel_index(np.flatnonzero(corrupted), corrupted.shape)
    restored = task.samples.from_levels(estimate[:, *tile.inner()][where])
    as_planes(task.clean[tile.core])[where] = restored
    as_planes(task.corrupted[tile.core])[where] = True


def _retest_extremes(
    observed: Observation, posterior: Posterior, uniform: RandomValued, tile: Tile, most: int
) -> Observation:
    """Re-test salt and pepper that passed for the edge of a white or black area."""
    if not observed.retest_prior.any():
        return observed
    offsets = np.abs(biharmonic.predict(posterior.estimate) - observed.levels)
    offsets *= (observed.retest_prior > 0) & (offsets > RETEST_ERROR)
    if not (chosen := _largest(offsets, 0, tile, most)).size:
        return observed
    prediction, impulse = nonlocal_bayes.predict(posterior, chosen), np.zeros_like(observed.missing)
    found = _is_impulse(observed[chosen], pick(offsets, chosen) > 0, prediction)
    impulse.reshape(len(impulse), -1)[:, chosen] = found
    observed = observed.with_missing(impulse)
    posterior.update(chosen, infer(observed[chosen], prediction, uniform))
    return observed


def _is_impulse(observed: Observation, retested: Mask, prediction: Prediction) -> Mask:
    """Where the extreme value is more likely an impulse than a clipped value of the picture."""
    without = infer(observed.with_missing(retested), prediction, RandomValued())
    distance = np.abs(without.estimate.clip(0, TOP) - observed.levels)
    reached: Floats = stdtr(DEGREES, -distance / np.sqrt(without.variance.clip(1)))
    return retested & (reached < observed.retest_prior)


def _largest(errors: Floats | Mask, least: float, tile: Tile, most: int) -> Indices:
    """Choose at most `most` pixels: those with the largest summed errors above `least`."""
    total = np.zeros(errors.shape[1:], np.float32)
    total[tile.inner(RIM)] = errors[:, *tile.inner(RIM)].sum(axis=0, dtype=np.float32)
    chosen = np.flatnonzero(total > least)
    if len(chosen) <= most:
        return chosen
    totals = total.ravel()[chosen]
    return np.asarray(chosen[totals > np.partition(totals, -most - 1)[-most - 1]])
