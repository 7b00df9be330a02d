"""Recognise activity: things that light up in place and fade again, as cells in calcium imaging do.

It has three marks. It adds light, it recurs with the same shape in the same place, and it has
every strength between on and off. So has a fire or a lamp that pulses. But where there are those,
people pass, and hide the ground.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unmingle.video.background.drift import FEWEST_SAMPLES, slow_curves
from unmingle.video.background.hiding import is_ever_hidden
from unmingle.video.background.spots import (
    LEAST_NOISE,
    band_pass,
    deviation,
    gaussian,
    grain,
    noise_gain,
    peaks,
    tremor,
)
from unmingle.video.filters import brightness, halve, median
from unmingle.video.grid import Floats
from unmingle.video.levels import Levels

WIDTH = 1.2  # Of the filter that shows a source, in pixels of the octave that suits it.
HAZY, HAZE_WIDTH = 2.0, 2.0  # The crowding from which haze is suspected, and what is broad then.
# Octaves with more pixels are passed over, to save time. Footage in colour is seldom of cells.
MOST_GREY, MOST_COLOUR = 140_000, 20_000
GLANCE, GLANCED = 6000, 40  # The pixels and the samples that are looked at first.
SMALLEST = 10  # Pixels along the side of an octave.
# A change of light may be this many times the share that it seems, since a camera adds an offset.
MOST_GAIN = 3.0
CALM = 0.1  # Share of the pixels, those that change least, from which it is measured.
CLEAR, SIGMAS = 3.0, 4.0  # Deviations of the noise that a change needs, and that a peak does.
NORMAL_CUBES = 0.0975  # The mean of |z|³ for a normal z, if only what is `CLEAR` counts.
WEAKEST = 0.2  # Share of the strong peaks' height that it needs besides.
MOST_PEAKS = 2000  # That are judged.
DARK, LIT, FULL = 0.1, 0.25, 0.7  # Shares of a peak's height that its place has in other samples.
PATCH = 5  # Pixels along the side of a peak's shape.
STRONG = 20.0  # Deviations of the noise, above which a source needs no more smoothing.
# Limits on the `Marks`. Cells, real and generated, lie above them, and other footage below.
CLEAR_LIKENESS, FAINT_LIKENESS, RESTLESS_LIKENESS = 0.9, 0.7, 0.93
SKEWED, BRIGHT, MOST, GRADED = 0.5, 0.8, 0.55, 0.2
# Below this dilution a changing shape is not the noise's doing. A thing that hovers has one, but
# unlike cells under haze it returns to only some of its places.
NOISY, NEARLY_ALL = 0.01, 0.85


@dataclass(frozen=True)
class Changes:
    """The spots that come and go in one octave."""

    scores: Floats
    """(N, h, w), in deviations of what a typical pixel does."""
    usual: Floats
    """(h, w): the spots of the mean picture."""
    crowding: float
    """That deviation over the sensor's noise. Where sources are everywhere, it is high."""
    cubes: Floats
    """Of the scores that are `CLEAR`."""

    @cached_property
    def height(self) -> float:
        """That of the strong peaks."""
        return float(np.quantile(self.scores.max(axis=(1, 2)), 0.95))

    @property
    def prominence(self) -> float:
        """The more pixels an octave has, the higher its noise alone reaches."""
        return self.height - math.sqrt(2 * math.log(self.usual.size))

    @property
    def are_of_activity(self) -> bool:
        marks = Marks.of(self, max(SIGMAS, WEAKEST * self.height))
        return marks is not None and marks.are_of_activity

    @property
    def skew(self) -> float:
        return float(self.cubes.sum() / (np.abs(self.cubes).sum() + 1e-9))

    def without_haze(self) -> "Changes":
        """Through a steeper filter, which lets less of what is broad pass, but more noise.

        It also draws a dark ring around each source, so the cubes stay as they are.
        """
        usual, *changes = (x - gaussian(x, HAZE_WIDTH) for x in (self.usual, *self.scores))
        scores = np.array(changes, np.float32)
        scores /= deviation(scores[:, ::3, ::3]) + 1e-6
        return replace(self, scores=scores, usual=usual)


@dataclass(frozen=True)
class Marks:
    """What the peaks of change in some samples are like. The shares are weighted by height."""

    skew: float
    """The mean cube of the changes, over that of their sizes."""
    bright: float
    """The share that lie on bright spots of the usual picture."""
    recurring: float
    """The share whose place is lit in another sample too,"""
    returning: float
    """and has been dark in between."""
    likeness: float
    """Their correlation with those samples: over 0.9 for cells, about 0.5 for what passes."""
    graded: float
    """The share of the lit samples that are not fully so. A decay has 0.7, and a lamp none."""
    dilution: float
    """The share of the cubes' sizes that is noise. It lowers both the skew and the likeness."""

    @classmethod
    def of(cls, changes: Changes, least: float) -> Self | None:
        scores, usual = changes.scores, changes.usual
        found = [np.transpose(peaks(each, least)) for each in scores]
        sample = np.repeat(np.arange(len(found)), list(map(len, found)))
        if not len(sample):
            return None
        stride = len(sample) // MOST_PEAKS + 1
        sample, (y, x) = sample[::stride], np.concatenate(found)[::stride].T
        series, own = scores[:, y, x], (sample, np.arange(len(sample)))
        shares = series / series[own]
        others = ((shares > LIT) & (series > CLEAR)) * shares.clip(max=1) ** 2
        others[own] = 0
        episodes = np.cumsum(shares < DARK, axis=0)

        padded = np.pad(scores, [(0, 0), *[(PATCH // 2, PATCH // 2)] * 2], "edge")
        patches = sliding_window_view(padded, (PATCH, PATCH), (1, 2))[:, y, x]
        patches = patches - patches.mean(axis=(2, 3), keepdims=True)
        patches /= np.linalg.norm(patches, axis=(2, 3), keepdims=True) + np.float32(1e-9)
        alike = np.einsum("npyx,pyx,np->p", patches, patches[own], others)

        def mean(values: NDArray[Any]) -> float:
            return float(np.average(values, weights=series[own]))

        recurring = mean(others.any(axis=0))
        full, lit = ((series > share * series.max(axis=0)).sum(axis=0) for share in (FULL, LIT))
        return cls(
            changes.skew,
            mean(usual[y, x] > 0),
            recurring,
            mean((others * (episodes != episodes[own])).any(axis=0)),
            mean(alike / others.sum(axis=0).clip(1e-9)) / max(recurring, 1e-9),
            mean(1 - full / lit),
            min(NORMAL_CUBES * scores.size / (float(np.abs(changes.cubes).sum()) + 1e-9), 0.5),
        )

    @property
    def are_of_activity(self) -> bool:
        """Noise blurs the shape of faint sources, and those that never rest have little skew."""
        clear = self.likeness > CLEAR_LIKENESS and self.skew > SKEWED / 2
        faint = self.likeness > FAINT_LIKENESS * (1 - self.dilution / 4)
        faint &= self.skew > SKEWED * (1 - self.dilution)
        faint &= self.dilution > NOISY or self.returning > NEARLY_ALL
        restless = self.likeness > RESTLESS_LIKENESS
        plausible = self.bright > BRIGHT and self.recurring > MOST and self.graded > GRADED
        return plausible and (clear or ((faint or restless) and self.returning > MOST))


@dataclass(frozen=True)
class Activity:
    """The scales of a shot's sources, as the number of times that a frame is halved."""

    extent: int
    """To make a source, or a group that fires as one, a small spot."""
    smoothing: int
    """To bring it well above the noise."""


def find_activity(
    samples: Sequence[NDArray[Any]], times: Sequence[int], levels: Levels
) -> Activity | None:
    """The activity in a shot's samples, if that is what changes in them."""
    if len(samples) < FEWEST_SAMPLES or min(samples[0].shape[:2]) < SMALLEST:
        return None
    # In most ordinary footage a glance shows something dark, and saves all the rest.
    stride = math.ceil(math.sqrt(samples[0][..., 0].size / GLANCE))
    glance = np.array(
        [sample[::stride, ::stride] for sample in samples[:: len(samples) // GLANCED or 1]]
    )
    if is_ever_hidden(levels.of(brightness(glance))):
        return None
    curves = slow_curves(np.asarray(times))
    octaves = dict(_octaves(samples, levels))
    found = {n: _changes(images, curves, n) for n, images in octaves.items()}
    if not found:
        return None
    octave = _clearest(found)
    tried = [(octave, found[octave])]
    # Where haze outweighs the noise, it distorts the sources' shapes, and makes them seem small.
    if found[octave].skew > SKEWED and max(x.crowding for x in found.values()) > HAZY:
        clearer = {n: x.without_haze() for n, x in found.items()}
        tried.append((octave := _clearest(clearer), clearer[octave]))
    for octave, changes in sorted(tried, key=lambda pair: -pair[1].prominence):
        if changes.are_of_activity:
            strong = [n for n, x in found.items() if n and x.height * x.crowding > STRONG]
            hidden = is_ever_hidden(octaves[min(octaves)])
            return None if hidden else Activity(octave, min([octave, *strong]))
    return None


def _clearest(octaves: Mapping[int, Changes]) -> int:
    return max(octaves, key=lambda n: octaves[n].prominence)


def _octaves(samples: Sequence[NDArray[Any]], levels: Levels) -> Iterator[tuple[int, Floats]]:
    images, octave = list(samples), 0
    most = MOST_GREY if images[0].shape[2] == 1 else MOST_COLOUR
    while min(images[0].shape[:2]) >= SMALLEST:
        if images[0][..., 0].size <= most:
            images = list(np.asarray(images, np.float32))  # Whole numbers would be rounded.
            yield octave, levels.of(brightness(np.array(images)))
        images, octave = list(map(halve, images)), octave + 1


def _changes(images: Floats, curves: Floats, octave: int) -> Changes:
    spots = np.array([band_pass(image, WIDTH) for image in images])
    usual = spots.mean(axis=0)
    spots -= np.tensordot(curves, np.tensordot(curves.T, spots, 1), 1)

    # When all the light changes, every bright spot changes in place.
    series = images[:, ::2, ::2].reshape(len(images), -1)
    sizes = (series - curves @ (curves.T @ series)).std(axis=0)
    light = np.median(series[:, sizes <= np.quantile(sizes, CALM)], axis=1)
    gains = (light - curves @ (curves.T @ light)) / (np.abs(light).mean() + 1)
    followed = np.tensordot(gains, spots, 1) / (gains @ gains + np.float32(1e-12))
    most = MOST_GAIN * np.abs(usual)
    spots -= np.multiply.outer(gains, followed.clip(-most, most))

    spots -= tremor(spots, usual)
    spots -= median(spots)
    white = max(deviation(grain(images[1] - images[0])) / math.sqrt(2), LEAST_NOISE / 2**octave)
    least = LEAST_NOISE * noise_gain(WIDTH) / 2**octave
    typical = max(deviation(spots[:, ::3, ::3]), least)
    spots /= np.float32(typical)
    crowding = typical / (white * noise_gain(WIDTH))
    return Changes(spots, usual, crowding, spots[np.abs(spots) > CLEAR] ** 3)
