"""A field of particles: many small, round spots that wander over a plain ground.

They are slow and everywhere, so that no pixel's history shows the ground, least of all in a short
recording. But the ground is smooth, and shows between them in every frame. Values are in levels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from unmingle.video.background.drift import FEWEST_SAMPLES
from unmingle.video.background.hiding import find_hiding
from unmingle.video.background.regression import Fit
from unmingle.video.background.spots import (
    LEAST_NOISE,
    band_pass,
    curvatures,
    deviation,
    gaussian,
    grain,
    noise_gain,
    peaks,
    seeded,
)
from unmingle.video.filters import blur, brightness, dilate, erode, look_up, median, regions
from unmingle.video.grid import Floats, Mask
from unmingle.video.levels import Levels

WIDTHS = (0.7, 1.0, 1.4, 2.0, 2.8, 4.0)  # Pixels, of the filters that are tried.
SPOT = math.sqrt(3)  # The width of the Gaussian spot that a filter answers best, over its own.
JUDGED = 384  # Pixels along the sides of the middle of a frame, by which a field is recognised.
SHADING = 5  # Terms along each side of the polynomial that stands for the light there.
FEWEST = 10  # Clear particles there. Fewer leave the ground in view often enough.
SIGMAS = 4.5  # Deviations of the noise that a peak needs: about one false one in 30,000 places.
# Shares of a typical particle's height, from which one is in focus, and is more than a ripple.
SHARP, FAINTEST = 0.25, 0.15
# Of a picture's variance, Gaussian spots and their rings explain 0.7 or more in a suspension, and
# under 0.5 in most streets, rooms and landscapes.
EXPLAINED = 0.6
SKEWED = 1.0  # The least skewness of the filtered picture. Texture has as many pits as peaks.
ROUND = 0.6  # The least ratio of a peak's two curvatures. Animals are longer than they are wide.
WANDERS = 0.3  # Filter widths by which most particles must move against the others.
DIFFUSES = 2.0  # Times their first step, by which they must in the end. Stars only quiver.
ARRIVES = 0.1  # Share of their height that so small a step adds to the pixels ahead.
# A spot is stuck if it changes by less than this share of what a typical particle does.
STUCK = 0.3
HIDES = 0.25  # Share of their height that counts as noise, for something dark among bright ones.
FALLING = 1.5, 24  # Pixels a frame: the least at which snow falls, and the most that is looked for.
BODY = 30  # Anything that covers as many particles' areas is one object, and is not divided.


@dataclass(frozen=True)
class Particles:
    """What the particles of a shot look like."""

    width: float
    """Of the band-pass filter that shows them best, in pixels."""
    height: float
    """A typical one's peak after that filter. It is negative if they are dark."""
    noise: float
    """What the filter leaves of the noise."""

    @property
    def reach(self) -> int:
        """Pixels from the middle of a particle to the ground beyond its rings."""
        return round(4 * SPOT * self.width)

    @classmethod
    def recognise(
        cls,
        samples: Sequence[NDArray[Any]],
        levels: Levels,
        pair: Callable[[], Sequence[NDArray[Any]]] | None = None,
    ) -> Self | None:
        """The particles of a shot's samples, if that is what they show. `pair` is `Samples`'."""
        sides = np.array(samples[0].shape[:2])
        # A scale bar or the wall of a dish is at the edge, and would outweigh the particles.
        for share in 1, 1 / 2:
            margins = (sides - share * sides.clip(max=JUDGED)).astype(int) // 2
            middle = tuple(map(slice, margins, sides - margins))
            chosen = 0, int(len(samples) >= FEWEST_SAMPLES), -1
            greys = (levels.of(brightness(samples[n][middle])) for n in chosen)
            if found := cls._of(*(grey - _shading(grey) for grey in greys)):
                return None if found._are_weather(samples, levels, pair) else found
        return None

    @classmethod
    def _of(cls, first: Floats, second: Floats, last: Floats) -> Self | None:
        if min(first.shape) < 4 * FEWEST:
            return None
        filtered = [band_pass(first, width) for width in WIDTHS]
        cubes = np.array([np.mean(x * x * x) for x in filtered])
        best = int(np.argmax(np.abs(cubes) / [x.var() + 1e-9 for x in filtered]))
        if abs(cubes[best]) <= SKEWED * filtered[best].std() ** 3:
            return None
        sign, width = float(np.sign(cubes[best])), WIDTHS[best]
        spots = sign * filtered[best]
        noise = _noise(first, spots, width)
        heights = spots[peaks(spots, SIGMAS * noise)]
        if len(heights) < FEWEST:
            return None
        found = cls(width, sign * float(np.average(heights, weights=heights**2)), noise)
        if not found._explain(first, spots) or not found._wander(spots, second, last):
            return None
        return found if found._arrive(first, last) and found._arrive(last, first) else None

    def fit_ground(self, samples: Sequence[NDArray[Any]], levels: Levels) -> tuple[Fit, Mask]:
        """The ground, with whatever is stuck to it; and where each sample shows it."""
        frames = levels.of(np.array(samples))
        light = np.median(brightness(frames[:, ::4, ::4]), axis=(1, 2))
        frames -= (light - np.median(light))[:, None, None, None]
        usual, greys = median(frames), brightness(frames)
        shading = _shading(usual)
        # An opening removes what is narrower than its square. It also sinks into the noise.
        sign, side = math.copysign(1, self.height), 2 * self.reach + 1
        smooth = sign * gaussian(usual - shading, self.width).reshape(usual.shape)
        ground = blur(dilate(erode(smooth, side), side), side)
        ground += np.quantile(smooth - ground, 0.25, axis=(0, 1))
        raised = brightness(smooth - ground)
        lingering = dilate((raised / np.float32(self._least(1))).clip(0, 1), 3)
        lingering[self._stuck(greys, raised)] = 0
        plate = usual + lingering[..., None] * (shading + sign * ground - usual)
        variance = np.zeros((2, *greys.shape[1:]), np.float32)
        variance[0] = deviation(grain(greys[0])) ** 2
        covered = sign * (greys - brightness(plate)) > abs(self.height) / 2
        return Fit(plate[None], variance), np.array([~dilate(x, 3) for x in covered])

    def find(self, residual: Floats, sensitivity: float) -> Mask:
        """The particles in the brightness of a residual, each as a region of its own.

        A region is the cap of a peak, which curves down in every direction. Between two particles
        there is a saddle, which does not, however much they overlap.
        """
        least = self._least(sensitivity)
        sharp = _caps(self._filter(residual), max(least, SHARP * abs(self.height) / sensitivity))
        # At that width, one that is out of focus would break into crumbs.
        blurred = _caps(self._filter(residual, 2), least, apart_from=dilate(sharp, 3))
        return np.asarray(self._grown(sharp, blurred, residual) | self._bodies(residual))

    def _grown(self, sharp: Mask, blurred: Mask, residual: Floats) -> Mask:
        """A particle with a flat top is wider than its cap. It ends at half of its contrast."""
        light, side = math.copysign(1, self.height) * residual, 2 * math.ceil(self.width) + 1
        caps = sharp | blurred
        labels = regions(caps)[1].astype(np.float32)
        highest, lowest = dilate(labels, side + 2), erode(np.where(caps, labels, np.inf), side + 2)
        tops = dilate(gaussian(light, self.width / 2), 2 * side + 1)
        slack = 2 * self.noise / noise_gain(self.width)
        grown = caps | (dilate(sharp, side) & (highest == lowest) & (light > tops / 2 + slack))
        return seeded(grown, caps)

    def _filter(self, image: Floats, widening: float = 1) -> Floats:
        spots = band_pass(image, widening * self.width)
        return spots if self.height > 0 else -spots

    def _least(self, sensitivity: float) -> float:
        return max(SIGMAS * self.noise, FAINTEST * abs(self.height)) / sensitivity

    def _explain(self, image: Floats, spots: Floats) -> bool:
        """Whether there are enough round spots, and little else."""
        clear = peaks(spots, max(abs(self.height) / 2, self._least(1)))
        least, most = (x[clear] for x in curvatures(spots))
        if len(least) < FEWEST or np.median(least / np.maximum(most, 1e-9)) < ROUND:
            return False
        points, places = np.zeros_like(spots), peaks(spots, self._least(1))
        points[places] = spots[places]
        # In bright field a particle has a ring, as if a wider spot of the other sign lay under it.
        cores, rings = (gaussian(points, n * SPOT * self.width) for n in (1, 2))
        *drawn, seen = (
            (gaussian(x, self.width) - gaussian(x, 10 * self.width)).ravel()
            for x in (cores, rings, image)
        )
        explained = np.linalg.lstsq(np.transpose(drawn), seen)[0] @ drawn
        return bool(explained.var() > EXPLAINED * (seen.var() - self.noise**2))

    def _wander(self, spots: Floats, second: Floats, last: Floats) -> bool:
        """Stars and fixed cells stay near their places, or all move together with the camera."""
        short, long = (self._step(spots, self._filter(image)) for image in (second, last))
        # Longer steps cannot be measured, since another particle is then the nearest.
        quiver = DIFFUSES * short if short < SPOT * self.width else 0
        return long > max((WANDERS + 3 * self.noise / abs(self.height)) * self.width, quiver)

    def _step(self, before: Floats, after: Floats) -> float:
        """How far a typical spot has moved against the others."""
        starts = _centres(before, max(abs(self.height) / 2, self._least(1)))
        ends = _centres(after, SIGMAS * self.noise)
        if len(ends) < FEWEST:
            return 0
        tree, least = scipy.spatial.KDTree(ends), math.inf
        for shift in (0, 0), cv2.phaseCorrelate(before.clip(0), after.clip(0))[0][::-1]:
            moved = starts + shift
            moved = moved[((moved >= 0) & (moved < before.shape)).all(axis=1)]
            if len(moved) >= FEWEST / 2:
                steps = ends[tree.query(moved)[1]] - moved
                least = min(least, float(np.median(np.hypot(*(steps - np.median(steps, 0)).T))))
        return least

    def _are_weather(
        self,
        samples: Sequence[NDArray[Any]],
        levels: Levels,
        pair: Callable[[], Sequence[NDArray[Any]]] | None,
    ) -> bool:
        """Snow looks just like bright particles. But it falls, or something dark passes in it."""
        if self.height < 0:
            return False
        greys = np.array([levels.of(brightness(sample)) for sample in samples])
        greys -= np.median(greys[:, ::4, ::4], axis=(1, 2), keepdims=True)
        usual, noise = median(greys), HIDES * self.height
        if pair and self._fall(*(levels.of(brightness(x)) - usual for x in pair())):
            return True
        return any(find_hiding(grey, usual, noise, self.reach).any() for grey in greys)

    def _fall(self, before: Floats, after: Floats) -> bool:
        """Whether they mostly go down from one frame to the next, each at its own speed."""
        far = min(FALLING[1], min(before.shape) // 4)
        one, other = (self._filter(x).clip(0) for x in (before, after))
        likeness = cv2.matchTemplate(other, one[far:-far, far:-far], cv2.TM_CCOEFF)
        likeness = gaussian(np.asarray(likeness, np.float32), self.width)
        down, across = np.subtract(np.unravel_index(likeness.argmax(), likeness.shape), far)
        return bool(down > max(FALLING[0], abs(across) / 2))

    def _arrive(self, before: Floats, after: Floats) -> bool:
        """Whether most of them lie beside a place that they have newly covered.

        The peaks of cells that overlap seem to move as they bleach, but cover nothing new.
        """
        change = math.copysign(1, self.height) * gaussian(after - before, self.width)
        gained = dilate(change - np.median(change), 2 * round(2 * self.width) + 1)
        spots = self._filter(after)
        places = peaks(spots, self._least(1))
        enough = gained[places] > max(ARRIVES * abs(self.height), SIGMAS * self.noise)
        return bool(2 * (spots[places] ** 2) @ enough > np.sum(spots[places] ** 2))

    def _stuck(self, greys: Floats, raised: Floats) -> Mask:
        """Dust, scratches and particles that cling to the glass, among what is usually `raised`."""
        smooth, reach = np.array([gaussian(x, self.width) for x in greys]), 2 * self.width
        change = gaussian(median(np.abs(smooth - median(smooth))), reach)
        share = change / gaussian(raised, reach).clip(1e-6)
        typical = np.median(share[self._filter(greys[0]) > self._least(1)])
        count, labels = regions(raised > self._least(1))
        still = np.bincount(labels[share < STUCK * min(typical, 1)], minlength=count)
        stuck = 3 * still > np.bincount(labels.ravel(), minlength=count)  # Passers blur its rim.
        stuck[0] = False
        return dilate(look_up(stuck, labels), 2 * round(reach) + 1)

    def _bodies(self, residual: Floats) -> Mask:
        """Such as an animal or a bubble among them."""
        covered = np.abs(gaussian(residual, self.width)) > max(abs(self.height), self._least(1))
        count, labels = regions(covered)
        areas = np.bincount(labels[covered], minlength=count)
        return look_up(areas > BODY * 2 * math.pi * (SPOT * self.width) ** 2, labels)


def _shading(image: Floats) -> Floats:
    """Filters mirror its slope at the border into a ridge, which would outweigh faint particles."""
    for axis in 0, 1:
        terms = np.linalg.qr(np.vander(np.linspace(-1, 1, image.shape[axis]), SHADING))[0]
        image = np.tensordot(terms, np.tensordot(terms, image, (0, axis)), 1).swapaxes(0, axis)
    return np.ascontiguousarray(image, np.float32)


def _caps(spots: Floats, least: float, apart_from: Mask | None = None) -> Mask:
    """The caps of the peaks that are above `least`."""
    count, labels = regions((curvatures(spots)[0] > 0) & (spots > least / 2))
    kept = np.zeros(count, bool)
    kept[labels[(spots > least) & (spots == dilate(spots, 3))]] = True
    kept[0 if apart_from is None else np.append(labels[apart_from], 0)] = False
    return look_up(kept, labels)


def _noise(image: Floats, spots: Floats, width: float) -> float:
    """Compression leaves no grain, but blotches. They show in the calmest parts of a picture."""
    white = max(deviation(grain(image)), LEAST_NOISE) * noise_gain(width)
    slopes = spots - gaussian(spots, 2 * width)
    calm = np.quantile(blur(slopes * slopes, 2 * round(4 * width) + 1)[::2, ::2], 0.1)
    return max(white, math.sqrt(max(calm, 0)))


def _centres(spots: Floats, least: float) -> NDArray[np.floating[Any]]:
    """(N, 2): the tops of parabolas through the peaks."""
    y, x = peaks(spots, least)
    sides = [(spots[y - 1, x], spots[y + 1, x]), (spots[y, x - 1], spots[y, x + 1])]
    shifts = [(b - a) / np.maximum(4 * spots[y, x] - 2 * (a + b), 1e-9) for a, b in sides]
    return np.transpose([y + shifts[0], x + shifts[1]])
