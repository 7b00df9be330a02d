"""Two passes over the image that estimate the kinds of impulse noise and their densities."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.image import random_valued, salt_pepper
from unmingle.image.density import OPEN_SIDE, OPEN_SPREAD
from unmingle.image.filters import neighbour_range
from unmingle.image.random_valued import MAX_HOT_DENSITY, RandomValued
from unmingle.image.salt_pepper import FixedValued
from unmingle.image.samples import TOP, Floats, Mask, Samples, Window
from unmingle.image.tiles import Tile, Workers

HOT_RATIO = 4  # Impulses are hot pixels if the bright outnumber the dark by this much.
REPORTED_SHARE = 0.06  # A kind of noise is reported if it makes up this share of the impulses.


@dataclass(frozen=True)
class Observation:
    """Samples in levels, with what the noise model says about them. All have one shape."""

    levels: Floats
    missing: Mask
    """The samples that are known to be salt or pepper."""
    trusted: Mask
    """The samples that are the picture's own black and white."""
    retest_prior: Floats
    """The density of salt or pepper at an extreme that may be re-tested, and 0 elsewhere."""

    def __getitem__(self, pixels: Mask) -> "Observation":
        return Observation(*(array[pixels] for array in vars(self).values()))

    def with_missing(self, more: Mask) -> "Observation":
        trusted, prior = self.trusted & ~more, self.retest_prior * ~more
        return Observation(self.levels, self.missing | more, trusted, prior)


@dataclass(frozen=True)
class NoiseModel:
    pepper: FixedValued
    salt: FixedValued
    uniform: RandomValued = field(default_factory=RandomValued)
    """Random-valued impulses, which are uniform over the range."""

    @classmethod
    def of(cls, samples: Samples, workers: Workers) -> Self:
        def total(stage: str, count: Callable[[Tile], NDArray[Any]]) -> Any:
            return sum(workers.over_tiles(stage, count, samples.values.shape))

        ends = total("Counting extremes", partial(_count_extremes, samples))
        channels = samples.values.shape[2]
        pepper, salt = (FixedValued.from_counts(*end, channels=channels) for end in ends)
        noise = cls(pepper, salt)
        counts = total("Counting other impulses", partial(_count_random_valued, samples, noise))
        return replace(noise, uniform=RandomValued.from_counts(counts))

    def observe(self, samples: Samples, window: Window) -> Observation:
        dark, bright = salt_pepper.find_contexts(samples, window)
        prior = self.pepper.retest_prior(dark) + self.salt.retest_prior(bright)
        trusted = dark.joined | bright.joined
        observed = Observation(samples.levels(window), np.zeros_like(trusted), trusted, prior)
        return observed.with_missing(self.pepper.noise_in(dark) | self.salt.noise_in(bright))

    @property
    def kind(self) -> str:
        """The noise in words."""
        # Random values reach the two extremes too, once in `TOP` times.
        by_chance = HOT_RATIO * self.uniform.density / TOP
        pepper, salt = (end.density * (end.density > by_chance) for end in (self.pepper, self.salt))
        dark, bright = pepper + self.uniform.darker / 2, salt + self.uniform.brighter / 2
        if HOT_RATIO * dark < bright < MAX_HOT_DENSITY:
            return "hot pixels"
        shares = {"salt and pepper": salt + pepper, "random values": self.uniform.density}
        named = [kind for kind, share in shares.items() if share > REPORTED_SHARE * (dark + bright)]
        return " and ".join(named) or "none"


def _count_extremes(samples: Samples, tile: Tile) -> NDArray[np.int64]:
    levels = samples.levels(tile.window)
    core = _core(tile, levels)
    areas = core, core & _is_open(levels)
    ends = salt_pepper.find_contexts(samples, tile.window)
    return np.array([[end.count(area) for area in areas] for end in ends])


def _count_random_valued(samples: Samples, noise: NoiseModel, tile: Tile) -> NDArray[np.float64]:
    observed = noise.observe(samples, tile.window)
    _, beside_missing = neighbour_range(observed.missing.astype(np.float32))
    usable = _core(tile, observed.levels) & ~observed.missing & (beside_missing == 0)
    usable[[0, -1]] = usable[:, [0, -1]] = False  # There, the end of a line looks isolated.
    extreme = np.logical_or(*samples.extremes(tile.window))
    return random_valued.count(observed.levels, usable, extreme, _is_open(observed.levels))


def _core(tile: Tile, levels: Floats) -> Mask:
    core = np.zeros(levels.shape, bool)
    core[tile.inner()] = True
    return core


def _is_open(levels: Floats) -> Mask:
    least, greatest = neighbour_range(levels, side=OPEN_SIDE)
    return greatest - least <= OPEN_SPREAD
