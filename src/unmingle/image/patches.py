"""The default method: detect the impulses, and inpaint only those from similar patches."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import stdtr

from unmingle.image import nonlocal_bayes, repeats
from unmingle.image.biharmonic import BIHARMONIC, initial_posterior
from unmingle.image.filters import correlate
from unmingle.image.method import Task
from unmingle.image.noise_model import Observation
from unmingle.image.posterior import DEGREES, Posterior, Prediction, infer
from unmingle.image.random_valued import RandomValued
from unmingle.image.samples import TOP, Floats, Mask, Samples
from unmingle.image.survey import survey
from unmingle.image.tiles import Tile, tiles_of

ROUNDS = 2  # Of non-local prediction. The second sees better patches; a third does harm.
RANDOM_VALUED_ROUNDS = 3  # Here each round also clears fine detail that was taken for noise.
TWO_LEVEL_ROUNDS = 2  # The second undoes half of the mistakes of the first.
NONLOCAL_BUDGET = 1.5e6  # Non-local predictions in an image. It bounds the time for a large one.
BUDGET_PER_PIXEL = 0.1, 0.5  # The fewest and the most predictions for each pixel.
RETEST_SHARE = 0.25  # The further share of the budget that may go to re-tests.
GOOD_VARIANCE = 0.5  # Levels². An estimate that is expected to be this close is left as it is.
RIM = 3  # Pixels around a tile's core that are predicted too, because its patches hold them.
RANGE_RATIO = 4  # Impulses that widened the range this many times may have hidden fainter ones.
MAX_PASSES = 4  # Enough for that ratio to take a 16-bit range down to 8 bits.

RETEST_ERROR = 16  # Levels from the biharmonic prediction at which an extreme is re-tested.


class DetectAndInpaint:
    max_pixels = math.inf

    def __call__(self, task: Task) -> None:
        for passes_left in reversed(range(MAX_PASSES)):
            noise, samples = task.noise, task.samples
            if not (noise.density or noise.hot or noise.dead) or samples.lowest == samples.highest:
                return
            _restore_image(task)
            finer = Samples.of(task.clean)
            if not passes_left or RANGE_RATIO * finer.step > samples.step:
                return
            finer = replace(finer, values=finer.values.copy())  # Tiles read one another's edges.
            task = replace(task, samples=finer, noise=survey(finer, task.workers))


def _restore_image(task: Task) -> None:
    palette, shape = task.noise.palette, task.clean.shape
    if not palette.two_levels:
        task.workers.finish("Restoring", partial(_restore, task), tiles_of(shape))
    # Shapes are recognised better once most of the noise has gone.
    for _ in range(TWO_LEVEL_ROUNDS if palette.two_levels else palette.is_page):
        contexts = replace(task.samples, values=task.clean.copy())
        revise = partial(_revise_by_repeats, task, contexts)
        task.workers.finish("Restoring", revise, tiles_of(shape, repeats.TILE_SIDE))


def _revise_by_repeats(task: Task, contexts: Samples, tile: Tile) -> None:
    """Put back the samples that recur. Given two levels, also flip those that are out of place."""
    samples, palette = task.samples, task.noise.palette
    verdicts = repeats.judge(samples.levels(tile.window), contexts.levels(tile.window), palette)
    recurs, misplaced = (mask[tile.inner()] for mask in verdicts)
    values, clean = samples.values[tile.core], task.clean[tile.core]
    if palette.two_levels:
        other = np.where(values == samples.lowest, samples.highest, samples.lowest)
        clean[:], task.corrupted[tile.core] = np.where(misplaced, other, values), misplaced
    else:
        np.copyto(clean, values, where=recurs)
        task.corrupted[tile.core] &= ~recurs


def _restore(task: Task, tile: Tile) -> None:
    samples, uniform, inner = task.samples, task.noise.uniform, tile.inner()
    observed = task.noise.observe(samples, tile.window)
    rate = np.clip(NONLOCAL_BUDGET / samples.values[..., 0].size, *BUDGET_PER_PIXEL)
    budget = int(rate * observed.levels[inner][..., 0].size)

    posterior = initial_posterior(observed, uniform)
    observed = _retest_extremes(observed, posterior, uniform, tile, int(RETEST_SHARE * budget))
    for rounds_left in range(RANDOM_VALUED_ROUNDS if uniform.density else ROUNDS, 0, -1):
        chosen = _largest(posterior.variance, GOOD_VARIANCE, tile, budget // rounds_left)
        if not chosen.any():
            break
        budget -= int(np.count_nonzero(chosen))
        prediction = nonlocal_bayes.predict(posterior, chosen)
        posterior.update(chosen, infer(observed[chosen], prediction, uniform))

    corrupted = posterior.probability[inner] > 0.5
    task.corrupted[tile.core] |= corrupted
    restored = samples.from_levels(posterior.estimate[inner])
    np.copyto(task.clean[tile.core], restored, where=corrupted)


def _retest_extremes(
    observed: Observation, posterior: Posterior, uniform: RandomValued, tile: Tile, most: int
) -> Observation:
    """Re-test salt and pepper that passed for the edge of a white or black area."""
    offsets = _retest_errors(observed, posterior)
    chosen = _largest(offsets, 0, tile, most)
    if not chosen.any():
        return observed
    prediction, impulse = nonlocal_bayes.predict(posterior, chosen), np.zeros_like(observed.missing)
    impulse[chosen] = _is_impulse(observed[chosen], offsets[chosen] > 0, prediction)
    observed = observed.with_missing(impulse)
    posterior.update(chosen, infer(observed[chosen], prediction, uniform))
    return observed


def _retest_errors(observed: Observation, posterior: Posterior) -> Floats:
    """The biharmonic prediction's error at each sample to re-test, and zero at all others."""
    offset = np.abs(correlate(posterior.estimate, BIHARMONIC) - observed.levels)
    return np.where((observed.retest_prior > 0) & (offset > RETEST_ERROR), offset, 0)


def _is_impulse(observed: Observation, retested: Mask, prediction: Prediction) -> Mask:
    """Where the extreme value is more likely an impulse than a clipped value of the picture."""
    without = infer(observed.with_missing(retested), prediction, RandomValued())
    distance = np.abs(without.estimate.clip(0, TOP) - observed.levels)
    reached: Floats = stdtr(DEGREES, -distance / np.sqrt(without.variance.clip(1)))
    return retested & (reached < observed.retest_prior)


def _largest(errors: Floats, least: float, tile: Tile, most: int) -> Mask:
    """Choose at most `most` pixels: those with the largest summed errors above `least`."""
    total = np.zeros(errors.shape[:2], np.float32)
    total[tile.inner(RIM)] = errors[tile.inner(RIM)].sum(axis=2)
    bar = np.partition(total.ravel(), -most - 1)[-most - 1]
    return total > max(bar, least)
