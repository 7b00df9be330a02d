"""Frame signatures, which tell whether two pictures belong to one shot.

They do if fine detail has the same sign in both over a fair share of their area. Neither a change
of light nor an object in front of half of the scene undoes that. Nor does a switch to infrared,
which has a test of its own.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.camera.infrared import Surfaces, is_switch
from unmingle.video.filters import blur, brightness
from unmingle.video.grid import Floats, Grid

# A fine signature tells a knock from a still camera, and a coarse one a cut from shaking.
SIGNATURE_PIXELS = (160 * 120, 40 * 30)
COMPARED = 5  # Pictures on either side of a cut that are compared.
TEXTURED = 0.12  # Similarity that the pictures of a shot need, for it to be told from others.
STEADY = 2 * TEXTURED  # The same, for its contrasts to be compared.
CHANGED = 0.35  # Share of that similarity below which a picture shows something else.


@dataclass(frozen=True)
class Signature:
    patterns: list[Floats]
    """For each size, a vector whose product with another is the similarity of their pictures."""
    surfaces: Surfaces


def pattern_grids(image: NDArray[Any]) -> list[Grid]:
    return list(accumulate(SIGNATURE_PIXELS, Grid.at_most, initial=Grid(*image.shape[:2])))[1:]


def signature(image: NDArray[Any]) -> Signature:
    patterns, images = [], []
    for grid in pattern_grids(image):
        image = grid.resample(image)
        images.append(image)
        detail = brightness(image)
        detail -= blur(detail, 5)
        size = np.abs(detail)
        signs = detail / (size + size.mean() / 4 + np.float32(1e-30))
        patterns.append(signs.ravel() / np.float32(math.sqrt(signs.size)))
    return Signature(patterns, Surfaces.of(images[0]))


class ShotSignature:
    """The signatures of a few pictures of one shot."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        self._patterns = stack_patterns(signatures)
        self._surfaces = [one.surfaces for one in signatures]
        self.similarity = median_of_pairs([size @ size.T for size in self._patterns])

    def similarity_to(self, other: Signature) -> Floats:
        """At each size, to the closest of the shot's pictures."""
        sizes = zip(self._patterns, other.patterns, strict=True)
        return np.array([(own @ one).max() for own, one in sizes])

    def excludes(self, other: Signature, *, knocks: bool = True) -> bool:
        """Whether a picture is of another shot. Without `knocks`, a small shift does not count."""
        return differ(self.similarity, self.similarity_to(other), knocks) or self.switches_to(
            [other]
        )

    def switches_to(self, others: Sequence[Signature]) -> bool:
        """Whether these show the same view, in infrared where this is in colour or the reverse."""
        steady = min(self.similarity[-1], _steadiness(others)) > STEADY
        return is_switch(self._surfaces, [one.surfaces for one in others], steady=bool(steady))

    def is_cut_to(self, others: Sequence[Signature], *, knocks: bool = True) -> bool:
        """Whether these pictures are like one another, and none is like this shot."""
        if len(others) < 2:
            return False
        across = np.max(list(map(self.similarity_to, others)), axis=0)
        within = np.minimum(self.similarity, ShotSignature(others).similarity)
        return differ(within, across, knocks) or self.switches_to(others)


def _steadiness(signatures: Sequence[Signature]) -> float:
    return float(signatures[0].patterns[-1] @ signatures[-1].patterns[-1])


def stack_patterns(signatures: Sequence[Signature]) -> list[Floats]:
    """For each size, a matrix with a row for each picture."""
    return [np.array(size) for size in zip(*(one.patterns for one in signatures), strict=True)]


def median_of_pairs(similarities: Iterable[Floats]) -> Floats:
    """For each size's square matrix, the median off its diagonal; or its only entry."""
    # For so few numbers, lists are several times as fast as arrays.
    matrices = [matrix.tolist() for matrix in similarities]
    pairs = list(combinations(range(len(matrices[0])), 2)) or [(0, 0)]
    return np.array([median(rows[i][j] for i, j in pairs) for rows in matrices], np.float32)


def differ(within: Floats, across: Floats, knocks: bool = True) -> bool:
    changed = (within > TEXTURED) & (across < CHANGED * within)
    return bool(changed.any() if knocks else changed[-1])
