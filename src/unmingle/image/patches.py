"""The default method: find the corrupted samples, and fill only those from similar patches."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from unmingle.image import disputes, similar
from unmingle.image.method import Task
from unmingle.image.samples import Floats, Mask, Samples
from unmingle.image.smooth import first_belief
from unmingle.image.strays import Strays
from unmingle.image.survey import Observed, Survey
from unmingle.image.tiles import Tile
from unmingle.image.verdict import Belief, judge

ROUNDS = 2  # Of careful prediction. The second sees better patches; a third learns its own errors.
STRAY_ROUNDS = 3  # Here each round also frees fine detail that was taken for noise.
CAREFUL_PIXELS = 1.5e6  # Careful predictions in an image, which bound the time for a large one.
EFFORT = 0.1, 0.5  # The fewest and the most that are allowed for each pixel.
FOR_DISPUTES = 0.25  # The share of that again which may go to disputed extremes.
LEAST_RISK = 0.5  # Levels². An estimate that is expected to be this close is left as it is.
RIM = 3  # Pixels around a tile's core that are predicted too, because its patches hold them.
STRETCHED = 4  # Impulses that made a level this many times too coarse may have hidden fainter ones.
LOOKS = 4  # At most. So many take 16 bits down to the finest level.


class Patches:
    most_pixels = math.inf

    def __call__(self, task: Task) -> None:
        for looks_left in reversed(range(LOOKS)):
            survey, samples = task.survey, task.samples
            found = survey.pepper.share or survey.salt.share or survey.strays.share
            if not found or samples.lowest == samples.highest:
                return
            task.workers.finish("Restoring", partial(_restore, task), task.clean.shape)
            finer = Samples.of(task.clean)
            if not looks_left or STRETCHED * finer.step > samples.step:
                return
            finer = replace(finer, values=finer.values.copy())  # Tiles read one another's edges.
            task = replace(task, samples=finer, survey=Survey.of(finer, task.workers))


def _restore(task: Task, tile: Tile) -> None:
    samples, strays, inner = task.samples, task.survey.strays, tile.inner()
    observed = task.survey.observe(samples, tile.window)
    effort = np.clip(CAREFUL_PIXELS / samples.values[..., 0].size, *EFFORT)
    allowance = int(effort * observed.levels[inner][..., 0].size)

    belief = first_belief(observed, strays)
    observed = _settle_disputes(observed, belief, strays, tile, int(FOR_DISPUTES * allowance))
    for rounds_left in range(STRAY_ROUNDS if strays.share else ROUNDS, 0, -1):
        chosen = _worst(belief.risk, LEAST_RISK, tile, allowance // rounds_left)
        if not chosen.any():
            break
        allowance -= int(np.count_nonzero(chosen))
        belief.revise(chosen, judge(observed[chosen], similar.predict(belief, chosen), strays))

    corrupted = belief.doubt[inner] > 0.5
    task.corrupted[tile.core] |= corrupted
    np.copyto(task.clean[tile.core], samples.from_levels(belief.estimate[inner]), where=corrupted)


def _settle_disputes(
    observed: Observed, belief: Belief, strays: Strays, tile: Tile, most: int
) -> Observed:
    """Add the overruled extremes to the lost samples, and revise `belief` about them."""
    offsets = disputes.offsets(observed, belief)
    chosen = _worst(offsets, 0, tile, most)
    if not chosen.any():
        return observed
    prediction, overruled = similar.predict(belief, chosen), np.zeros_like(observed.lost)
    overruled[chosen] = disputes.overruled(observed[chosen], offsets[chosen] > 0, prediction)
    observed = observed.losing(overruled)
    belief.revise(chosen, judge(observed[chosen], prediction, strays))
    return observed


def _worst(errors: Floats, least: float, tile: Tile, most: int) -> Mask:
    """At most `most` pixels: those whose channels' errors add up to the most, and over `least`."""
    total = np.zeros(errors.shape[:2], np.float32)
    total[tile.inner(RIM)] = errors[tile.inner(RIM)].sum(axis=2)
    bar = np.partition(total.ravel(), -most - 1)[-most - 1]
    return total > max(bar, least)
