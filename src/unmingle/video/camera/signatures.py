"""Frame signatures, which tell whether two pictures belong to one shot.

They do if fine detail has the same sign in both over a fair share of their area. Neither a change
of light nor an object in front of half of the scene undoes that.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import blur, brightness
from unmingle.video.grid import Floats, Grid

# A fine signature tells a knock from a still camera, and a coarse one a cut from shaking.
SIGNATURE_PIXELS = (160 * 120, 40 * 30)
COMPARED = 5  # Pictures on either side of a cut that are compared.
TEXTURED = 0.12  # Similarity that the pictures of a shot need, for it to be told from others.
CHANGED = 0.35  # Share of that similarity below which a picture shows something else.

Signature = list[Floats]
"""For each size, a vector whose product with another is the similarity of their pictures."""


def signature(image: NDArray[Any]) -> Signature:
    signatures = []
    for pixels in SIGNATURE_PIXELS:
        grid = Grid(*image.shape[:2])
        image = grid.scaled(math.sqrt(pixels / grid.pixels)).resample(image)
        detail = brightness(image)
        detail -= blur(detail, 5)
        size = np.abs(detail)
        signs = detail / (size + size.mean() / 4 + np.float32(1e-30))
        signatures.append(signs.ravel() / np.float32(math.sqrt(signs.size)))
    return signatures


class ShotSignature:
    """The signatures of a few pictures of one shot."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        self._signatures = [np.array(size) for size in zip(*signatures, strict=True)]
        pairs = np.triu_indices(len(signatures), min(1, len(signatures) - 1))
        self.similarity = np.array([np.median((s @ s.T)[pairs]) for s in self._signatures])

    def similarity_to(self, other: Signature) -> Floats:
        """At each size, to the closest of the shot's pictures."""
        sizes = zip(self._signatures, other, strict=True)
        return np.array([(own @ one).max() for own, one in sizes])

    def excludes(self, other: Signature) -> bool:
        return differ(self.similarity, self.similarity_to(other))

    def is_cut_to(self, others: Sequence[Signature]) -> bool:
        """Whether these pictures are like one another, and none is like this shot."""
        if len(others) < 2:
            return False
        across = np.max(list(map(self.similarity_to, others)), axis=0)
        return differ(np.minimum(self.similarity, ShotSignature(others).similarity), across)


def differ(within: Floats, across: Floats) -> bool:
    return bool(((within > TEXTURED) & (across < CHANGED * within)).any())
