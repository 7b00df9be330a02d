"""What is known of an image's impulses, and what that says about the samples of a window."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from unmingle.image import salt_pepper
from unmingle.image.density import ALIKE, are_alike
from unmingle.image.palette import Palette
from unmingle.image.random_valued import RandomValued
from unmingle.image.salt_pepper import FixedValued
from unmingle.image.samples import TOP, Floats, Indices, Mask, Samples, Window, as_planes, pick

REPORTED_SHARE = 0.06  # A kind of noise is reported if it makes up this share of the impulses.


@dataclass(frozen=True)
class Observation:
    """Samples in levels, with what the noise model says about them. All are (channels, ...)."""

    levels: Floats
    missing: Mask
    """The samples that are known to be impulses."""
    trusted: Mask
    """The samples that are the picture's own black, white or fine detail."""
    retest_prior: Floats
    """The density of salt or pepper at an extreme that may be re-tested, and 0 elsewhere."""

    def __getitem__(self, pixels: Indices) -> "Observation":
        return Observation(*(pick(array, pixels) for array in vars(self).values()))

    def with_missing(self, more: Mask) -> "Observation":
        trusted, prior = self.trusted & ~more, self.retest_prior * ~more
        return Observation(self.levels, self.missing | more, trusted, prior)


@dataclass(frozen=True)
class NoiseModel:
    palette: Palette
    detail: Mask
    """The samples that look like impulses, but are point sources or recur."""
    pepper: FixedValued = field(default_factory=FixedValued)
    salt: FixedValued = field(default_factory=FixedValued)
    uniform: RandomValued = field(default_factory=RandomValued)
    """Random-valued impulses, which are uniform over the range."""
    defects: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """The flat indices of the samples that are known to be hot or dead, whatever their value."""
    hot: int = 0
    """How many peaks were taken for impulses, salt included."""
    dead: int = 0

    @property
    def density(self) -> float:
        return self.pepper.density + self.salt.density + self.uniform.density

    @property
    def has_salt_and_pepper(self) -> bool:
        return are_alike(self.salt.density, self.pepper.density)

    def observe(self, samples: Samples, window: Window) -> Observation:
        dark, bright = salt_pepper.find_contexts(samples, self.palette, window)
        detail = np.ascontiguousarray(as_planes(self.detail[window]))
        fixed = self.pepper.noise_in(dark) | self.salt.noise_in(bright)
        missing = fixed & ~detail | self.defects_in(window)
        prior = self.pepper.retest_prior(dark) + self.salt.retest_prior(bright)
        trusted = (dark.joined | bright.joined | detail) & ~missing
        if self.uniform.whole > 0.5:  # One channel of a random colour may pass for detail.
            trusted &= trusted.all(axis=0)
        return Observation(samples.planes(window), missing, trusted, prior * ~(detail | missing))

    def defects_in(self, window: Window) -> Mask:
        return np.ascontiguousarray(as_planes(self._is_defect[window]))

    @cached_property
    def _is_defect(self) -> Mask:
        mask = np.zeros(self.detail.shape, bool)
        mask.flat[self.defects] = True
        return mask

    @property
    def kind(self) -> str:
        """The noise in words."""
        # Random values reach the two extremes too, once in `TOP` times.
        by_chance = ALIKE * self.uniform.density / TOP
        pepper, salt = (end.density * (end.density > by_chance) for end in (self.pepper, self.salt))
        # A sensor's hot pixels are few, and have many heights or outnumber the dead ones.
        salty = are_alike(salt, pepper) and self.hot < 2 * salt * self.detail.size
        if self.hot and not (salty or self.uniform.is_two_sided):
            return "hot pixels"
        shares = {"salt and pepper": salt + pepper, "random values": self.uniform.density}
        named = [kind for kind, share in shares.items() if share > REPORTED_SHARE * self.density]
        if self.dead and not (salt or self.uniform.is_two_sided or self.palette.is_page):
            return "dead pixels"
        return " and ".join(named) or ("dead pixels" if self.dead else "none")
