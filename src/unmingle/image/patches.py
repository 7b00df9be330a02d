"""The default method: find the corrupted samples, and fill only those from similar patches."""

import math
from functools import partial

import numpy as np

from unmingle.image import similar
from unmingle.image.method import Task
from unmingle.image.samples import Mask
from unmingle.image.smooth import first_belief
from unmingle.image.tiles import Tile
from unmingle.image.verdict import Belief, judge

ROUNDS = 2  # Of careful prediction. The second sees better patches; a third learns its own errors.
STRAY_ROUNDS = 3  # Here each round also frees fine detail that was taken for noise.
CAREFUL_PIXELS = 2e6  # Careful predictions in an image, to bound the time that a large one takes.
EFFORT = 0.1, 0.6  # The fewest and the most that are allowed for each pixel.
LEAST_RISK = 0.5  # Levels². An estimate that is expected to be this close is left as it is.
RIM = 3  # Pixels around a tile's core that are predicted too, because its patches hold them.


class Patches:
    most_pixels = math.inf

    def __call__(self, task: Task) -> None:
        survey = task.survey
        if survey.pepper.share or survey.salt.share or survey.strays.share:
            task.workers.finish("Restoring", partial(_restore, task), task.clean.shape)


def _restore(task: Task, tile: Tile) -> None:
    samples, strays, inner = task.samples, task.survey.strays, tile.inner()
    observed = task.survey.observe(samples, tile.window)
    if not (strays.share or observed.lost.any()):
        return
    belief = first_belief(observed, strays)
    effort = np.clip(CAREFUL_PIXELS / samples.values[..., 0].size, *EFFORT)
    allowance = int(effort * observed.levels[inner][..., 0].size)
    for rounds_left in range(STRAY_ROUNDS if strays.share else ROUNDS, 0, -1):
        chosen = _riskiest(belief, tile, allowance // rounds_left)
        allowance -= int(np.count_nonzero(chosen))
        if chosen.any():
            belief.revise(chosen, judge(observed[chosen], similar.predict(belief, chosen), strays))
    restored = samples.from_levels(belief.estimate[inner])
    corrupted = belief.doubt[inner] > 0.5
    np.copyto(task.clean[tile.core], restored, where=corrupted)
    task.corrupted[tile.core] = corrupted


def _riskiest(belief: Belief, tile: Tile, most: int) -> Mask:
    risk = np.zeros(belief.risk.shape[:2], np.float32)
    risk[tile.inner(RIM)] = belief.risk[tile.inner(RIM)].sum(axis=2)
    bar = np.partition(risk.ravel(), -most - 1)[-most - 1] if most < risk.size else 0
    return risk > max(bar, LEAST_RISK)
