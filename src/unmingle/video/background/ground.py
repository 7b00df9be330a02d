"""The ground between the sources: which pixels show it, and how it varies quickly.

Values are in levels. `changes` are (N, h, w) smoothed grey samples, less their slow curves.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unmingle.video.background.activity import MOST_GAIN
from unmingle.video.background.envelope import lower_fit
from unmingle.video.background.haze import STIFF, Haze
from unmingle.video.background.spots import band_pass, deviation, gaussian
from unmingle.video.filters import blur, brightness, dilate
from unmingle.video.grid import Floats, Grid, Mask

SMOOTHING = 1.0  # Pixels of the reduced samples, over which the noise is averaged.
SHARING = 8 * SMOOTHING**2  # So many of them then have about the same noise.
TILE = 8  # The side of a square of ground, in the nodes of a `Haze`.
QUIET = 0.25  # Share of a tile's pixels that stand for its ground, at least.
RANK = 3  # Most ways in which the ground varies all over.
SIGNIFICANT = 2.0  # Times the largest singular value of noise, which each of them needs.
GLOW = 0.2  # If the ground changes by under this share of what the sources do, that is their glow.
HARMLESS = 0.12  # The same share, under which it is no haze. The rims of a crowd give up to 0.1.
APART, COHERENT = 4, 0.25  # Over so many nodes, haze has a correlation of 0.5, and a crowd 0.1.
BARE = 0.025  # The share of the sources' changes that haze may leave in the ground, beside noise.
SHARED = 0.5  # In a crowd, every pixel shows this share of a mode, or else it is a burst.
ROUNDS = 4  # Each finds the haze from the quiet pixels, and those from what it leaves.
STIRS = 2.0  # Times the usual deviation of the ground, from which a pixel is a source's,
BRIGHT = 3.0  # and times that of the plate's texture.
ALIKE = 0.5  # Or this share of a firing source's brightness at rest.
RIM = 0.3  # A source ends where it falls to this share from one node to the next.


@dataclass(frozen=True, eq=False)
class Ground:
    haze: Haze
    noise: Floats
    """(h, w): that of the changes."""
    hazy: bool = False
    """Whether it varies by more than its noise."""

    @classmethod
    def find(cls, changes: Floats, plate: Floats, noise: Floats, spacing: float) -> Self:
        """The pixels that change least. Under haze, which changes more, all but the sources'."""
        plain = cls(Haze(_least(changes.var(axis=0) - noise**2, spacing), spacing, STIFF), noise)
        if not plain.shows_haze(changes):
            return plain
        ground = cls(Haze(np.ones(plate.shape, bool), spacing), noise, hazy=True)
        for _ in range(ROUNDS):
            ground = replace(ground, haze=Haze(ground._between_sources(changes, plate), spacing))
        return ground if ground._is_bare(changes) else plain

    def _is_bare(self, changes: Floats) -> bool:
        """Where sources leave no ground between them, a haze would be made of their own light."""
        left = (changes - self.under(changes)).var(axis=0) / self.noise**2 - 1
        return bool(np.median(left[self.haze.quiet]) < BARE**2 * np.quantile(left, 0.98))

    def _coherence(self, changes: Floats) -> float:
        """The correlation of quiet pixels that are too far apart to share a source."""
        step, scores = round(APART * self.haze.spacing), changes * self.haze.quiet
        scores /= np.linalg.norm(scores, axis=0) + 1e-12
        both = scores, scores.swapaxes(1, 2)
        pairs = np.concatenate([(x[:, step:] * x[:, :-step]).sum(axis=0).ravel() for x in both])
        return float(np.median(pairs[pairs != 0])) if pairs.any() else 1.0

    def _between_sources(self, changes: Floats, plate: Floats) -> Mask:
        """A source stands out from the haze so far, when it fires or also at rest.

        So does the ground around it, where the haze has followed it. But that is darker.
        """
        images = np.concatenate([changes, plate[None]])
        images -= self.under(images)
        lit, resting, spacing = images[:-1], images[-1], self.haze.spacing
        sizes, side = lit.std(axis=0), 2 * round(spacing) + 1
        usual = self.noise * max(np.median((sizes / self.noise)[self.haze.quiet]), 1)
        firing = sizes * ((lit**3).mean(axis=0) > 0) / (STIRS * usual)
        bright = resting / (BRIGHT * deviation(resting[self.haze.quiet]) + 1e-6)
        sources = np.any([x > np.maximum(RIM * dilate(x, side), 1) for x in (firing, bright)], 0)
        # In a crowd, one that seldom fires is lost in the others' errors. But it looks as they do.
        spots = band_pass(plate, spacing / 2)
        if (peaks := (firing > 1) & (firing == dilate(firing, side))).any():
            sources |= spots > max(ALIKE * np.median(spots[peaks]), BRIGHT * np.median(self.noise))
        gaps = _least(gaussian(firing + bright, 1), spacing) & ~sources  # In a crowd, no more.
        return np.asarray(~dilate(sources, 3) | gaps)

    def under(self, images: Floats) -> Floats:
        """The haze of (N, h, w) images."""
        return np.moveaxis(self.haze(np.moveaxis(images, 0, 2)), 2, 0)

    def doubt(self, changes: Floats) -> Floats:
        """The haze's error under the sources, as it is in like holes where there are none."""
        quiet, step = self.haze.quiet, round(3 * self.haze.spacing)
        holes = np.roll(~quiet, step, (0, 1)) & quiet
        trial = replace(self, haze=replace(self.haze, quiet=quiet & ~holes))
        errors = (self.under(changes) - trial.under(changes)).std(axis=0)
        return ~quiet * np.float32(np.quantile(errors[holes], 0.75) if holes.any() else 0)

    def shows_haze(self, changes: Floats) -> bool:
        """Whether it varies broadly, by more than noise and the glow of the sources nearby."""
        hazes = self.under(changes)
        lit = changes - hazes
        glow = np.array([gaussian(x, 2 * self.haze.spacing) for x in lit])
        share = np.clip(np.vdot(glow, hazes) / (np.vdot(glow, glow) + 1e-12), 0, GLOW / QUIET)
        own, sources = (x.std(axis=0) / self.noise for x in (hazes - share * glow, lit))
        least = max(1, HARMLESS * np.quantile(sources, 0.98))
        varies = np.quantile(own[self.haze.quiet], 0.9) > least
        return bool(varies and self._coherence(changes) > COHERENT)

    def modes(self, changes: Floats, plate: Floats, curves: Floats) -> tuple[Floats, Floats]:
        """The (N, rank) courses that it follows all over, and their images, like the `plate`."""
        courses, (count, *shape) = self._courses(changes), changes.shape
        if not courses.size:
            return courses, np.zeros((0, *plate.shape), np.float32)
        coarse, fine, scale = Grid(*shape), Grid(*plate.shape[:2]), np.float32(math.sqrt(count))
        grey = gaussian(brightness(coarse.resample(plate)), SMOOTHING)
        (usual,), basis = self.under(grey[None]), np.hstack([curves, courses / scale])
        hazes = self.under(changes) * self.hazy  # They would swamp the sources' resting level.
        at_rest = lower_fit((changes - hazes).reshape(count, -1), self.noise.ravel(), basis)
        at_rest += basis.T @ hazes.reshape(count, -1)
        at_rest = at_rest[curves.shape[1] :].reshape(-1, *shape) / scale
        images, detail = {}, plate - fine.resample(usual)
        main = courses[:, 0] / scale
        rest = changes - np.multiply.outer(main, np.tensordot(main, changes, 1))
        crowded = not (self.hazy or self._is_bare(changes) or self.shows_haze(rest))
        for n, (own, weights) in enumerate(zip(at_rest, self.under(at_rest), strict=True)):
            everywhere = np.median(np.abs(weights) / (np.abs(usual) + 1))
            if everywhere < GLOW * np.quantile(np.abs(own) / (np.abs(grey) + 1), 0.98):
                continue
            if crowded and _least_share(own, weights) < SHARED:
                continue
            sign = np.sign(weights.mean())
            most = MOST_GAIN * abs(weights.mean()) / (np.abs(usual).mean() + 1)
            gains = sign * self._gains(sign * (own - weights), grey - usual).clip(0, most)
            images[n] = fine.resample(weights) + fine.resample(gains) * detail
        stack = np.array([*images.values()], np.float32).reshape(-1, *plate.shape)
        return courses[:, list(images)], stack

    def _courses(self, changes: Floats) -> Floats:
        quiet, count = self.haze.quiet, len(changes)
        members = [quiet & at for at in _tiles(quiet.shape, self.haze.spacing)]
        series = np.transpose([changes[:, at].mean(axis=1) for at in members])
        errors = [self.noise[at].mean() / math.sqrt(max(at.sum() / SHARING, 1)) for at in members]
        vectors, values, _ = np.linalg.svd(series / errors, full_matrices=False)
        limit = SIGNIFICANT * (math.sqrt(count) + math.sqrt(len(members)))
        return np.asarray(math.sqrt(count) * vectors[:, values > limit][:, :RANK], np.float32)

    def _gains(self, change: Floats, texture: Floats) -> Floats:
        """The share of the plate's `texture` that makes up a mode's own.

        A lamp's changes are in proportion to the plate, and neuropil's are not. A source tells
        which while it rests. It may also fire with the ground, whose own texture sets a limit.
        """
        quiet = self.haze.quiet
        slope, doubt = _slope(texture[quiet], change[quiet])
        prior = texture[quiet].var() + 1e-9  # Where there is no more texture, the ground's holds.
        gains = (blur(texture * change, 3) + prior * slope) / (blur(texture**2, 3) + prior)
        if not quiet.all():
            # One source follows a course by chance. So all agree, as far as the ground is smooth.
            weights = texture[~quiet] ** 2 + 1e-9
            usual = np.quantile(gains[~quiet], 0.5, weights=weights, method="inverted_cdf")
            gains += ~quiet * (usual - gains) / (1 + np.mean((change / self.noise)[quiet] ** 2) * 4)
        return np.asarray(np.minimum(gains, slope + doubt), np.float32)


def _tiles(shape: tuple[int, ...], spacing: float) -> list[Mask]:
    rows, columns = (max(int(side / (TILE * spacing)), 1) for side in shape)
    owner = Grid(*shape).pick(np.arange(rows * columns).reshape(rows, columns))
    return [owner == tile for tile in range(rows * columns)]


def _least(values: Floats, spacing: float) -> Mask:
    """The `QUIET` share of each tile."""
    found = np.zeros(values.shape, bool)
    for at in _tiles(values.shape, spacing):
        found[at] = values[at] <= np.quantile(values[at], QUIET)
    return found


def _least_share(own: Floats, smooth: Floats) -> float:
    """Of a smooth image, which nearly every pixel shows."""
    shares = own * smooth / (smooth**2 + 1e-12)
    return float(np.quantile(shares, 0.02, weights=smooth**2 + 1e-12, method="inverted_cdf"))


def _slope(x: Floats, y: Floats) -> tuple[float, float]:
    """Of a line through zero, and twice its standard error."""
    spread = float(x @ x) + 1e-12
    slope = float(x @ y) / spread
    return slope, 2 * math.sqrt(SHARING * np.mean((y - slope * x) ** 2) / spread)
