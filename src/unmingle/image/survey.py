"""First passes over the whole image, which find the kinds of impulse and their shares."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.image import extremes, strays
from unmingle.image.extremes import Extreme
from unmingle.image.filters import neighbour_range
from unmingle.image.samples import TOP, Floats, Mask, Samples, Window
from unmingle.image.shares import OPEN_SIDE, OPEN_SPREAD
from unmingle.image.strays import MOST_HOT, Strays
from unmingle.image.tiles import Tile, Workers

LOPSIDED = 4  # Impulses are hot pixels if the bright outnumber the dark by this much.
NAMED = 0.06  # The share of the impulses from which a kind is named.


@dataclass(frozen=True)
class Observed:
    """Samples in levels, with what the survey already knows of them. All have one shape."""

    levels: Floats
    lost: Mask
    """Salt and pepper."""
    sure: Mask
    """The picture's own black and white."""
    suspicion: Floats
    """For an extreme that is not lost but may be questioned, the share of such noise. Else 0."""

    def __getitem__(self, pixels: Mask) -> "Observed":
        return Observed(*(array[pixels] for array in vars(self).values()))

    def losing(self, more: Mask) -> "Observed":
        return Observed(self.levels, self.lost | more, self.sure & ~more, self.suspicion * ~more)


@dataclass(frozen=True)
class Survey:
    pepper: Extreme
    salt: Extreme
    strays: Strays = field(default_factory=Strays)

    @classmethod
    def of(cls, samples: Samples, workers: Workers) -> Self:
        def total(stage: str, tally: Callable[[Tile], NDArray[Any]]) -> Any:
            return sum(workers.over_tiles(stage, tally, samples.values.shape))

        ends = total("Counting extremes", partial(_tally_extremes, samples))
        channels = samples.values.shape[2]
        pepper, salt = (Extreme.from_tallies(*end, channels=channels) for end in ends)
        survey = cls(pepper, salt)
        counts = total("Counting other impulses", partial(_tally_strays, samples, survey))
        return replace(survey, strays=Strays.from_tally(counts))

    def observe(self, samples: Samples, window: Window) -> Observed:
        dark, bright = extremes.sight(samples, window)
        suspicion = self.pepper.suspicion(dark) + self.salt.suspicion(bright)
        sure = dark.joined | bright.joined
        observed = Observed(samples.levels(window), np.zeros_like(sure), sure, suspicion)
        return observed.losing(self.pepper.noise_in(dark) | self.salt.noise_in(bright))

    @property
    def kind(self) -> str:
        """The noise in words."""
        # Random values reach the two extremes too, once in `TOP` times.
        by_chance = LOPSIDED * self.strays.share / TOP
        pepper, salt = (end.share * (end.share > by_chance) for end in (self.pepper, self.salt))
        dark, bright = pepper + self.strays.darker / 2, salt + self.strays.brighter / 2
        if LOPSIDED * dark < bright < MOST_HOT:
            return "hot pixels"
        shares = {"salt and pepper": salt + pepper, "random values": self.strays.share}
        named = [kind for kind, share in shares.items() if share > NAMED * (dark + bright)]
        return " and ".join(named) or "none"


def _tally_extremes(samples: Samples, tile: Tile) -> NDArray[np.int64]:
    levels = samples.levels(tile.window)
    core = _core(tile, levels)
    areas = core, core & _is_open(levels)
    return np.array(
        [[end.tally(area) for area in areas] for end in extremes.sight(samples, tile.window)]
    )


def _tally_strays(samples: Samples, survey: Survey, tile: Tile) -> NDArray[np.float64]:
    observed = survey.observe(samples, tile.window)
    _, beside_lost = neighbour_range(observed.lost.astype(np.float32))
    usable = _core(tile, observed.levels) & ~observed.lost & (beside_lost == 0)
    usable[[0, -1]] = usable[:, [0, -1]] = False  # At the image's edge, a line's end looks alone.
    extreme = np.logical_or(*samples.extremes(tile.window))
    return strays.tally(observed.levels, usable, extreme, _is_open(observed.levels))


def _core(tile: Tile, levels: Floats) -> Mask:
    core = np.zeros(levels.shape, bool)
    core[tile.inner()] = True
    return core


def _is_open(levels: Floats) -> Mask:
    least, greatest = neighbour_range(levels, side=OPEN_SIDE)
    return greatest - least <= OPEN_SPREAD
